"""Stratified splits in which a specimen stays on one side."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lab.errors import LabError

PARTS = ("train", "val", "test")
HELD_OUT = ("val", "test")
LEFT_OUT = "left-out"  # a training photo with a sibling in the held-out part
DEFAULT_SPLIT = "70/15/15"


def parse_shares(text: str) -> tuple[float, ...]:
    try:
        shares = [float(part.strip(" %")) for part in text.split("/")]
    except ValueError:
        shares = []
    whole = abs(sum(shares) - 100) <= 1 or abs(sum(shares) - 1) <= 0.01
    if len(shares) != 3 or not whole or min(shares) < 0 or shares[0] == 0:
        raise LabError(
            f"'{text}' is not a split. Give train/val/test percentages that add up to 100, "
            f"with some for training, such as {DEFAULT_SPLIT}."
        )
    return tuple(share / sum(shares) for share in shares)


def deal_groups(
    labels: np.ndarray,
    groups: np.ndarray,
    shares: Sequence[float],
    seed: int,
    given: np.ndarray | None = None,
) -> np.ndarray:
    """The index into `shares` of each photo. `given` holds fixed indices, and -1 elsewhere.

    A class with few specimens fills the parts in the order of `shares`.
    """
    parts = np.full(len(labels), -1) if given is None else given.copy()
    class_sizes = np.bincount(labels)
    wanted = np.outer(shares, class_sizes)  # [parts, classes]
    held = np.zeros_like(wanted)
    np.add.at(held, (parts[parts >= 0], labels[parts >= 0]), 1)
    members = list(pd.Series(groups).groupby(groups).indices.values())
    members = [members[n] for n in np.random.default_rng(seed).permutation(len(members))]
    smallest_share = min(share for share in shares if share)

    def urgency(rows: np.ndarray) -> tuple[int, int]:
        """Rare classes choose first; a group too big for a small part goes before the rest."""
        rarest = class_sizes[labels[rows]].min()
        return rarest, -len(rows) if len(rows) > smallest_share * rarest else 0

    for rows in sorted(members, key=urgency):
        free = rows[parts[rows] < 0]
        if not len(free):
            continue
        if len(free) < len(rows):
            part = parts[rows].max()
        else:
            label = labels[rows][class_sizes[labels[rows]].argmin()]
            filled = (held[:, label] + (labels[rows] == label).sum() / 2) / (
                wanted[:, label] + 1e-9
            )
            empty = np.flatnonzero((held[:, label] == 0) & (wanted[:, label] > 0))
            part = empty[0] if len(empty) else filled.argmin()
        parts[free] = part
        np.add.at(held[part], labels[free], 1)
    return parts


def deal_parts(table: pd.DataFrame, shares: Sequence[float], seed: int) -> pd.Series:
    """Give a part to each row of `table` whose split is empty, keeping the others."""
    order = ["train", "test", "val"]  # With two specimens, a test photo matters more.
    given = table.split.replace(LEFT_OUT, "train").map({p: n for n, p in enumerate(order)})
    parts = deal_groups(
        pd.factorize(table.label, sort=True)[0],
        table.group.to_numpy(),
        [shares[PARTS.index(part)] for part in order],
        seed,
        given.fillna(-1).to_numpy(int),
    )
    return without_leaks(pd.Series(np.array(order)[parts], table.index), table.group)


def without_leaks(split: pd.Series, groups: pd.Series) -> pd.Series:
    """A training photo is left out exactly while its specimen has a held-out photo."""
    held_out = split.isin(HELD_OUT)
    return split.where(held_out, np.where(groups.isin(groups[held_out]), LEFT_OUT, "train"))


def first_split(table: pd.DataFrame, shares: Sequence[float], seed: int) -> pd.Series:
    """As `deal_parts`, but every class gets a specimen in training. Excluded rows come last."""
    used = table[~table.excluded]
    split = deal_parts(used, shares, seed)
    for label in sorted(set(used.label.unique()) - set(used.label[split == "train"].unique())):
        rows = used.label == label
        if not (split[rows] == "train").any():
            split[used.group == used.group[rows].iloc[0]] = "train"
    return deal_parts(table.assign(split=split.reindex(table.index, fill_value="")), shares, seed)


def group_folds(labels: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A fold for each photo, or -1 where holding it out would leave its class untrained."""
    folds = deal_groups(labels, groups, [1 / count] * count, seed)
    # The deal fills fold 0 first for every rare class; turning spreads them out.
    lead = pd.Series(labels).groupby(groups).transform("first").to_numpy()
    folds = (folds + lead) % count
    for label in np.unique(labels):
        if len(own := np.unique(folds[labels == label])) == 1 and own[0] >= 0:
            folds[groups == groups[labels == label][0]] = -1
    return folds
