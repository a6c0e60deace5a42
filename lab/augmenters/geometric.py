"""Traditional augmentation: real photos, flipped, cropped and relit."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import torch
from PIL import Image

from lab.augmenters.base import Augmenter
from lab.data.photos import Photo
from lab.data.variation import vary
from lab.data.variation_settings import Geometric


class GeometricAugmenter(Augmenter, name="geometric"):
    summary = "Flip, turn, crop and relight the real photos."
    varies = True

    def make(self, label: int, count: int, random: np.random.Generator) -> Iterable[Photo]:
        for photo in self.originals(label, count, random):
            load = partial(_varied, photo, self.geometric, int(random.integers(2**62)))
            yield Photo(label, load, self.name, group=photo.group, unvaried=photo)


def _varied(photo: Photo, settings: Geometric, seed: int) -> Image.Image:
    image = torch.from_numpy(np.array(photo.load())).permute(2, 0, 1)[None] / 255
    varied = vary(image, settings, torch.Generator().manual_seed(seed))
    return Image.fromarray((varied[0] * 255).round().byte().permute(1, 2, 0).numpy())
