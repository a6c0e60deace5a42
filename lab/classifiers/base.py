"""What every classifier is: photos to an embedding, and the embedding to class logits."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.special import softmax
from torch import nn

from lab.data.photos import PhotoSet
from lab.data.variation_settings import Geometric
from lab.tensors import Tensors

if TYPE_CHECKING:
    from onnx import ModelProto


@dataclass(frozen=True)
class FitInputs:
    photos: PhotoSet
    seed: int = 0
    steps: int = 0  # for classifiers that learn in steps
    variation: Geometric | None = None
    watched: PhotoSet | None = None  # Scored for the learning curve; it decides nothing.


class Classifier:
    learns_in_steps: ClassVar[bool] = False

    def __init__(self, name: str, classes: int, features: str) -> None:
        self.name, self.classes, self.features = name, classes, features
        self.curve: list[dict[str, float]] = []

    def fit(self, inputs: FitInputs) -> None:
        raise NotImplementedError

    def embed(self, photos: PhotoSet) -> np.ndarray:
        return photos.features(self.features)

    def logits(self, embedding: np.ndarray) -> np.ndarray:
        """[photos, classes]."""
        raise NotImplementedError

    def probabilities(self, photos: PhotoSet) -> np.ndarray:
        return softmax(self.logits(self.embed(photos)), axis=1)

    def state(self) -> Tensors:
        raise NotImplementedError

    def load(self, state: Tensors) -> None:
        raise NotImplementedError

    def appearance(self, embedding: np.ndarray) -> np.ndarray:
        """The part of an embedding by which photos count as alike."""
        return embedding

    def network_for_export(self) -> tuple[int, nn.Module]:
        """A side, and the network that takes uint8 [N, side, side, 3]."""
        raise NotImplementedError

    def finish_onnx(self, model: "ModelProto", opset: int) -> str:
        """Add what follows that network's output, `features`; returns the name of the logits."""
        return "features"
