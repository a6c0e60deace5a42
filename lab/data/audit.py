"""What in a dataset deserves a second look."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from lab.data.dataset import Dataset
from lab.data.split import group_folds

COLUMNS = ["finding", "path", "label", "split", "row", "set", "detail"]
BLANK_CONTRAST = 1.0  # grey levels
BLURRED = 0.6  # of the class's median sharpness
SUSPECT_ODDS = 50  # how much likelier another label must be


@dataclass(frozen=True)
class Audit:
    """Each table holds rows of `Dataset.table`; its column `set` tells which belong together."""

    exact_duplicates: pd.DataFrame
    near_duplicates: pd.DataFrame
    two_labels: pd.DataFrame
    wrong_labels: pd.DataFrame
    blurred: pd.DataFrame
    blank: pd.DataFrame
    similar_names: list[list[str]]
    thin_classes: list[str]

    def summary(self) -> dict[str, int]:
        return {name.replace("_", " "): len(found) for name, found in vars(self).items()}

    def table(self, set_aside: dict[str, str]) -> pd.DataFrame:
        """A row for each finding. Those of one kind and `set` belong together."""
        rows = [
            {"finding": name.replace("_", " "), "path": row.source, "label": row.label}
            | {"split": row.split, "row": row.Index, "set": row.set}
            | {"detail": row.suggestion if name == "wrong_labels" else ""}
            for name, found in vars(self).items()
            if isinstance(found, pd.DataFrame)
            for row in found.itertuples()
        ]
        for number, names in enumerate(self.similar_names):
            rows += [{"finding": "similar names", "label": name, "set": number} for name in names]
        rows += [{"finding": "thin classes", "label": name} for name in self.thin_classes]
        rows += [{"finding": "set aside", "path": p, "detail": why} for p, why in set_aside.items()]
        return pd.DataFrame(rows, columns=COLUMNS).astype({"row": "Int64", "set": "Int64"})


@lru_cache(maxsize=4)
def audit(dataset: Dataset) -> Audit:
    table = dataset.table.assign(set=dataset.table.index)

    def sets(key: str, members: pd.Series) -> pd.DataFrame:
        return table[members].assign(set=table[key][members]).sort_values("set", kind="stable")

    copies = table.groupby("copy_set")
    one_label = copies.label.transform("nunique") == 1
    one_photo = copies.photo.transform("nunique") == 1  # It may well show two defects.
    blank = table.contrast < BLANK_CONTRAST
    usual = table.groupby("label").sharpness.transform("median")
    spellings: dict[str, list[str]] = {}
    for name in table.label.value_counts().index:  # The commonest spelling comes first.
        spellings.setdefault(re.sub(r"[\s_-]", "", name.casefold()), []).append(name)
    return Audit(
        exact_duplicates=sets("file", table.duplicated("file", keep=False) & one_label),
        near_duplicates=sets("copy_set", (copies.file.transform("nunique") > 1) & one_label),
        two_labels=sets("copy_set", ~one_label & ~one_photo),
        wrong_labels=table[
            table.suggestion.isin(dataset.classes) & (table.suggestion != table.label)
        ],
        blurred=table[(table.sharpness < BLURRED * usual) & ~blank],
        blank=table[blank],
        similar_names=[names for names in spellings.values() if len(names) > 1],
        thin_classes=dataset.thin_classes,
    )


def likelier_labels(features: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Another label for each photo, or -1, from a model that saw nothing of its specimen."""
    from sklearn.linear_model import LogisticRegression

    from lab.data.neighbours import standardised

    likelier = np.full(len(labels), -1)
    if labels.max() == 0:
        return likelier
    features, folds = standardised(features), group_folds(labels, groups, 3, seed=0)
    for fold in np.unique(folds[folds >= 0]):
        seen, unseen = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        seen = np.random.default_rng(0).permutation(seen)
        seen = seen[pd.Series(labels[seen]).groupby(labels[seen]).cumcount() < 500]
        model = LogisticRegression(C=0.02, class_weight="balanced", tol=1e-2, max_iter=300)
        odds = model.fit(features[seen], labels[seen]).predict_proba(features[unseen])
        own = odds[np.arange(len(unseen)), np.searchsorted(model.classes_, labels[unseen])]
        # A class that the model hardly saw is no evidence against its own photos.
        doubted = (odds.max(1) > SUSPECT_ODDS * own) & (np.bincount(labels)[labels[unseen]] >= 15)
        likelier[unseen[doubted]] = model.classes_[odds.argmax(1)[doubted]]
    return likelier
