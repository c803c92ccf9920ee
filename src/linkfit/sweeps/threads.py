"""Run blocks on threads, with BLAS held to one so that the two do not compete for the cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

from linkfit import progress, settings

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
    with single_blas():
        try:
            for item in items:
                pending.append(_pool(count).submit(_task, function, item))
                if len(pending) > 2 * count:
                    yield pending.popleft().result()
                    progress.tick()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Keep all work on this thread, which is already one of several."""
    before, _inside.task = getattr(_inside, "task", False), True
    try:
        with single_blas():
            yield
    finally:
        _inside.task = before


def _task(function: Callable[[S], T], item: S) -> T:
    _inside.task = True
    return _quietly(function, item)


def _quietly(function: Callable[[S], T], item: S) -> T:
    # Overflow in a trial step is expected, and is seen in its result.
    with np.errstate(all="ignore"):
        return function(item)


@cache
def _pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, thread_name_prefix="linkfit")


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _Limit:
    """BLAS has one setting for the process, so the first fit to start sets it and the last to end restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.limiter: Any = None


_limit = _Limit()


@contextmanager
def single_blas() -> Iterator[None]:
    """Hold BLAS to one thread. Its idle threads spin, so hold it for a whole fit and not only for each sweep."""
    with _limit.lock:
        if not _limit.holders:
            _limit.limiter = _blas().limit(limits=1)
        _limit.holders += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.holders -= 1
            if not _limit.holders:
                _limit.limiter.restore_original_limits()


def _forget_threads() -> None:
    """A forked child has none of its parent's threads."""
    _pool.cache_clear()
    _limit.lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
