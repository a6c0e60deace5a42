"""Images as finishing sees them: shading, detail, tone, and how each looks as a whole."""

from functools import cached_property, lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.transforms.functional import gaussian_blur

from lab.data.photos import PhotoSet
from lab.features.extractors import ResNetFeatures, extractor
from lab.features.weights import local_weights

SIDE = 128  # Patches are chosen at this size, whatever size they are then drawn at.
CELL = 4  # pixels a side; patches are matched, and placed, on a grid of these
GRID = SIDE // CELL
Flip = tuple[bool, bool]  # left to right, and top to bottom


def as_images(pixels: np.ndarray) -> Tensor:
    """uint8 [N, side, side, 3] to [N, 3, SIDE, SIDE] from 0 to 1."""
    images = torch.from_numpy(np.ascontiguousarray(pixels)).permute(0, 3, 1, 2) / 255
    if images.shape[2] == SIDE:
        return images
    return F.interpolate(images, SIDE, mode="bicubic", antialias=True)


def as_pixels(images: Tensor) -> np.ndarray:
    return (255 * images + 0.5).clamp_(0, 255).byte().permute(0, 2, 3, 1).contiguous().numpy()


def flipped(images: Tensor, flip: Flip) -> Tensor:
    axes = [axis for axis, is_on in zip((-1, -2), flip, strict=True) if is_on]
    return images.flip(axes) if axes else images


def shading_of(images: Tensor) -> Tensor:
    """[N, 3, 16, 16]: the light and colour, with the marks blurred away."""
    return gaussian_blur(F.avg_pool2d(images, SIDE // 16), [9, 9], [2.0, 2.0])


def enlarged(small: Tensor, size: int | tuple[int, int]) -> Tensor:
    """Bicubic, as two matrix products: on a CPU, torch's own is slower."""
    height, width = (size, size) if isinstance(size, int) else size
    return _bicubic(small.shape[-2], height) @ small @ _bicubic(small.shape[-1], width).T


@lru_cache(maxsize=32)
def _bicubic(inputs: int, outputs: int) -> Tensor:
    """[outputs, inputs]."""
    return F.interpolate(torch.eye(inputs)[None, None], (outputs, inputs), mode="bicubic")[0, 0]


class Gamut:
    """The tints that real photos show, so that samples of grey photos stay grey."""

    def __init__(self, shading: Tensor) -> None:
        tints = shading - shading[:, 1:2]
        self._low, self._high = (
            ends((0, 2, 3))[:, None, None] for ends in (tints.amin, tints.amax)
        )

    def holding(self, shading: Tensor) -> Tensor:
        """[3, height, width], with its green as it is."""
        return shading[1] + (shading - shading[1]).clamp(self._low, self._high)


class Described:
    """Guides and real photos are described alike, so that they can be compared."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels
        parts = [self._parts(as_images(pixels[n : n + 64])) for n in range(0, len(pixels), 64)]
        self.shading, self.cells, self.tone = (torch.cat(part) for part in zip(*parts, strict=True))

    def __len__(self) -> int:
        return len(self.pixels)

    @staticmethod
    def _parts(images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Its shading, its detail on the grid [N, 3, GRID, GRID], and its colour and contrast."""
        shading, means = shading_of(images), F.avg_pool2d(images, CELL)
        cells = means - enlarged(shading, GRID)
        grain = images.square().mean((1, 2, 3)) - means.square().mean((1, 2, 3))
        contrast = (cells.square().mean((1, 2, 3)) + grain.clamp_min(0) + 1e-6).log() / 2
        return shading, cells, torch.cat([means.mean((2, 3)), contrast[:, None]], 1)

    @property
    def mark_energy(self) -> Tensor:
        """[N, 1, GRID, GRID]."""
        return gaussian_blur(self.cells.square().mean(1, keepdim=True), [5, 5], [1.0, 1.0])

    @cached_property
    def looks(self) -> Tensor:
        return looks_of(self.pixels)


class DescribedPhotos(Described):
    def __init__(self, photos: PhotoSet) -> None:
        super().__init__(photos.pixels(SIDE))
        self._photos = photos

    @cached_property
    def looks(self) -> Tensor:
        """The import has cached these already."""
        if local_weights("resnet18"):
            return torch.from_numpy(self._photos.features("resnet18"))
        return looks_of(self.pixels)


def looks_of(pixels: np.ndarray) -> Tensor:
    """[N, features]: ResNet-18's or, without its weights, the detail's strength at each scale."""
    if local_weights("resnet18"):
        sized = pixels if pixels.shape[1] == SIDE else as_pixels(as_images(pixels))
        return torch.from_numpy(extractor(ResNetFeatures).embed(sized, batch_size=32))
    grey, rows = as_images(pixels).mean(1, keepdim=True), []
    for _ in range(5):
        for steps in (grey.diff(dim=2), grey.diff(dim=3)):
            rows += [steps.abs().mean((1, 2, 3)), steps.abs().amax((1, 2, 3))]
        grey = F.avg_pool2d(grey, 2)
    return torch.stack(rows, 1).sqrt()


def gaps(rows: Tensor, real: Tensor, scale: Tensor) -> Tensor:
    """[rows, real]: mean squared differences, in units of `scale`."""
    return torch.cdist(rows / scale, real / scale).square() / rows.shape[1]


def spread_of(real: Tensor) -> Tensor:
    return real.std(0, correction=0) + 0.01
