"""One unconditional DCGAN a class (Radford and others, 2016); the classes take steps in turn."""

from torch import nn

from lab.generators.losses import fooling_loss, log_loss
from lab.generators.papers.family import OneModelAClass, dcgan_adam
from lab.training.batches import DeviceData
from lab.training.engine import Engine
from lab.training.learner import Clock, Losses


class Gan(OneModelAClass, name="gan"):
    summary = "Baseline, and the concrete paper's model: one GAN for each class."

    def add_training_parts(self, engine: Engine, data: DeviceData) -> None:
        self.critics = nn.ModuleList(self.new_critic(1) for _ in range(self.classes))
        self.optimizers = {
            "generator": dcgan_adam(engine, self.decoders),
            "critic": dcgan_adam(engine, self.critics),
        }

    def training_step(self, engine: Engine, data: DeviceData, clock: Clock) -> Losses:
        turn = self.turn
        real, labels = self.real_batch(data, only=turn)
        with engine.autocast():
            fake = self.activate(self.decoders[turn](self.draw(labels), labels))
            real_scores, fake_scores = (self.critics[turn](images)[0] for images in (real, fake))
        critic, generator = log_loss(real_scores, fake_scores), fooling_loss(fake_scores)
        engine.optimizer_step(
            (critic, self.optimizers["critic"]), (generator, self.optimizers["generator"])
        )
        return {"critic": critic, "generator": generator}
