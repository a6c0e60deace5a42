"""Torch networks as ONNX."""

import logging
import warnings
from collections.abc import Mapping

import onnx
import torch
from torch import Tensor, nn

OPSET = 18


def export_module(
    module: nn.Module, inputs: Mapping[str, Tensor], *outputs: str
) -> onnx.ModelProto:
    """The first axis of every input is the batch, and stays free."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    batch = torch.export.Dim("batch")
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.cpu().float().eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=tuple({0: batch} for _ in inputs),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program
    model = program.model_proto
    for node in model.graph.node:  # The exporter notes this machine's file paths on each node.
        del node.metadata_props[:]
    return model
