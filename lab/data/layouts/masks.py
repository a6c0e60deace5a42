"""Segmentation masks that lie beside photos."""

import re
from collections import Counter
from pathlib import Path, PurePosixPath

import numpy as np

from lab.data.decode import UnreadableError, decode
from lab.data.sources import Files, read_file

MASK_WORDS = r"masks?|gt|ground[\s_-]?truths?|labels?|seg\w*|annotations?"
MASK_AFFIX = re.compile(rf"[\s_.-]({MASK_WORDS})$|^({MASK_WORDS})[\s_.-]")
MASK_FOLDER = re.compile(rf"(.*[\s_-])?({MASK_WORDS})([\s_-].*)?")


def find_masks(photos: Files) -> set[PurePosixPath]:
    """A mask is named after a photo and looks like one: either alone would drop real photos."""
    stems = Counter(name.stem.casefold() for name in photos)
    neighbours = Counter(name.with_suffix("") for name in photos)

    def named_as_mask(name: PurePosixPath) -> bool:
        stem = name.stem.casefold()
        if (bare := MASK_AFFIX.sub("", stem)) != stem:
            return bare in stems
        if any(MASK_FOLDER.fullmatch(part.casefold()) for part in name.parent.parts):
            return stems[stem] > 1
        lossless = name.suffix.lower() not in (".jpg", ".jpeg")
        return lossless and neighbours[name.with_suffix("")] > 1

    return {name for name, path in photos.items() if named_as_mask(name) and _is_flat(path)}


def _is_flat(path: Path) -> bool:
    """Nearly all in a few tones; resizing or JPEG softens a mask's edges."""
    try:
        tones = np.sort(decode(read_file(path)).convert("L").histogram())
    except UnreadableError:
        return False
    return bool(tones[-4:].sum() > 0.8 * tones.sum())
