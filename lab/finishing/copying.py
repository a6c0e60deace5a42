"""How well an image lines up with a real photo, from 0 to 1.

It is the correlation of their detail, at its best over shifts, zooms and flips. Light and colour
are taken out, and contrast is capped, so that every part of the picture has a like say.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.transforms.functional import gaussian_blur

from lab.data.photos import PhotoSet
from lab.finishing.described import GRID, SIDE, as_images, flipped

COPY_FROM = 0.75
ZOOMS = (0.8, 0.9, 1, 1.11, 1.25)
FLIPS = [(False, False), (True, False), (False, True), (True, True)]
MAX_SHIFT = GRID // 4
PADDED = GRID + MAX_SHIFT
MAX_PHOTOS = 2000  # a class
SHORTLIST = 32  # pairs of a view and a photo that get the search over shifts


def _brightness(pixels: np.ndarray) -> Tensor:
    batches = (
        as_images(pixels[n : n + 64]).mean(1, keepdim=True) for n in range(0, len(pixels), 64)
    )
    return torch.cat([F.avg_pool2d(batch, SIDE // GRID // 2) for batch in batches])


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
    return torch.fft.irfft2(products)[..., shifts, :][..., shifts].amax((-2, -1))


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

    def likeness(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each image's likeness to the photo that it is most like, and that photo's row."""
        brightness, found = _brightness(pixels), []
        for batch in brightness.split(16):
            zoomed = torch.stack([_detail(batch, zoom) for zoom in ZOOMS], 1)
            views = _spectrum(torch.cat([flipped(zoomed, flip) for flip in FLIPS], 1))
            rough = (self._outline(views) @ self._outlines.T).flatten(1)  # [N, views × photos]
            best = rough.topk(min(SHORTLIST, rough.shape[1])).indices
            view, photo = best // len(self.photos), best % len(self.photos)
            own = views[torch.arange(len(batch))[:, None], view]
            peaks = _peaks(own * self._spectra[photo].conj()).max(1)
            found.append((peaks.values, photo.gather(1, peaks.indices[:, None])[:, 0]))
        values, rows = (torch.cat(part).numpy() for part in zip(*found, strict=True))
        return values, rows
