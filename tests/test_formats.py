"""Workspaces written by each released format version must keep opening."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import safetensors.torch
from helpers import ROOT, put

import lab
from lab.data.dataset import dataset_behind, open_dataset
from lab.evaluation.comparison import Comparison
from lab.storage import FORMAT_VERSION
from lab.tensors import read_tensors

# What format 1's own code gave: the parts, and its confidence in Cracking on fresh photos.
SPLIT = "train train train train test val test train train train val"
REVISION = "3d960f526df9674f"
CRACKING = {
    "auto": [0.0005, 0.535, 0.7812, 0.6, 0.5582, 0.6956, 0.1086, 0.0123, 0.7134, 0.5944],
    "svm": [0.2384, 0.8861, 0.9277, 0.9027, 0.937, 0.8586, 0.67, 0.1697, 0.9129, 0.9078],
}
KILLED_AT = """
import os, pathlib, sys, lab
left = int(sys.argv[1])
def dying(move):
    def moved(self, target):
        global left
        if (left := left - 1) < 0:
            os._exit(9)
        return move(self, target)
    return moved
pathlib.Path.replace, pathlib.Path.rename = dying(pathlib.Path.replace), dying(pathlib.Path.rename)
lab.Workspace().all_items()
"""


@pytest.fixture
def first(workspace):
    shutil.unpack_archive(ROOT / "tests/fixtures/workspace-v1.zip", workspace.home)
    return workspace


def rewrite(file, change):
    content = json.loads(file.read_text())
    change(content)
    file.write_text(json.dumps(content))


def assert_whole(workspace):
    dataset = open_dataset("paint", workspace)
    assert dataset.counts.sum(axis=1).to_dict() == {"Cracking": 6, "Pinholing": 5}
    assert (dataset.table.split.tolist(), dataset.revision) == (SPLIT.split(), REVISION)
    results = [item for item in workspace.all_items() if item.kind != "dataset"]
    assert [item.dataset for item in results] == [dataset.id] * 5
    compared = Comparison(workspace.items("comparison")[0].folder).results
    assert compared.loss.tolist() == pytest.approx([0.171137, 0.152489], abs=1e-5)
    return dataset


def test_a_format_1_workspace_opens_whole(first, tmp_path):
    assert "Import them again" in " ".join(assert_whole(first).notes())
    lab.simulate_photos(tmp_path / "fresh", per_class=1)
    shutil.rmtree(tmp_path / "fresh" / "Good")  # The figures are for the ten defects.
    for classifier, expected in CRACKING.items():
        cracking = [
            row["confidence"] if row["label"] == "Cracking" else 1 - row["confidence"]
            for row in lab.predict(classifier, tmp_path / "fresh")
        ]
        assert cracking == pytest.approx(expected, abs=0.05)  # Number formats differ by processor.
    lab.sample("fast", 1, tmp_path / "samples")
    assert lab.train("paint", "cvae", resume=True, steps=3).record.steps == 3
    lab.save_cell(first.names("comparison")[0], "smote", "svm", "kept")
    again = lab.add_photos(first.home / "datasets/paint/photos", "paint", label="Cracking")
    assert (again.record.intake.known, again.revision) == (12, REVISION)
    assert len(lab.undo_edit("paint").table) == 12


def test_a_format_1_run_file_opens(first, tmp_path):
    folder = first.home / "runs/fast"
    about = {"defect-lab-run": (folder / "run.json").read_text()}
    safetensors.torch.save_file(read_tensors(folder / "weights.safetensors"), tmp_path / "f", about)
    lab.import_run(tmp_path / "f", "guest")
    lab.sample("guest", 1, tmp_path / "samples")
    assert len(list(tmp_path.glob("samples/*/*.png"))) == 2


@pytest.mark.parametrize("moves", [0, 5, 9, 10, 12, 15, 18])
def test_the_upgrade_survives_a_kill(first, moves):
    before = {file: file.read_bytes() for file in first.home.glob("*/*/*.*")}
    killed = subprocess.run([sys.executable, "-c", KILLED_AT, str(moves)], cwd=ROOT)
    assert killed.returncode == 9
    if not (first.home / ".upgrade").exists():
        assert {file: file.read_bytes() for file in first.home.glob("[!.]*/*/*.*")} == before
    assert_whole(first)


def test_format_1_edits_and_moved_specimens_carry_over(first):
    def edit(record):
        record["edits"] += [
            {"action": "relabel", "rows": [4], "old": "", "label": "Lone", "upto": 12},
            {"action": "rename", "rows": [], "old": "Pinholing", "label": "Holes", "upto": 10},
        ]

    rewrite(first.home / "datasets/paint/dataset.json", edit)
    table = open_dataset("paint", first).table
    assert table.label.tolist()[4:] == ["Lone", "Cracking", *["Holes"] * 3, *["Pinholing"] * 2]
    assert table.split[4] == "train"  # Format 1 showed it there, and its runs saw it there.
    assert lab.undo_edit("paint").classes == ("Cracking", "Lone", "Pinholing")


def test_a_format_1_namesake_inherits_nothing(first):
    """Its dataset was deleted, and other photos were imported under the name."""
    folder = first.home / "datasets/paint"
    put(folder / "photos", names := [f"{number:020x}.png" for number in range(12)])
    rewrite(folder / "dataset.json", lambda record: record["columns"].update(file=names))
    os.utime(next(first.home.glob("comparisons/*/comparison.json")), (0, 0))
    assert not any(dataset_behind(item, first) for item in first.all_items())


def test_a_damaged_format_1_item_costs_only_itself(first):
    (first.home / "classifiers/svm/classifier.json").write_text("{")
    (first.home / "datasets/half").mkdir()
    assert len(open_dataset("paint", first).table) == 11
    lab.delete("classifier", "svm"), lab.delete("dataset", "half")
    assert (first.names("classifier"), first.names("dataset")) == (["auto"], ["paint"])


@pytest.mark.parametrize("table", ["photos", "marks"])
def test_a_short_column_is_damage(paint, workspace, table):
    rewrite(paint.folder / "dataset.json", lambda record: record[table]["id"].pop())
    with pytest.raises(lab.LabError, match=r"paint/dataset\.json is damaged"):
        open_dataset("paint", workspace)
    lab.delete("dataset", "paint")


def test_newer_and_damaged_records_are_refused_by_name(paint, workspace):
    file = paint.folder / "dataset.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"version": FORMAT_VERSION + 1}))
    with pytest.raises(lab.LabError, match=r"paint/dataset\.json was written by a newer"):
        open_dataset("paint", workspace)
    file.write_text("{")
    with pytest.raises(lab.LabError, match=r"paint/dataset\.json is damaged"):
        open_dataset("paint", workspace)
