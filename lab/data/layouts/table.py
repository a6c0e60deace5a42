"""Label tables: a class or a 0/1 column for each class, with boxes or run-length masks."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from lab.data.layouts import regions
from lab.data.layouts.columns import (
    HEADERS,
    METADATA,
    Roles,
    decimal_mark,
    find_roles,
    plain_number,
    tick,
)
from lab.data.layouts.contents import Contents, frame_of
from lab.data.layouts.listing import (
    FRACTIONS,
    NO_DEFECT,
    SYNTHETIC,
    UNNAMED,
    Entry,
    split_in_name,
    split_named,
)
from lab.data.layouts.names import NameFiles
from lab.data.layouts.sheets import TABLE_SUFFIXES, Sheet, key_of, read_sheets
from lab.data.record import Box
from lab.errors import LabError
from lab.spreadsheet import unguarded

NO_LABEL_COLUMN = "it has no clear header such as 'label', or 'xmin' for a box"


def read_tables(contents: Contents, name_files: NameFiles, has_folders: bool) -> Iterator[Entry]:
    """An entry with an empty label gives only a split or a specimen."""
    listed = {names.file for names in name_files.all}
    for name in contents.unused(*TABLE_SUFFIXES):
        if name in listed or name.stem == "sample_submission":
            continue
        for sheet in read_sheets(name, contents, set(HEADERS["label"])):
            known = [row for row in sheet.body if contents.matches(row[sheet.file_column], name)]
            roles = find_roles(replace(sheet, body=known), name)
            if not roles.gives_marks and not _settle_label(
                sheet, roles, name, contents, has_folders
            ):
                continue
            contents.used.add(name)
            entries = list(_Table(sheet, roles, name, contents).entries())
            yield from _named(entries, name, name_files)


def _settle_label(
    sheet: Sheet, roles: Roles, name: PurePosixPath, contents: Contents, has_folders: bool
) -> bool:
    """Take a lone column of repeating values for the label. False if the table stays unused."""
    rows = sheet.body
    likely = [
        column
        for column in roles.spare
        if not METADATA.fullmatch(key_of(sheet.header[column]))
        and not len({row[column] for row in rows}) == len(rows) > 3
    ]
    is_one_name = all(not re.search(r"\d[\s,]+\d", row[n]) for n in likely for row in rows)
    if len(likely) == 1 and is_one_name and (any(sheet.header) or len(roles.spare) == 1):
        if not has_folders:
            roles.single["label"] = likely[0]
            return True
        folders = (contents.matches(row[sheet.file_column], name) for row in rows)
        pairs = {
            (found[0].parent.name, row[likely[0]])
            for found, row in zip(folders, rows, strict=True)
            if found
        }
        if len(pairs) == len(dict(pairs)) == len({label for _, label in pairs}):
            likely = []  # It only repeats the folders.
    if likely or (roles.spare and not any(sheet.header) and not has_folders):
        contents.problems[name] = NO_LABEL_COLUMN
        return False
    if roles.single.keys() & {"split", "is_validation", "specimen"}:
        return True
    contents.used.add(name)
    contents.listing.set_aside[str(name)] = "a table with no labels of its own"
    return False


def _named(entries: list[Entry], name: PurePosixPath, name_files: NameFiles) -> list[Entry]:
    """Class numbers take their names from a list, if it is plain that they start at 0 or 1."""
    labels = {entry.label for entry in entries} - {NO_DEFECT, ""}
    if not labels or not all(label.isdecimal() for label in labels):
        return entries
    if not (names := name_files.nearest(name, set())):
        return entries
    numbers = set(map(int, labels))
    shifts = [shift for shift in (0, 1) if {n - shift for n in numbers} <= names.by_number.keys()]
    if len(shifts) != 1 and not (shifts and min(names.by_number) > 0):
        raise LabError(
            f"It is not clear how the class numbers in {name} fit the names in {names.file}. "
            "Start each name's line with its number, as in `0 rust`."
        )
    renamed = {label: names.by_number[int(label) - shifts[0]] for label in labels}
    return [replace(entry, label=renamed.get(entry.label, entry.label)) for entry in entries]


class _Table:
    def __init__(self, sheet: Sheet, roles: Roles, name: PurePosixPath, contents: Contents) -> None:
        self.sheet, self.roles, self.name, self.contents = sheet, roles, name, contents
        self.writes_zeros = any(
            row[n] and tick(row[n]) is False for n in roles.ticked for row in sheet.body
        )
        self.cells = {self.cell(row, "label") for row in sheet.body}
        self.list_marks = r"[,\s]" if "labels" in map(key_of, sheet.header) else ","
        self.decimal = decimal_mark([row[n] for n in roles.box for row in sheet.body], name)

    def numbers(self, row: list[str], columns: list[int]) -> list[float]:
        thousands = "," if self.decimal == "." else "."
        cells = (plain_number(row[n]).replace(thousands, "") for n in columns if row[n])
        return [float(cell.replace(",", ".")) for cell in cells]

    def cell(self, row: list[str], role: str) -> str:
        return row[self.roles.single[role]] if role in self.roles.single else ""

    def entries(self) -> Iterator[Entry]:
        contents, listed = self.contents, set()
        for number, row in enumerate(self.sheet.body, 1):
            if not (photo := contents.photo(row[self.sheet.file_column], self.name)):
                continue
            listed.add(photo)
            if self.roles.is_ours and self.cell(row, "origin") not in ("", "real"):
                contents.listing.set_aside[str(photo)] = SYNTHETIC
                continue
            specimen = self.cell(row, "specimen")
            bare = Entry(photo, "", split=self._split(row), specimen=specimen, told_by=self.name)
            if self.roles.is_ours and "marks" in self.sheet.header:  # Other files hold them.
                if row[self.sheet.header.index("marks")] == "0":
                    contents.listing.good = unguarded(self.cell(row, "label"))
                yield bare
                continue
            with contents.skipping(f"{self.name}, row {number} ({photo.name})"):
                yield from self._marks(row, bare)
        if "runs" in self.roles.single:  # Such a table leaves out the photos with no defect.
            folders = {photo.parent for photo in listed}
            for photo in (p for p in contents.photos if p.parent in folders and p not in listed):
                contents.note(f"Photos that {self.name.name} does not list count as good.")
                yield Entry(photo, NO_DEFECT, told_by=self.name)

    def _split(self, row: list[str]) -> str:
        if "is_validation" in self.roles.single:
            return "val" if tick(self.cell(row, "is_validation")) else "train"
        written = self.cell(row, "split")
        if (
            written
            and not split_named(written)
            and key_of(self.sheet.header[self.roles.single["split"]]) == "split"
        ):
            raise LabError(
                f"{self.name} gives {row[self.sheet.file_column]} the split '{written}'. "
                "Use train, val or test."
            )
        return split_named(written) or split_in_name(self.name)

    def _marks(self, row: list[str], bare: Entry) -> list[Entry]:
        roles, labels = self.roles, self._labels(row)
        if "runs" in roles.single:
            if (runs := self.cell(row, "runs")) in ("", "-1", "nan", "NaN"):
                return [replace(bare, label=NO_DEFECT)]
            bare = replace(bare, region=regions.numbered_runs(runs))
        elif roles.box:
            values = self.numbers(row, roles.box)
            if not any(values):
                return [replace(bare, label=label) for label in labels or [NO_DEFECT]]
            size = self.numbers(row, roles.frame)
            frame = frame_of(*size) if len(size) == 2 else None
            are_fractions = max(values) <= 1.5 and not all(value.is_integer() for value in values)
            bare = replace(bare, box=self._box(values), frame=FRACTIONS if are_fractions else frame)
        return [
            replace(bare, label=label) for label in labels or [UNNAMED if bare.has_place else ""]
        ]

    def _labels(self, row: list[str]) -> list[str]:
        if ticked := self.roles.ticked:
            if odd := [row[n] for n in ticked if tick(row[n]) is None]:
                raise ValueError(f"'{odd[0]}' is neither 0 nor 1")
            is_unfinished = self.writes_zeros and not all(row[n] for n in ticked)
            labels = [self.sheet.header[n] for n in ticked if tick(row[n])]
            if labels == ["Unlabeled"]:  # Roboflow's word
                return []
            return labels or ([] if is_unfinished else [NO_DEFECT])
        written = self.cell(row, "label")
        if written.startswith(("[{", '{"')):
            raise LabError(f"{self.name} holds JSON in its label column. Export as JSON instead.")
        if self.roles.is_ours:
            return [unguarded(written)] if written else []
        parts = [part.strip() for part in re.split(self.list_marks, written) if part.strip()]
        if len(parts) > 1 and set(parts) <= self.cells:  # Each is a class by itself, too.
            return parts
        return [" ".join(label.split()) for label in re.split(r"[;|]", written) if label.strip()]

    def _box(self, values: list[float]) -> Box:
        if len(values) < 4:
            raise ValueError("a coordinate is empty")
        first, second = np.reshape(values, (2, 2))
        if self.roles.box_kind == "corner and size":
            return regions.bounds([first, first + second])
        if self.roles.box_kind == "centre and size":
            return regions.bounds([first - second / 2, first + second / 2])
        return regions.bounds([first, second])
