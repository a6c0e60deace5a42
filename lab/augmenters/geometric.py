"""Traditional augmentation: real photos, flipped, cropped and relit."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import torch
from PIL import Image

from lab.augmenters.base import Augmenter
from lab.data.photos import Photo
from lab.data.regions import Region, separate_regions
from lab.data.variation import vary, warp
from lab.data.variation_settings import Geometric


class GeometricAugmenter(Augmenter, name="geometric"):
    summary = "Flip, turn, crop and relight the real photos."
    varies = uses_geometric = keeps_marks = True

    def make(self, label: int, count: int, random: np.random.Generator) -> Iterable[Photo]:
        for photo in self.originals(label, count, random):
            seed = int(random.integers(2**62))
            made = partial(_varied, self.geometric, seed)
            yield Photo(
                label,
                partial(made, photo.load),
                self.name,
                photo.group,
                parents=(photo,),
                load_large=partial(made, photo.full_size),
                unvaried=photo,
                load_regions=partial(_moved_regions, self.geometric, seed, photo),
            )


def _varied(settings: Geometric, seed: int, load: Callable[[], Image.Image]) -> Image.Image:
    image = torch.from_numpy(np.array(load())).permute(2, 0, 1)[None] / 255
    varied = vary(image, settings, torch.Generator().manual_seed(seed))
    return Image.fromarray((varied[0] * 255).round().byte().permute(1, 2, 0).numpy())


def _moved_regions(settings: Geometric, seed: int, photo: Photo) -> list[Region]:
    """A defect may leave the picture, or show a second time in a mirrored border."""
    moved = []
    for region in photo.regions():
        mask = torch.from_numpy(region.on_photo(photo.size))[None, None].float()
        cover = warp(mask, settings, torch.Generator().manual_seed(seed))[0, 0].numpy()
        pieces = separate_regions(region.label, cover > 0.4)
        moved += [piece._replace(mask=None) if region.mask is None else piece for piece in pieces]
    return moved
