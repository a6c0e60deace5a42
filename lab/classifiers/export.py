"""Any classifier as one ONNX graph, from pixels to calibrated probabilities."""

import copy

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from lab.classifiers.base import Classifier
from lab.onnx_export import OPSET, export_module


def to_onnx(classifier: Classifier, temperature: float) -> tuple[onnx.ModelProto, int]:
    side, network = classifier.network_for_export()
    pixels = torch.zeros(2, side, side, 3, dtype=torch.uint8)
    model = export_module(copy.deepcopy(network), {"pixels": pixels}, "features")
    logits = classifier.finish_onnx(model, OPSET)
    graph = model.graph
    graph.initializer.append(
        numpy_helper.from_array(np.array(temperature, np.float32), "temperature")
    )
    graph.node.append(helper.make_node("Div", [logits, "temperature"], ["calibrated"]))
    graph.node.append(helper.make_node("Softmax", ["calibrated"], ["probabilities"], axis=1))
    del graph.output[:]
    graph.output.append(
        helper.make_tensor_value_info(
            "probabilities", onnx.TensorProto.FLOAT, ["batch", classifier.classes]
        )
    )
    return model, side
