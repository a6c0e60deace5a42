"""Make a classifier to keep: `auto` on all real photos, or one cell of a comparison."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock

from lab import progress
from lab.classifiers.auto import Auto
from lab.classifiers.base import Lesson
from lab.classifiers.saved import (
    ClassifierRecord,
    SavedClassifier,
    open_classifier,
    write_classifier,
)
from lab.data.dataset import Dataset, open_dataset
from lab.data.photos import PhotoSet
from lab.data.split import group_folds
from lab.errors import LabError
from lab.storage import scratch_folder
from lab.workflows.base import Seed, workflow
from lab.workflows.compare_cells import Bench
from lab.workspace import DEFAULT, Workspace

FOLDS = 5
MAX_A_CLASS = 2000  # More photos of a common class cost time and teach next to nothing.


@workflow
def fit(
    dataset: str,
    name: str,
    *,
    replace: bool = False,
    seed: Seed = 0,
    workspace: Workspace = DEFAULT,
) -> SavedClassifier:
    """Fit `auto` on every real photo. `replace` refits a classifier that exists.

    The model card comes from nested cross-validation: each fold makes its own choices.
    """
    data = open_dataset(dataset, workspace)
    if len(data.classes) < 2:
        raise LabError(f"'{data.name}' has one class; a classifier needs two.")
    with _folder(name, replace, data, workspace) as folder:
        photos = data.part().at_most(MAX_A_CLASS)
        model = Auto("auto", len(data.classes), "dinov2")
        model.learn_surface(photos)
        features = model.embed(photos)
        folds = group_folds(photos.labels, photos.groups, FOLDS, seed)
        logits = np.zeros((len(photos), len(data.classes)))
        for fold in np.unique(folds[folds >= 0]):
            with progress.within(fold / (FOLDS + 1), "Judging on unseen specimens"):
                model.fit(Lesson(photos.take(np.flatnonzero(folds != fold)), seed))
            logits[folds == fold] = model.logits(features[folds == fold])
        with progress.within(FOLDS / (FOLDS + 1), "Fitting on all photos"):
            model.fit(Lesson(photos, seed))
        judged = photos.take(np.flatnonzero(folds >= 0))
        record = _record(
            data,
            "auto",
            "dinov2",
            photos,
            judged,
            "each judged by a model that had not seen its specimen",
        )
        write_classifier(folder, model, record, photos, logits[folds >= 0])
    return open_classifier(name, workspace)


@workflow
def save_cell(
    comparison: str, augmenter: str, classifier: str, name: str, *, workspace: Workspace = DEFAULT
) -> SavedClassifier:
    """Train one cell of a comparison again, on its first fold and seed, and keep it."""
    bench = Bench(workspace.open("comparison", comparison).folder, workspace)
    compared = bench.comparison
    if (augmenter, classifier) not in compared.probabilities:
        raise LabError(f"'{compared.name}' has no finished cell for {augmenter} with {classifier}.")
    slot, (training, scored) = compared.arms[augmenter, classifier][0], bench.folds[0]
    if bench.settings.mode == "quick" and compared.has_validation:
        scored = scored.take(np.flatnonzero(np.array(bench.record.parts) == "test"))
        how = "of the test part, which neither trained it nor chose among the cells"
    else:
        how = f"held out of its training. {compared.selection_caveat()}".rstrip(". ")
    with workspace.creating("classifier", name, bench.dataset.id) as folder:
        model = bench.trained(slot, bench.balanced(slot))
        record = _record(bench.dataset, classifier, bench.settings.features, training, scored, how)
        write_classifier(folder, model, record, training, model.logits(model.embed(scored)))
    return open_classifier(name, workspace)


@contextmanager
def _folder(name: str, replace: bool, dataset: Dataset, workspace: Workspace) -> Iterator[Path]:
    """A refit keeps the classifier's id. One from another dataset makes way through the trash."""
    old = workspace.get("classifier", name) if replace else None
    if not old or not workspace.owns(old):
        with workspace.creating("classifier", name, dataset.id) as folder:
            yield folder
    elif old.dataset == dataset.id:
        with FileLock(workspace.open("classifier", old.id).folder / ".lock"):
            yield old.folder
    else:
        with scratch_folder(old.folder) as fitted:
            yield fitted
            workspace.trash.put(old)
            with workspace.creating("classifier", old.name, dataset.id) as folder:
                for file in fitted.iterdir():
                    file.rename(folder / file.name)


def _record(
    dataset: Dataset, kind: str, features: str, training: PhotoSet, judged: PhotoSet, how: str
) -> ClassifierRecord:
    return ClassifierRecord(
        dataset=dataset.name,
        revision=dataset.revision,
        simulated=dataset.record.simulated,
        classes=training.classes,
        kind=kind,
        levels=dataset.record.levels,
        features=features,
        trained_on=training.counts.tolist(),
        judged_by=how,
        files=[photo.file for photo in judged.photos if photo.file],
        truth=judged.labels.tolist(),
        groups=judged.groups.tolist(),
    )
