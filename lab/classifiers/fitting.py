"""Fit `auto` and its locator together, and judge both on specimens that they had not seen."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from lab import progress
from lab.classifiers.auto import Auto, Heads
from lab.classifiers.finder import Finder, FinderRecord, eye_of
from lab.classifiers.joining import Joining, fit_joining
from lab.data.photos import PhotoSet
from lab.data.split import group_folds
from lab.features.patches import cache_name
from lab.locating.flaws import flawed
from lab.locating.learning import learn_locator
from lab.locating.scenes import Scene, mirrored, scene_of, tile_share
from lab.locating.store import ScanStore
from lab.locating.tiles import Tiling
from lab.tensors import Tensors

FOLDS = 5
MAX_A_CLASS = 2000  # More photos of a common class cost time and teach next to nothing.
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


def fit_auto(photos: PhotoSet, good: int | None, seed: int) -> Fitted:
    """The locator has a say in the call if it has marks, or nothing but good photos, to go by."""
    is_all_good = bool((photos.labels == good).all())
    is_joined = photos.has_places or is_all_good
    record = FinderRecord(tile_share=tile_share(photos.photos))
    photos = _within_budget(photos, record.tile_share) if is_joined else photos.at_most(MAX_A_CLASS)
    folds = group_folds(photos.labels, photos.groups, FOLDS, seed)
    model = Auto("auto", len(photos.classes), "dinov2")
    statistics = model.learn_surface(photos)

    located = photos if is_joined else photos.at_most(_fair_share(photos.counts, MAX_UNMARKED))
    finder, peaks, store, scenes = fit_finder(located, good, record, statistics, seed)
    if is_joined and not record.tile_share:
        features = np.stack([np.asarray(store.scan(scene).whole) for scene in scenes])
    else:
        features = model.embed(photos)

    heads, is_judged = Heads(torch.from_numpy(features), photos), folds >= 0
    # A whole view of a tiled photo shows too little, and good photos alone teach no classes.
    logits = None if record.tile_share or is_all_good else _out_of_fold(heads, folds, seed)
    with progress.within(FOLDS / (FOLDS + 1), "Fitting on all photos"):
        model.head = heads.best(np.ones(len(photos), bool), seed)
    if is_joined:
        logits = _join(finder, logits, peaks, photos, folds, good)
    assert logits is not None
    return Fitted(model, finder, photos, features, is_judged, logits.numpy()[is_judged])


def fit_finder(
    photos: PhotoSet, good: int | None, record: FinderRecord, statistics: Tensors, seed: int
) -> tuple[Finder, Tensor, ScanStore, list[Scene]]:
    """With the photos' out-of-fold peaks, and their scans."""
    assert photos.cache
    folds = group_folds(photos.labels, photos.groups, FOLDS, seed).tolist()
    share, pairs = record.tile_share, zip(photos.photos, folds, strict=True)
    scenes = [scene_of(photo, fold, good, share) for photo, fold in pairs]
    made = (
        flawed(scenes, len(photos.classes) - 1)
        if (photos.labels == good).all()
        else mirrored(scenes)
    )
    name = f"cells-v1-{cache_name(statistics) if statistics else record.eye}-{share or 0:.2f}"
    store = ScanStore(photos.cache / name, partial(eye_of, record, statistics), scenes)
    learned = learn_locator(store, scenes, made, len(photos.classes), seed)
    record = record.model_copy(update={"level": learned.level})
    return (
        Finder(record, statistics, store.projection, learned.locator, None),
        learned.peaks,
        store,
        scenes,
    )


def _fair_share(counts: np.ndarray, total: float) -> int:
    """The most that each class may have within `total`, when small classes keep all of theirs."""
    limits = np.arange(1, counts.max() + 1)
    return max(2, int((np.minimum(counts, limits[:, None]).sum(1) <= total).sum()))


def _within_budget(photos: PhotoSet, share: float | None) -> PhotoSet:
    """Marked photos come first. The choice is by digest, so a correction changes little of it."""
    tiles = np.mean([Tiling.of(photo.size, share).tiles for photo in photos.photos])
    limit = min(MAX_A_CLASS, _fair_share(photos.counts, MAX_TILES / tiles))
    ranks = [(not any(mark.has_place for mark in p.marks), p.digest) for p in photos.photos]
    order = np.array(sorted(range(len(photos)), key=ranks.__getitem__))
    kept = [order[photos.labels[order] == label][:limit] for label in range(len(photos.classes))]
    return photos.take(np.sort(np.concatenate(kept)))


def _out_of_fold(heads: Heads, folds: np.ndarray, seed: int) -> Tensor:
    """Each fold makes its own choices, so the card carries none of their optimism."""
    logits = torch.zeros(len(folds), len(heads.photos.classes))
    for fold in np.unique(folds[folds >= 0]):
        with progress.within(fold / (FOLDS + 1), "Judging on unseen specimens"):
            logits[folds == fold] = heads.best(folds != fold, seed)(heads.features[folds == fold])
    return logits


def shown_classes(photos: PhotoSet) -> np.ndarray:
    """[photos, classes]: a photo may show several."""
    shown = np.eye(len(photos.classes), dtype=bool)[photos.labels]
    for row, photo in enumerate(photos.photos):
        shown[row, [mark.label for mark in photo.marks if mark.label is not None]] = True
    return shown


def _join(
    finder: Finder,
    whole: Tensor | None,
    peaks: Tensor,
    photos: PhotoSet,
    folds: np.ndarray,
    good: int | None,
) -> Tensor:
    """Give the finder its joining. Returns logits whose weights were fitted on other folds."""
    shown = torch.from_numpy(shown_classes(photos))
    is_defect = torch.arange(len(photos.classes)) != (-1 if good is None else good)

    def fitted(rows: np.ndarray) -> Joining:
        rows = rows if rows.any() else np.ones_like(rows)
        return fit_joining(
            None if whole is None else whole[rows], peaks[rows], shown[rows], is_defect
        )

    finder.joining, logits = fitted(folds >= 0), torch.zeros_like(peaks)
    for fold in np.unique(folds[folds >= 0]):
        joined = fitted((folds >= 0) & (folds != fold))(
            0 * peaks if whole is None else whole, peaks
        )
        logits[folds == fold] = joined[folds == fold]
    return logits
