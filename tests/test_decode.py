import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from lab.data.decode import STORED_PIXELS, decode
from lab.errors import UnreadableError

RAMP = np.tile(np.linspace(0, 1, 48), (32, 1))
COLOUR = np.stack([RAMP, RAMP[:, ::-1], np.full_like(RAMP, 0.5)], 2)
RGB = Image.fromarray((255 * COLOUR).round().astype(np.uint8))


def saved(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def tiff(values, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, values, **options)
    return buffer.getvalue()


def error(content, expected):
    return np.abs(np.asarray(decode(content), float) - 255 * np.atleast_3d(expected)).mean()


@pytest.mark.parametrize(
    ("mode", "kind", "tolerance"),
    [
        *(("RGB", kind, 0.5) for kind in ("PNG", "TIFF", "BMP")),
        *(("RGB", kind, 4) for kind in ("JPEG", "WEBP", "HEIF")),
        ("CMYK", "JPEG", 4),
        ("CMYK", "TIFF", 0.5),
        ("RGBA", "PNG", 0.5),
    ],
)
def test_formats_give_the_same_pixels(mode, kind, tolerance):
    assert error(saved(RGB.convert(mode), kind), COLOUR) < tolerance


def test_grey_and_palette():
    assert error(saved(Image.fromarray((255 * RAMP).round().astype(np.uint8)), "PNG"), RAMP) < 0.5
    indexed = Image.fromarray(np.tile(np.arange(48, dtype=np.uint8), (32, 1)))
    indexed.putpalette(np.asarray(RGB)[0].tobytes())
    assert error(saved(indexed, "PNG"), COLOUR) < 0.5


@pytest.mark.parametrize("values", [RAMP, COLOUR], ids=["grey", "colour"])
@pytest.mark.parametrize("white", [4095, 65535])
@pytest.mark.parametrize("write", [imagecodecs.png_encode, tiff], ids=["png", "tiff"])
def test_deep_images_use_the_range_they_fill(values, white, write):
    assert error(bytes(write((0.8 * white * values).round().astype(np.uint16))), 0.8 * values) < 0.5


@pytest.mark.parametrize("white", [1, 255])
def test_float_images(white):
    assert error(tiff((white * RAMP).astype(np.float32)), RAMP) < 0.5
    assert error(tiff((white * COLOUR).astype(np.float32), photometric="rgb"), COLOUR) < 0.5


def test_colour_under_transparency_stays_hidden():
    assert decode(saved(Image.new("RGBA", (8, 8), (255, 0, 0, 0)), "PNG")).getpixel((0, 0)) == (
        255,
        255,
        255,
    )


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_exif_rotation_is_applied_and_exif_dropped(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    content = saved(RGB.transpose(Image.Transpose.ROTATE_90), kind, exif=exif)
    assert error(content, COLOUR) < 4
    assert not decode(content).getexif()


def test_deep_tiff_is_turned_upright():
    values = (65535 * np.rot90(RAMP)).astype(np.uint16)
    assert error(tiff(values, extratags=[(274, "H", 1, 6, False)]), RAMP) < 0.6


def test_a_long_photo_shrinks_whole():
    image = Image.new("RGB", (6000, 300), "black")
    image.paste("red", (5950, 0, 6000, 300))
    small = decode(saved(image, "JPEG"))
    assert small.width * small.height <= STORED_PIXELS
    assert small.width / small.height == pytest.approx(20, rel=0.02)
    assert small.getpixel((small.width - 2, 40))[0] > 200


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "not a JPEG"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a JPEG"),
        (saved(RGB, "JPEG")[:700], "damaged"),
        (saved(Image.new("1", (16000, 16000)), "PNG"), "250 million"),
    ],
    ids=["empty", "eps", "truncated", "huge"],
)
def test_unreadable_files_say_why(content, reason):
    with pytest.raises(UnreadableError, match=reason):
        decode(content)
