"""Edit a dataset, undo that, split it again, or copy it with a long tail."""

import shutil

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from lab.data.dataset import Dataset, editing, open_dataset, save
from lab.data.intake import split_anew
from lab.data.originals import FOLDERS
from lab.data.record import Change, DatasetRecord, Edit, Intake, Marks, Photos
from lab.data.split import DEFAULT_SPLIT, parse_shares, without_leaks
from lab.errors import LabError
from lab.locks import unclaimed
from lab.storage import check_room, fingerprint
from lab.workflows.base import Seed, workflow
from lab.workspace import DEFAULT, Workspace

OUTDATED = "The dataset has changed since this was shown, so nothing was done."


@workflow
def resplit(
    dataset: str, *, split: str = DEFAULT_SPLIT, seed: Seed = 0, workspace: Workspace = DEFAULT
) -> Dataset:
    """Split again. Runs trained before can still be sampled, but not compared."""
    with editing(dataset, workspace) as data:
        record = data.record
        record.shares, record.seed, record.own_split = parse_shares(split), seed, False
        split_anew(data)
        save(record, data.folder)
    return open_dataset(data.id, workspace)


@workflow
def edit_dataset(
    dataset: str, edit: Edit, *, revision: str | None = None, workspace: Workspace = DEFAULT
) -> Dataset:
    """Exclude or relabel rows of `Dataset.table`, join or part specimens, or rename a class.

    With `revision`, the edit is refused if the dataset has changed since it had that one.
    """
    label = edit.label.strip()
    if edit.action in ("relabel", "rename") and not label:
        raise LabError("A class needs a name.")
    with editing(dataset, workspace) as data:
        if revision not in (None, data.revision):
            raise LabError(OUTDATED)
        if rows := _rows_changed_by(edit, label, data):
            [number] = data.record.take_ids(1)
            change = Change(id=number, action=edit.action, rows=rows, old=edit.old, label=label)
            if edit.action in ("join", "part"):
                change.groups_before = _regroup(data, change)
            data.record.history.append(change)
            save(data.record, data.folder)
    return open_dataset(data.id, workspace)


def _rows_changed_by(edit: Edit, label: str, data: Dataset) -> list[int]:
    """None the second time, which makes a repeated edit harmless."""
    if edit.action == "rename":
        if edit.old not in data.classes:
            raise LabError(f"'{data.name}' has no class named '{edit.old}'.")
        rows = data.all_rows[data.all_rows.label == edit.old]
    elif unknown := set(edit.rows) - set(data.all_rows.index):
        raise LabError(f"'{data.name}' has no photo in row {min(unknown)}.")
    else:
        rows = data.table[data.table.index.isin(edit.rows)]
    if edit.action == "join":
        return rows.index.tolist() if rows.group.nunique() > 1 else []
    if edit.action == "part":
        originals = data.all_rows.groupby("group").original.nunique()
        return rows.index[rows.group.map(originals) > 1].tolist()
    if edit.action != "exclude":
        return rows.index[rows.label != label].tolist()
    if len(rows) == len(data.table):
        raise LabError("That would leave the dataset without photos.")
    return rows.index.tolist()


def _regroup(data: Dataset, change: Change) -> dict[int, int]:
    """Returns the groups that the moved photos had. Copies of one file always stay together."""
    record, rows = data.record, data.all_rows.loc[change.rows]
    photos = record.photos.frame()
    before = photos.group.copy()
    if change.action == "join":
        photos.loc[before.isin(rows.group), "group"] = rows.group.min()
    else:
        originals = rows.original.unique()
        fresh = dict(zip(originals, record.take_ids(len(originals)), strict=True))
        photos["group"] = photos.original.map(fresh).fillna(before).astype(int)
    record.photos = Photos.of(photos.assign(split=without_leaks(photos.split, photos.group)))
    return before[photos.group != before].to_dict()


@workflow
def undo_edit(
    dataset: str, *, change: int | None = None, workspace: Workspace = DEFAULT
) -> Dataset:
    """Take back the latest edit or add; with `change`, only if that is still its id."""
    with editing(dataset, workspace) as data:
        record = data.record
        if change is not None and [change] != [latest.id for latest in record.history[-1:]]:
            raise LabError(OUTDATED)
        if not record.history:
            raise LabError(f"'{data.name}' has no edit to undo.")
        undone = record.history.pop()
        _restore_groups(record, undone)
        if undone.action == "add":
            with unclaimed(data.item):  # A job may be reading the files that are about to go.
                save(record, data.folder)
            data.sweep()
        else:
            save(record, data.folder)
    return open_dataset(data.id, workspace)


def _restore_groups(record: DatasetRecord, undone: Change) -> None:
    photos = record.photos.frame()
    if undone.action == "add":
        record.marks = Marks.of(record.marks.frame().drop(undone.rows))
        photos = photos[photos.index.isin(record.marks.photo)]
    photos.loc[list(undone.groups_before), "group"] = list(undone.groups_before.values())
    record.photos = Photos.of(photos.assign(split=without_leaks(photos.split, photos.group)))


def long_tail_counts(dataset: Dataset, rarest: int) -> pd.Series:
    """The training photos that each class keeps, largest first. None gains any."""
    ranked = pd.Series(dataset.training.counts, dataset.training_classes)
    ranked = ranked.sort_values(ascending=False, kind="stable")
    return ranked.clip(upper=np.geomspace(ranked.iloc[0], rarest, len(ranked)).round()).astype(int)


@workflow
def make_long_tailed(
    dataset: str,
    name: str,
    *,
    rarest: PositiveInt = 3,
    seed: Seed = 0,
    workspace: Workspace = DEFAULT,
) -> Dataset:
    """A copy whose training counts fall in equal ratios from the largest class down to `rarest`."""
    data = open_dataset(dataset, workspace)
    allowed = long_tail_counts(data, rarest)
    training = data.table[data.table.split == "train"].sample(frac=1, random_state=seed)
    table = data.table.drop(
        training.index[training.groupby("label").cumcount() >= training.label.map(allowed)]
    )
    record = data.record.model_copy(
        update={
            "marks": Marks.of(table),
            "photos": Photos.of(table.drop_duplicates("photo").set_index("photo")),
            "history": [],
            "intake": Intake(),
            "split_id": fingerprint([data.record.split_id], table.index),
        }
    )
    names = {f"{folder}/{file}" for column, folder in FOLDERS.items() for file in table[column]}
    files = [file for file in names if (data.folder / file).is_file()]
    with workspace.creating("dataset", name) as folder:
        check_room(folder, sum((data.folder / file).stat().st_size for file in files))
        for file in files:
            (folder / file).parent.mkdir(exist_ok=True)
            shutil.copyfile(data.folder / file, folder / file)
        save(record, folder)
    return open_dataset(name, workspace)
