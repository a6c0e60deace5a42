"""ACWGAN-GP, phase two of the coating paper: a Wasserstein GAN with a class head."""

import copy
from functools import partial
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from lab.generators.base import Random
from lab.generators.diff_augment import shifted
from lab.generators.layers import Critic, Decoder
from lab.generators.losses import gradient_penalty, wasserstein_loss
from lab.generators.papers.family import PaperFamily
from lab.generators.papers.textured import TexturedCritic, TexturedDecoder, with_detail_raised
from lab.generators.settings import GeneratorSettings
from lab.training.batches import DeviceData
from lab.training.engine import Engine
from lab.training.learner import Clock, Losses, update_ema


class Wasserstein(PaperFamily):
    """Trains `generator`; `decoder`, which draws the samples, follows it."""

    residual = True
    loss_weights: ClassVar[tuple[str, ...]] = (
        "adversarial_weight",
        "penalty_weight",
        "class_weight",
    )
    steps_to_learn, step_seconds = 3000, 0.045
    decoder: Decoder

    @classmethod
    def fitted_to(cls, settings: GeneratorSettings, device: torch.device) -> GeneratorSettings:
        if settings.textured is None:
            settings = settings.model_copy(update={"textured": settings.preset != "paper"})
        return super().fitted_to(settings, device)

    def new_decoder(self, classes: int) -> Decoder:
        if self.settings.textured:
            return TexturedDecoder(self.width, self.settings.size, classes)
        return super().new_decoder(classes)

    def new_critic(self, classes: int) -> Critic:
        if self.settings.textured:
            return TexturedCritic(self.width, self.settings.size, classes)
        return super().new_critic(classes)

    def add_adversaries(self, engine: Engine) -> None:
        self.generator = copy.deepcopy(self.decoder).requires_grad_()
        self.critic = self.new_critic(self.classes)
        generator_rate, critic_rate = (3e-4, 1e-4) if self.as_printed else (6e-4, 1e-3)
        self.optimizers["generator"] = engine.rmsprop(self.generator, rate=generator_rate)
        self.optimizers["critic"] = engine.rmsprop(self.critic, rate=critic_rate)

    def adversarial_step(self, engine: Engine, data: DeviceData) -> Losses:
        settings, rounds = self.settings, self.settings.critic_steps or 1
        for number in range(1, rounds + 1):
            real, labels = self.real_batch(data)
            # The last batch serves the generator too.
            with engine.autocast(), torch.set_grad_enabled(number == rounds):
                fake = self.activate(self.generator(self.draw(labels), labels))
            if settings.textured:
                real, fake = with_detail_raised(real), with_detail_raised(fake)
            with engine.autocast():
                if not self.as_printed:  # It keeps the critic from memorising.
                    real, fake = shifted(real, fake)
                scores, logits = self.critic(torch.cat([real, fake.detach()]), labels.repeat(2))
                few = len(real) if self.as_printed else max(1, len(real) // 4)
                rows = torch.rand(len(real), device=real.device).topk(few).indices
                penalty = gradient_penalty(
                    partial(self._score, labels[rows]), real[rows], fake[rows]
                )
            distance = wasserstein_loss(*scores.chunk(2))
            head = F.cross_entropy(logits[: len(real)], labels)
            critic_loss = settings.adversarial_weight * (
                distance + settings.penalty_weight * penalty
            )
            engine.optimizer_step(
                (critic_loss + settings.class_weight * head, self.optimizers["critic"])
            )
        with engine.autocast():
            scores, logits = self.critic(fake, labels)
        agreement = F.cross_entropy(logits, labels)
        loss = -settings.adversarial_weight * scores.mean() + settings.class_weight * agreement
        engine.optimizer_step((loss, self.optimizers["generator"]))
        return {
            "distance": -distance,
            "penalty": penalty,
            "class (real)": head,
            "class (fake)": agreement,
        }

    def _score(self, labels: Tensor, images: Tensor) -> Tensor:
        return self.critic(images, labels)[0]

    def after_step(self, clock: Clock) -> None:
        update_ema(self.decoder, self.generator, clock.step, span=1 if self.as_printed else 200)

    def decode(self, codes: Tensor, labels: Tensor, random: Random = None) -> Tensor:
        return self.activate(self.decoder(codes, labels, random))


class AcwganGp(Wasserstein, name="acwgan-gp"):
    summary = "The second half of the coating paper's model, from a random start."

    def __init__(self, settings: GeneratorSettings, classes: int) -> None:
        super().__init__(settings, classes)
        self.decoder = self.new_decoder(classes)

    def add_training_parts(self, engine: Engine, data: DeviceData) -> None:
        self.optimizers = {}
        self.add_adversaries(engine)

    def training_step(self, engine: Engine, data: DeviceData, clock: Clock) -> Losses:
        return self.adversarial_step(engine, data)
