"""What every layout reader produces."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from lab.data.layouts.regions import Region
from lab.data.record import Box

if TYPE_CHECKING:
    from PIL.Image import Image

# Labels that no file can hold. A reader gives them where its format has no name to give.
NO_DEFECT, UNNAMED = "\0good", "\0unnamed"
SYNTHETIC = "synthetic, says the manifest"  # why a photo of the lab's own export is set aside
Frame = tuple[float, float]  # the width and height that a place is measured in
FRACTIONS: Frame = (1, 1)
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True)
class Entry:
    """One mark on one photo, or the word that the photo has none."""

    name: PurePosixPath
    label: str
    box: Box | None = None
    region: Region | None = None
    frame: Frame | None = None  # None: the photo's own pixels
    split: str = ""  # the user's own, if any
    specimen: str = ""  # as a label file names it
    clip: str = ""  # what the pattern of --group-by found in its path
    told_by: PurePosixPath | None = None  # the label file

    @property
    def has_place(self) -> bool:
        return bool(self.box or self.region)


@dataclass
class Listing:
    description: str = ""
    entries: list[Entry] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)  # name: reason
    notes: list[str] = field(default_factory=list)
    layout: str = ""
    good: str = ""  # the class of photos without a defect, if there is one
    examples: list[tuple["Image", str]] = field(default_factory=list)  # in a preview, captioned


def split_named(text: str) -> str:
    """'val' for valid, Validation, val2017 or val_set; '' for a word that names no split."""
    word = re.sub(r"[\s_-]*(\d{4}|set|data|images?|imgs)$", "", text.strip().casefold())
    return SPLIT_NAMES.get(word.removeprefix("obj_"), "")  # CVAT writes obj_train_data.


def split_in_name(file: PurePosixPath) -> str:
    """As in instances_val2017.json or train-labels.csv."""
    found = {split_named(word) for word in re.split(r"[\s_.-]", file.stem)} - {""}
    return found.pop() if len(found) == 1 else ""
