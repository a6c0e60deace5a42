import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from helpers import PATIENCE, ROOT, free_port, read_csv

import lab
from lab.augmenters.base import Augmenter
from lab.classifiers import CLASSIFIERS
from lab.classifiers.classical import Classical
from lab.data.photos import PhotoSet
from lab.workflows import compare_cells
from lab.workflows.experiments import EXPERIMENTS

SMALL = {"size": 32, "width": 8, "batch_size": 4}


def test_the_printed_dcnn():
    from torch import nn

    body = CLASSIFIERS["dcnn:paper"]("dcnn:paper", 10, "").recipe(False, True).body
    assert [layer.out_channels for layer in body if isinstance(layer, nn.Conv2d)] == [
        32,
        32,
        64,
        64,
        128,
        128,
        256,
        256,
    ]
    assert [
        sum(isinstance(layer, kind) for layer in body) for kind in (nn.MaxPool2d, nn.Dropout)
    ] == [3, 4]


@pytest.mark.parametrize("mode", ["quick", "thorough"])
def test_no_scored_photo_reaches_any_training(paint, monkeypatch, mode):
    """Every photo that a generator, an augmenter or a classifier is given, with its siblings."""
    from lab.generators import training

    given = []

    def spy(owner, name, photos_in):
        original = getattr(owner, name)

        def watched(*arguments):
            given.append((name, photos_in(arguments)))
            return original(*arguments)

        monkeypatch.setattr(owner, name, watched)

    spy(training, "prepare", lambda arguments: arguments[1])
    spy(Augmenter, "__init__", lambda arguments: arguments[1])
    spy(Classical, "fit", lambda arguments: arguments[1].photos)
    spy(CLASSIFIERS["dcnn"], "fit", lambda arguments: arguments[1].photos)
    scored, probabilities = [], CLASSIFIERS["svm"].__base__.probabilities

    def score(classifier, photos: PhotoSet):
        assert {photo.origin for photo in photos.photos} == {"real"}
        for _, seen in given:
            assert not set(seen.groups) & set(photos.groups)
            assert not {photo.file for photo in seen.photos} & {
                photo.file for photo in photos.photos
            }
        scored.append({name for name, _ in given})
        given.clear()
        return probabilities(classifier, photos)

    monkeypatch.setattr(CLASSIFIERS["svm"].__base__, "probabilities", score)
    # Trained by its first cell rather than ahead, so that each check sees one fold.
    monkeypatch.setattr("lab.workflows.compare.train_generator", lambda *_: None)
    options = {"mode": mode, "folds": 2, "steps": 2, "generator": SMALL, "maps": False}
    result = lab.compare(
        "paint", augmenters=["smote", "fast+geometric"], classifiers=["knn", "dcnn"], **options
    )
    assert not result.failures
    assert sum("prepare" in names for names in scored) == (1 if mode == "quick" else 2)
    assert set().union(*scored) == {"prepare", "__init__", "fit"}
    assert len(result.truth) == (
        len(paint.part("val", "test")) if mode == "quick" else len(paint.table)
    )


def test_train_reads_only_the_training_part(paint):
    for file in paint.table.original[paint.table.split != "train"]:
        (paint.folder / "photos" / file).unlink()
    run = lab.train("paint", "run", steps=1, **SMALL)
    assert run.seen.files == paint.table.file[paint.table.split == "train"].tolist()


def test_a_run_from_another_split_is_refused(paint, source, tmp_path):
    lab.import_dataset(source, "same")
    assert lab.compare(
        "same", augmenters=["fast"], classifiers=["knn"], runs=["quick"], maps=False
    ).probabilities
    lab.import_dataset(source, "other", seed=1)
    lab.resplit("paint", split="60/20/20")
    for dataset in ("other", "paint"):
        with pytest.raises(lab.LabError, match="another split"):
            lab.compare(dataset, runs=["quick"])
        with pytest.raises(lab.LabError, match="another split"):
            lab.rebalance(dataset, "fast", tmp_path / "out", run="quick")


def test_outputs_keep_names_as_text(paint, tmp_path):
    name = "=<img src=x onerror=alert(1)>"
    lab.edit_dataset("paint", lab.Edit(action="rename", old="Pinholing", label=name))
    result = lab.compare(
        "paint", augmenters=["none", "geometric", "smote"], classifiers=["svm"], out=tmp_path
    )
    rows = read_csv(tmp_path / "results.csv")
    assert [float(row["macro_f1"]) for row in rows] == pytest.approx(
        result.results.macro_f1.tolist(), abs=1e-5
    )
    assert [row["vs_geometric"] for row in rows] == result.results.vs_geometric.fillna("").tolist()
    assert read_csv(tmp_path / "per_class.csv")[0]["class"] == f"'{name}"
    report = (tmp_path / "report.html").read_text(encoding="utf-8").partition("<body>")[2]
    assert "scatterpolar" in report
    assert "Too few test photos" in report
    assert not re.search(r"(<|\\u003c)img|<script[^>]* src=", report)


def test_a_failed_cell_costs_only_itself_and_finished_cells_are_reused(paint, monkeypatch):
    trained, original, broken = [], compare_cells.CellRunner.trained, {("none", "knn")}

    def flaky(runner, trial, balanced):
        trained.append(arm := (trial.augmenter, trial.classifier))
        if arm in broken:
            raise MemoryError("no room")
        return original(runner, trial, balanced)

    monkeypatch.setattr(compare_cells.CellRunner, "trained", flaky)
    options = {"augmenters": ["none", "oversample"], "maps": False}
    first = lab.compare("paint", classifiers=["knn", "svm"], **options)
    assert (len(first.results), list(first.failures)) == (3, [("none", "knn")])
    trained.clear(), broken.clear()
    assert len(lab.compare("paint", classifiers=["knn", "svm"], **options).results) == 4
    assert len(lab.compare("paint", classifiers=["svm"], **options).results) == 2
    assert trained == [("none", "knn")]


def test_minutes_become_one_step_count(paint):
    result = lab.compare(
        "paint", augmenters=["none", "geometric"], classifiers=["dcnn"], minutes=0.01, maps=False
    )
    assert {curve[-1]["step"] for curve in result.curves("dcnn").values()} == {
        result.record.steps["dcnn"]
    }


@pytest.mark.parametrize(("projector", "features"), [("t-SNE", "encoder"), ("UMAP", "frozen")])
def test_maps_hold_real_and_synthetic_points(paint, projector, features):
    result = lab.compare("paint", augmenters=["fast"], classifiers=["knn"], maps=False)
    points = lab.map_comparison(result.name, "fast", projector=projector, features=features)
    assert points.origins.count("real") == paint.counts.train.sum()
    assert np.bincount(points.labels).tolist() == [paint.counts.train.max()] * 3
    assert np.isfinite([points.x, points.y]).all()


def test_umap_leaves_the_number_of_threads_as_it_was():
    """In a new process, since numba starts its threads only once."""
    script = """
import numpy, torch
from lab.evaluation.projection import project
print(torch.get_num_threads())
project(numpy.random.default_rng(0).normal(size=(8, 4)), "UMAP")
print(torch.get_num_threads())
"""
    env = os.environ | {"NUMBA_NUM_THREADS": "2"}
    threads = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=env)
    assert threads.split() == [b"1", b"1"]


def test_a_dask_cluster_gives_the_local_result(paint, workspace, monkeypatch):
    from distributed import Client

    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    commands = [
        ["scheduler", "--port", str(port)],
        *[["worker", address, "--nthreads", "1", "--no-nanny"]] * 2,
    ]
    processes = [
        subprocess.Popen([*dask, *words, *local], stderr=subprocess.DEVNULL) for words in commands
    ]
    options = {
        "augmenters": ["none", "oversample", "smote", "geometric"],
        "classifiers": ["svm"],
        "maps": False,
    }
    try:
        with Client(address, timeout=PATIENCE) as client:
            client.wait_for_workers(2, timeout=PATIENCE)
            remote = lab.compare("paint", scheduler=address, **options)
            assert all(client.run(lambda: "lab.workflows.compare_cells" in sys.modules).values())
    finally:
        for process in processes:
            process.kill()
            process.wait()
    lab.delete("comparison", remote.name)
    for arm, probabilities in lab.compare("paint", **options).probabilities.items():
        np.testing.assert_allclose(remote.probabilities[arm], probabilities, atol=0.02)


@pytest.mark.parametrize(
    ("name", "rows"), list(zip(EXPERIMENTS, [4, 11, 2, 12, 16, 3, 4], strict=True))
)
def test_experiments(paint, tmp_path, monkeypatch, name, rows):
    monkeypatch.setitem(
        EXPERIMENTS, "backbones", replace(EXPERIMENTS["backbones"], classifiers=("mobilenet-v2",))
    )
    monkeypatch.setattr("lab.workflows.quality.JUDGED_A_CLASS", 4)
    lab.run_experiment(name, "paint", tmp_path / "out", steps=2, size=32)
    assert len(read_csv(tmp_path / "out/results.csv")) == rows
    assert (
        "Plotly.newPlot"
        in (tmp_path / "out/report.html").read_text(encoding="utf-8").partition("<body>")[2]
    )
