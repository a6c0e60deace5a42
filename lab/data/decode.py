"""The one decoder: any supported photo to upright 8-bit RGB with no metadata."""

import io
import math
import warnings
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from lab.data.limits import MAX_PIXELS
from lab.errors import LabError

register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # _check_size refuses these.

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "HEIF")
SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff"),
    *(".bmp", ".webp", ".heic", ".heif"),
}
# Just under an eighth of a 12-megapixel photo each way, which JPEG decodes at little cost.
STORED_PIXELS = 432 * 432
QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations that swap width and height
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
TOO_LARGE = f"more than the limit of {MAX_PIXELS // 10**6} million pixels"


class UnreadableError(LabError):
    """The message is the reason alone; the caller knows which file it was."""


def is_photo(path: Path) -> bool:
    """By name, or by content for a photo under a wrong extension or none."""
    if path.suffix.lower() in SUFFIXES:
        return True
    try:
        Image.open(path, formats=FORMATS).close()
    except (OSError, ValueError, Image.DecompressionBombError):
        return False
    return True


class Decoded(NamedTuple):
    image: Image.Image
    size: tuple[int, int]  # of the upright photo before it was shrunk
    suffix: str  # the usual one of its true format


def decode(content: bytes, max_pixels: int = STORED_PIXELS) -> Image.Image:
    """The whole photo, shrunk to at most `max_pixels` with its aspect ratio kept."""
    return read_photo(content, max_pixels).image


def read_photo(content: bytes, max_pixels: int = STORED_PIXELS) -> Decoded:
    try:
        image, kind = _open(io.BytesIO(content))
        width, height = image.size
        image.draft(None, _fitted(image.size, max_pixels))
        was_reduced = image.size != (width, height)
        if image.getexif().get(ExifTags.Base.Orientation) in QUARTER_TURNS:
            width, height = height, width
        ImageOps.exif_transpose(image, in_place=True)
        size = (width, height) if was_reduced else image.size
        image = shrink(_flatten(image), max_pixels)
    except UnreadableError:
        raise
    except UnidentifiedImageError as error:
        raise UnreadableError("not a JPEG, PNG, TIFF, BMP, WebP or HEIC image") from error
    except Image.DecompressionBombError as error:
        raise UnreadableError(TOO_LARGE) from error
    except Exception as error:  # Each codec has its own errors for a damaged file.
        raise UnreadableError(f"damaged image ({error})") from error
    image.info.clear()
    return Decoded(image, size, ".jpg" if kind in ("JPEG", "MPO") else f".{kind.lower()}")


def shrink(image: Image.Image, max_pixels: int = STORED_PIXELS) -> Image.Image:
    size = _fitted(image.size, max_pixels)
    return image if size == image.size else image.resize(size, reducing_gap=3)


def _fitted(size: tuple[int, int], max_pixels: int) -> tuple[int, int]:
    scale = min(1.0, math.sqrt(max_pixels / (size[0] * size[1])))
    return max(1, int(size[0] * scale)), max(1, int(size[1] * scale))


def _check_size(pixels: int) -> None:
    if pixels > MAX_PIXELS:
        raise UnreadableError(TOO_LARGE)


def _open(file: BinaryIO) -> tuple[Image.Image, str]:
    """Pillow drops the low byte of deep colour, so deep PNG and TIFF are read as arrays."""
    header = file.read(26)
    file.seek(0)
    if header.startswith(TIFF_SIGNATURES) and (deep := _deep_tiff(file)):
        return deep, "TIFF"
    file.seek(0)
    image = Image.open(file, formats=FORMATS)
    _check_size(image.width * image.height)
    if image.format == "PNG" and header[24] == 16:  # the bit depth in the IHDR chunk
        from imagecodecs import png_decode

        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        file.seek(0)
        return _from_deep(png_decode(file.read()), orientation), "PNG"
    return image, str(image.format)


def _deep_tiff(file: BinaryIO) -> Image.Image | None:
    from tifffile import PHOTOMETRIC, TiffFile

    with TiffFile(file) as tiff:
        page = tiff.pages.first
        if page.bitspersample <= 8 or page.photometric == PHOTOMETRIC.SEPARATED:
            return None
        _check_size(page.imagewidth * page.imagelength)
        values = page.asarray()
        if page.axes.startswith("S"):
            values = np.moveaxis(values, 0, -1)
        inverted = page.photometric == PHOTOMETRIC.MINISWHITE
        return _from_deep(values, page.tags.valueof("Orientation", 1), inverted)


def _from_deep(values: np.ndarray, orientation: int, inverted: bool = False) -> Image.Image:
    """Scale by the range in use (0 to 1, or 8, 12 or 16 bits), so exposures stay comparable."""

    def to_bytes(channels: np.ndarray) -> np.ndarray:
        floats = np.nan_to_num(channels.astype(np.float32), posinf=0, neginf=0)
        low, high = float(floats.min()), float(floats.max())
        ranges = [1, 255, 4095, 65535][0 if channels.dtype.kind == "f" else 1 :]
        overshoot = 1.1 if channels.dtype.kind == "f" else 1  # Filters ring past the range.
        white = next((top for top in ranges if high <= top * overshoot), None)
        if white is None or low < white * (1 - overshoot):
            floats, white = floats - low, max(high - low, 1e-12)  # type: ignore[assignment]
        return (floats * (255 / white)).round().clip(0, 255).astype(np.uint8)  # type: ignore[operator]

    values = np.atleast_3d(values)
    colours = 3 if values.shape[2] >= 3 else 1
    planes = [
        255 - to_bytes(values[..., :colours]) if inverted else to_bytes(values[..., :colours])
    ]
    if values.shape[2] > colours:
        planes.append(to_bytes(values[..., colours : colours + 1]))
    pixels = np.concatenate(planes, axis=2)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image.getexif()[ExifTags.Base.Orientation] = int(orientation)
    return image


def _flatten(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:  # On white, as a viewer shows it.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
