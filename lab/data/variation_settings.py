"""Which variations suit the photos: a paint sag never runs upward."""

from lab.storage import Settings


class Geometric(Settings):
    """Both papers' traditional operations."""

    horizontal_flip: bool = True
    vertical_flip: bool = True
    rotation: bool = True
    zoom: bool = True
    crop: bool = True
    brightness: bool = True
    colour_jitter: bool = True
    noise: bool = True
    blur: bool = True
