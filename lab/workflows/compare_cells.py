"""The work of a comparison, in pieces that run in this process or on a Dask worker."""

import time
from pathlib import Path

from lab import progress
from lab.augmenters.base import Augmenter, Balanced
from lab.augmenters.build import build_augmenter
from lab.augmenters.methods import parse_method
from lab.augmenters.settings import Targets
from lab.classifiers import CLASSIFIERS
from lab.classifiers.base import Classifier, FitInputs
from lab.data.dataset import source_dataset
from lab.device import claim_own_gpu, pick_device
from lab.errors import LabError, StoppedError, explain
from lab.evaluation.cells import Cell, shared_cell_file
from lab.evaluation.comparison import Comparison
from lab.evaluation.readiness import untrained_note
from lab.evaluation.schema import Trial
from lab.generators.runs import Run, open_run
from lab.storage import new_folder
from lab.training.engine import Engine
from lab.workflows.compare_plan import folds_of, generator_budget
from lab.workflows.train import advance, create_run
from lab.workspace import Workspace


class CellRunner:
    """A comparison with its dataset, folds and generators at hand."""

    def __init__(self, folder: Path, workspace: Workspace) -> None:
        claim_own_gpu(workspace.home / ".locks")
        self.comparison, self.workspace = Comparison(folder), workspace
        self.record, self.settings = self.comparison.record, self.comparison.record.settings
        self.dataset = source_dataset(self.comparison.item, workspace)
        if self.dataset.revision != self.record.revision:
            raise LabError(
                f"'{self.dataset.name}' was edited after this comparison. Compare again."
            )
        self.folds = folds_of(self.dataset, self.settings)

    def generator(self, model: str, fold: int) -> Run:
        """An existing run in quick mode; else one that is trained on this fold alone."""
        existing = (
            open_run(self.record.runs[model], self.workspace) if model in self.record.runs else None
        )
        if existing and self.settings.mode == "quick":
            existing.check_fits(self.dataset)
            if existing.record.steps != self.record.run_steps[model]:
                raise LabError(
                    f"'{existing.name}' has trained on since this comparison. Compare again."
                )
            return existing
        path, device = self.comparison.folder / "generators" / f"{model}-{fold}", pick_device()
        if not path.exists():
            settings = existing.record.settings if existing else self.settings.generator
            settings = settings.model_copy(update={"model": model})
            budget = generator_budget(self.settings, model, len(self.record.classes))
            photos, seed = self.folds[fold][0], self.settings.seed
            with new_folder(path) as folder:
                create_run(folder, self.dataset, photos, settings, budget, seed, device)
        if not Run(path).record.finished:
            advance(Run(path), self.dataset, Engine(device), time.perf_counter())
        return Run(path)

    def augmenter(self, name: str, fold: int) -> Augmenter:
        model = parse_method(name).model
        run = self.generator(model, fold) if model else None
        return build_augmenter(name, self.folds[fold][0], self.settings.geometric, run)

    def untrained_note(self, trial: Trial) -> str:
        if not (model := parse_method(trial.augmenter).model):
            return ""
        return untrained_note(self.generator(model, trial.fold), self.folds[trial.fold][0])

    def balanced(self, trial: Trial) -> Balanced:
        return self.augmenter(trial.augmenter, trial.fold).balance(
            Targets(), self.settings.seed + trial.repeat
        )

    def trained(self, trial: Trial, balanced: Balanced) -> Classifier:
        name, scored = trial.classifier, self.folds[trial.fold][1]
        classifier = CLASSIFIERS[name](name, len(self.record.classes), self.settings.features)
        seed, steps = self.settings.seed + trial.repeat, self.record.steps[name]
        classifier.fit(FitInputs(balanced.photos, seed, steps, balanced.variation, scored))
        return classifier


def train_generator(folder: Path, workspace: Workspace, model: str, fold: int, done: float) -> None:
    """Ahead of the cells that share it. If it fails here, those cells report why."""
    try:
        with progress.within(done, f"Generator {model}"):
            CellRunner(folder, workspace).generator(model, fold)
    except StoppedError:
        raise
    except Exception:
        return


def fill_cells(folder: Path, workspace: Workspace, trials: list[Trial], done: float) -> None:
    """`trials` share an augmenter, fold and repeat, and so one balanced set."""
    runner, balanced, untrained = CellRunner(folder, workspace), None, ""
    for trial in trials:
        began = time.perf_counter()
        try:
            with progress.within(done, f"{trial.augmenter} with {trial.classifier}"):
                if not balanced:
                    balanced, untrained = runner.balanced(trial), runner.untrained_note(trial)
                classifier = runner.trained(trial, balanced)
                probabilities = classifier.probabilities(runner.folds[trial.fold][1])
            cell = Cell(
                probabilities=[[float(f"{p:.6g}") for p in row] for row in probabilities],
                curve=classifier.curve,
                notes=list(balanced.notes),
                untrained=untrained,
            )
        except StoppedError:
            raise
        except Exception as error:  # A failed cell costs only itself.
            cell = Cell(error=explain(error))
        cell.seconds = time.perf_counter() - began
        cell.write(runner.comparison.cell_file(trial))
        if not cell.error:
            cell.write(shared_cell_file(workspace.home, trial.key))
