"""Workspaces written by each released format version must keep opening."""

import json
import shutil

import pytest
from helpers import ROOT

import lab
from lab.data.dataset import open_dataset
from lab.evaluation.comparison import Comparison
from lab.storage import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_workspace_opens_whole(workspace, tmp_path, version):
    shutil.unpack_archive(ROOT / f"tests/fixtures/workspace-v{version}.zip", workspace.home)
    dataset = open_dataset("paint", workspace)
    assert dataset.counts.sum(axis=1).to_dict() == {"Cracking": 6, "Pinholing": 5}
    assert len(lab.undo_edit("paint").table) == 12
    lab.sample("fast", 1, tmp_path / "samples")
    assert lab.train("paint", "cvae", resume=True, steps=3).record.steps == 3
    [name] = workspace.names("comparison")
    assert Comparison(workspace.find("comparison", name)).results.augmenter.tolist() == [
        "none",
        "smote",
    ]
    for classifier in ("auto", "svm"):
        called = {
            row["path"]: row["label"] for row in lab.predict(classifier, dataset.folder / "photos")
        }
        training = dataset.table[dataset.table.split == "train"]
        assert training.file.map(called).tolist() == training.label.tolist()


def test_newer_and_damaged_records_are_refused_by_name(paint, workspace):
    file = paint.folder / "dataset.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"version": FORMAT_VERSION + 1}))
    with pytest.raises(lab.LabError, match=r"paint/dataset\.json was written by a newer"):
        open_dataset("paint", workspace)
    file.write_text("{")
    with pytest.raises(lab.LabError, match=r"paint/dataset\.json is damaged"):
        open_dataset("paint", workspace)
