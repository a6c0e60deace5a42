"""Images as bytes, never with a photo's metadata."""

import io
import re

import numpy as np
from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile, get_sampling

JPEG_START = b"\xff\xd8"
JFIF_HEADER = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # not stuffing, a restart or padding
END_OF_IMAGE, METADATA_MARKERS = 0xD9, {*range(0xE0, 0xF0), 0xFE}  # APP0 to APP15, and comments


def encode(image: Image.Image | np.ndarray, lossless: bool = True, **options: object) -> bytes:
    """PNG, or JPEG, by default at a quality where the loss is far below sensor noise."""
    picture = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    buffer = io.BytesIO()
    if lossless:
        picture.save(buffer, "PNG", compress_level=1, **options)
    else:
        picture.save(buffer, "JPEG", **{"quality": 95, "subsampling": 0} | options)
    return buffer.getvalue()


def encode_like(image: Image.Image, jpeg: bytes) -> bytes:
    """With that JPEG's own tables, so that pixels taken from it come out nearly unchanged."""
    with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as model:
        assert isinstance(model, JpegImageFile)
        tables, subsampling, mode = model.quantization, get_sampling(model), model.mode
    if mode == "L" and not np.diff(np.asarray(image.reduce(8)), axis=2).any():
        image = image.convert("L")
    return encode(image, False, quality=-1, qtables=tables, subsampling=subsampling)


def is_plain_jpeg(content: bytes) -> bool:
    """Does it show the same without its metadata?"""
    if not content.startswith(JPEG_START):
        return False
    with Image.open(io.BytesIO(content), formats=["JPEG"]) as image:
        is_turned = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
        # An Adobe segment, which goes with the metadata, can change what the colours mean.
        return not (is_turned or image.mode == "CMYK" or "adobe" in image.info)


def without_metadata(content: bytes) -> bytes | None:
    """A plain JPEG's own compressed pixels, and nothing else; None for any other file.

    Encoding it again would lose a little, and take fifty times as long.
    """
    if not is_plain_jpeg(content):
        return None
    kept, at = [JPEG_START, JFIF_HEADER], len(JPEG_START)
    while marker := JPEG_MARKER.search(content, at):
        kept.append(content[at : marker.start()])
        if marker[0][1] == END_OF_IMAGE:  # Phones append depth maps and videos after it.
            return b"".join([*kept, marker[0]])
        at = marker.end() + int.from_bytes(content[marker.end() : marker.end() + 2])
        if marker[0][1] not in METADATA_MARKERS:
            kept.append(content[marker.start() : at])
    return None
