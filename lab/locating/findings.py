"""From a photo's class maps to its defect map and a box around each defect."""

import math
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import find_objects
from scipy.ndimage import label as connected
from torch import Tensor

SOFTNESS = 4.0  # log-odds
REACH = 2.0  # log-odds under the level, down to which a finding extends
CORE = 0.3  # of the way from there to its peak, which the box must hold
MAX_FINDINGS = 100


class Finding(NamedTuple):
    label: int
    score: float
    box: tuple[int, int, int, int]  # left, top, right, bottom, in the upright photo's pixels


def heat_of(maps: Tensor, level: float) -> Tensor:
    """[..., classes, rows, columns] to one map from 0 to 1, with findings above a half.

    An arctangent, unlike a sigmoid, still tells strong peaks apart in eight bits.
    """
    return 0.5 + torch.atan((maps.logsumexp(-3) - level) / SOFTNESS) / math.pi


def heat_image(heat: np.ndarray, size: tuple[int, int]) -> Image.Image:
    return Image.fromarray(255 * heat + 0.5).resize(size, Image.Resampling.BILINEAR).convert("L")


def findings_of(
    maps: Tensor, level: float, hints: np.ndarray, size: tuple[int, int], at_least_one: bool
) -> list[Finding]:
    """The strongest first. `hints` are added to each class's log-odds when a finding is named."""
    odds, heat = maps.logsumexp(0).numpy(), heat_of(maps, level).numpy()
    needed = min(level, odds.max()) if at_least_one else level
    floor = needed - REACH
    regions, found = connected(odds > floor, np.ones((3, 3)))[0], []
    scale = np.array(size) / odds.shape[::-1]
    for number, window in enumerate(find_objects(regions), 1):
        own = np.where(regions[window] == number, odds[window], -np.inf)
        if own.max() < needed:
            continue
        core = own >= floor + CORE * (own.max() - floor)
        places = np.argwhere(core)[:, ::-1] + (window[1].start, window[0].start)
        ends = np.round([places.min(0) * scale, (places.max(0) + 1) * scale])
        left, top, right, bottom = map(int, ends.ravel())
        label = (maps.numpy()[:, *window][:, core].mean(1) + hints).argmax()
        found.append(
            Finding(int(label), float(heat[window][core].max()), (left, top, right, bottom))
        )
    return sorted(found, key=lambda finding: -finding.score)[:MAX_FINDINGS]
