"""A CSV, text or xlsx file as rows of cells, however a spreadsheet saved it."""

import csv
import io
import re
import unicodedata
import zipfile
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath

from lab.data.decode import SUFFIXES
from lab.data.layouts.contents import Contents
from lab.data.limits import MAX_TABLE_BYTES

Rows = list[list[str]]
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".txt")
PHOTO_SUFFIX = rf"(?i:{'|'.join(map(re.escape, sorted(SUFFIXES)))})"
PATH_FIRST = re.compile(rf"(.+?{PHOTO_SUFFIX})\s+(.+)")
WITH_CLASS = re.compile(rf"(.+{PHOTO_SUFFIX})_(\w+)")  # Severstal's ImageId_ClassId

csv.field_size_limit(MAX_TABLE_BYTES)  # A run-length mask can fill megabytes.


@dataclass(frozen=True)
class Sheet:
    header: list[str]  # empty cells where there is none
    body: Rows
    file_column: int


def key_of(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())


def read_sheets(name: PurePosixPath, contents: Contents, label_headers: set[str]) -> list[Sheet]:
    """Each sheet of a workbook that names photos, or a text file under its best separator."""
    try:
        is_workbook = name.suffix.lower() in (".xlsx", ".xlsm")
        readings = _worksheets(name, contents) if is_workbook else _separated(contents.text(name))
    except (csv.Error, zipfile.BadZipFile, KeyError, ValueError):
        contents.problems[name] = "it is not a readable CSV or xlsx table"
        return []
    tables = [_with_class_column([row for row in rows if any(row)]) for rows in readings]
    scored = [(*_file_column(rows, name, contents), rows) for rows in tables]
    found = [(hits, column, rows) for hits, column, rows in scored if hits]
    if not found:
        contents.problems[name] = "none of its columns holds the file names of these photos"
    elif not is_workbook:
        found = [max(found, key=lambda reading: reading[0])]
    return [_sheet(rows, column, name, contents, label_headers) for _, column, rows in found]


def _worksheets(name: PurePosixPath, contents: Contents) -> list[Rows]:
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(contents.bytes(name)), read_only=True, data_only=True)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs write a wrong one, which would cut the table.
    return [[list(map(_cell, row)) for row in sheet.values] for sheet in book.worksheets]


def _separated(text: str) -> list[Rows]:
    readers = (
        csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True)
        for mark in ",;\t|"
    )
    readings = [[list(map(_cell, row)) for row in reader] for reader in readers]
    return [*readings, [list(map(_cell, row)) for row in _by_spaces(text.splitlines())]]


def _by_spaces(lines: list[str]) -> Rows:
    """Paths and class names may hold spaces too, unless a header shows more than two columns."""
    first = next((line for line in lines if line.strip()), "")
    has_columns = not re.search(PHOTO_SUFFIX, first) and len(first.split()) > 2
    pairs = (None if has_columns else PATH_FIRST.fullmatch(line.strip()) for line in lines)
    return [
        list(pair.groups()) if pair else line.split()
        for pair, line in zip(pairs, lines, strict=True)
    ]


def _cell(value: object) -> str:
    return "" if value is None else unicodedata.normalize("NFC", str(value).strip())


def _with_class_column(rows: Rows) -> Rows:
    """Take apart a column of cells such as `a.jpg_3`."""
    for start, row in enumerate(rows[:20]):
        if "imageidclassid" in (keys := list(map(key_of, row))):
            at, parted = keys.index("imageidclassid"), []
            for cells in rows[start + 1 :]:
                if len(cells) > at and (both := WITH_CLASS.fullmatch(cells[at])):
                    parted.append([*cells[:at], *both.groups(), *cells[at + 1 :]])
            return [[*row[:at], "ImageId", "ClassId", *row[at + 1 :]], *parted]
    return rows


def _file_column(rows: Rows, name: PurePosixPath, contents: Contents) -> tuple[int, int]:
    """The column in which most cells name a photo, and its score."""
    hits: Counter[int] = Counter()
    for row in (row for row in rows[:: 1 + len(rows) // 5000] if len(row) > 1):
        for column, cell in enumerate(row):
            if cell and contents.matches(cell[:1000], name):  # A full name outranks a number.
                hits[column] += 1 + 10 * (PurePosixPath(cell).suffix.lower() in SUFFIXES)
    column, count = hits.most_common(1)[0] if hits else (0, 0)
    return count, column


def _sheet(
    rows: Rows, file_column: int, name: PurePosixPath, contents: Contents, label_headers: set[str]
) -> Sheet:
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    start = next(
        number
        for number, row in enumerate(rows)
        if contents.matches(cell := row[file_column], name)
        or PurePosixPath(cell).suffix.lower() in SUFFIXES
    )
    # Titles stand above the header and notes may stand below it; both fill fewer cells.
    above = [row for row in rows[:start] if sum(map(bool, row)) > 1]
    titled = [row for row in above if set(map(key_of, row)) & label_headers]
    header = max(
        reversed(titled or above), key=lambda row: sum(map(bool, row)), default=[""] * width
    )
    body = [row for row in rows[start:] if row[file_column] and row != header]
    return Sheet(header, body, file_column)
