"""95% intervals that count specimens, since six photos of one tile are one piece of evidence."""

from typing import Literal

import numpy as np
from scipy.special import stdtrit

from lab.evaluation.scores import ratio

RESAMPLES = 1000
Verdict = Literal["helped", "hurt", "too close to call"]


class Bootstrap:
    """One set of resamples serves every arm, which makes their differences paired."""

    def __init__(self, truth: np.ndarray, groups: np.ndarray, classes: int) -> None:
        self.truth, self.classes = truth, classes
        self._specimen = np.unique(groups, return_inverse=True)[1]
        count = self._specimen.max() + 1
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        self._weights = draws.astype(np.float32)  # [resamples, specimens]
        self._photos = self._tally(truth, np.ones(len(truth)))

    def _tally(self, labels: np.ndarray, values: np.ndarray) -> np.ndarray:
        """[resamples, classes]: the sum of `values` under each label."""
        totals = np.zeros((self._weights.shape[1], self.classes), np.float32)
        np.add.at(totals, (self._specimen, labels), values)
        return self._weights @ totals

    def macro_f1(self, predicted: np.ndarray) -> np.ndarray:
        """One value a resample, over the classes that it holds."""
        hits = self._tally(predicted, predicted == self.truth)
        predicted = self._tally(predicted, np.ones(len(predicted)))
        return np.nanmean(ratio(2 * hits, (self._photos + predicted) * (self._photos > 0)), axis=1)


def over_repeats(resamples: np.ndarray) -> np.ndarray:
    """[repeats, resamples] to resamples of the mean, widened by the spread between seeds.

    That spread is known only from the few repeats, so it enters by Student's t.
    """
    mean, count = resamples.mean(0), len(resamples)
    if count == 1:
        return mean
    error = resamples.mean(1).std(ddof=1) / count**0.5
    draws = stdtrit(count - 1, (np.arange(len(mean)) + 0.5) / len(mean))
    return mean + error * np.random.default_rng(0).permutation(draws)


def interval(resamples: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(resamples, [0.025, 0.975])
    return float(low), float(high)


def verdict(low: float, high: float) -> Verdict:
    """From the interval of a difference."""
    return "helped" if low > 0 else "hurt" if high < 0 else "too close to call"


def wilson(share: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An interval for a share that stays wide at 3 right out of 3, where a bootstrap collapses."""
    pull = ratio(np.full(len(share), 1.96**2), trials)
    spread = np.sqrt(share * (1 - share) * pull + pull**2 / 4)
    return (share + pull / 2 - spread) / (1 + pull), (share + pull / 2 + spread) / (1 + pull)
