"""What every generator is: a prior over codes and a decoder, plus what trains them."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from lab.errors import LabError
from lab.generators import GENERATORS
from lab.generators.settings import GeneratorSettings
from lab.tensors import Tensors
from lab.training.batches import DeviceData
from lab.training.engine import Engine
from lab.training.learner import Clock, Learner

Random = torch.Generator | None  # None in training, where the loop seeds the device's own.
LARGE_GPU_BYTES = 20 * 2**30


class Generator(Learner):
    """`__init__` builds what sampling needs, which is all that a saved model holds.

    `add_training_parts` adds critics and optimisers. Images are in standard units throughout.
    """

    name: ClassVar[str]
    summary: ClassVar[str]
    holds_photo_codes: ClassVar[bool] = False  # Such a model could give its photos back.
    needs_weights: ClassVar[bool] = False  # pretrained ones, to train
    has_paper_preset: ClassVar[bool] = False
    loss_weights: ClassVar[
        tuple[str, ...]
    ] = ()  # the settings among the paper's four that it reads
    is_vae: ClassVar[bool] = False  # and nothing more, so its samples are blurred
    has_encoder: ClassVar[bool] = False
    checks_class: ClassVar[bool] = False  # whether samples that look like another class are dropped
    style_size: ClassVar[int] = 0  # If the last values of a code set the surface alone, how many.
    # Width and batch size on a CPU, a GPU and a large GPU.
    presets: ClassVar[tuple[tuple[int, int], ...]] = ((16, 16), (64, 64), (128, 64))
    steps_to_learn: ClassVar[int] = 1000  # by which its samples show their class, if they ever will
    step_seconds: ClassVar[float] = 0.02  # at 64 px on two recent CPU cores
    code_size: int
    pixel_mean: Tensor
    pixel_std: Tensor

    def __init_subclass__(cls, name: str = "", **options: Any) -> None:
        super().__init_subclass__(**options)
        if name:
            cls.name = name
            GENERATORS.add(name, cls)

    def __init__(self, settings: GeneratorSettings, classes: int) -> None:
        super().__init__()
        self.settings, self.classes = settings, classes
        self.width = settings.width or self.presets[0][0]
        self.batch_size = settings.batch_size or self.presets[0][1]
        self.register_buffer("pixel_mean", torch.full((3, 1, 1), 0.5))
        self.register_buffer("pixel_std", torch.tensor(0.5))

    @classmethod
    def fitted_to(cls, settings: GeneratorSettings, device: torch.device) -> GeneratorSettings:
        """`settings` with the open values filled in."""
        tier = int(device.type != "cpu")
        if device.type == "cuda":
            tier += torch.cuda.get_device_properties(device).total_memory >= LARGE_GPU_BYTES
        paper = settings.preset == "paper"
        width, batch_size = (128, 64) if paper else cls.presets[tier]
        chosen = {"width": width, "batch_size": batch_size, "critic_steps": 5 if paper else 1}
        return GeneratorSettings(**chosen | settings.model_dump(exclude_none=True))  # type: ignore[arg-type]

    @classmethod
    def steps_needed(cls, classes: int) -> int:
        return cls.steps_to_learn

    def add_training_parts(self, engine: Engine, data: DeviceData) -> None:
        raise NotImplementedError

    def draw(self, labels: Tensor, random: Random = None) -> Tensor:
        """Codes [N, code_size] from each label's prior."""
        return normal((labels.shape[0], self.code_size), labels.device, random)

    def decode(self, codes: Tensor, labels: Tensor, random: Random = None) -> Tensor:
        raise NotImplementedError

    def encode(self, images: Tensor, labels: Tensor) -> Tensor:
        raise LabError(f"The model '{self.name}' has no encoder.")

    def refresh(self, data: DeviceData, clock: Clock) -> None:
        """Bring what sampling needs up to date, leaving the course of training as it is."""

    def start_training(self, engine: Engine, data: DeviceData) -> None:
        self._saved_keys = list(self.state_dict())
        engine.place(self)
        if self.settings.preset != "paper":  # Steel and paint fill a sliver of the range.
            images = data.images(data.spread(256))
            self.pixel_mean.copy_(images.mean((0, 2, 3)).view(3, 1, 1))
            self.pixel_std.copy_((images - self.pixel_mean).std().clamp_min(0.02))
        self.add_training_parts(engine, data)

    def saved_weights(self) -> Tensors:
        state = self.state_dict()
        return {key: state[key] for key in self._saved_keys}

    def standardise(self, images: Tensor) -> Tensor:
        return (images - self.pixel_mean) / self.pixel_std

    def to_pixels(self, images: Tensor) -> Tensor:
        """uint8 [N, side, side, 3]."""
        values = torch.addcmul(255 * self.pixel_mean + 0.5, images.float(), 255 * self.pixel_std)
        return values.nan_to_num_().clamp_(0, 255).to(torch.uint8).permute(0, 2, 3, 1)

    def real_batch(self, data: DeviceData, only: int | None = None) -> tuple[Tensor, Tensor]:
        images, labels = data.batch(self.batch_size, only)
        if self.settings.mirror:
            flip = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
            images = torch.where(flip, images.flip(3), images)
        return self.standardise(images), labels


def normal(shape: tuple[int, ...], device: torch.device, random: Random) -> Tensor:
    """A seeded draw is made on the CPU, so that a seed means the same on every device."""
    if random is None:
        return torch.randn(shape, device=device)
    return torch.randn(shape, generator=random).to(device)


def uniform(shape: tuple[int, ...], device: torch.device, random: Random) -> Tensor:
    if random is None:
        return torch.rand(shape, device=device)
    return torch.rand(shape, generator=random).to(device)
