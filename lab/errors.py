"""Errors whose message is written for the user."""

import errno

from pydantic import ValidationError


class LabError(Exception):
    """Something the user can put right; shown as one message, with no traceback."""


class UnreadableError(LabError):
    """The message is the reason alone; the caller knows which file it was."""


class WeightsMissingError(LabError):
    """Pretrained weights are neither on disk nor reachable."""


class StoppedError(LabError):
    """The user stopped the job."""


EXPECTED = (LabError, OSError, ValidationError)


def is_out_of_memory(error: BaseException) -> bool:
    """On MPS, torch raises a plain RuntimeError for it."""
    is_named = type(error).__name__ == "OutOfMemoryError"
    return is_named or (isinstance(error, RuntimeError) and "out of memory" in str(error))


def explain(error: BaseException) -> str:
    """One line that names the cause."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        field = next((part for part in reversed(first["loc"]) if isinstance(part, str)), "value")
        return f"{field}: {first['msg'].removeprefix('Value error, ')}"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Make room or empty the trash. Saved work is intact."
    if is_out_of_memory(error):
        return "The GPU ran out of memory. Close what else uses it, or set DEFECT_LAB_DEVICE=cpu."
    if isinstance(error, LabError | OSError):
        return str(error)
    return f"Unexpected {type(error).__name__}: {error}"
