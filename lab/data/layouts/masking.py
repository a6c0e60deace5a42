"""Put masks and classes together: a mask gives the place, and says when there is no defect."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from lab.data.layouts.contents import Contents
from lab.data.layouts.folders import Folders
from lab.data.layouts.listing import NO_DEFECT, UNNAMED, Entry
from lab.data.layouts.masks import Mask, draw_masks
from lab.data.layouts.names import NameFiles
from lab.wording import counted

VOID = 255  # the rim that Pascal VOC draws around each object
LABEL_MAP_LINE = re.compile(r"([^:#]+):(\d+),(\d+),(\d+)(:.*)?")  # CVAT's labelmap.txt


def by_photo(masks: list[Mask]) -> dict[PurePosixPath, list[Mask]]:
    grouped = defaultdict(list)
    for mask in masks:
        grouped[mask.photo].append(mask)
    return grouped


def with_masks(entries: list[Entry], masks: list[Mask], contents: Contents) -> list[Entry]:
    """For photos that have their classes. A class whose masks are all empty is the good one."""
    masks_of = by_photo(masks)
    marked = {photo for photo, own in masks_of.items() if any(mask.tones for mask in own)}
    defects = {entry.label for entry in entries if entry.name in marked}
    empty = [entry for entry in entries if entry.name in masks_of and entry.name not in marked]
    if len(clean := {entry.label for entry in empty} - defects - {NO_DEFECT}) == 1:
        contents.listing.good = clean.pop()
    if unplaced := sum(entry.label in defects for entry in empty):
        contents.note(
            f"The mask is empty for {counted(unplaced, 'photo')} of a defect class. "
            "The class stands, with no place."
        )
    return [
        replace(entry, region=partial(draw_masks, masks_of[entry.name], None))
        if entry.name in marked and not entry.has_place and entry.label != NO_DEFECT
        else entry
        for entry in entries
    ]


def from_masks_alone(masks: list[Mask], contents: Contents, name_files: NameFiles) -> list[Entry]:
    """The classes are the masks' own folders, or their tones, or else defect and good."""
    folders = Folders(mask.name for mask in masks)
    photo_folders = {part for mask in masks for part in mask.photo.parent.parts}
    named = {
        mask.name: mask.name.parent.name
        for mask in masks
        if folders.tell_photos_apart and mask.name.parent.name not in photo_folders
    }
    tones = set().union(*(mask.tones for mask in masks if not mask.is_soft))
    names = _tone_names(masks[0].name, contents, name_files)
    if len(tones) > 1 and max(tones - {VOID}) < 100:
        tones -= {VOID}
    by_tone = (
        not named
        and not any(mask.is_soft for mask in masks)
        and (len(tones) > 1 or tones <= names.keys())
    )
    entries = []
    for photo, own in by_photo(masks).items():
        marks = []
        for mask in (mask for mask in own if mask.tones):
            labels: dict[int | None, str] = {None: named.get(mask.name, UNNAMED)}
            if by_tone:
                labels = {t: names.get(t, _tone_name(t)) for t in sorted(mask.tones & tones)}
            marks += [
                Entry(photo, label, region=partial(draw_masks, [mask], tone))
                for tone, label in labels.items()
            ]
        entries += marks or [Entry(photo, NO_DEFECT)]
    return entries


def _tone_name(tone: int) -> str:
    return str(tone) if tone < 256 else f"#{tone:06x}"


def _tone_names(near: PurePosixPath, contents: Contents, name_files: NameFiles) -> dict[int, str]:
    for name in (name for name in contents.unused(".txt") if name.stem == "labelmap"):
        contents.used.add(name)
        found = list(filter(None, map(LABEL_MAP_LINE.fullmatch, contents.lines(name))))
        colours = {int(m[2]) << 16 | int(m[3]) << 8 | int(m[4]): m[1] for m in found}
        return colours | {number: match[1] for number, match in enumerate(found)}
    for name in (name for name in contents.unused(".csv") if name.stem == "_classes"):  # Roboflow's
        contents.used.update(other for other in contents.others if other.name == name.name)
        pairs = (line.partition(",")[::2] for line in contents.lines(name)[1:])
        return {int(tone): label.strip() for tone, label in pairs if tone.isdecimal()}
    names = name_files.nearest(near, set())
    if not names:
        return {}
    starts_with_background = "back" in names.by_number.get(0, "back").casefold()
    shift = 0 if starts_with_background else 1
    return {number + shift: label for number, label in names.by_number.items()}
