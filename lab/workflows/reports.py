"""What the Audit and Model card tabs show, for the shell and for Python."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from lab.data.audit import audit
from lab.data.dataset import open_dataset
from lab.outputs import FINDINGS, check_replaceable
from lab.spreadsheet import table_bytes
from lab.storage import write_bytes
from lab.workflows.base import workflow
from lab.workspace import DEFAULT, Workspace

if TYPE_CHECKING:
    from lab.evaluation.card import ModelCard


@workflow
def audit_dataset(
    dataset: str, out: Path | None = None, *, workspace: Workspace = DEFAULT
) -> pd.DataFrame:
    """A row for each finding, and for each file that was set aside. `out` is a CSV to write."""
    data = open_dataset(dataset, workspace)
    table = audit(data).table(data.record.set_aside)
    if out:
        check_replaceable(out, FINDINGS)
        write_bytes(out, table_bytes(table))
    return table


def model_card(classifier: str, *, workspace: Workspace = DEFAULT) -> "ModelCard":
    from lab.classifiers.saved import open_classifier  # The audit needs no torch.
    from lab.evaluation.card import ModelCard

    return ModelCard(open_classifier(classifier, workspace).record)
