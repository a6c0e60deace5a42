"""OCGAN (Perera and others, 2019): an adversarial denoising autoencoder for each class.

One discriminator makes the codes uniform in (−1, 1); another makes them decode to the class.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lab.generators.base import Random, uniform
from lab.generators.layers import CODE_SIZE, Encoder, leaky
from lab.generators.losses import fooling_loss, log_loss
from lab.generators.papers.family import OneModelAClass, dcgan_adam
from lab.training.batches import DeviceData
from lab.training.engine import Engine
from lab.training.learner import Clock, Losses

INPUT_NOISE = 0.2
RECONSTRUCTION_WEIGHT = 10


class Ocgan(OneModelAClass, name="ocgan"):
    summary = "Baseline: a one-class adversarial autoencoder for each class."

    def add_training_parts(self, engine: Engine, data: DeviceData) -> None:
        classes = range(self.classes)
        self.encoders = nn.ModuleList(
            Encoder(self.width, self.settings.size, False) for _ in classes
        )
        self.image_critics = nn.ModuleList(self.new_critic(1) for _ in classes)
        self.code_critics = nn.ModuleList(
            nn.Sequential(
                nn.Linear(CODE_SIZE, 128), leaky(), nn.Linear(128, 64), leaky(), nn.Linear(64, 1)
            )
            for _ in classes
        )
        self.optimizers = {
            "autoencoder": dcgan_adam(engine, self.encoders, self.decoders),
            "critic": dcgan_adam(engine, self.image_critics, self.code_critics),
        }

    def training_step(self, engine: Engine, data: DeviceData, clock: Clock) -> Losses:
        turn = self.turn
        real, labels = self.real_batch(data, only=turn)
        with engine.autocast():
            codes = self.encoders[turn](real + INPUT_NOISE * torch.randn_like(real), labels)[
                0
            ].tanh()
            drawn = self.draw(labels)
            rebuilt, fake = self.activate(
                self.decoders[turn](torch.cat([codes, drawn]), labels.repeat(2))
            ).chunk(2)
            real_scores, fake_scores = (self.image_critics[turn](x)[0] for x in (real, fake))
            drawn_scores, code_scores = (self.code_critics[turn](z).float() for z in (drawn, codes))
        error = F.mse_loss(rebuilt, real)
        critic = log_loss(real_scores, fake_scores) + log_loss(drawn_scores, code_scores)
        generator = fooling_loss(fake_scores) + fooling_loss(code_scores)
        engine.optimizer_step(
            (critic, self.optimizers["critic"]),
            (generator + RECONSTRUCTION_WEIGHT * error, self.optimizers["autoencoder"]),
        )
        return {"critic": critic, "generator": generator, "mse": error * self.pixel_std**2}

    def draw(self, labels: Tensor, random: Random = None) -> Tensor:
        return 2 * uniform((labels.shape[0], CODE_SIZE), labels.device, random) - 1
