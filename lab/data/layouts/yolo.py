"""YOLO: a text file for each photo, with boxes, oriented boxes, outlines or poses."""

from collections.abc import Iterator
from functools import cache

from lab.data.layouts import regions
from lab.data.layouts.contents import Contents
from lab.data.layouts.listing import FRACTIONS, NO_DEFECT, Entry
from lab.data.layouts.names import NameFiles, Names
from lab.data.record import Box

EXPECTED = "expected a class number and at least four fractions of the photo's size"


def read_yolo(contents: Contents, name_files: NameFiles) -> Iterator[Entry]:
    listed = {names.file for names in name_files.all}
    texts = [name for name in contents.unused(".txt") if name not in listed]
    folders = {name.parent for name in texts if contents.matches(name.stem, name)}
    files = {name: contents.lines(name) for name in texts if name.parent in folders}
    files = {name: lines for name, lines in files.items() if not lines or any(map(_is_yolo, lines))}
    if not any(files.values()) and not listed:
        return
    names_for = cache(lambda folder: name_files.nearest(folder / "any.txt", folders))
    for name, lines in files.items():
        contents.used.add(name)
        if not (photo := contents.photo_beside(name)):
            continue
        names = names_for(name.parent)
        if not names:
            contents.note("No data.yaml or classes.txt names the classes, so they are numbers.")
        for number, line in enumerate(lines, 1):
            with contents.skipping(f"{name}, line {number}"):
                if not _is_yolo(line):
                    raise ValueError(EXPECTED)
                category, *values = map(float, line.split())
                place = _place(values, bool(names and "kpt_shape" in names.settings))
                yield Entry(photo, _label(int(category), names), *place, FRACTIONS, told_by=name)
        if not lines:
            yield Entry(photo, NO_DEFECT, told_by=name)


def _is_yolo(line: str) -> bool:
    try:
        category, *values = map(float, line.split())
    except ValueError:
        return False
    return category.is_integer() and category >= 0 and len(values) >= 4 and max(values) <= 2


def _label(number: int, names: Names | None) -> str:
    if names and number not in names.by_number:
        raise ValueError(f"{names.file.name} names no class {number}")
    return names.by_number[number] if names else str(number)


def _place(values: list[float], is_pose: bool) -> tuple[Box, regions.Region | None]:
    """Centre and size, perhaps with keypoints after them; or corners. A confidence may follow."""
    has_visibilities = len(values) % 3 == 1 and 2 in values[6::3]  # No fraction is 2.
    if len(values) < 6 or is_pose or has_visibilities:
        x, y, width, height = values[:4]
        return regions.bounds([x - width / 2, y - height / 2, x + width / 2, y + height / 2]), None
    return regions.outline(regions.points_of(values[: len(values) // 2 * 2]))
