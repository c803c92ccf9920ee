"""Run blocks on threads, with BLAS held to one so that the two do not compete for the cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

from linkfit import settings

S = TypeVar("S")
T = TypeVar("T")


def ordered_map(function: Callable[[S], T], items: Sequence[S]) -> Iterator[T]:
    """Map a function over items on the threads in force. Results come in the order of the items."""
    quiet = partial(_quietly, function)
    if len(items) < 2:
        yield from map(quiet, items)
        return
    count = settings.threads()
    with single_blas():
        yield from _pool(count).map(quiet, items) if count > 1 else map(quiet, items)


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
