"""What every workflow shares: checked arguments, and items that stay while it runs."""

from collections.abc import Callable
from functools import wraps
from typing import Annotated

from pydantic import Field, ValidationError, validate_call

from lab.errors import LabError, explain
from lab.locks import holding_claims

Seed = Annotated[int, Field(ge=0, lt=2**31)]


def workflow[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Arguments are checked and converted by their annotations, so a job can pass plain JSON."""
    checked = validate_call(function)

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            with holding_claims():
                return checked(*args, **kwargs)
        except ValidationError as error:
            raise LabError(explain(error)) from None

    return run
