"""Method names: an augmenter, or a model with optional `@rare` and `+geometric` after it."""

from dataclasses import dataclass

import numpy as np

from lab.augmenters import AUGMENTERS
from lab.errors import LabError
from lab.generators import GENERATORS

RARE_SHARE = 0.5  # of the largest class; the concrete paper's two rare classes are under it


@dataclass(frozen=True)
class Method:
    name: str
    model: str = ""  # empty for a method that needs no generator
    rare_only: bool = False
    with_geometric: bool = False

    def generates_for(self, counts: np.ndarray) -> np.ndarray:
        """Which classes its generator serves."""
        return counts < RARE_SHARE * counts.max() if self.rare_only else np.ones(len(counts), bool)

    def tops_up(self, counts: np.ndarray) -> np.ndarray:
        return (self.generates_for(counts) | self.with_geometric) & (self.name != "none")


def parse_method(name: str) -> Method:
    if name in AUGMENTERS.names():
        return Method(name)
    alone = name.removesuffix("+geometric")
    model = alone.removesuffix("@rare")
    if model not in GENERATORS.names():
        raise LabError(
            f"There is no augmenter named '{name}'. Choose from: "
            f"{', '.join(AUGMENTERS.names())}, or "
            f"a model ({', '.join(GENERATORS.names())}) alone or as in fast+geometric or fast@rare."
        )
    return Method(name, model, rare_only=model != alone, with_geometric=alone != name)


def model_methods(model: str) -> list[str]:
    return [model, f"{model}+geometric", f"{model}@rare", f"{model}@rare+geometric"]
