"""The choices that define a generator."""

from typing import Literal

from pydantic import Field

from lab.storage import Settings

LOSS_SYMBOLS = {  # the coating paper's
    "reconstruction_weight": "β",
    "adversarial_weight": "ψ",
    "penalty_weight": "γ",
    "class_weight": "λ",
}


class GeneratorSettings(Settings):
    """None leaves a value to the preset and the device."""

    model: str = "fast"
    size: int = Field(default=128, ge=32, le=256, multiple_of=16)
    preset: Literal["default", "paper"] = "default"
    width: int | None = Field(
        default=None, ge=8, le=128, multiple_of=8
    )  # channels at the finest stage
    batch_size: int | None = Field(default=None, ge=2, le=1024)
    mirror: bool = True  # Also learn from left-right mirror images.
    # The coating paper's models alone read the rest.
    critic_steps: int | None = Field(default=None, ge=1, le=20)
    reconstruction_weight: float = Field(default=1.0, ge=0)  # β
    adversarial_weight: float = Field(default=1.0, ge=0)  # ψ
    penalty_weight: float = Field(default=10.0, ge=0)  # γ
    class_weight: float = Field(default=1.0, ge=0)  # λ
    labelled_encoder: bool = False
    textured: bool | None = None  # The GAN gets the decoder and critic of `papers/textured.py`.
