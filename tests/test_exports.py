"""Whole photos with their marks, as YOLO, COCO and masks."""

import numpy as np
import pytest
import yaml
from helpers import command, read_csv, texture
from PIL import Image, ImageDraw
from sources import write

import lab
from lab.data.dataset import open_dataset

FORMATS = ["yolo", "coco", "masks"]
SIZE = (200, 150)
NAMES = {"pit": "black", "no: 1.0": "white"}  # The second name would trip YAML.
CONTENTS = [["pit"]] * 3 + [["no: 1.0"]] * 4 + [["pit", "no: 1.0"]] * 3 + [[]] * 10


@pytest.fixture
def parts(tmp_path):
    """COCO with round outlines, so that each mark has a box and a mask."""
    images, annotations = [], []
    (folder := tmp_path / "in").mkdir()
    for number, defects in enumerate(CONTENTS):
        image = texture(number, SIZE).point(lambda value: 90 + value // 3)
        for lane, defect in enumerate(defects):
            angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
            outline = np.round(14 * np.c_[np.cos(angles), np.sin(angles)]) + np.array(
                [50 + 90 * lane, 40 + 6 * number]
            )
            ImageDraw.Draw(image).polygon(points := outline.ravel().tolist(), NAMES[defect])
            annotations.append(
                {
                    "image_id": number,
                    "category_id": list(NAMES).index(defect),
                    "segmentation": [points],
                }
            )
        image.save(folder / f"p{number}.png")
        images.append({"id": number, "file_name": f"p{number}.png"})
    categories = [{"id": number, "name": name} for number, name in enumerate(NAMES)]
    write(
        folder,
        {"all.json": {"images": images, "annotations": annotations, "categories": categories}},
    )
    return lab.import_dataset(folder, "parts", good="sound", split="60/20/20")


def marks_of(dataset):
    """For each photo: its file's name, its part, and its classes with their pixels."""
    for split in ("train", "val", "test"):
        for photo in dataset.whole_photos(split).photos:
            regions = [(dataset.classes[r.label], r.on_photo(photo.size)) for r in photo.regions()]
            yield photo, split, sorted(regions, key=lambda pair: pair[0])


def bounds(mask):
    return Image.fromarray(mask).getbbox()


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_comes_back_the_same(parts, tmp_path, format):
    command(
        "rebalance", "parts", "--method", "graft", "--format", format, "--out", tmp_path / "out"
    )
    back = lab.import_dataset(tmp_path / "out", "back")
    assert (back.classes, back.good) == (parts.classes, "sound")
    source = {row["path"]: row["source"] for row in read_csv(tmp_path / "out/manifest.csv")}
    before = {photo.stored.source: (photo, *rest) for photo, *rest in marks_of(parts)}
    for photo, split, marks in marks_of(back):
        original, old_split, old_marks = before.pop(source[photo.stored.source])
        assert split == old_split and np.array_equal(photo.full_size(), original.full_size())
        assert [name for name, _ in marks] == [name for name, _ in old_marks]
        for (_, mask), (_, old) in zip(marks, old_marks, strict=True):
            assert bounds(mask) == pytest.approx(bounds(old), abs=1)
            assert format == "yolo" or np.array_equal(mask, old)
    assert not before


@pytest.mark.parametrize("method", ["graft", "geometric", "oversample"])
@pytest.mark.parametrize("format", FORMATS)
def test_synthetic_marks_lie_on_their_defects(parts, tmp_path, format, method):
    plain = lab.Geometric(colour_jitter=False, brightness=False, blur=False)
    lab.rebalance("parts", method, out := tmp_path / "out", format=format, geometric=plain)
    rows = {row["path"]: row for row in read_csv(out / "manifest.csv")}
    (out / "manifest.csv").unlink()  # or synthetic photos would be set aside
    training = set(parts.table.source[parts.table.split == "train"])
    checked = 0
    for photo, split, marks in marks_of(lab.import_dataset(out, "back")):
        if (row := rows[photo.stored.source])["origin"] == "real":
            continue
        assert split == "train" and set(row["parents"].split("|")) <= training
        grey, covered = np.asarray(photo.full_size().convert("L")), np.zeros(SIZE[::-1], bool)
        for name, mask in marks:
            assert np.median(grey[mask]) < 50 if name == "pit" else np.median(grey[mask]) > 190
            covered |= mask
            checked += 1
        assert (np.abs(grey[~covered] - 130.0) > 90).sum() < 30
    assert checked >= 3


def test_data_yaml_names_the_defects_and_the_parts(parts, tmp_path):
    lab.rebalance("parts", "none", tmp_path / "out", format="yolo")
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_text()) == {
        "names": {0: "no: 1.0", 1: "pit"},
        **{split: f"images/{split}" for split in ("train", "val", "test")},
    }


def test_class_folders_of_a_boxed_dataset_hold_crops_of_grafts(parts, tmp_path):
    lab.rebalance("parts", "graft", out := tmp_path / "out", targets=lab.Targets(count=9))
    made = [Image.open(file) for file in out.glob("train/pit/*synthetic_graft*")]
    assert made and all(max(image.size) < 70 for image in made)
    assert all(
        np.mean(image.getpixel((image.width // 2, image.height // 2))) < 50 for image in made
    )


def test_what_cannot_be_marked_is_refused_or_left_out(paint, tmp_path, workspace):
    with pytest.raises(lab.LabError, match="cannot say where"):
        lab.rebalance("paint", "smote", tmp_path / "out", format="yolo")
    for method in ("geometric", "graft"):
        with pytest.raises(lab.LabError, match="needs boxes or masks"):
            lab.rebalance("paint", method, tmp_path / "out", format="coco")
    row = paint.table.index[paint.table.split == "train"][0]
    lab.mark_photo("paint", row, boxes=[((0.2, 0.2), (0.5, 0.5))])
    notes = lab.rebalance("paint", "none", tmp_path / "out", format="yolo")
    assert len(read_csv(tmp_path / "out/manifest.csv")) == 1
    assert f"no mark: {len(open_dataset('paint', workspace).table) - 1} photos" in " ".join(notes)


def test_a_crop_never_loses_a_defect_in_a_corner(tmp_path):
    mask = np.zeros((100, 200), np.uint8)
    mask[:8, :8] = 255
    write(tmp_path / "in", {"chip/a.png": None, "chip/a_mask.png": mask, "good/b.png": None})
    lab.import_dataset(tmp_path / "in", "set", split="100/0/0")
    targets = lab.Targets(per_class={"chip": 40})
    lab.rebalance("set", "geometric", tmp_path / "out", format="yolo", targets=targets)
    rows = [row for row in read_csv(tmp_path / "out/manifest.csv") if row["label"] == "chip"]
    assert len(rows) == 40 and "0" not in {row["marks"] for row in rows}


def test_a_mask_that_one_class_fills_comes_back(tmp_path):
    files = {f"images/{name}.png": None for name in "ab"}
    files |= {"labels/a.txt": "0 0.5 0.5 0.2 0.2", "labels/b.txt": "1 0.5 0.5 1 1"}
    lab.import_dataset(write(tmp_path / "in", files | {"classes.txt": "pit\ntint"}), "set")
    lab.rebalance("set", "none", tmp_path / "out", format="masks")
    assert lab.import_dataset(tmp_path / "out", "back").classes == ("pit", "tint")
