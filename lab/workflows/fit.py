"""Make a classifier to keep: `auto` on all real photos, or one cell of a comparison."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import numpy as np
from filelock import FileLock
from pydantic import AfterValidator

from lab.classifiers.fitting import fit_auto, shown_classes
from lab.classifiers.gate import DEFAULT_MAX_ESCAPE
from lab.classifiers.saved import (
    ClassifierRecord,
    SavedClassifier,
    open_classifier,
    write_classifier,
)
from lab.data.dataset import Dataset, open_dataset
from lab.data.photos import PhotoSet
from lab.errors import LabError
from lab.evaluation import prose
from lab.storage import patiently, scratch_folder
from lab.workflows.base import Seed, workflow
from lab.workflows.compare_cells import CellRunner
from lab.workspace import DEFAULT, Workspace

UNKNOWN_DEFECT = "unknown defect"  # the second class of a dataset of good photos alone


def _share(value: float) -> float:
    if not 0 < value < 1:
        raise LabError(
            f"The escape rate is a share between 0 and 1, such as 0.05, and not {value:g}."
        )
    return value


Share = Annotated[float, AfterValidator(_share)]


@workflow
def fit(
    dataset: str,
    name: str,
    *,
    max_escape: Share = DEFAULT_MAX_ESCAPE,
    crops: bool = False,
    synthesis: bool = True,
    replace: bool = False,
    seed: Seed = 0,
    workspace: Workspace = DEFAULT,
) -> SavedClassifier:
    """Fit `auto` and its locator on the real photos. `replace` refits a classifier that exists.

    With a good class, at most `max_escape` of the defects should pass. With `crops`, a dataset
    with boxes gives a model for the crops around them, and not for whole photos. With
    `synthesis`, rare marked defects are grafted onto other photos, where that helps.
    """
    data = open_dataset(dataset, workspace)
    photos = data.part() if crops and data.table.box.notna().any() else data.whole_photos()
    if data.classes == (data.good,):
        photos = photos.numbered_as((data.good, UNKNOWN_DEFECT))
    elif len(data.classes) < 2 and not photos.has_places:
        raise LabError(
            f"'{data.name}' has one class; a classifier needs two. If these are good parts, "
            f"import them with --good {data.classes[0]}."
        )
    with _folder(name, replace, data, workspace) as folder:
        fitted = fit_auto(photos, seed, synthesis)
        judged = fitted.photos.take(np.flatnonzero(fitted.is_judged))
        how = "each judged by a model that had not seen its specimen"
        record = _record(data, "auto", "dinov2", fitted.photos, judged, how)
        record.max_escape = max_escape
        record.may_synthesise, record.synthesis = synthesis, fitted.synthesis
        # A call is right if it names any defect that the photo shows.
        predicted = fitted.logits.argmax(1)
        is_shown = shown_classes(judged)[np.arange(len(judged)), predicted]
        record.truth = np.where(is_shown, predicted, judged.labels).tolist()
        record.trained_on = shown_classes(fitted.photos).sum(0).tolist()
        write_classifier(
            folder,
            fitted.model,
            fitted.finder,
            record,
            fitted.photos,
            fitted.features,
            fitted.logits,
        )
    return open_classifier(name, workspace)


@workflow
def set_max_escape(
    classifier: str, max_escape: Share, *, workspace: Workspace = DEFAULT
) -> SavedClassifier:
    """Move a classifier's threshold. It needs no refit."""
    item = workspace.writable("classifier", classifier)
    with FileLock(item.folder / ".lock"):
        record = SavedClassifier(item).record
        if record.good is None:
            raise LabError(f"'{item.name}' knows no good class, so it passes nothing.")
        record.max_escape = max_escape
        record.write(item.folder / "classifier.json")
    return open_classifier(item.id, workspace)


@workflow
def save_cell(
    comparison: str, augmenter: str, classifier: str, name: str, *, workspace: Workspace = DEFAULT
) -> SavedClassifier:
    """Train one cell of a comparison again, on its first fold and seed, and keep it."""
    runner = CellRunner(workspace.open("comparison", comparison).folder, workspace)
    compared = runner.comparison
    if (augmenter, classifier) not in compared.probabilities:
        raise LabError(f"'{compared.name}' has no finished cell for {augmenter} with {classifier}.")
    trial, (training, scored) = compared.arms[augmenter, classifier][0], runner.folds[0]
    if runner.settings.mode == "quick" and compared.record.has_validation:
        scored = scored.take(np.flatnonzero(np.array(runner.record.parts) == "test"))
        how = "all in the test part, which had no say in training or choosing it"
    else:
        how = f"held out of its training. {prose.selection_caveat(compared)}".rstrip(". ")
    with workspace.creating("classifier", name, runner.dataset.id) as folder:
        model = runner.trained(trial, runner.balanced(trial))
        record = _record(
            runner.dataset, classifier, runner.settings.features, training, scored, how
        )
        logits = model.logits(model.embed(scored))
        write_classifier(folder, model, None, record, training, model.embed(training), logits)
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
                    patiently(file.rename, folder / file.name)


def _record(
    dataset: Dataset, kind: str, features: str, training: PhotoSet, judged: PhotoSet, how: str
) -> ClassifierRecord:
    return ClassifierRecord(
        dataset=dataset.name,
        revision=dataset.revision,
        simulated=dataset.record.simulated,
        classes=training.classes,
        kind=kind,
        crops=any(photo.stored and photo.stored.box for photo in training.photos),
        good=training.good_label,
        levels=dataset.record.levels,
        features=features,
        trained_on=training.counts.tolist(),
        judged_by=how,
        files=[photo.file for photo in judged.photos if photo.file],
        truth=judged.labels.tolist(),
        groups=judged.groups.tolist(),
    )
