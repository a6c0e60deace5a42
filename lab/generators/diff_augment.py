"""DiffAugment (Zhao and others, 2020): the same random change to real and generated batches.

Every choice is a tensor on the device, so that a CUDA graph can hold the step. Resampling is two
matrix products, whose gradient on a GPU repeats exactly, unlike that of `interpolate`.
"""

import torch
from torch import Tensor

MAX_SHIFT = 4  # pixels


def _resampled(images: Tensor, places: Tensor) -> Tensor:
    """Bilinear. `places` [2, side] are the rows and columns to read; outside is zero."""
    pixels = torch.arange(images.shape[-1], device=images.device)
    rows, columns = (1 - (places[..., None] - pixels).abs()).clamp_min(0)
    return rows @ images @ columns.T


def shifted(*batches: Tensor) -> list[Tensor]:
    size, device = batches[0].shape[-1], batches[0].device
    shifts = torch.randint(-MAX_SHIFT, MAX_SHIFT + 1, (2, 1), device=device)
    places = torch.arange(size, device=device).float() + shifts
    return [_resampled(batch, places) for batch in batches]


def view_sides(size: int) -> list[int]:
    """The sizes, in pixels, at which a critic sees images of this size."""
    return [size - size // 16 * shrinking for shrinking in ((1, 3, 5, 7) if size > 64 else (1, 3))]


def augmented(side: int, *batches: Tensor) -> list[Tensor]:
    """Shifted, turned, relit and scaled to `side`.

    The critic cannot memorise, and the decoder finds no regular pattern that fools the features.
    """
    (count, _, size, _), device = batches[0].shape, batches[0].device
    margin = size // 16
    places = (torch.arange(side, device=device) + 0.5) * (size - margin) / side - 0.5
    flips, transposes = (torch.rand(3, 1, device=device) < 0.5).split(2)
    places = torch.where(flips, places.flip(0), places)
    places = places + torch.randint(margin + 1, (2, 1), device=device)
    gain, offset = 0.2 * torch.randn(2, count, 1, 1, 1, device=device).clamp(-2, 2)
    views = (_resampled(batch, places) for batch in batches)
    return [torch.addcmul(offset, torch.where(transposes, v.mT, v), 1 + gain) for v in views]
