"""Import a dataset, and add photos to one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lab.data.dataset import Dataset, editing, open_dataset, save
from lab.data.ingest import Ingest, find_levels
from lab.data.intake import current_name, take_in
from lab.data.layouts import read_layout
from lab.data.layouts.listing import Listing
from lab.data.limits import Limits
from lab.data.preview import add_examples
from lab.data.reading import Reading
from lab.data.record import DatasetRecord, Intake, Marks, Photos
from lab.data.sources import Files, folder_of_labels, is_label_file, open_source, own_name, size_of
from lab.data.split import DEFAULT_SPLIT, HELD_OUT, parse_shares
from lab.errors import LabError
from lab.items import Item
from lab.storage import check_room
from lab.workflows.base import Seed, workflow
from lab.workspace import DEFAULT, Workspace

DEFAULT_LIMITS = Limits()


@workflow
def preview_layout(
    source: Path,
    *,
    dataset: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    workspace: Workspace = DEFAULT,
    **reading: object,
) -> Listing:
    """How `source` would be read, for a new dataset or for adding to `dataset`."""
    into, chosen = (
        open_dataset(dataset, workspace) if dataset else None,
        Reading.model_validate(reading),
    )
    with _listed(source, chosen, into, limits, workspace) as (listing, files):
        add_examples(listing, files, chosen.marks_on)
    return listing


@workflow
def import_dataset(
    source: Path,
    name: str,
    *,
    split: str | None = None,
    seed: Seed = 0,
    link: bool = False,
    credit: str = "",
    limits: Limits = DEFAULT_LIMITS,
    workspace: Workspace = DEFAULT,
    **reading: object,
) -> Dataset:
    """Copy a folder, zip or tar into the workspace, then group, split and audit it.

    `reading` holds the fields of Reading, such as `labels`, `good` and `group_by`.
    Without `split`, the source's own split is kept if it has one, else it is split 70/15/15.
    With `link`, a folder's photos stay where they are, and are checked whenever they are read.
    """
    shares, chosen = parse_shares(split or DEFAULT_SPLIT), Reading.model_validate(reading)
    record = DatasetRecord(shares=shares, seed=seed, credit=credit, photos=Photos(), marks=Marks())
    with (
        workspace.creating("dataset", name) as folder,
        _listed(source, chosen, None, limits, workspace) as (listing, files),
    ):
        parts = {entry.split for entry in listing.entries}
        record.own_split = split is None and bool(parts & set(HELD_OUT) and parts - set(HELD_OUT))
        record.layout = listing.description
        _store(Dataset(Item.at(folder, "dataset"), record), listing, files, chosen, link)
    return open_dataset(name, workspace)


@workflow
def add_photos(
    source: Path,
    dataset: str,
    *,
    link: bool = False,
    limits: Limits = DEFAULT_LIMITS,
    workspace: Workspace = DEFAULT,
    **reading: object,
) -> Dataset:
    """Add photos, all under `label` if it is given. No held-out photo changes its part.

    A photo that the dataset holds keeps its corrections. `undo_edit` takes the add back.
    """
    chosen = Reading.model_validate(reading)
    with (
        editing(dataset, workspace, wait_seconds=-1) as data,
        _listed(source, chosen, data, limits, workspace) as (listing, files),
    ):
        try:
            _store(data, listing, files, chosen, link)
        finally:
            data.sweep()
    return open_dataset(data.id, workspace)


@contextmanager
def _listed(
    source: Path, reading: Reading, into: Dataset | None, limits: Limits, workspace: Workspace
) -> Iterator[tuple[Listing, Files]]:
    """`source` may be a label file, which stands for the photos around it."""
    if is_label_file(source := source.expanduser()):
        is_settings = source.suffix.lower() in (".yaml", ".yml")
        reading = reading if is_settings else reading.model_copy(update={"labels": source})
        source = folder_of_labels(source)
    with open_source(source, workspace.home, limits, reading.encoding) as files:
        name = own_name(source, files)
        listing = (
            _read_for(into, files, reading, name) if into else read_layout(files, reading, name)
        )
        classes = sorted(
            {entry.label for entry in listing.entries} | set(into.classes if into else ())
        )
        if reading.good and reading.good not in classes:
            raise LabError(
                f"There is no class '{reading.good}' to be the good one, and no photo without a "
                f"defect. Choose from: {', '.join(classes)}."
            )
        yield listing, files


def _read_for(dataset: Dataset, files: Files, reading: Reading, name: str) -> Listing:
    """With the dataset's good class, specimen pattern and renames."""
    pattern = dataset.record.group_by
    fits = pattern and any(re.search(pattern, str(file)) for file in files)
    inherited = {
        "good": reading.good or dataset.good or None,
        "group_by": reading.group_by or (pattern if fits else None),
    }
    is_class = current_name(name, dataset) in dataset.classes  # A folder called `new` makes none.
    listing = read_layout(files, reading.model_copy(update=inherited), name if is_class else "")
    if not reading.label:
        names = {
            old: current_name(old, dataset) for old in {entry.label for entry in listing.entries}
        }
        listing.entries = [replace(entry, label=names[entry.label]) for entry in listing.entries]
    return listing


def _store(dataset: Dataset, listing: Listing, files: Files, reading: Reading, link: bool) -> None:
    record = dataset.record
    paths = {str(entry.name): files[entry.name] for entry in listing.entries}
    if link and any(path.is_relative_to(dataset.item.home) for path in paths.values()):
        raise LabError(
            "Only a folder of photos outside the workspace can be linked, not an archive."
        )
    if not link:  # Those that it holds most likely come again, and need no more room.
        needed = sum(size_of(paths[name]) for name in paths.keys() - set(record.photos.source))
        check_room(dataset.folder, needed, "Or leave a folder's photos in place with --link.")
    levels = find_levels(list(paths.values()))
    if levels and record.levels and levels[1] > record.levels[1]:
        listing.notes.append(
            "Some are brighter than the dataset's scale reaches, and were clipped."
        )
    record.levels = record.levels or levels
    rows = Ingest(listing, dataset.folder, link, record.levels, reading.marks_on).store(files)
    if not rows:
        own = (
            f" {name}: {why}."
            for name, why in listing.set_aside.items()
            if name.partition(",")[0] in paths
        )
        raise LabError(f"No photo could be imported.{next(own, '')}")
    if reading.good or not record.good:
        record.good = reading.good or listing.good
    record.group_by = reading.group_by or record.group_by
    record.intake = Intake(set_aside=dict(sorted(listing.set_aside.items())), notes=listing.notes)
    for row in rows:
        row["author"] = "user" if reading.label else "source"
        record.set_aside.pop(row["source"], None)
    record.set_aside |= record.intake.set_aside
    take_in(dataset, rows, record.intake)
    save(record, dataset.folder)
