import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import ROOT, read_csv, write_photos
from PIL import Image
from sklearn.linear_model import LogisticRegression

import lab
from lab.classifiers.inspection import inspect
from lab.classifiers.linear import Basis, fit_logistic
from lab.classifiers.occlusion import evidence
from lab.classifiers.saved import fit_temperature
from lab.data.coating import render
from lab.data.photos import square
from lab.errors import StoppedError
from lab.evaluation.card import ModelCard
from lab.features.patches import PatchFeatures
from lab.features.resnet import MaxPool


@pytest.fixture
def fresh(tmp_path):
    return write_photos(
        tmp_path / "fresh", {"Orange skin": 3, "Cracking": 3, "Pinholing": 3}, batch=8
    )


def test_predict(sorter, fresh, tmp_path):
    (fresh / "broken.jpg").write_bytes(b"oops")
    Image.fromarray(np.uint8(255 * (np.indices((128, 128)).sum(0) // 16 % 2))).save(
        fresh / "=stripes.png"
    )
    lab.predict("sorter", fresh, tmp_path / "out.csv")
    rows = {row["path"]: row for row in read_csv(tmp_path / "out.csv")}
    assert rows.pop("broken.jpg")["status"] == "unreadable"
    stripes = rows.pop("./=stripes.png")
    assert stripes["status"] == "unfamiliar"
    assert stripes["label"] in sorter.record.classes
    assert all(path.startswith(row["label"]) for path, row in rows.items())
    assert sum(row["status"] == "ok" for row in rows.values()) >= 8


def test_the_card_comes_from_models_that_never_saw_the_specimen(sorter, monkeypatch):
    """With labels dealt at random, any figure well over chance would be a leak."""
    for label, rows in enumerate(np.random.default_rng(0).permutation(51).reshape(3, 17)):
        lab.edit_dataset(
            "paint", lab.Edit(action="relabel", rows=rows.tolist(), label=f"random {label}")
        )
    monkeypatch.setattr(
        PatchFeatures, "tokens", lambda *_: pytest.fail("A refit must use the cache.")
    )
    card = ModelCard(lab.fit("paint", "sorter", replace=True).record)
    estimate, low, high = card.macro_f1
    assert low < estimate < min(high, 0.55)
    assert (
        card.by_class["Training photos"].tolist()
        == card.by_class["Judged photos"].tolist()
        == [17] * 3
    )
    assert len(card.mistakes) == 51 - card.by_class.Found.sum()
    assert len(card.needs_photos) == 3


def test_a_flawless_card_still_has_doubt(sorter):
    estimate, low, _ = ModelCard(sorter.record).macro_f1
    assert low < estimate > 0.9


def test_in_a_comparison_auto_learns_the_surface_from_training_photos_alone(
    sorter, workspace, monkeypatch
):
    from lab.data.dataset import open_dataset

    monkeypatch.setattr("lab.classifiers.auto.ORDINARY_PHOTOS", 160)
    seen = []

    def count_and_stop(pixels):
        seen.append(len(pixels))
        raise StoppedError

    monkeypatch.setattr("lab.classifiers.auto.patch_statistics", count_and_stop)
    with pytest.raises(StoppedError):
        lab.compare("paint", augmenters=["none"], classifiers=["auto"], maps=False)
    assert seen == [open_dataset("paint", workspace).counts.train.sum()]


def test_a_fit_reads_each_photo_once_for_the_surface_and_once_for_all_else(tmp_path, monkeypatch):
    lab.import_dataset(write_photos(tmp_path / "in", {"Cracking": 3, "Pinholing": 2}), "few")
    monkeypatch.setattr("lab.classifiers.fitting.MAX_UNMARKED", 4)  # One photo is not scanned.
    read, tokens = [], PatchFeatures.tokens
    monkeypatch.setattr(
        PatchFeatures, "tokens", lambda net, images: read.extend(images) or tokens(net, images)
    )
    lab.fit("few", "few")
    assert len(read) == 2 * 5


def test_classes_of_one_photo_fit(tmp_path):
    lab.import_dataset(write_photos(tmp_path / "in", {"Cracking": 1, "Pinholing": 1}), "tiny")
    assert "nothing could be held out" in ModelCard(lab.fit("tiny", "tiny").record).summary()
    assert [row["label"] for row in lab.predict("tiny", tmp_path / "in")] == [
        "Cracking",
        "Pinholing",
    ]


def test_the_head_is_logistic_regression_without_the_prior():
    random = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [90, 20, 5])
    rows = (0.3 * random.normal(size=(115, 6)) + 0.4 * np.eye(6)[labels]).astype(np.float32)
    weights, biases = fit_logistic(Basis(torch.from_numpy(rows)), labels, 3, penalty=0.5)
    ours = (torch.from_numpy(rows) @ weights + biases + torch.tensor([90, 20, 5]).log()).softmax(1)
    np.testing.assert_allclose(
        ours, LogisticRegression(C=2, tol=1e-8).fit(rows, labels).predict_proba(rows), atol=0.01
    )


def test_calibration_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(size=(4000, 3))
    assert fit_temperature(
        4 * logits, (logits + random.gumbel(size=logits.shape)).argmax(1)
    ) == pytest.approx(4, rel=0.1)


def test_the_heat_map_finds_the_defect_and_neighbours_share_the_class(sorter):
    photo = render("Orange skin", 0, 9) * 0 + render("Pinholing", 0, 9).mean((0, 1)).astype(
        np.uint8
    )
    photo[:48, :48] = render("Pinholing", 0, 9)[40:88, 40:88]
    heat = evidence(sorter, Image.fromarray(photo))
    assert max(np.unravel_index(heat.argmax(), heat.shape)) <= 2
    nearest = inspect(sorter, [Image.fromarray(render("Cracking", 0, 9))])[0].distances.argsort()[
        :4
    ]
    assert {sorter.record.reference_labels[row] for row in nearest} == {0}


@pytest.mark.parametrize(
    "kind",
    ["auto", "dcnn", "svm", "random-forest", "gbdt", "decision-tree", "naive-bayes", "knn", "ann"],
)
def test_onnx_agrees_with_the_lab(sorter, fresh, tmp_path, kind, monkeypatch):
    if kind != "auto":
        monkeypatch.setattr(
            "lab.features.extractors.fast_dtype", lambda _: torch.float32
        )  # A tree's splits are sharp.
        monkeypatch.setattr("lab.features.extractors._loaded", {})
        result = lab.compare(
            "paint", augmenters=["oversample"], classifiers=[kind], steps=30, maps=False
        )
        sorter = lab.save_cell(result.name, "oversample", kind, "cell")
        assert (
            sorter.record.predicted
            == result.probabilities["oversample", kind][0]
            .argmax(1)[np.array(result.record.parts) == "test"]
            .tolist()
        )
    lab.export_classifier(sorter.name, file := tmp_path / "classifier.onnx")
    assert str(ROOT).encode() not in file.read_bytes()
    session = onnxruntime.InferenceSession(file)
    about, images = (
        session.get_modelmeta().custom_metadata_map,
        [Image.open(path) for path in sorted(fresh.glob("*/*"))],
    )
    [theirs] = session.run(
        None, {"pixels": np.stack([square(image, int(about["side"])) for image in images])}
    )
    np.testing.assert_allclose(
        theirs, [call.probabilities for call in inspect(sorter, images)], atol=0.03
    )
    assert json.loads(about["classes"]) == list(sorter.record.classes)
    if kind == "auto":
        example = ROOT / "lab/classifiers/onnx_example.txt"
        assert example.read_text() in (ROOT / "docs/classifier.md").read_text(encoding="utf-8")
        assert subprocess.check_output(
            [sys.executable, example, fresh / "Cracking/0.png"], cwd=tmp_path
        ).startswith(b"Cracking")


def test_a_class_of_few_photos_is_not_traded_for_the_prior(paint):
    from lab.classifiers.auto import Heads

    photos = paint.part()  # Its smallest class has seven photos.
    noise = torch.randn(len(photos), 2400, generator=torch.Generator().manual_seed(0))
    for seed in range(4):
        patch_share, prior_share = Heads(noise, photos).choose(np.ones(len(photos), bool), seed)
        assert patch_share > 0 == prior_share


@pytest.mark.parametrize("size", [(2, 2), (12, 8), (7, 8)])
def test_the_quick_max_pool_is_torchs(size):
    maps = torch.randn(2, 5, *size, generator=torch.Generator().manual_seed(0))
    assert torch.equal(MaxPool()(maps), torch.nn.functional.max_pool2d(maps, 3, 2, 1))
