"""From each arm's predictions to its scores, intervals and gains."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from lab.evaluation.intervals import Bootstrap, interval, over_repeats, verdict
from lab.evaluation.schema import Arm, ComparisonRecord
from lab.evaluation.scores import SCORE_NAMES, class_scores, overall_scores
from lab.evaluation.selection import macro_f1

BASELINES = ("none", "geometric")
UNTRAINED = "not trained enough"
Predictions = dict[Arm, np.ndarray]  # [repeats, photos, classes]


def scores_by_class(record: ComparisonRecord, predictions: Predictions) -> dict[Arm, pd.DataFrame]:
    """Averaged over repeats."""
    truth, classes = np.array(record.truth), pd.Index(record.classes, name="class")
    return {
        arm: pd.concat(class_scores(truth, p) for p in repeats)
        .groupby(level=0)
        .mean()
        .set_axis(classes)
        for arm, repeats in predictions.items()
    }


def _resampled(
    record: ComparisonRecord, predictions: Predictions, photos: np.ndarray
) -> dict[Arm, np.ndarray]:
    """Macro-F1 on these photos, [repeats, resamples]."""
    truth, groups = np.array(record.truth)[photos], np.array(record.groups)[photos]
    bootstrap = Bootstrap(truth, groups, len(record.classes))
    return {
        arm: np.array([bootstrap.macro_f1(p[photos].argmax(1)) for p in repeats])
        for arm, repeats in predictions.items()
    }


def gain(
    record: ComparisonRecord, predictions: Predictions, arm: Arm, baseline: Arm, photos: np.ndarray
) -> tuple[float, float, float]:
    """In macro-F1 on these photos, with its interval."""
    pair = {key: predictions[key] for key in (arm, baseline)}
    ours, theirs = (macro_f1(np.array(record.truth), p, photos) for p in pair.values())
    resampled = _resampled(record, pair, photos)
    return ours - theirs, *interval(over_repeats(resampled[arm] - resampled[baseline]))


def results_table(
    record: ComparisonRecord,
    predictions: Predictions,
    by_class: dict[Arm, pd.DataFrame],
    untrained: Collection[str],
) -> pd.DataFrame:
    """A row for each arm: scores, the F1 interval, and the verdict against each baseline."""
    truth, rows = np.array(record.truth), []
    resampled = _resampled(record, predictions, np.ones(len(truth), bool))
    scores = {arm: overall_scores(table) for arm, table in by_class.items()}
    for arm, values in resampled.items():
        augmenter, classifier = arm
        low, high = np.clip(interval(over_repeats(values)), 0, 1)
        row: dict[str, Any] = {"augmenter": augmenter, "classifier": classifier, **scores[arm]}
        row |= {"f1_low": low, "f1_high": high, "photos": len(truth)}
        for baseline in BASELINES:
            if (other := (baseline, classifier)) in resampled and other != arm:
                span = interval(over_repeats(values - resampled[other]))
                row[f"vs_{baseline}"] = UNTRAINED if augmenter in untrained else verdict(*span)
                row[f"gain_{baseline}"] = scores[arm]["macro_f1"] - scores[other]["macro_f1"]
                row[f"gain_{baseline}_low"], row[f"gain_{baseline}_high"] = span
        for part in ("val", "test") if record.has_validation else ():
            row[f"{part}_macro_f1"] = macro_f1(
                truth, predictions[arm], np.array(record.parts) == part
            )
        rows.append(row)
    return pd.DataFrame(rows, columns=None if rows else ["augmenter", "classifier", *SCORE_NAMES])
