"""A photo with its defect map and findings drawn on it."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lab.data.placing import MARK_COLOUR
from lab.data.record import Box
from lab.locating.findings import heat_image

SHOWN_SIDE = 720  # Smaller photos are enlarged, so that lines and numbers stay sharp.


def enlarged(photo: Image.Image) -> Image.Image:
    zoom = max(1, SHOWN_SIDE / max(photo.size))
    return photo.resize((round(zoom * photo.width), round(zoom * photo.height)))


def with_heat(photo: Image.Image, heat: np.ndarray) -> Image.Image:
    """`heat` runs from 0 to 1."""
    tint = Image.new("RGB", photo.size, MARK_COLOUR)
    return Image.composite(tint, photo, heat_image(0.65 * heat.astype(np.float32), photo.size))


def with_boxes(photo: Image.Image, boxes: Sequence[Box], size: tuple[int, int]) -> Image.Image:
    """Numbered from 1. The boxes are in the pixels of a photo of `size`."""
    pen, width = ImageDraw.Draw(drawn := photo.copy()), max(2, max(photo.size) // 300)
    font = ImageFont.load_default(16 * width)
    for number, box in enumerate(boxes, 1):
        left, top, right, bottom = (np.reshape(box, (2, 2)) * photo.size / size).ravel().tolist()
        pen.rectangle((left, top, right, bottom), outline=MARK_COLOUR, width=width)
        place = left + width, max(0, top - 19 * width)
        pen.text(place, str(number), "white", font, stroke_width=width, stroke_fill="black")
    return drawn
