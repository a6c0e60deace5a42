"""A dataset in the workspace: its facts with the history of edits applied."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from lab.data.originals import FOLDERS, Stored
from lab.data.photos import Mark, Photo, PhotoSet
from lab.data.record import DatasetRecord
from lab.data.split import LEFT_OUT, PARTS
from lab.errors import LabError
from lab.items import Item
from lab.storage import fingerprint
from lab.wording import counted
from lab.workspace import Workspace

THIN = 10  # specimens


def as_whole(rows: pd.DataFrame) -> pd.DataFrame:
    """The same rows, each standing for its whole photo."""
    return rows.assign(box=None, mask="", file=rows.view)


class Dataset:
    """Read-only; `editing` makes the next state."""

    def __init__(self, item: Item, record: DatasetRecord) -> None:
        self.item, self.record = item, record
        self.folder, self.name, self.id = item.folder, item.name, item.id

    @cached_property
    def all_rows(self) -> pd.DataFrame:
        """Every mark by its id, with its photo's columns and the edits; excluded ones too."""
        record = self.record
        table = record.marks.frame().join(record.photos.frame(), on="photo").assign(excluded=False)
        for change in record.history:
            if change.action == "exclude":
                table.loc[change.rows, "excluded"] = True
            elif change.action == "relabel":
                table.loc[change.rows, ["label", "suggestion", "author"]] = change.label, "", "user"
            elif change.action == "mark":
                table.loc[change.rows, ["mask", "author"]] = change.mask, change.author
            elif change.action == "rename":
                table.loc[change.rows, "label"] = change.label
                table.loc[table.suggestion == change.old, "suggestion"] = change.label
        return table

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows in use. The index holds the ids that edits refer to."""
        table = self.all_rows[~self.all_rows.excluded].drop(columns="excluded")
        is_good = table.label == self.good
        has_defect = table.photo.isin(table.photo[~is_good])  # A later add can bring one.
        return table[~(is_good & has_defect & table.box.isna())]

    @cached_property
    def good(self) -> str:
        """The class of photos that have no defect, or "" if there is none."""
        name = self.record.good
        for change in self.record.history:
            if change.action == "rename" and change.old == name:
                name = change.label
        return name if (self.all_rows.label == name).any() else ""

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted(self.table.label.unique()))

    @cached_property
    def has_places(self) -> bool:
        """Does any mark have a box or a mask?"""
        return bool((self.table.box.notna() | (self.table["mask"] != "")).any())

    @cached_property
    def counts(self) -> pd.DataFrame:
        """Photos by class and part."""
        counts = self.table.groupby(["label", "split"]).size().unstack(fill_value=0)
        return counts.reindex(index=list(self.classes), columns=list(PARTS), fill_value=0)

    @cached_property
    def training_classes(self) -> tuple[str, ...]:
        """An edit moves no photo, so it can leave a class with held-out photos alone."""
        return tuple(self.counts.index[self.counts.train > 0])

    @cached_property
    def revision(self) -> str:
        """Changes with any edit; a result made under another revision is marked as older."""
        columns = ["file", "label", "split"]
        if any(change.action == "mark" for change in self.record.history):
            columns.append("mask")
        return fingerprint(*(self.table[column].tolist() for column in columns))

    @cached_property
    def training_files(self) -> set[str]:
        """Excluded ones too: a run that saw them saw nothing held out."""
        return set(self.all_rows.file[self.all_rows.split == "train"].tolist())

    @cached_property
    def rows_by_file(self) -> pd.DataFrame:
        """Results name the photos that they saw by their views."""
        rows = pd.concat([self.all_rows, as_whole(self.all_rows[self.all_rows.box.notna()])])
        return rows.drop_duplicates("file").set_index("file", drop=False)

    def stored(self, rows: pd.DataFrame) -> list[Stored]:
        columns = (rows[column].tolist() for column in Stored._fields[2:])
        return [
            Stored(self.folder, self.record.levels, *values)
            for values in zip(*columns, strict=True)
        ]

    def photos_of(self, rows: pd.DataFrame, classes: tuple[str, ...] = ()) -> PhotoSet:
        """The rows that belong to `classes`, which are the dataset's by default."""
        classes = classes or self.classes
        rows, index = rows[rows.label.isin(classes)], {name: n for n, name in enumerate(classes)}
        columns = (rows.label.tolist(), rows.group.tolist(), self.stored(rows))
        photos = tuple(
            Photo(index[label], stored.view, group=group, stored=stored)
            for label, group, stored in zip(*columns, strict=True)
        )
        return PhotoSet(classes, photos, self.folder / "features", self.good)

    def part(self, *splits: str, classes: tuple[str, ...] = ()) -> PhotoSet:
        """The photos of the named parts, or all of them."""
        rows = self.table[self.table.split.isin(splits)] if splits else self.table
        return self.photos_of(rows, classes)

    def whole_photos(self, *splits: str) -> PhotoSet:
        """Each photo once, with all its marks. Its label is the rarest defect that it shows."""
        table, rows = self.table, self.all_rows[self.all_rows.label != self.good]
        labels = {row: self.classes.index(name) for row, name in table.label.items()}
        marks = defaultdict(list)
        for row, photo, stored in zip(rows.index, rows.photo, self.stored(rows), strict=True):
            marks[photo].append(Mark(labels.get(row), stored))
        sizes = table.label.map(table.label.value_counts()).mask(table.label == self.good)
        leading = table.loc[sizes.sort_values(kind="stable").index].drop_duplicates("photo")
        leading = (leading[leading.split.isin(splits)] if splits else leading).sort_index()
        photos = self.photos_of(as_whole(leading))
        pairs = zip(photos.photos, leading.photo, strict=True)
        return photos.holding(replace(photo, marks=tuple(marks[id])) for photo, id in pairs)

    @property
    def training(self) -> PhotoSet:
        if not self.training_classes:
            raise LabError(f"'{self.name}' has no training photo left. Split it again.")
        return self.part("train", classes=self.training_classes)

    def sample(self, per_class: int) -> PhotoSet:
        """A few training photos of each class."""
        rows = self.table[self.table.split == "train"].sample(frac=1, random_state=0)
        return self.photos_of(rows.groupby("label").head(per_class), self.training_classes)

    @cached_property
    def thin_classes(self) -> list[str]:
        """Too few specimens for both training and a test score that means anything."""
        specimens = self.table.groupby("label").group.nunique()
        return list(specimens.index[specimens < THIN])

    def untrained_notes(self) -> list[str]:
        if not (names := [name for name in self.classes if name not in self.training_classes]):
            return []
        return [
            f"No training photo, so left out of generators and comparisons: {', '.join(names)}. "
            "Add a photo of another specimen, or split again."
        ]

    def notes(self) -> list[str]:
        """What a user should know about the split."""
        record, table = self.record, self.table
        photos = counted(table.photo.nunique(), "simulated photo" if record.simulated else "photo")
        verb = "shows" if table.photo.nunique() == 1 else "show"
        how = (
            "Your own split was kept"
            if record.own_split
            else "Photos that the lab sees as one specimen are never parted by the split"
        )
        lines = [f"{photos} {verb} {counted(table.group.nunique(), 'specimen')}. {how}."]
        if left_out := (table.split == LEFT_OUT).sum():
            lines.append(
                f"{left_out:,} training photos are left out, since a held-out photo shows the "
                "same specimen."
            )
        largest = table.groupby("group").photo.nunique().max()
        if largest > max(THIN, table.photo.nunique() / 2):
            lines.append(
                f"One specimen has {largest:,} of the photos. If they show different parts of one "
                "shape, part them under Split, then split again."
            )
        if self.good in self.classes:
            lines.append(f"Photos with no defect form the class {self.good}.")
        if record.levels:
            black, white = record.levels
            lines.append(
                f"In photos of more than 8 bits, {black:.5g} is black and {white:.5g} white."
            )
        lines += self.untrained_notes()
        if self.thin_classes:
            lines.append(
                f"Too few specimens to judge (under {THIN}): {', '.join(self.thin_classes)}."
            )
        if not record.grouped_by_features:
            lines.append(
                "Pretrained weights were missing at import, so re-shots from another angle and "
                "wrong labels were not looked for. Run `defect-lab fetch-weights` and import again."
            )
        return [*lines, *record.remarks, *filter(None, [record.credit])]

    def sweep(self) -> None:
        """Remove the files that the record on disk does not name. Only an editor may call it."""
        record = DatasetRecord.read(self.folder / "dataset.json")
        columns = dict(record.photos) | dict(record.marks)
        named = {(folder, name) for column, folder in FOLDERS.items() for name in columns[column]}
        named |= {(FOLDERS["mask"], change.mask) for change in record.history}
        for folder in set(FOLDERS.values()):
            for file in self.folder.glob(f"{folder}/*"):
                if (folder, file.name) not in named:
                    file.unlink(missing_ok=True)


@lru_cache(maxsize=8)
def _opened(item: Item, stamp: tuple[int, ...]) -> Dataset:
    return Dataset(item, DatasetRecord.read(item.folder / "dataset.json"))


def open_dataset(name: str, workspace: Workspace) -> Dataset:
    item = workspace.open("dataset", name)
    status = (item.folder / "dataset.json").stat()
    return _opened(item, (status.st_mtime_ns, status.st_size, status.st_ino))


def dataset_behind(result: Item, workspace: Workspace) -> Dataset | None:
    """The dataset that a result came from, unless it is deleted or not published."""
    found = workspace.get("dataset", result.dataset)
    return open_dataset(found.id, workspace) if found else None


def source_dataset(result: Item, workspace: Workspace) -> Dataset:
    """The same, for work that needs the photos."""
    if not (dataset := dataset_behind(result, workspace)):
        raise LabError(f"This needs the photos behind the {result}, and its dataset is not here.")
    return dataset


def save(record: DatasetRecord, folder: Path) -> None:
    record.write(folder / "dataset.json")


@contextmanager
def editing(name: str, workspace: Workspace, wait_seconds: float = 5) -> Iterator[Dataset]:
    """A fresh copy to change and `save`. There is one editor at a time; -1 waits for ever."""
    item = workspace.writable("dataset", name)
    lock = FileLock(item.folder / ".lock")
    try:
        lock.acquire(timeout=wait_seconds)
    except Timeout:
        raise LabError(f"Photos are being added to '{item.name}'. Try again after that.") from None
    try:
        yield Dataset(item, DatasetRecord.read(item.folder / "dataset.json"))
    finally:
        lock.release()
