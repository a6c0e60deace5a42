"""CSV in which a spreadsheet runs no user's text as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import DataFrame

PATH_COLUMNS = ("path", "source")
# Apostrophes of the user's own count too, so that `unguarded` can take off exactly one.
FORMULA = re.compile(r"'*[=+\-@\t\r]")


def guarded(value: Any, column: str = "") -> Any:
    """A path gets `./`, with which it still opens; other text gets an apostrophe."""
    if not isinstance(value, str) or not FORMULA.match(value):
        return value
    return f"./{value}" if column in PATH_COLUMNS else f"'{value}"


def unguarded(cell: str) -> str:
    return cell.removeprefix("'") if FORMULA.match(cell) else cell


def csv_bytes(rows: Iterable[Mapping[str, Any]], columns: Iterable[str]) -> bytes:
    text, header = io.StringIO(), list(columns)
    writer = csv.writer(text)
    writer.writerow(map(guarded, header))
    writer.writerows([guarded(row.get(column), column) for column in header] for row in rows)
    content = text.getvalue()
    # Excel needs the byte-order mark to read anything beyond ASCII.
    return content.encode("ascii" if content.isascii() else "utf-8-sig")


def table_bytes(table: "DataFrame") -> bytes:
    values = table.round(5).astype(object).where(table.notna(), None)
    return csv_bytes(values.to_dict("records"), table.columns)
