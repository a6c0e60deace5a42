"""The device to compute on, and the number format that is fastest there."""

from typing import Literal

import torch

from lab.errors import LabError

DeviceName = Literal["auto", "cpu", "cuda", "mps"]


def available_devices() -> list[str]:
    """Fastest first."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    return [*(name for name, found in present.items() if found), "cpu"]


def pick_device(name: DeviceName = "auto") -> torch.device:
    devices = available_devices()
    if name != "auto" and name not in devices:
        raise LabError(f"This machine has no '{name}' device. Choose from: {', '.join(devices)}.")
    return torch.device(devices[0] if name == "auto" else name)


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
