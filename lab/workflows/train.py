"""Train a generator on a dataset's training part."""

import time
from pathlib import Path

import torch
from filelock import Timeout

from lab.data.dataset import Dataset, open_dataset
from lab.data.photos import PhotoSet
from lab.device import DeviceName, pick_device
from lab.errors import LabError
from lab.generators import GENERATORS
from lab.generators.runs import Run, RunRecord, TrainingPhotos, open_run
from lab.generators.settings import GeneratorSettings
from lab.generators.training import train_run, within_memory
from lab.storage import remove_folder
from lab.training.budget import Budget
from lab.training.engine import Engine
from lab.training.ranks import joined
from lab.workflows.base import Seed, workflow
from lab.workspace import DEFAULT, Workspace

DEFAULT_BUDGET = Budget(minutes=5)
PAPER_BUDGET = Budget(steps=2000)


@workflow
def train(
    dataset: str,
    run: str,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    seed: Seed | None = None,
    device: DeviceName = "auto",
    resume: bool = False,
    workspace: Workspace = DEFAULT,
    **settings: object,
) -> Run:
    """`settings` are those of GeneratorSettings, such as `model` and `size`.

    With `resume`, the run goes on as it was started; a budget then replaces its total.
    """
    started = time.perf_counter()
    budget = None if minutes is None and steps is None else Budget(minutes=minutes, steps=steps)
    asked = GeneratorSettings.model_validate(settings)
    data = open_dataset(dataset, workspace)
    with joined(pick_device(device)) as own_device:
        engine = Engine(own_device)
        exists = engine.broadcast(workspace.owns(workspace.get("run", run)))
        if engine.rank == 0 and not (resume and exists):
            if resume and budget is None:
                workspace.writable("run", run)
            budget = budget or (PAPER_BUDGET if asked.preset == "paper" else DEFAULT_BUDGET)
            with workspace.creating("run", run, data.id) as folder:
                create_run(folder, data, data.training, asked, budget, seed or 0, own_device)
        engine.broadcast(0)  # The other ranks wait here for the folder.
        current = open_run(run, workspace)
        current.check_fits(data)
        if resume:
            _check_unchanged(current, asked, seed)
            current.record.budget = budget or current.record.budget
        try:
            advance(current, data, engine, started)
        except LabError:
            if engine.rank == 0 and not exists and not current.checkpoint.exists():
                remove_folder(current.folder)
            raise
    return Run(current.folder)


def create_run(
    folder: Path,
    dataset: Dataset,
    photos: PhotoSet,
    settings: GeneratorSettings,
    budget: Budget,
    seed: int,
    device: torch.device,
) -> None:
    settings = GENERATORS[settings.model].fitted_to(settings, device)
    photos = within_memory(photos, settings.size)
    record = RunRecord(
        dataset=dataset.name,
        classes=photos.classes,
        settings=settings,
        budget=budget,
        seed=seed,
        device=device.type,
        split_id=dataset.record.split_id,
        revision=dataset.revision,
        simulated=dataset.record.simulated,
    )
    files = [photo.file for photo in photos.photos if photo.file]
    record.write(folder / "run.json")
    TrainingPhotos(files=files, labels=photos.labels.tolist()).write(folder / "photos.json")


def advance(run: Run, dataset: Dataset, engine: Engine, started: float) -> None:
    """Train `run` to the end of its budget, on exactly the photos it was created with."""
    photos = run.training_photos(dataset)
    if photos is None or (run.weights.exists() and not run.checkpoint.exists()):
        raise LabError(
            f"The run '{run.name}' came without its training state, so it cannot resume."
        )
    if run.seen and len(photos) < len(run.seen.files):
        raise LabError(
            f"'{dataset.name}' no longer holds every photo that '{run.name}' began with."
        )
    if engine.rank > 0:
        return train_run(run, photos, engine, started)
    try:
        with run.lock().acquire(timeout=2):  # A page may hold it for an instant, to see the status.
            run.record.device = engine.device.type
            train_run(run, photos, engine, started)
    except Timeout:
        raise LabError(f"The run '{run.name}' is training already.") from None


def _check_unchanged(run: Run, asked: GeneratorSettings, seed: int | None) -> None:
    kept = run.record.settings.model_dump() | {"seed": run.record.seed}
    for name, value in (asked.model_dump(exclude_unset=True) | {"seed": seed}).items():
        if value is not None and value != kept[name]:
            raise LabError(
                f"The run '{run.name}' was started with {name} {kept[name]}, and cannot resume "
                f"with {value}."
            )
