"""Pascal VOC: an XML file for each photo."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element

from lab.data.layouts import regions
from lab.data.layouts.contents import Contents, frame_of
from lab.data.layouts.listing import NO_DEFECT, Entry


def is_voc(root: Element) -> bool:
    return root.tag == "annotation"


def read_voc(root: Element, name: PurePosixPath, contents: Contents) -> Iterator[Entry]:
    if not (photo := contents.photo_beside(name, root.findtext("filename", ""))):
        return
    frame = frame_of(root.findtext("size/width"), root.findtext("size/height"))
    for number, item in enumerate(objects := root.findall(".//object"), 1):
        with contents.skipping(f"{name}, object {number}"):
            label = item.findtext("name", "").strip()
            if points := [
                [pt.findtext(axis) for axis in "xy"] for pt in item.findall("polygon/pt")
            ]:
                yield Entry(photo, label, *regions.outline(regions.points_of(points)), frame)
            elif item.find("bndbox") is None:
                raise ValueError("it has no bndbox")
            else:
                ends = [
                    item.findtext(f"bndbox/{key}", "") for key in ("xmin", "ymin", "xmax", "ymax")
                ]
                yield Entry(photo, label, regions.bounds(ends), frame=frame)
    if not objects and (root.find("filename") is not None or frame):
        yield Entry(photo, NO_DEFECT)
