"""Seeded images from a generator."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lab.device import autocast, fast_layout, pick_device
from lab.errors import LabError
from lab.generators import GENERATORS
from lab.generators.base import Generator
from lab.generators.runs import Run, RunRecord
from lab.tensors import load_weights

BATCH_PIXELS = 16 * 128 * 128  # more would spill out of a CPU's cache


def seeded(*numbers: int) -> torch.Generator:
    return torch.Generator().manual_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))


class Sampler:
    """Safe to share between threads: every call brings its own random numbers."""

    def __init__(self, model: Generator) -> None:
        self.model, self.device = model, model.pixel_mean.device
        self.batch_size = (
            BATCH_PIXELS // model.settings.size**2 * (1 if self.device.type == "cpu" else 8)
        )

    def _labels(self, label: int, count: int) -> Tensor:
        return torch.full((count,), label, device=self.device)

    @torch.no_grad()
    def codes(self, label: int, count: int, *seed: int) -> Tensor:
        with autocast(self.device):
            return self.model.draw(self._labels(label, count), seeded(label, *seed)).float()

    @torch.no_grad()
    def images(self, codes: Tensor, label: int, *seed: int) -> np.ndarray:
        """uint8 [N, size, size, 3]. The seed fixes the fine grain that no code holds."""
        random, batches = seeded(label, *seed, 1), []
        for batch in codes.split(self.batch_size):
            with autocast(self.device):
                images = self.model.decode(batch, self._labels(label, len(batch)), random)
            batches.append(self.model.to_pixels(images).cpu())
        return torch.cat(batches).contiguous().numpy()

    def sample(self, label: int, count: int, *seed: int) -> np.ndarray:
        return self.images(self.codes(label, count, *seed), label, *seed)

    @torch.no_grad()
    def encode(self, pixels: np.ndarray, labels: Sequence[int] | np.ndarray) -> Tensor:
        images = torch.from_numpy(np.array(pixels)).permute(0, 3, 1, 2).split(self.batch_size)
        batches = zip(
            images, torch.tensor(labels, device=self.device).split(self.batch_size), strict=True
        )
        with autocast(self.device):
            codes = [
                self.model.encode(self.model.standardise(x.to(self.device) / 255), y)
                for x, y in batches
            ]
        return torch.cat(codes).float()


@lru_cache(maxsize=6)
def _loaded(weights: Path, changed: int, record: str) -> Sampler:
    known = RunRecord.model_validate_json(record)
    model = GENERATORS[known.settings.model](known.settings, len(known.classes))
    load_weights(model, weights)
    device = pick_device()
    return Sampler(model.eval().to(device, memory_format=fast_layout(device)))  # type: ignore[call-overload]


def load_sampler(run: Run, weights: Path | None = None) -> Sampler:
    """The latest weights, or a snapshot's."""
    weights = weights or run.weights
    if not weights.exists():
        raise LabError(
            f"The run '{run.name}' has saved no weights yet. Let it train, or resume it."
        )
    return _loaded(weights, weights.stat().st_mtime_ns, run.record.model_dump_json())
