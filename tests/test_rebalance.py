import numpy as np
import pytest
import torch
from helpers import put, read_csv, texture
from PIL import Image
from torchvision.datasets import ImageFolder

import lab
from lab.augmenters import AUGMENTERS
from lab.augmenters.build import build_augmenter
from lab.data.photos import Photo, PhotoSet
from lab.data.variation import vary
from lab.generators.runs import open_run

METHODS = [
    *AUGMENTERS.names(),
    "fast",
    "fast+geometric",
    "fast@raw",
    "fast@rare",
    "fast@rare+geometric",
]
NOTHING = dict.fromkeys(lab.Geometric.model_fields, False)


@pytest.mark.parametrize("method", METHODS)
def test_contract(paint, workspace, method, monkeypatch):
    """Exact counts from classes of one, two and many photos; seeded; the real photos stay."""
    monkeypatch.setattr("lab.augmenters.graft.MAX_SOURCES", 4)
    training = paint.part("train").at_most(np.array([2, 9, 1]))

    def balanced(seed):
        augmenter = build_augmenter(method, training, lab.Geometric(), open_run("quick", workspace))
        return augmenter.balance(lab.Targets(), seed).photos

    photos = balanced(0)
    assert photos.counts.tolist() == ([2, 9, 1] if method == "none" else [9] * 3)
    assert photos.photos[:12] == training.photos
    assert "real" not in {photo.origin for photo in photos.photos[12:]}
    assert np.array_equal(photos.pixels(16), balanced(0).pixels(16))


def flat_photos(tones):
    photos = (
        Photo(label, Image.new("RGB", (8, 8), (tone,) * 3).copy)
        for label, own in enumerate(tones)
        for tone in own
    )
    return PhotoSet(tuple("abc"[: len(tones)]), tuple(photos))


@pytest.mark.parametrize("method", ["smote", "borderline-smote", "adasyn"])
def test_smote_blends_between_neighbours_and_names_its_fallbacks(method):
    tones = [range(20), [100, 102, 104, 106, 108, 110, 240, 242, 244, 246, 248, 250], [60]]
    result = build_augmenter(method, flat_photos(tones), lab.Geometric(), None).balance(
        lab.Targets(count=60), 0
    )
    made = result.photos.of_class(1).pixels(1)[12:, 0, 0, 0]
    assert all(100 <= tone <= 110 or 240 <= tone <= 250 for tone in made)
    assert (made % 2).any()
    assert any("c has one photo" in note for note in result.notes)
    assert any("plain SMOTE" in note for note in result.notes) == (method != "smote")


def test_rare_only_leaves_common_classes_to_geometric(paint, workspace):
    training = paint.part("train").at_most(np.array([9, 12, 3]))
    augmenter = build_augmenter(
        "fast@rare+geometric", training, lab.Geometric(), open_run("quick", workspace)
    )
    photos = augmenter.balance(lab.Targets(), 0).photos
    origins = [{photo.origin for photo in photos.of_class(label).photos} for label in (0, 2)]
    assert origins == [{"real", "geometric"}, {"real", "fast", "geometric"}]


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        ({}, [50, 50, 50]),
        ({"count": 20}, [50, 20, 20]),
        ({"count": 8, "undersample": True}, [8, 8, 8]),
        ({"only": ["c"]}, [50, 10, 50]),
        ({"only": [], "per_class": {"b": 12}}, [50, 12, 3]),
    ],
)
def test_targets(targets, expected):
    assert (
        lab.Targets(**targets).resolve("abc" and ["a", "b", "c"], np.array([50, 10, 3])).tolist()
        == expected
    )


@pytest.mark.parametrize("operation", NOTHING)
def test_each_operation_has_its_own_switch(operation):
    images = (
        torch.from_numpy(np.array(texture(0, (40, 24)))).permute(2, 0, 1).repeat(40, 1, 1, 1) / 255
    )
    torch.testing.assert_close(vary(images, lab.Geometric(**NOTHING)), images)
    varied = vary(
        images, lab.Geometric(**NOTHING | {operation: True}), torch.Generator().manual_seed(0)
    )
    assert (varied - images).abs().max() > 0.01


def test_a_sag_never_runs_upward():
    sag = torch.linspace(0.2, 0.8, 32)[:, None].expand(200, 3, 32, 32)
    varied = vary(sag, lab.Geometric(vertical_flip=False), torch.Generator().manual_seed(0))
    assert (varied[:, :, 16:].mean((1, 2, 3)) > varied[:, :, :16].mean((1, 2, 3))).all()


def test_the_export(paint, source, tmp_path):
    lab.rebalance("paint", "geometric", out := tmp_path / "out")
    rows = read_csv(out / "manifest.csv")
    assert {row["path"] for row in rows} == {
        path.relative_to(out).as_posix() for path in out.glob("*/*/*")
    }
    folders = {split: ImageFolder(out / split) for split in ("train", "val", "test")}
    assert {tuple(folder.classes) for folder in folders.values()} == {paint.classes}
    assert set(np.bincount(folders["train"].targets)) == {paint.counts.train.max()}
    for row in rows:
        if row["origin"] == "real":
            assert (
                Image.open(out / row["path"]).tobytes()
                == Image.open(source / row["source"]).tobytes()
            )
        else:
            assert (row["split"], row["source"]) == ("train", "")
            assert "synthetic_geometric" in row["path"]
    assert len(lab.import_dataset(out, "again").table) == len(paint.table)


def test_hostile_class_names_and_gps_do_not_reach_the_export(tmp_path):
    labels = ["../../up", "=cmd()", "Rust", "rust"]
    put(root := tmp_path / "in", [f"{n}.jpg" for n in range(4)])
    exif = Image.Exif()
    exif.get_ifd(0x8825)[1] = "N"
    texture(9, (900, 600)).save(root / "0.jpg", exif=exif)
    (root / "labels.csv").write_text(
        "file,label\n" + "".join(f"{n}.jpg,{label}\n" for n, label in enumerate(labels))
    )
    lab.import_dataset(root, "set")
    lab.rebalance("set", "none", out := tmp_path / "deep/er/out")
    assert len({folder.name.casefold() for folder in (out / "train").iterdir()}) == 4
    assert [path.name for path in out.parent.iterdir()] == ["out"]
    assert {row["label"] for row in read_csv(out / "manifest.csv")} == {
        "../../up",
        "'=cmd()",
        "Rust",
        "rust",
    }
    assert not any(Image.open(path).getexif() for path in out.glob("*/*/*"))
