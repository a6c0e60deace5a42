"""From photos to their cells, cut down to the dataset's principal components."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor, nn

from lab.locating.eyes import Cells, Eye
from lab.locating.tiles import SIDE, Tiling
from lab.tensors import Tensors, frozen
from lab.threads import map_in_threads

CHANNELS = {"coarse": 256, "keys": 192, "fine": 144}
LIMITS = {"coarse": 8.0, "keys": 1.0, "fine": 8.0}  # Values are capped here, and so fit a byte.
BATCH_TILES = 4  # More would spill out of a CPU's cache.

View = tuple[Image.Image, Tiling]


class Scan(NamedTuple):
    cells: Cells
    whole: Tensor | None  # `auto`'s features, for a photo of one tile


def _batches(views: Sequence[View]) -> Iterator[tuple[Tensor, Tensor]]:
    def both(view: View) -> list[Tensor]:
        return [torch.from_numpy(view[1].pixels(view[0], side)) for side in (SIDE, SIDE // 2)]

    large, small = (torch.cat(parts) for parts in zip(*map_in_threads(both, views), strict=True))
    return zip(large.split(BATCH_TILES), small.split(BATCH_TILES), strict=True)


@torch.no_grad()
def survey(eye: Eye, views: Sequence[View], whole: bool) -> tuple[Tensors, list[Scan]]:
    """A projection fitted to these views, and their scans, from one pass through the eye."""
    raw, features = zip(*(eye(*batch, whole) for batch in _batches(views)), strict=True)
    projection = _fit_projection(raw)
    cells = map(Scanner(eye, projection).projected, raw)
    return projection, _by_view(views, zip(cells, features, strict=True))


def _fit_projection(seen: Sequence[Cells]) -> Tensors:
    """It uses no label. The head's inputs are whitened; keys keep their distances."""
    projection = {}
    for name, parts in zip(Cells._fields, zip(*seen, strict=True), strict=True):
        rows = torch.cat([part.flatten(0, 2).cpu() for part in parts]).float()
        mean, std = rows.mean(0), rows.std(0) + 1e-3
        scale = torch.ones_like(std) if name == "keys" else std
        variances, axes = torch.linalg.eigh(torch.cov(rows.sub_(mean).div_(scale).T))
        if name != "keys":
            axes = axes / (variances.clamp_min(0) + 1e-3).sqrt()
        projection[f"{name}_axes"] = axes[:, -CHANNELS[name] :] / scale[:, None]
        projection[f"{name}_mean"] = mean
    return projection


class Scanner(nn.Module):
    def __init__(self, eye: Eye, projection: Tensors) -> None:
        super().__init__()
        self.eye = eye
        self.projection = frozen(projection)

    def forward(self, large: Tensor, small: Tensor, whole: bool) -> tuple[Cells, Tensor | None]:
        raw, features = self.eye(large, small, whole)
        return self.projected(raw), features

    def projected(self, raw: Cells) -> Cells:
        parts = []
        for name, part in raw._asdict().items():
            mean, axes = (self.projection[f"{name}_{key}"].to(part) for key in ("mean", "axes"))
            parts.append(((part - mean) @ axes).clamp(-LIMITS[name], LIMITS[name]))
        return Cells(*parts)

    @torch.no_grad()
    def scan(self, views: Sequence[View], whole: bool) -> list[Scan]:
        """`whole` needs photos of one tile each."""
        return _by_view(views, (self(*batch, whole) for batch in _batches(views)))


def _by_view(views: Sequence[View], batches: Iterable[tuple[Cells, Tensor | None]]) -> list[Scan]:
    cells, features = zip(*batches, strict=True)
    counts = [tiling.tiles for _, tiling in views]
    parts = (torch.cat(part).float().cpu().split(counts) for part in zip(*cells, strict=True))
    wholes = [None] * len(views) if features[0] is None else torch.cat(features).cpu()
    return [Scan(Cells(*own), row) for *own, row in zip(*parts, wholes, strict=True)]
