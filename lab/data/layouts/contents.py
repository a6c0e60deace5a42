"""A source's files as its readers see them, and the record of which have been used."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from lab.data.layouts.listing import Frame, Listing, split_in_name, split_named
from lab.data.limits import MAX_TABLE_BYTES
from lab.data.reading import Reading
from lab.data.sources import Files, size_of
from lab.data.text import as_text, check_encoding
from lab.errors import LabError, UnreadableError

MALFORMED = (ValueError, KeyError, TypeError, IndexError, AttributeError, UnreadableError)
CONTAINERS = {
    *("img", "imgs", "image", "images", "jpegimages", "photo", "photos"),
    *("pics", "pictures", "data", "datas", "dataset", "dcim", "all"),
}
XML_DECLARATION = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([^"']*)""")


def shared_start(*paths: Sequence[str]) -> int:
    """How many leading parts they all have in common."""
    columns = zip(*paths, strict=False)
    return sum(1 for _ in takewhile(lambda parts: len(set(parts)) == 1, columns))


def closeness(first: PurePosixPath, second: PurePosixPath) -> int:
    """How many leading folders two files share."""
    return shared_start(first.parent.parts, second.parent.parts)


def frame_of(width: Any, height: Any) -> Frame | None:
    frame = float(width or 0), float(height or 0)
    return frame if min(frame) > 0 else None


class Contents:
    def __init__(self, photos: Files, others: Files, reading: Reading) -> None:
        self.photos, self.others, self.reading = photos, others, reading
        self.listing = Listing()
        self.used: set[PurePosixPath] = set()
        self.problems: dict[PurePosixPath, str] = {}  # why a reader passed over a file
        self._by_name: dict[str, list[PurePosixPath]] = defaultdict(list)
        self._by_stem: dict[str, list[PurePosixPath]] = defaultdict(list)
        for photo in photos:
            self._by_name[photo.name.casefold()].append(photo)
            self._by_stem[photo.stem.casefold()].append(photo)

    def unused(self, *suffixes: str) -> list[PurePosixPath]:
        names = (name for name in self.others if name not in self.used)
        return [name for name in names if not suffixes or name.suffix.lower() in suffixes]

    def note(self, text: str) -> None:
        if text not in self.listing.notes:
            self.listing.notes.append(text)

    def bytes(self, name: PurePosixPath) -> bytes:
        if size_of(self.others[name]) > MAX_TABLE_BYTES:
            raise LabError(f"{name} is over the limit of {MAX_TABLE_BYTES // 2**20} MB for labels.")
        return self.others[name].read_bytes()

    def text(self, name: PurePosixPath) -> str:
        return as_text(self.bytes(name), name, self.reading.encoding)

    def lines(self, name: PurePosixPath) -> list[str]:
        return [line.strip() for line in self.text(name).splitlines() if line.strip()]

    def json(self, name: PurePosixPath) -> Any:
        try:
            return json.loads(self.text(name))
        except ValueError as error:
            self.problems[name] = f"it is not valid JSON ({error})"
            return None

    def xml(self, name: PurePosixPath) -> Element | None:
        """Decoded here, since Python's parser knows no encoding of several bytes."""
        content, encoding = self.bytes(name), self.reading.encoding
        try:
            if not encoding and (declared := XML_DECLARATION.match(content)):
                encoding = check_encoding(declared[1].decode(errors="replace"))
        except ValueError as error:
            raise LabError(f"{name}: {error}. Name the right one with --encoding.") from None
        try:
            return ElementTree.fromstring(as_text(content, name, encoding))
        except (SyntaxError, ValueError) as error:
            self.problems[name] = f"it is not valid XML ({error})"
            return None

    @contextmanager
    def skipping(self, place: object) -> Iterator[None]:
        """A malformed mark costs only itself."""
        try:
            yield
        except MALFORMED as error:
            reason = f"{error} is missing" if isinstance(error, KeyError) else error
            self.listing.set_aside[str(place)] = f"unreadable annotation ({reason})"

    def matches(self, written: str, near: PurePosixPath) -> list[PurePosixPath]:
        """The photos that a label file may mean, however it spells the path.

        The best fits have most folders in common with the written path, then with `near`.
        """
        path = unicodedata.normalize("NFC", written).strip().casefold().replace("\\", "/")
        *written_folders, file = path.split("/")
        found = self._by_name.get(file) or self._by_stem.get(file, [])
        if len(found) < 2:
            return found

        def fit(photo: PurePosixPath) -> tuple[int, int, int, bool, bool]:
            folders = [part.casefold() for part in photo.parent.parts]
            tail = shared_start(folders[::-1], written_folders[::-1])
            shared = len(set(photo.parent.parts) & set(near.parent.parts))
            same_part = split_in_name(near) in {split_named(part) for part in folders} - {""}
            return (
                tail,
                closeness(photo, near),
                shared,
                same_part,
                bool(CONTAINERS & set(folders[-1:])),
            )

        best = max(map(fit, found))
        return [photo for photo in found if fit(photo) == best]

    def photo(self, written: str, near: PurePosixPath) -> PurePosixPath | None:
        """The one match, or None with the reason noted."""
        found = self.matches(written, near)
        if len(found) == 1:
            return found[0]
        problem = f"{len(found)} photos have that name" if found else "there is no such photo"
        self.listing.set_aside[written] = f"listed in {near.name}, but {problem}"
        return None

    def photo_beside(self, file: PurePosixPath, written: str = "") -> PurePosixPath | None:
        """For one label file a photo. They get renamed in pairs, and the name inside goes stale."""
        found = self.matches(file.stem, file)
        if len(found) > 1 and len(named := set(found) & set(self.matches(written, file))) == 1:
            return named.pop()
        return self.photo(file.stem if found or not written else written, file)
