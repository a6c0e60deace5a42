"""Work out how a source labels its photos."""

import unicodedata
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Literal

from lab.data.decode import is_photo
from lab.data.layouts.boxes import read_coco, read_voc, read_yolo
from lab.data.layouts.folders import read_folders, read_prefixes
from lab.data.layouts.listing import Entry, Listing
from lab.data.layouts.masks import find_masks
from lab.data.layouts.table import TABLE_SUFFIXES, read_tables
from lab.data.limits import MAX_CLASSES
from lab.data.sources import Files
from lab.errors import LabError

Layout = Literal["auto", "folders", "table", "prefix", "voc", "coco", "yolo"]
TEXT_SUFFIXES = {".txt", ".xml", ".json", ".yaml", ".yml", ".md", ".names", *TABLE_SUFFIXES}
OTHER_IMAGES = {".gif", ".avif", ".svg", ".psd", ".eps", ".dng", ".cr2", ".nef", ".arw", ".raw"}


def find_photos(files: Files) -> Files:
    """Images in other formats count too, so that they are listed as unreadable."""
    return {
        name: path
        for name, path in files.items()
        if name.suffix.lower() in OTHER_IMAGES
        or (name.suffix.lower() not in TEXT_SUFFIXES and is_photo(path))
    }


def read_layout(
    files: Files,
    layout: Layout = "auto",
    labels: Path | None = None,
    class_level: int | None = None,
    label: str | None = None,
) -> Listing:
    """`labels` is a table or COCO file to use instead of any inside; `label` labels every photo."""
    images = find_photos(files)
    masks = find_masks(images)
    photos = {name: path for name, path in images.items() if name not in masks}
    if not photos:
        raise LabError("No photos were found. The lab reads JPEG, PNG, TIFF, BMP, WebP and HEIC.")
    if label:
        listing = Listing("one class", [Entry(name, label.strip()) for name in photos])
        return _finish(listing, photos, len(masks))
    others = {name: path for name, path in files.items() if name not in images}
    if labels:
        if not labels.is_file():
            raise LabError(f"There is no label file at {labels}.")
        others = {PurePosixPath(labels.name): labels}
        layout = "coco" if labels.suffix.lower() == ".json" else "table"
    tables = {n: p for n, p in others.items() if labels or n.suffix.lower() in TABLE_SUFFIXES}
    readers: dict[str, Callable[[], Listing | None]] = {
        "coco": lambda: read_coco(photos, others),
        "voc": lambda: read_voc(photos, others),
        "yolo": lambda: read_yolo(photos, others),
        "table": lambda: read_tables(photos, tables, required=layout == "table"),
        "folders": lambda: read_folders(photos, class_level),
        "prefix": lambda: read_prefixes(photos),
    }
    found = {}
    for name in readers if layout == "auto" else [layout]:
        if read := readers[name]():
            found[name] = read
            # One folder around all the photos is a class only if their names say nothing.
            if name != "folders" or len({entry.label for entry in read.entries}) > 1:
                break
    if not found:
        raise LabError(
            f"Found {len(photos):,} photos but no labels"
            f"{'' if layout == 'auto' else f' in the {layout} layout'}. Put each class in a folder "
            "of its own, or add a table with the columns 'file' and 'label'."
        )
    name, listing = found.popitem()
    return _finish(replace(listing, layout=name), photos, len(masks))


def _finish(listing: Listing, photos: Files, masks: int) -> Listing:
    listing.entries = [
        replace(entry, label=unicodedata.normalize("NFC", entry.label))
        for entry in sorted(listing.entries, key=lambda entry: entry.name)
        if entry.label.strip()
    ]
    if (classes := len({entry.label for entry in listing.entries})) > MAX_CLASSES:
        raise LabError(
            f"Read as {listing.description}, there are {classes:,} classes, over the limit of "
            f"{MAX_CLASSES}. Choose another layout."
        )
    for name in sorted(photos.keys() - {entry.name for entry in listing.entries}):
        listing.set_aside.setdefault(str(name), "no label")
    if masks:
        listing.description += f"; {masks:,} masks ignored"
    return listing
