"""The one decoder: any supported photo to upright 8-bit RGB with no metadata."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from lab.data.deep import TOO_LARGE, Levels, check_size, read_raw, to_image
from lab.data.limits import MAX_PIXELS
from lab.errors import UnreadableError

register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # check_size refuses these.

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "HEIF", "PPM", "JPEG2000")
FORMAT_NAMES = "JPEG, PNG, TIFF, BMP, WebP, HEIC, PGM, PPM or JPEG 2000"
SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".heic"),
    *(".heif", ".pgm", ".ppm", ".pbm", ".pnm", ".jp2", ".j2k", ".jpf", ".jpx"),
}
# Just under an eighth of a 12-megapixel photo each way, which JPEG decodes at little cost.
STORED_PIXELS = 432 * 432
QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations that swap width and height


class Decoded(NamedTuple):
    image: Image.Image
    size: tuple[int, int]  # of the upright photo before it was shrunk
    suffix: str  # the usual one of its true format
    orientation: int  # how EXIF turned it; 1 is not at all
    taken: float | None  # seconds, by the camera's clock
    remarks: tuple[str, ...]  # what the file has that was not used


def is_photo(path: Path) -> bool:
    """By name, or by content for a photo under a wrong extension or none."""
    if path.suffix.lower() in SUFFIXES:
        return True
    try:
        Image.open(path, formats=FORMATS).close()
    except (OSError, ValueError, Image.DecompressionBombError):
        return False
    return True


@contextmanager
def decoding() -> Iterator[None]:
    """Each codec has its own errors; they all become an UnreadableError with the reason."""
    try:
        yield
    except UnreadableError:
        raise
    except UnidentifiedImageError as error:
        raise UnreadableError(f"not a {FORMAT_NAMES} image") from error
    except Image.DecompressionBombError as error:
        raise UnreadableError(TOO_LARGE) from error
    except MemoryError as error:
        raise UnreadableError("there is not enough memory to open it") from error
    except Exception as error:
        raise UnreadableError(f"damaged image ({error})") from error


def decode(
    content: bytes, max_pixels: int = STORED_PIXELS, levels: Levels | None = None
) -> Image.Image:
    """The whole photo, shrunk to at most `max_pixels` with its aspect ratio kept."""
    return read_photo(content, max_pixels, levels).image


def read_photo(
    content: bytes, max_pixels: int = STORED_PIXELS, levels: Levels | None = None
) -> Decoded:
    """Without `levels`, a photo of more than 8 bits is scaled by its own range."""
    with decoding():
        if raw := read_raw(content):
            image, kind, remarks = to_image(raw, levels), raw.format, raw.remarks
        else:
            image = Image.open(io.BytesIO(content), formats=FORMATS)
            check_size(image.width * image.height)
            kind = "JPEG" if image.format == "MPO" else str(image.format)
            has_pages = kind != "JPEG" and getattr(image, "is_animated", False)
            remarks = ("several pages, of which the first is used",) if has_pages else ()
        full, exif = image.size, image.getexif()
        orientation, taken = exif.get(ExifTags.Base.Orientation, 1), _capture_time(exif)
        image.draft(None, _fitted(full, max_pixels))
        was_reduced = image.size != full
        ImageOps.exif_transpose(image, in_place=True)
        if not was_reduced:
            full = image.size
        elif orientation in QUARTER_TURNS:
            full = full[1], full[0]
        image = shrink(_flatten(image), max_pixels)
    image.info.clear()
    suffix = ".jpg" if kind == "JPEG" else f".{kind.lower()}"
    return Decoded(
        image, full, suffix, orientation if orientation in range(9) else 1, taken, remarks
    )


def _capture_time(exif: Image.Exif) -> float | None:
    with suppress(Exception):  # Broken EXIF must not cost the photo.
        written = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
        return datetime.strptime(written[:19], "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC).timestamp()
    return None


def shrink(image: Image.Image, max_pixels: int = STORED_PIXELS) -> Image.Image:
    size = _fitted(image.size, max_pixels)
    return image if size == image.size else image.resize(size, reducing_gap=3)


def _fitted(size: tuple[int, int], max_pixels: int) -> tuple[int, int]:
    scale = min(1.0, math.sqrt(max_pixels / (size[0] * size[1])))
    return max(1, int(size[0] * scale)), max(1, int(size[1] * scale))


def _flatten(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:  # On white, as a viewer shows it.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
