"""What each column of a label table means."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath

from lab.data.layouts.sheets import Sheet, key_of
from lab.errors import LabError

# Headers in order of preference, compared without case, spaces or punctuation.
HEADERS = {
    "label": (
        *("label", "labels", "class", "classname", "classlabel", "labelname", "defect"),
        *("defecttype", "defectclass", "category", "type", "classid", "target", "choice"),
    ),
    "specimen": ("group", "groupid", "specimen", "specimenid", "part", "partid", "serial", "tile"),
    "split": ("split", "set", "subset", "partition"),
    "is_validation": ("isvalid", "isval"),
    "origin": ("origin",),
    "runs": ("encodedpixels", "rle", "maskrle"),
}
BOX_HEADERS = {
    "corners": (
        ("xmin", "ymin", "xmax", "ymax"),
        ("x0", "y0", "x1", "y1"),
        ("x1", "y1", "x2", "y2"),
        ("left", "top", "right", "bottom"),
        ("xtl", "ytl", "xbr", "ybr"),
    ),
    "corner and size": (
        ("bboxx", "bboxy", "bboxwidth", "bboxheight"),
        *(
            (*corner, *size)
            for corner in (("x", "y"), ("xmin", "ymin"), ("left", "top"))
            for size in (("w", "h"), ("width", "height"))
        ),
    ),
    "centre and size": tuple(
        (*centre, *size)
        for centre in (("xcenter", "ycenter"), ("cx", "cy"), ("centerx", "centery"))
        for size in (("w", "h"), ("width", "height"))
    ),
}
FRAME_HEADERS = (("imagewidth", "imageheight"), ("imgwidth", "imgheight"), ("width", "height"))
PLACE_HEADER = re.compile(
    r"bbox.*|box(es)?|boundingbox|[xy](min|max|[012])|polygon|points|regionshape.*"
)
# Columns that say how a photo was taken, not what it shows.
METADATA = re.compile(
    r"(image|img|file)?(id|no|width|height|size|path|name|url|hash|md5|sha\d*)|camera.*|.*date.*"
    r"|.*time.*|exposure.*|iso|operator|author|photographer|licen[cs]e|source|site|location|line"
    r"|shift|lat.*|lon.*|notes?|comments?|remarks?"
)
# The lab's own manifest and predictions, in which a cell is exactly one name.
OWN_TABLES = ({"path", "label", "origin", "source"}, {"path", "label", "confidence", "status"})
TICKS = dict.fromkeys(("true", "yes", "x"), True) | dict.fromkeys(("", "false", "no"), False)
MEANS_SOUND = re.compile(r"(is)?(ok|good|pass(ed)?|normal|valid|nodefect.*)")
THOUSANDS = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")


def plain_number(cell: str) -> str:
    return "".join(unicodedata.normalize("NFKC", cell).split())


def tick(cell: str) -> bool | None:
    """None for a cell that is neither a yes nor a no."""
    try:
        return {0.0: False, 1.0: True}.get(float(plain_number(cell).replace(",", ".")))
    except ValueError:
        return TICKS.get(cell.casefold())


def decimal_mark(cells: list[str], name: PurePosixPath) -> str:
    """1,200 may be 1200 or 1.2. The table's other numbers tell which."""
    numbers = list(map(plain_number, cells))
    unclear = [match for match in map(THOUSANDS.fullmatch, numbers) if match]
    last_marks = (
        re.search(r"([.,])\d+(e.*)?$", n, re.I) for n in numbers if not THOUSANDS.fullmatch(n)
    )
    marks = Counter(match[1] for match in last_marks if match)
    if marks:
        return marks.most_common(1)[0][0]
    are_few = 2 * len(unclear) < len(numbers)  # else they are all written to three decimals
    if unclear and (are_few or unclear[0][1] == ","):
        raise LabError(
            f"In {name}, {unclear[0][0]} may be thousands or a decimal. "
            "Save it without thousands separators."
        )
    return "."


@dataclass(frozen=True)
class Roles:
    single: dict[str, int]  # by the keys of HEADERS
    box_kind: str  # a key of BOX_HEADERS, or ""
    box: list[int]
    frame: list[int]
    ticked: list[int]  # one 0/1 column a class
    spare: list[int]  # filled, but of no known use
    is_ours: bool

    @property
    def gives_marks(self) -> bool:
        return bool(self.ticked or self.box or self.single.keys() & {"label", "runs"})


def find_roles(sheet: Sheet, name: PurePosixPath) -> Roles:
    keys = [key_of(cell) if n != sheet.file_column else "" for n, cell in enumerate(sheet.header)]
    single = {}
    for role, choices in HEADERS.items():
        if key := next((choice for choice in choices if choice in keys), None):
            if keys.count(key) > 1:
                raise LabError(f"{name} has two columns headed '{key}'. Rename or remove one.")
            single[role] = keys.index(key)

    def columns_of(choices: tuple[tuple[str, ...], ...], taken: list[int]) -> list[int]:
        present = (
            [keys.index(key) for key in choice] for choice in choices if set(choice) <= set(keys)
        )
        return next((columns for columns in present if not set(columns) & set(taken)), [])

    boxes = ((kind, columns_of(choices, [])) for kind, choices in BOX_HEADERS.items())
    box_kind, box = next(((kind, columns) for kind, columns in boxes if columns), ("", []))
    if not box and (unclear := next(filter(PLACE_HEADER.fullmatch, keys), None)):
        raise LabError(
            f"{name} gives places under '{sheet.header[keys.index(unclear)]}', but not how. "
            "Give each box in four columns headed xmin, ymin, xmax and ymax."
        )
    frame = columns_of(FRAME_HEADERS, box)
    ticked = [] if box else _one_hot_columns(sheet, single)
    taken = {sheet.file_column, *single.values(), *box, *ticked}
    spare = [n for n in range(len(keys)) if n not in taken and any(row[n] for row in sheet.body)]
    is_ours = any(own <= set(map(key_of, sheet.header)) for own in OWN_TABLES)
    return Roles(single, box_kind, box, frame, ticked, spare, is_ours)


def _one_hot_columns(sheet: Sheet, single: dict[str, int]) -> list[int]:
    """Columns of ticks, if they are what labels this table."""
    taken = {sheet.file_column, *(column for role, column in single.items() if role != "label")}
    columns = [n for n, title in enumerate(sheet.header) if title and n not in taken]
    ticked = [n for n in columns if _is_ticks([row[n] for row in sheet.body])]
    # A class may well be called "defect", but a column called "label" is the label.
    labelled = "label" in single and (
        single["label"] not in ticked or key_of(sheet.header[single["label"]]) != "defect"
    )
    has_ticks = any(row[n] for n in ticked for row in sheet.body)
    if len(ticked) == 1:  # Alone, it is a class only if its header could name a defect.
        key = key_of(sheet.header[ticked[0]])
        labelled = "label" in single or len(columns) > 1 or bool(MEANS_SOUND.fullmatch(key))
    return ticked if has_ticks and not labelled else []


def _is_ticks(cells: list[str]) -> bool:
    """A stray n/a costs its row, not the whole class. Other numbers make it no such column."""
    odd = [cell for cell in cells if tick(cell) is None]
    return 3 * len(odd) < len(cells) and not any(plain_number(cell).isdecimal() for cell in odd)
