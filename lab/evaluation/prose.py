"""A comparison in words."""

from datetime import datetime

import numpy as np
import pandas as pd

from lab.evaluation.comparison import Comparison
from lab.evaluation.intervals import verdict
from lab.evaluation.schema import ComparisonRecord
from lab.evaluation.statistics import BASELINES, UNTRAINED, gain
from lab.wording import counted

FEW_SPECIMENS = 5
SURENESS = {
    "helped": "a clear gain",
    "hurt": "a loss there",
    "too close to call": "too close to call",
}


def selection_caveat(comparison: Comparison) -> str:
    if len(comparison.probabilities) < 2 or np.isnan(comparison.selection.macro_f1):
        return ""
    return (
        "The best of many cells scores a little high; choosing on some specimens and scoring "
        f"on the others gives a macro-F1 of {comparison.selection.macro_f1:.3f}."
    )


def title(record: ComparisonRecord, created: float) -> str:
    settings = record.settings
    classifiers = counted(len(settings.classifiers), "classifier")
    what = f"{counted(len(settings.augmenters), 'method')}, {classifiers}, {settings.mode}"
    return f"{what}, {datetime.fromtimestamp(created):%d %b %H:%M}" if created else what


def recommendation(comparison: Comparison) -> str:
    """What to use, what it gains, and how sure that is, on photos that had no say in the choice."""
    record, selection = comparison.record, comparison.selection
    augmenter, classifier = selection.best
    use = (
        f"Use {classifier} with no topping up"
        if augmenter == "none"
        else f"Use {augmenter} with {classifier}"
    )
    if not record.has_validation:
        return f"{use}. {selection_caveat(comparison)}".strip()
    score = f"{use}: its macro-F1 on the test photos is {selection.macro_f1:.3f}"
    if augmenter == "none" or ("none", classifier) not in comparison.probabilities:
        return f"{score}."
    is_test = np.array(record.parts) == "test"
    change, low, high = gain(
        record, comparison.probabilities, selection.best, ("none", classifier), is_test
    )
    sureness = SURENESS[verdict(low, high)]
    span = f"95%: {low:+z.3f} to {high:+z.3f}"
    return f"{score}, {change:+z.3f} against none, which is {sureness} ({span})."


def small_print(comparison: Comparison) -> str:
    """What to know before acting on the recommendation."""
    lines, record = [], comparison.record
    if record.has_validation:
        lines.append(
            f"Scored on the {counted(record.parts.count('test'), 'test photo')} alone, as the "
            "validation photos chose it. The other scores use both, so they can be surer."
        )
    if thin := thin_classes(comparison):
        lines.append(
            f"Too few photos to be sure of {len(thin)} of the {len(record.classes)} classes."
        )
    return " ".join(lines)


def thin_classes(comparison: Comparison) -> list[str]:
    specimens = pd.Series(comparison.record.groups).groupby(comparison.truth).nunique()
    return [
        name for n, name in enumerate(comparison.classes) if specimens.get(n, 0) < FEW_SPECIMENS
    ]


def method(comparison: Comparison) -> str:
    settings = comparison.record.settings
    specimens = len(set(comparison.record.groups))
    kind = "simulated" if comparison.record.simulated else "real"
    how = "held out" if settings.mode == "quick" else f"in {settings.folds} grouped folds"
    if settings.repeats > 1:
        how += (
            f", with {settings.repeats} seeds: intervals include their spread, and confusion "
            "matrices sum them"
        )
    return (
        f"Scored on {len(comparison.truth):,} {kind} photos of {specimens:,} "
        f"specimens, {how}. A change in macro-F1 counts when its 95% interval excludes zero. "
        "The method none adds nothing, and geometric adds flipped and cropped copies."
    )


def verdicts(comparison: Comparison) -> list[str]:
    """For each augmenter, in plain words."""
    lines = []
    for augmenter, rows in comparison.results.groupby("augmenter", sort=False):
        if augmenter in comparison.untrained:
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
                lines.append(f"{augmenter} against {baseline}: {'; '.join(outcomes)}.")
    return lines


def caveats(comparison: Comparison) -> list[str]:
    lines = [*comparison.record.left_out, *dict.fromkeys(comparison.untrained.values())]
    if thin := thin_classes(comparison):
        lines.append(
            f"Too few test photos to judge (under {FEW_SPECIMENS} specimens): {', '.join(thin)}."
        )
    return lines + [f"{a} with {c} failed: {why}" for (a, c), why in comparison.failures.items()]


def account(comparison: Comparison) -> list[str]:
    """All of the above, for the report and the command."""
    lines = [
        recommendation(comparison),
        small_print(comparison),
        method(comparison),
        *verdicts(comparison),
        *caveats(comparison),
        *comparison.notes,
    ]
    return [line for line in lines if line]
