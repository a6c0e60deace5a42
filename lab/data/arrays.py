"""Photos that a Python program holds in memory, as files for the one decoder."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from lab.errors import LabError

Picture = Image.Image | np.ndarray


def pictures_in(source: Picture | Sequence[Picture]) -> list[Picture]:
    """An array of four axes is a batch."""
    is_one = isinstance(source, Image.Image) or (isinstance(source, np.ndarray) and source.ndim < 4)
    return [source] if is_one else list(source)  # type: ignore[list-item,arg-type]


def as_file(picture: Picture, has_levels: bool) -> bytes:
    """More than 8 bits need the brightness scale of a dataset that had them."""
    if not isinstance(picture, Picture):
        raise LabError("A list holds PIL images or arrays. For files, give their folder.")
    if isinstance(picture, np.ndarray):
        array = picture[..., 0] if picture.shape[2:] == (1,) else picture
        is_grey = array.ndim == 2
        kinds = (np.uint8, np.uint16, np.float32) if has_levels and is_grey else (np.uint8,)
        if (
            not array.size
            or array.dtype not in kinds
            or not (is_grey or array.shape[2:] in ((3,), (4,)))
        ):
            raise LabError(
                "A photo as an array is uint8, [height, width] or [height, width, 3] in RGB "
                f"order. This one is {picture.dtype} {list(picture.shape)}."
            )
        picture = Image.fromarray(array)
    buffer = io.BytesIO()
    ImageOps.exif_transpose(picture).save(buffer, "TIFF", compression="raw")
    return buffer.getvalue()
