"""The threshold for a wanted escape rate, and the card's range for it."""

import numpy as np
import pytest

from lab.classifiers.gate import decide, threshold_for
from lab.evaluation.escapes import rate_of


def defects(random, specimens):
    """Six like shots of each specimen."""
    groups = np.arange(specimens).repeat(6)
    return random.normal(size=specimens)[groups] + random.normal(0, 0.2, len(groups)), groups


@pytest.mark.parametrize(("specimens", "limit"), [(19, 0.05), (60, 0.05), (60, 0.2)])
def test_new_defects_escape_within_the_limit_and_the_range(specimens, limit):
    random, rates, held = np.random.default_rng(0), [], []
    for _ in range(300):
        (scores, groups), (new, _) = defects(random, specimens), defects(random, specimens // 3)
        threshold = threshold_for(scores, groups, limit)
        rates.append((new < threshold).mean())
        expected = rate_of(scores < threshold, groups)
        held.append(expected.low <= rates[-1] <= expected.high)
    assert limit / 3 < np.mean(rates) <= limit and np.mean(held) >= 0.9


def test_with_too_few_defects_none_of_them_passes():
    assert threshold_for(np.array([3.0, -2.0, 1.0]), np.arange(3), 0.05) == -2


def test_neither_a_likely_defect_nor_an_unfamiliar_photo_passes():
    threshold = threshold_for(np.linspace(5, 9, 100), np.arange(100), 0.05)
    assert [decide(score, threshold, True) for score in (-1, 1)] == ["pass", "fail"]
    assert decide(-9, threshold, False) == "review"
