import json

import numpy as np
import pytest
from helpers import put, texture
from openpyxl import Workbook
from PIL import Image

import lab


def imported(root, **options):
    dataset = lab.import_dataset(root, "set", **options)
    return dataset, dict(zip(dataset.table.source, dataset.table.label, strict=True))


@pytest.fixture
def root(tmp_path):
    return tmp_path / "photos"


@pytest.mark.parametrize(
    "pattern",
    [
        "{}/{}.png",
        "wrap/per/{}/{}.PNG",
        "{}/Imgs/{}.jpg",
        "{0}/day {1}/x.png",
        "site {1}/{0}/x.png",
        "all/{}_{}.png",
        "{} ({}).png",
        "{}/{}.dat",
    ],
)
def test_folders_and_prefixes_give_each_photo_its_class_and_pixels(root, pattern):
    expected = {pattern.format(label, n): label for label in ("Riß", "锈 斑") for n in (1, 2)}
    images = put(root, expected)
    dataset, labels = imported(root)
    assert labels == expected
    for stored in dataset.stored(dataset.table):
        assert stored.view().tobytes() == images[stored.source].tobytes()


def test_crossed_folders_are_not_guessed(root):
    put(
        root,
        [f"{side}/{label}/1.png" for side in ("north", "south") for label in ("crack", "rust")],
    )
    with pytest.raises(lab.LabError, match="--class-level"):
        imported(root)
    assert imported(root, class_level=2)[0].classes == ("crack", "rust")


def test_litter_masks_and_strays(root):
    put(
        root,
        [
            "a/1.jpg",
            "a/2.jpg",
            "a/2.png",
            "b/3.png",
            "loose.png",
            "__MACOSX/a/1.jpg",
            ".cache/x.png",
            "a/Thumbs.db",
        ],
    )
    (root / "masks").mkdir()
    for name in ("a/1.png", "b/3_mask.png", "masks/3.png"):
        Image.new("L", (64, 64)).save(root / name)
    (root / "b/broken.jpg").write_bytes(b"oops")
    dataset, labels = imported(root)
    assert labels == {"a/1.jpg": "a", "a/2.jpg": "a", "a/2.png": "a", "b/3.png": "b"}
    assert list(dataset.record.set_aside) == ["b/broken.jpg", "loose.png"]


def test_own_split_is_kept_but_siblings_of_held_out_photos_leave_training(root):
    images = put(
        root,
        [
            f"{part}/{label}/{n}.png"
            for part in ("train", "Valid", "test")
            for label in "ab"
            for n in (1, 2)
        ],
    )
    images["test/a/1.png"].transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(
        root / "train/a/flipped.png"
    )
    dataset, _ = imported(root)
    splits = dataset.table.set_index("source").split
    assert splits.pop("train/a/flipped.png") == "left-out"
    assert all(
        split == source.split("/")[0].lower().replace("valid", "val")
        for source, split in splits.items()
    )
    assert "1 training photos are left out" in " ".join(dataset.notes())


TABLE_PHOTOS = {"img/a.png": "Riß", "img/b.png": "rust", "img/c.png": "NA"}


@pytest.mark.parametrize(
    "content",
    [
        "file,label\nimg/a.png,Riß\nimg/b.png,rust\nimg/c.png,NA\n".encode(),
        "Survey 2024\r\n\r\nFile Name;CLASS;note\r\n"
        "IMG\\A.PNG; Riß ;x, y\r\n;;\r\nimg\\b.png;rust;\r\nC:\\old\\img\\c.png;NA;\r\n".encode(
            "utf-8-sig"
        ),
        "label\timage\nRiß\ta\nrust\tb\nNA\tc\n".encode("utf-16"),
        "a.png,Riß\nb.png,rust\nc.png,NA\n".encode("cp1252"),
        "filename, Riß, rust, NA\na.png,1,0,0\nb.png,0,1,0\nc.png,0,0,1\n".encode(),
    ],
    ids=["plain", "excel", "utf-16 stems", "headerless ansi", "one-hot"],
)
def test_tables_as_spreadsheets_save_them(root, content):
    put(root, TABLE_PHOTOS)
    (root / "labels.csv").write_bytes(content)
    assert imported(root)[1] == TABLE_PHOTOS


def test_workbook_with_groups_and_splits(root, tmp_path):
    put(root, [f"{n}.png" for n in range(1, 6)])
    book = Workbook()
    sheet = book.create_sheet("labels")
    for row in (
        ["Title"],
        [],
        ["photo", "Label", "Specimen", "Split"],
        [1, 7, "p", "train"],
        [2, 7, "q", "Train"],
        [3, 7, "q", "TEST"],
        [4, "a;b"],
        ["9.png", 7],
    ):
        sheet.append(row)
    book.save(tmp_path / "labels.xlsx")
    dataset, labels = imported(root, labels=tmp_path / "labels.xlsx")
    assert labels == {"1.png": "7", "2.png": "7", "3.png": "7", "4.png": "b"}
    assert dataset.table.label.tolist()[-2:] == ["a", "b"]
    assert dataset.table.split.tolist() == ["train", "left-out", "test", "train", "train"]
    aside = dataset.record.set_aside
    assert aside["5.png"] == "no label"
    assert "no such photo" in aside["9.png"]


def test_a_table_of_measurements_does_not_relabel_class_folders(root):
    put(root, ["crack/1.png", "crack/2.png", "rust/3.png"])
    (root / "notes.csv").write_text("file,camera\n1.png,left\n2.png,right\n3.png,left\n")
    assert imported(root)[0].classes == ("crack", "rust")


def voc(boxes):
    objects = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{a}</xmin><ymin>{b}</ymin><xmax>{c}</xmax><ymax>{d}</ymax></bndbox></object>"
        for name, (a, b, c, d) in boxes.items()
    )
    return {
        "ANNOTATIONS/p.xml": f"<annotation><filename>stale.jpg</filename>{objects}</annotation>"
    }


def coco(boxes):
    content = {
        "images": [{"id": 4, "file_name": "p.png", "width": 400, "height": 200}],  # twice the photo
        "categories": [{"id": n, "name": name} for n, name in enumerate([*boxes, "unused"])],
        "annotations": [
            {"image_id": 4, "category_id": n, "bbox": [2 * a, 2 * b, 2 * (c - a), 2 * (d - b)]}
            for n, (a, b, c, d) in enumerate(boxes.values())
        ],
    }
    return {"boxes.json": json.dumps(content)}


def yolo(shape):
    def write(boxes):
        fractions = [np.array(box) / [200, 100, 200, 100] for box in boxes.values()]
        lines = [" ".join(map(str, [n, *shape(*box)])) for n, box in enumerate(fractions)]
        return {
            "labels/p.txt": "\n".join(lines),
            "data.yaml": f"train: C:\\old\nnames: [{', '.join(boxes)}]",
        }

    return write


@pytest.mark.parametrize(
    "write",
    [
        voc,
        coco,
        yolo(lambda a, b, c, d: [(a + c) / 2, (b + d) / 2, c - a, d - b]),
        yolo(lambda a, b, c, d: [a, b, c, b, c, d, a, d]),
        yolo(lambda a, b, c, d: [a, b, c, b, (a + c) / 2, d]),
    ],
    ids=["voc", "coco", "yolo", "oriented", "polygon"],
)
def test_boxes_become_crops_with_context_in_one_group(root, write):
    boxes, photo = {"red": (20, 20, 60, 60), "blue": (120, 30, 180, 80)}, texture(0, (200, 100))
    for name, box in boxes.items():
        photo.paste(name, box)
    for name, content in (write(boxes) | {"images/p.png": ""}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    photo.save(root / "images/p.png")
    dataset, _ = imported(root)
    assert dataset.classes == ("blue", "red")
    assert dataset.table.group.nunique() == 1
    for row, stored in zip(dataset.table.itertuples(), dataset.stored(dataset.table), strict=True):
        assert row.box == pytest.approx(boxes[row.label])
        crop = np.asarray(stored.view())
        filled = (crop == np.asarray(Image.new("RGB", (1, 1), row.label))).all(2)
        left, top, right, bottom = boxes[row.label]
        assert filled.sum() == (right - left) * (bottom - top)
        assert 0.5 < filled.mean() < 0.65


def test_camera_names_are_no_labels(root):
    put(root, ["IMG_1.png", "IMG_2.png", "DSC3.png", "DSC4.png"])
    with pytest.raises(lab.LabError, match="no labels"):
        imported(root)
