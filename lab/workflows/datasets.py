"""Import a dataset, add to it, split it again and edit it."""

import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from lab import progress
from lab.data.audit import likelier_labels
from lab.data.dataset import (
    Columns,
    Dataset,
    DatasetRecord,
    Edit,
    editing,
    fingerprint,
    open_dataset,
)
from lab.data.ingest import store_photos
from lab.data.layouts import Layout, read_layout
from lab.data.layouts.listing import Listing
from lab.data.limits import Limits
from lab.data.sources import Files, open_source
from lab.data.split import DEFAULT_SPLIT, HELD_OUT, parse_shares, split_photos
from lab.errors import LabError, WeightsMissingError
from lab.storage import new_folder
from lab.threads import map_in_threads
from lab.workflows.base import Seed, workflow
from lab.workspace import DEFAULT, Workspace

DEFAULT_LIMITS = Limits()
ROBOFLOW_COPY = re.compile(r"([^/]+)\.rf\.[0-9a-f]{32}")  # Its augmented copies share the stem.


@workflow
def preview_layout(
    source: Path,
    *,
    labels: Path | None = None,
    layout: Layout = "auto",
    class_level: PositiveInt | None = None,
    limits: Limits = DEFAULT_LIMITS,
    workspace: Workspace = DEFAULT,
) -> Listing:
    """How `source` would be read, without importing it."""
    with open_source(source, workspace.home, limits) as files:
        return read_layout(files, layout, labels, class_level)


@workflow
def import_dataset(
    source: Path,
    name: str,
    *,
    labels: Path | None = None,
    layout: Layout = "auto",
    class_level: PositiveInt | None = None,
    split: str | None = None,
    seed: Seed = 0,
    credit: str = "",
    limits: Limits = DEFAULT_LIMITS,
    workspace: Workspace = DEFAULT,
) -> Dataset:
    """Copy a folder, zip or tar into the workspace, then group, split and audit it.

    Without `split`, the source's own split is kept if it has one, else it is split 70/15/15.
    """
    record = DatasetRecord(shares=parse_shares(split or DEFAULT_SPLIT), seed=seed, credit=credit)
    path = workspace.vacant("dataset", name)
    with open_source(source, workspace.home, limits) as files:
        listing = read_layout(files, layout, labels, class_level)
        parts = {entry.split for entry in listing.entries}
        record.own_split = split is None and bool(parts & set(HELD_OUT) and parts - set(HELD_OUT))
        record.layout = listing.description
        with new_folder(path) as folder:
            take_in(Dataset(folder, record), listing, files)
            record.write(folder / "dataset.json")
    return open_dataset(name, workspace)


@workflow
def add_photos(
    source: Path,
    dataset: str,
    *,
    label: str | None = None,
    labels: Path | None = None,
    layout: Layout = "auto",
    class_level: PositiveInt | None = None,
    limits: Limits = DEFAULT_LIMITS,
    workspace: Workspace = DEFAULT,
) -> Dataset:
    """Add photos, all under `label` if it is given. No held-out photo changes its part."""
    with editing(dataset, workspace) as data, open_source(source, workspace.home, limits) as files:
        take_in(data, read_layout(files, layout, labels, class_level, label), files)
    return open_dataset(dataset, workspace)


def take_in(dataset: Dataset, listing: Listing, files: Files) -> None:
    """Store the listed photos and bring `dataset.record` up to date."""
    record = dataset.record
    old = pd.DataFrame(dict(record.columns))
    new = pd.DataFrame(store_photos(listing, files, dataset.folder / "photos"))
    if new.empty:
        example = next((f" {name}: {why}." for name, why in listing.set_aside.items()), "")
        raise LabError(f"No photo could be imported.{example}")
    if len(old):
        new = _not_yet_held(new, dataset, listing)
    record.set_aside |= dict(sorted(listing.set_aside.items()))
    if new.empty:
        return
    # Photos that the user's own split does not mention join its training part.
    new["split"] = new.split.replace("", "train") if record.own_split else ""
    new = new.assign(group=-1, copy_set=-1, suggestion="")
    record.columns = _columns(pd.concat([old, new], ignore_index=True) if len(old) else new)
    _group(Dataset(dataset.folder, record), settled=len(old))
    _split(Dataset(dataset.folder, record), anew=old.empty)


def _not_yet_held(new: pd.DataFrame, dataset: Dataset, listing: Listing) -> pd.DataFrame:
    held = set(zip(dataset.table.file, dataset.table.label, strict=True))
    known = np.array([pair in held for pair in zip(new.file, new.label, strict=True)])
    listing.set_aside |= dict.fromkeys(new.source[known], "already in the dataset")
    return new[~known]


def _columns(table: pd.DataFrame) -> Columns:
    values: dict[str, Any] = {name: table[name].tolist() for name in Columns.model_fields}
    return Columns(**values)


def _group(dataset: Dataset, settled: int) -> None:
    from lab.data.groups import find_groups
    from lab.data.likeness import signature

    table, record = dataset.all_rows, dataset.record
    labels, classes = pd.factorize(table.label, sort=True)
    photos = dataset.photos_of(table, tuple(classes))
    try:
        features = photos.features("resnet18")
    except WeightsMissingError:
        features = None
    record.grouped_by_features = features is not None
    signed = map_in_threads(lambda photo: signature(photo.load()), photos.photos)
    details, outlines = map(
        np.stack, zip(*progress.track(signed, len(photos), "Comparing"), strict=True)
    )
    is_new = np.arange(len(table)) >= settled
    keys = [
        table.file.tolist(),
        table.specimen.tolist(),
        table.source.where(is_new, "").tolist(),  # crops of one photo
        [match[1] if (match := ROBOFLOW_COPY.search(source)) else "" for source in table.source],
        ["" if group < 0 else group for group in table.group],
    ]
    progress.report(1, "Finding photos of the same specimen")
    groups, copies = find_groups(labels, keys, (details, outlines), features, settled)
    copies = pd.Series(copies).groupby(table.file).transform("min")  # Blank twins match nothing.
    record.columns.group, record.columns.copy_set = groups.tolist(), copies.tolist()
    if features is not None:
        likelier = likelier_labels(features, labels, groups)
        record.columns.suggestion = [classes[label] if label >= 0 else "" for label in likelier]


def _split(dataset: Dataset, anew: bool) -> None:
    record = dataset.record
    record.columns.split = split_photos(dataset.all_rows, record.shares, record.seed).tolist()
    if anew:
        record.split_id = fingerprint(
            sorted(zip(record.columns.file, record.columns.split, strict=True))
        )


@workflow
def resplit(
    dataset: str, *, split: str = DEFAULT_SPLIT, seed: Seed = 0, workspace: Workspace = DEFAULT
) -> Dataset:
    """Split again. Runs trained before can still be sampled, but not compared."""
    with editing(dataset, workspace) as data:
        record = data.record
        record.shares, record.seed, record.own_split = parse_shares(split), seed, False
        record.columns.split = [""] * len(record.columns.split)
        _split(data, anew=True)
    return open_dataset(dataset, workspace)


@workflow
def edit_dataset(dataset: str, edit: Edit, *, workspace: Workspace = DEFAULT) -> Dataset:
    """Exclude or relabel rows of `Dataset.table`, or rename or merge a class."""
    edit = edit.model_copy(update={"label": edit.label.strip()})
    with editing(dataset, workspace) as data:
        if edit.action != "exclude" and not edit.label:
            raise LabError("A class needs a name.")
        if edit.action == "rename" and edit.old not in data.classes:
            raise LabError(f"'{dataset}' has no class named '{edit.old}'.")
        if unknown := set(edit.rows) - set(data.table.index):
            raise LabError(f"'{dataset}' has no photo in row {min(unknown)}.")
        data.record.edits.append(edit.model_copy(update={"upto": len(data.all_rows)}))
    return open_dataset(dataset, workspace)


@workflow
def undo_edit(dataset: str, *, workspace: Workspace = DEFAULT) -> Dataset:
    """Take back the latest edit."""
    with editing(dataset, workspace) as data:
        if not data.record.edits:
            raise LabError(f"'{dataset}' has no edit to undo.")
        data.record.edits.pop()
    return open_dataset(dataset, workspace)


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
    ranked = data.counts.train.sort_values(ascending=False, kind="stable")
    allowed = pd.Series(np.geomspace(ranked.iloc[0], rarest, len(ranked)).round(), ranked.index)
    training = data.table[data.table.split == "train"].sample(frac=1, random_state=seed)
    table = data.table.drop(
        training.index[training.groupby("label").cumcount() >= training.label.map(allowed)]
    )
    split_id = fingerprint([data.record.split_id], table.index)
    record = data.record.model_copy(
        update={"columns": _columns(table), "edits": [], "split_id": split_id}
    )
    with new_folder(workspace.vacant("dataset", name)) as folder:
        (folder / "photos").mkdir()
        for file in set(table.file):
            shutil.copyfile(data.file(file), folder / "photos" / file)
        record.write(folder / "dataset.json")
    return open_dataset(name, workspace)
