"""Where a defect lay, and where another photo looks the same. Places are fractions of a photo."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from lab.data.regions import PixelBox, Region, whole_pixels
from lab.data.variation_settings import Geometric
from lab.grafting.surface import as_tensor, resized, surface_of, to_log

CELLS = 48  # a side of a photo's layout
CONTEXT = 2  # cells around a window that must match too
SPANS = 0.85  # A window over this share of a side is stretched to each host's.
SIZES, MAX_ANGLE, STRENGTHS = (0.75, 1.35), 15.0, (0.85, 1.25)
AS_GOOD = 1.5, 0.002  # a place is as good as the best within this factor and sum of its mismatch


class Pose(NamedTuple):
    centre: tuple[float, float]
    extent: tuple[float, float]  # of the cutout, before it is turned
    flips: tuple[bool, bool] = (False, False)
    angle: float = 0.0  # degrees anticlockwise
    strength: float = 1.0


@dataclass(frozen=True, eq=False)
class Site:
    window: np.ndarray  # [2, 2]: the cutout's first and last corner, as x and y
    aspect: float  # its photo's width over its height
    layout: Tensor  # its photo's, as if the defect were not there

    @property
    def pose(self) -> Pose:
        """Just where it lay."""
        return Pose(tuple(self.window.mean(0)), tuple(self.window[1] - self.window[0]))

    @property
    def is_large(self) -> bool:
        """It would cover a host's own defects."""
        return bool(np.prod(self.window[1] - self.window[0]) > 0.5)

    def window_on(self, size: tuple[int, int]) -> PixelBox:
        return whole_pixels(tuple((self.window * size).ravel()))

    def extent_on(self, size: tuple[int, int], zoom: float) -> np.ndarray:
        """The same share of the photo's area, in the defect's own proportions."""
        squeeze = math.sqrt(self.aspect * size[1] / size[0])
        return (self.window[1] - self.window[0]) * zoom * (squeeze, 1 / squeeze)


def _small(image: Image.Image) -> Tensor:
    return to_log(as_tensor(image.resize((CELLS, CELLS), Image.Resampling.BOX)))


def _layout(logs: Tensor) -> Tensor:
    """[2, CELLS, CELLS]: how much brighter, and how different, each place is than the usual.

    This tells a part from its background, whatever the paint and the exposure.
    """
    change = logs - logs.flatten(1).median(1).values[:, None, None]
    return torch.stack([change.mean(0), change.square().mean(0).sqrt()])


def layout_of(image: Image.Image) -> Tensor:
    return _layout(_small(image))


def _cells_of(regions: Sequence[Region], size: tuple[int, int]) -> Tensor:
    """[1, CELLS, CELLS]: 1 where a region is."""
    cells = torch.zeros(1, CELLS, CELLS)
    for region in regions:
        ends = np.reshape(region.box, (2, 2)) * CELLS / size
        left, top, right, bottom = whole_pixels(tuple(ends.ravel()))
        own = cells[:, top:bottom, left:right]
        if region.mask is None:
            own.fill_(1)
        else:
            own[resized(torch.tensor(region.mask)[None].float(), own.shape[1:]) > 0] = 1
    return cells


def site_of(image: Image.Image, window: PixelBox, region: Region) -> Site:
    logs, covered = _small(image), _cells_of([region], image.size)
    sound = torch.lerp(logs, surface_of(logs, 1 - covered), covered)
    return Site(np.reshape(window, (2, 2)) / image.size, image.width / image.height, _layout(sound))


class Host(NamedTuple):
    """What is needed of a photo to choose a place on it."""

    size: tuple[int, int]
    layout: Tensor
    taken: Tensor  # [1, CELLS, CELLS]: its own defects

    @classmethod
    def of(cls, view: Image.Image, size: tuple[int, int], regions: Sequence[Region]) -> "Host":
        return cls(size, layout_of(view), _cells_of(regions, size))


def draw_pose(
    site: Site, host: Host, geometric: Geometric, random: np.random.Generator
) -> tuple[Pose, float]:
    """A random pose whose surroundings are like the site's, and how unlike they still are."""
    flips = (random.random(2) < 0.5) & (geometric.horizontal_flip, geometric.vertical_flip)
    window = np.sort(np.where(flips, 1 - site.window, site.window), 0)
    layout = site.layout.flip([axis for axis, on in zip((2, 1), flips, strict=True) if on])
    own = window[1] - window[0]
    zoom = math.exp(random.uniform(*np.log(SIZES))) if geometric.zoom else 1.0
    extent = np.where(own > SPANS, own, site.extent_on(host.size, zoom).clip(max=1))

    mismatch, centres = _search(layout, window, extent, host)
    best = mismatch.min()
    choices = np.argwhere(mismatch <= AS_GOOD[0] * best + AS_GOOD[1])
    row, column = choices[random.integers(len(choices))]
    centre = np.array([centres[0][column], centres[1][row]]) + random.uniform(-0.5, 0.5, 2) / CELLS
    centre = centre.clip(extent / 2, 1 - extent / 2)
    # A defect that met the photo's border must meet it again, or its cut edge would show.
    centre = np.select([window[0] == 0, window[1] == 1], [extent / 2, 1 - extent / 2], centre)
    may_turn = geometric.rotation and window.min() > 0 and window.max() < 1
    # A long defect follows the part's edges, so it turns less.
    angle = random.uniform(-MAX_ANGLE, MAX_ANGLE) * (1 - extent.max()) if may_turn else 0.0
    pose = Pose(tuple(centre), tuple(extent), tuple(flips), angle, random.uniform(*STRENGTHS))
    return pose, float(best)


def _search(
    layout: Tensor, window: np.ndarray, extent: np.ndarray, host: Host
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The mean squared mismatch [rows, columns] at each place, and the places' x and y."""
    first = np.floor(window[0] * CELLS - CONTEXT).clip(0).astype(int)
    last = np.ceil(window[1] * CELLS + CONTEXT).clip(max=CELLS).astype(int)
    zoom = extent / (window[1] - window[0])
    width, height = np.round((last - first) * zoom).clip(1, CELLS).astype(int).tolist()
    template = resized(layout[:, first[1] : last[1], first[0] : last[0]], (height, width))
    costs = host.layout.square().sum(0, keepdim=True) + 100 * host.taken
    products = F.conv2d(host.layout, template[None]) / (height * width)
    mismatch = F.avg_pool2d(costs, (height, width), 1) - 2 * products
    mismatch = (mismatch[0] + template.square().sum(0).mean()).clamp_min(0).numpy()

    offset = (window.mean(0) * CELLS - first) * (width, height) / (last - first)
    centres = [(np.arange(mismatch.shape[1 - axis]) + offset[axis]) / CELLS for axis in (0, 1)]
    for axis in (0, 1):
        if window[0, axis] == 0 or window[1, axis] == 1:
            at_border = [0 if window[0, axis] == 0 else -1]
            mismatch, centres[axis] = mismatch.take(at_border, 1 - axis), centres[axis][at_border]
    return mismatch, centres
