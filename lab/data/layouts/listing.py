"""What every layout reader produces, and the lookups they share."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from charset_normalizer import from_bytes

from lab.data.limits import MAX_TABLE_BYTES
from lab.data.sources import Files
from lab.errors import LabError

Box = tuple[float, float, float, float]  # left, top, right, bottom
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True)
class Entry:
    name: PurePosixPath
    label: str
    split: str = ""  # the user's own, if any
    specimen: str = ""  # from the user's group column
    box: Box | None = None
    # The width and height that `box` is measured in; None for the photo's own pixels.
    frame: tuple[float, float] | None = None


@dataclass
class Listing:
    description: str
    entries: list[Entry] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)  # name: reason
    layout: str = ""


def split_named(text: str) -> str:
    """'val' for valid, Validation, val2017 or val_set; '' for a word that names no split."""
    word = re.sub(r"[\s_-]*(\d{4}|set|data|images)$", "", text.strip().casefold())
    return SPLIT_NAMES.get(word, "")


def split_of(name: PurePosixPath) -> str:
    return next(filter(None, map(split_named, reversed(name.parent.parts))), "")


def read_bytes(path: Path, name: object) -> bytes:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise LabError(f"{name} is over the limit of {MAX_TABLE_BYTES // 2**20} MB for labels.")
    return path.read_bytes()


def read_text(path: Path, name: object) -> str:
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = from_bytes(read_bytes(path, name), cp_isolation=encodings, threshold=1).best()
    if text is None:
        raise LabError(f"{name} is not text that the lab can read. Save it as UTF-8.")
    return str(text)


class PhotoIndex:
    """Finds the photo that a label file means, however it spells the path."""

    def __init__(self, photos: Files) -> None:
        self._by_name: dict[str, list[PurePosixPath]] = defaultdict(list)
        self._by_stem: dict[str, list[PurePosixPath]] = defaultdict(list)
        for photo in photos:
            self._by_name[photo.name.casefold()].append(photo)
            self._by_stem[photo.stem.casefold()].append(photo)

    def matches(self, written: str, near: PurePosixPath) -> list[PurePosixPath]:
        """The best fits: most folders in common with the written path, then with `near`."""
        parts = (
            unicodedata.normalize("NFC", written).strip().casefold().replace("\\", "/").split("/")
        )
        found = self._by_name.get(parts[-1]) or self._by_stem.get(parts[-1], [])
        if len(found) < 2:
            return found

        def fit(photo: PurePosixPath) -> tuple[int, int, int]:
            folders = [part.casefold() for part in photo.parent.parts]
            pairs = zip(reversed(folders), reversed(parts[:-1]), strict=False)
            same_tail = next((n for n, (a, b) in enumerate(pairs) if a != b), None)
            written_fit = min(len(folders), len(parts) - 1) if same_tail is None else same_tail
            shared = len(set(photo.parent.parts) & set(near.parent.parts))
            return written_fit, shared, split_of(photo) == split_named(near.stem) != ""

        best = max(map(fit, found))
        return [photo for photo in found if fit(photo) == best]

    def find(self, written: str, near: PurePosixPath, listing: Listing) -> PurePosixPath | None:
        """The one match, or None with the reason noted in `listing`."""
        found = self.matches(written, near)
        if len(found) == 1:
            return found[0]
        problem = f"{len(found)} photos have that name" if found else "there is no such photo"
        listing.set_aside[written] = f"listed in {near.name}, but {problem}"
        return None
