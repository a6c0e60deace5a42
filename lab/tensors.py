"""Tensors on disk, always as safetensors: nothing is ever unpickled."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor, nn

from lab.errors import LabError
from lab.storage import patiently, write_bytes

Tensors = dict[str, Tensor]


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    packed = {key: value.detach().cpu().contiguous() for key, value in tensors.items()}
    write_bytes(path, safetensors.torch.save(packed))


def damaged(path: Path) -> LabError:
    return LabError(f"{path.parent.name}/{path.name} is damaged or belongs to another model.")


def read_tensors(path: Path) -> Tensors:
    try:
        return safetensors.torch.load(patiently(path.read_bytes))
    except SafetensorError as error:
        raise damaged(path) from error


def load_weights(module: nn.Module, path: Path) -> None:
    try:
        module.load_state_dict(read_tensors(path))
    except RuntimeError as error:
        raise damaged(path) from error


def frozen(tensors: Mapping[str, Tensor]) -> nn.ParameterDict:
    """For a module to hold, so that they move and export with it but never train."""
    return nn.ParameterDict({key: nn.Parameter(value, False) for key, value in tensors.items()})


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    return {f"{prefix}/{key}": value for key, value in tensors.items()}


def under(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    start = f"{prefix}/"
    return {k.removeprefix(start): v for k, v in tensors.items() if k.startswith(start)}
