"""Photos of more than 8 bits, or of floats, and the brightness scale that brings them to 8."""

import io
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from lab.data.limits import MAX_PIXELS
from lab.errors import UnreadableError

Levels = tuple[float, float]  # the values that become black and white
TOO_LARGE = f"more than the limit of {MAX_PIXELS // 10**6} million pixels"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
JPEG2000_SIGNATURES = (b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")
PNM_HEADER = re.compile(rb"P([56])" + rb"(?:\s|#.*\n)+(\d+)" * 3 + rb"\s")
HEADER_BYTES = 1024
FLOAT_OVERSHOOT = 1.1  # Filters ring past the range.


class Raw(NamedTuple):
    """The values of a file that Pillow would clip, scale or refuse."""

    values: np.ndarray  # [height, width, channels], grey or RGB, then perhaps alpha
    format: str
    orientation: int = 1
    inverted: bool = False
    remarks: tuple[str, ...] = ()

    @property
    def colours(self) -> np.ndarray:
        return self.values[..., : 3 if self.values.shape[2] >= 3 else 1]


class Span(NamedTuple):
    low: float
    high: float
    is_float: bool


def check_size(pixels: int) -> None:
    if pixels > MAX_PIXELS:
        raise UnreadableError(TOO_LARGE)


def may_be_deep(header: bytes) -> bool:
    if header.startswith(b"\x89PNG"):
        return header[24:25] == b"\x10"  # the bit depth in the IHDR chunk
    if pnm := PNM_HEADER.match(header):
        return int(pnm[4]) > 255
    return header.startswith(TIFF_SIGNATURES + JPEG2000_SIGNATURES)


def read_raw(content: bytes) -> Raw | None:
    """None for a file that Pillow reads rightly."""
    if not may_be_deep(content[:HEADER_BYTES]):
        return None
    if content.startswith(TIFF_SIGNATURES):
        return _tiff(content)
    if pnm := PNM_HEADER.match(content):
        shape = int(pnm[3]), int(pnm[2]), 1 if pnm[1] == b"5" else 3
        check_size(shape[0] * shape[1])
        return Raw(np.frombuffer(content, ">u2", np.prod(shape), pnm.end()).reshape(shape), "PPM")
    from imagecodecs import jpeg2k_decode, png_decode

    with Image.open(io.BytesIO(content), formats=("PNG", "JPEG2000")) as image:
        check_size(image.width * image.height)
        if image.format == "JPEG2000":
            return Raw(np.atleast_3d(jpeg2k_decode(content))[..., :4], "JPEG2000")
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        return Raw(np.atleast_3d(png_decode(content)), "PNG", orientation)


def _tiff(content: bytes) -> Raw | None:
    from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile

    with TiffFile(io.BytesIO(content)) as tiff:
        page = tiff.pages.first
        colours = page.samplesperpixel - len(page.extrasamples)
        has_alpha = len(page.extrasamples) == 1 and page.extrasamples[0] != EXTRASAMPLE.UNSPECIFIED
        has_bands = bool(page.extrasamples) and not has_alpha
        if (page.bitspersample <= 8 and not has_bands) or colours > 3:  # or CMYK
            return None
        check_size(page.imagewidth * page.imagelength)
        values = page.asarray()
        values = np.atleast_3d(np.moveaxis(values, 0, -1) if page.axes.startswith("S") else values)
        remarks = ["several pages, of which the first is used"] if len(tiff.pages) > 1 else []
        if has_bands:
            values = values[..., : 3 if values.shape[2] >= 3 else 1]
            remarks.append("extra bands; the first three are used, or the first of two")
        inverted = page.photometric == PHOTOMETRIC.MINISWHITE
        return Raw(values, "TIFF", page.tags.valueof("Orientation", 1), inverted, tuple(remarks))


def _finite(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)


def span_of(raw: Raw) -> Span:
    """Over blocks of 2×2, so that a hot or dead pixel has no say, but the smallest spot has."""
    values = _finite(raw.colours)
    height, width = (length // 2 * 2 for length in values.shape[:2])
    corners = [values[y:height:2, x:width:2] for y in (0, 1) for x in (0, 1)]
    if not corners[0].size:
        corners = [values]
    darkest, brightest = np.maximum.reduce(corners).min(), np.minimum.reduce(corners).max()
    low, high = sorted([float(darkest), float(brightest)])
    return Span(low, high, raw.values.dtype.kind == "f")


def shared_levels(spans: Sequence[Span]) -> Levels:
    """From 0 to the top of the smallest bit depth that holds every photo.

    Values that fill under an eighth of that, as a thermal camera's do, are stretched instead.
    """
    low, high = min(span.low for span in spans), max(span.high for span in spans)
    whites = [1, 255] if spans[0].is_float else [2**bits - 1 for bits in range(8, 17)]
    usual = _from_zero(Span(low, high, spans[0].is_float), whites)
    if usual and high - low >= usual[1] / 8:
        return usual
    margin = max(high - low, 1e-6) / 4  # for later photos that are darker or brighter
    return low - margin, high + margin


def own_levels(values: np.ndarray) -> Levels:
    """For a photo alone: 0 to 1, or 8, 12 or 16 bits, whichever it fits."""
    floats, is_float = _finite(values), values.dtype.kind == "f"
    low, high = float(floats.min()), float(floats.max())
    whites = [1, 255, 4095, 65535] if is_float else [255, 4095, 65535]
    return _from_zero(Span(low, high, is_float), whites) or (low, max(high, low + 1e-12))


def _from_zero(span: Span, whites: Sequence[int]) -> Levels | None:
    overshoot = FLOAT_OVERSHOOT if span.is_float else 1
    white = next((white for white in whites if span.high <= white * overshoot), None)
    return None if white is None or span.low < white * (1 - overshoot) else (0, white)


def to_image(raw: Raw, levels: Levels | None) -> Image.Image:
    def to_bytes(values: np.ndarray, chosen: Levels | None) -> np.ndarray:
        if values.dtype == np.uint8:
            return values
        black, white = chosen or own_levels(values)
        scaled = (_finite(values) - black) * (255 / (white - black))
        return scaled.round().clip(0, 255).astype(np.uint8)

    pixels, alpha = to_bytes(raw.colours, levels), raw.values[..., raw.colours.shape[2] :]
    pixels = 255 - pixels if raw.inverted else pixels
    if alpha.size:
        pixels = np.concatenate([pixels, to_bytes(alpha, None)], axis=2)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image.getexif()[ExifTags.Base.Orientation] = int(raw.orientation)
    return image
