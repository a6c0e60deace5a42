"""Training steps as CUDA graphs.

A step is a thousand small kernels, which Python launches more slowly than a GPU runs them. A graph
records them once and launches them together, with the same results.
"""

from collections.abc import Callable, Hashable

import torch

from lab.training.learner import Losses


class StepGraphs:
    """A graph holds the addresses of its tensors, so make a new one of these when they change."""

    def __init__(self) -> None:
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self._warm: set[Hashable] = set()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Losses]] = {}

    def run(self, variant: Hashable, step: Callable[[], Losses]) -> Losses:
        if variant not in self._warm:
            return self._warm_up(variant, step)
        if variant not in self._graphs:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, self._pool, self._stream):
                self._graphs[variant] = graph, step()  # recorded, not yet run
        graph, losses = self._graphs[variant]
        # One step at a time, or the clock would run far ahead of the GPU.
        torch.cuda.current_stream().synchronize()
        graph.replay()
        return {name: loss.clone() for name, loss in losses.items()}

    def _warm_up(self, variant: Hashable, step: Callable[[], Losses]) -> Losses:
        """A first step makes the optimiser's state and cuDNN's plans, which cannot be recorded."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            losses = step()
        torch.cuda.synchronize()
        self._warm.add(variant)
        return losses
