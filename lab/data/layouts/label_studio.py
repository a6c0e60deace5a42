"""Label Studio's JSON and JSON-MIN exports. Places are in percent of the photo's size."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

import numpy as np

from lab.data.decode import SUFFIXES
from lab.data.deep import check_size
from lab.data.layouts import regions
from lab.data.layouts.contents import Contents, frame_of
from lab.data.layouts.listing import NO_DEFECT, UNNAMED, Entry, Frame
from lab.data.record import Box

UPLOAD_PREFIX = re.compile(r"(?<=/)[0-9a-f]{8}-(?=[^/]*$)")
PERCENT: Frame = (100, 100)
Json = dict[str, Any]


def is_label_studio(document: Any) -> bool:
    tasks = document if isinstance(document, list) else [document]
    return any(
        isinstance(task, dict)
        and ({"data", "annotations"} <= task.keys() or "annotation_id" in task)
        for task in tasks
    )


def read_label_studio(document: Any, name: PurePosixPath, contents: Contents) -> Iterator[Entry]:
    for number, task in enumerate(document if isinstance(document, list) else [document], 1):
        with contents.skipping(f"{name}, task {number}"):
            values = _values(task, contents) if "data" in task else _minimal_values(task)
            if values is None or not (photo := _photo(task.get("data", task), name, contents)):
                continue
            for value in values:
                with contents.skipping(f"{name}, task {number}"):
                    yield from _entries(photo, value)
            if not values:
                yield Entry(photo, NO_DEFECT)


def _photo(data: Json, name: PurePosixPath, contents: Contents) -> PurePosixPath | None:
    """From an address such as /data/upload/3/8hex-NAME or /data/local-files/?d=PATH."""
    paths = (unquote(str(value)).replace("?d=", "").partition("?")[0] for value in data.values())
    if not (path := next((p for p in paths if PurePosixPath(p).suffix.lower() in SUFFIXES), "")):
        raise ValueError("it names no photo")
    bare = UPLOAD_PREFIX.sub("", path)
    spellings = (path, bare, bare.replace("_", " "))
    return contents.photo(next((s for s in spellings if contents.matches(s, name)), bare), name)


def _values(task: Json, contents: Contents) -> list[Json] | None:
    """None for a task that nobody has finished."""
    if not (done := [a for a in task.get("annotations", ()) if not a.get("was_cancelled")]):
        return None
    if len(done) > 1:
        contents.note("Of several annotations on a task, the ground truth or the last is used.")
    chosen = next((a for a in done if a.get("ground_truth")), done[-1])
    by_region: dict[object, Json] = {}  # A region and its label can be two results with one id.
    for number, result in enumerate(chosen["result"]):
        if "value" in result:  # Relations have none.
            by_region.setdefault(result.get("id", number), {}).update(result | result["value"])
    return list(by_region.values())


def _minimal_values(task: Json) -> list[Json] | None:
    if not task.get("annotation_id"):
        return None
    lists = (value for value in task.values() if isinstance(value, list))
    values = [value for listed in lists for value in listed if isinstance(value, dict)]
    for key in task.keys() & {"choice", "choices", "label"}:
        if isinstance(task[key], str | dict):
            values.append({"choices": [task[key]]} if isinstance(task[key], str) else task[key])
    if not values and (
        other := task.keys()
        - {"image", "id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
    ):
        raise ValueError(f"'{min(other)}' may be its label; export as JSON, not JSON-MIN")
    return values


def _entries(photo: PurePosixPath, value: Json) -> Iterator[Entry]:
    labels = [label for key in value if key.endswith("labels") for label in value[key]]
    frame = frame_of(value.get("original_width"), value.get("original_height"))
    place = _place(value, frame or PERCENT)
    labels = labels or value.get("choices") or [path[-1] for path in value.get("taxonomy", ())]
    if not labels and not place[0]:
        raise ValueError(f"the lab reads no {value.get('type', 'such')} result")
    for label in labels or [UNNAMED]:
        yield Entry(photo, str(label), *place, frame or PERCENT)


def _place(value: Json, frame: Frame) -> tuple[Box | None, regions.Region | None]:
    scale, angle = np.array(frame) / 100, value.get("rotation") or 0
    if "rle" in value:
        width, height = map(int, frame)
        return regions.bitmap(_brush(bytes(value["rle"])).reshape(height, width, 4)[..., 3] > 127)
    if "points" in value:
        return regions.outline(regions.points_of(value["points"]) * scale)
    if "x" not in value:
        return None, None
    anchor = regions.points_of([value["x"], value["y"]])[0] * scale
    if "radiusX" in value:
        points = regions.ellipse(anchor, scale * [value["radiusX"], value["radiusY"]])
    elif "height" in value:  # The anchor is its top left corner, about which it turns.
        box = regions.bounds([anchor, anchor + scale * [value["width"], value["height"]]])
        if not angle:
            return box, None
        points = regions.corners(box)
    else:
        return regions.stroke(anchor[None], joined=False)
    return regions.outline(regions.rotated(points, angle, anchor))


def _brush(packed: bytes) -> np.ndarray:
    """RGBA values. A header gives their count, their width and four widths for lengths. Each block
    then says whether one value repeats, which width its length has, that length, and its values."""
    bits, at = "".join(f"{byte:08b}" for byte in packed), 0

    def take(width: int) -> int:
        nonlocal at
        at += width
        return int(bits[at - width : at], 2)

    total, value_width = take(32), take(5) + 1
    length_widths = [take(4) + 1 for _ in range(4)]
    check_size(total // 4)
    values, filled = np.zeros(total, np.uint8), 0
    while filled < total:
        repeats, length = take(1), take(length_widths[take(2)]) + 1
        values[filled : filled + length] = [
            take(value_width) for _ in range(1 if repeats else length)
        ]
        filled += length
    return values
