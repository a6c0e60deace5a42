"""Pascal VOC, COCO and YOLO annotations: each box becomes one entry, cropped at import."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any

import yaml
from defusedxml import ElementTree

from lab.data.layouts.listing import (
    Box,
    Entry,
    Listing,
    PhotoIndex,
    read_bytes,
    read_text,
    split_of,
)
from lab.data.sources import Files

MALFORMED = (ValueError, KeyError, TypeError, IndexError, AttributeError, SyntaxError)


def _with_suffix(files: Files, *suffixes: str) -> Files:
    return {name: path for name, path in files.items() if name.suffix.lower() in suffixes}


@contextmanager
def _skipping(name: object, listing: Listing) -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        listing.set_aside[str(name)] = f"unreadable annotation ({error})"


def _bounds(xs: Sequence[float], ys: Sequence[float]) -> Box:
    if not all(map(math.isfinite, [*xs, *ys])):
        raise ValueError("a coordinate is not a number")
    return min(xs), min(ys), max(xs), max(ys)


def _frame(width: Any, height: Any) -> tuple[float, float] | None:
    frame = float(width or 0), float(height or 0)
    return frame if min(frame) > 0 else None


def read_voc(photos: Files, others: Files) -> Listing | None:
    index, listing = PhotoIndex(photos), Listing("Pascal VOC boxes, cut into crops")
    for name, path in _with_suffix(others, ".xml").items():
        with _skipping(name, listing):
            root = ElementTree.fromstring(read_bytes(path, name))
            if root.tag != "annotation":
                continue
            # Files get renamed in pairs while the <filename> inside goes stale.
            written = name.stem if index.matches(name.stem, name) else root.findtext("filename", "")
            if not (photo := index.find(written, name, listing)):
                continue
            frame = _frame(root.findtext("size/width"), root.findtext("size/height"))
            for item in root.findall("object"):
                xs, ys = (
                    [float(item.findtext(f"bndbox/{axis}{end}", "")) for end in ("min", "max")]
                    for axis in "xy"
                )
                label = item.findtext("name", "").strip()
                listing.entries.append(
                    Entry(photo, label, split_of(photo), "", _bounds(xs, ys), frame)
                )
    return listing if listing.entries else None


def read_coco(photos: Files, others: Files) -> Listing | None:
    index, listing = PhotoIndex(photos), Listing("COCO boxes, cut into crops")
    for name, path in _with_suffix(others, ".json").items():
        with _skipping(name, listing):
            content = json.loads(read_bytes(path, name))
            if not {"images", "annotations", "categories"} <= set(content):
                continue
            labels = {category["id"]: str(category["name"]) for category in content["categories"]}
            images = {image["id"]: image for image in content["images"]}
            file_split = split_of(PurePosixPath(*name.stem.split("_"), "file"))  # instances_val
            for number, item in enumerate(content["annotations"], 1):
                with _skipping(f"{name}, box {number}", listing):
                    image = images[item["image_id"]]
                    if not (photo := index.find(image["file_name"], name, listing)):
                        continue
                    x, y, width, height = map(float, item["bbox"][:4])
                    box = _bounds([x, x + width], [y, y + height])
                    frame = _frame(image.get("width"), image.get("height"))
                    label, split = labels[item["category_id"]], split_of(photo) or file_split
                    listing.entries.append(Entry(photo, label, split, "", box, frame))
    return listing if listing.entries else None


def read_yolo(photos: Files, others: Files) -> Listing | None:
    index, listing = PhotoIndex(photos), Listing("YOLO boxes, cut into crops")
    texts = {n: p for n, p in _with_suffix(others, ".txt").items() if index.matches(n.stem, n)}
    labels = _yolo_names(others) if texts else {}
    for name, path in texts.items():
        if not (photo := index.find(name.stem, name, listing)):
            continue
        for number, line in enumerate(read_text(path, name).splitlines(), 1):
            if not line.strip():
                continue
            with _skipping(f"{name}, line {number}", listing):
                category, *values = map(float, line.split())
                label = labels[int(category)] if labels else str(int(category))
                box = _yolo_box(values)
                listing.entries.append(Entry(photo, label, split_of(photo), "", box, (1, 1)))
    return listing if listing.entries else None


def _yolo_box(values: list[float]) -> Box:
    """Centre and size, or the corners of an oriented box or polygon; then perhaps a confidence."""
    if len(values) < 4 or max(values) > 2:
        raise ValueError("expected a class and at least four fractions of the photo's size")
    if len(values) < 6:
        x, y, width, height = values[:4]
        return _bounds([x - width / 2, x + width / 2], [y - height / 2, y + height / 2])
    return _bounds(values[:-1:2], values[1::2])


def _yolo_names(others: Files) -> dict[int, str]:
    for name, path in _with_suffix(others, ".yaml", ".yml").items():
        try:  # BaseLoader keeps a class called "no" or "1.0" as text.
            names = yaml.load(read_text(path, name), yaml.BaseLoader)["names"]
        except (yaml.YAMLError, KeyError, TypeError):
            continue
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): label for number, label in pairs}
    for name, path in others.items():
        if name.name.lower() == "classes.txt" or name.suffix in (".names", ".labels"):
            return dict(enumerate(line.strip() for line in read_text(path, name).splitlines()))
    return {}
