"""DCCVAE, phase one of the coating paper: a label-free encoder and a learned prior."""

import torch
from torch import Tensor
from torch.optim import Optimizer

from lab.generators.base import Random
from lab.generators.layers import CODE_SIZE
from lab.generators.papers.autoencoder import Autoencoder
from lab.generators.settings import GeneratorSettings
from lab.training.batches import DeviceData
from lab.training.engine import Engine
from lab.training.learner import Clock

SHRINKAGE_PHOTOS = 20  # A class of this many photos gets half its covariance from the others.


class Dccvae(Autoencoder, name="dccvae"):
    summary = "The first half of the coating paper's model."
    residual = labelled_decoder = True
    prior_mean: Tensor
    prior_root: Tensor  # the Cholesky factor of each class's covariance

    def __init__(self, settings: GeneratorSettings, classes: int) -> None:
        super().__init__(settings, classes)
        self.register_buffer("prior_mean", torch.zeros(classes, CODE_SIZE))
        self.register_buffer("prior_root", torch.eye(CODE_SIZE).repeat(classes, 1, 1))

    def new_optimizer(self, engine: Engine) -> Optimizer:
        return engine.rmsprop(self.encoder, self.decoder, rate=2e-4 if self.as_printed else 6e-4)

    def refresh(self, data: DeviceData, clock: Clock) -> None:
        self.fit_prior(data)

    def fit_prior(self, data: DeviceData) -> None:
        posteriors = [self.posteriors(data, label).cpu() for label in range(self.classes)]
        means, covariances = shrunk_gaussians(posteriors)
        self.prior_mean.copy_(means)
        self.prior_root.copy_(torch.linalg.cholesky_ex(covariances).L)

    def draw(self, labels: Tensor, random: Random = None) -> Tensor:
        noise = super().draw(labels, random)[..., None]
        return self.prior_mean[labels] + (self.prior_root[labels] @ noise)[..., 0]


def shrunk_gaussians(posteriors: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Each class's mean and covariance, drawn towards those of all photos as photos get few."""

    def moments(posterior: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = posterior.double().unbind(1)
        centred = mean - mean.mean(0)
        noise = torch.diag(log_variance.exp().mean(0) + 1e-6)
        return mean.mean(0), centred.T @ centred / len(mean) + noise

    all_mean, all_covariance = moments(torch.cat(posteriors))
    means, covariances = [], []
    for posterior in posteriors:
        (mean, covariance), count = moments(posterior), len(posterior)
        means.append(all_mean.lerp(mean, count / (count + 1)))
        covariances.append(all_covariance.lerp(covariance, count / (count + SHRINKAGE_PHOTOS)))
    return torch.stack(means), torch.stack(covariances)
