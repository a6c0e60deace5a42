"""Where a real photo has a defect, and where it is plain surface."""

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from lab.data.photos import Photo
from lab.finishing.collage import PATCH
from lab.finishing.described import CELL, GRID, Described, as_images

PLAIN_PEAK = 2.2  # times the mean roughness; noise alone reaches about 1.6 in a patch
ALL_OVER_FROM = 0.45  # the contrast of a photo's quiet parts, as a share of its busiest


def small_defect(photo: Photo) -> Tensor:
    """[GRID, GRID]: 1 where its mask is, if one patch can hold all of that."""
    mask = photo.stored and not photo.stored.box and photo.stored.whole_mask()
    if mask:
        cells = mask.convert("F").resize((GRID, GRID), Image.Resampling.BOX)
        defect = torch.from_numpy(np.array(cells) > 0).float()
        if (
            defect.any()
            and F.avg_pool2d(defect[None], PATCH, 1, divisor_override=1).max() == defect.sum()
        ):
            return defect
    return torch.zeros(GRID, GRID)


def is_marked(real: Described, own: int) -> Tensor:
    """[other photos, PLACES, PLACES]: does that patch hold anything but plain surface?

    Another class's defect would make the label wrong, so even a faint mark bars a patch. Plain is
    a like roughness all over, and no rougher than the class's own surface.
    """
    grey = as_images(real.pixels).mean(1, keepdim=True)
    grain = F.avg_pool2d(grey.square(), CELL) - F.avg_pool2d(grey, CELL).square()
    roughness = (grain.clamp_min(0) + real.cells.square().mean(1, keepdim=True)).sqrt()
    own_surface = roughness[:own].flatten(1).median(1).values.median()
    peak, usual = (pool(roughness[own:], PATCH, 1)[:, 0] for pool in (F.max_pool2d, F.avg_pool2d))
    return (peak > PLAIN_PEAK * usual) | (usual > own_surface)


def is_all_over(cells: Tensor) -> bool:
    """Is the defect in these photos a texture that fills them, not a mark on plain surface?"""
    energy = F.avg_pool2d(cells.square().mean(1, keepdim=True), GRID // 3 + 1, 3).flatten(1)
    return bool((energy.quantile(0.15, dim=1) / energy.amax(1)).median() > ALL_OVER_FROM**2)
