"""Features flattened to two dimensions, for the eye only."""

from typing import Literal

import numpy as np
import torch

from lab.data.neighbours import standardised
from lab.errors import LabError

Projector = Literal["t-SNE", "UMAP"]


def project(features: np.ndarray, projector: Projector) -> np.ndarray:
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    if (count := len(features)) < 5:
        raise LabError("A map needs at least five photos.")
    reduced = PCA(min(50, *features.shape), random_state=0).fit_transform(standardised(features))
    if projector == "t-SNE":
        return TSNE(
            perplexity=min(30, (count - 1) / 3), max_iter=500, random_state=0
        ).fit_transform(reduced)
    return _umap(reduced)


def _umap(features: np.ndarray) -> np.ndarray:
    from umap import UMAP  # Its first import compiles for most of a minute.

    # Numba resets the OpenMP threads that it shares with torch, whose sums then round otherwise.
    threads = torch.get_num_threads()
    try:
        neighbours = min(15, len(features) - 1)
        return UMAP(n_neighbors=neighbours, random_state=0, n_jobs=1).fit_transform(features)
    finally:
        torch.set_num_threads(threads)
