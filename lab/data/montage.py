"""Many small images as one."""

from collections.abc import Sequence

import numpy as np

GAP = 2


def montage(rows: Sequence[Sequence[np.ndarray] | np.ndarray], columns: int = 0) -> np.ndarray:
    """Equal uint8 squares, row by row; a short row is left white at its end."""
    pitch = next(len(row[0]) for row in rows if len(row)) + GAP
    columns = columns or max(map(len, rows))
    sheet = np.full((len(rows) * pitch, columns * pitch, 3), 255, np.uint8)
    for y, row in enumerate(rows):
        for x, image in enumerate(row):
            sheet[y * pitch : (y + 1) * pitch - GAP, x * pitch : (x + 1) * pitch - GAP] = image
    return sheet[:-GAP, :-GAP]


def cell(sheet: np.ndarray, side: int, row: int, column: int) -> np.ndarray:
    """One square of a montage."""
    top, left = row * (side + GAP), column * (side + GAP)
    return sheet[top : top + side, left : left + side]


def wrapped(images: Sequence[np.ndarray] | np.ndarray, columns: int) -> np.ndarray:
    return montage([images[n : n + columns] for n in range(0, len(images), columns)], columns)
