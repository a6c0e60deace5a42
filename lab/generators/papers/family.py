"""What the coating paper's models and their baselines share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from lab.generators.base import Generator, Random
from lab.generators.layers import CODE_SIZE, Critic, Decoder
from lab.generators.settings import GeneratorSettings
from lab.training.batches import DeviceData
from lab.training.engine import Engine
from lab.training.learner import Clock

RATE_DECAY = 4e-8  # a step


class PaperFamily(Generator):
    residual: ClassVar[bool] = False  # whether its stages end in attention residual blocks
    code_size = CODE_SIZE
    has_paper_preset = True

    @property
    def as_printed(self) -> bool:
        return self.settings.preset == "paper"

    def new_decoder(self, classes: int) -> Decoder:
        return Decoder(self.width, self.settings.size, self.residual, classes)

    def new_critic(self, classes: int) -> Critic:
        return Critic(self.width, self.settings.size, classes, regularised=self.as_printed)

    def activate(self, raw: Tensor) -> Tensor:
        """Tanh over the pixel range, centred and scaled so that `raw` is near standard units."""
        centre, scale = 2 * self.pixel_mean - 1, 2 * self.pixel_std
        return (torch.tanh(raw * scale + centre.clamp(-0.9, 0.9).atanh()) - centre) / scale

    def rate_factor(self, clock: Clock) -> float:
        annealing = 1.0 if self.as_printed else super().rate_factor(clock)
        return annealing / (1 + RATE_DECAY * clock.step)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    was_training = module.training
    module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        module.train(was_training)


class OneModelAClass(PaperFamily):
    steps_to_learn = 600  # for each class

    def __init__(self, settings: GeneratorSettings, classes: int) -> None:
        super().__init__(settings, classes)
        self.decoders = nn.ModuleList(self.new_decoder(0) for _ in range(classes))

    @classmethod
    def steps_needed(cls, classes: int) -> int:
        return classes * cls.steps_to_learn

    def before_step(self, data: DeviceData, clock: Clock) -> int:
        """The classes take steps in turn."""
        self.turn = clock.step % self.classes
        return self.turn

    def decode(self, codes: Tensor, labels: Tensor, random: Random = None) -> Tensor:
        if torch.compiler.is_exporting():  # A graph cannot branch on its labels.
            every = torch.stack([decoder(codes, labels) for decoder in self.decoders], 1)
            return self.activate(every[torch.arange(labels.shape[0]), labels])
        known, parts = labels.cpu(), []
        for label in known.unique().tolist():
            rows = torch.nonzero(known == label)[:, 0]
            parts.append(self.decoders[label](codes[rows], labels[rows]))
        return self.activate(torch.cat(parts)[known.argsort(stable=True).argsort()])


def dcgan_adam(engine: Engine, *modules: nn.Module) -> Optimizer:
    """At DCGAN's own rate of 0.0002, these narrow networks need several times the steps."""
    return engine.adam(*modules, rate=1.5e-3, betas=(0.5, 0.99))
