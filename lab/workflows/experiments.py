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
from lab.data.dataset import open_dataset
from lab.errors import LabError
from lab.evaluation.comparison import Comparison
from lab.generators.runs import Run, open_run
from lab.generators.settings import GeneratorSettings
from lab.outputs import prepare_report_folder
from lab.spreadsheet import table_bytes
from lab.storage import fingerprint, write_bytes
from lab.workflows.base import Seed, workflow
from lab.workflows.compare import compare
from lab.workflows.maps import map_comparison
from lab.workflows.quality import validation_kid
from lab.workflows.train import train
from lab.workspace import DEFAULT, Workspace

PROPOSED = "dccvae-acwgan-gp"
BASELINE_MODELS = ("vae", "cae", "cvae", "gan", "ocgan", "acgan")
LOSS_WEIGHTS = {
    "β": "reconstruction_weight",
    "ψ": "adversarial_weight",
    "γ": "penalty_weight",
    "λ": "class_weight",
}
SCORES = [
    "augmenter",
    "classifier",
    "macro_f1",
    "f1_low",
    "f1_high",
    "accuracy",
    "g_mean",
    "auc",
    "loss",
]
Outcome = tuple[pd.DataFrame, dict[str, Any], list[str]]  # a table, figures by caption, remarks


@dataclass(frozen=True)
class Setup:
    dataset: str
    budget: dict[str, Any]
    size: int
    seed: int
    workspace: Workspace

    def run(self, model: str, **settings: Any) -> Run:
        data = open_dataset(self.dataset, self.workspace)
        identity = [data.id, data.revision, self.budget, self.size, self.seed, settings]
        name = f"{model}-{fingerprint(identity)[:6]}"
        if self.workspace.get("run", name):
            run = open_run(name, self.workspace)
            if run.record.finished:
                return run
        with progress.within(0, f"Generator {name}"):
            settings |= self.budget | {"model": model, "size": self.size, "seed": self.seed}
            return train(self.dataset, name, resume=True, workspace=self.workspace, **settings)

    def compare(
        self, augmenters: list[str], classifiers: list[str], models: list[str]
    ) -> Comparison:
        runs = [self.run(model).name for model in models]
        options: dict[str, Any] = {
            "augmenters": augmenters,
            "classifiers": classifiers,
            "runs": runs,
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
        [comparison.method(), *comparison.verdicts(), *comparison.caveats()],
    )


def _confusion(setup: Setup) -> Outcome:
    """Coating paper: the DCNN's confusion on original, augmented and generated data."""
    done = setup.compare(["none", "geometric", PROPOSED], ["dcnn"], [PROPOSED])
    figures = {
        arm[0]: confusion_matrix(done.confusion(arm), done.classes) for arm in done.probabilities
    }
    return _outcome(done, figures | {"Learning curves": curves(done.curves("dcnn"))})


def _baselines(setup: Setup) -> Outcome:
    """Coating paper: each class's ROC AUC under the proposed model and nine baselines."""
    models = [*BASELINE_MODELS, PROPOSED]
    done = setup.compare(["none", "smote", "borderline-smote", "adasyn", *models], ["dcnn"], models)
    return _outcome(done, {"ROC AUC": class_bars(done.by_class)})


def _encoder_labels(setup: Setup) -> Outcome:
    """Coating paper: reconstruction error with and without the label at the encoder."""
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
        ["Means over the last quarter of training."],
    )


def _loss_weights(setup: Setup) -> Outcome:
    """Coating paper: sample quality with each loss weight at 0.1 and 10 times its default."""
    rows, default = [], validation_kid(setup.run(PROPOSED), setup.workspace)
    for symbol, name in LOSS_WEIGHTS.items():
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
        ["Scored on validation photos, never on test photos."],
    )


def _classifiers(setup: Setup) -> Outcome:
    """Coating paper: radar plots of eight classifiers, without and with generated photos."""
    done = setup.compare(["none", PROPOSED], ["dcnn", *ESTIMATORS], [PROPOSED])
    arms = done.results.groupby("augmenter", sort=False)
    return _outcome(
        done,
        {
            str(name): radar(rows, "classifier", ("accuracy", "macro_f1", "g_mean"))
            for name, rows in arms
        },
    )


def _maps(setup: Setup) -> Outcome:
    """Coating paper: t-SNE of encoder features as they are, with DCCVAE and the full model."""
    done = setup.compare(["none", "dccvae", PROPOSED], ["dcnn"], ["dccvae", PROPOSED])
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
    """Concrete paper: five backbones under none, geometric, a GAN for rare classes, and both."""
    done = setup.compare(
        ["none", "geometric", "gan@rare", "gan@rare+geometric"], list(BACKBONES), ["gan"]
    )
    learning = {f"Learning curves of {name}": curves(done.curves(name)) for name in BACKBONES}
    return _outcome(done, {"F1": heat_map(done.results)} | learning)


EXPERIMENTS: dict[str, Callable[[Setup], Outcome]] = {
    "confusion": _confusion,
    "baselines": _baselines,
    "encoder-labels": _encoder_labels,
    "loss-weights": _loss_weights,
    "classifiers": _classifiers,
    "maps": _maps,
    "backbones": _backbones,
}


@workflow
def run_experiment(
    experiment: str,
    dataset: str,
    out: Path,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    size: int = 64,
    seed: Seed = 0,
    workspace: Workspace = DEFAULT,
) -> pd.DataFrame:
    """Write `out/results.csv` and `out/report.html`. By default a model gets 500 steps."""
    if experiment not in EXPERIMENTS:
        raise LabError(
            f"There is no experiment named '{experiment}'. Choose from: {', '.join(EXPERIMENTS)}."
        )
    prepare_report_folder(out)
    budget = {"minutes": minutes, "steps": 500 if minutes is None and steps is None else steps}
    data = open_dataset(dataset, workspace)
    table, figures, remarks = EXPERIMENTS[experiment](Setup(data.id, budget, size, seed, workspace))
    section = Section(str(EXPERIMENTS[experiment].__doc__), remarks, figures, table)
    write_bytes(out / "results.csv", table_bytes(table))
    write_bytes(
        out / "report.html", render_report(f"{experiment} on {data.name}", [section]).encode()
    )
    return table
