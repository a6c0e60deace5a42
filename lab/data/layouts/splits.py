"""The user's own split, wherever a format puts it."""

import re
from pathlib import PurePosixPath

from lab.data.layouts.contents import Contents
from lab.data.layouts.listing import Entry, split_in_name, split_named
from lab.data.layouts.names import NameFiles, Names

Parts = dict[PurePosixPath, str]


def held_out_first(*parts: str) -> str:
    """A file called train.csv may well list all the photos; none called val does."""
    return next((part for part in parts if part in ("val", "test")), "train" if any(parts) else "")


def split_of(entry: Entry) -> str:
    """By the innermost folder that names a part, and is not the photo's class."""
    folders = list(entry.name.parent.parts)[::-1]
    if entry.label in folders:
        folders.remove(entry.label)
    return next(filter(None, map(split_named, folders)), "")


def listed_splits(contents: Contents, name_files: NameFiles) -> Parts:
    """From lists such as ImageSets/Main/val.txt, and from the folders that a data.yaml names."""
    parts: Parts = {}
    settings = [names for names in name_files.all if names.settings]
    places = [(names, part, place) for names in settings for part, place in _places(names)]
    lists = {place.name: part for _, part, place in places if place.suffix == ".txt"}
    for name in contents.unused(".txt"):
        if "ImageSets" in name.parts and not split_named(name.stem):  # one class's own list
            contents.used.add(name)
            contents.listing.set_aside[str(name)] = "it repeats the split"
        elif part := lists.get(name.name) or split_in_name(name):
            matches = [contents.matches(line, name) for line in contents.lines(name)]
            if 2 * sum(map(bool, matches)) >= len(matches) or "ImageSets" in name.parts:
                contents.used.add(name)
                for photo in (photo for found in matches for photo in found):
                    parts[photo] = held_out_first(parts.get(photo, ""), part)
    for names, part, place in places:
        for photo in contents.photos:
            is_inside = f"/{place}/" in f"/{photo}" and photo.is_relative_to(names.file.parent)
            if is_inside and not any(map(split_named, photo.parent.parts)):
                parts.setdefault(photo, part)
    return parts


def _places(names: Names) -> list[tuple[str, PurePosixPath]]:
    """Those that one part alone has: many a data.yaml gives one folder for all three."""
    found = []
    for key, value in names.settings.items():
        for written in (value if isinstance(value, list) else [value]) if split_named(key) else ():
            path = re.sub(r"^(\.*/)+", "", str(written).replace("\\", "/"))
            found.append((split_named(key), PurePosixPath(path)))
    return [(part, place) for part, place in found if [p for _, p in found].count(place) == 1]
