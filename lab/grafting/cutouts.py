"""A defect lifted from its photo, with a margin of surface and a note of where it lay."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from scipy import ndimage
from torch import Tensor

from lab.data.decode import shrink
from lab.data.photos import Photo
from lab.data.regions import PixelBox, Region, whole_pixels
from lab.grafting.sites import Site, site_of
from lab.grafting.surface import as_tensor, blurred, prominence, spread, surface_of, to_log

MAX_PIXELS = 1_500_000  # A larger cutout is kept shrunk.
STANDS_OUT = 4.0  # times the surface's median unevenness: about 2.7 deviations
TEXTURE_BELOW = 0.7  # of mean prominence
MATERIAL_HUE = 0.15  # radians between the RGB vectors of a defect and its surface


@dataclass(frozen=True, eq=False)
class Cutout:
    photo: Photo
    label: int | None  # None for a decoy, which is sound surface
    site: Site
    pixels: Image.Image
    mask: Image.Image  # mode L
    feather: Image.Image  # mode L: 255 on the mask and its halo, fading to 0 within the margin
    hue_change: float
    is_texture: bool  # It is another kind of surface, and no rougher or darker than the sound one.

    @property
    def parents(self) -> tuple[Photo, ...]:
        """Real photos: a generated one stands for those that gave it its pixels."""
        return (self.photo,) if self.photo.stored else self.photo.parents


def cut_out(photo: Photo, image: Image.Image, region: Region, is_rough: bool = False) -> Cutout:
    """`image` is the photo at full size. A box, or a rough mask, is trimmed to what stands out."""
    left, top, right, bottom = whole_pixels(region.box)
    halo = 2 + 0.06 * math.sqrt(region.area)  # pixels
    margin = math.ceil(3 * halo + 4)
    window: PixelBox = (
        max(0, left - margin),
        max(0, top - margin),
        min(image.width, right + margin),
        min(image.height, bottom + margin),
    )
    pixels = shrink(image.crop(window), MAX_PIXELS)
    drawn = Image.fromarray(region.on_photo(image.size)).crop(window).convert("L")
    mask = np.asarray(drawn.resize(pixels.size, Image.Resampling.BOX)) > 0
    halo *= pixels.width / drawn.width

    logs = to_log(as_tensor(pixels))
    surface = surface_of(logs, torch.from_numpy(~mask)[None].float())
    has_surface = region.area < 0.9 * image.width * image.height
    if has_surface and (is_rough or region.mask is None or region.mask.all()):
        mask = _trimmed(mask, logs - surface, halo)
    inside = torch.from_numpy(mask)[None]
    outside = ndimage.distance_transform_edt(~mask) / halo
    feather = Image.fromarray((255 * (2 - outside).clip(0, 1)).astype(np.uint8))
    return Cutout(
        photo,
        region.label,
        site_of(image, window, region),
        pixels,
        Image.fromarray(mask).convert("L"),
        feather,
        _hue_change(logs, surface, inside),
        bool(prominence(logs - surface, ~inside)[inside].mean() < TEXTURE_BELOW),
    )


def _trimmed(rough: np.ndarray, detail: Tensor, halo: float) -> np.ndarray:
    """All of it if nothing stands out, as with a change of texture."""
    size = blurred(blurred(detail)).square().mean(0).sqrt()
    inside = torch.from_numpy(rough)
    level = max(STANDS_OUT * spread(size, ~inside), 0.3 * spread(size, inside, 0.98))
    reach = 1 + 2 * round(halo / 2)
    joined = ndimage.maximum_filter(rough & (size.numpy() > level), reach)
    mask = rough & ndimage.minimum_filter(ndimage.binary_fill_holes(joined), reach)
    return mask if mask.sum() >= 0.03 * rough.sum() else rough


def _hue_change(logs: Tensor, surface: Tensor, mask: Tensor) -> float:
    """In radians, of the quarter of the defect that differs most."""
    likeness = F.cosine_similarity(blurred(logs).exp(), surface.exp(), dim=0)
    return spread(likeness.clamp_max(1).acos(), mask, 0.75)


def is_material(cutouts: Sequence[Cutout]) -> bool:
    """Shading leaves the paint's hue. One class is judged together: grey primer on grey paint
    shows what it is only beside the same primer on red."""
    return bool(np.quantile([cutout.hue_change for cutout in cutouts], 0.75) > MATERIAL_HUE)


def decoy(shape: Cutout, good: Photo) -> Cutout:
    """A good photo's surface, from the place and in the outline of a defect."""
    image = good.full_size()
    pixels = shrink(image.crop(shape.site.window_on(image.size)), MAX_PIXELS)
    return replace(
        shape,
        photo=good,
        label=None,
        pixels=pixels,
        mask=shape.mask.resize(pixels.size),
        feather=shape.feather.resize(pixels.size),
    )
