"""What labelling tools write: each format gives the same square, and says which photos are good."""

import base64

import numpy as np
import pytest
from helpers import texture
from PIL import Image, ImageOps
from scipy.ndimage import gaussian_filter
from sources import BOX, SIZE, SQUARE, YOLO_BOX, imported, labels, overlap_with_square, voc, write

import lab
from lab.data.encode import encode

PHOTOS = {"a.png": None, "b.png": None}
CORNERS = [[20, 30], [60, 30], [60, 80], [20, 80]]
MASK, EMPTY = np.uint8(255) * SQUARE, np.zeros(SQUARE.shape, np.uint8)
# The square as pycocotools and Label Studio's converter encode it, the latter at a tenth the size.
COCO_RUNS = "^o1b1b1" + "0" * 77 + "bd="
BRUSH = [
    0,
    0,
    3,
    32,
    57,
    27,
    254,
    247,
    0,
    191,
    255,
    143,
    192,
    47,
    255,
    227,
    240,
    11,
    255,
    248,
    252,
    2,
    255,
    254,
    63,
    0,
    191,
    255,
    181,
    192,
    0,
]
KAGGLE_RUNS = " ".join(f"{100 * x + 31} 50" for x in range(20, 60))


def coco(**place):
    images = [{"id": n, "file_name": name} for n, name in enumerate(PHOTOS)]
    annotations = [{"image_id": 0, "category_id": 7} | place]
    return {
        "c.json": {
            "images": images,
            "categories": [{"id": 7, "name": "rust"}],
            "annotations": annotations,
        }
    }


def labelme(kind, points, **more):
    shape = {"label": "rust", "shape_type": kind, "points": points} | more
    return {"a.json": {"shapes": [shape], "imagePath": "..\\old.png"}, "b.json": {"shapes": []}}


def cvat(shape):
    first = f'<image name="a.png" width="200" height="100">{shape}</image>'
    return {"annotations.xml": f'<annotations>{first}<image name="b.png"/></annotations>'}


def studio(value, size=SIZE):
    result = {"original_width": size[0], "original_height": size[1], "value": value}
    first = {
        "data": {"image": "/data/upload/3/0a1b2c3d-a.png"},
        "annotations": [{"result": [result]}],
    }
    second = {"data": {"image": "/data/local-files/?d=x%2Fb.png"}, "annotations": [{"result": []}]}
    return {"project.json": [first, second]}


def yolo(line, settings="names: [dent, rust]"):
    return {"a.txt": f"1 {line}", "b.txt": "", "data.yaml": settings}


PERCENT = {"x": 10, "y": 30, "width": 20, "height": 50, "rectanglelabels": ["rust"]}
BOXES = {
    "coco": coco(bbox=[20, 30, 40, 50], segmentation=[]),
    "labelme": labelme("rectangle", [[60, 80], [20, 30]]),
    "cvat": cvat('<box label="rust" xtl="20" ytl="30" xbr="60" ybr="80"/>'),
    "label studio": studio(PERCENT),
    "label studio min": {
        "min.json": [
            {"image": "a.png", "annotation_id": 1, "label": [PERCENT]},
            {"image": "b.png", "annotation_id": 2},
        ]
    },
    "voc": {"a.xml": voc("rust"), "b.xml": "<annotation><filename>b.png</filename></annotation>"},
    "yolo": yolo(YOLO_BOX),
    "yolo pose": yolo(
        f"{YOLO_BOX} 0.1 0.9 0.7 0.1", "kpt_shape: [2, 2]\nnames: {0: dent, 1: rust}"
    ),
    "yolo pose, undeclared": yolo(f"{YOLO_BOX} 0.1 0.9 2 0.7 0.1 1"),
    "yolo names file": yolo(YOLO_BOX, "names: obj.names") | {"obj.names": "dent\nrust\n"},
    "yolo labels.txt": {"a.txt": f"1 {YOLO_BOX}", "b.txt": "", "labels.txt": "dent\nrust\n"},
    "corners": {
        "t.csv": (
            "filename,width,height,class,xmin,ymin,xmax,ymax\n"
            "a.png,400,200,rust,40,60,120,160\nb.png,400,200,,,,,"
        )
    },
    "sizes": {"t.csv": "image;label;x;y;w;h\na.png;rust;20,0;30,0;40,0;50,0\nb.png;;0;0;0;0"},
    "fractions": {
        "t.csv": "image,label,x_center,y_center,width,height\na.png,rust,.2,.55,.2,.5\nb.png,,,,,"
    },
}
OUTLINES = {
    "coco": coco(segmentation=[np.ravel(CORNERS).tolist()]),
    "coco runs": coco(segmentation={"size": [100, 200], "counts": COCO_RUNS}),
    "coco crowd": coco(iscrowd=1, segmentation={"size": [100, 200], "counts": [2030, *[50] * 79]}),
    "labelme": labelme("polygon", CORNERS),
    "labelme mask": labelme(
        "mask", [[20, 30], [59, 79]], mask=base64.b64encode(encode(MASK[30:80, 20:60])).decode()
    ),
    "cvat": cvat('<polygon label="rust" points="20,30;60,30;60,80;20,80"/>'),
    "cvat turned": cvat('<box label="rust" xtl="15" ytl="35" xbr="65" ybr="75" rotation="90"/>'),
    "cvat mask": cvat(
        '<mask label="rust" rle="40, 2000, 40" left="20" top="29" width="40" height="52"/>'
    ),
    "label studio": studio(
        {"points": (np.array(CORNERS) / [2, 1]).tolist(), "polygonlabels": ["rust"]}
    ),
    "label studio turned": studio(PERCENT | {"x": 30, "width": 25, "height": 40, "rotation": 90}),
    "label studio brush": studio({"rle": BRUSH, "brushlabels": ["rust"]}, (20, 10)),
    "yolo": yolo("0.1 0.3 0.3 0.3 0.3 0.8 0.1 0.8"),
}
MASKS = {
    "severstal": {"train.csv": f"ImageId,ClassId,EncodedPixels\na.png,rust,{KAGGLE_RUNS}"},
    "severstal, first form": {
        "train.csv": (
            f"ImageId_ClassId,EncodedPixels\na.png_dent,\na.png_rust,{KAGGLE_RUNS}\nb.png_rust,"
        )
    },
    "a long cell": {
        "train.csv": (
            f"ImageId,ClassId,EncodedPixels\na.png,rust,{KAGGLE_RUNS.replace(' ', ' ' * 2000)}"
        )
    },
    "a folder a class": {"masks/rust/a.png": MASK, "masks/dent/b.png": EMPTY},
    "class numbers": {
        "masks/a.png": MASK // 127,
        "masks/b.png": EMPTY,
        "classes.txt": "background\ndent\nrust",
    },
    "colours": {
        "SegmentationClass/a.png": np.dstack([MASK, EMPTY, EMPTY]),
        "SegmentationClass/b.png": EMPTY,
        "labelmap.txt": "# label:color\nbackground:0,0,0::\nrust:255,0,0::",
    },
    "with a table": {
        "a_mask.png": MASK,
        "b_mask.png": EMPTY,
        "t.csv": "file,label\na.png,rust\nb.png,good",
    },
}


def assert_square_and_good(dataset):
    assert labels(dataset) == {"a.png": "rust", "b.png": "good"}
    assert (dataset.good, dataset.record.set_aside) == ("good", {})


@pytest.mark.parametrize("name", BOXES)
def test_boxes(tmp_path, name):
    assert_square_and_good(dataset := imported(tmp_path, PHOTOS | BOXES[name]))
    assert dataset.table.box[0] == pytest.approx(BOX)


@pytest.mark.parametrize("name", OUTLINES)
def test_outlines_give_a_crop_and_a_mask(tmp_path, name):
    assert_square_and_good(dataset := imported(tmp_path, PHOTOS | OUTLINES[name]))
    assert dataset.table.box[0] == pytest.approx(BOX)
    assert overlap_with_square(dataset) > 0.95  # An outline's own line is a pixel wide.


@pytest.mark.parametrize("name", MASKS)
def test_masks_keep_the_whole_photo(tmp_path, name):
    assert_square_and_good(dataset := imported(tmp_path, PHOTOS | MASKS[name]))
    assert (dataset.table.box[0], overlap_with_square(dataset)) == (None, 1)


def test_masks_beside_photos_with_soft_edges(tmp_path):
    soft = gaussian_filter(MASK, 1)
    files = {"cut/1.jpg": None, "cut/1.png": soft, "cut/2.jpg": None, "cut/2.png": EMPTY}
    dataset = imported(tmp_path, files | {"free/3.jpg": None, "free/3.png": EMPTY})
    assert labels(dataset) == {"cut/1.jpg": "cut", "cut/2.jpg": "cut", "free/3.jpg": "free"}
    assert dataset.good == "free" and overlap_with_square(dataset) > 0.99
    assert "empty for 1 photo" in str(dataset.record.intake)


def test_an_mvtec_folder(tmp_path):
    files = dict.fromkeys(
        f"nut/{part}/000.png" for part in ("test/cut", "test/good", "test/hole", "train/good")
    )
    files |= {
        "nut/ground_truth/cut/000_mask.png": MASK,
        "nut/ground_truth/hole/000_mask.png": MASK[::-1],
    }
    dataset = imported(tmp_path, files)
    assert dataset.table.label.tolist() == ["cut", "good", "hole", "good"]
    assert overlap_with_square(dataset, 0) == 1 > overlap_with_square(dataset, 2)
    assert "2 held-out photos moved to training" in str(dataset.record.intake)


def test_numbered_folders_of_mixed_masks_are_parts_not_classes(tmp_path):
    files = {}
    for part in ("kos01", "kos02"):
        files |= {
            f"{part}/0.jpg": None,
            f"{part}/0_label.bmp": MASK,
            f"{part}/1.jpg": None,
            f"{part}/1_label.bmp": EMPTY,
        }
    assert imported(tmp_path, files).table.label.tolist() == ["defect", "good"] * 2


def test_a_class_is_not_taken_for_masks(tmp_path):
    files = {}
    for n, label in enumerate(("good", "missing label", "segregation", "label", "mask")):
        pixels = np.full((160, 160, 3), 255 * (n % 2), np.uint8)
        pixels[20:80, 50:110] = texture(n, (60, 60))
        files[f"{label}/000.jpg"] = pixels
    assert len(imported(tmp_path, files).classes) == 5


def test_the_good_class_can_be_named_and_gives_way_to_a_later_defect(tmp_path, workspace):
    table = {"t.csv": "file,rust,dent\na.png,1,1\nb.png,0,0\nc.png,,"}
    dataset = imported(tmp_path, PHOTOS | {"c.png": None} | table, good="sound")
    assert labels(dataset) == {"a.png": "dent+rust", "b.png": "sound"}
    assert lab.edit_dataset("set", lab.Edit(action="rename", old="sound", label="ok")).good == "ok"
    more = write(tmp_path / "more", PHOTOS | {"b.xml": voc("rust")})
    assert labels(lab.add_photos(more, "set"))["b.png"] == "rust"
    with pytest.raises(lab.LabError, match="no class 'fine'"):
        lab.import_dataset(more, "other", good="fine")


def test_exports_side_by_side_keep_their_own_names_and_formats(tmp_path):
    files = {"north/1.png": None, "north/1.xml": voc("hole")}
    for line, names in {"east": "[rust, dent]", "west": "[dent, rust]"}.items():
        files |= {
            f"{line}/data.yaml": f"names: {names}",
            f"{line}/images/1.png": None,
            f"{line}/labels/1.txt": f"0 {YOLO_BOX}",
        }
    assert list(labels(imported(tmp_path, files)).values()) == ["rust", "hole", "dent"]


def test_two_formats_for_one_photo_count_once_or_stop_the_import(tmp_path):
    assert labels(imported(tmp_path, PHOTOS | BOXES["voc"] | BOXES["yolo"]))["a.png"] == "rust"
    source = write(tmp_path / "photos", {"a.xml": voc("dent")})
    with pytest.raises(lab.LabError, match=r"a\.xml and a\.txt label a\.png differently"):
        lab.import_dataset(source, "other")
    chosen = lab.import_dataset(source, "other", layout="voc")
    assert (labels(chosen)["a.png"], chosen.record.set_aside["a.txt"]) == (
        "dent",
        "not read, since the layout is voc",
    )


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("stated", [True, False], ids=["size stated", "no size"])
def test_marks_on_the_pixels_of_a_turned_photo(tmp_path, orientation, stated):
    pixels, exif = np.array(texture(0, SIZE)), Image.Exif()
    pixels[SQUARE], exif[0x0112] = (255, 0, 0), orientation
    document = {"shapes": [{"label": "rust", "points": CORNERS}]} | (
        {"imageWidth": 200, "imageHeight": 100} if stated else {}
    )
    source = write(tmp_path / "in", {"a.json": document, "a.png": encode(pixels, exif=exif)})
    dataset = lab.import_dataset(source, "asked")
    is_plain = stated and orientation > 4  # The stated size is not the upright photo's.
    assert ("--marks-on stored" in str(dataset.record.intake)) != is_plain
    dataset = dataset if is_plain else lab.import_dataset(source, "told", marks_on="stored")
    red = Image.fromarray(
        (np.asarray(ImageOps.exif_transpose(Image.open(source / "a.png"))) == (255, 0, 0)).all(2)
    )
    assert dataset.table.box[0] == red.getbbox()
    assert np.asarray(dataset.stored(dataset.table)[0].whole_mask())[np.asarray(red)].mean() > 0.95
