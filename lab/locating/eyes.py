"""Frozen features of every place in a tile."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lab.features.patches import PatchFeatures
from lab.locating.tiles import GRID

PATCHES = 16  # DINOv2's, a side


class Cells(NamedTuple):
    coarse: Tensor  # [tiles, PATCHES, PATCHES, channels]: what is there, in its context
    keys: Tensor  # the same grid: what is compared with ordinary surface
    fine: Tensor  # [tiles, GRID, GRID, channels]: texture and edges


class Eye(nn.Module):
    """Takes tiles as [N, side, side, 3] from 0 to 255, at 448 and at 224 px."""

    def forward(self, large: Tensor, small: Tensor, whole: bool) -> tuple[Cells, Tensor | None]:
        """With `whole`, also `auto`'s features, if they come cheaply from the same pass."""
        raise NotImplementedError


class PretrainedEye(Eye):
    def __init__(self, patches: PatchFeatures) -> None:
        super().__init__()
        self.patches = patches

    def forward(self, large: Tensor, small: Tensor, whole: bool) -> tuple[Cells, Tensor | None]:
        net = self.patches
        images = net.images(small.to(net.mean.device))
        blocks = net.tokens(images)
        tokens = [patches.unflatten(1, (PATCHES, PATCHES)) for patches, _ in blocks]
        stages = net.resnet(net.images(large.to(net.mean.device)), stages=3)
        fine = torch.cat([F.avg_pool2d(stage, stage.shape[2] // GRID) for stage in stages], 1)
        keys = F.normalize(tokens[1], dim=3)  # The middle block tells novelty best.
        cells = Cells(torch.cat(tokens, 3), keys, fine.permute(0, 2, 3, 1))
        if not whole:
            return cells, None
        return cells, torch.cat([part.float() for part in net.pooled(images, blocks)], 1)


class FilterEye(Eye):
    """Colour and edges at three scales. Far weaker, but the demo needs no download with it."""

    def forward(self, large: Tensor, small: Tensor, whole: bool) -> tuple[Cells, Tensor | None]:
        images = (small.permute(0, 3, 1, 2).float() / 255 + 0.05).log()
        images = F.avg_pool2d(images - images.mean((2, 3), keepdim=True), 2)
        parts = []
        for _ in range(3):
            grey = F.pad(images.mean(1, keepdim=True), [1] * 4, "replicate")
            bump = grey[..., 1:-1, 1:-1] - F.avg_pool2d(grey, 3, 1)
            across, down = (
                grey[..., 1:-1, 2:] - grey[..., 1:-1, :-2],
                grey[..., 2:, 1:-1] - grey[..., :-2, 1:-1],
            )
            edges = torch.cat([bump, across, down, across + down, across - down], 1)
            signed = torch.cat([edges.relu(), (-edges).relu()], 1)
            parts.append((F.avg_pool2d(signed, signed.shape[2] // GRID) + 0.002).log())
            images = F.avg_pool2d(images, 2) if images.shape[2] > GRID else images
        fine = torch.cat([*parts, images, images.abs()], 1)
        around = [F.avg_pool2d(fine, n, 1, n // 2, count_include_pad=False) for n in (3, 7, 15)]
        coarse = F.interpolate(torch.cat(around, 1), PATCHES, mode="bilinear").permute(0, 2, 3, 1)
        return Cells(coarse, F.normalize(coarse, dim=3), fine.permute(0, 2, 3, 1)), None
