"""Lift each rare defect from its photo, and blend it into others."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
from PIL import Image

from lab import progress
from lab.augmenters.base import Augmenter, Balanced
from lab.augmenters.generated import Generated
from lab.augmenters.mapping import Mapper
from lab.augmenters.methods import Method
from lab.augmenters.settings import Targets
from lab.data.decode import shrink
from lab.data.originals import CONTEXT, crop
from lab.data.photos import REAL, Photo, PhotoSet
from lab.data.regions import Region
from lab.data.variation_settings import Geometric
from lab.generators.sampling.screen import BLANK
from lab.grafting.cutouts import Cutout, cut_out, is_material
from lab.grafting.grafter import FAINT, METHOD, Graft, Grafter, hosts_for
from lab.grafting.sources import MAX_SOURCES, marked_cutouts, varied_first, with_marks
from lab.wording import counted

DECOY_SHARE = 0.25  # of the grafts of the class that gets most
DECOY_SHAPES = 4  # photos of each class


class Grafting(Augmenter, name=METHOD):
    summary = "Lift each defect from its photo, and blend it into other photos."
    uses_geometric = keeps_marks = finds_marks = takes_run = True

    def __init__(self, training: PhotoSet, geometric: Geometric) -> None:
        super().__init__(training, geometric)
        self.whole, self.grafter = with_marks(training), Grafter(geometric)
        self.cutouts = cache(self._cutouts)
        # Where the training photos are crops, the result must be a crop too.
        crops = (photo for photo in training.photos if photo.stored and photo.stored.box)
        self._crop_of = {photo.stored.original: photo for photo in crops if photo.stored}

    @cached_property
    def _mapper(self) -> Mapper:
        return Mapper(self.whole)

    def _mapped(self, photos: list[Photo], label: int) -> list[Cutout]:
        cutouts = []
        for photo in progress.track(photos, len(photos), "Finding the defects"):
            image = photo.full_size()
            cutouts.append(cut_out(photo, image, self._mapper.region(image, label), is_rough=True))
        return cutouts

    def _cutouts(self, label: int, count: int = MAX_SOURCES) -> list[Cutout]:
        if marked := marked_cutouts(label, self.whole, count):
            return marked
        self._note(
            f"{self.training.classes[label]} has no marks, so the lab's own map chose what to "
            "lift. Marking a few photos on the Data page gives cleaner grafts."
        )
        return self._mapped(varied_first(self.whole.of_class(label).photos, count), label)

    def _generated(
        self, label: int, real: list[Cutout], random: np.random.Generator
    ) -> list[Cutout]:
        """As many as there are real ones, at the least."""
        assert self.run
        name, model = self.training.classes[label], self.run.record.settings.model
        if name not in self.run.record.classes:
            return []
        generator = Generated(self.training, self.geometric, Method(model, model), self.run)
        drawn = generator.make(label, max(len(real), MAX_SOURCES // 2), random)
        samples = [sample for sample in drawn if sample.flaw != BLANK]
        if not self._has_boxes:
            return self._mapped(samples, label)
        # A crop's defect fills its middle, and it goes where a real one lay.
        inset, cutouts = CONTEXT / (1 + 2 * CONTEXT), []
        for number, sample in enumerate(samples):
            image = sample.full_size()
            box = np.multiply([inset, inset, 1 - inset, 1 - inset], image.size * 2)
            cutout = cut_out(sample, image, Region(label, tuple(box)))
            cutouts.append(replace(cutout, site=real[number % len(real)].site))
        return cutouts

    @property
    def _has_boxes(self) -> bool:
        return any(mark.stored.box for photo in self.whole.photos for mark in photo.marks)

    def make(self, label: int, count: int, random: np.random.Generator) -> Iterable[Photo]:
        if label == self.training.good_label:
            return self._decoys(count, random)
        real = self.cutouts(label, min(count, MAX_SOURCES))
        pools = [real]
        if self.run and (generated := self._generated(label, real, random)):
            pools.append(generated)
        # A crop shows the graft alone, and marks name every class of a whole photo.
        may_mix = bool(self._crop_of) or any(photo.marks for photo in self.training.photos)
        hosts = {mixed: hosts_for(label, self.whole, mixed) for mixed in (False, True)}
        material, made = is_material(real), []
        for number in progress.track(range(count), count, "Grafting"):
            pool = pools[number % len(pools)]
            cutout = pool[number // len(pools) % len(pool)]
            near = hosts[may_mix and not cutout.site.is_large]
            made.append(self._photo(self.grafter.graft(cutout, material, near, random)))
        if faint := sum(photo.flaw == FAINT for photo in made):
            self._note(
                f"Hard to see, and marked as faint: {counted(faint, 'graft')} of "
                f"{self.training.classes[label]}."
            )
        return made

    def _decoys(self, count: int, random: np.random.Generator) -> list[Photo]:
        good = self.training.good_label
        assert good is not None
        labels = [label for label in np.flatnonzero(self.whole.counts).tolist() if label != good]
        shapes = [shape for label in labels for shape in self.cutouts(label, DECOY_SHAPES)]
        if not shapes:
            self._note("There is no defect to graft.")
            return []
        photos = self.whole.of_class(good).photos
        chosen = (shapes[row] for row in random.integers(len(shapes), size=count))
        return [self.grafter.decoy(shape, photos, random).photo() for shape in chosen]

    def _photo(self, graft: Graft) -> Photo:
        photo = graft.photo()
        if not self._crop_of:
            return photo

        def cropped() -> Image.Image:
            ends = np.array([region.box for region in graft.regions()] or [graft.box])
            return crop(photo.full_size(), (*ends[:, :2].min(0), *ends[:, 2:].max(0)))

        rows = [self._crop_of.get(p.stored.original, p) for p in photo.parents[::-1] if p.stored]
        return replace(
            photo, load=lambda: shrink(cropped()), load_large=cropped, parents=tuple(rows)
        )

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def balance(self, targets: Targets, seed: int, real: PhotoSet | None = None) -> Balanced:
        """Good photos get decoys even when they need no topping up, unless their count is set."""
        balanced, good = super().balance(targets, seed, real), self.training.good_label
        is_set = targets.undersample or self.training.good in targets.per_class
        if good is None or is_set or not self.training.counts[good]:
            return balanced
        photos = balanced.photos
        made = photos.holding(photo for photo in photos.photos if photo.origin != REAL).counts
        if (missing := int(DECOY_SHARE * made.max()) - made[good]) <= 0:
            return balanced
        decoys = self._decoys(missing, np.random.default_rng([seed, good, 1]))
        self._note(
            f"{counted(len(decoys), 'good photo')} got a patch of other good surface, so that a "
            "model cannot learn the seam."
        )
        return Balanced(photos.holding([*photos.photos, *decoys]), tuple(self.notes))
