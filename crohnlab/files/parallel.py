"""Work spread over threads, for decoders and runtimes that let go of Python's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

MOST_THREADS = 32
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def usable_cores() -> int:
    """The cores that this process may use, which in a cluster's job are not all the node's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_parallel(
    work: Callable[[Item], Outcome], items: Iterable[Item], most: int = MOST_THREADS
) -> Iterator[Outcome]:
    """Apply `work` to each item on every core, or on the `most` that memory allows.

    Results keep their order, and few wait in memory.
    """
    workers = max(1, min(most, MOST_THREADS, usable_cores()))
    with ThreadPoolExecutor(workers) as pool:
        waiting: deque[Future[Outcome]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > max(16, 2 * workers):
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
