"""Any classifier as one ONNX graph, from pixels to calibrated probabilities."""

import copy

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from onnx import helper, numpy_helper
from torch import Tensor, nn

from lab.classifiers.auto import Auto
from lab.classifiers.finder import Finder
from lab.classifiers.saved import SavedClassifier
from lab.locating.findings import heat_of
from lab.locating.tiles import SIDE
from lab.onnx_graphs.networks import OPSET, export_module


class WithMap(nn.Module):
    """One tile to its logits and its defect map."""

    def __init__(self, saved: SavedClassifier, finder: Finder) -> None:
        super().__init__()
        self.scanner, self.locator, self.joining = finder.scanner, finder.locator, finder.joining
        self.level = finder.record.level
        # `auto` shares the scanner's pass through the pretrained networks.
        model = saved.model
        self.side, self.network = (
            (0, model.head) if isinstance(model, Auto) else model.network_for_export()
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        cells, features = self.scanner(pixels, _resized(pixels, SIDE // 2), not self.side)
        maps = self.locator(cells)
        logits = self.network(_resized(pixels, self.side) if self.side else features)
        if self.joining:
            logits = self.joining(logits, maps.amax((2, 3)))
        return logits, heat_of(maps, self.level)


def _resized(pixels: Tensor, side: int) -> Tensor:
    images = F.interpolate(pixels.permute(0, 3, 1, 2).float(), side, mode="bicubic", antialias=True)
    return images.permute(0, 2, 3, 1)


def to_onnx(saved: SavedClassifier) -> tuple[onnx.ModelProto, int]:
    record, finder = saved.record, saved.finder
    network: nn.Module
    if finder and (finder.joining or record.good is not None):
        side, network, outputs = SIDE, WithMap(saved, finder), ["features", "map"]
    else:
        (side, network), outputs = saved.model.network_for_export(), ["features"]
    pixels = torch.zeros(2, side, side, 3, dtype=torch.uint8)
    model = export_module(copy.deepcopy(network), {"pixels": pixels}, *outputs)
    logits, graph = saved.model.finish_onnx(model, OPSET), model.graph

    def constant(name: str, value: object, dtype: type) -> str:
        graph.initializer.append(numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def node(kind: str, inputs: list[str], output: str, **attributes: int) -> str:
        graph.node.append(helper.make_node(kind, inputs, [output], **attributes))  # type: ignore[arg-type]
        return output

    def declared(name: str, *shape: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *shape])

    calibrated = node(
        "Div", [logits, constant("temperature", record.temperature, np.float32)], "calibrated"
    )
    graph.output[0].CopyFrom(
        declared(node("Softmax", [calibrated], "probabilities", axis=1), len(record.classes))
    )
    if record.good is not None:
        others = np.delete(np.arange(len(record.classes)), record.good)
        defects = node(
            "Gather", [calibrated, constant("defects", others, np.int64)], "of_defects", axis=1
        )
        total = node(
            "ReduceLogSumExp", [defects, constant("axes", [1], np.int64)], "of_any", keepdims=0
        )
        good = node(
            "Gather", [calibrated, constant("good", record.good, np.int64)], "of_good", axis=1
        )
        graph.output.append(declared(node("Sub", [total, good], "defect_score")))
    return model, side
