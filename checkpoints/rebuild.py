"""Rebuild the shipped demo: `python checkpoints/rebuild.py`. About ten minutes on two cores."""

import shutil
import tempfile
from pathlib import Path, PurePosixPath

import lab
from lab.classifiers.finder import FinderRecord
from lab.classifiers.fitting import fit_finders
from lab.data.coating import GOOD, render_mask
from lab.data.dataset import editing, open_dataset, save
from lab.data.encode import encode
from lab.data.originals import digest_of, load_stored, put_file
from lab.tensors import prefixed, read_tensors, write_tensors
from lab.workflows.demo import DEMO, SHIPPED, simulated_as

STEPS = 2400
LEFT_BEHIND = ("photos", "masks", "features", "snapshots", "resume.safetensors", ".lock", ".locks")


def kept_mask(source, folder):
    if not (mask := render_mask(*simulated_as(PurePosixPath(source)))).any():
        return ""
    put_file(folder / "masks" / (name := f"{digest_of(encode(mask))}.png"), encode(mask))
    return name


def add_finder(saved, dataset):
    """On simple filters, so that the demo finds defects with no pretrained weights."""
    [finder] = fit_finders(
        dataset.whole_photos("train"), FinderRecord(eye="filters"), {}, 0
    ).finders
    weights = saved.folder / saved.record.weights
    write_tensors(weights, read_tensors(weights) | prefixed("finder", finder.state()))
    saved.record.finder = finder.record
    saved.record.write(saved.folder / "classifier.json")


def shrink(demo):
    """To keep checkpoints/ under 10 MB."""
    for file in demo.rglob("*.safetensors"):
        weights = read_tensors(file)
        least = 2 if "runs" in file.parts else 3  # dimensions; a classifier's matrices stay exact
        halved = {
            key: value.half()
            for key, value in weights.items()
            if value.ndim >= least and value.is_floating_point()
        }
        write_tensors(file, weights | halved)
    [run] = demo.glob("runs/*")
    grids = sorted(run.glob("grids/*.jpg"))
    kept = {grids[len(grids) * share // 4] for share in (0, 1)} | {grids[-1]}
    for grid in set(grids) - kept:
        grid.unlink()
    lines = (run / "stats.jsonl").read_text().splitlines(keepends=True)
    (run / "stats.jsonl").write_text("".join(lines[::-4][::-1]))
    for sheet in demo.glob("comparisons/*/maps/*.jpg"):
        sheet.write_bytes(
            encode(load_stored(sheet), False, quality=25, subsampling=2, optimize=True)
        )


with tempfile.TemporaryDirectory() as scratch:
    workspace = lab.Workspace(root=Path(scratch, "workspace"))
    lab.simulate_photos(photos := Path(scratch, "photos"), seed=0)
    lab.import_dataset(photos, DEMO, good=GOOD, workspace=workspace)
    with editing(DEMO, workspace) as dataset:
        dataset.record.simulated = True
        dataset.record.marks.mask = [
            kept_mask(source, dataset.folder) for source in dataset.all_rows.source
        ]
        save(dataset.record, dataset.folder)
    lab.train(DEMO, DEMO, steps=STEPS, device="cpu", workspace=workspace)
    lab.measure_quality(DEMO, workspace=workspace)
    comparison = lab.compare(
        DEMO,
        augmenters=["none", "geometric", "smote", "fast+geometric"],
        classifiers=["dcnn", "svm", "knn"],
        runs=[DEMO],
        workspace=workspace,
    )
    add_finder(
        lab.save_cell(comparison.name, "geometric", "dcnn", DEMO, workspace=workspace),
        open_dataset(DEMO, workspace),
    )
    shutil.rmtree(workspace.home / "cells")
    shutil.rmtree(SHIPPED, ignore_errors=True)
    shutil.copytree(workspace.home, SHIPPED, ignore=shutil.ignore_patterns(*LEFT_BEHIND))
    shrink(SHIPPED)
