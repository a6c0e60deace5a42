"""Frozen networks that turn a photo into one row of features."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lab.device import fast_dtype, fast_layout, pick_device
from lab.features.resnet import ResNetStages
from lab.features.weights import backbone

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BATCH_SIZE = 16


class Extractor(nn.Module):
    """Takes uint8 [N, side, side, 3] and returns float32 [N, features]."""

    side: int
    cache_name: str  # Change it whenever the features change.
    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_MEAN).view(3, 1, 1), False)
        self.register_buffer("std", 255 * torch.tensor(IMAGENET_STD).view(3, 1, 1), False)

    def pool(self, images: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def images(self, pixels: Tensor) -> Tensor:
        images = (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std
        return images.to(next(self.parameters()).dtype, memory_format=fast_layout(images.device))

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.cat([part.float() for part in self.pool(self.images(pixels))], dim=1)

    @torch.inference_mode()
    def embed(self, pixels: np.ndarray, batch_size: int = BATCH_SIZE) -> np.ndarray:
        batches = torch.from_numpy(pixels).split(batch_size)
        return torch.cat([self(batch.to(self.mean.device)).cpu() for batch in batches]).numpy()


class ResNetFeatures(Extractor):
    """The mean of each channel of each stage: texture from the early ones, shape from the late."""

    side, cache_name = 128, "resnet18-128-v1"

    def __init__(self) -> None:
        super().__init__()
        self.net = ResNetStages()

    def pool(self, images: Tensor) -> list[Tensor]:
        # The root evens out the long tail of ReLU outputs.
        return [stage.mean((2, 3)).float().sqrt() for stage in self.net(images)]


class DinoFeatures(Extractor):
    side, cache_name = 224, "dinov2-224-v1"

    def __init__(self) -> None:
        super().__init__()
        self.net = backbone("dinov2", img_size=self.side)

    def pool(self, images: Tensor) -> list[Tensor]:
        return [self.net(images)]


EXTRACTORS: dict[str, type[Extractor]] = {"resnet18": ResNetFeatures, "dinov2": DinoFeatures}


_loaded: dict[type[Extractor], Any] = {}


def extractor[E: Extractor](kind: type[E]) -> E:
    """One of each kind for the process, on the best device, in its fastest number format."""
    if kind not in _loaded:
        device, made = pick_device(), kind()
        for network in made.children():
            network.to(fast_dtype(device), memory_format=fast_layout(device))  # type: ignore[call-overload]
        _loaded[kind] = made.eval().requires_grad_(False).to(device)
    return _loaded[kind]
