"""Labelled photos, real or synthetic, loaded only when their pixels are needed."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from lab import progress
from lab.data.encode import encode
from lab.data.originals import Stored
from lab.data.regions import Region, separate_regions, whole_pixels
from lab.threads import chunks, map_in_threads

if TYPE_CHECKING:
    from lab.features.extractors import Extractor

REAL = "real"


class Mark(NamedTuple):
    """A defect on a whole photo."""

    label: int | None  # None if it was excluded: neither a defect to learn nor sound surface
    stored: Stored

    @property
    def has_place(self) -> bool:
        return bool(self.stored.box or self.stored.mask)

    def regions(self) -> list[Region]:
        if self.label is None or not self.has_place:
            return []
        box, mask = self.stored.box, self.stored.whole_mask()
        if box is None:
            return separate_regions(self.label, np.asarray(mask))
        piece = np.asarray(mask.crop(whole_pixels(box))) if mask else None
        return [Region(self.label, box, piece)]


@dataclass(frozen=True, eq=False)
class Photo:
    label: int
    load: Callable[[], Image.Image]
    origin: str = REAL  # or the method that made it
    group: int = -1  # photos of one specimen share it
    stored: Stored | None = None  # if the dataset holds exactly these pixels
    parents: tuple["Photo", ...] = ()  # the real photos that a synthetic one was made from
    load_large: Callable[[], Image.Image] | None = None  # the same from its parents' originals
    flaw: str = ""  # what is wrong with a generated one
    unvaried: "Photo | None" = None  # what a geometric variation was made from
    marks: tuple[Mark, ...] = ()  # only in `Dataset.whole_photos`
    load_regions: Callable[[], list[Region]] | None = None  # a synthetic photo's defects

    @property
    def is_fully_marked(self) -> bool:
        """Is the place of each of its defects known?"""
        if not self.stored:
            return self.load_regions is not None
        return all(mark.has_place or mark.label is None for mark in self.marks)

    def regions(self) -> list[Region]:
        if self.load_regions:
            return self.load_regions()
        return [region for mark in self.marks for region in mark.regions()]

    @property
    def file(self) -> str:
        """The name of a stored photo's view."""
        return self.stored.file if self.stored else ""

    @property
    def digest(self) -> str:
        return self.file.partition(".")[0]

    @property
    def size(self) -> tuple[int, int]:
        """At full size."""
        if self.stored and not self.stored.box:
            return self.stored.width, self.stored.height
        return self.full_size().size

    def full_size(self) -> Image.Image:
        return self.stored.full_size() if self.stored else (self.load_large or self.load)()

    def sharp_at(self, size: tuple[int, int]) -> Image.Image:
        """No smaller than `size`, if the original is not; decoded no larger than need be."""
        view = self.load()
        if not self.stored or (view.width >= size[0] and view.height >= size[1]):
            return view
        if self.stored.box:
            return self.stored.full_size()
        zoom = max(size[0] / view.width, size[1] / view.height)
        return self.stored.decoded(math.ceil(zoom**2 * view.width * view.height))

    def exported(self) -> bytes:
        """A synthetic photo takes its parent's format, or the format would give it away."""
        if self.stored:
            return self.stored.exported()
        if model := self.parents and self.parents[0].stored:
            return model.exported_likewise(self.full_size())
        return encode(self.full_size())


def square(image: Image.Image, side: int) -> np.ndarray:
    """uint8 [side, side, 3]. Stretched rather than cropped: a defect may lie at the edge."""
    return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))


def pixels_of(photos: Sequence[Photo], side: int) -> np.ndarray:
    pixels = np.empty((len(photos), side, side, 3), np.uint8)
    for row, image in enumerate(map_in_threads(lambda photo: square(photo.load(), side), photos)):
        pixels[row] = image
    return pixels


@dataclass(frozen=True, eq=False)
class PhotoSet:
    classes: tuple[str, ...]
    photos: tuple[Photo, ...]
    cache: Path | None = None  # the folder for features of stored photos
    good: str = ""  # the class with no defect, if there is one
    # Features by extractor and photo, shared with every set derived from this one.
    _known: dict[str, dict[object, np.ndarray]] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.photos)

    @cached_property
    def labels(self) -> np.ndarray:
        return np.array([photo.label for photo in self.photos], dtype=np.int64)

    @cached_property
    def groups(self) -> np.ndarray:
        return np.array([photo.group for photo in self.photos], dtype=np.int64)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self.classes))

    @property
    def good_label(self) -> int | None:
        return self.classes.index(self.good) if self.good in self.classes else None

    @property
    def has_places(self) -> bool:
        """Does any mark say where its defect is?"""
        marks = (mark for photo in self.photos for mark in photo.marks)
        return any(mark.has_place and mark.label is not None for mark in marks)

    def holding(self, photos: Iterable[Photo]) -> "PhotoSet":
        return replace(self, photos=tuple(photos))

    def take(self, rows: Iterable[int]) -> "PhotoSet":
        return self.holding(self.photos[row] for row in rows)

    def of_class(self, label: int) -> "PhotoSet":
        return self.take(np.flatnonzero(self.labels == label))

    def at_most(self, per_class: int | np.ndarray, seed: int = 0) -> "PhotoSet":
        """A random choice from each larger class, in the original order."""
        return self.take(self.rows_within(per_class, seed))

    def rows_within(self, per_class: int | np.ndarray, seed: int = 0) -> np.ndarray:
        order = np.random.default_rng(seed).permutation(len(self))
        limits = np.broadcast_to(per_class, len(self.classes))
        kept = [order[self.labels[order] == label][:limit] for label, limit in enumerate(limits)]
        return np.sort(np.concatenate(kept))

    def numbered_as(self, classes: tuple[str, ...]) -> "PhotoSet":
        """With labels that index `classes`. Photos of other classes are left out."""
        labels = {n: classes.index(name) for n, name in enumerate(self.classes) if name in classes}
        photos = (replace(p, label=labels[p.label]) for p in self.photos if p.label in labels)
        return replace(self, classes=classes, photos=tuple(photos))

    def pixels(self, side: int) -> np.ndarray:
        return pixels_of(self.photos, side)

    @classmethod
    def of_images(cls, images: Iterable[Image.Image]) -> "PhotoSet":
        """Unlabelled and uncached."""
        return cls(("",), tuple(Photo(0, image.copy) for image in images))

    def features(self, name: str) -> np.ndarray:
        from lab.features.extractors import EXTRACTORS, extractor

        kind = EXTRACTORS[name]
        return self.features_by(kind.cache_name, kind.side, lambda: extractor(kind))

    def features_by(self, name: str, side: int, load: Callable[[], "Extractor"]) -> np.ndarray:
        """float32 [photos, features]; those of stored photos are computed once and cached."""
        from lab.features.cache import add_to_cache, read_cached

        folder = self.cache / name if self.cache else None
        if name not in self._known:
            self._known[name] = dict(read_cached(folder).items()) if folder else {}
        known = self._known[name]
        keys = [photo.digest or photo for photo in self.photos]
        missing = {k: photo for k, photo in zip(keys, self.photos, strict=True) if k not in known}
        done = 0
        for shard in chunks(missing, 1024):  # A stop loses at most one shard.
            for batch in chunks(shard, 64):
                progress.report(done / len(missing), "Reading features")
                pixels = pixels_of([missing[key] for key in batch], side)
                known.update(zip(batch, load().embed(pixels), strict=True))
                done += len(batch)
            if folder and (digests := [key for key in shard if isinstance(key, str)]):
                add_to_cache(folder, digests, np.stack([known[key] for key in digests]))
        return np.stack([known[key] for key in keys])
