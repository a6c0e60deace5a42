"""Flips, crops and lighting changes, on a whole batch at once.

torchvision's transforms give every image of a batch the same change, and draw it on the CPU, where
a CUDA graph cannot repeat the draw.
"""

import math
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from lab.data.variation_settings import Geometric


class _Dice:
    """Random numbers, one for each image of a batch."""

    def __init__(self, count: int, random: torch.Generator | None, device: torch.device) -> None:
        self._draw = partial(torch.rand, count, generator=random, device=device)

    def hits(self, on: bool, chance: float = 0.5) -> Tensor:
        return self._draw() < chance * on

    def up_to(self, limit: float) -> Tensor:
        return limit * (2 * self._draw() - 1)


def warp(
    images: Tensor, settings: Geometric, random: torch.Generator | None = None, reach: float = 1
) -> Tensor:
    """The part of `vary` that moves pixels. With the same seed, it moves a mask along with them."""
    count, _, height, width = images.shape
    dice = _Dice(count, random, images.device)
    hits, up_to = dice.hits, dice.up_to
    angle = hits(settings.rotation) * up_to(math.radians(15))
    window = 1 - hits(settings.crop) * up_to(0.2).abs()  # the share of each side that is kept
    scale = window * (1 + hits(settings.zoom) * up_to(0.15 * reach))
    flip_x, flip_y = (
        1 - 2.0 * hits(on) for on in (settings.horizontal_flip, settings.vertical_flip)
    )
    cos, sin = scale * angle.cos(), scale * angle.sin()
    rows = (
        *(cos * flip_x, -sin * flip_y * height / width, (1 - window) * up_to(reach**2)),
        *(sin * flip_x * width / height, cos * flip_y, (1 - window) * up_to(reach**2)),
    )
    grid = F.affine_grid(
        torch.stack(rows, 1).view(-1, 2, 3), list(images.shape), align_corners=False
    )
    return F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)


def vary(
    images: Tensor, settings: Geometric, random: torch.Generator | None = None, reach: float = 1
) -> Tensor:
    """[N, 3, H, W] from 0 to 1. Each operation that is on hits about half of the images.

    `reach` stretches the zoom and the shift.
    """
    count, _, height, width = images.shape
    images, dice = warp(images, settings, random, reach), _Dice(count, random, images.device)
    hits, up_to = dice.hits, dice.up_to

    def each(values: Tensor) -> Tensor:
        return values.view(-1, 1, 1, 1)

    if settings.blur:
        soft = F.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
        images = torch.lerp(images, soft, each(hits(True, 0.2) * up_to(1).abs()))
    if settings.colour_jitter:  # Saturation, tint and contrast; a grey photo stays grey.
        grey = images.mean(1, keepdim=True)
        gains = torch.stack([1 + hits(True) * up_to(0.2) for _ in range(3)], 1)[..., None, None]
        images = torch.addcmul(grey, images - grey, gains)
        images = torch.lerp(
            grey.mean((2, 3), keepdim=True), images, each(1 + hits(True) * up_to(0.25))
        )
    images = images * each(1 + hits(settings.brightness) * up_to(0.15))
    if settings.noise:
        grain = torch.randn(count, 1, height, width, generator=random, device=images.device)
        images = torch.addcmul(images, grain, each(hits(True, 0.2) * up_to(0.02)))
    return images.clamp_(0, 1)


def relit(images: Tensor, donors: Tensor) -> Tensor:
    """Each image in the colour and light of its donor. Both are [N, 3, H, W] from 0 to 1."""
    own, other = (F.adaptive_avg_pool2d(x, 2) + 0.02 for x in (images, donors))
    gain = F.interpolate(other / own.mean((2, 3), True), images.shape[2:], mode="bilinear")
    return (images * gain).clamp(0, 1)
