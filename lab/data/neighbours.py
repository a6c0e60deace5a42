"""Nearest neighbours by cosine, in time close to linear in the number of photos."""

import numpy as np
import torch

EXACT_UP_TO = 6000
CELL_SIZE, PROBES = 1500, 2


def unit_rows(values: np.ndarray) -> np.ndarray:
    rows = values.reshape(len(values), -1).astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9
    return rows


def standardised(features: np.ndarray) -> np.ndarray:
    return (features - features.mean(0)) / (features.std(0) + 1e-3)


def neighbour_pairs(vectors: np.ndarray, k: int) -> np.ndarray:
    """[pairs, 2] of rows: each unit vector with its `k` nearest."""
    pairs = [np.empty((0, 2), np.int64)]
    for members, askers in _cells(vectors):
        cell = torch.from_numpy(vectors[members])
        for rows in np.array_split(askers, max(1, len(askers) // 1024)):
            similarity = torch.from_numpy(vectors[rows]) @ cell.T
            nearest = members[similarity.topk(min(k + 1, len(members))).indices.numpy()]
            pairs.append(np.stack([np.repeat(rows, nearest.shape[1]), nearest.ravel()], axis=1))
    found = np.concatenate(pairs)
    return found[found[:, 0] != found[:, 1]]


def _cells(vectors: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The members of each k-means cell, and the rows that search it."""
    rows = np.arange(len(vectors))
    if len(vectors) <= EXACT_UP_TO:
        return [(rows, rows)]
    from sklearn.cluster import MiniBatchKMeans

    count = len(vectors) // CELL_SIZE
    distances = MiniBatchKMeans(count, n_init=1, random_state=0).fit_transform(vectors)
    closest = distances.argsort(axis=1)[:, :PROBES]
    cells = [(rows[closest[:, 0] == c], rows[(closest == c).any(axis=1)]) for c in range(count)]
    return [cell for cell in cells if len(cell[0])]
