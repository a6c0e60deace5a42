"""CVAT's XML, for images and for the frames of a video."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element

import numpy as np

from lab.data.layouts import regions
from lab.data.layouts.contents import Contents, frame_of
from lab.data.layouts.listing import NO_DEFECT, Entry, split_named
from lab.data.record import Box


def is_cvat(root: Element) -> bool:
    return root.tag == "annotations" and any(child.tag in ("image", "track") for child in root)


def read_cvat(root: Element, name: PurePosixPath, contents: Contents) -> Iterator[Entry]:
    for image in root.findall("image"):
        subset = image.get("subset", "")
        if not (photo := contents.photo(f"{subset}/{image.attrib['name']}".lstrip("/"), name)):
            continue
        frame, split = frame_of(image.get("width"), image.get("height")), split_named(subset)
        for number, shape in enumerate(image, 1):
            with contents.skipping(f"{name}, {photo.name}, shape {number}"):
                yield Entry(photo, shape.attrib["label"], *_place(shape), frame, split)
        if not len(image):
            yield Entry(photo, NO_DEFECT, split=split)
    for number, track in enumerate(root.findall("track")):
        for shape in (shape for shape in track if shape.get("outside") == "0"):
            with contents.skipping(f"{name}, track {number}, frame {shape.get('frame')}"):
                if photo := contents.photo(f"frame_{int(shape.attrib['frame']):06d}", name):
                    specimen = f"{name} track {number}"
                    yield Entry(photo, track.attrib["label"], *_place(shape), specimen=specimen)


def _place(shape: Element) -> tuple[Box | None, regions.Region | None]:
    def numbers(*keys: str) -> list[float]:
        return [float(shape.attrib[key]) for key in keys]

    angle = float(shape.get("rotation", 0))
    if shape.tag == "tag":
        return None, None
    if shape.tag == "box":
        box = regions.bounds(numbers("xtl", "ytl", "xbr", "ybr"))
        points = regions.corners(box)
        return (
            regions.outline(regions.rotated(points, angle, points.mean(0)))
            if angle
            else (box, None)
        )
    if shape.tag == "ellipse":
        centre = numbers("cx", "cy")
        points = regions.ellipse(centre, numbers("rx", "ry"))
        return regions.outline(regions.rotated(points, angle, centre))
    if shape.tag == "mask":
        width, height = map(int, numbers("width", "height"))
        runs = regions.alternating_runs(
            np.array(shape.attrib["rle"].split(","), int).tolist(), width * height
        )
        return regions.bitmap(runs.reshape(height, width), numbers("left", "top"))
    if shape.tag not in ("polygon", "polyline", "points"):
        raise ValueError(f"the lab reads no {shape.tag}")
    points = regions.points_of(shape.attrib["points"].replace(";", ",").split(","))
    if shape.tag == "polygon":
        return regions.outline(points)
    return regions.stroke(points, joined=shape.tag == "polyline")
