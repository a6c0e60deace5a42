"""Classes told by folder names or by file-name prefixes."""

import re
from pathlib import PurePosixPath

from lab.data.layouts.listing import Entry, Listing, split_named, split_of
from lab.data.sources import Files
from lab.errors import LabError

CONTAINERS = {
    *("img", "imgs", "image", "images", "jpegimages", "photo", "photos"),
    *("pics", "pictures", "data", "datas", "dataset", "dcim"),
}
CAMERA_PREFIXES = {"img", "image", "dsc", "dscn", "dscf", "pxl", "photo", "p", "dji", "frame"}
# crack_012 or crack (3); crack12; crack_north-wall
PREFIX_PATTERNS = (r"(.+?)(?:[\s_.(-]+\d+\)?)+", r"(\D+)\d+", r"([^_]+)_.+")


def read_folders(photos: Files, class_level: int | None = None) -> Listing | None:
    """`class_level` counts from 1 among the folder levels that tell photos apart."""
    named = {name: telling_folders(name) for name in photos}
    folders = {parts for parts in named.values() if parts}
    if not folders:
        return None
    wrapper = _wrapper_depth(folders)
    below = {parts[wrapper:] for parts in folders} - {()}
    level = class_level - 1 if class_level else _class_level(below)
    entries = [
        Entry(name, parts[wrapper + level], split_of(name))
        for name, parts in named.items()
        if len(parts) > wrapper + level
    ]
    return Listing("one folder a class", entries) if entries else None


def telling_folders(name: PurePosixPath) -> tuple[str, ...]:
    parts = name.parent.parts
    return tuple(p for p in parts if p.casefold() not in CONTAINERS and not split_named(p))


def _wrapper_depth(folders: set[tuple[str, ...]]) -> int:
    """Leading folders that every photo shares; a lone folder is a class, not a wrapper."""
    depth = 0
    while len({parts[depth] for parts in folders if len(parts) > depth}) == 1:
        if all(len(parts) <= depth + 1 for parts in folders):
            break
        depth += 1
    return depth


def _class_level(folders: set[tuple[str, ...]]) -> int:
    """The top level, unless the same names recur under it, as in site 1/crack, site 2/crack."""
    pairs = {parts[:2] for parts in folders if len(parts) > 1}
    outer, inner = (sorted({pair[level] for pair in pairs}) for level in (0, 1))
    if len(inner) in (1, len(pairs)) or len(outer) < len({parts[0] for parts in folders}):
        return 0
    if _is_series(inner) and not _is_series(outer):
        return 0
    if _is_series(outer) and not _is_series(inner):
        return 1 + _class_level({parts[1:] for parts in folders if len(parts) > 1})
    raise LabError(
        f"The classes could be the folders {', '.join(outer[:3])} or the folders "
        f"{', '.join(inner[:3])} inside them. Set the class level (--class-level) to 1 or 2."
    )


def _is_series(names: list[str]) -> bool:
    return all(re.search(r"\d", name) for name in names) or len({name[:4] for name in names}) == 1


def read_prefixes(photos: Files) -> Listing | None:
    entries = []
    for name in photos:
        match = next(filter(None, (re.fullmatch(p, name.stem) for p in PREFIX_PATTERNS)), None)
        label = match[1].strip(" _-.") if match else ""
        if re.search(r"[^\W\d]", label) and label.casefold() not in CAMERA_PREFIXES:
            entries.append(Entry(name, label, split_of(name)))
    # Prefixes that hardly repeat are just names.
    if 2 <= len({entry.label for entry in entries}) <= 0.75 * len(entries):
        return Listing("the class starts each file name", entries)
    return None
