"""The photos behind a run, as they are now."""

from lab.data.dataset import Dataset, dataset_behind
from lab.data.intake import current_name
from lab.data.photos import PhotoSet
from lab.generators.runs import Run
from lab.workspace import Workspace


def dataset_of(run: Run, workspace: Workspace) -> Dataset | None:
    return dataset_behind(run.item, workspace)


def training_photos(run: Run, dataset: Dataset | None) -> PhotoSet | None:
    """The dataset's training part as it is now, corrections and all, under the run's classes."""
    if not dataset or not dataset.training_classes:
        return None
    names = tuple(current_name(name, dataset) for name in run.record.classes)
    return dataset.training.numbered_as(names)
