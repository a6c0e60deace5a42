"""Photos as the locator learns from them: whole, with what is known of each cell."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from scipy.ndimage import label as connected
from torch import Tensor

from lab.data.photos import Mark, Photo
from lab.locating.tiles import Tiling, pixels_needed, share_for

UNKNOWN, BACKGROUND = -1, 0  # A defect's cells hold its label plus one.
COVERED = 0.15  # of a cell, from which it counts as a mark's
MIRRORED = 360  # tiles
MIRRORS = ((1,), (0,), (0, 1))  # axes of the grid


@dataclass(frozen=True)
class Scene:
    key: str  # names its pixels
    load: Callable[[], Image.Image]
    tiling: Tiling
    label: int
    fold: int
    targets: Tensor | None  # [rows, columns]; None if it has a defect whose place is unknown
    weight: float = 1.0  # of its defects, beside other scenes of the class


def tile_share(photos: Sequence[Photo]) -> float | None:
    """From the class whose marks are smallest; None if one tile shows a typical photo well."""
    sizes = defaultdict(list)
    for photo in photos:
        for mark in photo.marks:
            if mark.label is not None and mark.has_place:
                sizes[mark.label].append(_size(mark))
    if not sizes:
        return None
    share = share_for(float(np.median(own)) for own in sizes.values())
    return share if np.median([Tiling.of(p.size, share).tiles for p in photos]) > 1 else None


def _size(mark: Mark) -> float:
    """The root of one spot's share of the photo."""
    stored = mark.stored
    if box := stored.box:
        return math.sqrt((box[2] - box[0]) * (box[3] - box[1]) / (stored.width * stored.height))
    cover = _cover(mark, (min(256, stored.width), min(256, stored.height)))
    return math.sqrt(cover.mean().item() / max(1, connected(cover > 0, np.ones((3, 3)))[1]))


def _cover(mark: Mark, grid: tuple[int, int]) -> Tensor:
    """[rows, columns]: the share of each cell that the mark covers."""
    stored = mark.stored
    if mask := stored.whole_mask():
        return (
            torch.from_numpy(np.array(mask.convert("F").resize(grid, Image.Resampling.BOX))) / 255
        )
    assert stored.box
    ends = np.reshape(stored.box, (2, 2)) * grid / (stored.width, stored.height)
    across, down = (
        (np.minimum(high, np.arange(count) + 1) - np.maximum(low, np.arange(count))).clip(0)
        for (low, high), count in zip(ends.T, grid, strict=True)
    )
    return torch.from_numpy(np.outer(down, across))


def targets_of(covers: Sequence[tuple[int | None, Tensor]], grid: tuple[int, int]) -> Tensor:
    """Unmarked surface is background. A mark's rim, and one with no label, teach nothing."""
    targets = torch.full(grid[::-1], BACKGROUND)
    for _, cover in covers:
        targets[F.max_pool2d(cover[None].float(), 3, 1, 1)[0] > 0] = UNKNOWN
    for label, cover in sorted(covers, key=lambda pair: -pair[1].sum().item()):  # small on top
        if label is not None:
            targets[cover > min(COVERED, cover.max().item() / 2)] = label + 1
    return targets


def scene_of(photo: Photo, fold: int, good: int | None, share: float | None) -> Scene:
    assert photo.stored
    tiling, placed = Tiling.of(photo.size, share) if share else Tiling(), []
    for mark in photo.marks:
        if mark.has_place:
            placed.append((mark.label, _cover(mark, tiling.grid)))
    targets: Tensor | None = targets_of(placed, tiling.grid)
    if not any(label is not None for label, _ in placed) and photo.label != good:
        targets = None
    load = partial(photo.stored.decoded, pixels_needed(share)) if share else photo.load
    key = photo.stored.original.partition(".")[0] if share else photo.digest
    return Scene(key, load, tiling, photo.label, fold, targets)


def typical_sides(scenes: Sequence[Scene], classes: int) -> Tensor:
    """For each class, the root of the cells in a photo's largest defect; 0 if none is marked."""
    areas: list[list[int]] = [[] for _ in range(classes)]
    for targets in (scene.targets for scene in scenes if scene.targets is not None):
        for target in targets[targets > BACKGROUND].unique().tolist():
            pieces = connected(targets == target, np.ones((3, 3)))[0]
            areas[target - 1].append(np.bincount(pieces[pieces > 0]).max())
    return torch.tensor([math.sqrt(np.median(own or [0])) for own in areas])


def mirrored(scenes: Sequence[Scene]) -> list[Scene]:
    """More views of marked photos, as many for each class. Frozen features know left from right."""
    by_class = defaultdict(list)
    for scene in sorted(scenes, key=lambda scene: scene.key):
        if scene.targets is not None and scene.targets.max() > BACKGROUND:
            by_class[scene.label].append(scene)
    made = []
    for own in by_class.values():
        # By key, so that a correction changes few of them.
        views = [
            (scene, MIRRORS[(int(scene.key[:4], 16) + turn) % 3])
            for turn in range(3)
            for scene in own
        ]
        count = MIRRORED // len(by_class) // own[0].tiling.tiles
        made += [_mirrored(scene, axes) for scene, axes in views[:count]]
    return made


def _mirrored(scene: Scene, axes: tuple[int, ...]) -> Scene:
    def load() -> Image.Image:
        return Image.fromarray(np.flip(np.asarray(scene.load()), axes))

    assert scene.targets is not None
    key = f"{scene.key}-mirror{''.join(map(str, axes))}"
    return replace(scene, key=key, load=load, targets=scene.targets.flip(axes))
