"""A dataset in the workspace: stored photos, their split, and an undoable list of edits."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Literal

import pandas as pd
from filelock import FileLock
from PIL import Image
from pydantic import BaseModel

from lab.data.photos import Photo, PhotoSet
from lab.data.split import LEFT_OUT, PARTS, with_every_class_in_training
from lab.errors import LabError
from lab.storage import Record, Settings
from lab.workspace import Workspace

THIN = 10  # specimens


class Columns(BaseModel):
    """One item a photo in each list."""

    file: list[str] = []  # the digest of the pixels, with .png or .jpg
    source: list[str] = []
    label: list[str] = []
    split: list[str] = []
    group: list[int] = []
    copy_set: list[int] = []  # near duplicates share it
    specimen: list[str] = []  # from the user's group column
    width: list[int] = []  # as stored
    height: list[int] = []
    sharpness: list[float] = []
    contrast: list[float] = []
    suggestion: list[str] = []  # a likelier label, or ""


class Edit(Settings):
    action: Literal["exclude", "relabel", "rename"]  # Renaming onto a class merges the two.
    rows: tuple[int, ...] = ()
    old: str = ""
    label: str = ""
    upto: int = 0  # A rename leaves alone the rows added after it.

    def __str__(self) -> str:
        if self.action == "rename":
            return f"rename {self.old} to {self.label}"
        photos = f"{len(self.rows)} photo{'s' * (len(self.rows) != 1)}"
        return f"{self.action} {photos}{f' as {self.label}' if self.label else ''}"


class DatasetRecord(Record):
    layout: str = ""
    shares: tuple[float, ...]
    seed: int
    own_split: bool = False
    split_id: str = ""  # the same for equal photos split equally
    simulated: bool = False
    credit: str = ""
    grouped_by_features: bool = True
    columns: Columns = Columns()
    edits: list[Edit] = []
    set_aside: dict[str, str] = {}  # source: reason


def fingerprint(*parts: Iterable[object]) -> str:
    text = "\0\0".join("\0".join(map(str, part)) for part in parts)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def load_stored(file: Path) -> Image.Image:
    with Image.open(file, formats=("PNG", "JPEG")) as image:
        return image.convert("RGB")


class Dataset:
    """Read-only; `editing` makes the next state."""

    def __init__(self, folder: Path, record: DatasetRecord) -> None:
        self.folder, self.record, self.name = folder, record, folder.name

    @cached_property
    def all_rows(self) -> pd.DataFrame:
        """Every imported photo with the edits applied, excluded ones too."""
        table = pd.DataFrame(dict(self.record.columns)).assign(excluded=False)
        for edit in self.record.edits:
            rows = list(edit.rows)
            if edit.action == "exclude":
                table.loc[rows, "excluded"] = True
            elif edit.action == "relabel":
                table.loc[rows, ["label", "suggestion"]] = [edit.label, ""]
            else:
                for column in ("label", "suggestion"):
                    renamed = (table[column] == edit.old) & (table.index < edit.upto)
                    table.loc[renamed, column] = edit.label
        return table

    @cached_property
    def table(self) -> pd.DataFrame:
        """The photos in use. The index is the row number that edits refer to."""
        table = self.all_rows[~self.all_rows.excluded].drop(columns="excluded")
        return table.assign(split=with_every_class_in_training(table))

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted(self.table.label.unique()))

    @cached_property
    def counts(self) -> pd.DataFrame:
        """Photos by class and part."""
        counts = self.table.groupby(["label", "split"]).size().unstack(fill_value=0)
        return counts.reindex(index=list(self.classes), columns=list(PARTS), fill_value=0)

    @cached_property
    def revision(self) -> str:
        """Changes with any edit; a result made under another revision is marked as older."""
        return fingerprint(*(self.table[column].tolist() for column in ("file", "label", "split")))

    @cached_property
    def training_files(self) -> set[str]:
        """Excluded ones too: a run that saw them saw nothing held out."""
        split = self.table.split.combine_first(self.all_rows.split)
        return set(self.all_rows.file[split == "train"].tolist())

    def file(self, name: str) -> Path:
        return self.folder / "photos" / name

    def photos_of(self, rows: pd.DataFrame, classes: tuple[str, ...] = ()) -> PhotoSet:
        classes = classes or self.classes
        index = {name: label for label, name in enumerate(classes)}
        columns = (rows[column].tolist() for column in ("label", "source", "group"))
        photos = tuple(
            Photo(index[label], partial(load_stored, file), source=source, group=group, file=file)
            for file, label, source, group in zip(map(self.file, rows.file), *columns, strict=True)
        )
        return PhotoSet(classes, photos, self.folder / "features")

    def part(self, *splits: str) -> PhotoSet:
        """The photos of the named parts, or all of them."""
        return self.photos_of(self.table[self.table.split.isin(splits)] if splits else self.table)

    def sample(self, per_class: int, split: str = "train") -> PhotoSet:
        rows = self.table[self.table.split == split].sample(frac=1, random_state=0)
        return self.photos_of(rows.groupby("label").head(per_class))

    @cached_property
    def thin_classes(self) -> list[str]:
        """Too few specimens for both training and a test score that means anything."""
        specimens = self.table.groupby("label").group.nunique()
        return list(specimens.index[specimens < THIN])

    def notes(self) -> list[str]:
        """What a user should know about the split."""
        record, table = self.record, self.table
        left_out, moved = (
            (table.split == LEFT_OUT).sum(),
            (table.split != self.all_rows.split[table.index]).sum(),
        )
        how = (
            "Your own split was kept" if record.own_split else "Each stays on one side of the split"
        )
        lines = [
            (
                True,
                f"{len(table):,} {'simulated ' * record.simulated}photos show "
                f"{table.group.nunique():,} specimens. {how}.",
            ),
            (
                left_out,
                f"{left_out:,} training photos are left out, since a held-out photo shows the "
                "same specimen.",
            ),
            (moved, f"{moved:,} photos moved to training, since their class had none there."),
            (
                self.thin_classes,
                f"Too few specimens to judge (under {THIN}): {', '.join(self.thin_classes)}.",
            ),
            (
                not record.grouped_by_features,
                "Pretrained weights were missing at import, so re-shots from another angle and "
                "wrong labels were not looked for. "
                "Run `defect-lab fetch-weights` and import again.",
            ),
            (record.credit, record.credit),
        ]
        return [line for applies, line in lines if applies]


@lru_cache(maxsize=8)
def _opened(folder: Path, stamp: tuple[int, ...]) -> Dataset:
    return Dataset(folder, DatasetRecord.read(folder / "dataset.json"))


def open_dataset(name: str, workspace: Workspace) -> Dataset:
    folder = workspace.find("dataset", name)
    status = (folder / "dataset.json").stat()
    return _opened(folder, (status.st_mtime_ns, status.st_size, status.st_ino))


def dataset_behind(name: str, result: Path, workspace: Workspace) -> Dataset | None:
    """The dataset that the result in a folder came from, unless it is deleted or not published.

    It lies in the result's own workspace, or in one that the result's workspace reads.
    """
    try:
        dataset = open_dataset(name, workspace)
    except LabError:
        return None
    namesake = (
        dataset.folder.is_relative_to(workspace.home / "datasets")
        and result.parents[1] != workspace.home
    )
    return None if namesake else dataset


@contextmanager
def editing(name: str, workspace: Workspace) -> Iterator[Dataset]:
    """A fresh copy whose record is saved when the block ends; one editor at a time."""
    folder = workspace.writable("dataset", name)
    with FileLock(folder / ".lock"):
        record = DatasetRecord.read(folder / "dataset.json")
        yield Dataset(folder, record)
        if Dataset(folder, record).all_rows.excluded.all():
            raise LabError("That would leave the dataset without photos.")
        record.write(folder / "dataset.json")
