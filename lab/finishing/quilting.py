"""What each real patch would cost at one corner of an image, given those laid before it.

As in image quilting (Efros and Freeman, 2001), a patch must agree with its neighbours at the seam.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from lab.finishing.collage import FOCUS, PATCH, Cell, patch_at
from lab.finishing.described import GRID, Flip, flipped

PLACES = GRID - PATCH + 1
SEAM_WEIGHT, SEAM_WIDTH = 3.0, 2.5  # beside the guide's weight; in cells

_near_middle = (-(((torch.arange(GRID) - (GRID - 1) / 2) / SEAM_WIDTH) ** 2) / 2).exp()
SEAMS = torch.maximum(_near_middle[:, None], _near_middle)  # [GRID, GRID]
_focus_spectrum = torch.fft.rfft2(FOCUS, s=(GRID, GRID)).conj()


def strength(patch: Tensor) -> float:
    return (patch.square() * FOCUS).sum().item()


def strengths(energy: Tensor) -> Tensor:
    """[..., GRID, GRID] of squared detail, to [..., PLACES, PLACES] for the patch at each place."""
    return _at_places(torch.fft.rfft2(energy) * _focus_spectrum).clamp_min(0)


def _at_places(products: Tensor) -> Tensor:
    return torch.fft.irfft2(products)[..., :PLACES, :PLACES]


class Quilt:
    """`guide` is [3, GRID, GRID] of detail, and `sources` [photos, 3, GRID, GRID]."""

    def __init__(self, guide: Tensor, sources: Tensor, flips: Sequence[Flip]) -> None:
        self._wanted, self._sources, self._flips = guide.clone(), sources, flips
        self._energy = sources.square().sum(1)
        self._spectra = torch.fft.rfft2(torch.cat([sources, self._energy[:, None]], 1))
        self._strengths = strengths(self._energy)
        self._seams = torch.zeros(GRID, GRID)  # the weight of those that a laid patch covers
        self._laid: list[tuple[int, int, Cell, Cell, Tensor]] = []

    def costs(self, corner: Cell) -> Tensor:
        """[flips, sources, PLACES, PLACES]."""
        wanted = patch_at(self._wanted, *corner)
        weights = FOCUS + patch_at(self._seams, *corner)
        # The weighted squared difference at every place, by FFT, less its constant term.
        query = torch.cat([-2 * weights * wanted, weights[None]])
        queries = torch.stack([flipped(query, flip) for flip in self._flips])
        costs = _at_places(
            (torch.fft.rfft2(queries, s=(GRID, GRID)).conj()[:, None] * self._spectra).sum(2)
        )
        # This keeps a mark from being traded for a blank, which is near to everything.
        costs += 2 * (strength(wanted) ** 0.5 - self._strengths.sqrt()) ** 2
        self._add_repeats(costs, corner)
        return costs

    def _add_repeats(self, costs: Tensor, corner: Cell) -> None:
        """A mark that is laid already would show twice, unless the patch goes on from it."""
        for way, source, place, earlier, repeated in self._laid:
            costs[:, source] += repeated
            across, down = self._flips[way]
            top = place[0] + (corner[0] - earlier[0]) * (-1 if down else 1)
            left = place[1] + (corner[1] - earlier[1]) * (-1 if across else 1)
            if 0 <= top < PLACES and 0 <= left < PLACES:
                costs[way, source, top, left] -= repeated[top, left]

    def lay(self, corner: Cell, way: int, source: int, place: Cell) -> Tensor:
        """Returns the patch's detail, as it lies."""
        cells = flipped(patch_at(self._sources[source], *place), self._flips[way])
        patch_at(self._wanted, *corner)[:] = cells
        patch_at(self._seams, *corner)[:] = SEAM_WEIGHT * patch_at(SEAMS, *corner)
        top, left = place
        shown = F.pad(FOCUS, (left, PLACES - 1 - left, top, PLACES - 1 - top))
        self._laid.append((way, source, place, corner, strengths(shown * self._energy[source])))
        return cells
