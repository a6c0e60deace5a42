"""A comparison in the workspace: what was asked, each cell's predictions, and what follows."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import AliasChoices, BaseModel, Field, PositiveFloat, PositiveInt

from lab.data.variation_settings import Geometric
from lab.evaluation.cells import Cell
from lab.evaluation.intervals import Bootstrap, interval, over_repeats, verdict
from lab.evaluation.scores import SCORE_NAMES, class_scores, confusion, overall_scores
from lab.evaluation.selection import Selection, macro_f1, select
from lab.generators.settings import GeneratorSettings
from lab.items import Item
from lab.storage import Record, Settings

BASELINES = ("none", "geometric")
FEW_SPECIMENS = 5
UNTRAINED = "not trained enough"
END_OF_JPEG = b"\xff\xd9"
Arm = tuple[str, str]  # augmenter, classifier


class CompareSettings(Settings):
    augmenters: tuple[str, ...] = ()  # Empty: four cheap ones and each run's model.
    classifiers: tuple[str, ...] = Field(default=("svm", "knn", "random-forest"), min_length=1)
    runs: tuple[str, ...] = ()
    minutes: PositiveFloat | None = None  # for each model trained
    steps: PositiveInt | None = None
    mode: Literal["quick", "thorough"] = "quick"
    folds: int = Field(default=5, ge=2, le=20)  # in thorough mode
    repeats: int = Field(default=1, ge=1, le=20)
    seed: int = Field(default=0, ge=0, lt=2**31 - 20)
    features: Literal["resnet18", "dinov2"] = "resnet18"
    geometric: Geometric = Geometric()
    generator: GeneratorSettings = GeneratorSettings()  # for those that the comparison trains


class Trial(BaseModel):
    """One training of one arm. `key` sums up everything that its result depends on."""

    augmenter: str
    classifier: str
    fold: int
    repeat: int
    key: str


class ComparisonRecord(Record):
    dataset: str  # its name at the time; the item holds its id
    revision: str
    simulated: bool
    classes: tuple[str, ...]
    settings: CompareSettings
    runs: dict[str, str]  # model: the id of the existing run that serves it
    run_steps: dict[str, int]  # model: how far that run had trained
    steps: dict[str, int]  # classifier: its steps under every augmenter
    trials: list[Trial] = Field(validation_alias=AliasChoices("trials", "slots"))  # as in format 1
    truth: list[int]  # of the scored photos, fold by fold
    groups: list[int]
    parts: list[str]  # "val" or "test"; empty in thorough mode
    left_out: list[str] = []  # notes on the classes that could not take part


class Projection(Record):
    """One point a photo. A JPEG of the same name holds their thumbnails in this order."""

    x: list[float]
    y: list[float]
    labels: list[int]
    origins: list[str]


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
        return {
            arm: pd.concat(class_scores(self.truth, p) for p in repeats).groupby(level=0).mean()
            for arm, repeats in self.probabilities.items()
        }

    @cached_property
    def by_class(self) -> pd.DataFrame:
        """A row for each finished arm and class, averaged over repeats."""
        named = {
            arm: t.set_axis(pd.Index(self.classes, name="class"))
            for arm, t in self._class_scores.items()
        }
        return pd.concat(named, names=["augmenter", "classifier"]).reset_index()

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row a finished arm: scores, the F1 interval, and the verdict against each baseline."""
        bootstrap = Bootstrap(self.truth, np.array(self.record.groups), len(self.classes))
        resampled = {
            arm: np.array([bootstrap.macro_f1(p.argmax(1)) for p in repeats])
            for arm, repeats in self.probabilities.items()
        }
        scores = {arm: overall_scores(table) for arm, table in self._class_scores.items()}
        rows = []
        for arm, values in resampled.items():  # [repeats, resamples]
            low, high = np.clip(interval(over_repeats(values)), 0, 1)
            row: dict[str, Any] = {"augmenter": arm[0], "classifier": arm[1], **scores[arm]}
            row |= {"f1_low": low, "f1_high": high, "photos": len(self.truth)}
            for baseline in BASELINES:
                if (other := (baseline, arm[1])) in resampled and other != arm:
                    differences = over_repeats(values - resampled[other])
                    row[f"vs_{baseline}"] = (
                        UNTRAINED if arm[0] in self.untrained else verdict(differences)
                    )
                    row[f"gain_{baseline}"] = scores[arm]["macro_f1"] - scores[other]["macro_f1"]
                    row[f"gain_{baseline}_low"], row[f"gain_{baseline}_high"] = interval(
                        differences
                    )
            for part in ("val", "test") if self.has_validation else ():
                photos = np.array(self.record.parts) == part
                row[f"{part}_macro_f1"] = macro_f1(self.truth, self.probabilities[arm], photos)
            rows.append(row)
        return (
            pd.DataFrame(rows)
            if rows
            else pd.DataFrame(columns=["augmenter", "classifier", *SCORE_NAMES])
        )

    @property
    def has_validation(self) -> bool:
        return set(self.record.parts) == {"val", "test"}

    @cached_property
    def selection(self) -> Selection[Arm]:
        is_validation = np.array(self.record.parts) == "val" if self.has_validation else None
        judged = {arm: p for arm, p in self.probabilities.items() if arm[0] not in self.untrained}
        return select(
            judged or self.probabilities, self.truth, np.array(self.record.groups), is_validation
        )

    def selection_caveat(self) -> str:
        if len(self.probabilities) < 2 or np.isnan(self.selection.macro_f1):
            return ""
        return (
            "The best of many cells scores a little high; choosing on some specimens and scoring "
            f"on the others gives a macro-F1 of {self.selection.macro_f1:.3f}."
        )

    def recommendation(self) -> str:
        """Never scored on the photos that chose it."""
        best = " with ".join(self.selection.best)
        if not self.has_validation:
            return f"Best: {best}. {self.selection_caveat()}".strip()
        return (
            f"Best on the validation photos: {best}. On the test photos, which had no say in "
            f"that, its macro-F1 is {self.selection.macro_f1:.3f}."
        )

    @cached_property
    def thin_classes(self) -> list[str]:
        specimens = pd.Series(self.record.groups).groupby(self.truth).nunique()
        return [name for n, name in enumerate(self.classes) if specimens.get(n, 0) < FEW_SPECIMENS]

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

    def method(self) -> str:
        settings = self.record.settings
        kind = "simulated" if self.record.simulated else "real"
        how = "held out" if settings.mode == "quick" else f"in {settings.folds} grouped folds"
        if settings.repeats > 1:
            how += (
                f", with {settings.repeats} seeds: intervals include their spread, and confusion "
                "matrices sum them"
            )
        return (
            f"Scored on {len(self.truth):,} {kind} photos of {len(set(self.record.groups)):,} "
            f"specimens, {how}. A change in macro-F1 counts when its 95% interval excludes zero."
        )

    def verdicts(self) -> list[str]:
        """For each augmenter, in plain words."""
        against = {"none": "doing nothing", "geometric": "oversampling with flips and crops"}
        lines = []
        for augmenter, rows in self.results.groupby("augmenter", sort=False):
            if augmenter in self.untrained:
                lines.append(f"{augmenter}: {UNTRAINED}.")
                continue
            for baseline in (b for b in BASELINES if f"vs_{b}" in rows and augmenter != "none"):
                outcomes = [
                    f"{outcome} with "
                    + ", ".join(
                        f"{c} ({g:+z.3f})"
                        for c, g in zip(part.classifier, part[f"gain_{baseline}"], strict=True)
                    )
                    for outcome, part in rows.groupby(f"vs_{baseline}")
                ]
                if outcomes:
                    lines.append(f"{augmenter} against {against[baseline]}: {'; '.join(outcomes)}.")
        return lines

    def caveats(self) -> list[str]:
        lines = [*self.record.left_out, *dict.fromkeys(self.untrained.values())]
        if self.thin_classes:
            lines.append(
                f"Too few test photos to judge (under {FEW_SPECIMENS} specimens): "
                f"{', '.join(self.thin_classes)}."
            )
        return lines + [f"{a} with {c} failed: {why}" for (a, c), why in self.failures.items()]
