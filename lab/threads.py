"""Threads: several for image codecs, which release the GIL, and a lasting one for torch."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from itertools import islice

WORKERS = min(8, os.cpu_count() or 1)


def chunks[T](items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def map_in_threads[T, R](
    function: Callable[[T], R], items: Iterable[T], workers: int = WORKERS
) -> Iterator[R]:
    """In order, and never far ahead of the consumer, so memory stays flat."""
    with ThreadPoolExecutor(min(workers, WORKERS)) as pool:
        for chunk in chunks(items, 32 * WORKERS):
            yield from pool.map(function, chunk)


_lasting = ThreadPoolExecutor(1, "lasting")


def on_lasting_thread[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Each rerun of a page has a new thread, in which torch's first calls take twice as long.

    Visitors also take turns here, which is quicker than fighting for the cores.
    """

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        if threading.current_thread().name.startswith("lasting"):
            return function(*args, **kwargs)
        return _lasting.submit(function, *args, **kwargs).result()

    return run
