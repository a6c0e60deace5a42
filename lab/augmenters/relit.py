"""Geometric, plus the relighting by which `fast` varies a rare class: a control for it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from PIL import Image

from lab.augmenters.geometric import GeometricAugmenter
from lab.data.photos import Photo
from lab.data.variation import relit


class Relit(GeometricAugmenter, name="relit"):
    summary = "Geometric, with half of the copies in another photo's colour and light."

    def make(self, label: int, count: int, random: np.random.Generator) -> Iterable[Photo]:
        for number, photo in enumerate(list(super().make(label, count, random))):
            if number % 2:
                yield photo
                continue
            donor = self.training.photos[random.integers(len(self.training))]
            yield replace(
                photo,
                load=partial(_relit, photo.load, donor),
                load_large=partial(_relit, photo.full_size, donor),
                parents=(*photo.parents, donor),
                group=-1,
                unvaried=None,
            )


def _relit(load: Callable[[], Image.Image], donor: Photo) -> Image.Image:
    image, light = (
        torch.from_numpy(np.array(picture)).permute(2, 0, 1)[None] / 255
        for picture in (load(), donor.load())
    )
    return Image.fromarray((relit(image, light)[0] * 255).round().byte().permute(1, 2, 0).numpy())
