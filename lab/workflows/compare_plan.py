"""Turn what a user asks to compare into a list of trainings, and estimate their time."""

from contextlib import suppress

import numpy as np

from lab.augmenters.methods import parse_method
from lab.classifiers import CLASSIFIERS
from lab.classifiers.neural import Neural
from lab.data.dataset import Dataset
from lab.data.photos import PhotoSet
from lab.data.split import HELD_OUT, group_folds
from lab.device import fast_dtype, pick_device
from lab.errors import LabError
from lab.evaluation.cells import code_version
from lab.evaluation.schema import CompareSettings, ComparisonRecord, Trial
from lab.generators import GENERATORS
from lab.generators.runs import Run, open_run
from lab.storage import fingerprint
from lab.training.budget import Budget
from lab.workspace import Workspace

CHEAP_AUGMENTERS = ("none", "oversample", "geometric", "smote")
CLASSIFIER_STEPS = 500


def folds_of(dataset: Dataset, settings: CompareSettings) -> list[tuple[PhotoSet, PhotoSet]]:
    """Training and scored photos: the dataset's own split, or grouped folds over all of it."""
    classes = dataset.training_classes if settings.mode == "quick" else dataset.classes
    if len(classes) < 2:
        raise LabError(f"'{dataset.name}' has one class to train on; a comparison needs two.")
    if settings.mode == "quick":
        folds = [(dataset.training, dataset.part(*HELD_OUT, classes=classes))]
    else:
        photos = dataset.part()
        fold = group_folds(photos.labels, photos.groups, settings.folds, settings.seed)
        folds = [
            (photos.take(np.flatnonzero(fold != n)), photos.take(np.flatnonzero(fold == n)))
            for n in range(settings.folds)
        ]
    if not (folds := [(training, scored) for training, scored in folds if len(scored)]):
        raise LabError(
            f"'{dataset.name}' holds no photos out, so nothing can be scored. "
            "Split it again, or use thorough mode."
        )
    return folds


def generator_budget(settings: CompareSettings, model: str, classes: int) -> Budget:
    """By default, what that model needs to learn."""
    if settings.minutes or settings.steps:
        return Budget(minutes=settings.minutes, steps=settings.steps)
    return Budget(steps=GENERATORS[model].steps_needed(classes))


def training_seconds(settings: CompareSettings, model: str, classes: int) -> float:
    """A rough figure for two CPU cores."""
    budget, area = generator_budget(settings, model, classes), (settings.generator.size / 64) ** 2
    return 60 * (budget.minutes or 0) + (budget.steps or 0) * area * GENERATORS[model].step_seconds


def fitting_runs(dataset: Dataset, workspace: Workspace) -> list[Run]:
    """This dataset's runs that have weights and saw only its training part, newest first."""
    runs = []
    for item in workspace.items("run", dataset.id):
        with suppress(LabError, FileNotFoundError):
            run = Run(item.folder)
            run.check_fits(dataset)
            if run.weights.exists():
                runs.append(run)
    return runs


def models_in(augmenters: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(filter(None, (parse_method(name).model for name in augmenters))))


def resolve(
    dataset: Dataset, asked: CompareSettings, workspace: Workspace
) -> tuple[CompareSettings, dict[str, Run]]:
    """Check the names, fill in the default augmenters, and find the run that serves each model."""
    if asked.minutes and asked.steps:
        raise LabError("Give either minutes or steps, not both.")
    for name in asked.classifiers:
        CLASSIFIERS[name]
    runs: dict[str, Run] = {}
    for run in (open_run(name, workspace) for name in asked.runs):
        run.check_fits(dataset)
        if runs.setdefault(model := run.record.settings.model, run).item != run.item:
            raise LabError(
                f"'{runs[model].name}' and '{run.name}' are both '{model}' runs. "
                "Compare one at a time."
            )
    named = tuple(run.item.id for run in runs.values())
    augmenters = tuple(dict.fromkeys(asked.augmenters or (*CHEAP_AUGMENTERS, *runs)))
    if asked.mode == "quick" and not (asked.minutes or asked.steps):
        for run in fitting_runs(dataset, workspace):
            if run.record.finished:
                runs.setdefault(run.record.settings.model, run)
    update = {"augmenters": augmenters, "classifiers": tuple(dict.fromkeys(asked.classifiers))}
    used = {model: runs[model] for model in models_in(augmenters) if model in runs}
    return asked.model_copy(update=update | {"runs": named}), used


def run_identity(run: Run) -> str:
    return fingerprint([run.item.id, run.record.model_dump_json()])


def circumstances(dataset: Dataset) -> str:
    """What every cell depends on besides its settings: the photos, the code and the device."""
    device = pick_device()
    machine = [code_version(), device.type, fast_dtype(device)]
    return fingerprint([dataset.id, dataset.revision], dataset.table.group.tolist(), machine)


def plan(dataset: Dataset, settings: CompareSettings, runs: dict[str, Run]) -> ComparisonRecord:
    folds = folds_of(dataset, settings)
    steps = {name: _steps(name, settings, folds[0][0]) for name in settings.classifiers}
    shared = [circumstances(dataset), settings.features, settings.geometric]
    shared += [settings.mode, len(folds), settings.seed]
    is_quick, classes = settings.mode == "quick", folds[0][0].classes
    held_out = dataset.table[dataset.table.split.isin(HELD_OUT) & dataset.table.label.isin(classes)]
    trials = []
    for augmenter in settings.augmenters:
        model = parse_method(augmenter).model
        made_by = run_identity(runs[model]) if model in runs else ""
        if model and (settings.mode == "thorough" or model not in runs):
            made_by += f"{settings.generator} {generator_budget(settings, model, len(classes))}"
        trials += [
            Trial(
                augmenter=augmenter,
                classifier=classifier,
                fold=fold,
                repeat=repeat,
                key=fingerprint(
                    shared, [augmenter, made_by, classifier, steps[classifier], fold, repeat]
                ),
            )
            for fold in range(len(folds))
            for repeat in range(settings.repeats)
            for classifier in settings.classifiers
        ]
    return ComparisonRecord(
        dataset=dataset.name,
        revision=dataset.revision,
        simulated=dataset.record.simulated,
        classes=classes,
        settings=settings,
        runs={model: run.item.id for model, run in runs.items()},
        run_steps={model: run.record.steps for model, run in runs.items()},
        steps=steps,
        trials=trials,
        truth=[label for _, scored in folds for label in scored.labels.tolist()],
        groups=[group for _, scored in folds for group in scored.groups.tolist()],
        parts=held_out.split.tolist() if is_quick else [],
        left_out=dataset.untrained_notes() if is_quick else [],
    )


def _steps(name: str, settings: CompareSettings, photos: PhotoSet) -> int:
    """Minutes become one step count, so that a slower augmenter does not get fewer steps."""
    classifier = CLASSIFIERS[name](name, len(photos.classes), settings.features)
    if not isinstance(classifier, Neural):
        return 0
    if settings.minutes:
        with suppress(LabError):  # Missing weights fail its cells, not the whole grid.
            return max(1, round(60 * settings.minutes / classifier.seconds_a_step(photos)))
    return settings.steps or CLASSIFIER_STEPS


# Seconds on two recent CPU cores: a photo, and a step of each network.
FEATURE_SECONDS = {"resnet18": 0.004, "dinov2": 0.035, "auto": 0.05}
STEP_SECONDS = {
    "dcnn": 0.05,
    "dcnn:paper": 1.2,
    "alexnet": 0.04,
    "vgg16": 0.2,
    "mobilenet-v2": 0.04,
}
FINISHING_SECONDS = 0.015
OTHER_STEP_SECONDS, MAKING_SECONDS, FIT_SECONDS = 0.08, 0.003, 0.001


def estimate_seconds(dataset: Dataset, settings: CompareSettings, runs: dict[str, Run]) -> float:
    """A rough figure for an empty cache on two CPU cores."""
    counts = dataset.counts.train
    made, folds = (counts.max() - counts).sum(), 1 if settings.mode == "quick" else settings.folds
    fitting = 0.0
    for name in settings.classifiers:
        if not CLASSIFIERS[name].learns_in_steps:
            fitting += FIT_SECONDS * (counts.sum() + made)
        elif settings.minutes:
            fitting += 60 * settings.minutes
        else:
            model, _, mode = name.partition(":")
            step = STEP_SECONDS.get(name, STEP_SECONDS.get(model, OTHER_STEP_SECONDS))
            fitting += (
                step
                * (3 if mode in ("tuned", "scratch") else 1)
                * (settings.steps or CLASSIFIER_STEPS)
            )
    reading = FEATURE_SECONDS[settings.features]
    if "auto" in settings.classifiers:
        reading += FEATURE_SECONDS["auto"]
    synthetic = sum(name not in ("none", "oversample") for name in settings.augmenters)
    arms = len(settings.augmenters) * fitting + synthetic * made * (reading + MAKING_SECONDS)
    arms += FINISHING_SECONDS * made * sum(bool(parse_method(n).model) for n in settings.augmenters)
    trained = [
        m for m in models_in(settings.augmenters) if settings.mode == "thorough" or m not in runs
    ]
    training = sum(training_seconds(settings, model, len(counts)) for model in trained)
    return float(5 + len(dataset.table) * reading + folds * (settings.repeats * arms + training))
