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


def explain(error: BaseException) -> str:
    """One line that names the cause."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        field = next((part for part in reversed(first["loc"]) if isinstance(part, str)), "value")
        return f"{field}: {first['msg'].removeprefix('Value error, ')}"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Make room or empty the trash. Saved work is intact."
    if isinstance(error, LabError | OSError):
        return str(error)
    return f"Unexpected {type(error).__name__}: {error}"
