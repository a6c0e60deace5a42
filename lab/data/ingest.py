"""Keep each listed photo's original, and make the view of each of its marks."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lab import progress
from lab.data.decode import STORED_PIXELS, decode, decoding, read_photo, shrink
from lab.data.deep import HEADER_BYTES, Levels, Span, may_be_deep, read_raw, shared_levels, span_of
from lab.data.encode import encode
from lab.data.layouts.listing import Entry, Listing
from lab.data.limits import MAX_PIXELS
from lab.data.originals import Stored, crop, digest_of, put_file, view_name
from lab.data.placing import is_ambiguous, place, turned_note
from lab.data.record import Box
from lab.data.regions import whole_pixels
from lab.data.sources import Files, read_file
from lab.errors import LabError, UnreadableError
from lab.threads import map_in_threads
from lab.wording import counted

Row = dict[str, Any]


def find_levels(paths: Sequence[Path]) -> Levels | None:
    """One brightness scale for all the photos of more than 8 bits; None if there are none."""

    def span(path: Path) -> Span | None:
        with suppress(UnreadableError), decoding():  # The import itself lists these.
            with path.open("rb") as file:
                if not may_be_deep(file.read(HEADER_BYTES)):
                    return None
            raw = read_raw(read_file(path))
            return span_of(raw) if raw and raw.values.dtype != np.uint8 else None
        return None

    spans = list(filter(None, progress.track(map_in_threads(span, paths), len(paths), "Measuring")))
    if len({found.is_float for found in spans}) > 1:
        raise LabError(
            "Some photos hold floats and others integers of more than 8 bits, so no one "
            "brightness scale fits them all. Import them as two datasets."
        )
    return shared_levels(spans) if spans else None


@dataclass
class Ingest:
    listing: Listing
    folder: Path  # the dataset's
    link: bool
    levels: Levels | None
    marks_on: str | None
    _remarks: list[str] = field(default_factory=list)  # one for each photo that it applies to

    def store(self, files: Files) -> list[Row]:
        """One row a mark, with its photo's columns. What fails is added to `listing.set_aside`."""
        listing = self.listing

        def store_one(entries: list[Entry]) -> list[Row]:
            try:
                return self._store(entries, files[entries[0].name])
            except UnreadableError as error:
                listing.set_aside[str(entries[0].name)] = str(error)
                return []

        photos = [list(own) for _, own in groupby(listing.entries, lambda entry: entry.name)]
        stored = progress.track(map_in_threads(store_one, photos), len(photos), "Reading photos")
        rows = [row for own in stored for row in own]
        for remark, count in Counter(self._remarks).items():
            some = counted(count, "photo")
            listing.notes.append(
                turned_note(some) if remark == "turned" else f"{some} with {remark}."
            )
        return rows

    def _store(self, entries: list[Entry], path: Path) -> list[Row]:
        content, has_boxes = read_file(path), any(entry.box for entry in entries)
        photo = read_photo(content, MAX_PIXELS if has_boxes else STORED_PIXELS, self.levels)
        self._remarks += photo.remarks
        if not self.marks_on and any(is_ambiguous(entry, photo) for entry in entries):
            self._remarks.append("turned")
        original, source = f"{digest_of(content)}{photo.suffix}", str(entries[0].name)
        link, rows = str(path.resolve()) if self.link else "", []
        whole = Stored(self.folder, self.levels, original, link, source, *photo.size, None, "", "")
        # A whole photo's view is always made from a reduced decoding, so that it has one name.
        is_reduced = not has_boxes or not whole.needs_view
        whole_view = photo.image if is_reduced else decode(content, levels=self.levels)
        whole = _with_view(whole, whole_view)
        for number, entry in enumerate(entries, 1):
            try:
                box, mask = place(entry, photo, self.marks_on)
            except UnreadableError as error:
                self.listing.set_aside[f"{source}, mark {number}"] = str(error)
                continue
            view, stored = whole_view, whole._replace(box=box, mask=self._keep(mask, box))
            if box:
                stored = _with_view(stored, view := shrink(crop(photo.image, box)))
            given = {key: getattr(entry, key) for key in ("label", "split", "specimen", "clip")}
            measured = _focus(view) | {
                "bytes": len(content),
                "taken": photo.taken,
                "view": whole.file,
            }
            rows.append(stored._asdict() | given | measured)
        if rows and not link:
            put_file(self.folder / "photos" / original, content)
        return rows

    def _keep(self, mask: Image.Image | None, box: Box | None) -> str:
        if not mask or not mask.getbbox():
            return ""
        content = encode(mask.crop(whole_pixels(box)) if box else mask)
        put_file(self.folder / "masks" / (name := f"{digest_of(content)}.png"), content)
        return name


def _with_view(stored: Stored, view: Image.Image) -> Stored:
    if (named := stored._replace(file=view_name(view))).needs_view:
        named.keep_view(view)
    return named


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
