"""A classifier's locator, with what it needs to scan new photos."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import torch
from PIL import Image
from pydantic import BaseModel
from torch import Tensor

from lab.classifiers.joining import Joining
from lab.device import autocast
from lab.features.patches import patch_extractor
from lab.locating.eyes import Eye, FilterEye, PretrainedEye
from lab.locating.locator import Locator
from lab.locating.scanner import Scanner
from lab.locating.tiles import Tiling
from lab.tensors import Tensors, prefixed, under


class FinderRecord(BaseModel):
    eye: Literal["pretrained", "filters"] = "pretrained"
    tile_share: float | None = None  # None if a photo is one tile
    level: float = 0  # the log-odds from which a place is a finding


def eye_of(record: FinderRecord, statistics: Tensors) -> Eye:
    return FilterEye() if record.eye == "filters" else PretrainedEye(patch_extractor(statistics))


class Finder:
    """Without a `joining`, it draws maps and has no say in the call."""

    def __init__(
        self,
        record: FinderRecord,
        statistics: Tensors,
        projection: Tensors,
        locator: Locator,
        joining: Joining | None,
    ) -> None:
        self.record, self.statistics, self.projection = record, statistics, projection
        self.locator, self.joining = locator, joining

    @classmethod
    def load(cls, record: FinderRecord, statistics: Tensors, state: Tensors) -> "Finder":
        joining = Joining(own) if (own := under("joining", state)) else None
        locator = Locator({key: value.float() for key, value in under("locator", state).items()})
        return cls(record, statistics, under("projection", state), locator, joining)

    def state(self) -> Tensors:
        joining = dict(self.joining.state.items()) if self.joining else {}
        locator = dict(self.locator.state.items())
        locator["bank"] = locator["bank"].half()
        return (
            prefixed("projection", self.projection)
            | prefixed("locator", locator)
            | prefixed("joining", joining)
        )

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(eye_of(self.record, self.statistics), self.projection)

    @torch.no_grad()
    def look(
        self, images: Sequence[Image.Image], sizes: Sequence[tuple[int, int]]
    ) -> tuple[list[Tensor], Tensor | None]:
        """Each photo's maps [classes, rows, columns], and `auto`'s features if they came along."""
        tilings = [Tiling.of(size, self.record.tile_share) for size in sizes]
        views = list(zip(images, tilings, strict=True))
        scans = self.scanner.scan(views, whole=self.record.tile_share is None)
        with autocast(torch.device("cpu")):
            tiles = [self.locator(scan.cells) for scan in scans]
        wholes = [scan.whole for scan in scans if scan.whole is not None]
        maps = [tiling.stitched(own) for tiling, own in zip(tilings, tiles, strict=True)]
        return maps, torch.stack(wholes) if wholes else None
