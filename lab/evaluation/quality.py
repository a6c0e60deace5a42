"""How close a set of samples lies to real photos, in some feature space."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import polynomial_kernel


def kid(a: np.ndarray, b: np.ndarray) -> float:
    """Kernel distance (Bińkowski and others, 2018): unbiased squared MMD under a cubic kernel."""
    if min(len(a), len(b)) < 2:
        return np.nan
    aa, bb, ab = (polynomial_kernel(x, y) for x, y in ((a, a), (b, b), (a, b)))
    within = sum((k.sum() - k.trace()) / (len(k) * (len(k) - 1)) for k in (aa, bb))
    return float(within - 2 * ab.mean())


def coverage(real: np.ndarray, samples: np.ndarray, k: int = 5) -> float:
    """The share of real photos with a sample nearer than their k-th real neighbour."""
    if len(real) < 2:
        return np.nan
    radii = np.sort(cdist(real, real), axis=1)[:, min(k, len(real) - 1)]
    return float((cdist(real, samples).min(1) < radii).mean())
