"""Has a generator trained for long enough to be judged? No held-out photo has a say in that."""

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from lab.data.photos import PhotoSet
from lab.data.split import group_folds
from lab.features.weights import local_weights
from lab.generators import GENERATORS
from lab.generators.runs import Run
from lab.generators.sampling.sampler import load_sampler
from lab.wording import counted, duration

PHOTOS_A_CLASS, SAMPLES_A_CLASS, FOLDS = 40, 24, 3
ENOUGH = 0.75  # of the agreement that real photos reach


def _features(pixels: np.ndarray) -> np.ndarray:
    return PhotoSet.of_images(map(Image.fromarray, pixels)).features("resnet18")


def _probe(features: np.ndarray, labels: np.ndarray) -> Pipeline:
    model = LogisticRegression(C=0.05, tol=1e-2, class_weight="balanced")
    return make_pipeline(StandardScaler(), model).fit(features, labels)


def label_agreement(run: Run, training: PhotoSet) -> tuple[float, float]:
    """The share of raw samples that a probe takes for their own class, and that of real photos.

    The probe learns from the training photos, at the generator's size.
    """
    photos = training.numbered_as(run.record.classes).at_most(PHOTOS_A_CLASS)
    features, labels = _features(photos.pixels(run.record.settings.size)), photos.labels
    folds, predicted = group_folds(labels, photos.groups, FOLDS, 0), labels.copy()
    for fold in np.unique(folds[folds >= 0]):
        seen = folds != fold
        predicted[~seen] = _probe(features[seen], labels[seen]).predict(features[~seen])
    probe, sampler = _probe(features, labels), load_sampler(run)
    agreeing = [
        probe.predict(_features(sampler.sample(label, SAMPLES_A_CLASS, 0))) == label
        for label in np.unique(labels).tolist()
    ]
    return float(np.mean(agreeing)), balanced_accuracy_score(labels, predicted)


def untrained_note(run: Run, training: PhotoSet) -> str:
    """Empty if its samples show their class, or if it has had the steps that its model needs."""
    record = run.record
    needed = GENERATORS[record.settings.model].steps_needed(len(record.classes))
    if record.steps >= needed:
        return ""
    evidence = ""
    if local_weights("resnet18"):
        samples, real = label_agreement(run, training)
        if samples >= ENOUGH * real:
            return ""
        evidence = (
            f", and {samples:.0%} of its samples look like their class, against {real:.0%} of "
            "real photos"
        )
    return (
        f"The {record.settings.model} generator is not trained enough, so it gets no verdict. It "
        f"had {counted(record.steps, 'step')}{evidence}. It needs about {needed:,} steps, or "
        f"{duration(needed * _seconds_a_step(run))} at its speed so far."
    )


def _seconds_a_step(run: Run) -> float:
    """Without the start-up, which is most of a very short run."""
    speeds = [row["speed"] for row in run.history() if row["speed"]]
    batch_size = run.record.settings.batch_size
    if speeds and batch_size:
        return batch_size / float(np.median(speeds))
    return run.record.seconds / max(1, run.record.steps)
