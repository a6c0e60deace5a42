"""Fit `auto` and its locator together, and judge both on specimens that they had not seen."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from sklearn.metrics import average_precision_score
from torch import Tensor

from lab import progress
from lab.classifiers.auto import Auto, Head, Heads
from lab.classifiers.finder import Finder, FinderRecord, eye_of
from lab.classifiers.joining import Joining, fit_joining
from lab.classifiers.synthesis import GraftedHeads, Synthesis, grafted_scenes
from lab.data.photos import Photo, PhotoSet
from lab.data.split import group_folds
from lab.features.patches import cache_name
from lab.locating.flaws import flawed
from lab.locating.learning import learn_locators
from lab.locating.scenes import Scene, mirrored, scene_of, tile_share
from lab.locating.store import ScanStore
from lab.locating.tiles import Tiling
from lab.tensors import Tensors

FOLDS = 5
MAX_PHOTOS = 2000  # of one class; more cost time and teach next to nothing.
MAX_TILES = 3000
MAX_UNMARKED = 300  # photos, from which a locator learns when it has only their labels


@dataclass(frozen=True)
class Fitted:
    model: Auto
    finder: Finder
    photos: PhotoSet  # those that it learned from
    features: np.ndarray
    is_judged: np.ndarray
    logits: np.ndarray  # of the judged photos, out of fold
    synthesis: Synthesis | None


class Located(NamedTuple):
    finders: list[Finder]  # the second, if there is one, learned from grafts too
    peaks: list[Tensor]  # of each finder, out of fold
    store: ScanStore
    scenes: list[Scene]
    grafts: list[Scene]

    def features(self, scenes: list[Scene]) -> Tensor:
        """`auto`'s, which come along with the scan of a photo of one tile."""
        return torch.from_numpy(np.stack([np.asarray(self.store.scan(s).whole) for s in scenes]))


def fit_auto(photos: PhotoSet, seed: int, synthesis: bool) -> Fitted:
    """The locator has a say in the call if it has marks, or nothing but good photos, to go by."""
    is_all_good = bool((photos.labels == photos.good_label).all())
    is_joined = photos.has_places or is_all_good
    record = FinderRecord(tile_share=tile_share(photos.photos))
    photos = _within_budget(photos, record.tile_share) if is_joined else photos.at_most(MAX_PHOTOS)
    folds = group_folds(photos.labels, photos.groups, FOLDS, seed)
    model = Auto("auto", len(photos.classes), "dinov2")
    statistics = model.learn_surface(photos)

    scanned = photos if is_joined else few_of(photos)
    located = fit_finders(scanned, record, statistics, seed, synthesis)
    features = _whole_features(model, photos, scanned, located)
    # A whole view of a tiled photo shows too little, and good photos alone teach no classes.
    has_opinion = not (record.tile_share or is_all_good)
    heads = [_heads_by_fold(Heads(features, photos), folds, has_opinion, seed)] * len(
        located.finders
    )
    if located.grafts and has_opinion:
        scenes = [*located.scenes, *located.grafts]
        grafted = GraftedHeads(scenes, located.features(scenes), len(photos.classes))
        heads[1] = {fold: grafted.improved(head, fold) for fold, head in heads[0].items()}

    logits = []  # for each finder
    for finder, peaks, own in zip(located.finders, located.peaks, heads, strict=True):
        whole = _out_of_fold(own, features, folds) if has_opinion else None
        logits.append(
            whole
            if whole is not None and not is_joined
            else _join(finder, whole, peaks, photos, folds)
        )
    unseen, outcome = _chosen(logits, photos, folds, len(located.grafts))
    best = int(bool(outcome and outcome.is_used))
    model.head, is_judged = heads[best][None], folds >= 0
    return Fitted(
        model,
        located.finders[best],
        photos,
        features.numpy(),
        is_judged,
        unseen.numpy()[is_judged],
        outcome,
    )


def few_of(photos: PhotoSet) -> PhotoSet:
    """As many as a locator needs when it only draws maps."""
    return _first_of_each_class(photos, _fair_share(photos.counts, MAX_UNMARKED))


def _whole_features(model: Auto, photos: PhotoSet, scanned: PhotoSet, located: Located) -> Tensor:
    """DINOv2 takes most of the time, so no photo that was scanned whole goes through it again."""
    known: dict[Photo, Tensor] = {}
    if not located.finders[0].record.tile_share:
        known.update(zip(scanned.photos, located.features(located.scenes), strict=True))
    if rest := [photo for photo in photos.photos if photo not in known]:
        known.update(zip(rest, torch.from_numpy(model.embed(photos.holding(rest))), strict=True))
    return torch.stack([known[photo] for photo in photos.photos])


def fit_finders(
    photos: PhotoSet, record: FinderRecord, statistics: Tensors, seed: int, synthesis: bool = False
) -> Located:
    assert photos.cache
    good, classes = photos.good_label, len(photos.classes)
    folds = group_folds(photos.labels, photos.groups, FOLDS, seed).tolist()
    share, pairs = record.tile_share, zip(photos.photos, folds, strict=True)
    scenes = [scene_of(photo, fold, good, share) for photo, fold in pairs]
    made = flawed(scenes, classes - 1) if (photos.labels == good).all() else mirrored(scenes)
    # With no marked specimen to hold out, nothing could show that grafts help.
    can_judge = any(s.fold >= 0 and s.targets is not None and s.label != good for s in scenes)
    grafts = grafted_scenes(photos, scenes, seed) if synthesis and can_judge else []
    name = f"cells-v1-{cache_name(statistics) if statistics else record.eye}-{share or 0:.2f}"
    store = ScanStore(photos.cache / name, partial(eye_of, record, statistics), scenes)
    learned = learn_locators(store, scenes, made, grafts, classes, seed)
    finders = [
        Finder(
            record.model_copy(update={"level": own.level}),
            statistics,
            store.projection,
            own.locator,
            None,
        )
        for own in learned
    ]
    return Located(finders, [own.peaks for own in learned], store, scenes, grafts)


def _fair_share(counts: np.ndarray, total: float) -> int:
    """The most that each class may have within `total`, when small classes keep all of theirs."""
    limits = np.arange(1, counts.max() + 1)
    return max(2, int((np.minimum(counts, limits[:, None]).sum(1) <= total).sum()))


def _within_budget(photos: PhotoSet, share: float | None) -> PhotoSet:
    tiles = np.mean([Tiling.of(photo.size, share).tiles for photo in photos.photos])
    limit = min(MAX_PHOTOS, _fair_share(photos.counts, MAX_TILES / tiles))
    return _first_of_each_class(photos, limit)


def _first_of_each_class(photos: PhotoSet, limit: int) -> PhotoSet:
    """Marked photos come first. The choice is by digest, so a correction changes little of it."""
    ranks = [(not any(mark.has_place for mark in p.marks), p.digest) for p in photos.photos]
    order = np.array(sorted(range(len(photos)), key=ranks.__getitem__))
    kept = [order[photos.labels[order] == label][:limit] for label in range(len(photos.classes))]
    return photos.take(np.sort(np.concatenate(kept)))


def _heads_by_fold(
    heads: Heads, folds: np.ndarray, with_folds: bool, seed: int
) -> dict[int | None, Head]:
    """By the fold that each has not seen; None's has seen all.

    Each makes its own choices, so the card carries none of their optimism.
    """
    held_out = [*(np.unique(folds[folds >= 0]).tolist() if with_folds else []), None]
    by_fold = {}
    for number, fold in enumerate(held_out):
        with progress.within(number / len(held_out), "Judging on unseen specimens"):
            by_fold[fold] = heads.best(folds != fold, seed)
    return by_fold


def _out_of_fold(heads: dict[int | None, Head], features: Tensor, folds: np.ndarray) -> Tensor:
    logits = torch.zeros(len(folds), len(heads[None].state["biases"]))
    for fold in heads.keys() - {None}:
        logits[folds == fold] = heads[fold](features[folds == fold])
    return logits


def _chosen(
    logits: list[Tensor], photos: PhotoSet, folds: np.ndarray, grafts: int
) -> tuple[Tensor, Synthesis | None]:
    """Logits without grafts and with them, to those of the better one as other folds see it."""
    if not grafts:
        return logits[0], None
    shown = shown_classes(photos)

    def outcome(rows: np.ndarray) -> Synthesis:
        labels = set(np.flatnonzero(shown[rows].any(0))) - {photos.good_label}
        scores = [
            [average_precision_score(shown[rows, n], own.log_softmax(1)[rows, n]) for n in labels]
            for own in logits
        ]
        without, with_grafts = np.mean(scores, 1) if labels else (0, 0)
        return Synthesis(grafts=grafts, without=without, with_grafts=with_grafts)

    unseen = logits[0].clone()
    for fold in np.unique(folds[folds >= 0]):
        if outcome((folds >= 0) & (folds != fold)).is_used:
            unseen[folds == fold] = logits[1][folds == fold]
    return unseen, outcome(folds >= 0)


def shown_classes(photos: PhotoSet) -> np.ndarray:
    """[photos, classes]: a photo may show several."""
    shown = np.eye(len(photos.classes), dtype=bool)[photos.labels]
    for row, photo in enumerate(photos.photos):
        shown[row, [mark.label for mark in photo.marks if mark.label is not None]] = True
    return shown


def _join(
    finder: Finder, whole: Tensor | None, peaks: Tensor, photos: PhotoSet, folds: np.ndarray
) -> Tensor:
    """Give the finder its joining. Returns logits whose weights were fitted on other folds."""
    shown = torch.from_numpy(shown_classes(photos))
    marked = sum(any(mark.has_place for mark in photo.marks) for photo in photos.photos)

    def fitted(rows: np.ndarray) -> Joining:
        rows = rows if rows.any() else np.ones_like(rows)
        opinion = None if whole is None else whole[rows]
        return fit_joining(opinion, peaks[rows], shown[rows], photos.good_label, marked)

    finder.joining, logits = fitted(folds >= 0), torch.zeros_like(peaks)
    for fold in np.unique(folds[folds >= 0]):
        joined = fitted((folds >= 0) & (folds != fold))(
            0 * peaks if whole is None else whole, peaks
        )
        logits[folds == fold] = joined[folds == fold]
    return logits
