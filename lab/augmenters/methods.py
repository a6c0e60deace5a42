"""Method names: an augmenter, or MODEL[@raw][@rare][+geometric]."""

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
    finished: bool = True

    def __str__(self) -> str:
        if not self.model:
            return self.name
        finish = "" if self.finished else "@raw"
        rare, geometric = (
            "@rare" if self.rare_only else "",
            "+geometric" if self.with_geometric else "",
        )
        return f"{self.model}{finish}{rare}{geometric}"

    def generates_for(self, counts: np.ndarray) -> np.ndarray:
        """Which classes its generator serves."""
        return counts < RARE_SHARE * counts.max() if self.rare_only else np.ones(len(counts), bool)

    def tops_up(self, counts: np.ndarray) -> np.ndarray:
        return (self.generates_for(counts) | self.with_geometric) & (self.name != "none")


def parse_method(name: str) -> Method:
    if name in AUGMENTERS.names():
        return Method(name)
    alone = name.removesuffix("+geometric")
    for_all = alone.removesuffix("@rare")
    model = for_all.removesuffix("@raw")
    if model not in GENERATORS.names():
        raise LabError(
            f"There is no augmenter named '{name}'. Choose from: "
            f"{', '.join(AUGMENTERS.names())}, or "
            f"a model ({', '.join(GENERATORS.names())}) alone or as in "
            "fast+geometric, fast@raw or fast@rare."
        )
    return Method(name, model, for_all != alone, alone != name, finished=model == for_all)


def model_methods(model: str) -> list[str]:
    return [
        f"{name}{end}"
        for name in (model, f"{model}@rare", f"{model}@raw")
        for end in ("", "+geometric")
    ]
