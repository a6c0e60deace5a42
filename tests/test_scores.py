import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn import metrics as imbalanced
from sklearn import metrics
from sklearn.metrics.pairwise import polynomial_kernel

from lab.evaluation.intervals import Bootstrap, interval, verdict, wilson
from lab.evaluation.quality import coverage, kid
from lab.evaluation.scores import class_scores, overall_scores, roc_points


@given(st.integers(0, 10**6), st.integers(3, 5))
def test_scores_agree_with_the_libraries(seed, classes):
    random = np.random.default_rng(seed)
    truth = np.concatenate([np.arange(classes), random.integers(classes, size=25)])
    votes = random.integers(1, 5, (len(truth), classes))  # with ties
    probabilities = votes / votes.sum(1, keepdims=True)
    predicted, table = probabilities.argmax(1), class_scores(truth, probabilities)
    precision, recall, f1, support = metrics.precision_recall_fscore_support(
        truth, predicted, zero_division=0
    )
    specificity = imbalanced.specificity_score(truth, predicted, average=None)
    expected = {
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "photos": support,
        "specificity": specificity,
        "fpr": 1 - specificity,
        "g_mean": imbalanced.geometric_mean_score(truth, predicted, average=None),
        "auc": metrics.roc_auc_score(truth, probabilities, multi_class="ovr", average=None),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], values, atol=1e-12, err_msg=name)
    overall = overall_scores(table)
    assert overall["macro_f1"] == pytest.approx(metrics.f1_score(truth, predicted, average="macro"))
    assert overall["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    assert overall["loss"] == pytest.approx(metrics.log_loss(truth, probabilities))
    assert metrics.auc(*roc_points(truth == 0, probabilities[:, 0])) == pytest.approx(table.auc[0])


def test_an_untested_class_has_no_score():
    table = class_scores(np.array([0, 1]), np.eye(3)[[0, 1]])
    assert np.isnan(table.f1[2])
    assert overall_scores(table)["macro_f1"] == 1


def test_repeated_shots_do_not_narrow_the_interval():
    truth = np.arange(60) % 2
    predicted = np.where(np.arange(60) < 15, 1 - truth, truth)
    once = interval(Bootstrap(truth, np.arange(60), 2).macro_f1(predicted))
    sixfold = Bootstrap(truth.repeat(6), np.arange(60).repeat(6), 2).macro_f1(predicted.repeat(6))
    assert interval(sixfold) == pytest.approx(once)
    assert once == pytest.approx((0.75 - 0.11, 0.75 + 0.11), abs=0.02)  # 1.96 √(p (1 − p) / n)


def test_verdicts_are_paired():
    truth = np.arange(200) % 2
    bootstrap = Bootstrap(truth, np.arange(200), 2)
    base, better, barely = (
        bootstrap.macro_f1(np.where(np.arange(200) < wrong, 1 - truth, truth))
        for wrong in (60, 52, 59)
    )
    assert interval(better)[0] < interval(base)[1]
    gains = (better - base, base - better, barely - base)
    assert [verdict(*interval(gain)) for gain in gains] == [
        "helped",
        "hurt",
        "too close to call",
    ]


def test_wilson_at_three_out_of_three():
    assert np.ravel(wilson(np.array([1.0]), np.array([3]))) == pytest.approx([0.4385, 1], abs=1e-4)


def test_sample_quality():
    a, b = np.random.default_rng(0).normal(size=(2, 100, 8))
    within = sum(polynomial_kernel(x)[~np.eye(100, dtype=bool)].mean() for x in (a, b))
    assert kid(a, b) == pytest.approx(within - 2 * polynomial_kernel(a, b).mean())
    assert kid(a, b + 1) > 1 > 0.1 > abs(kid(a, b))
    assert coverage(a, b) > 0.85 > 0.5 > coverage(a, b[:1].repeat(100, 0))
