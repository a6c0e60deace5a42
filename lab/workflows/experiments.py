"""The two papers' experiments, on any dataset. Their generators are ordinary, reused runs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from lab import progress
from lab.charts.curves import curves
from lab.charts.maps import photo_map
from lab.charts.report import Section, render_report
from lab.charts.scores import class_bars, confusion_matrix, heat_map, radar, sweep
from lab.classifiers.backbones import BACKBONES
from lab.classifiers.classical import ESTIMATORS
from lab.data.dataset import Dataset, open_dataset
from lab.errors import LabError
from lab.evaluation import prose
from lab.evaluation.comparison import Comparison
from lab.evaluation.readiness import untrained_note
from lab.evaluation.schema import CompareSettings
from lab.evaluation.scores import LEADING_COLUMNS
from lab.generators.runs import Run, open_run
from lab.generators.settings import LOSS_SYMBOLS, GeneratorSettings
from lab.outputs import prepare_report_folder
from lab.spreadsheet import table_bytes
from lab.storage import fingerprint, write_bytes
from lab.wording import duration
from lab.workflows.base import Seed, workflow
from lab.workflows.compare import compare
from lab.workflows.compare_plan import (
    estimate_seconds,
    generator_budget,
    models_in,
    training_seconds,
)
from lab.workflows.maps import map_comparison
from lab.workflows.quality import validation_kid
from lab.workflows.train import train
from lab.workspace import DEFAULT, Workspace

SIZE = 64
PROPOSED = "dccvae-acwgan-gp"
BASELINE_MODELS = ("vae", "cae", "cvae", "gan", "ocgan", "acgan")
SCORES = [*LEADING_COLUMNS, "loss", "vs_none"]
Outcome = tuple[pd.DataFrame, dict[str, Any], list[str]]  # a table, figures by caption, remarks


@dataclass(frozen=True)
class Experiment:
    summary: str
    report: Callable[["Setup"], Outcome]
    augmenters: tuple[str, ...] = ()  # These two name its comparison, if it has one.
    classifiers: tuple[str, ...] = ("dcnn",)
    variants: tuple[str, ...] = ()  # the model of each run that it trains besides

    def seconds(self, dataset: Dataset, size: int = SIZE, **budget: Any) -> float:
        """A rough figure for two CPU cores."""
        settings = CompareSettings(
            augmenters=self.augmenters,
            classifiers=self.classifiers,
            generator=GeneratorSettings(size=size),
            **budget,
        )
        classes = len(dataset.training_classes)
        comparing = estimate_seconds(dataset, settings, {}) if self.augmenters else 0
        return comparing + sum(training_seconds(settings, m, classes) for m in self.variants)


@dataclass(frozen=True)
class Setup:
    experiment: Experiment
    dataset: str
    budget: dict[str, Any]
    size: int
    seed: int
    workspace: Workspace

    def run(self, model: str, **settings: Any) -> Run:
        data = open_dataset(self.dataset, self.workspace)
        budget = generator_budget(
            CompareSettings(**self.budget), model, len(data.training_classes)
        ).model_dump()
        identity = [data.id, data.revision, budget, self.size, self.seed, settings]
        name = f"{model}-{fingerprint(identity)[:6]}"
        if self.workspace.get("run", name):
            run = open_run(name, self.workspace)
            if run.record.finished:
                return run
        with progress.within(0, f"Generator {name}"):
            settings |= budget | {"model": model, "size": self.size, "seed": self.seed}
            return train(self.dataset, name, resume=True, workspace=self.workspace, **settings)

    def caveats(self, run: Run) -> list[str]:
        note = untrained_note(run, open_dataset(self.dataset, self.workspace).training)
        return [note] if note else []

    def compare(self) -> Comparison:
        options: dict[str, Any] = {
            "augmenters": self.experiment.augmenters,
            "classifiers": self.experiment.classifiers,
            "runs": [self.run(model).name for model in models_in(self.experiment.augmenters)],
        }
        return compare(
            self.dataset,
            maps=False,
            seed=self.seed,
            workspace=self.workspace,
            **options,
            **self.budget,
        )


def _outcome(comparison: Comparison, figures: dict[str, Any]) -> Outcome:
    return (
        comparison.results[SCORES],
        figures,
        [prose.method(comparison), *prose.verdicts(comparison), *prose.caveats(comparison)],
    )


def _confusion(setup: Setup) -> Outcome:
    done = setup.compare()
    figures = {
        arm[0]: confusion_matrix(done.confusion(arm), done.classes) for arm in done.probabilities
    }
    return _outcome(done, figures | {"Learning curves": curves(done.curves("dcnn"))})


def _baselines(setup: Setup) -> Outcome:
    done = setup.compare()
    return _outcome(done, {"ROC AUC": class_bars(done.by_class)})


def _encoder_labels(setup: Setup) -> Outcome:
    runs = {
        "label-free": setup.run("dccvae"),
        "labelled": setup.run("dccvae", labelled_encoder=True),
    }
    histories = {name: run.history() for name, run in runs.items()}
    ends = {
        name: pd.DataFrame(rows).mse.tail(1 + len(rows) // 4) for name, rows in histories.items()
    }
    rows = [
        {"encoder": name, "mse": end.mean(), "mse_deviation": end.std(ddof=0)}
        for name, end in ends.items()
    ]
    return (
        pd.DataFrame(rows),
        {"Training": curves(histories)},
        ["Means over the last quarter of training.", *setup.caveats(runs["label-free"])],
    )


def _loss_weights(setup: Setup) -> Outcome:
    rows, default = [], validation_kid(setup.run(PROPOSED), setup.workspace)
    for name, symbol in LOSS_SYMBOLS.items():
        for factor in (0.1, 1, 10):
            value = factor * getattr(GeneratorSettings(), name)
            distance = (
                default
                if factor == 1
                else validation_kid(setup.run(PROPOSED, **{name: value}), setup.workspace)
            )
            rows.append({"weight": symbol, "factor": factor, "value": value, "kid": distance})
    table = pd.DataFrame(rows)
    lines = {
        str(symbol): part.set_index("factor").kid
        for symbol, part in table.groupby("weight", sort=False)
    }
    return (
        table,
        {"Lower is better": sweep(lines, "KID")},
        ["Scored on validation photos, never on test photos.", *setup.caveats(setup.run(PROPOSED))],
    )


def _classifiers(setup: Setup) -> Outcome:
    done = setup.compare()
    arms = done.results.groupby("augmenter", sort=False)
    return _outcome(
        done,
        {
            str(name): radar(rows, "classifier", ("accuracy", "macro_f1", "g_mean"))
            for name, rows in arms
        },
    )


def _maps(setup: Setup) -> Outcome:
    done = setup.compare()
    maps = {
        name: map_comparison(done.name, name, features="encoder", workspace=setup.workspace)
        for name in done.record.settings.augmenters
    }
    return _outcome(
        done,
        {
            f"{name}: circles are real, crosses synthetic": photo_map(m, done.classes)
            for name, m in maps.items()
        },
    )


def _backbones(setup: Setup) -> Outcome:
    done = setup.compare()
    learning = {
        f"Learning curves of {name}": curves(done.curves(name))
        for name in setup.experiment.classifiers
    }
    return _outcome(done, {"F1": heat_map(done.results)} | learning)


EXPERIMENTS = {
    "confusion": Experiment(
        "Coating paper: the DCNN's confusion on original, augmented and generated data.",
        _confusion,
        ("none", "geometric", f"{PROPOSED}@raw", PROPOSED),
    ),
    "baselines": Experiment(
        "Coating paper: each class's ROC AUC under the proposed model and nine baselines.",
        _baselines,
        ("none", "smote", "borderline-smote", "adasyn", *BASELINE_MODELS, PROPOSED),
    ),
    "encoder-labels": Experiment(
        "Coating paper: reconstruction error with and without the label at the encoder.",
        _encoder_labels,
        variants=("dccvae", "dccvae"),
    ),
    "loss-weights": Experiment(
        "Coating paper: sample quality with each loss weight at 0.1 and 10 times its default.",
        _loss_weights,
        variants=(PROPOSED,) * (1 + 2 * len(LOSS_SYMBOLS)),
    ),
    "classifiers": Experiment(
        "Coating paper: radar plots of eight classifiers, without and with generated photos.",
        _classifiers,
        ("none", PROPOSED),
        ("dcnn", *ESTIMATORS),
    ),
    "maps": Experiment(
        "Coating paper: t-SNE of encoder features as they are, with DCCVAE and the full model.",
        _maps,
        ("none", "dccvae", PROPOSED),
    ),
    "backbones": Experiment(
        "Concrete paper: five backbones under none, geometric, a GAN for rare classes, and both.",
        _backbones,
        ("none", "geometric", "gan@rare", "gan@rare+geometric"),
        BACKBONES,
    ),
}


@workflow
def run_experiment(
    experiment: str,
    dataset: str,
    out: Path,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    size: int = SIZE,
    seed: Seed = 0,
    workspace: Workspace = DEFAULT,
) -> pd.DataFrame:
    """Write `out/results.csv` and `out/report.html`.

    By default, each generator gets the steps that it needs to learn.
    """
    if experiment not in EXPERIMENTS:
        raise LabError(
            f"There is no experiment named '{experiment}'. Choose from: {', '.join(EXPERIMENTS)}."
        )
    prepare_report_folder(out)
    data, chosen = open_dataset(dataset, workspace), EXPERIMENTS[experiment]
    budget: dict[str, Any] = {"minutes": minutes, "steps": steps}
    progress.report(0, f"About {duration(chosen.seconds(data, size, **budget))} on two cores")
    table, figures, remarks = chosen.report(Setup(chosen, data.id, budget, size, seed, workspace))
    section = Section(chosen.summary, remarks, figures, table)
    write_bytes(out / "results.csv", table_bytes(table))
    write_bytes(
        out / "report.html", render_report(f"{experiment} on {data.name}", [section]).encode()
    )
    return table
