"""Decode the entries of a listing and store each photo or crop under the digest of its pixels."""

import hashlib
import secrets
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lab import progress
from lab.data.decode import STORED_PIXELS, UnreadableError, decode, encode, shrink
from lab.data.layouts.listing import Entry, Listing
from lab.data.limits import MAX_PIXELS
from lab.data.sources import Files
from lab.threads import map_in_threads

CONTEXT = 0.15  # of a box's size, added on each side
MIN_CROP_SIDE = 32
Row = dict[str, Any]


def store_photos(listing: Listing, files: Files, folder: Path) -> list[Row]:
    """One row a stored photo. What cannot be read is added to `listing.set_aside`."""
    folder.mkdir(exist_ok=True)

    def store(entries: list[Entry]) -> list[Row]:
        rows = []
        try:
            for entry, image in _images(entries, files[entries[0].name], listing):
                row = {"source": str(entry.name), "label": entry.label, "split": entry.split}
                rows.append(row | {"specimen": entry.specimen} | _store(image, folder))
        except UnreadableError as error:
            listing.set_aside[str(entries[0].name)] = str(error)
        return rows

    photos = [list(entries) for _, entries in groupby(listing.entries, lambda entry: entry.name)]
    stored = progress.track(map_in_threads(store, photos), len(photos), "Reading photos")
    return [row for rows in stored for row in rows]


def _images(
    entries: list[Entry], path: Path, listing: Listing
) -> Iterator[tuple[Entry, Image.Image]]:
    if entries[0].box is None:
        yield entries[0], decode(path)
        return
    whole = decode(path, MAX_PIXELS)
    for number, entry in enumerate(entries, 1):
        try:
            yield entry, shrink(_crop(whole, entry))
        except UnreadableError as error:
            listing.set_aside[f"{entry.name}, box {number}"] = str(error)


def _crop(image: Image.Image, entry: Entry) -> Image.Image:
    size, frame = np.array(image.size), np.array(entry.frame or image.size)
    if size[0] != size[1] and (frame == size[::-1]).all():
        raise UnreadableError("the box was drawn before the photo was turned upright")
    low, high = np.reshape(np.array(entry.box), (2, 2)) * size / frame
    if (high <= np.maximum(low, 0)).any() or (low >= size).any():
        raise UnreadableError("the box is empty or outside the photo")
    half = np.maximum((high - low) * (0.5 + CONTEXT), MIN_CROP_SIDE / 2)
    centre = (low + high) / 2
    left, top = np.floor(centre - half).clip(0).tolist()
    right, bottom = np.minimum(np.ceil(centre + half), size).tolist()
    return image.crop((left, top, right, bottom))


def _store(image: Image.Image, folder: Path) -> Row:
    digest = hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()[:20]
    lossless = image.width * image.height < 0.98 * STORED_PIXELS  # It was not shrunk.
    file = folder / f"{digest}.{'png' if lossless else 'jpg'}"
    if not file.exists():
        partial = folder / f".{secrets.token_hex(8)}"
        partial.write_bytes(encode(image, lossless))
        partial.replace(file)
    return {"file": file.name, "width": image.width, "height": image.height} | _focus(image)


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
