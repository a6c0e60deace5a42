"""How many photos each class should end up with."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from lab.errors import LabError
from lab.storage import Settings

MAX_TARGET = 200_000
Count = Annotated[int, Field(ge=1, le=MAX_TARGET)]


class Targets(Settings):
    """By default, every class is topped up to the largest."""

    count: Count | None = None
    per_class: dict[str, Count] = Field(default_factory=dict)  # These outrank the rest.
    only: tuple[str, ...] | None = None  # Other classes stay as they are.
    undersample: bool = False  # Also cut classes that are over their target.

    def resolve(self, classes: Sequence[str], counts: np.ndarray) -> np.ndarray:
        if unknown := {*self.per_class, *(self.only or ())} - set(classes):
            raise LabError(
                f"There is no class '{min(unknown)}'. Choose from: {', '.join(classes)}."
            )
        chosen = np.isin(classes, classes if self.only is None else self.only)
        general = np.where(chosen, self.count or counts.max(), counts)
        targets = np.array([self.per_class.get(name, general[n]) for n, name in enumerate(classes)])
        return targets if self.undersample else np.maximum(targets, counts)
