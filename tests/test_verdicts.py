"""What a comparison says can be trusted: fresh cells, seeds in the intervals, an honest choice."""

import numpy as np
import pytest
import torch

import lab
from lab.classifiers import CLASSIFIERS
from lab.classifiers.base import FitInputs
from lab.data.photos import Photo, PhotoSet
from lab.evaluation import prose
from lab.evaluation.cells import Cell
from lab.evaluation.comparison import Comparison
from lab.evaluation.selection import macro_f1, select
from lab.generators import GENERATORS
from lab.generators.runs import Run
from lab.workflows import compare_cells

QUICK = {"augmenters": ["none"], "classifiers": ["knn"], "maps": False}


@pytest.fixture
def trained(monkeypatch):
    arms, original = [], compare_cells.CellRunner.trained

    def counting(runner, trial, balanced):
        arms.append(trial.classifier)
        return original(runner, trial, balanced)

    monkeypatch.setattr(compare_cells.CellRunner, "trained", counting)
    return arms


def test_repeated_rows_add_no_components_of_pure_noise():
    labels = np.repeat([0, 1], [40, 6])
    features = np.random.default_rng(0).normal(size=(46, 300)).astype(np.float32)
    rows = np.concatenate([np.arange(46), np.resize(np.arange(40, 46), 34)])
    forest = CLASSIFIERS["random-forest"]("random-forest", 2, "")
    forest.embed = lambda _: features[rows]
    forest.fit(FitInputs(PhotoSet(("a", "b"), tuple(Photo(n, None) for n in labels[rows]))))
    assert forest.pipeline[1].explained_variance_.min() > 1e-3


def test_cells_outlive_neither_code_nor_device_nor_a_deletion(paint, trained, monkeypatch):
    wider = QUICK | {"classifiers": ["knn", "svm"]}
    lab.compare("paint", **wider)
    lab.delete("comparison", lab.compare("paint", **QUICK).name)
    assert trained == ["knn", "svm"]
    lab.compare("paint", **QUICK)
    monkeypatch.setattr("lab.workflows.compare_plan.code_version", lambda: "newer")
    lab.compare("paint", **QUICK)
    monkeypatch.setattr("lab.workflows.compare_plan.fast_dtype", lambda _: torch.float16)
    lab.compare("paint", **QUICK)
    assert trained[2:] == ["knn"] * 3


def test_a_cell_is_not_rebuilt_from_a_run_that_has_trained_on(paint):
    compared = lab.compare("paint", **QUICK | {"augmenters": ["fast"]})
    lab.train("paint", "quick", resume=True, steps=13)
    with pytest.raises(lab.LabError, match="has trained on"):
        lab.save_cell(compared.name, "fast", "knn", "kept")


def test_every_repeat_counts_and_their_spread_widens_the_interval(paint):
    compared = lab.compare("paint", **QUICK | {"augmenters": ["none", "oversample"]}, repeats=3)
    right, wrong = np.eye(3)[compared.truth], np.eye(3)[(compared.truth + 1) % 3]
    for (
        trial
    ) in compared.record.trials:  # Oversampling is flawless on two seeds and useless on one.
        is_right = trial.augmenter == "oversample" and trial.repeat < 2
        cell = Cell(probabilities=(right if is_right else wrong).tolist())
        cell.write(compared.cell_file(trial))
    compared = Comparison(compared.folder)
    matrix = compared.confusion(("oversample", "knn"))
    assert (matrix.trace(), matrix.sum()) == (2 * len(right), 3 * len(right))
    row = compared.results.iloc[1]
    assert (row.f1_low, row.f1_high, row.vs_none) == (0, 1, "too close to call")


@pytest.mark.parametrize("has_validation", [True, False])
def test_the_best_of_many_guesses_is_reported_as_a_guess(has_validation):
    truth, groups, random = np.arange(60) % 2, np.arange(60), np.random.default_rng(0)
    reported, naive = [], []
    for _ in range(20):
        guesses = {number: random.random((1, 60, 2)) for number in range(30)}
        chosen = select(guesses, truth, groups, groups < 30 if has_validation else None)
        reported.append(chosen.macro_f1)
        naive.append(max(macro_f1(truth, guess, groups >= 0) for guess in guesses.values()))
    assert np.mean(reported) == pytest.approx(0.5, abs=0.06)  # three standard errors
    assert np.mean(naive) > 0.6


def test_a_kept_cell_is_judged_on_test_photos_alone(paint):
    compared = lab.compare("paint", **QUICK)
    kept = lab.save_cell(compared.name, "none", "knn", "kept")
    assert kept.record.files == paint.table.file[paint.table.split == "test"].tolist()
    assert f"{compared.results.test_macro_f1[0]:.3f}" in prose.recommendation(compared)


def test_each_verdict_follows_the_difference(paint):
    arms = {"none": 0.5, "oversample": 1, "smote": 0, "geometric": 0.5}  # shares of right answers
    compared = lab.compare("paint", **QUICK | {"augmenters": list(arms)})
    for trial in compared.record.trials:
        is_wrong = np.arange(len(compared.truth)) % 2 >= 2 * arms[trial.augmenter]
        Cell(probabilities=np.eye(3)[(compared.truth + is_wrong) % 3].tolist()).write(
            compared.cell_file(trial)
        )
    verdicts = Comparison(compared.folder).results.vs_none.tolist()
    assert verdicts[1:] == ["helped", "hurt", "too close to call"]


def test_an_untrained_generator_gets_no_verdict_and_is_never_the_best(paint):
    options = QUICK | {"augmenters": ["none", "acgan"], "generator": {"size": 32, "width": 8}}
    compared = lab.compare("paint", **options, steps=3)
    assert compared.results.vs_none[1] == "not trained enough"
    assert compared.selection.best[0] == "none"
    assert (
        "It had 3 steps" in prose.caveats(compared)[0]
        and "needs about 3,000" in prose.caveats(compared)[0]
    )


def test_by_default_a_generator_gets_the_steps_that_it_needs(paint, monkeypatch):
    monkeypatch.setattr(GENERATORS["gan"], "steps_to_learn", 2)
    options = QUICK | {"augmenters": ["none", "gan@raw"], "generator": {"size": 32, "width": 8}}
    compared = lab.compare("paint", **options)
    assert Run(compared.folder / "generators/gan-0").record.steps == 2 * len(paint.classes)
    assert not compared.untrained
