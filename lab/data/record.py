"""The facts of a dataset, as `dataset.json` holds them. All else can be made again from these."""

from typing import Literal, Self

import pandas as pd
from pydantic import BaseModel, model_validator

from lab.storage import Record, Settings, readable_size
from lab.wording import counted

Box = tuple[float, float, float, float]  # left, top, right, bottom


class Columns(BaseModel):
    """A table as one list a column, which reads several times faster than a list of rows."""

    id: list[int] = []  # never used again in this dataset

    @model_validator(mode="after")
    def _equally_long(self) -> Self:
        if any(len(column) != len(self.id) for _, column in self):
            raise ValueError("its columns differ in length")
        return self

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(dict(self)).set_index("id").rename_axis(None)

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        table = frame.assign(id=frame.index)
        table = table[list(cls.model_fields)].astype(object)
        return cls.model_validate(table.where(table.notna(), None).to_dict("list"))


class Photos(Columns):
    original: list[str] = []  # in photos/: the user's file, named by the digest of its bytes
    link: list[str] = []  # where that file lies instead, if it was left in place
    source: list[str] = []  # its path inside what was imported
    width: list[int] = []  # of the upright original
    height: list[int] = []
    view: list[str] = []  # of the whole photo, named as a mark's `file` is
    specimen: list[str] = []  # as a label file names it
    clip: list[str] = []  # what the pattern of --group-by found in its path
    taken: list[float | None] = []  # seconds, by the camera's clock
    group: list[int] = []  # the specimen, by all evidence
    split: list[str] = []


class Marks(Columns):
    """A class on a photo. Each is one image for generators and classifiers: its view."""

    photo: list[int] = []
    label: list[str] = []  # as it came; edits lie on top
    box: list[Box | None] = []  # in the upright original's pixels
    mask: list[str] = []  # in masks/: a PNG of the box, or of the photo if there is no box
    author: list[Literal["source", "user", "lab"]] = []
    file: list[str] = []  # its view: the digest of the pixels, with .png or .jpg
    copy_set: list[int] = []  # near duplicates share it
    sharpness: list[float] = []
    contrast: list[float] = []
    suggestion: list[str] = []  # a likelier label, or ""


class Edit(Settings):
    """Renaming onto a class merges the two. `join` makes the rows' specimens one, and `part`
    makes each row's photo a specimen of its own."""

    action: Literal["exclude", "relabel", "rename", "join", "part"]
    rows: tuple[int, ...] = ()  # ids of marks: the index of `Dataset.table`
    old: str = ""
    label: str = ""


class Change(BaseModel):
    """A step in a dataset's history. The latest can be undone."""

    id: int
    action: Literal["exclude", "relabel", "rename", "join", "part", "add", "mark"]
    rows: list[int] = []  # the marks that it touched or brought
    old: str = ""
    label: str = ""
    mask: str = ""  # in masks/: the one that a marked row now has
    author: Literal["user", "lab"] = "user"  # of that mask
    groups_before: dict[int, int] = {}  # of the photos that it moved to another specimen

    def __str__(self) -> str:
        if self.action == "rename":
            return f"rename {self.old} to {self.label}"
        photos = counted(len(self.rows), "photo")
        return f"{self.action} {photos}{f' as {self.label}' if self.label else ''}"


class Intake(BaseModel):
    """What came of one import or add."""

    photos: int = 0
    images: int = 0  # one for each mark
    known: int = 0  # photos that the dataset held already
    set_aside: dict[str, str] = {}  # source: reason
    copied_bytes: int = 0
    linked_bytes: int = 0
    notes: list[str] = []

    def __str__(self) -> str:
        stored = counted(self.photos, "photo")
        if self.images != self.photos:
            stored += f" with {counted(self.images, 'mark')}"
        if self.linked_bytes:
            stored = f"Linked {stored}; their {readable_size(self.linked_bytes)} stay in place"
        else:
            stored = f"Stored {stored} in {readable_size(self.copied_bytes)}"
        parts = [stored if self.images else "Nothing was added"]
        if self.known:
            parts.append(f"{self.known:,} already in the dataset")
        parts.append(f"{len(self.set_aside):,} set aside")
        return " ".join([f"{'; '.join(parts)}.", *self.notes])


class DatasetRecord(Record):
    layout: str = ""
    shares: tuple[float, ...]
    seed: int
    own_split: bool = False
    split_id: str = ""  # the same for equal photos split equally
    good: str = ""  # the class of photos with no defect, as it came
    group_by: str | None = None
    levels: tuple[float, float] | None = None  # black and white, in photos of more than 8 bits
    simulated: bool = False
    credit: str = ""
    remarks: list[str] = []
    grouped_by_features: bool = True
    photos: Photos
    marks: Marks
    history: list[Change] = []
    next_id: int = 0  # for marks and changes; a photo has the id of its first mark
    set_aside: dict[str, str] = {}  # source: reason, from the import and every add
    intake: Intake = Intake()  # the latest

    @model_validator(mode="after")
    def _nothing_dangles(self) -> Self:
        edited = {row for change in self.history for row in change.rows}
        if set(self.marks.photo) - set(self.photos.id) or edited - set(self.marks.id):
            raise ValueError("it names a photo that it does not hold")
        return self

    def take_ids(self, count: int) -> range:
        self.next_id += count
        return range(self.next_id - count, self.next_id)
