"""VAE (Kingma and Welling, 2014): unconditional; decodes a class's posterior samples."""

from torch import Tensor

from lab.generators.base import Random
from lab.generators.papers.autoencoder import CodeKeepingAutoencoder


class Vae(CodeKeepingAutoencoder, name="vae"):
    summary = "Baseline: a plain variational autoencoder."

    def draw(self, labels: Tensor, random: Random = None) -> Tensor:
        mean, log_variance = self.pick(labels, random)
        return mean + super().draw(labels, random) * (log_variance / 2).exp()
