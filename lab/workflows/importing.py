"""Import a dataset, and add photos to one."""

from dataclasses import replace
from pathlib import Path

from pydantic import PositiveInt

from lab.data.dataset import Dataset, editing, open_dataset, save
from lab.data.ingest import store_photos
from lab.data.intake import current_name, take_in
from lab.data.layouts import Layout, read_layout
from lab.data.layouts.listing import Listing
from lab.data.limits import Limits
from lab.data.record import DatasetRecord, Intake, Marks, Photos
from lab.data.sources import Files, open_source, size_of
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
    link: bool = False,
    credit: str = "",
    limits: Limits = DEFAULT_LIMITS,
    workspace: Workspace = DEFAULT,
) -> Dataset:
    """Copy a folder, zip or tar into the workspace, then group, split and audit it.

    Without `split`, the source's own split is kept if it has one, else it is split 70/15/15.
    With `link`, a folder's photos stay where they are, and are checked whenever they are read.
    """
    shares = parse_shares(split or DEFAULT_SPLIT)
    record = DatasetRecord(shares=shares, seed=seed, credit=credit, photos=Photos(), marks=Marks())
    _check_linkable(source, link)
    with (
        workspace.creating("dataset", name) as folder,
        open_source(source, workspace.home, limits) as files,
    ):
        listing = read_layout(files, layout, labels, class_level)
        parts = {entry.split for entry in listing.entries}
        record.own_split = split is None and bool(parts & set(HELD_OUT) and parts - set(HELD_OUT))
        record.layout = listing.description
        _store(Dataset(Item.at(folder, "dataset"), record), listing, files, link, "source")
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
    link: bool = False,
    limits: Limits = DEFAULT_LIMITS,
    workspace: Workspace = DEFAULT,
) -> Dataset:
    """Add photos, all under `label` if it is given. No held-out photo changes its part.

    A photo that the dataset holds keeps its corrections. `undo_edit` takes the add back.
    """
    _check_linkable(source, link)
    with (
        editing(dataset, workspace, wait_seconds=-1) as data,
        open_source(source, workspace.home, limits) as files,
    ):
        listing = read_layout(files, layout, labels, class_level, label)
        if not label:
            names = {old: current_name(old, data) for old in {e.label for e in listing.entries}}
            listing.entries = [replace(e, label=names[e.label]) for e in listing.entries]
        try:
            _store(data, listing, files, link, "user" if label else "source")
        finally:
            data.sweep()
    return open_dataset(data.id, workspace)


def _check_linkable(source: Path, link: bool) -> None:
    if link and source.expanduser().is_file():
        raise LabError(f"Only a folder can be linked, and {source.name} is a file.")


def _store(dataset: Dataset, listing: Listing, files: Files, link: bool, author: str) -> None:
    record = dataset.record
    if not link:
        held = set(record.photos.source)  # They most likely come again, and need no more room.
        names = {entry.name for entry in listing.entries if str(entry.name) not in held}
        advice = "Or leave a folder's photos in place with --link."
        check_room(dataset.folder, sum(size_of(files[name]) for name in names), advice)
    rows = store_photos(listing, files, dataset.folder, link)
    if not rows:
        example = next((f" {name}: {why}." for name, why in listing.set_aside.items()), "")
        raise LabError(f"No photo could be imported.{example}")
    record.intake = Intake(set_aside=dict(sorted(listing.set_aside.items())))
    for row in rows:
        row["author"] = author
        record.set_aside.pop(row["source"], None)
    record.set_aside |= record.intake.set_aside
    take_in(dataset, rows, record.intake)
    save(record, dataset.folder)
