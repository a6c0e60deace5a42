"""Classes from a label table, CSV or xlsx, as spreadsheets save it."""

import csv
import io
import re
import unicodedata
import zipfile
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

from lab.data.decode import SUFFIXES
from lab.data.layouts.folders import telling_folders
from lab.data.layouts.listing import (
    Entry,
    Listing,
    PhotoIndex,
    read_bytes,
    read_text,
    split_named,
    split_of,
)
from lab.data.sources import Files
from lab.errors import LabError
from lab.spreadsheet import unguarded

Rows = list[list[str]]
TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx"}
# Headers in order of preference, compared without case, spaces or punctuation.
HEADERS = {
    "label": (
        *("label", "labels", "class", "classname", "classlabel", "defect", "defecttype"),
        *("defectclass", "category", "type", "classid", "target"),
    ),
    "specimen": ("group", "groupid", "specimen", "specimenid", "part", "partid", "serial", "tile"),
    "split": ("split", "set", "subset", "partition"),
    "origin": ("origin",),
}
# The lab's own manifest and predictions, in which a cell is exactly one name.
OWN_TABLES = ({"path", "label", "origin", "source"}, {"path", "label", "confidence", "status"})
TICKS = {"1": True, "1.0": True, "1,0": True, "true": True, "yes": True, "x": True} | dict.fromkeys(
    ("", "0", "0.0", "0,0", "false", "no"), False
)


class NoLabelsError(LabError):
    """The table is about something else, so another layout may apply."""


def read_tables(photos: Files, tables: Files, required: bool) -> Listing | None:
    """A `required` table was named by the user; one found among the photos may be unrelated."""
    index, listing = PhotoIndex(photos), Listing("")
    rows: dict[PurePosixPath, list[Entry]] = defaultdict(list)
    used = []
    # A column under an unknown header does not outrank class folders.
    may_guess = required or len({telling_folders(photo) for photo in photos}) < 2
    for name, path in tables.items():
        try:
            for entry in _read_table(name, path, index, listing, may_guess):
                rows[entry.name].append(entry)
            used.append(str(name))
        except NoLabelsError:
            if required:
                raise
    for photo, entries in rows.items():
        if len(labels := sorted({entry.label for entry in entries})) > 1:
            listing.set_aside[str(photo)] = f"several labels: {', '.join(labels)}"
        elif len({entry.split for entry in entries}) > 1:
            listing.set_aside[str(photo)] = "listed in several splits"
        else:
            listing.entries.append(entries[0])
    listing.description = f"labels in {', '.join(used)}"
    return listing if used else None


def _readings(name: PurePosixPath, path: Path) -> list[Rows]:
    """Each sheet of a workbook, or a text file under each separator."""
    try:
        if name.suffix.lower() == ".xlsx":
            from openpyxl import load_workbook

            book = load_workbook(io.BytesIO(read_bytes(path, name)), read_only=True, data_only=True)
            return [[list(map(_cell, row)) for row in sheet.values] for sheet in book.worksheets]
        text = read_text(path, name)
        readers = (
            csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True)
            for mark in ",;\t|"
        )
        return [[list(map(_cell, row)) for row in reader] for reader in readers]
    except (csv.Error, zipfile.BadZipFile, KeyError) as error:
        raise NoLabelsError(f"{name} is not a readable CSV or xlsx table.") from error


def _cell(value: object) -> str:
    return "" if value is None else unicodedata.normalize("NFC", str(value).strip())


def _locate(name: PurePosixPath, path: Path, index: PhotoIndex) -> tuple[Rows, int]:
    """The reading and the column in which most cells name a photo."""

    def score(rows: Rows) -> tuple[tuple[int, int], int]:
        hits: Counter[int] = Counter()
        for row in (row for row in rows[:500] if len(row) > 1):
            for column, cell in enumerate(row):
                if cell and index.matches(cell, name):  # A full name outranks a row number.
                    hits[column] += 1 + (PurePosixPath(cell).suffix.lower() in SUFFIXES)
        column, count = hits.most_common(1)[0] if hits else (0, 0)
        return (count, max(map(len, rows), default=0)), column

    readings = [[row for row in rows if any(row)] for rows in _readings(name, path)]
    ((hits, _), column), rows = max(((score(rows), rows) for rows in readings), key=lambda s: s[0])
    if not hits:
        raise NoLabelsError(f"No column of {name} holds the file names of these photos.")
    width = max(map(len, rows))
    return [row + [""] * (width - len(row)) for row in rows], column


def _key(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())


def _read_table(
    name: PurePosixPath, path: Path, index: PhotoIndex, listing: Listing, may_guess: bool
) -> list[Entry]:
    rows, file_column = _locate(name, path, index)
    start = next(
        n
        for n, row in enumerate(rows)
        if index.matches(cell := row[file_column], name) or Path(cell).suffix.lower() in SUFFIXES
    )
    # Titles stand above the header and notes may stand below it; both fill fewer cells.
    above = [row for row in rows[:start] if sum(map(bool, row)) > 1]
    titled = [row for row in above if set(map(_key, row)) & set(HEADERS["label"])]
    header = max(
        reversed(titled or above), key=lambda row: sum(map(bool, row)), default=[""] * len(rows[0])
    )
    body = [row for row in rows[start:] if row[file_column] and row != header]
    roles = _roles(header, file_column, name)
    spare = [
        column
        for column in range(len(header))
        if column not in (file_column, *roles.values()) and any(row[column] for row in body)
    ]
    named = [row for row in body if index.matches(row[file_column], name)]
    ticked = _one_hot_columns(header, named, file_column, roles)
    if not ticked and "label" not in roles:
        if (
            not may_guess
            or len(spare) != 1
            or len({row[spare[0]] for row in body}) == len(body) > 3
        ):
            raise NoLabelsError(f"{name} has no clear label column. Give it the header 'label'.")
        roles["label"] = spare[0]

    is_ours = any(own <= set(map(_key, header)) for own in OWN_TABLES)
    entries = []
    for row in body:
        if not (photo := index.find(row[file_column], name, listing)):
            continue
        cells = defaultdict(str, {role: row[column] for role, column in roles.items()})
        if "origin" in roles and "source" in map(_key, header) and cells["origin"] != "real":
            listing.set_aside[str(photo)] = "synthetic, says the manifest"
            continue
        unknown_split = cells["split"] and not split_named(cells["split"])
        if unknown_split and _key(header[roles["split"]]) == "split":
            raise LabError(
                f"{name} gives {photo.name} the split '{cells['split']}'. Use train, val or test."
            )
        split = split_named(cells["split"]) or split_of(photo) or split_named(name.stem)
        if ticked:
            labels = [header[column] for column in ticked if TICKS[row[column].casefold()]]
        elif is_ours:
            labels = [unguarded(cells["label"])]
        else:
            labels = [" ".join(label.split()) for label in re.split(r"[;|]", cells["label"])]
        entries += [Entry(photo, label, split, cells["specimen"]) for label in labels if label]
    return entries


def _roles(header: list[str], file_column: int, name: PurePosixPath) -> dict[str, int]:
    keys = [_key(cell) if column != file_column else "" for column, cell in enumerate(header)]
    roles = {}
    for role, choices in HEADERS.items():
        if key := next((choice for choice in choices if choice in keys), None):
            if keys.count(key) > 1:
                raise LabError(f"{name} has two columns headed '{key}'. Rename or remove one.")
            roles[role] = keys.index(key)
    return roles


def _one_hot_columns(
    header: list[str], body: Rows, file_column: int, roles: dict[str, int]
) -> list[int]:
    """Columns of ticks, if they are what labels this table."""
    taken = {file_column, *(column for role, column in roles.items() if role != "label")}
    columns = [column for column, title in enumerate(header) if title and column not in taken]
    ticked = [c for c in columns if all(row[c].casefold() in TICKS for row in body)]
    # A class may well be called "defect", but a column called "label" is the label.
    labelled = "label" in roles and (
        roles["label"] not in ticked or _key(header[roles["label"]]) != "defect"
    )
    return ticked if len(ticked) > 1 and not labelled else []
