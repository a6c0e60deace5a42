"""The figures behind the lessons, computed on any dataset."""

from functools import lru_cache

import numpy as np
import pandas as pd

from lab.augmenters.smote import Smote
from lab.data.dataset import Dataset
from lab.data.photos import PhotoSet, pixels_of
from lab.data.split import HELD_OUT, group_folds
from lab.data.variation_settings import Geometric
from lab.errors import LabError
from lab.evaluation.scores import class_scores, overall_scores

MAX_PHOTOS = 2000
BLENDS_DRAWN = 40


def _sample(dataset: Dataset, *parts: str) -> PhotoSet:
    """Whole specimens, so that siblings stay together in it."""
    table = dataset.table[dataset.table.split.isin(parts)] if parts else dataset.table
    if len(dataset.classes) < 2:
        raise LabError("This lesson needs two classes.")
    rank = table.groupby("label").group.rank(method="dense")
    share = min(1, MAX_PHOTOS / max(1, len(table)))
    return dataset.photos_of(
        table[rank <= np.maximum(3, share * rank.groupby(table.label).transform("max"))]
    )


def _probabilities(training: PhotoSet, tested: PhotoSet) -> np.ndarray:
    """Five nearest neighbours on ResNet-18 features, with nothing done about imbalance."""
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(
        StandardScaler(), KNeighborsClassifier(min(5, len(training)), weights="distance")
    )
    model.fit(training.features("resnet18"), training.labels)
    probabilities = np.zeros((len(tested), len(tested.classes)))
    probabilities[:, model.classes_] = model.predict_proba(tested.features("resnet18"))
    return probabilities


def _cross_validated(photos: PhotoSet, groups: np.ndarray) -> pd.DataFrame:
    folds = group_folds(photos.labels, groups, 4, seed=0)
    if (folds < 0).all():
        raise LabError("This lesson needs a class with two specimens.")
    probabilities = np.zeros((len(photos), len(photos.classes)))
    for fold in np.unique(folds[folds >= 0]):
        seen, unseen = (
            photos.take(np.flatnonzero(rows)) for rows in (folds != fold, folds == fold)
        )
        probabilities[folds == fold] = _probabilities(seen, unseen)
    scores = class_scores(photos.labels[folds >= 0], probabilities[folds >= 0])
    return scores.set_axis(photos.classes)


@lru_cache(maxsize=4)
def scores_after_training(dataset: Dataset) -> tuple[pd.DataFrame, dict[str, float]]:
    """Learn from the training part, and score the rest. With no rest, cross-validate."""
    training, tested = (_sample(dataset, *parts) for parts in (["train"], HELD_OUT))
    if not (len(training) and len(tested)):
        return scores_by_specimen(dataset)
    by_class = class_scores(tested.labels, _probabilities(training, tested))
    return by_class.set_axis(tested.classes), overall_scores(by_class)


@lru_cache(maxsize=4)
def scores_by_specimen(dataset: Dataset) -> tuple[pd.DataFrame, dict[str, float]]:
    photos = _sample(dataset)
    by_class = _cross_validated(photos, photos.groups)
    return by_class, overall_scores(by_class)


@lru_cache(maxsize=4)
def scores_at_random(dataset: Dataset) -> dict[str, float]:
    photos = _sample(dataset)
    return overall_scores(_cross_validated(photos, np.arange(len(photos))))


def clearest_ghosts(photos: PhotoSet, label: int, count: int, side: int) -> np.ndarray:
    """[count, 3, side, side, 3]: two photos and SMOTE's blend of them.

    SMOTE often lands next to one of the two, where it is only a copy. These lie furthest from both.
    """
    made = Smote(photos, Geometric()).make(label, BLENDS_DRAWN, np.random.default_rng(0))
    by_pair: dict[frozenset, list[np.ndarray]] = {}
    for blend in made:
        by_pair.setdefault(frozenset(blend.parents), []).append(
            pixels_of([*blend.parents, blend], side)
        )

    def distance(triple: np.ndarray) -> float:
        return np.abs(triple[:2] - triple[2].astype(float)).mean((1, 2, 3)).min()

    best = [max(triples, key=distance) for triples in by_pair.values()]
    return np.stack(sorted(best, key=distance, reverse=True)[:count])
