"""Keep each listed photo's original, and make the view of each of its marks."""

from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lab import progress
from lab.data.decode import STORED_PIXELS, UnreadableError, read_photo, shrink
from lab.data.layouts.listing import Entry, Listing
from lab.data.limits import MAX_PIXELS
from lab.data.originals import Stored, crop, digest_of, put_file, view_name
from lab.data.record import Box
from lab.data.sources import Files, read_file
from lab.threads import map_in_threads

Row = dict[str, Any]


def store_photos(listing: Listing, files: Files, folder: Path, link: bool) -> list[Row]:
    """One row a mark, with its photo's columns. What fails is added to `listing.set_aside`."""

    def store(entries: list[Entry]) -> list[Row]:
        try:
            return _store(entries, files[entries[0].name], folder, link, listing)
        except UnreadableError as error:
            listing.set_aside[str(entries[0].name)] = str(error)
            return []

    photos = [list(entries) for _, entries in groupby(listing.entries, lambda entry: entry.name)]
    stored = progress.track(map_in_threads(store, photos), len(photos), "Reading photos")
    return [row for rows in stored for row in rows]


def _store(
    entries: list[Entry], path: Path, folder: Path, link: bool, listing: Listing
) -> list[Row]:
    content, has_boxes = read_file(path), any(entry.box for entry in entries)
    photo = read_photo(content, MAX_PIXELS if has_boxes else STORED_PIXELS)
    original = f"{digest_of(content)}{photo.suffix}"
    place = str(path.resolve()) if link else ""
    rows = []
    for number, entry in enumerate(entries, 1):
        try:
            box = entry.box and _in_pixels(entry, photo.size)
        except UnreadableError as error:
            listing.set_aside[f"{entry.name}, box {number}"] = str(error)
            continue
        view = shrink(crop(photo.image, box) if box else photo.image)
        stored = Stored(folder, original, place, str(entry.name), *photo.size, box, view_name(view))
        if stored.needs_view:
            stored.keep_view(view)
        given = {"label": entry.label, "split": entry.split, "specimen": entry.specimen}
        rows.append(stored._asdict() | given | _focus(view) | {"mask": "", "bytes": len(content)})
    if rows and not link:
        put_file(folder / "photos" / original, content)
    return rows


def _in_pixels(entry: Entry, photo_size: tuple[int, int]) -> Box:
    size, frame = np.array(photo_size), np.array(entry.frame or photo_size)
    if size[0] != size[1] and (frame == size[::-1]).all():
        raise UnreadableError("the box was drawn before the photo was turned upright")
    low, high = (np.reshape(np.array(entry.box), (2, 2)) * size / frame).clip(0, size)
    if (high <= low).any():
        raise UnreadableError("the box is empty or outside the photo")
    left, top, right, bottom = np.concatenate([low, high]).tolist()
    return left, top, right, bottom


def _focus(image: Image.Image) -> Row:
    """Contrast in grey levels; sharpness as steps between neighbours against those 4 apart."""
    width, height = (min(128, max(8, length)) for length in image.size)
    grey = np.asarray(image.convert("L").resize((width, height), Image.Resampling.BOX), np.float32)
    fine, coarse = (
        np.square(grey[gap:] - grey[:-gap]).mean()
        + np.square(grey[:, gap:] - grey[:, :-gap]).mean()
        for gap in (1, 4)
    )
    sharpness = float(np.sqrt(fine / (coarse + 1e-6)))
    return {"contrast": round(float(grey.std()), 2), "sharpness": round(sharpness, 3)}
