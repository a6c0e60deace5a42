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
from lab.generators.runs import Run


@dataclass(frozen=True)
class Balanced:
    photos: PhotoSet  # real ones first
    notes: tuple[str, ...] = ()
    variation: Geometric | None = None  # A network varies every photo anew at each step.


class Augmenter:
    name: str
    varies: bool = False
    summary: ClassVar[str]
    uses_geometric: ClassVar[bool] = False  # whether it obeys the switches of `Geometric`
    keeps_marks: ClassVar[bool] = False  # whether it can say where the defects of its photos are
    finds_marks: ClassVar[bool] = False  # whether it can, even from photos with only a label
    takes_run: ClassVar[bool] = False  # whether it can use any generator's samples, as `run`
    run: Run | None = None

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

    def balance(self, targets: Targets, seed: int, real: PhotoSet | None = None) -> Balanced:
        """`real` are the training photos that count and are kept, if not all of them."""
        real = self.training if real is None else real
        wanted = targets.resolve(real.classes, real.counts) * (self.training.counts > 0)
        kept = real.at_most(wanted, seed)
        photos = kept.holding([*kept.photos, *self.top_up(wanted - kept.counts, seed)])
        return Balanced(photos, tuple(self.notes), self.geometric if self.varies else None)

    def originals(self, label: int, count: int, random: np.random.Generator) -> list[Photo]:
        """Real photos of a class, each used as evenly as `count` allows."""
        own = self.training.of_class(label).photos
        return [own[row] for row in np.resize(random.permutation(len(own)), count)]
