"""The figures behind the lessons, computed on any dataset."""

from functools import lru_cache

import numpy as np
import pandas as pd

from lab.data.dataset import Dataset
from lab.data.neighbours import standardised
from lab.data.photos import PhotoSet
from lab.data.split import group_folds
from lab.errors import LabError
from lab.evaluation.scores import class_scores, overall_scores

MAX_PHOTOS = 2000


def _sample(dataset: Dataset) -> PhotoSet:
    """Whole specimens, so that siblings stay together in it."""
    table = dataset.table
    if len(dataset.classes) < 2:
        raise LabError("This lesson needs two classes.")
    rank = table.groupby("label").group.rank(method="dense")
    share = min(1, MAX_PHOTOS / len(table))
    return dataset.photos_of(
        table[rank <= np.maximum(3, share * rank.groupby(table.label).transform("max"))]
    )


def _cross_validated(photos: PhotoSet, groups: np.ndarray) -> pd.DataFrame:
    """Five nearest neighbours on ResNet-18 features, with nothing done about imbalance."""
    from sklearn.neighbors import KNeighborsClassifier

    features, folds = (
        standardised(photos.features("resnet18")),
        group_folds(photos.labels, groups, 4, seed=0),
    )
    if (folds < 0).all():
        raise LabError("This lesson needs a class with two specimens.")
    probabilities = np.zeros((len(photos), len(photos.classes)))
    for fold in np.unique(folds[folds >= 0]):
        seen = folds != fold
        model = KNeighborsClassifier(min(5, seen.sum()), weights="distance").fit(
            features[seen], photos.labels[seen]
        )
        probabilities[~seen] = model.predict_proba(features[~seen])
    return class_scores(photos.labels[folds >= 0], probabilities[folds >= 0]).set_axis(
        photos.classes
    )


@lru_cache(maxsize=4)
def scores_by_specimen(dataset: Dataset) -> tuple[pd.DataFrame, dict[str, float]]:
    photos = _sample(dataset)
    by_class = _cross_validated(photos, photos.groups)
    return by_class, overall_scores(by_class)


@lru_cache(maxsize=4)
def scores_at_random(dataset: Dataset) -> dict[str, float]:
    photos = _sample(dataset)
    return overall_scores(_cross_validated(photos, np.arange(len(photos))))
