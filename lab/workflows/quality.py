"""Measure how close a run's samples lie to real photos."""

import numpy as np
from PIL import Image

from lab import progress
from lab.data.dataset import source_dataset
from lab.data.photos import PhotoSet
from lab.data.split import HELD_OUT
from lab.errors import LabError
from lab.evaluation.quality import coverage, kid
from lab.generators.runs import Run
from lab.generators.sampling.sampler import Sampler, load_sampler
from lab.generators.sampling.screen import Screen
from lab.storage import Record
from lab.workflows.base import workflow
from lab.workflows.run_photos import dataset_of, training_photos
from lab.workspace import DEFAULT, Workspace

JUDGED_A_CLASS, ENSEMBLE_SIZE = 60, 2


class Quality(Record):
    steps: int
    classes: dict[str, dict[str, float | None]]


class _Judge:
    """ResNet-18 features of a run's samples and of its dataset's photos, on one scale."""

    def __init__(self, run: Run, workspace: Workspace, *parts: str) -> None:
        dataset = source_dataset(run.item, workspace)
        run.check_fits(dataset)
        self.run = run
        self.training, self.unseen = (
            dataset.part(*splits, classes=run.record.classes).at_most(300)
            for splits in (["train"], parts)
        )
        features = self._raw(self.training.at_most(JUDGED_A_CLASS))
        self._mean, self._std = features.mean(0), features.std(0) + 1e-2

    def _raw(self, photos: PhotoSet) -> np.ndarray:
        """Through the generator's size, so that a model is not marked down for being small."""
        pixels = photos.pixels(self.run.record.settings.size)
        return self._of_pixels(pixels)

    def _of_pixels(self, pixels: np.ndarray) -> np.ndarray:
        return PhotoSet.of_images(map(Image.fromarray, pixels)).features("resnet18")

    def real(self, photos: PhotoSet, label: int) -> np.ndarray:
        own = photos.of_class(label)
        return (self._raw(own) - self._mean) / self._std if own else np.empty((0, len(self._mean)))

    def drawn(self, samples: np.ndarray) -> np.ndarray:
        return (self._of_pixels(samples) - self._mean) / self._std


def _validation_distances(run: Run, samplers: list[Sampler], workspace: Workspace) -> np.ndarray:
    """KID [classes, samplers]; NaN for a class with fewer than two validation photos."""
    judge, labels = _Judge(run, workspace, "val"), range(len(run.record.classes))
    if not judge.unseen:
        raise LabError(f"This chooses on validation photos, and '{run.record.dataset}' has none.")
    validation = [judge.real(judge.unseen, label) for label in labels]
    tracked = progress.track(labels, len(labels), "Scoring on validation photos")

    def distance(sampler: Sampler, label: int) -> float:
        return kid(judge.drawn(sampler.sample(label, JUDGED_A_CLASS, 0)), validation[label])

    return np.array([[distance(sampler, label) for sampler in samplers] for label in tracked])


def validation_kid(run: Run, workspace: Workspace) -> float:
    return float(np.nanmean(_validation_distances(run, [load_sampler(run)], workspace)))


def best_snapshots(run: Run, workspace: Workspace) -> list[list[Sampler]]:
    """A class that cannot be scored keeps the latest weights."""
    samplers = [load_sampler(run, file) for file in [run.weights, *run.snapshots()[-4:]]]
    return [
        samplers[:1]
        if np.isnan(row).all()
        else [samplers[n] for n in row.argsort()[:ENSEMBLE_SIZE]]
        for row in _validation_distances(run, samplers, workspace)
    ]


@workflow
def measure_quality(run: str, *, workspace: Workspace = DEFAULT) -> Quality:
    """Raw, unscreened samples against held-out photos: each class's KID, coverage and copying."""
    source = Run(workspace.writable("run", run).folder)
    judge, classes = _Judge(source, workspace, *HELD_OUT), source.record.classes
    sampler = load_sampler(source)
    screen = Screen(source, training_photos(source, dataset_of(source, workspace)))
    quality = Quality(steps=source.record.steps, classes={})
    for label, name in enumerate(progress.track(classes, len(classes), "Measuring")):
        samples = sampler.sample(label, JUDGED_A_CLASS, 0)
        drawn, found = judge.drawn(samples), screen.copying(samples, label)
        training, unseen = judge.real(judge.training, label), judge.real(judge.unseen, label)
        scores = {
            "KID": kid(drawn, unseen),
            "KID of real photos": kid(training, unseen),
            "Coverage": coverage(unseen, drawn),
            "Traced": found.is_traced.mean() if found else np.nan,
            "Near-copies": found.is_near_copy.mean() if found else np.nan,
            "Training specimens": len(set(judge.training.of_class(label).groups.tolist())),
            "Held-out photos": len(unseen),
        }
        quality.classes[name] = {
            key: None if np.isnan(value) else value for key, value in scores.items()
        }
    quality.write(source.folder / "quality.json")
    return quality
