"""Parts of the lab whose libraries are installed only on request."""

import sys
from importlib.metadata import requires
from importlib.util import find_spec

from lab.errors import LabError

MODULES = {"onnx": ("onnx", "onnxscript", "skl2onnx"), "cluster": ("distributed",)}


def require(extra: str, purpose: str) -> None:
    if all(map(find_spec, MODULES[extra])):
        return
    declared = (line.partition(";") for line in requires("defect-lab") or ())
    needed = [name.strip() for name, _, marker in declared if f"'{extra}'" in marker]
    command = " ".join([sys.executable, "-m pip install", *(f'"{n}"' for n in needed)])
    raise LabError(f"{purpose} needs the extra '{extra}'. Install it with: {command}")
