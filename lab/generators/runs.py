"""A run in the workspace: a generator's settings, weights and history."""

import json
from functools import cached_property
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from lab.data.dataset import Dataset
from lab.data.photos import PhotoSet
from lab.errors import LabError
from lab.generators.settings import GeneratorSettings
from lab.items import Item
from lab.storage import Record
from lab.training.budget import Budget
from lab.workspace import Workspace

Status = Literal["running", "stopped", "finished"]


class RunRecord(Record):
    dataset: str  # its name at the time; the item holds its id
    classes: tuple[str, ...]
    settings: GeneratorSettings
    budget: Budget
    seed: int
    device: str
    split_id: str
    revision: str
    simulated: bool = False
    finished: bool = False
    steps: int = 0
    seconds: float = 0
    blank_below: tuple[float, ...] = ()  # a class's least believable contrast, in grey levels


class TrainingPhotos(Record):
    """Exactly what the run saw. It stays behind when the run is exported."""

    files: list[str]
    labels: list[int]


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.name
        self.record = RunRecord.read(folder / "run.json")
        self.weights = folder / "weights.safetensors"
        self.checkpoint = folder / "resume.safetensors"

    @cached_property
    def item(self) -> Item:
        return Item.at(self.folder, "run")

    @property
    def revision(self) -> str:
        """Changes as it trains."""
        return str(self.record.steps)

    def lock(self) -> FileLock:
        """Held while the run trains; the system frees it if the process dies."""
        return FileLock(self.folder / ".lock", timeout=0)

    @property
    def status(self) -> Status:
        try:
            with self.lock():
                return "finished" if self.record.finished else "stopped"
        except Timeout:
            return "running"

    def history(self) -> list[dict[str, float]]:
        """Step, seconds, speed and losses, about once a second."""
        file = self.folder / "stats.jsonl"
        lines = file.read_text().split("\n")[:-1] if file.exists() else []  # not a half-written one
        return [json.loads(line) for line in lines]

    def grids(self) -> list[Path]:
        """Fixed-seed samples through training, a row a class, named by step."""
        return sorted(self.folder.glob("grids/[0-9]*.jpg"))

    def snapshots(self) -> list[Path]:
        return sorted(self.folder.glob("snapshots/[0-9]*.safetensors"))

    @cached_property
    def seen(self) -> TrainingPhotos | None:
        file = self.folder / "photos.json"
        return TrainingPhotos.read(file) if file.exists() else None

    def training_photos(self, dataset: Dataset) -> PhotoSet | None:
        """Those that `dataset` still holds, labelled as the run saw them."""
        rows = dataset.rows_by_file
        seen = zip(self.seen.files, self.seen.labels, strict=True) if self.seen else ()
        held = [(file, label) for file, label in seen if file in rows.index]
        if not held:
            return None
        files, labels = zip(*held, strict=True)
        named = rows.loc[list(files)].assign(label=[self.record.classes[n] for n in labels])
        return dataset.photos_of(named, self.record.classes)

    def check_fits(self, dataset: Dataset) -> None:
        """Refuse a run that may have seen photos which `dataset` holds out."""
        if (
            self.record.split_id != dataset.record.split_id
            or not self.seen
            or set(self.seen.files) - dataset.training_files
        ):
            raise LabError(
                f"The run '{self.name}' was trained on another split than '{dataset.name}' has "
                f"now, so it may have seen held-out photos. Train a new run on '{dataset.name}'."
            )
        if missing := set(dataset.training_classes) - set(self.record.classes):
            raise LabError(
                f"The run '{self.name}' does not know the class '{min(missing)}'. Train a new run."
            )


def open_run(name: str, workspace: Workspace) -> Run:
    return Run(workspace.open("run", name).folder)
