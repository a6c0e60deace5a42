"""A comparison in words."""

import numpy as np
import pandas as pd

from lab.evaluation.comparison import Comparison
from lab.evaluation.statistics import BASELINES, UNTRAINED

FEW_SPECIMENS = 5


def selection_caveat(comparison: Comparison) -> str:
    if len(comparison.probabilities) < 2 or np.isnan(comparison.selection.macro_f1):
        return ""
    return (
        "The best of many cells scores a little high; choosing on some specimens and scoring "
        f"on the others gives a macro-F1 of {comparison.selection.macro_f1:.3f}."
    )


def recommendation(comparison: Comparison) -> str:
    """Never scored on the photos that chose it."""
    best = " with ".join(comparison.selection.best)
    if not comparison.record.has_validation:
        return f"Best: {best}. {selection_caveat(comparison)}".strip()
    return (
        f"Best on the validation photos: {best}. On the test photos, which had no say in "
        f"that, its macro-F1 is {comparison.selection.macro_f1:.3f}."
    )


def thin_classes(comparison: Comparison) -> list[str]:
    specimens = pd.Series(comparison.record.groups).groupby(comparison.truth).nunique()
    return [
        name for n, name in enumerate(comparison.classes) if specimens.get(n, 0) < FEW_SPECIMENS
    ]


def method(comparison: Comparison) -> str:
    settings = comparison.record.settings
    kind = "simulated" if comparison.record.simulated else "real"
    how = "held out" if settings.mode == "quick" else f"in {settings.folds} grouped folds"
    if settings.repeats > 1:
        how += (
            f", with {settings.repeats} seeds: intervals include their spread, and confusion "
            "matrices sum them"
        )
    return (
        f"Scored on {len(comparison.truth):,} {kind} photos of {len(set(comparison.record.groups)):,} "
        f"specimens, {how}. A change in macro-F1 counts when its 95% interval excludes zero."
    )


def verdicts(comparison: Comparison) -> list[str]:
    """For each augmenter, in plain words."""
    against = {"none": "doing nothing", "geometric": "oversampling with flips and crops"}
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
                lines.append(f"{augmenter} against {against[baseline]}: {'; '.join(outcomes)}.")
    return lines


def caveats(comparison: Comparison) -> list[str]:
    lines = [*comparison.record.left_out, *dict.fromkeys(comparison.untrained.values())]
    if thin_classes(comparison):
        lines.append(
            f"Too few test photos to judge (under {FEW_SPECIMENS} specimens): "
            f"{', '.join(thin_classes(comparison))}."
        )
    return lines + [f"{a} with {c} failed: {why}" for (a, c), why in comparison.failures.items()]
