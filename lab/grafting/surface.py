"""The sound surface under and around a defect. Images are float [channels, height, width]."""

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

BLACK_LEVEL = 8  # grey levels added before the logarithm, or noise would rule the dark parts
SURFACE_CELLS, LEAST_CELL = 48, 4  # a surface has at most so many cells a side, of so many pixels
# From not standing out at all to wholly: in times the usual roughness, and in log brightness.
ROUGHER, SHADED = (2.5, 4.5), (0.07, 0.14)
GRAIN_PIXELS = 20_000  # enough for a median


def as_tensor(image: Image.Image) -> Tensor:
    """From 0 to 255."""
    return torch.from_numpy(np.array(image)).permute(2, 0, 1).float().contiguous()


def to_log(pixels: Tensor) -> Tensor:
    """Light multiplies a surface's colour, so here it adds."""
    return (pixels + BLACK_LEVEL).log_()


def from_log(logs: Tensor) -> Tensor:
    return logs.exp().sub_(BLACK_LEVEL).clamp_(0, 255)


def resized(image: Tensor, shape: tuple[int, ...]) -> Tensor:
    shrinks = shape[0] < image.shape[1] or shape[1] < image.shape[2]
    return F.interpolate(image[None], shape, mode="bilinear", antialias=shrinks)[0]


def blurred(image: Tensor) -> Tensor:
    """By a 3×3 binomial filter. What it takes away is the grain."""
    padded = F.pad(image, [1] * 4, "replicate")
    rows = (padded[:, :-2] + padded[:, 2:]).add_(padded[:, 1:-1], alpha=2)
    return (rows[..., :-2] + rows[..., 2:]).add_(rows[..., 1:-1], alpha=2).div_(16)


def surface_of(image: Tensor, known: Tensor) -> Tensor:
    """Smooth, and carried on from the `known` [1, height, width] pixels into the others."""
    if known.mean() < 0.02:  # The defect fills the picture.
        return image.mean((1, 2), keepdim=True).expand_as(image)
    cell = max(LEAST_CELL, max(image.shape) // SURFACE_CELLS)
    return resized(_push_pull(image, known, cell), image.shape[1:])


def _push_pull(image: Tensor, known: Tensor, cell: int) -> Tensor:
    """Each level's gaps come from the next coarser one (Gortler and others, 1996)."""
    shape = [-(-side // cell) for side in image.shape[1:]]
    pooled = F.adaptive_avg_pool2d(torch.cat([image * known, known]), shape)  # type: ignore[arg-type]
    means, weight = pooled[:-1] / pooled[-1:].clamp_min(1e-6), (3 * pooled[-1:]).clamp_max(1)
    if max(shape) == 1 or weight.min() == 1:
        return means
    return torch.lerp(resized(_push_pull(means, weight, 2), means.shape[1:]), means, weight)


def spread(values: Tensor, where: Tensor, share: float = 0.5) -> float:
    """The size that this share of the values stay under, among those where `where` is true."""
    step = 1 + values.numel() // GRAIN_PIXELS
    chosen = np.abs(values.flatten()[::step].numpy()[where.flatten()[::step].numpy()])
    if not len(chosen):
        return 0.0
    rank = int(share * (len(chosen) - 1))
    return float(np.partition(chosen, rank)[rank])


def prominence(detail: Tensor, is_sound: Tensor) -> Tensor:
    """[1, height, width] from 0 to 1: how far each place stands out from the sound ones.

    It may be rougher than they are, or shaded more than uneven light would explain.
    """
    shading = surface_of(detail, torch.ones_like(detail[:1]))
    roughness = blurred(blurred(blurred(detail - shading).square().mean(0, keepdim=True))).sqrt()
    usual = spread(roughness, is_sound) + 1e-4
    depth = shading.square().mean(0, keepdim=True).sqrt()
    return torch.maximum(_ramp(roughness / usual, *ROUGHER), _ramp(depth, *SHADED))


def _ramp(values: Tensor, low: float, high: float) -> Tensor:
    return ((values - low) / (high - low)).clamp(0, 1)
