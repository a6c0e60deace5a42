"""Every file of a source is used or listed, and labels that were not understood stop the import."""

import io
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers import ROOT, command, read_csv, texture
from openpyxl import Workbook
from sources import SQUARE, YOLO_BOX, imported, labels, voc, write

import lab
from lab.data.encode import encode

DAYS = {"monday/a.png": None, "tuesday/b.png": None}
FLAT = {"a.png": None, "b.png": None}
RIGHT = {"a.png": "rust", "b.png": "dent"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("via.json", {"1": {"filename": "a.png", "regions": []}, "2": {"filename": "b.png"}}),
        ("monday/a.json", {"objects": [{"classTitle": "rust"}]}),
        ("monday/a.json", '{"shapes": ['),
        ("monday/a.txt", "20 30 60 30 60 80 20 80 rust 0"),
        ("monday/a.xml", "<annotation><object>"),
        ("results.csv", "Datei,Fehler\na.png,rust\nb.png,rust"),
        ("boxes.csv", "a.png,1,2,30,40,rust\nb.png,1,2,30,40,dent"),
        ("boxes.csv", 'file,label,bbox\na.png,rust,"[1,2,3,4]"'),
        ("labels.csv", "file,label\nother.png,rust"),
        ("boxes/0041.txt", "10 10 30 30 3\n12 40 30 50 1\n"),
        ("monday/a.xml", "<annotation><object><name>x</name><robndbox/></object></annotation>"),
        ("inspection.xls", b"\xd0\xcf\x11\xe0"),
        ("data.yaml", "names:\n  rust: 0"),
        ("data.yaml", "names:\n  0:rust\n  1:dent"),
        ("data.yaml", "names: [rust"),
        ("monday/a.xml", '<?xml version="1.0" encoding="ANSI-9"?>' + voc("rust")),
    ],
)
def test_labels_that_were_not_understood_never_give_way_to_folders(tmp_path, name, content):
    with pytest.raises(lab.LabError, match=re.escape(name)):
        imported(tmp_path, DAYS | {name: content})
    chosen = lab.import_dataset(tmp_path / "photos", "set", layout="folders")
    assert chosen.classes == ("monday", "tuesday") and name in chosen.record.set_aside


def test_other_files_are_listed_and_counted(tmp_path):
    extras = ["README.md", "clip.mp4", "more.zip", "monday/a.xmp", "docs/logo.png", "notes.txt"]
    files = DAYS | {"monday/c.png": None, "monday/d.png": None} | dict.fromkeys(extras, "words")
    source = write(tmp_path / "in", files | {"Thumbs.db": "x"})
    assert re.search(
        r"Stored 4 photos in \d+ kB; 6 set aside", command("import", source, "--name", "s")
    )
    assert "set aside: 6" in command("audit", "s", "--out", tmp_path / "audit.csv")
    rows = read_csv(tmp_path / "audit.csv")
    assert {row["path"] for row in rows if row["finding"] == "set aside"} == set(extras)


@pytest.mark.parametrize(
    "table",
    [
        {"labels.csv": "img/a.png   rust\nimg/b.png   dent\n"},
        {"labels.txt": "a.png rust\nb.png dent\n"},
        {"train.txt": "a.png 1\nb.png 0\n", "classes.txt": "dent\nrust\n"},
        {"t.txt": "file label camera\na.png rust left\nb.png dent left\n"},
    ],
)
def test_tables_with_spaces(tmp_path, table):
    assert labels(imported(tmp_path, FLAT | table)) == RIGHT


def test_a_workbook_with_a_wrong_dimension(tmp_path):
    book, saved, mangled = Workbook(), io.BytesIO(), io.BytesIO()
    for row in [("file", "label"), *RIGHT.items()]:
        book.active.append(row)
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(mangled, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'ref="A1:B3"', b'ref="A1"'))
    assert labels(imported(tmp_path, FLAT | {"t.xlsx": mangled.getvalue()})) == RIGHT


def with_labels(folder, names):
    return {f"{folder}/{n}.png": None for n in names} | {
        f"{folder}/{n}.txt": f"0 {YOLO_BOX}" for n in names
    }


@pytest.mark.parametrize(
    "files",
    [
        FLAT
        | {
            "a.xml": voc("x"),
            "b.xml": voc("x"),
            "ImageSets/Main/trainval.txt": "a\nb",
            "ImageSets/Main/val.txt": "b",
            "ImageSets/Main/x_val.txt": "b 1",
        },
        with_labels("obj_train_data", "a")
        | with_labels("obj_valid_data", "b")
        | {"obj.names": "x", "obj.data": "classes = 1", "train.txt": "data/obj_train_data/a.png"},
        with_labels("all", "ab")
        | {
            "data.yaml": "names: [x]\ntrain: one.txt\nval: two.txt",
            "one.txt": "./all/a.png",
            "two.txt": "./all/b.png",
        },
        with_labels("june", "a")
        | with_labels("july", "b")
        | {"data.yaml": "names: [x]\ntrain: ../june\nval: july"},
        FLAT | {"train_labels.csv": "file,label\na.png,x", "val_labels.csv": "file,label\nb.png,x"},
        {"x/a.png": None, "x/b.png": None, "parts.csv": "file,split\na.png,train\nb.png,val"},
        FLAT
        | {
            "t.xml": (
                '<annotations><image name="a.png" subset="Train"><tag label="x"/></image>'
                '<image name="b.png" subset="Validation"><tag label="x"/></image></annotations>'
            )
        },
    ],
    ids=["voc", "cvat yolo", "yolo lists", "yolo folders", "tables", "split table", "cvat"],
)
def test_the_users_split_is_found_wherever_it_is(tmp_path, files):
    table = imported(tmp_path, files).table
    assert dict(zip(table.source.str[-5], table.split, strict=True)) == {"a": "train", "b": "val"}
    assert set(table.label) == {"x"}


@pytest.mark.parametrize(
    ("folders", "classes"),
    [
        (["test", "Data", "rust"], ["test", "Data", "rust"]),
        (["train/test", "train/rust", "val/test", "val/rust"], ["test", "rust"] * 2),
        (["rust/train", "rust/test", "dent/images"], ["rust", "rust", "dent"]),
        (
            ["walls/train/rust", "walls/valid/rust", "walls/train/dent", "site/docs/Images"],
            ["rust", "rust", "dent", None],
        ),
    ],
)
def test_folders_that_are_classes_and_those_that_are_not(tmp_path, folders, classes):
    found = labels(imported(tmp_path, {f"{folder}/1.png": None for folder in folders}))
    assert [found.get(f"{folder}/1.png") for folder in folders] == classes


def test_one_class_folder_is_one_class(tmp_path):
    source = write(
        tmp_path / "in",
        dict.fromkeys(f"rust/{side}_{n}.png" for side in ("left", "right") for n in (1, 2)),
    )
    assert lab.import_dataset(source, "above").classes == ("rust",)
    source = write(tmp_path / "dent", {"IMG_1.png": None, "IMG_2.png": None})
    assert lab.import_dataset(source, "itself").classes == ("dent",)
    with pytest.raises(lab.LabError, match="no labels"):
        lab.add_photos(source, "above")


def test_a_zip_with_its_table_and_the_path_of_a_label_file(tmp_path):
    write(tmp_path / "set", {"images/a.png": None, "images/b.png": None})
    table = (
        write(tmp_path / "set/labels", {"t.csv": "file,label\na.png,rust\nb.png,dent"}) / "t.csv"
    )
    shutil.make_archive(tmp_path / "both/photos", "zip", tmp_path / "set/images")
    shutil.copy(table, tmp_path / "both")
    assert labels(lab.import_dataset(tmp_path / "both", "both")) == RIGHT
    assert lab.import_dataset(table, "by path").classes == ("dent", "rust")


SCRIPTS = {"gbk": ["划痕", "凹坑"], "shift_jis": ["キズ", "汚れ"], "cp1251": ["скол", "трещина"]}


@pytest.mark.parametrize("encoding", SCRIPTS)
@pytest.mark.parametrize("place", ["table", "zip names"])
def test_other_scripts_are_refused_until_their_encoding_is_named(tmp_path, encoding, place):
    names = SCRIPTS[encoding]
    if place == "table":
        table = f"file,label\na.png,{names[0]}\nb.png,{names[1]}".encode(encoding)
        source = write(tmp_path / "in", FLAT | {"t.csv": table})
    else:  # Python itself writes only ASCII or flagged names.
        stand_ins = {str(n) * len(name.encode(encoding)): name for n, name in enumerate(names, 7)}
        with zipfile.ZipFile(source := tmp_path / "in.zip", "w") as archive:
            for seed, stand_in in enumerate(stand_ins):
                archive.writestr(f"{stand_in}/1.png", encode(texture(seed)))
        for stand_in, name in stand_ins.items():
            source.write_bytes(
                source.read_bytes().replace(f"{stand_in}/".encode(), f"{name}/".encode(encoding))
            )
    with pytest.raises(lab.LabError, match="--encoding"):
        lab.import_dataset(source, "set")
    assert set(lab.import_dataset(source, "set", encoding=encoding).classes) == set(names)


def test_xml_in_a_declared_encoding_prints_on_a_western_console(tmp_path):
    content = f'<?xml version="1.0" encoding="GBK"?>{voc("划痕")}'.encode("gbk")
    assert imported(tmp_path, {"a.png": None, "a.xml": content}).classes == ("划痕",)
    words, env = [sys.executable, "-m", "lab.cli", "resplit", "set"], {"PYTHONIOENCODING": "cp1252"}
    assert rb"\u5212\u75d5" in subprocess.check_output(words, cwd=ROOT, env=os.environ | env)


def test_card_shows_what_fit_showed(sorter):
    from lab.evaluation.card import ModelCard

    assert ModelCard(sorter.record).summary() in command("card", "sorter")


@pytest.mark.parametrize(
    ("cells", "right"),
    [("10.5;1,200", 1200), ("10,5;1.200", 1200), ("10,5;1 200", 1200), ("10;1,200", None)],
)
def test_thousands_in_a_box_table(tmp_path, cells, right):
    source = write(
        tmp_path, {"a.png": None, "t.csv": f"file;label;xmin;xmax;ymin;ymax\na.png;x;{cells};1;9"}
    )
    if right:
        assert lab.preview_layout(source).entries[0].box[2] == right
    else:
        with pytest.raises(lab.LabError, match="1,200 may be thousands"):
            lab.preview_layout(source)


def test_a_stray_cell_costs_its_row_and_not_its_class(tmp_path):
    table = "file,rust,dent,hole\na.png,1,0,0\nb.png,0,1,0\nc.png,n/a,0,0\nd.png,,0,0"
    dataset = imported(tmp_path, FLAT | {"c.png": None, "d.png": None, "t.csv": table})
    assert labels(dataset) == RIGHT
    assert "'n/a' is neither 0 nor 1" in str(dataset.record.set_aside)


def test_a_voc_tree_with_object_masks_and_copies_keeps_its_split(tmp_path):
    files = {"ImageSets/Main/train.txt": "a", "ImageSets/Main/val.txt": "b", "preview/a.png": None}
    for name in "ab":
        files |= {f"JPEGImages/{name}.jpg": None, f"Annotations/{name}.xml": voc("x")}
        files[f"SegmentationObject/{name}.png"] = SQUARE
    table = imported(tmp_path, files).table
    assert table.set_index("source").split.to_dict() == {
        "JPEGImages/a.jpg": "train",
        "JPEGImages/b.jpg": "val",
    }


def test_a_folder_of_masks_for_each_photo(tmp_path):
    files = {
        "train/good/000.png": None,
        "test/cut/001.png": None,
        "ground_truth/cut/001/000.png": SQUARE,
    }
    table = imported(tmp_path, files).table
    assert (table.label.tolist(), (table["mask"] != "").tolist()) == (
        ["cut", "good"],
        [True, False],
    )


def test_lists_in_a_cell_and_a_validation_flag(tmp_path):
    table = 'fname,label,is_valid\na.png,rust,False\nb.png,dent,False\nc.png,"rust,dent",True'
    dataset = imported(tmp_path, FLAT | {"c.png": None, "t.csv": table})
    assert labels(dataset) == RIGHT | {"c.png": "dent+rust"}
    assert dataset.table.split.tolist() == ["train", "train", "val", "val"]
