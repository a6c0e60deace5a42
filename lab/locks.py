"""Who is using an item. The system frees a lock when its process dies."""

import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock, Timeout

from lab.errors import LabError
from lab.items import Item

_work: ContextVar[tuple[str, ExitStack] | None] = ContextVar("work", default=None)


def guard(home: Path) -> FileLock:
    """Held for the instant in which an item is claimed, or its folder appears or moves."""
    return FileLock(home / ".locks" / "guard")


@contextmanager
def holding_claims() -> Iterator[None]:
    """Each item that is claimed inside the outermost such block stays until it ends."""
    if _work.get():
        yield
        return
    with ExitStack() as claims:
        token = _work.set((secrets.token_hex(6), claims))
        claims.callback(_work.reset, token)
        yield


def claim(item: Item) -> None:
    """Keep `item` from being deleted under the present workflow. Any number may claim it."""
    if not (work := _work.get()) or not os.access(item.home, os.W_OK):
        return
    worker, claims = work
    file = item.home / ".locks" / f"{item.id}-{worker}"
    with guard(item.home):
        if not item.folder.exists() or Item.at(item.folder, item.kind).created != item.created:
            raise LabError(f"The {item} has just been deleted.")
        if not file.exists():
            claims.callback(file.unlink, missing_ok=True)
            claims.enter_context(FileLock(file))


@contextmanager
def unclaimed(item: Item) -> Iterator[None]:
    """A block in which no other workflow uses `item`."""
    own_worker = work[0] if (work := _work.get()) else None
    with guard(item.home):
        for file in (item.home / ".locks").glob(f"{item.id}-*"):
            if file.name == f"{item.id}-{own_worker}":
                continue
            try:
                with FileLock(file, timeout=0):
                    pass
            except Timeout:
                raise LabError(
                    f"The {item} is in use. Stop its job first, or wait for it to end."
                ) from None
            file.unlink(missing_ok=True)  # A killed process left it.
        yield
