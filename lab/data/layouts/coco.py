"""COCO: boxes, outlines and run-length masks."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from lab.data.layouts import regions
from lab.data.layouts.contents import Contents, frame_of
from lab.data.layouts.listing import NO_DEFECT, Entry, split_in_name
from lab.data.record import Box


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and {"images", "categories"} <= document.keys()


def read_coco(document: Any, name: PurePosixPath, contents: Contents) -> Iterator[Entry]:
    split = split_in_name(name)
    if "annotations" not in document or (split == "test" and not document["annotations"]):
        contents.note(f"{name} withholds its labels, so its photos are set aside.")
        return
    labels = {category["id"]: str(category["name"]) for category in document["categories"]}
    images = {image["id"]: image for image in document["images"]}
    photos = {key: contents.photo(image["file_name"], name) for key, image in images.items()}
    for number, item in enumerate(document["annotations"], 1):
        with contents.skipping(f"{name}, annotation {number}"):
            image = images[item["image_id"]]
            if photo := photos[item["image_id"]]:
                frame = frame_of(image.get("width"), image.get("height"))
                yield Entry(photo, labels[item["category_id"]], *_place(item), frame, split)
                if item.get("iscrowd"):
                    contents.note("Each crowd region (iscrowd) is one mark.")
    annotated = {item.get("image_id") for item in document["annotations"]}
    for key, photo in photos.items():
        if photo and key not in annotated:
            yield Entry(photo, NO_DEFECT, split=split)


def _place(item: dict[str, Any]) -> tuple[Box | None, regions.Region | None]:
    box, region, shape = None, None, item.get("segmentation")
    if isinstance(shape, dict):
        (height, width), counts = shape["size"], shape["counts"]
        counts = _unpacked(counts) if isinstance(counts, str) else counts
        pixels = regions.alternating_runs(counts, width * height).reshape(width, height).T
        box, region = regions.bitmap(pixels)
    elif polygons := [
        points for points in map(regions.points_of, filter(None, shape or ())) if len(points) > 2
    ]:
        box, region = regions.outline(*polygons)
    if any(given := np.array(item.get("bbox") or (), float)[:4]):
        box = regions.bounds([given[:2], given[:2] + given[2:]])
    return box, region


def _unpacked(text: str) -> list[int]:
    """Each character from '0' on holds five bits, lowest first, and a flag that more follow.

    From the fourth on, a count is written as its difference from the one two places before.
    """
    counts: list[int] = []
    value = bits = 0
    for character in text:
        more, digit = divmod(ord(character) - ord("0"), 32)
        value, bits = value | digit << bits, bits + 5
        if not more:
            signed = value - (1 << bits) if digit >= 16 else value
            counts.append(signed + (counts[-2] if len(counts) > 2 else 0))
            value = bits = 0
    return counts
