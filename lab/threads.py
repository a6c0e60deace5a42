"""Image codecs release the GIL, so threads use every core."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
WORKERS = min(8, os.cpu_count() or 1)


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def map_in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """In order, and never far ahead of the consumer, so memory stays flat."""
    with ThreadPoolExecutor(WORKERS) as pool:
        for chunk in chunks(items, 32 * WORKERS):
            yield from pool.map(function, chunk)
