"""The device to compute on, and the number format that is fastest there."""

import itertools
import os
import platform
import shutil
import threading
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Literal

import torch
from filelock import FileLock, Timeout

from lab.errors import LabError
from lab.threads import on_lasting_thread

DeviceName = Literal["auto", "cpu", "cuda", "mps"]
DEVICE_VARIABLE = "DEFECT_LAB_DEVICE"


@cache
@on_lasting_thread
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
        chosen = devices[0] if wanted == "auto" else wanted
        # Two threads on MPS at once abort the process (pytorch #197805), and pages run in threads.
        is_safe = chosen != "mps" or threading.current_thread() is threading.main_thread()
        return torch.device(chosen if is_safe else "cpu")
    fault = gpu_faults().get(wanted)
    problem = (
        f"The '{wanted}' device failed a first test ({fault})"
        if fault
        else f"This machine has no '{wanted}' device"
    )
    source = f", which {DEVICE_VARIABLE} names" if name == "auto" else ""
    raise LabError(f"{problem}{source}. Choose from: {', '.join(devices)}.")


def unused_gpu_note() -> str:
    """What to do about a GPU that the lab cannot use; empty if there is none."""
    advice = "PyTorch's “Get Started” page gives the command; run it with this lab's Python."
    if fault := gpu_faults().get("cuda"):
        return (
            f"The NVIDIA GPU failed a first test ({fault}), so the lab uses the CPU. An older card "
            f"needs a build of torch for an older CUDA. {advice}"
        )
    if fault := gpu_faults().get("mps"):
        return f"The Apple GPU failed a first test ({fault}), so the lab uses the CPU."
    if "cuda" in gpu_faults() or not shutil.which("nvidia-smi"):
        return ""
    if torch.version.cuda:
        return (
            "NVIDIA's tools are installed, but torch finds no GPU, so the lab uses the CPU. This "
            f"torch needs a driver for CUDA {torch.version.cuda}; `nvidia-smi` shows yours."
        )
    return (
        "This machine seems to have an NVIDIA GPU, but its torch was built for the CPU alone, as "
        f"pip's default is on Windows. Install a CUDA build. {advice}"
    )


def claim_own_gpu(locks: Path) -> None:
    """Spread the worker processes of one machine over its GPUs, in turn."""
    if pick_device().type == "cuda" and (count := torch.cuda.device_count()) > 1:
        torch.cuda.set_device(_own_number(locks)[0] % count)


@cache
def _own_number(locks: Path) -> tuple[int, FileLock]:
    """The lowest that no living process on this machine holds."""
    for number in itertools.count():
        with suppress(Timeout):
            lock = FileLock(locks / f"worker-{platform.node()}-{number}", thread_local=False)
            lock.acquire(timeout=0)
            return number, lock
    raise AssertionError


def fast_dtype(device: torch.device) -> torch.dtype:
    """Half precision only where the hardware has it; emulation is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    if device.type == "cpu" and _has_bfloat16():
        return torch.bfloat16
    return torch.float32


@cache
def _has_bfloat16() -> bool:
    """The second test obeys ONEDNN_MAX_CPU_ISA, by which a plainer processor can be measured."""
    return torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def fast_layout(device: torch.device) -> torch.memory_format:
    """On MPS, channels-last gives wrong results; see `lab.training.mps`."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def autocast(device: torch.device, dtype: torch.dtype | None = None) -> AbstractContextManager:
    dtype = dtype or fast_dtype(device)
    return nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype)
