"""Read every label file of a source, whatever its format, and settle where they overlap."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from lab import progress
from lab.data.layouts.coco import is_coco, read_coco
from lab.data.layouts.contents import MALFORMED, Contents, closeness
from lab.data.layouts.cvat import is_cvat, read_cvat
from lab.data.layouts.label_studio import is_label_studio, read_label_studio
from lab.data.layouts.labelme import is_labelme, read_labelme
from lab.data.layouts.listing import NO_DEFECT, Entry
from lab.data.layouts.names import NameFiles
from lab.data.layouts.table import read_tables
from lab.data.layouts.voc import is_voc, read_voc
from lab.data.layouts.yolo import read_yolo
from lab.errors import LabError

ByPhoto = dict[PurePosixPath, list[Entry]]


@dataclass(frozen=True)
class Format:
    suffix: str
    recognises: Callable[[Any], bool]
    read: Callable[[Any, PurePosixPath, Contents], Iterator[Entry]]


DOCUMENTS = {
    "coco": Format(".json", is_coco, read_coco),
    "labelme": Format(".json", is_labelme, read_labelme),
    "label-studio": Format(".json", is_label_studio, read_label_studio),
    "cvat": Format(".xml", is_cvat, read_cvat),
    "voc": Format(".xml", is_voc, read_voc),
}
# Where two formats say the same of a photo, the earlier is used.
TITLES = {
    "coco": "COCO",
    "labelme": "LabelMe",
    "label-studio": "Label Studio",
    "cvat": "CVAT",
    "voc": "Pascal VOC",
    "yolo": "YOLO",
    "table": "a label table",
}


def read_label_files(
    contents: Contents, name_files: NameFiles, has_folders: bool
) -> dict[str, list[Entry]]:
    """By layout, in the order of TITLES."""
    layout = contents.reading.layout
    wanted = [name for name in TITLES if layout in ("auto", name)]
    found: dict[str, list[Entry]] = {name: [] for name in wanted}
    files = contents.unused(
        *{DOCUMENTS[name].suffix for name in wanted if name in DOCUMENTS} or [""]
    )
    for file in progress.track(files, len(files), "Reading labels"):
        _read_document(file, contents, found)
    if "yolo" in found:
        found["yolo"] += read_yolo(contents, name_files)
    if "table" in found:
        found["table"] += read_tables(contents, name_files, has_folders and layout == "auto")
    return {name: entries for name, entries in found.items() if entries}


def _read_document(file: PurePosixPath, contents: Contents, found: dict[str, list[Entry]]) -> None:
    suffix = file.suffix.lower()
    formats = {
        name: DOCUMENTS[name]
        for name in found
        if name in DOCUMENTS and DOCUMENTS[name].suffix == suffix
    }
    if (
        not formats
        or (document := contents.json(file) if suffix == ".json" else contents.xml(file)) is None
    ):
        return
    for name, kind in formats.items():
        if kind.recognises(document):
            try:
                found[name] += [
                    replace(entry, told_by=file) for entry in kind.read(document, file, contents)
                ]
                contents.used.add(file)
            except MALFORMED as error:
                contents.problems[file] = f"it is malformed {TITLES[name]} ({error!r})"
            return


def merged(found: dict[str, list[Entry]], contents: Contents) -> dict[str, list[Entry]]:
    """Each photo keeps the marks of one format. Formats that disagree stop the import."""
    kept: ByPhoto = {}
    used: dict[str, list[Entry]] = defaultdict(list)
    for layout, entries in found.items():
        for photo, own in _by_photo([entry for entry in entries if entry.label], contents).items():
            if photo not in kept:
                kept[photo] = own
                used[layout] += own
            elif _agree(kept[photo], own):
                contents.note(f"The {TITLES[layout].removeprefix('a ')} files repeat other labels.")
            else:
                raise LabError(
                    f"{kept[photo][0].told_by} and {own[0].told_by} label {photo.name} "
                    "differently. Choose the layout to use (--layout)."
                )
    return used


def _by_photo(entries: list[Entry], contents: Contents) -> ByPhoto:
    grouped: ByPhoto = defaultdict(list)
    for entry in entries:
        grouped[entry.name].append(entry)
    for photo, own in grouped.items():
        # A label file whose photo is missing may have found a namesake in another export.
        ranks = [closeness(photo, entry.told_by or photo) for entry in own]
        for entry, rank in zip(own, ranks, strict=True):
            if rank < max(ranks):
                contents.listing.set_aside[f"{entry.told_by}, {photo.name}"] = (
                    "a nearer file labels that photo"
                )
        nearest = [entry for entry, rank in zip(own, ranks, strict=True) if rank == max(ranks)]
        marks = [entry for entry in nearest if entry.label != NO_DEFECT] or nearest
        placed = [entry for entry in marks if entry.has_place] or marks
        if {entry.label for entry in marks} - {entry.label for entry in placed}:
            contents.note("Tags on a whole photo are passed over where it has marks with a place.")
        distinct = {(e.label, e.box or e.region): e for e in reversed(placed)}
        grouped[photo] = list(distinct.values())[::-1]
    return grouped


def _agree(first: list[Entry], second: list[Entry]) -> bool:
    """Class numbers agree with any names, and a class on a whole photo with any number of boxes."""
    ours, theirs = (Counter(entry.label for entry in entries) for entries in (first, second))
    if all(label.isdecimal() for label in theirs) and NO_DEFECT not in ours:
        return sorted(ours.values()) == sorted(theirs.values()) or not second[0].has_place
    return ours == theirs or (ours.keys() == theirs.keys() and not second[0].has_place)
