"""How well an image lines up with a real photo, from 0 to 1.

It is the correlation of their detail, at its best over shifts, zooms and flips. Light and colour
are taken out, and contrast is capped, so that every part of the picture has a like say.
"""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.transforms.functional import gaussian_blur

from lab.data.photos import Photo, PhotoSet
from lab.finishing.described import GRID, SIDE, as_images, enlarged, flipped

COPY_FROM = 0.75
ZOOMS = (0.8, 0.9, 1, 1.11, 1.25)
FLIPS = [(False, False), (True, False), (False, True), (True, True)]
MAX_SHIFT = GRID // 4
PADDED = GRID + MAX_SHIFT
MAX_PHOTOS = 2000  # a class
SHORTLIST = 32  # pairs of a view and a photo that get the search over shifts


def _brightness(pixels: np.ndarray) -> Tensor:
    """[N, 1, 2 GRID, 2 GRID], along the colour axis that shows each image's marks best.

    Rust on grey paint can vanish in plain brightness, and be darker on white than on black.
    """
    parts = []
    for start in range(0, len(pixels), 64):
        images = F.avg_pool2d(as_images(pixels[start : start + 64]), SIDE // GRID // 2)
        detail = (F.avg_pool2d(images, 2) - enlarged(F.avg_pool2d(images, 8), GRID)).flatten(2)
        axis = torch.linalg.eigh(detail @ detail.mT).eigenvectors[..., -1]
        parts.append(torch.einsum("nchw,nc->nhw", images, axis)[:, None])
    return torch.cat(parts)


def _detail(brightness: Tensor, zoom: float = 1) -> Tensor:
    """[N, GRID, GRID], zoomed about the middle; zero where that shows nothing of the image."""
    side = 2 * round(GRID * zoom / 2)
    small = F.interpolate(brightness, side, mode="bilinear", antialias=True)
    detail = small - gaussian_blur(small, [9, 9], [2.0, 2.0])
    detail = torch.tanh(detail / (3 * detail.abs().mean((2, 3), keepdim=True) + 1e-4))
    return F.pad(detail, [(GRID - side) // 2] * 4)[:, 0]


def _spectrum(detail: Tensor) -> Tensor:
    unit = detail / (detail.norm(dim=(-2, -1), keepdim=True) + 1e-9)
    return torch.fft.rfft2(unit, s=(PADDED, PADDED))


def _peaks(products: Tensor) -> Tensor:
    shifts = torch.arange(-MAX_SHIFT, MAX_SHIFT + 1)
    return torch.fft.irfft2(products)[..., shifts, :][..., shifts].abs().amax((-2, -1))


@dataclass(frozen=True)
class Copying:
    """What the measure says of some images."""

    likeness: np.ndarray
    nearest: tuple[Photo, ...]
    by_chance: float  # An image above it counts as traced from a photo.

    @property
    def is_traced(self) -> np.ndarray:
        return self.likeness >= self.by_chance

    @property
    def is_near_copy(self) -> np.ndarray:
        return self.likeness >= COPY_FROM


class Originals:
    """The real photos against which images are checked."""

    def __init__(self, photos: PhotoSet) -> None:
        self.photos = photos.at_most(MAX_PHOTOS)
        self._spectra = _spectrum(_detail(_brightness(self.photos.pixels(SIDE))))
        self._outlines = self._outline(self._spectra)

    @staticmethod
    def _outline(spectra: Tensor) -> Tensor:
        """Magnitudes do not change under a shift, so they shortlist without a search."""
        magnitudes = spectra.abs().sqrt().flatten(-2)
        return F.normalize(magnitudes - magnitudes.mean(-1, keepdim=True), dim=-1)

    def likeness(
        self, pixels: np.ndarray, groups: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each image's likeness to the photo that it is most like, and that photo's row.

        With `groups`, the images are real, and are not compared with their own specimen.
        """
        is_sibling = torch.zeros(len(pixels), len(self.photos), dtype=torch.bool)
        if groups is not None:
            is_sibling = torch.from_numpy(groups[:, None] == self.photos.groups)
        found = []
        for batch, barred in zip(_brightness(pixels).split(16), is_sibling.split(16), strict=True):
            zoomed = torch.stack([_detail(batch, zoom) for zoom in ZOOMS], 1)
            views = _spectrum(torch.cat([flipped(zoomed, flip) for flip in FLIPS], 1))
            rough = self._outline(views) @ self._outlines.T  # [N, views, photos]
            rough = rough.masked_fill(barred[:, None], -1).flatten(1)
            best = rough.topk(min(SHORTLIST, rough.shape[1])).indices
            view, photo = best // len(self.photos), best % len(self.photos)
            own = views[torch.arange(len(batch))[:, None], view]
            peaks = _peaks(own * self._spectra[photo].conj()) * ~barred.gather(1, photo)
            value, column = peaks.max(1)
            found.append((value, photo.gather(1, column[:, None])[:, 0]))
        values, rows = (torch.cat(part).numpy() for part in zip(*found, strict=True))
        return values, rows

    def by_chance(self, real: PhotoSet, share: float) -> float:
        """The likeness that this share of other specimens stay under."""
        reached = self.likeness(real.pixels(SIDE), real.groups)[0]
        return min(COPY_FROM, float(np.quantile(reached, share)))
