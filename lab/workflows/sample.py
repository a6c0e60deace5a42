"""Draw images from a trained run, and measure how good they are."""

from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from pydantic import Field

from lab import progress
from lab.augmenters.settings import Count
from lab.data.dataset import Dataset, dataset_behind, source_dataset
from lab.data.encode import encode
from lab.data.intake import current_name
from lab.data.photos import PhotoSet
from lab.data.split import HELD_OUT
from lab.data.variation_settings import Geometric
from lab.errors import LabError
from lab.evaluation.quality import coverage, kid
from lab.generators.finisher import sample_source
from lab.generators.runs import Run, open_run
from lab.generators.sampler import Sampler, load_sampler
from lab.generators.screen import Sample, Screen
from lab.storage import Record, new_folder
from lab.threads import map_in_threads
from lab.wording import counted
from lab.workflows.base import Seed, workflow
from lab.workspace import DEFAULT, Workspace, folder_names

JUDGED_A_CLASS, ENSEMBLE_SIZE = 60, 2
MAX_SIZE, ALL_OPERATIONS = 2048, Geometric()


class Quality(Record):
    steps: int
    classes: dict[str, dict[str, float | None]]


def dataset_of(run: Run, workspace: Workspace) -> Dataset | None:
    return dataset_behind(run.item, workspace)


def training_photos(run: Run, dataset: Dataset | None) -> PhotoSet | None:
    """The dataset's training part as it is now, corrections and all, under the run's classes."""
    if not dataset or not dataset.training_classes:
        return None
    names = tuple(current_name(name, dataset) for name in run.record.classes)
    return dataset.training.numbered_as(names)


def tagged_png(made: Sample, run: Run, label: int, seed: int, size: int | None = None) -> bytes:
    tags = {"Software": "Defect Lab (synthetic image)", "Model": run.record.settings.model}
    tags |= {"Class": run.record.classes[label], "Seed": str(seed), "Flaw": made.flaw}
    tags["Parents"] = "|".join(photo.stored.source for photo in made.parents if photo.stored)
    info, side = PngInfo(), size or run.record.settings.size
    for key, value in tags.items():
        if value:
            info.add_text(key, value)
    return encode(made.image((side, side)), pnginfo=info)


@workflow
def sample(
    run: str,
    per_class: Count,
    out: Path,
    *,
    classes: tuple[str, ...] = (),
    size: Annotated[int, Field(ge=16, le=MAX_SIZE)] | None = None,
    raw: bool | None = None,
    geometric: Geometric = ALL_OPERATIONS,
    seed: Seed = 0,
    ensemble: bool = False,
    workspace: Workspace = DEFAULT,
) -> list[str]:
    """Write `out/<class>/*.png`, for all classes or for `classes`. Returns counts and notes.

    `raw` gives the decoder's own pixels, and False finishes those of any model.
    With `ensemble`, each class is drawn from the snapshots that do best on validation photos.
    """
    source = open_run(run, workspace)
    known = source.record.classes
    if unknown := set(classes) - set(known):
        raise LabError(
            f"'{source.name}' has no class '{min(unknown)}'. Choose from: {', '.join(known)}."
        )
    labels = [label for label, name in enumerate(known) if not classes or name in classes]
    photos = training_photos(source, dataset_of(source, workspace))
    maker = sample_source(source, photos, None if raw is None else not raw, geometric)
    samplers = (
        _best_snapshots(source, workspace) if ensemble else [[load_sampler(source)]] * len(known)
    )
    with new_folder(out) as folder:
        for done, label in enumerate(labels):
            (place := folder / folder_names(known)[label]).mkdir()
            made = maker.images(samplers[label], label, per_class, seed)
            encoded = partial(tagged_png, run=source, label=label, seed=seed, size=size)
            for number, content in enumerate(map_in_threads(encoded, made)):
                (place / f"{number:05d}.png").write_bytes(content)
                progress.report((done + number / per_class) / len(labels), "Sampling")
    return [f"Drew {counted(per_class * len(labels), 'image')}.", *maker.notes()]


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

    def drawn(self, sampler: Sampler, label: int) -> np.ndarray:
        return (self._of_pixels(sampler.sample(label, JUDGED_A_CLASS, 0)) - self._mean) / self._std


def _validation_distances(run: Run, samplers: list[Sampler], workspace: Workspace) -> np.ndarray:
    """KID [classes, samplers]; NaN for a class with fewer than two validation photos."""
    judge, labels = _Judge(run, workspace, "val"), range(len(run.record.classes))
    if not judge.unseen:
        raise LabError(f"This chooses on validation photos, and '{run.record.dataset}' has none.")
    validation = [judge.real(judge.unseen, label) for label in labels]
    tracked = progress.track(labels, len(labels), "Scoring on validation photos")
    return np.array(
        [[kid(judge.drawn(s, label), validation[label]) for s in samplers] for label in tracked]
    )


def validation_kid(run: Run, workspace: Workspace) -> float:
    return float(np.nanmean(_validation_distances(run, [load_sampler(run)], workspace)))


def _best_snapshots(run: Run, workspace: Workspace) -> list[list[Sampler]]:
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
        drawn = judge.drawn(sampler, label)
        found = screen.copying(sampler.sample(label, JUDGED_A_CLASS, 0), label)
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
