"""The exact pixels of a mark, from outlines and from the run-length codes of labelling tools."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageDraw

from lab.data.deep import check_size
from lab.data.record import Box

Size = tuple[int, int]
# Draws the mark, as mode "1", on a photo of that size; the scale takes its frame to that photo.
Region = Callable[[Size, np.ndarray], Image.Image]
LINE_WIDTH = 10  # pixels, as LabelMe draws lines and points into masks


def points_of(values: Sequence) -> np.ndarray:
    """[N, 2] from pairs or from a flat list."""
    points = np.array(values, float).reshape(-1, 2)
    if not len(points) or not np.isfinite(points).all():
        raise ValueError("a coordinate is not a number")
    return points


def bounds(values: Sequence | np.ndarray, margin: float = 0) -> Box:
    points = points_of(values)  # type: ignore[arg-type]
    left, top = (points.min(0) - margin).tolist()
    right, bottom = (points.max(0) + margin).tolist()
    return left, top, right, bottom


def corners(box: Box) -> np.ndarray:
    left, top, right, bottom = box
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)


def ellipse(centre: Sequence[float], radii: Sequence[float]) -> np.ndarray:
    angles = np.linspace(0, 2 * math.pi, 64, endpoint=False)
    return np.array(centre, float) + np.stack([np.cos(angles), np.sin(angles)], 1) * radii


def rotated(points: np.ndarray, degrees: float, centre: Sequence[float] | np.ndarray) -> np.ndarray:
    """Clockwise, as seen with y pointing down."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return (points - centre) @ np.array([[cos, sin], [-sin, cos]]) + centre


def outline(*polygons: np.ndarray) -> tuple[Box, Region]:
    def draw(size: Size, scale: np.ndarray) -> Image.Image:
        mask = Image.new("1", size)
        for polygon in polygons:
            ImageDraw.Draw(mask).polygon((polygon * scale).ravel().tolist(), 1)
        return mask

    if min(map(len, polygons)) < 3:
        raise ValueError("an outline needs three points")
    return bounds(np.concatenate(polygons)), draw


def stroke(points: np.ndarray, joined: bool = True) -> tuple[Box, Region]:
    """A line, such as along a crack, or separate points."""

    def draw(size: Size, scale: np.ndarray) -> Image.Image:
        mask, placed = Image.new("1", size), points * scale
        if joined:
            ImageDraw.Draw(mask).line(placed.ravel().tolist(), 1, LINE_WIDTH)
        for point in placed.tolist():
            ImageDraw.Draw(mask).circle(point, LINE_WIDTH / 2, 1)
        return mask

    return bounds(points, LINE_WIDTH / 2), draw


def bitmap(pixels: np.ndarray, origin: Sequence[float] = (0, 0)) -> tuple[Box, Region]:
    """`pixels` are true on the mark, and their corner lies at `origin`."""
    whole = Image.fromarray(pixels.astype(bool))
    if not (tight := whole.getbbox()):
        raise ValueError("the mask is empty")
    packed, piece_size = whole.crop(tight).tobytes(), whole.crop(tight).size  # a bit a pixel
    placed = np.reshape(tight, (2, 2)) + origin

    def draw(size: Size, scale: np.ndarray) -> Image.Image:
        low, high = (placed * scale).round().astype(int)
        piece = Image.frombytes("1", piece_size, packed).resize((high - low).clip(1).tolist())
        (mask := Image.new("1", size)).paste(piece, tuple(low.tolist()))
        return mask

    return bounds(placed), draw


def alternating_runs(counts: Sequence[int], pixels: int) -> np.ndarray:
    """Runs of background and mark in turn, as COCO and CVAT write them."""
    check_size(pixels)
    if sum(counts) > pixels:
        raise ValueError("its runs are longer than the photo")
    flat = np.repeat(np.arange(len(counts)) % 2 == 1, counts)
    return np.pad(flat, (0, pixels - len(flat)))


def numbered_runs(text: str) -> Region:
    """Kaggle's pairs of start and length, counting pixels from 1 down each column."""
    starts, lengths = np.array(text.split(), np.int64).reshape(-1, 2).T

    def draw(size: Size, scale: np.ndarray) -> Image.Image:
        ends, pixels = starts + lengths - 1, size[0] * size[1]
        if starts.min() < 1 or ends.max() > pixels:
            raise ValueError("its runs are longer than the photo")
        steps = np.zeros(pixels + 1, np.int8)
        np.add.at(steps, starts - 1, 1)
        np.add.at(steps, ends, -1)
        return Image.fromarray((steps.cumsum(dtype=np.int8)[:-1] > 0).reshape(size).T)

    return draw
