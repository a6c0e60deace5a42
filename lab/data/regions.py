"""Where the defects of one photo are, in its full-size pixels."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import find_objects, maximum_filter
from scipy.ndimage import label as connected

from lab.data.record import Box

GAP = 0.01  # of the photo's longer side; nearer pieces of a mask are one defect

PixelBox = tuple[int, int, int, int]


def whole_pixels(box: Box) -> PixelBox:
    left, top = np.floor(np.round(box[:2], 6)).astype(int).tolist()
    right, bottom = np.ceil(np.round(box[2:], 6)).astype(int).tolist()
    return left, top, right, bottom


class Region(NamedTuple):
    label: int
    box: Box
    mask: np.ndarray | None = None  # bool, of the box in whole pixels; None if only a box is known

    @property
    def area(self) -> float:
        left, top, right, bottom = self.box
        return (right - left) * (bottom - top) if self.mask is None else int(self.mask.sum())

    def paint(self, canvas: np.ndarray, value: int) -> None:
        """On [height, width] of the whole photo."""
        left, top, right, bottom = whole_pixels(self.box)
        canvas[top:bottom, left:right][... if self.mask is None else self.mask] = value

    def on_photo(self, size: tuple[int, int]) -> np.ndarray:
        """bool [height, width]."""
        self.paint(canvas := np.zeros(size[::-1], bool), True)
        return canvas


def region_of(label: int, mask: np.ndarray, corner: tuple[int, int] = (0, 0)) -> Region | None:
    """All of a mask whose first pixel lies at `corner`; None if it is empty."""
    if not (box := Image.fromarray(mask).getbbox()):
        return None
    left, top, right, bottom = box
    x, y = corner
    return Region(label, (x + left, y + top, x + right, y + bottom), mask[top:bottom, left:right])


def separate_regions(label: int, mask: np.ndarray) -> list[Region]:
    """One for each defect in the mask of a whole photo."""
    if not (whole := region_of(label, mask)):
        return []
    assert whole.mask is not None
    reach = 1 + 2 * round(GAP * max(mask.shape) / 2)
    pieces = connected(maximum_filter(whole.mask, reach), np.ones((3, 3)))[0]
    found = []
    for number, (rows, columns) in enumerate(find_objects(pieces), 1):
        own = whole.mask[rows, columns] & (pieces[rows, columns] == number)
        corner = int(whole.box[0]) + columns.start, int(whole.box[1]) + rows.start
        found.append(region_of(label, own, corner))
    return [region for region in found if region]
