"""A cell is one training in a comparison. Finished ones are shared between comparisons."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from lab.storage import Record

DECIDING_CODE = (
    *("augmenters/*", "classifiers/*", "data/*", "features/*", "generators/**/*", "training/*"),
    *("finishing/*", "grafting/*", "locating/*", "workflows/compare*", "device"),
)
DECIDING_LIBRARIES = ("torch", "timm", "scikit-learn", "imbalanced-learn", "numpy", "pillow")


class Cell(Record):
    probabilities: list[list[float]] = []
    curve: list[dict[str, float]] = []
    notes: list[str] = []
    untrained: str = ""  # why its generator deserves no verdict
    seconds: float = 0
    error: str = ""


@cache
def code_version() -> str:
    """Changes with any code that a cell's result depends on."""
    digest = hashlib.sha256(" ".join(map(version, DECIDING_LIBRARIES)).encode())
    for pattern in DECIDING_CODE:
        for file in sorted(Path(__file__).parents[1].glob(f"{pattern}.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()


def shared_cell_file(home: Path, key: str) -> Path:
    return home / "cells" / f"{key}.json"


def forget_cells(home: Path, keys: Iterable[str]) -> None:
    for key in keys:
        shared_cell_file(home, key).unlink(missing_ok=True)
