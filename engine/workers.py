"""The one way to run in parallel: fixed tasks on an executor, with their results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from fastmotif.engine.errors import UsageError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
LARGEST_KEPT_BLOCK = 30 << 20  # glibc ignores one of over 32 MiB


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int

    def map(self, function: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
        """Like `map`. Few tasks are under way at once, so memory does not grow with their number."""
        pending: deque[Future[Outcome]] = deque()
        try:
            for task in tasks:
                pending.append(self.executor.submit(function, task))
                if len(pending) > 2 * self.count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()

    def run(self, function: Callable[[Task], object], tasks: Iterable[Task]) -> None:
        """Run tasks for their effects."""
        deque(self.map(function, tasks), maxlen=0)


class _InlineExecutor(Executor):
    def submit(self, function: Callable[..., Outcome], /, *args: Any, **kwargs: Any) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_result(function(*args, **kwargs))
        return future


# For work within a task, which would deadlock if it waited for the pool that runs it.
INLINE = Workers(_InlineExecutor(), 1)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache  # a second block would come from the kept memory, and have to be cleared
def keep_freed_memory() -> None:
    """Spare each task the page faults of getting back what the last one freed, a sixth of a cohort's time.

    glibc returns to the system only what exceeds the largest block that has been freed so far.
    """
    bytes(LARGEST_KEPT_BLOCK)  # never touched, so it costs nothing


@contextmanager
def thread_workers(threads: int | None) -> Iterator[Workers]:
    """A pool of threads; by default, one per usable core."""
    if threads is not None and threads < 1:
        raise UsageError(f"--threads is {threads}; give 1 or more")
    count = threads or usable_cores()
    keep_freed_memory()
    executor = ThreadPoolExecutor(count, thread_name_prefix="fastmotif")
    try:
        yield Workers(executor, count)
    finally:
        executor.shutdown(cancel_futures=True)
