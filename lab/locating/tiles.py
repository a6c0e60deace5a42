"""A photo as overlapping tiles, each a grid of cells."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from lab.data.decode import STORED_PIXELS

SIDE, GRID = 448, 28  # a tile's pixels and cells
OVERLAP = 4  # cells
STRIDE = GRID - OVERLAP
MARKS_A_TILE = 16  # side by side, so that a small mark fills one of DINOv2's patches
SMALLEST_SHARE = 2**-2.5  # about 45 tiles a photo


def share_for(mark_sizes: Iterable[float]) -> float:
    """A tile's side for marks of these sizes; all are shares of the root of the photo's area.

    It moves in steps, so that a corrected mark seldom changes it and cached features stay good.
    """
    wanted = max(SMALLEST_SHARE, MARKS_A_TILE * min(mark_sizes))
    return 2 ** (round(2 * math.log2(wanted)) / 2)


def pixels_needed(share: float | None) -> int:
    """Decoding a photo any larger adds nothing."""
    return max(STORED_PIXELS, round((SIDE / share) ** 2)) if share else STORED_PIXELS


class Tiling(NamedTuple):
    across: int = 1
    down: int = 1

    @classmethod
    def of(cls, size: tuple[int, int], share: float | None) -> Self:
        if share is None:
            return cls()
        side = max(SIDE, share * math.sqrt(size[0] * size[1]))  # in the photo's pixels
        return cls(*(max(1, round((n / side * GRID - OVERLAP) / STRIDE)) for n in size))

    @property
    def tiles(self) -> int:
        return self.across * self.down

    @property
    def grid(self) -> tuple[int, int]:
        """The whole photo's columns and rows of cells."""
        return self.across * STRIDE + OVERLAP, self.down * STRIDE + OVERLAP

    def tile(self, image: Image.Image, number: int, side: int) -> Image.Image:
        """They are numbered row by row."""
        corner = STRIDE * np.array(divmod(number, self.across)[::-1])
        box = np.array([corner, corner + GRID]) * image.size / self.grid
        return image.resize((side, side), Image.Resampling.BICUBIC, tuple(box.ravel().tolist()))

    def pixels(self, image: Image.Image, side: int) -> np.ndarray:
        """uint8 [tiles, side, side, 3]."""
        return np.stack([np.asarray(self.tile(image, n, side)) for n in range(self.tiles)])

    def stitched(self, tiles: Tensor) -> Tensor:
        """[tiles, channels, GRID, GRID] to [channels, rows, columns]; a tile's rim counts least."""
        if self.tiles == 1:
            return tiles[0]
        ramp = torch.minimum(torch.arange(GRID), torch.arange(GRID).flip(0)) + 0.5
        window = torch.outer(ramp, ramp).expand(self.tiles, 1, GRID, GRID)
        total, weight = (
            F.fold(part.flatten(1).T, self.grid[::-1], GRID, stride=STRIDE)
            for part in (tiles * window, window)
        )
        return total / weight


def cut(cells: Tensor) -> Tensor:
    """[rows, columns] to [tiles, GRID, GRID]."""
    return cells.unfold(0, GRID, STRIDE).unfold(1, GRID, STRIDE).flatten(0, 1)
