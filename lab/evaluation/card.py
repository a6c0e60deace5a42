"""A model card: what a classifier gets right and wrong on specimens it had not seen."""

from functools import cached_property

import numpy as np
import pandas as pd

from lab.classifiers.saved import ClassifierRecord
from lab.evaluation.escapes import NEXT_BATCH_SHARE, Escapes
from lab.evaluation.intervals import Bootstrap, interval, wilson
from lab.evaluation.scores import confusion, ratio


class ModelCard:
    def __init__(self, record: ClassifierRecord) -> None:
        self.record, self.classes = record, record.classes
        self.truth, self.predicted = np.array(record.truth, int), np.array(record.predicted, int)
        self.matrix = confusion(self.truth, self.predicted, len(self.classes))

    @cached_property
    def macro_f1(self) -> tuple[float, float, float]:
        """The estimate, and the range in which a new batch's figure should fall 95 times in 100."""
        photos = self.matrix.sum(1)
        estimate = np.nanmean(
            ratio(2 * self.matrix.diagonal(), (photos + self.matrix.sum(0)) * (photos > 0))
        )
        resamples = Bootstrap(self.truth, np.array(self.record.groups), len(self.classes)).macro_f1(
            self.predicted
        )
        widening = (1 + 1 / NEXT_BATCH_SHARE) ** 0.5  # our own error, and the batch's
        low, high = interval(estimate + widening * (resamples - resamples.mean()))
        # A flawless record has no spread to resample, yet proves little when it is short.
        floor = estimate * float(np.nanmean(wilson(np.ones(len(photos)), self._specimens)[0]))
        return float(estimate), max(0, min(low, floor) if low == high else low), min(1, high)

    @cached_property
    def escapes(self) -> Escapes | None:
        """None without a good class."""
        return None if self.record.good is None else Escapes(self.record)

    @cached_property
    def _specimens(self) -> np.ndarray:
        counts = pd.Series(self.record.groups).groupby(self.truth).nunique()
        return counts.reindex(range(len(self.classes)), fill_value=0).to_numpy()

    @cached_property
    def by_class(self) -> pd.DataFrame:
        photos, found = self.matrix.sum(1), self.matrix.diagonal()
        low, high = wilson(ratio(found, photos), self._specimens)
        errors = self.matrix - np.diag(found)
        return pd.DataFrame(
            {
                "Class": self.classes,
                "Training photos": self.record.trained_on,
                "Judged specimens": self._specimens,
                "Judged photos": photos,
                "Found": found,
                "Recall": ratio(found, photos),
                "Recall, at least": low,
                "Recall, at most": high,
                "Most often taken for": [
                    f"{self.classes[row.argmax()]} ({row.max()})" if row.any() else ""
                    for row in errors
                ],
            }
        )

    @property
    def confusion_table(self) -> pd.DataFrame:
        return pd.DataFrame(self.matrix, list(self.classes), list(self.classes))

    @property
    def needs_photos(self) -> list[str]:
        """The classes whose recall is least assured, worst first."""
        assured = self.by_class.set_index("Class")["Recall, at least"].fillna(0).sort_values()
        return list(assured.index[assured < 0.8][:3])

    @property
    def mistakes(self) -> list[int]:
        """Rows of the record, the most confident first."""
        wrong = np.flatnonzero(self.truth != self.predicted)
        return sorted(wrong.tolist(), key=lambda row: -self.record.confidence[row])

    def synthesis_summary(self) -> str:
        """Empty if no grafts were tried."""
        if not (tried := self.record.synthesis):
            return ""
        scores = f"{tried.with_grafts:.3f} with them, and {tried.without:.3f} without"
        verdict = (
            "helped, so it learned from them"
            if tried.is_used
            else "did not help, so it does without them"
        )
        return (
            f"{tried.grafts:,} synthetic photos, grafted from the rare defects, {verdict}. The "
            f"mean average precision on real photos of unseen specimens was {scores}."
        )

    def summary(self) -> str:
        if not len(self.truth):
            return (
                "No class has two specimens, so nothing could be held out to judge this classifier."
            )
        if (self.truth == self.record.good).all():
            return (
                f"It was judged on {len(self.truth):,} good photos and no defect, so how many "
                "defects it finds is not known."
            )
        estimate, low, high = self.macro_f1
        kind = "simulated photos" if self.record.simulated else "photos"
        seen = "crops" if self.record.crops else "photos"
        return (
            f"Macro-F1 {estimate:.3f}; expect {low:.3f} to {high:.3f} on new {seen} like these. "
            f"From {len(self.truth):,} {kind}, "
            f"{self.record.judged_by}."
        )
