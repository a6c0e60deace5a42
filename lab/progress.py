"""Long work reports here; a command draws a bar from it and a job writes it to disk."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[float, str], object]
_listener: ContextVar[Listener] = ContextVar("listener", default=lambda fraction, text: None)


def report(fraction: float, text: str) -> None:
    """Also the point at which a stopped job raises StoppedError."""
    _listener.get()(fraction, text)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def within(fraction: float, text: str) -> Iterator[None]:
    """Show the reports of a sub-task as detail of one step of the whole."""
    outer = _listener.get()
    outer(fraction, text)
    with listening(lambda _, detail: outer(fraction, f"{text}: {detail}")):
        yield


def track[T](items: Iterable[T], total: int, text: str) -> Iterator[T]:
    for done, item in enumerate(items):
        report(done / total, text)
        yield item
