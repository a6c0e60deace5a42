"""Pass, fail or review, with the share of defects that pass held under a limit."""

import math
from typing import Literal

import numpy as np
from scipy.special import logsumexp

Decision = Literal["pass", "fail", "review"]
DEFAULT_MAX_ESCAPE = 0.05


def defect_scores(logits: np.ndarray, good: int) -> np.ndarray:
    """The log-odds of any defect; unlike a probability, they keep sure calls apart."""
    return logsumexp(np.delete(logits, good, axis=1), axis=1) - logits[:, good]


def specimen_weights(groups: np.ndarray) -> np.ndarray:
    """For each photo, so that each specimen counts once."""
    _, specimen, photos = np.unique(groups, return_inverse=True, return_counts=True)
    return 1 / photos[specimen]


def specimens_needed(max_escape: float) -> int:
    return math.ceil(1 / max_escape - 1 - 1e-9)


def threshold_for(scores: np.ndarray, groups: np.ndarray, max_escape: float) -> float:
    """The score under which a photo passes, from the out-of-fold scores of real defects.

    By conformal risk control (Angelopoulos and others, 2024): the next specimen is counted as
    one more escape. With too few for that, no known defect passes. Nor does a likely one.
    """
    if not len(scores):
        return 0.0
    order, weights = scores.argsort(), specimen_weights(groups)
    allowed = max_escape * (weights.sum() + 1) - 1
    escaping = int((weights[order].cumsum() <= allowed + 1e-9).sum())
    return min(0.0, float(scores[order[min(escaping, len(scores) - 1)]]))


def decide(score: float, threshold: float, is_familiar: bool) -> Decision:
    if not is_familiar:
        return "review"
    if score < threshold:
        return "pass"
    return "fail" if score >= 0 else "review"
