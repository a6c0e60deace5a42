"""Blend a posed cutout into a photo, in that photo's light, focus and grain.

The cutout's detail goes onto the host's surface, as in Poisson cloning (Pérez and others, 2003),
but on logarithms, since a mark shades a bright surface and a dim one by the same factor.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageChops
from torch import Tensor

from lab.data.regions import PixelBox, whole_pixels
from lab.grafting.cutouts import MAX_PIXELS, Cutout
from lab.grafting.sites import Pose
from lab.grafting.surface import (
    as_tensor,
    blurred,
    from_log,
    prominence,
    spread,
    surface_of,
    to_log,
)

LEAST_SHARPNESS = 0.5  # of a cutout's finest detail, which is kept on however soft a host
VISIBLE_LEVELS, VISIBLE_FACTOR = 4.0, 1.4  # grey levels; and times the host's own unevenness
MOST_BURNT = 0.1  # of a graft may turn pure white; more is a glare, and shows no defect


class Placement:
    """A pose on a photo of a given size."""

    def __init__(self, pose: Pose, size: tuple[int, int]) -> None:
        self.pose, self.extent = pose, np.maximum(np.multiply(pose.extent, size), 1)
        cos, sin = math.cos(math.radians(pose.angle)), math.sin(math.radians(pose.angle))
        self._unturn = np.array([[cos, -sin], [sin, cos]])
        self._centre = np.multiply(pose.centre, size)
        reach = np.abs(self._unturn) @ self.extent / 2
        ends = np.clip([self._centre - reach, self._centre + reach], 0, size)
        self.box: PixelBox = whole_pixels(tuple(ends.ravel()))

    def warped(self, image: Image.Image) -> Image.Image:
        """One of a cutout's images, as it falls into `box`; black outside it."""
        size = self.box[2] - self.box[0], self.box[3] - self.box[1]
        if self.pose.angle or (np.abs(self.extent - size) > 2).any():
            return self._turned(image, size)
        image = image.resize(size)  # It fills the box, so no border is lost to rounding.
        flips = (Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.FLIP_TOP_BOTTOM)
        for flip, is_on in zip(flips, self.pose.flips, strict=True):
            image = image.transpose(flip) if is_on else image
        return image

    def _turned(self, image: Image.Image, size: tuple[int, int]) -> Image.Image:
        if (self.extent < 0.8 * np.array(image.size)).any():  # `transform` would alias.
            image = image.resize(tuple(np.ceil(self.extent).astype(int).tolist()))
        zoom = np.where(self.pose.flips, -1, 1) * image.size / self.extent
        matrix = zoom[:, None] * self._unturn
        shift = matrix @ (self.box[:2] - self._centre) + np.divide(image.size, 2)
        terms = np.column_stack([matrix, shift]).ravel().tolist()
        # Its bicubic filter would ring a dark mark with white.
        return image.transform(size, Image.Transform.AFFINE, terms, Image.Resampling.BILINEAR)

    def mask(self, cutout: Cutout) -> np.ndarray:
        """bool, of `box`. A thin mark that shrinks is still marked."""
        cover = np.asarray(self.warped(cutout.mask))
        return cover > min(100, cover.max() // 2)


class Blend(NamedTuple):
    box: PixelBox
    pixels: Image.Image  # of that box
    visibility: float  # from 1 up, it can be seen


def blend(host: Image.Image, cutout: Cutout, pose: Pose, is_material: bool) -> Blend:
    """A large cutout is kept shrunk, so a large graft is worked out on a shrunk host too. Only
    the change is enlarged, which leaves the host's own detail as it was."""
    left, top, right, bottom = Placement(pose, host.size).box
    factor = math.ceil(math.sqrt((right - left) * (bottom - top) / MAX_PIXELS))
    if factor <= 1:
        return _blend(host, cutout, pose, is_material)
    small = host.reduce(factor)
    made = _blend(small, cutout, pose, is_material)
    box, before = (left, top, right, bottom), small.crop(made.box)
    size = right - left, bottom - top
    lighter, darker = (
        ImageChops.subtract(*pair).resize(size, Image.Resampling.BILINEAR)
        for pair in ((made.pixels, before), (before, made.pixels))
    )
    pixels = ImageChops.subtract(ImageChops.add(host.crop(box), lighter), darker)
    return Blend(box, pixels, made.visibility)


def _blend(host: Image.Image, cutout: Cutout, pose: Pose, is_material: bool) -> Blend:
    placement = Placement(pose, host.size)
    before, source = (
        as_tensor(image) for image in (host.crop(placement.box), placement.warped(cutout.pixels))
    )
    feather, is_inside = (
        torch.from_numpy(np.array(placement.warped(image)))[None] / 255
        for image in (cutout.feather, Image.new("L", cutout.pixels.size, 255))
    )
    mask = torch.from_numpy(placement.mask(cutout))[None]
    is_sound = (feather < 1) & (is_inside == 1)

    logs = to_log(torch.cat([before, source]))
    surfaces = surface_of(logs, is_sound.float())
    (own, brought), (under, lifted_from) = (logs - surfaces).chunk(2), surfaces.chunk(2)
    # Only what stands out is brought along; the source's ordinary texture would leave a patch.
    share = feather if cutout.is_texture else feather * prominence(brought, is_sound)
    # A ratio of colours means little where the paint reflects almost none of one.
    paint, grey = lifted_from.mean((1, 2)), brought.mean(0, keepdim=True)
    brought = torch.lerp(grey, brought, (paint.min() - paint.max()).exp())
    detail, grain = _matched(own, brought, is_sound, share, pose.strength)
    old_paint, new_paint = from_log(lifted_from), from_log(under)
    # A highlight adds light. As a factor, one from dark paint would burn out a bright one.
    brightest = (
        torch.maximum(before, new_paint) + pose.strength * (source - old_paint).amax(0).relu()
    )
    after = torch.minimum(from_log(under + detail), brightest)
    if is_material:
        opacity = _opacity(source - old_paint, mask)
        # Where the source's own paint shows through, the host's takes its place.
        material = from_log(to_log(source) + grain) + (1 - opacity) * (new_paint - old_paint)
        covered = torch.lerp(before, material, min(1.0, pose.strength))
        after = torch.lerp(after, covered, (2 * opacity).clamp_max(1))
    after = after.clamp_(0, 255).round_()
    pixels = Image.fromarray(after.byte().permute(1, 2, 0).numpy())
    visibility = _visibility(before - new_paint, after - new_paint, mask)
    burnt = ((after.amin(0) == 255) & (source.amin(0) < 250) & mask).sum() / (mask.sum() + 1)
    return Blend(placement.box, pixels, 0 if burnt > MOST_BURNT else visibility)


def _matched(
    own: Tensor, brought: Tensor, is_sound: Tensor, share: Tensor, strength: float
) -> tuple[Tensor, Tensor]:
    """The host's and the cutout's detail, mixed band by band to the host's usual roughness.

    The host's texture stays as far as the cutout brings none. Also returns the grain that stays.
    """
    own_coarse, brought_coarse = blurred(own), blurred(brought)
    own_fine, brought_fine = own - own_coarse, brought - brought_coarse

    def ratio(ours: Tensor, theirs: Tensor) -> float:
        return (spread(theirs[1], is_sound) + 1e-4) / (spread(ours[1], is_sound) + 1e-4)

    def complement(roughness: float) -> Tensor:
        """Independent textures add up in squares."""
        return (1 - (share * min(1.0, roughness)).square()).sqrt()

    fine, coarse = ratio(own_fine, brought_fine), ratio(own_coarse, brought_coarse)
    sharpness = min(strength, max(LEAST_SHARPNESS * strength, 1 / fine))
    grain = complement(sharpness * fine) * own_fine
    kept = grain + complement(strength * coarse) * own_coarse
    return kept + share * (sharpness * brought_fine + strength * brought_coarse), grain


def _opacity(change: Tensor, mask: Tensor) -> Tensor:
    """1 where the material covers the paint, and less where the mask holds some of both."""
    size = blurred(change.square().mean(0, True).sqrt())
    inside = blurred(mask.float())
    return (size / (0.75 * spread(size, mask, 0.75) + 1)).clamp_max(1) * (2 * inside).clamp_max(1)


def _visibility(before: Tensor, after: Tensor, mask: Tensor) -> float:
    """From how far each strays from the host's surface."""
    was, now = (spread(blurred(x).square().mean(0).sqrt(), mask, 0.9) for x in (before, after))
    return now / max(VISIBLE_LEVELS, VISIBLE_FACTOR * was)
