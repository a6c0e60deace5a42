"""The defects of a class, as cutouts."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from lab.data.photos import Mark, Photo, PhotoSet
from lab.data.regions import Region, region_of
from lab.grafting.cutouts import MAX_PIXELS, Cutout, cut_out
from lab.threads import map_in_threads

MAX_SOURCES = 48  # photos of a class
REGIONS_A_PHOTO = 4  # the largest
FIELD = 3  # pieces of one class in a photo


def varied_first(photos: Iterable[Photo], count: int = MAX_SOURCES) -> list[Photo]:
    """One of each specimen, then a second of each. The order is that of their digests."""
    ordered = sorted(photos, key=lambda photo: photo.digest)
    groups = pd.Series([photo.group for photo in ordered], dtype=int)
    return [ordered[row] for row in groups.groupby(groups).cumcount().argsort(stable=True)[:count]]


def marked_with(label: int, photos: PhotoSet) -> list[Photo]:
    return [p for p in photos.photos if any(m.label == label and m.has_place for m in p.marks)]


def marked_cutouts(label: int, photos: PhotoSet, count: int = MAX_SOURCES) -> list[Cutout]:
    def of_photo(photo: Photo) -> list[Cutout]:
        image, regions = photo.full_size(), [r for r in photo.regions() if r.label == label]
        return [cut_out(photo, image, region) for region in _worth_lifting(regions, image.size)]

    sources = varied_first(marked_with(label, photos), count)
    return [cutout for own in map_in_threads(of_photo, sources) for cutout in own]


def _worth_lifting(regions: list[Region], size: tuple[int, int]) -> list[Region]:
    """A field of spots moves as one: a single pinhole is not what the class looks like."""
    if len(regions) >= FIELD and all(region.mask is not None for region in regions):
        canvas = np.zeros(size[::-1], bool)
        for region in regions:
            region.paint(canvas, True)
        field = region_of(regions[0].label, canvas)
        if field and field.mask is not None and field.mask.size <= MAX_PIXELS:
            return [field]
    largest = sorted(regions, key=lambda region: -region.area)[:REGIONS_A_PHOTO]
    # A speck beside a defect is a slip of the brush more often than a defect.
    return [region for region in largest if region.area >= 0.1 * largest[0].area]


def with_marks(rows: PhotoSet) -> PhotoSet:
    """The whole photos behind a dataset's rows, which may be crops, each with its marks."""
    by_original: dict[str, list[Photo]] = {}
    for row in rows.photos:
        assert row.stored
        by_original.setdefault(row.stored.original, []).append(row)
    return rows.holding(_whole(own, rows.good_label) for own in by_original.values())


def _whole(rows: list[Photo], good: int | None) -> Photo:
    first = rows[0]
    assert first.stored
    if first.marks:
        return first
    marks = tuple(Mark(row.label, row.stored) for row in rows if row.stored and row.label != good)
    stored = first.stored
    if stored.box:  # The whole photo's view, named by the original so that no crop shares it.
        stored = stored._replace(box=None, mask="", file=f"{stored.original[:20]}.jpg")
    return Photo(first.label, stored.view, group=first.group, stored=stored, marks=marks)
