"""The device to compute on, and the number format that is fastest there."""

import os
from functools import cache
from typing import Literal

import torch

from lab.errors import LabError

DeviceName = Literal["auto", "cpu", "cuda", "mps"]
DEVICE_VARIABLE = "DEFECT_LAB_DEVICE"


@cache
def gpu_faults() -> dict[str, str]:
    """For each kind of GPU that torch reports, why it cannot compute, or "" if it can.

    Torch also reports cards that are too old for its build, so each gets one small sum.
    """
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    faults = {}
    for name in filter(present.get, present):
        try:
            torch.ones(2, device=name).sum().item()
            faults[name] = ""
        except (RuntimeError, AssertionError) as error:
            faults[name] = str(error).strip().partition("\n")[0]
    return faults


def available_devices() -> list[str]:
    """Fastest first."""
    return [*(name for name, fault in gpu_faults().items() if not fault), "cpu"]


def pick_device(name: DeviceName = "auto") -> torch.device:
    wanted = os.environ.get(DEVICE_VARIABLE) or name if name == "auto" else name
    if wanted == "cpu":  # Leave the GPU untouched.
        return torch.device("cpu")
    devices = available_devices()
    if wanted == "auto" or wanted in devices:
        return torch.device(devices[0] if wanted == "auto" else wanted)
    fault = gpu_faults().get(wanted)
    problem = (
        f"The '{wanted}' device failed a first test ({fault})"
        if fault
        else f"This machine has no '{wanted}' device"
    )
    source = f", which {DEVICE_VARIABLE} names" if name == "auto" else ""
    raise LabError(f"{problem}{source}. Choose from: {', '.join(devices)}.")


def fast_dtype(device: torch.device) -> torch.dtype:
    """Half precision only where the hardware has it; emulation is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


def autocast(device: torch.device, dtype: torch.dtype | None = None) -> torch.autocast:
    dtype = dtype or fast_dtype(device)
    mixed = dtype != torch.float32
    return torch.autocast(device.type, dtype if mixed else None, enabled=mixed)
