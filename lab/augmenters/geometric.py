"""Traditional augmentation: real photos, flipped, cropped and relit."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import torch
from PIL import Image

from lab.augmenters.base import Augmenter
from lab.data.decode import shrink
from lab.data.photos import Photo
from lab.data.regions import Region, separate_regions
from lab.data.variation import vary, warp
from lab.data.variation_settings import Geometric

TRIES = 30
KEPT, SLIVER = 0.7, 0.05  # shares of a defect's area


class GeometricAugmenter(Augmenter, name="geometric"):
    summary = "Flip, turn, crop and relight the real photos."
    varies = uses_geometric = keeps_marks = True

    def make(self, label: int, count: int, random: np.random.Generator) -> Iterable[Photo]:
        for photo in self.originals(label, count, random):
            seed = _seed_for(photo, self.geometric, random)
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


def _seed_for(photo: Photo, settings: Geometric, random: np.random.Generator) -> int:
    """One that leaves most of each marked class in the picture."""
    small = [_cells(own, photo.size) for own in _by_label(photo.regions())]
    for _ in range(TRIES):
        seed = int(random.integers(2**62))
        if all(_warped(mask, settings, seed).sum() >= KEPT * mask.sum() for mask in small):
            break
    return seed


def _by_label(regions: list[Region]) -> list[list[Region]]:
    return [[r for r in regions if r.label == label] for label in {r.label for r in regions}]


def _cells(regions: list[Region], size: tuple[int, int]) -> np.ndarray:
    canvas = np.zeros(size[::-1], np.uint8)
    for region in regions:
        region.paint(canvas, 255)
    return np.asarray(shrink(Image.fromarray(canvas), 128 * 128)) > 0


def _warped(mask: np.ndarray, settings: Geometric, seed: int) -> np.ndarray:
    batch = torch.from_numpy(mask)[None, None].float()
    return warp(batch, settings, torch.Generator().manual_seed(seed))[0, 0].numpy()


def _varied(settings: Geometric, seed: int, load: Callable[[], Image.Image]) -> Image.Image:
    image = torch.from_numpy(np.array(load())).permute(2, 0, 1)[None] / 255
    varied = vary(image, settings, torch.Generator().manual_seed(seed))
    return Image.fromarray((varied[0] * 255).round().byte().permute(1, 2, 0).numpy())


def _moved_regions(settings: Geometric, seed: int, photo: Photo) -> list[Region]:
    """A defect may show a second time in a mirrored border."""
    moved = []
    for region in photo.regions():
        cover = _warped(region.on_photo(photo.size), settings, seed)
        pieces = [
            p for p in separate_regions(region.label, cover > 0.4) if p.area >= SLIVER * region.area
        ]
        moved += [piece._replace(mask=None) if region.mask is None else piece for piece in pieces]
    return moved
