"""Pick the best of several models, and score that pick on photos that had no say in it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import f1_score

from lab.data.split import deal_groups

FOLDS = 5


@dataclass(frozen=True)
class Selection[K]:
    best: K
    macro_f1: float  # NaN if a single specimen was scored


def macro_f1(truth: np.ndarray, repeats: np.ndarray, photos: np.ndarray) -> float:
    """The mean over `repeats` [repeats, photos, classes], on `photos` and their classes."""
    tested, classes = truth[photos], np.unique(truth[photos])
    scores = [
        f1_score(tested, p[photos].argmax(1), labels=classes, average="macro") for p in repeats
    ]
    return float(np.mean(scores))


def select[K](
    models: Mapping[K, np.ndarray],
    truth: np.ndarray,
    groups: np.ndarray,
    is_validation: np.ndarray | None,
) -> Selection[K]:
    """Choose on validation and score on test photos. Without those, cross-validate the choice."""

    def best_on(photos: np.ndarray) -> K:
        return max(models, key=lambda name: macro_f1(truth, models[name], photos))

    if is_validation is not None:
        best = best_on(is_validation)
        return Selection(best, macro_f1(truth, models[best], ~is_validation))
    best = best_on(everything := np.ones(len(truth), bool))
    folds = deal_groups(truth, groups, [1 / FOLDS] * FOLDS, seed=0)
    if len(np.unique(folds)) < 2:
        return Selection(best, np.nan)
    picked = np.empty_like(models[best])
    for fold in np.unique(folds):
        picked[:, folds == fold] = models[best_on(folds != fold)][:, folds == fold]
    return Selection(best, macro_f1(truth, picked, everything))
