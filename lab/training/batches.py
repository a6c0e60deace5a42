"""Training photos kept on the device, and random batches of them."""

import numpy as np
import torch
from torch import Tensor

from lab.training.engine import Engine


class DeviceData:
    def __init__(
        self, pixels: np.ndarray, labels: np.ndarray, weights: np.ndarray, engine: Engine
    ) -> None:
        """`weights` are the photos' relative chances of being drawn."""
        self.pixels = torch.from_numpy(pixels).to(engine.device)  # uint8 [N, side, side, 3]
        self.labels = torch.from_numpy(labels).to(engine.device)
        self._edges = torch.from_numpy((weights / weights.sum()).cumsum()).float().to(engine.device)
        self.rows_of = [
            torch.from_numpy(np.flatnonzero(labels == label)).to(engine.device)
            for label in range(labels.max() + 1)
        ]
        self._layout = engine.layout

    def images(self, rows: Tensor) -> Tensor:
        """float32 [rows, 3, side, side] from 0 to 1."""
        return (self.pixels[rows].permute(0, 3, 1, 2) / 255).contiguous(memory_format=self._layout)

    def batch(self, size: int, only: int | None = None) -> tuple[Tensor, Tensor]:
        """Images and labels, of every class or `only` one."""
        device = self.labels.device
        if only is None:  # One draw from each equal slice, so small batches stay in proportion.
            spots = (torch.arange(size, device=device) + torch.rand(size, device=device)) / size
            rows = torch.searchsorted(self._edges, spots).clamp_max(len(self.labels) - 1)
        else:
            rows = self.rows_of[only][
                torch.randint(len(self.rows_of[only]), (size,), device=device)
            ]
        return self.images(rows), self.labels[rows]

    def spread(self, count: int, only: int | None = None) -> Tensor:
        """Up to `count` evenly spaced rows; it draws no random number."""
        rows = (
            torch.arange(len(self.labels), device=self.labels.device)
            if only is None
            else self.rows_of[only]
        )
        return rows[:: -(-len(rows) // count)]


def balancing_weights(labels: np.ndarray) -> np.ndarray:
    return 1 / np.bincount(labels)[labels]
