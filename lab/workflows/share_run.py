"""A run as one file for another lab, and its decoder as ONNX."""

import json
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from lab.data.limits import MAX_CLASSES
from lab.errors import LabError
from lab.extras import require
from lab.generators import GENERATORS
from lab.generators.base import Generator
from lab.generators.runs import Run, RunRecord, open_run
from lab.generators.sampling.sampler import load_sampler
from lab.outputs import ONNX, RUN, check_replaceable
from lab.storage import FORMAT_VERSION, write_bytes
from lab.tensors import load_weights, read_tensors, write_tensors
from lab.workflows.base import workflow
from lab.workspace import DEFAULT, Workspace

RECORD_KEY = "defect-lab-run"


def check_shareable(run: Run) -> None:
    if GENERATORS[model := run.record.settings.model].holds_photo_codes:
        raise LabError(
            f"A '{model}' run holds the codes of its training photos, so it is not shared."
        )


@workflow
def export_run(run: str, out: Path, *, workspace: Workspace = DEFAULT) -> None:
    """Its settings and sampling weights as one file, with no photo and no photo's code."""
    check_replaceable(out, RUN)
    write_bytes(out, run_file(open_run(run, workspace)))


def run_file(run: Run) -> bytes:
    check_shareable(run)
    load_sampler(run)
    return safetensors.torch.save(
        read_tensors(run.weights), {RECORD_KEY: run.record.model_dump_json()}
    )


@workflow
def import_run(file: Path, run: str, *, workspace: Workspace = DEFAULT) -> Run:
    """It can be sampled, but not resumed or compared: its photos stayed behind."""
    foreign = LabError(f"{file.name} is damaged or is not a run exported by Defect Lab.")
    try:
        with safe_open(file, "pt") as opened:
            record = RunRecord.model_validate_json((opened.metadata() or {})[RECORD_KEY])
        weights = read_tensors(file)
    except (SafetensorError, KeyError, ValueError) as error:
        raise foreign from error
    if record.version > FORMAT_VERSION:
        raise LabError(f"{file.name} was written by a newer Defect Lab. Upgrade to open it.")
    if not 0 < len(record.classes) == len(record.blank_below) <= MAX_CLASSES:
        raise foreign
    with torch.device("meta"):  # Shapes alone: a false record must not claim gigabytes.
        expected = GENERATORS[record.settings.model](
            record.settings, len(record.classes)
        ).state_dict()
    shapes = [{key: value.shape for key, value in state.items()} for state in (expected, weights)]
    if shapes[0] != shapes[1] or not all(value.isfinite().all() for value in weights.values()):
        raise foreign
    with workspace.creating("run", run) as folder:
        write_tensors(folder / "weights.safetensors", weights)
        record.model_copy(update={"dataset": ""}).write(folder / "run.json")
    return open_run(run, workspace)


class _Graph(nn.Module):
    """The prior and the decoder, with their random numbers inside."""

    def __init__(self, model: Generator) -> None:
        super().__init__()
        self.model = model

    def forward(self, labels: Tensor) -> Tensor:
        return self.model.to_pixels(self.model.decode(self.model.draw(labels), labels))


@workflow
def export_decoder(run: str, out: Path, *, workspace: Workspace = DEFAULT) -> None:
    """One ONNX file: int64 `labels` [N] in, fresh uint8 `pixels` [N, size, size, 3] out."""
    require("onnx", "Exporting as ONNX")
    from lab.onnx_graphs.networks import export_module

    check_replaceable(out, ONNX)
    source = open_run(run, workspace)
    check_shareable(source)
    load_sampler(source)
    model = GENERATORS[source.record.settings.model](
        source.record.settings, len(source.record.classes)
    )
    load_weights(model, source.weights)
    graph = export_module(_Graph(model), {"labels": torch.zeros(2, dtype=torch.long)}, "pixels")
    graph.metadata_props.add(key="classes", value=json.dumps(source.record.classes))
    write_bytes(out, graph.SerializeToString())
