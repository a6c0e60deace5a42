"""DCCVAE-ACWGAN-GP, the coating paper's model: a conditional VAE that starts off a GAN."""

from lab.generators.papers.acwgan_gp import Wasserstein
from lab.generators.papers.dccvae import Dccvae
from lab.training.batches import DeviceData
from lab.training.engine import Engine
from lab.training.learner import Clock, Losses

VAE_SHARE = 0.15  # of the budget


class DccvaeAcwganGp(Dccvae, Wasserstein, name="dccvae-acwgan-gp"):
    summary = "The coating paper's model. Slow to sharpen on a CPU."
    is_vae = False
    loss_weights = (*Dccvae.loss_weights, *Wasserstein.loss_weights)

    def add_training_parts(self, engine: Engine, data: DeviceData) -> None:
        super().add_training_parts(engine, data)
        self.add_adversaries(engine)

    def before_step(self, data: DeviceData, clock: Clock) -> int:
        if clock.phase == 0 and clock.spent >= VAE_SHARE and clock.step:
            self.hand_over(data)
            clock.phase = 1
        return clock.phase

    def training_step(self, engine: Engine, data: DeviceData, clock: Clock) -> Losses:
        if clock.phase == 0:
            return super().training_step(engine, data, clock)
        return self.adversarial_step(engine, data)

    def after_step(self, clock: Clock) -> None:
        if clock.phase == 1:
            super().after_step(clock)

    def hand_over(self, data: DeviceData) -> None:
        """The generator starts as the decoder, and its noise comes from the learned prior."""
        self.fit_prior(data)
        self.generator.load_state_dict(self.decoder.state_dict())

    def refresh(self, data: DeviceData, clock: Clock) -> None:
        if clock.phase == 0:
            super().refresh(data, clock)
