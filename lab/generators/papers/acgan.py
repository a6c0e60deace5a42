"""ACGAN (Odena and others, 2017): log loss and a class head."""

import torch.nn.functional as F
from torch import Tensor

from lab.generators.base import Random
from lab.generators.losses import fooling_loss, log_loss
from lab.generators.papers.family import PaperFamily, dcgan_adam
from lab.generators.settings import GeneratorSettings
from lab.training.batches import DeviceData
from lab.training.engine import Engine
from lab.training.learner import Clock, Losses


class Acgan(PaperFamily, name="acgan"):
    summary = "Baseline: one GAN told the class."
    steps_to_learn = 3000

    def __init__(self, settings: GeneratorSettings, classes: int) -> None:
        super().__init__(settings, classes)
        self.decoder = self.new_decoder(classes)

    def add_training_parts(self, engine: Engine, data: DeviceData) -> None:
        self.critic = self.new_critic(self.classes)
        self.optimizers = {
            "generator": dcgan_adam(engine, self.decoder),
            "critic": dcgan_adam(engine, self.critic),
        }

    def training_step(self, engine: Engine, data: DeviceData, clock: Clock) -> Losses:
        real, labels = self.real_batch(data)
        with engine.autocast():
            real_scores, real_logits = self.critic(real)
            fake_scores, fake_logits = self.critic(self.decode(self.draw(labels), labels))
        agreement = F.cross_entropy(fake_logits, labels)
        critic = log_loss(real_scores, fake_scores) + F.cross_entropy(real_logits, labels)
        if self.as_printed:  # A head that learns from fakes too can accept a class's wrong images.
            critic = critic + agreement
        generator = fooling_loss(fake_scores) + agreement
        engine.optimizer_step(
            (critic, self.optimizers["critic"]), (generator, self.optimizers["generator"])
        )
        return {"critic": critic, "generator": generator}

    def decode(self, codes: Tensor, labels: Tensor, random: Random = None) -> Tensor:
        return self.activate(self.decoder(codes, labels))
