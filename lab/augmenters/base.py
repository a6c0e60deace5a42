"""The base class works out the counts; a subclass makes the photos of one class."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from lab import progress
from lab.augmenters import AUGMENTERS
from lab.augmenters.settings import Targets
from lab.data.photos import Photo, PhotoSet
from lab.data.variation_settings import Geometric


@dataclass(frozen=True)
class Balanced:
    photos: PhotoSet  # real ones first
    notes: tuple[str, ...] = ()
    variation: Geometric | None = None  # A network varies every photo anew at each step.


class Augmenter:
    name: str
    varies: bool = False
    summary: ClassVar[str]

    def __init_subclass__(cls, name: str = "", **options: Any) -> None:
        super().__init_subclass__(**options)
        if name:
            cls.name = name
            AUGMENTERS.add(name, cls)

    def __init__(self, training: PhotoSet, geometric: Geometric) -> None:
        self.training, self.geometric = training, geometric
        self.notes: list[str] = []

    def make(self, label: int, count: int, random: np.random.Generator) -> Iterable[Photo]:
        """Exactly `count` new photos of a class, unless the method leaves that class alone."""
        raise NotImplementedError

    def top_up(self, needed: np.ndarray, seed: int) -> list[Photo]:
        made: list[Photo] = []
        for label in np.flatnonzero(needed > 0).tolist():
            progress.report(len(made) / needed.sum(), f"Making photos by {self.name}")
            made += self.make(label, int(needed[label]), np.random.default_rng([seed, label]))
        return made

    def balance(self, targets: Targets, seed: int) -> Balanced:
        wanted = targets.resolve(self.training.classes, self.training.counts)
        kept = self.training.at_most(wanted, seed)
        photos = kept.holding([*kept.photos, *self.top_up(wanted - kept.counts, seed)])
        return Balanced(photos, tuple(self.notes), self.geometric if self.varies else None)

    def originals(self, label: int, count: int, random: np.random.Generator) -> list[Photo]:
        """Real photos of a class, each used as evenly as `count` allows."""
        own = self.training.of_class(label).photos
        return [own[row] for row in np.resize(random.permutation(len(own)), count)]
