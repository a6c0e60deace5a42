"""Convolutional autoencoder: decodes points between two codes of one class."""

import torch
from torch import Tensor

from lab.generators.base import Random, uniform
from lab.generators.papers.autoencoder import CodeKeepingAutoencoder


class Cae(CodeKeepingAutoencoder, name="cae"):
    summary = "Baseline: an autoencoder that blends two photos' codes."
    variational = is_vae = False

    def draw(self, labels: Tensor, random: Random = None) -> Tensor:
        first, second = (self.pick(labels, random)[0] for _ in range(2))
        return torch.lerp(first, second, uniform((len(labels), 1), labels.device, random))
