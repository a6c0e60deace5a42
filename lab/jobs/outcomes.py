"""What a job worked from, and what came of it."""

from typing import Any

from lab.items import Item
from lab.wording import counted
from lab.workspace import Workspace


def revision_of(item: Item, workspace: Workspace) -> str:
    """Imports wait, so that a job loads only what it needs."""
    if item.kind == "dataset":
        from lab.data.dataset import open_dataset

        return open_dataset(item.id, workspace).revision
    if item.kind == "run":
        from lab.generators.runs import Run

        return Run(item.folder).revision
    if item.kind == "classifier":
        from lab.classifiers.saved import SavedClassifier

        return SavedClassifier(item).revision
    return ""


def outcome(result: Any) -> str:
    """With counts, for the job's card."""
    if isinstance(result, list):
        return " ".join(result)
    kind = result.item.kind if hasattr(result, "item") else None
    if kind == "dataset":
        return str(result.record.intake)
    if kind == "run":
        return f"{counted(result.record.steps, 'step')} in {result.record.seconds:.0f} s."
    if kind == "comparison":
        return f"{len(result.probabilities)} of {counted(len(result.arms), 'cell')} finished."
    if kind == "classifier":
        return f"It learned from {counted(sum(result.record.trained_on), 'photo')}."
    return ""
