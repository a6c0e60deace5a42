"""A comparison in the workspace: its finished cells and their predictions."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from lab.evaluation.cells import Cell
from lab.evaluation.schema import Arm, ComparisonRecord, Projection, Trial
from lab.evaluation.scores import confusion
from lab.evaluation.selection import Selection, select
from lab.evaluation.statistics import results_table, scores_by_class
from lab.items import Item

END_OF_JPEG = b"\xff\xd9"


class Comparison:
    """Holds the cells that had finished when it was opened."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name, self.item = folder, folder.name, Item.at(folder, "comparison")
        self.record = ComparisonRecord.read(folder / "comparison.json")
        self.classes, self.truth = self.record.classes, np.array(self.record.truth)
        cells = {trial.key: Cell.cached(self.cell_file(trial)) for trial in self.record.trials}
        self.cells = {key: cell for key, cell in cells.items() if cell}

    def cell_file(self, trial: Trial) -> Path:
        return self.folder / "cells" / f"{trial.key}.json"

    def projection_file(self, augmenter: str, projector: str, features: str) -> Path:
        return self.folder / "maps" / f"{augmenter}_{projector}_{features}.json"

    def projection(
        self, augmenter: str, projector: str = "t-SNE", features: str = "frozen"
    ) -> Projection | None:
        file = self.projection_file(augmenter, projector, features)
        sheet = file.with_suffix(".jpg")
        whole = sheet.exists() and sheet.read_bytes().endswith(END_OF_JPEG)
        return Projection.cached(file) if whole else None

    def is_done(self, trial: Trial) -> bool:
        return trial.key in self.cells and not self.cells[trial.key].error

    @cached_property
    def arms(self) -> dict[Arm, list[Trial]]:
        arms: dict[Arm, list[Trial]] = {}
        for trial in sorted(self.record.trials, key=lambda trial: (trial.repeat, trial.fold)):
            arms.setdefault((trial.augmenter, trial.classifier), []).append(trial)
        return arms

    @cached_property
    def probabilities(self) -> dict[Arm, np.ndarray]:
        """[repeats, photos, classes] of each finished arm."""
        shape = (-1, len(self.truth), len(self.classes))
        return {
            arm: np.concatenate([self.cells[trial.key].probabilities for trial in trials]).reshape(
                shape
            )
            for arm, trials in self.arms.items()
            if all(map(self.is_done, trials))
        }

    @cached_property
    def failures(self) -> dict[Arm, str]:
        cells = ((trial, self.cells.get(trial.key)) for trial in self.record.trials)
        return {(s.augmenter, s.classifier): cell.error for s, cell in cells if cell and cell.error}

    @cached_property
    def untrained(self) -> dict[str, str]:
        """For each augmenter whose generator had not learned, why it gets no verdict."""
        cells = (
            (trial, self.cells[trial.key]) for trial in self.record.trials if self.is_done(trial)
        )
        return {trial.augmenter: cell.untrained for trial, cell in cells if cell.untrained}

    @cached_property
    def notes(self) -> list[str]:
        """Fallbacks and dropped samples, from the first training of each augmenter."""
        first = {
            trial.augmenter: trial for trial in reversed(self.record.trials) if self.is_done(trial)
        }
        return [
            f"{name}: {note}"
            for name, trial in first.items()
            for note in self.cells[trial.key].notes
        ]

    @cached_property
    def _class_scores(self) -> dict[Arm, pd.DataFrame]:
        return scores_by_class(self.record, self.probabilities)

    @cached_property
    def by_class(self) -> pd.DataFrame:
        """A row for each finished arm and class, averaged over repeats."""
        return pd.concat(self._class_scores, names=["augmenter", "classifier"]).reset_index()

    @cached_property
    def results(self) -> pd.DataFrame:
        return results_table(self.record, self.probabilities, self._class_scores, self.untrained)

    @cached_property
    def selection(self) -> Selection[Arm]:
        is_validation = np.array(self.record.parts) == "val" if self.record.has_validation else None
        judged = {arm: p for arm, p in self.probabilities.items() if arm[0] not in self.untrained}
        return select(
            judged or self.probabilities, self.truth, np.array(self.record.groups), is_validation
        )

    def confusion(self, arm: Arm) -> np.ndarray:
        """Summed over the repeats."""
        truth, probabilities = self.pooled(arm)
        return confusion(truth, probabilities.argmax(1), len(self.classes))

    def pooled(self, arm: Arm) -> tuple[np.ndarray, np.ndarray]:
        """The truth and the probabilities of every repeat, one after another."""
        repeats = self.probabilities[arm]
        return np.tile(self.truth, len(repeats)), np.concatenate(repeats)

    def curves(self, classifier: str) -> dict[str, list[dict[str, float]]]:
        """Each augmenter's learning curve, from the first fold and repeat."""
        arms = (arm for arm in self.probabilities if arm[1] == classifier)
        return {arm[0]: self.cells[self.arms[arm][0].key].curve for arm in arms}
