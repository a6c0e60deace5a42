"""Which photos show one specimen."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from lab.data.likeness import COPY, candidate_pairs, match
from lab.data.neighbours import neighbour_pairs, standardised, unit_rows

SAME_SURFACE = 0.4  # a match that links photos even under different labels
LIKELY_SAME = 0.33  # match + feature cosine / 4, for re-shots from another place or angle
LIKELY_SAME_PIXELS = 0.25  # a match that is enough within one class
SUCCESSIVE_SAME = 0.28  # in place of LIKELY_SAME, for photos that were taken one after another


def find_groups(
    labels: np.ndarray,
    known_groups: np.ndarray,
    keys: Iterable[Sequence[object]],
    successive: np.ndarray,
    signatures: tuple[np.ndarray, np.ndarray],
    features: np.ndarray | None,
    is_resized: Callable[[int, int], bool],
    settled: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """A specimen number and a near-duplicate set number for each photo.

    Photos with an equal, non-empty value in any of `keys` are joined, as are strong matches and
    `successive` pairs that look alike. Weaker links are made best first and capped in size:
    uncapped, look-alikes chain a class into one group. The first `settled` photos were grouped
    before, perhaps by the user, and get no new links among themselves.
    """
    specimens, copies = DisjointSet(range(len(labels))), DisjointSet(range(len(labels)))
    for column, first_linked in [(known_groups.tolist(), 0), *((key, settled) for key in keys)]:
        first_with: dict[object, int] = {}
        for row, key in enumerate(column):
            first = first_with.setdefault(key, row)
            if key != "" and row >= first_linked:
                specimens.merge(row, first)

    pairs, matches, cosines = _scored_pairs(labels, successive, signatures, features)
    strength = matches + cosines.clip(0) / 4
    is_successive = np.isin(pairs @ [len(labels), 1], np.sort(successive) @ [len(labels), 1])
    matches_weakly = matches >= LIKELY_SAME_PIXELS
    is_sure = (matches >= SAME_SURFACE) | (
        is_successive & (matches_weakly | (strength >= SUCCESSIVE_SAME))
    )
    is_likely = (matches_weakly | (strength >= LIKELY_SAME)) & (np.diff(labels[pairs])[:, 0] == 0)
    is_new = pairs[:, 1] >= settled
    is_copy = matches >= COPY
    for row in np.flatnonzero((matches >= LIKELY_SAME_PIXELS) & ~is_copy).tolist():
        is_copy[row] = is_resized(*pairs[row].tolist())
    for a, b in pairs[is_copy].tolist():
        copies.merge(a, b)
    for a, b in pairs[(is_sure | is_copy) & is_new].tolist():
        specimens.merge(a, b)
    caps, likely = np.maximum(2, np.bincount(labels) // 10), np.flatnonzero(is_likely & is_new)
    for a, b in pairs[likely[np.argsort(-strength[likely], kind="stable")]].tolist():
        if specimens.subset_size(a) + specimens.subset_size(b) <= caps[labels[a]]:
            specimens.merge(a, b)
    return _numbered(specimens), _numbered(copies)


def _scored_pairs(
    labels: np.ndarray,
    successive: np.ndarray,
    signatures: tuple[np.ndarray, np.ndarray],
    features: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    pairs = np.concatenate([candidate_pairs(signatures[1]), successive])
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
