"""Masks that lie beside their photos, or in a folder of their own."""

import io
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image
from scipy.ndimage import minimum_filter

from lab import progress
from lab.data.decode import FORMATS, decoding
from lab.data.deep import check_size
from lab.data.layouts.contents import closeness
from lab.data.layouts.regions import Size
from lab.data.sources import Files, read_file
from lab.errors import UnreadableError
from lab.threads import map_in_threads

SURE_WORDS = r"masks?|gt|ground[\s_-]?truths?|segmentation(class|object)?s?"
WORDS = rf"{SURE_WORDS}|labels?|segs?|annotations?|anns?"
AFFIX = re.compile(rf"[\s_.-]({WORDS})([\s_.-]?\d{{1,2}})?$|^({WORDS})[\s_.-]")
FOLDER = re.compile(rf"(.*[\s_-])?({WORDS})([\s_-].*)?")
MAX_TONES = 32  # in a mask with hard edges


@dataclass(frozen=True)
class Mask:
    name: PurePosixPath
    path: Path
    photo: PurePosixPath
    tones: frozenset[int]  # besides 0; a mask with soft edges counts as one tone
    is_soft: bool = False


def find_masks(images: Files) -> tuple[list[Mask], dict[PurePosixPath, str]]:
    """A mask is named after a photo and looks like one: either alone would drop real photos.

    Also returns the images that are neither masks nor photos, with the reason.
    """
    by_stem: dict[str, list[PurePosixPath]] = defaultdict(list)
    for name in images:
        by_stem[name.stem.casefold()].append(name)
    named = {name: found for name in images if (found := _photos_for(name, by_stem))}
    looks = map_in_threads(lambda name: _tones(images[name]), named)
    looked = dict(zip(named, progress.track(looks, len(named), "Looking for masks"), strict=True))
    # A class folder called `label` may hold a few photos that are flat enough to pass.
    passed = Counter(name.parent for name in named if looked[name])
    tried = Counter(name.parent for name in named)
    masks, neither = [], {}
    for name, photos in named.items():
        if name.parent.name == "SegmentationObject":
            neither[name] = "a mask that numbers objects, and gives no class"
            continue
        is_beside = any(photo.parent == name.parent for photo in photos)
        if (look := looked[name]) and (is_beside or 2 * passed[name.parent] > tried[name.parent]):
            masks.append(Mask(name, images[name], max(photos, key=partial(_fit, name)), *look))
        elif _is_called_mask(name):
            neither[name] = "named as a mask, but it does not look like one"
    mask_folders = {mask.name.parent for mask in masks} - {mask.photo.parent for mask in masks}
    for name in images.keys() - named.keys():
        if name.parent in mask_folders or (_is_called_mask(name) and _tones(images[name])):
            neither[name] = "a mask without a photo"
    return masks, neither


def _in_mask_folder(name: PurePosixPath) -> bool:
    return any(FOLDER.fullmatch(part.casefold()) for part in name.parent.parts)


def _is_called_mask(name: PurePosixPath) -> bool:
    by_affix = re.search(rf"[\s_.-]({SURE_WORDS})$", name.stem.casefold())
    return bool(by_affix) or any(
        re.fullmatch(r"masks|gt|ground.?truths?", part.casefold()) for part in name.parent.parts
    )


def _photos_for(
    name: PurePosixPath, by_stem: dict[str, list[PurePosixPath]]
) -> list[PurePosixPath]:
    stem = name.stem.casefold()
    if (bare := AFFIX.sub("", stem)) != stem:
        return by_stem.get(bare) or by_stem.get(PurePosixPath(bare).stem, [])
    if _is_called_mask(name) and name.parent.name.casefold() in by_stem:
        return by_stem[name.parent.name.casefold()]  # a folder of masks for each photo
    others = [other for other in by_stem[stem] if other != name]
    if not others:
        return []
    # Both may lie under a wrapper such as tiles_with_masks, so only the folders that differ count.
    apart = [
        other
        for other in others
        if _in_mask_folder(PurePosixPath(*name.parts[closeness(name, other) :]))
        and not _in_mask_folder(PurePosixPath(*other.parts[closeness(name, other) :]))
    ]
    is_lossless = name.suffix.lower() not in (".jpg", ".jpeg")
    return apart or [other for other in others if is_lossless and other.parent == name.parent]


def _fit(mask: PurePosixPath, photo: PurePosixPath) -> tuple[int, int, bool]:
    """ground_truth/cut/0_mask.png belongs to test/cut/0.png, not to train/good/0.png."""
    shared = len(set(mask.parent.parts) & set(photo.parent.parts))
    return shared, closeness(mask, photo), photo.parent.name == mask.parent.name


def mask_values(path: Path) -> np.ndarray:
    """[height, width]: a palette's index, a grey level, or a colour as 0xRRGGBB."""
    with decoding(), Image.open(io.BytesIO(read_file(path)), formats=FORMATS) as image:
        check_size(image.width * image.height)
        if len(image.getbands()) == 1:
            return np.asarray(image).astype(np.int32)
        on_black = Image.alpha_composite(
            Image.new("RGBA", image.size, "black"), image.convert("RGBA")
        )
        red, green, blue, _ = np.moveaxis(np.asarray(on_black).astype(np.int32), 2, 0)
    is_grey = (red == green).all() and (green == blue).all()
    return red if is_grey else red << 16 | green << 8 | blue


def _tones(path: Path) -> tuple[frozenset[int], bool] | None:
    """Its tones and whether its edges are soft, or None if it does not look like a mask."""
    try:
        values = mask_values(path)
    except UnreadableError:
        return None
    lit = values[values != 0]
    tones = np.unique(lit)
    if len(tones) <= 1 or (
        len(tones) <= MAX_TONES and 4 * len(tones) < len(lit) and _is_in_patches(values)
    ):
        has_background = len(lit) < values.size or tones[0] <= MAX_TONES or tones[0] == 255
        return (frozenset(tones.tolist()), False) if has_background else None
    # Resizing or JPEG leaves tones between black and white, but only along the edges.
    top = tones[-1]
    between = (values > 0.15 * top) & (values < 0.85 * top)
    far_from_black = minimum_filter(values, 9) > 0.15 * top
    is_mostly_clean = (values <= 0.15 * top).any() and (between & far_from_black).sum() <= 0.1 * (
        values > 0.15 * top
    ).sum()
    is_flat = np.bincount(values.clip(0, 255).ravel())[[0, -1]].sum() > 0.6 * values.size
    return (frozenset([255]), True) if top <= 255 and is_mostly_clean and is_flat else None


def _is_in_patches(values: np.ndarray) -> bool:
    """Class numbers stand in patches, where the tones of a soft edge differ from pixel to pixel."""
    same = values[:, 1:] == values[:, :-1]
    return all(same[values[:, 1:] == tone].mean() > 0.5 for tone in np.unique(values[:, 1:]))


def draw_masks(masks: list[Mask], tone: int | None, size: Size, scale: np.ndarray) -> Image.Image:
    """A Region: the union of a photo's masks, or their pixels of one tone."""
    union = np.zeros(size[::-1], bool)
    for mask in masks:
        values = mask_values(mask.path)
        if abs(np.log(values.shape[1] / values.shape[0] * size[1] / size[0])) > 0.05:
            raise ValueError(f"{mask.name} has another shape than its photo")
        marked = (
            values > (values.max() / 2 if mask.is_soft else 0) if tone is None else values == tone
        )
        union |= np.asarray(Image.fromarray(marked).resize(size))
    return Image.fromarray(union)
