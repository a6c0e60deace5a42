"""A finished picture that follows its guide smoothly, with the same real patches throughout."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.ndimage import gaussian_filter1d
from torch import Tensor
from torchvision.transforms.functional import gaussian_blur

from lab.finishing.collage import Collage
from lab.finishing.described import GRID, Described, as_pixels, enlarged

STIFFNESS = 0.5  # the share of a warp that stays put, which limits how far the grain stretches
SMOOTHING = 2.5  # cells, so that a mark moves as a whole
MAX_GAIN = 2.0
DARKEST, LIGHTEST = 0.04, 0.9  # Shading stops short of these, to leave room for the marks.


class Follower:
    def __init__(self, collage: Collage, guide: np.ndarray, side: int) -> None:
        self.collage, self.side = collage, side
        self._energy = Described(guide[None]).mark_energy
        drawn = torch.from_numpy(collage.draw((side, side))).permute(2, 0, 1)[None] / 255
        self._detail = drawn - enlarged(collage.shading[None], side)

    def following(self, guides: np.ndarray) -> np.ndarray:
        """uint8 [N, side, side, 3]: the marks moved and strengthened as a guide's, in its light."""
        now = Described(guides)
        before, after = self._energy, now.mark_energy
        moved = _warped(before, before, after)
        old, new = (gaussian_blur(energy, [13, 13], [3.0, 3.0]) for energy in (moved, after))
        floor = old.mean((1, 2, 3), keepdim=True) / 3 + 1e-8
        gain = ((new + floor) / (old + floor)).sqrt().clamp(1 / MAX_GAIN, MAX_GAIN)
        detail = _warped(self._detail, before, after) * enlarged(gain, self.side)
        shading = torch.stack([self.collage.gamut.holding(own) for own in now.shading])
        return as_pixels(detail + enlarged(self._softly(shading), self.side))

    def _softly(self, shading: Tensor) -> Tensor:
        """Ever less of a change as it nears black or white, so that no end is over-exposed."""
        start = self.collage.shading
        change = shading - start
        room = torch.where(change > 0, LIGHTEST - start, start - DARKEST).clamp_min(1e-3)
        return start + room * torch.tanh(change / room)


def _warped(image: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """Rows and columns slide as wholes, so straight marks stay straight and borders stay put."""
    side, grids = image.shape[-1], []
    for energy in after:
        ys, xs = (_origins(before.sum(axis), energy.sum(axis), side) for axis in (-1, -2))
        grids.append(torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1))
    images = image.expand(len(after), -1, -1, -1)
    return F.grid_sample(images, torch.stack(grids), "bicubic", "border", align_corners=False)


def _origins(before: Tensor, after: Tensor, side: int) -> Tensor:
    """Where each of `side` places comes from, -1 to 1: optimal transport between two profiles."""
    edges, shares = np.linspace(-1, 1, GRID + 1), []
    for profile in (before, after):
        density = gaussian_filter1d(profile.flatten().double().numpy(), SMOOTHING) + 1e-12
        density = STIFFNESS / GRID + (1 - STIFFNESS) * density / density.sum()
        shares.append(np.r_[0, density.cumsum()])
    places = (2 * np.arange(side) + 1) / side - 1
    return torch.from_numpy(
        np.interp(np.interp(places, edges, shares[1]), shares[0], edges)
    ).float()
