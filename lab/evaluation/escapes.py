"""Defects that pass against good parts that do not, on specimens that the model had not seen."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import betabinom

from lab.classifiers.gate import specimen_weights, specimens_needed
from lab.wording import counted

if TYPE_CHECKING:  # Charts import this, and need no torch.
    from lab.classifiers.saved import ClassifierRecord

NEXT_BATCH_SHARE = 1 / 3  # Intervals are for a new batch this large, against the judged photos.


class Rate(NamedTuple):
    share: float
    low: float
    high: float
    specimens: int

    def __str__(self) -> str:
        return f"{self.share:.1%} (expect {self.low:.0%} to {self.high:.0%})"


def rate_of(happened: np.ndarray, groups: np.ndarray) -> Rate | None:
    """Each specimen counts once. The range holds a new batch's figure 95 times in 100."""
    if not len(happened):
        return None
    weights = specimen_weights(groups)
    specimens, events = round(weights.sum()), float(weights @ happened)
    batch = max(1, round(NEXT_BATCH_SHARE * specimens))
    low, high = betabinom.interval(0.95, batch, events + 0.5, specimens - events + 0.5)
    return Rate(events / specimens, low / batch, high / batch, specimens)


class Escapes:
    """`escaped` and `held_back` are None where no such photo could be judged."""

    def __init__(self, record: "ClassifierRecord", max_escape: float | None = None) -> None:
        self.max_escape = max_escape or record.max_escape
        self.threshold = record.threshold(self.max_escape)
        self._scores, groups = np.array(record.defect_scores), np.array(record.groups, int)
        self._is_good, self._groups = np.array(record.truth, int) == record.good, groups
        passes = self._scores < self.threshold
        self.escaped = rate_of(passes[~self._is_good], groups[~self._is_good])
        self.held_back = rate_of(~passes[self._is_good], groups[self._is_good])

    @property
    def is_promised(self) -> bool:
        return bool(self.escaped and self.escaped.specimens >= specimens_needed(self.max_escape))

    def curve(self) -> pd.DataFrame:
        """Both shares as the threshold rises."""
        thresholds = np.append(np.quantile(self._scores, np.linspace(0, 1, 200)), np.inf)
        passes, shares = self._scores < thresholds[:, None], {}
        for name, rows in (("escaped", ~self._is_good), ("held back", self._is_good)):
            weights = specimen_weights(self._groups[rows])
            shares[name] = passes[:, rows] @ weights / weights.sum()
        return pd.DataFrame(shares | {"held back": 1 - shares["held back"]})

    def summary(self) -> str:
        limit, parts = f"{100 * self.max_escape:g}%", []
        if not self.is_promised:
            judged = counted(self.escaped.specimens if self.escaped else 0, "defective specimen")
            parts.append(
                f"Too few defects to promise an escape rate of {limit}: that takes "
                f"{specimens_needed(self.max_escape):,}, and {judged} could be judged."
            )
        else:
            parts.append(f"The threshold is set for at most {limit} escapes on average.")
        if self.is_promised and self.threshold == 0:
            parts.append("It can go no higher, since a likely defect never passes.")
        if self.escaped:
            parts.append(f"Defects that pass: {self.escaped}.")
        if self.held_back:
            parts.append(f"Good parts held back: {self.held_back}.")
        return " ".join(parts)
