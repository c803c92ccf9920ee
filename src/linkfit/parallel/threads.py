"""Run blocks on threads, with BLAS held to one so that the two do not compete for the cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache, partial
from itertools import islice
from typing import TypeVar

import numpy as np

from linkfit import progress, settings
from linkfit.parallel.blas import single_blas

__all__ = ["map_in_rounds", "on_one_thread", "ordered_map", "single_blas"]
S = TypeVar("S")
T = TypeVar("T")


_inside = threading.local()


def ordered_map(function: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
    """Map a function over items on the threads in force, a few at a time. Results come in the order of the items."""
    if getattr(_inside, "task", False) or (isinstance(items, Sized) and len(items) < 2):
        yield from map(partial(_quietly, function), items)
        return
    count = settings.threads()
    pending: deque[Future[T]] = deque()
    try:
        for item in items:
            # With the caller's context, so that its settings and its collecting of warnings hold in the task.
            pending.append(_pool(count).submit(copy_context().run, _task, function, item))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
                progress.tick()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def map_in_rounds(function: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
    """As `ordered_map`, but no task runs while the caller has a result, so its own code has BLAS as it set it."""
    rest = iter(items)
    while some := list(islice(rest, 2 * settings.threads())):
        with single_blas():
            results = list(ordered_map(function, some))
        yield from results


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Keep all work on this thread, which is already one of several."""
    before = getattr(_inside, "task", False)
    _inside.task = True
    try:
        with single_blas():
            yield
    finally:
        _inside.task = before


def _task(function: Callable[[S], T], item: S) -> T:
    with on_one_thread():
        return _quietly(function, item)


def _quietly(function: Callable[[S], T], item: S) -> T:
    # Overflow in a trial step is expected, and is seen in its result.
    with np.errstate(all="ignore"):
        return function(item)


@cache
def _pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, thread_name_prefix="linkfit")


if hasattr(os, "register_at_fork"):
    # A forked child has none of its parent's threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
