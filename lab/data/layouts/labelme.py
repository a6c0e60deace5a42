"""LabelMe: a JSON file for each photo."""

import base64
import math
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from lab.data.decode import decode
from lab.data.layouts import regions
from lab.data.layouts.contents import Contents, frame_of
from lab.data.layouts.listing import NO_DEFECT, Entry
from lab.data.limits import MAX_PIXELS
from lab.data.record import Box


def is_labelme(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("shapes"), list)


def read_labelme(document: Any, name: PurePosixPath, contents: Contents) -> Iterator[Entry]:
    if not (photo := contents.photo_beside(name, document.get("imagePath") or "")):
        return
    frame = frame_of(document.get("imageWidth"), document.get("imageHeight"))
    for number, shape in enumerate(document["shapes"], 1):
        with contents.skipping(f"{name}, shape {number}"):
            yield Entry(photo, str(shape["label"]), *_place(shape), frame)
    flags = [flag for flag, is_set in (document.get("flags") or {}).items() if is_set]
    for label in flags or ([] if document["shapes"] else [NO_DEFECT]):
        yield Entry(photo, label)


def _place(shape: dict[str, Any]) -> tuple[Box, regions.Region | None]:
    kind, points = shape.get("shape_type") or "polygon", regions.points_of(shape["points"])
    if kind == "rectangle":
        return regions.bounds(points), None
    if kind == "circle":  # its centre, and a point on its rim
        return regions.outline(regions.ellipse(points[0], [math.dist(*points)] * 2))
    if kind == "mask":  # a PNG of the box between its two points
        pixels = np.asarray(decode(base64.b64decode(shape["mask"]), MAX_PIXELS).convert("L")) > 0
        return regions.bitmap(pixels, points.min(0).tolist())
    if kind in ("line", "linestrip", "point", "points"):
        return regions.stroke(points, joined=kind.startswith("line"))
    return regions.outline(points)
