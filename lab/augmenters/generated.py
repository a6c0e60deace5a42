"""The adapter that makes any trained generator an augmenter."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from lab.augmenters.base import Augmenter
from lab.augmenters.geometric import GeometricAugmenter
from lab.augmenters.methods import Method
from lab.data.photos import Photo, PhotoSet
from lab.data.variation_settings import Geometric
from lab.generators.runs import Run
from lab.generators.sampler import load_sampler
from lab.generators.screen import Screen


class Generated(Augmenter):
    """Joined with geometric, each makes half of what a class lacks."""

    def __init__(self, training: PhotoSet, geometric: Geometric, method: Method, run: Run) -> None:
        super().__init__(training, geometric)
        self.method, self.run = method, run
        self.name, self.varies = method.name, method.with_geometric
        known = run.record.classes
        as_the_run_numbers = (
            replace(p, label=known.index(training.classes[p.label])) for p in training.photos
        )
        self.screen = Screen(run, PhotoSet(known, tuple(as_the_run_numbers)))

    def make(self, label: int, count: int, random: np.random.Generator) -> Iterable[Photo]:
        name, served = self.training.classes[label], self.method.generates_for(self.training.counts)
        generated = int(served[label]) * (count - self.varies * (count // 2))
        own, seed = self.run.record.classes.index(name), int(random.integers(2**31))
        for pixels in self.screen.images([load_sampler(self.run)], own, generated, seed):
            yield Photo(label, partial(Image.fromarray, pixels), self.method.model)
        self.notes = self.screen.notes()
        if self.varies:
            yield from GeometricAugmenter(self.training, self.geometric).make(
                label, count - generated, random
            )
