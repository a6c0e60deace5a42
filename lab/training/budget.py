"""How long to train."""

from typing import Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from lab.storage import Settings


class Budget(Settings):
    minutes: PositiveFloat | None = None
    steps: PositiveInt | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if (self.minutes is None) == (self.steps is None):
            raise ValueError("give either minutes or steps, not both")
        return self

    def spent(self, steps: int, seconds: float) -> float:
        """The share used up, from 0 to 1."""
        return min(1.0, steps / self.steps if self.steps else seconds / (60 * (self.minutes or 0)))

    def __str__(self) -> str:
        return f"{self.steps} steps" if self.steps else f"{self.minutes:g} min"
