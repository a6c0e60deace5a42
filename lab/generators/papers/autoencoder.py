"""The training step of every autoencoder in the coating paper's comparison."""

from typing import ClassVar

import torch
from torch import Tensor
from torch.optim import Optimizer

from lab.generators.base import Random, uniform
from lab.generators.layers import CODE_SIZE, Encoder
from lab.generators.losses import kl_divergence, reconstruction_loss, reparameterise
from lab.generators.papers.family import PaperFamily, evaluating
from lab.generators.settings import GeneratorSettings
from lab.training.batches import DeviceData
from lab.training.engine import Engine
from lab.training.learner import Clock, Losses

CODES_A_CLASS = 256


class Autoencoder(PaperFamily):
    has_encoder = is_vae = True
    loss_weights: ClassVar[tuple[str, ...]] = ("reconstruction_weight",)
    variational: ClassVar[bool] = True
    kl_weight: ClassVar[float] = 1.0  # in the default preset
    labelled_encoder: ClassVar[bool] = False
    labelled_decoder: ClassVar[bool] = False

    def __init__(self, settings: GeneratorSettings, classes: int) -> None:
        super().__init__(settings, classes)
        labelled = self.labelled_encoder or (self.labelled_decoder and settings.labelled_encoder)
        self.encoder = Encoder(self.width, settings.size, self.residual, classes * labelled)
        self.decoder = self.new_decoder(classes * self.labelled_decoder)

    def new_optimizer(self, engine: Engine) -> Optimizer:
        return engine.adam(self.encoder, self.decoder, rate=1e-3, betas=(0.9, 0.99))

    def add_training_parts(self, engine: Engine, data: DeviceData) -> None:
        self.optimizers = {"autoencoder": self.new_optimizer(engine)}

    def training_step(self, engine: Engine, data: DeviceData, clock: Clock) -> Losses:
        images, labels = self.real_batch(data)
        with engine.autocast():
            mean, log_variance = self.encoder(images, labels)
            codes = reparameterise(mean, log_variance) if self.variational else mean
            rebuilt = self.decode(codes, labels)
        error, kl = reconstruction_loss(images, rebuilt), kl_divergence(mean, log_variance)
        loss = self.settings.reconstruction_weight * error
        if self.variational:
            loss = loss + (1 if self.as_printed else self.kl_weight) * kl
        engine.optimizer_step((loss, self.optimizers["autoencoder"]))
        mse = 2 * error * self.pixel_std**2 / images[0].numel()  # of pixels from 0 to 1
        return {"mse": mse} | ({"kl": kl} if self.variational else {})

    def decode(self, codes: Tensor, labels: Tensor, random: Random = None) -> Tensor:
        return self.activate(self.decoder(codes, labels, random))

    def encode(self, images: Tensor, labels: Tensor) -> Tensor:
        return self.encoder(images, labels)[0]

    def posteriors(self, data: DeviceData, label: int) -> Tensor:
        """[photos, 2, code]: the mean and log-variance of up to CODES_A_CLASS photos of a class."""
        with evaluating(self.encoder):
            parts = [
                torch.stack(self.encoder(self.standardise(data.images(rows)), data.labels[rows]), 1)
                for rows in data.spread(CODES_A_CLASS, label).split(self.batch_size)
            ]
        return torch.cat(parts)


class CodeKeepingAutoencoder(Autoencoder):
    """Unconditional, so it can aim at a class only through that class's own codes."""

    holds_photo_codes = True
    kept: Tensor
    kept_count: Tensor

    def __init__(self, settings: GeneratorSettings, classes: int) -> None:
        super().__init__(settings, classes)
        self.register_buffer("kept", torch.zeros(classes, CODES_A_CLASS, 2, CODE_SIZE))
        self.register_buffer("kept_count", torch.ones(classes, dtype=torch.long))

    def refresh(self, data: DeviceData, clock: Clock) -> None:
        for label in range(self.classes):
            codes = self.posteriors(data, label)
            self.kept[label, : len(codes)], self.kept_count[label] = codes, len(codes)

    def pick(self, labels: Tensor, random: Random) -> tuple[Tensor, ...]:
        """The mean and log-variance of a random photo of each label."""
        rows = uniform((len(labels),), labels.device, random) * self.kept_count[labels]
        return self.kept[labels, rows.long()].unbind(1)
