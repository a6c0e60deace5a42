"""What machine-vision cameras write."""

import io
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers import ROOT, texture
from sources import imported, write

import lab
from lab.data.decode import decode
from lab.errors import UnreadableError


def tiff(values, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, values, **options)
    return buffer.getvalue()


WRITERS = {
    "png": lambda values: bytes(imagecodecs.png_encode(values)),
    "tif": tiff,
    "jp2": lambda values: bytes(imagecodecs.jpeg2k_encode(values)),
    "pgm": lambda values: b"P5\n# camera\n64 64\n65535\n" + values.astype(">u2").tobytes(),
}


def at_level(level, seed=0, dtype=np.uint16):
    return np.random.default_rng(seed).normal(level, level / 100, (64, 64)).astype(dtype)


def brightness(dataset):
    return [np.mean(stored.view()) for stored in dataset.stored(dataset.table)]


@pytest.mark.parametrize("suffix", ["pgm", "ppm", "jp2", "j2k"])
def test_formats_of_eight_bits(tmp_path, suffix):
    image = texture(0).convert("L" if suffix == "pgm" else "RGB")
    dataset = imported(tmp_path, {f"dent/1.{suffix}": np.asarray(image), "rust/1.png": None})
    assert dataset.stored(dataset.table)[0].view().tobytes() == image.convert("RGB").tobytes()


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize(("levels", "white"), [((3000, 48000), 65535), ((200, 900), 1023)])
def test_a_dataset_has_one_brightness_scale(tmp_path, suffix, levels, white):
    photos = [at_level(level) for level in levels]
    photos[0][5, 5] = 65535  # a hot pixel
    files = {f"{n}/1.{suffix}": WRITERS[suffix](values) for n, values in enumerate(photos)}
    expected = [255 * level / white for level in levels]
    assert brightness(imported(tmp_path, files)) == pytest.approx(expected, abs=1)
    later = write(tmp_path / "later", {"0/2.png": WRITERS["png"](at_level(levels[0], 1))})
    assert brightness(lab.add_photos(later, "set"))[2] == pytest.approx(expected[0], abs=1)


def test_floats_in_a_narrow_range_are_stretched_together(tmp_path):
    files = {
        f"{n}/1.tif": tiff(at_level(level, n, np.float32)) for n, level in enumerate((290, 310))
    }
    cold, warm = brightness(imported(tmp_path, files))
    assert 40 < cold < warm - 60 < 160


def test_predict_and_onnx_use_the_datasets_scale(tmp_path):
    def photos(seeds):
        levels = {"dark": 3000, "bright": 48000}
        return {
            f"{name}/{n}.png": WRITERS["png"](at_level(level, n + level))
            for name, level in levels.items()
            for n in seeds
        }

    imported(tmp_path, photos(range(6)))
    lab.fit("set", "sorter")
    fresh = write(tmp_path / "fresh", photos([9]))
    assert [row["label"] for row in lab.predict("sorter", fresh)] == ["bright", "dark"]
    lab.export_classifier("sorter", tmp_path / "classifier.onnx")
    words = [sys.executable, ROOT / "lab/classifiers/onnx_example.txt", fresh / "dark/9.png"]
    assert subprocess.check_output(words, cwd=tmp_path).startswith(b"dark")


def test_extra_pages_and_bands_are_mentioned(tmp_path):
    colour = np.asarray(texture(0))
    bands = np.dstack([colour, np.zeros((64, 64, 2), np.uint8)])
    files = {
        "a/bands.tif": tiff(bands, photometric="minisblack", planarconfig="contig"),
        "a/pages.tif": tiff(np.stack([colour, 0 * colour]), photometric="rgb"),
    }
    dataset = imported(tmp_path, files)
    assert {stored.view().tobytes() for stored in dataset.stored(dataset.table)} == {
        colour.tobytes()
    }
    assert "1 photo with extra bands" in (said := str(dataset.record.intake))
    assert "1 photo with several pages" in said


def test_out_of_memory_is_not_damage(monkeypatch):
    def exhausted(_):
        raise MemoryError

    monkeypatch.setattr("lab.data.decode._flatten", exhausted)
    with pytest.raises(UnreadableError, match="not enough memory"):
        decode(WRITERS["png"](at_level(100)))
