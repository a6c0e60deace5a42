"""Which photos show one specimen."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from lab.data.likeness import COPY, candidate_pairs, match
from lab.data.neighbours import neighbour_pairs, standardised, unit_rows

SAME_SURFACE = 0.4  # a match that links photos even under different labels
LIKELY_SAME = 0.33  # match + feature cosine / 4, for re-shots from another place or angle
LIKELY_SAME_PIXELS = 0.25  # a match that is enough within one class


def find_groups(
    labels: np.ndarray,
    keys: Iterable[Sequence[object]],
    signatures: tuple[np.ndarray, np.ndarray],
    features: np.ndarray | None,
    settled: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """A specimen number and a near-duplicate set number for each photo.

    Photos with an equal, non-empty value in any of `keys` are always joined. Links by appearance
    are made best first and capped in size: uncapped, look-alikes chain a class into one group.
    The first `settled` photos were grouped before, and get no new links among themselves.
    """
    specimens, copies = DisjointSet(range(len(labels))), DisjointSet(range(len(labels)))
    for column in keys:
        first_with: dict[object, int] = {}
        for row, key in enumerate(column):
            if key != "":
                specimens.merge(row, first_with.setdefault(key, row))

    pairs, matches, cosines = _scored_pairs(labels, signatures, features)
    strength = matches + cosines.clip(0) / 4
    class_sizes = np.bincount(labels)
    for index in np.argsort(-strength, kind="stable"):
        a, b = pairs[index].tolist()
        class_size = min(class_sizes[labels[a]], class_sizes[labels[b]])
        likely = strength[index] >= LIKELY_SAME or matches[index] >= LIKELY_SAME_PIXELS
        if matches[index] >= COPY:
            copies.merge(a, b)
            cap = len(labels)
        elif matches[index] >= SAME_SURFACE:
            cap = max(12, class_size // 3)
        elif likely and labels[a] == labels[b]:
            cap = max(2, class_size // 10)
        else:
            continue
        if b >= settled and specimens.subset_size(a) + specimens.subset_size(b) <= cap:
            specimens.merge(a, b)
    return _numbered(specimens), _numbered(copies)


def _scored_pairs(
    labels: np.ndarray, signatures: tuple[np.ndarray, np.ndarray], features: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    pairs = candidate_pairs(signatures[1])
    vectors = np.zeros((len(labels), 1), np.float32)
    if features is not None:
        vectors = standardised(features)
        for label in np.unique(labels):  # What a whole class shares is no sign of one specimen.
            vectors[labels == label] -= vectors[labels == label].mean(0)
        vectors = unit_rows(vectors)
        pairs = np.concatenate([pairs, neighbour_pairs(vectors, 8)])
    pairs = np.unique(np.sort(pairs, axis=1), axis=0)
    parts = np.array_split(pairs, 1 + len(pairs) // 4096)
    cosines = [np.einsum("ij,ij->i", vectors[part[:, 0]], vectors[part[:, 1]]) for part in parts]
    return pairs, match(*signatures, pairs), np.concatenate(cosines)


def _numbered(sets: DisjointSet) -> np.ndarray:
    return np.unique([sets[row] for row in sets], return_inverse=True)[1]
