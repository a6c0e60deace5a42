"""Traditional augmentation: real photos, flipped, cropped and relit."""

from collections.abc import Callable, Iterable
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
            made = partial(_varied, self.geometric, int(random.integers(2**62)))
            yield Photo(
                label,
                partial(made, photo.load),
                self.name,
                photo.group,
                parents=(photo,),
                load_large=partial(made, photo.full_size),
                unvaried=photo,
            )


def _varied(settings: Geometric, seed: int, load: Callable[[], Image.Image]) -> Image.Image:
    image = torch.from_numpy(np.array(load())).permute(2, 0, 1)[None] / 255
    varied = vary(image, settings, torch.Generator().manual_seed(seed))
    return Image.fromarray((varied[0] * 255).round().byte().permute(1, 2, 0).numpy())
