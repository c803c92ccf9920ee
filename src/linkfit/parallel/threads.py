"""Run blocks on threads, with BLAS held to one so that the two do not compete for the cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache, partial, reduce
from itertools import islice
from typing import Generic, TypeVar

import numpy as np

from linkfit import progress, settings
from linkfit.cores import use_all_cores
from linkfit.parallel.blas import single_blas

__all__ = ["fold", "map_all", "map_in_rounds", "on_one_thread", "ordered_map", "single_blas"]
R = TypeVar("R")
S = TypeVar("S")
T = TypeVar("T")


_inside = threading.local()


def ordered_map(function: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
    """Map a function over items on the threads in force, a few at a time. Results come in the order of the items."""
    if _runs_here(items):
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


def fold(function: Callable[[S], T], items: Sequence[S], add: Callable[[R, T], R], start: R) -> R:
    """Add up a function of each item, in the order of the items whichever thread works it out.

    Each thread takes the next item by itself, which holds the interpreter lock far less than a task for each would.
    """
    if _runs_here(items):
        with np.errstate(all="ignore"):
            return reduce(add, map(function, items), start)
    count = settings.threads()
    job = _Fold(function, items, add, start, ahead=4 * count)
    helpers = [_pool(count).submit(copy_context().run, job.work) for _ in range(min(count, len(items)) - 1)]
    try:
        job.work(progress.tick)
    finally:
        job.stop()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    if job.errors:
        raise job.errors[min(job.errors)]
    return job.total


def map_all(function: Callable[[S], T], items: Sequence[S]) -> list[T]:
    """A function of each item, on the threads in force."""
    results: list[T] = []
    fold(function, items, lambda _, result: results.append(result), None)
    return results


def _runs_here(items: Iterable[object]) -> bool:
    """Whether there is nothing to share out, or this thread is already one of several."""
    return (isinstance(items, Sized) and len(items) < 2) or getattr(_inside, "task", False)


class _Fold(Generic[S, T, R]):
    """What the threads of a `fold` share. At most so many results wait `ahead` of the next to be added."""

    def __init__(
        self, function: Callable[[S], T], items: Sequence[S], add: Callable[[R, T], R], start: R, ahead: int
    ) -> None:
        self.total = start
        self.errors: dict[int, BaseException] = {}
        self._function = function
        self._add = add
        self._waiting = deque(enumerate(items))
        self._early: dict[int, T] = {}
        self._added = 0
        self._ahead = ahead
        self._changed = threading.Condition()

    def work(self, between: Callable[[], None] = lambda: None) -> None:
        with on_one_thread(), np.errstate(all="ignore"):
            while True:
                try:
                    at, item = self._waiting.popleft()
                except IndexError:
                    return
                try:
                    self._finish(at, self._function(item))
                except BaseException as error:
                    self.errors[at] = error
                    self.stop()
                between()

    def stop(self) -> None:
        with self._changed:
            self._waiting.clear()
            self._changed.notify_all()

    def _finish(self, at: int, result: T) -> None:
        with self._changed:
            self._early[at] = result
            while self._added in self._early:
                self.total = self._add(self.total, self._early.pop(self._added))
                self._added += 1
                self._changed.notify_all()
            while len(self._early) > self._ahead and self._waiting:
                self._changed.wait()


def map_in_rounds(function: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
    """As `ordered_map`, but no task runs while the caller has a result, so its own code has BLAS as it set it."""
    rest = iter(items)
    while some := list(islice(rest, 2 * settings.threads())):
        with single_blas():
            results = map_all(function, some)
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
    return ThreadPoolExecutor(count, thread_name_prefix="linkfit", initializer=use_all_cores)


if hasattr(os, "register_at_fork"):
    # A forked child has none of its parent's threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
