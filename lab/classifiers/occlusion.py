"""A heat map for a classifier that has no locator: what it cannot do without."""

import numpy as np
from PIL import Image, ImageFilter

from lab.classifiers.saved import SavedClassifier
from lab.data.photos import PhotoSet

HEAT_CELLS = 6  # a side


def evidence(saved: SavedClassifier, image: Image.Image) -> np.ndarray:
    """[cells, cells] from 0 to 1: how far the winning class falls with that part smoothed."""
    pixels, grid = np.asarray(image), np.linspace(0, 1, 2 * HEAT_CELLS + 1)[1::2]
    smooth = np.asarray(image.filter(ImageFilter.GaussianBlur(max(image.size) / 8)))
    ys, xs = (np.linspace(0, 1, length) for length in pixels.shape[:2])
    variants = [image]
    for y, x in ((y, x) for y in grid for x in grid):
        # Flat in the middle with a soft rim: a hard edge would itself look like a defect.
        cover = np.outer(
            *((2 - 1.8 * HEAT_CELLS * abs(axis - at)).clip(0, 1) for axis, at in ((ys, y), (xs, x)))
        )
        variants.append(
            Image.fromarray(
                (pixels + cover[..., None] * (smooth - pixels.astype(float)))
                .round()
                .astype(np.uint8)
            )
        )
    logits = saved.model.logits(saved.model.embed(PhotoSet.of_images(variants)))
    lead = logits[:, logits[0].argmax()] - logits.mean(1)
    loss = (lead[0] - lead[1:]).clip(0).reshape(HEAT_CELLS, HEAT_CELLS)
    return loss / (loss.max() + 1e-9)
