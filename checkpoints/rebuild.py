"""Rebuild the shipped demo: `python checkpoints/rebuild.py`. About ten minutes on two cores."""

import shutil
import tempfile
from pathlib import Path

import lab
from lab.data.dataset import editing, save
from lab.tensors import read_tensors, write_tensors
from lab.workflows.demo import DEMO, SHIPPED

STEPS = 2400
LEFT_BEHIND = ("photos", "features", "snapshots", "resume.safetensors", ".lock", ".locks")

with tempfile.TemporaryDirectory() as scratch:
    workspace = lab.Workspace(root=Path(scratch, "workspace"))
    lab.simulate_photos(photos := Path(scratch, "photos"), seed=0)
    lab.import_dataset(photos, DEMO, workspace=workspace)
    with editing(DEMO, workspace) as dataset:
        dataset.record.simulated = True
        save(dataset.record, dataset.folder)
    run = lab.train(DEMO, DEMO, steps=STEPS, device="cpu", workspace=workspace)
    weights = read_tensors(run.weights)  # Half precision halves the download.
    write_tensors(run.weights, {k: v.half() if v.ndim > 1 else v for k, v in weights.items()})
    for number, grid in enumerate(reversed(run.grids())):
        if number % 8:
            grid.unlink()
    lab.measure_quality(DEMO, workspace=workspace)
    comparison = lab.compare(
        DEMO,
        augmenters=["none", "geometric", "smote", "fast+geometric"],
        classifiers=["dcnn", "svm", "knn"],
        runs=[DEMO],
        workspace=workspace,
    )
    lab.save_cell(comparison.name, "geometric", "dcnn", DEMO, workspace=workspace)
    shutil.rmtree(workspace.home / "cells")
    shutil.rmtree(SHIPPED, ignore_errors=True)
    shutil.copytree(workspace.home, SHIPPED, ignore=shutil.ignore_patterns(*LEFT_BEHIND))
