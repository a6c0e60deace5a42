"""Grafts for `fit` to learn from. Both parents of each lie in one fold, which it then joins."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from pydantic import BaseModel
from torch import Tensor

from lab import progress
from lab.classifiers.auto import PENALTY, Head
from lab.classifiers.linear import Basis, fit_logistic
from lab.data.photos import PhotoSet
from lab.data.variation_settings import Geometric
from lab.grafting.cutouts import is_material
from lab.grafting.grafter import Graft, Grafter, hosts_for
from lab.grafting.sources import marked_cutouts, marked_with
from lab.locating.scenes import BACKGROUND, Scene, targets_of
from lab.locating.tiles import GRID, SIDE, Tiling, cut
from lab.storage import fingerprint

FEW_PHOTOS = 20  # A class with this many marked photos gains nothing from grafts.
GRAFTS_A_CLASS, MAX_GRAFTS = 80, 400
GRAFTS_A_DECOY = 7
GRAFT_WEIGHT = 0.15  # beside a real photo


class Synthesis(BaseModel):
    """What grafts did to the defect classes' mean average precision, out of fold."""

    grafts: int
    without: float
    with_grafts: float

    @property
    def is_used(self) -> bool:
        return self.with_grafts > self.without


def grafted_scenes(photos: PhotoSet, scenes: Sequence[Scene], seed: int) -> list[Scene]:
    """For the classes that have a few marked photos, with decoys among them."""
    scene_of, grafter = dict(zip(photos.photos, scenes, strict=True)), Grafter(Geometric())
    known = [photo for photo in photos.photos if scene_of[photo].targets is not None]
    labels = [n for n in range(len(photos.classes)) if 0 < len(marked_with(n, photos)) < FEW_PHOTOS]
    made = []
    for label in progress.track(labels, len(labels), "Grafting rare defects"):
        cutouts = marked_cutouts(label, photos)
        count = min(GRAFTS_A_CLASS, MAX_GRAFTS // len(labels))
        for number, cutout in enumerate(islice(cycle(cutouts), count)):
            source = scene_of[cutout.photo]
            random = np.random.default_rng([seed, int(source.key[:8], 16), number])
            near = photos.holding(photo for photo in known if scene_of[photo].fold == source.fold)
            hosts = hosts_for(label, near, may_mix=not cutout.site.is_large) or [cutout.photo]
            made.append(grafter.graft(cutout, is_material(cutouts), hosts, random))
            if number % GRAFTS_A_DECOY == 0 and hosts[0].label == photos.good_label:
                made.append(grafter.decoy(cutout, hosts, random))
    return [_scene(graft, scene_of[graft.host]) for graft in made if not graft.is_faint]


def _scene(graft: Graft, host: Scene) -> Scene:
    """Only the tile that shows most of it."""
    assert host.targets is not None
    label, grid, cell = graft.cutout.label, host.tiling.grid, SIDE // GRID
    mask = torch.from_numpy(graft.mask((cell * grid[0], cell * grid[1])))
    cover = F.avg_pool2d(mask[None].float(), cell)[0]
    own = targets_of([] if label is None else [(label, cover)], grid)
    tile = int(cut(cover).sum((1, 2)).argmax())

    def load() -> Image.Image:
        image = graft.drawn_on(host.load())
        return host.tiling.tile(image, tile, SIDE) if host.tiling.tiles > 1 else image

    outline = graft.cutout.feather.tobytes().hex()
    return replace(
        host,
        key=f"graft-{fingerprint([host.key, graft.cutout.photo.digest, outline, graft.pose])}",
        load=load,
        tiling=Tiling(),
        label=host.label if label is None else label,
        targets=cut(torch.where(own == BACKGROUND, host.targets, own))[tile],
        weight=GRAFT_WEIGHT,
    )


class GraftedHeads:
    """`auto`'s heads, each averaged with one that saw the grafts too. Alone, that one learns to
    expect the very defects that were grafted."""

    def __init__(self, scenes: Sequence[Scene], features: Tensor, classes: int) -> None:
        self.features, self.classes = features, classes
        self.labels, self.folds = np.array([(scene.label, scene.fold) for scene in scenes]).T
        self._bases: dict[float, Basis] = {}

    def improved(self, head: Head, held_out: int | None) -> Head:
        state, seen = dict(head.state.items()), self.folds != held_out
        if (share := state["patch_share"].item()) not in self._bases:
            self._bases[share] = Basis(head.rows(self.features))
        basis = self._bases[share].of(seen)
        weights, biases = fit_logistic(basis, self.labels[seen], self.classes, PENALTY)
        state["weights"] = (state["weights"] + weights) / 2
        state["biases"] = (state["biases"] + biases) / 2
        return Head(state)
