"""The adapter that makes any trained generator an augmenter."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from PIL import Image

from lab.augmenters.base import Augmenter
from lab.augmenters.geometric import GeometricAugmenter
from lab.augmenters.methods import Method
from lab.data.photos import Photo, PhotoSet
from lab.data.variation_settings import Geometric
from lab.generators.runs import Run
from lab.generators.sampling.finisher import sample_source
from lab.generators.sampling.sampler import load_sampler
from lab.generators.sampling.screen import Sample


class Generated(Augmenter):
    """Joined with geometric, each makes half of what a class lacks."""

    run: Run

    def __init__(self, training: PhotoSet, geometric: Geometric, method: Method, run: Run) -> None:
        super().__init__(training, geometric)
        self.method, self.run = method, run
        self.name, self.varies = method.name, method.with_geometric
        photos = training.numbered_as(run.record.classes)
        self.source = sample_source(run, photos, method.finished, geometric)

    def make(self, label: int, count: int, random: np.random.Generator) -> Iterable[Photo]:
        name, served = self.training.classes[label], self.method.generates_for(self.training.counts)
        generated = count if served[label] else 0
        if self.varies:
            generated -= generated // 2
        own, seed = self.run.record.classes.index(name), int(random.integers(2**31))
        for sample in self.source.images([load_sampler(self.run)], own, generated, seed):
            yield Photo(
                label,
                sample.image,
                self.method.model,
                parents=sample.parents,
                load_large=partial(_as_large_as_its_parent, sample),
                flaw=sample.flaw,
            )
        self.notes = self.source.notes()
        if self.varies:
            yield from GeometricAugmenter(self.training, self.geometric).make(
                label, count - generated, random
            )


def _as_large_as_its_parent(sample: Sample) -> Image.Image:
    return sample.image(sample.parents[0].size if sample.parents else None)
