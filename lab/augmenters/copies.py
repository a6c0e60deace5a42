"""The two methods that make no new pixels."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lab.augmenters.base import Augmenter
from lab.data.photos import Photo


class Nothing(Augmenter, name="none"):
    summary = "Add nothing."
    keeps_marks = True

    def make(self, label: int, count: int, random: np.random.Generator) -> Iterable[Photo]:
        return ()


class Oversample(Augmenter, name="oversample"):
    summary = "Repeat the real photos."
    keeps_marks = True

    def make(self, label: int, count: int, random: np.random.Generator) -> Iterable[Photo]:
        return (replace(photo, origin=self.name) for photo in self.originals(label, count, random))
