"""The user's files are kept as they are, and everything made from them can be made again."""

import io
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import command, put, read_csv, texture
from PIL import Image

import lab
from lab.data.encode import without_metadata

SIZE = (1000, 750)


def with_metadata(image, kind, orientation=1, **options):
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[0x0112], exif[0x010E] = orientation, "SECRET"
    image.save(buffer, kind, exif=exif, **options)
    return buffer.getvalue()


@pytest.fixture
def large(tmp_path):
    """Upright photos by name, and the folder that holds them with metadata."""
    photos = {name: texture(n, SIZE) for n, name in enumerate(["a/0.png", "a/1.jpg", "b/2.jpg"])}
    photos["a/3.jpg"] = texture(3, SIZE)
    for name, image in photos.items():
        (file := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        kind, is_turned = ("PNG" if name.endswith("png") else "JPEG"), name == "a/3.jpg"
        stored = image.transpose(Image.Transpose.ROTATE_90) if is_turned else image
        file.write_bytes(with_metadata(stored, kind, 6 if is_turned else 1, quality=95))
    return photos, tmp_path / "in"


@pytest.mark.parametrize("method", ["geometric", "smote", "oversample"])
def test_an_export_is_upright_at_full_size_without_metadata(large, tmp_path, method):
    photos, source = large
    dataset = lab.import_dataset(source, "set", split="100/0/0")
    assert set(zip(dataset.table.width, dataset.table.height, strict=True)) == {SIZE}
    for stored in dataset.stored(dataset.table):
        assert stored.content() == (source / stored.source).read_bytes()
    shutil.rmtree(source)
    lab.rebalance("set", method, out := tmp_path / "out")
    rows = read_csv(out / "manifest.csv")
    assert len(rows) == 6
    for row in rows:
        image = Image.open(out / row["path"])
        assert image.size == SIZE
        assert b"SECRET" not in (out / row["path"]).read_bytes() and not image.getexif()
        if row["source"]:
            error = np.abs(np.asarray(image, float) - photos[row["source"]]).mean()
            assert error == 0 if row["source"].endswith("png") else error < 10
        assert image.format == ("PNG" if row["source"].endswith("png") else "JPEG")


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_loses_its_metadata_and_no_pixel(options):
    content = with_metadata(texture(0), "JPEG", comment="SECRET", xmp=b"SECRET", **options)
    bare = without_metadata(content + with_metadata(texture(1), "JPEG"))  # as a phone's depth map
    assert b"SECRET" not in bare
    assert Image.open(io.BytesIO(bare)).tobytes() == Image.open(io.BytesIO(content)).tobytes()


def test_views_are_rebuilt(large):
    (large[1] / "a/0.txt").write_text("0 0.5 0.5 0.2 0.2\n1 0.5 0.5 0.9 0.9")
    for layout in ("folders", "yolo"):
        dataset = lab.import_dataset(large[1], layout, layout=layout)
        before, (first, *rest) = dataset.part().pixels(64), dataset.folder.glob("views/*")
        first.write_bytes(first.read_bytes()[:500])
        for file in rest:
            file.unlink()
        assert np.array_equal(dataset.part().pixels(64), before)


def test_linked_photos_stay_in_place_and_are_checked(large, tmp_path, workspace):
    assert "stay in place" in command("import", large[1], "--name", "set", "--link")
    assert not list(workspace.home.glob("datasets/set/photos/*"))
    lab.rebalance("set", "none", tmp_path / "whole")
    texture(9, SIZE).save(large[1] / "a/0.png")
    with pytest.raises(lab.LabError, match=r"a/0\.png was changed"):
        lab.rebalance("set", "none", tmp_path / "out")
    archive = shutil.make_archive(tmp_path / "set", "zip", large[1])
    assert "Only a folder" in command("import", archive, "--name", "z", "--link", fails=True)


def test_an_import_without_room_is_refused_before_any_photo_is_read(tmp_path, monkeypatch):
    put(tmp_path / "in", ["a/1.png", "b/2.png"])
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1000))
    with monkeypatch.context() as patch, pytest.raises(lab.LabError, match="--link"):
        patch.setattr("lab.data.ingest.read_photo", lambda *_: pytest.fail("Too late."))
        lab.import_dataset(tmp_path / "in", "set")
    assert len(lab.import_dataset(tmp_path / "in", "set", link=True).table) == 2
