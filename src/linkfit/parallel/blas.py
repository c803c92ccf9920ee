"""Hold BLAS to one thread while linkfit works, and leave it as it was found."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

Counts = Sequence[tuple[Any, int]]
"""Libraries, each with a number of threads."""


class _Libraries(NamedTuple):
    """The loaded libraries that have one setting for the process, and those that have one for each thread."""

    shared: Sequence[Any]
    per_thread: Sequence[Any]
    none: Any


@cache
def _libraries() -> _Libraries:
    from threadpoolctl import ThreadpoolController

    controller = ThreadpoolController()
    found = controller.select(user_api="blas").lib_controllers
    per_thread = [
        library
        for library in found
        if library.internal_api == "mkl" or (library.internal_api == "openblas" and library.threading_layer == "openmp")
    ]
    return _Libraries([library for library in found if library not in per_thread], per_thread, controller.select())


def _set(counts: Counts) -> None:
    if counts:
        # threadpoolctl lets only one thread change OpenBLAS until that thread leaves a `with`. This one limits nothing.
        with _libraries().none.limit():
            for library, count in counts:
                library.set_num_threads(count)


def _limit(libraries: Sequence[Any]) -> Counts:
    """Set some libraries to one thread, and return what to restore."""
    before = [(library, count) for library in libraries if (count := library.num_threads or 1) > 1]
    _set([(library, 1) for library, _ in before])
    return before


class _SharedLimit:
    """The first thread to come sets the limit, and the last to leave lifts it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.holders: set[int] = set()
        self._before: Counts = ()

    def __enter__(self) -> None:
        with self.lock:
            if not self.holders:
                self._before = _limit(_libraries().shared)
            self.holders.add(threading.get_ident())

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.holders.remove(threading.get_ident())
            self._lift_if_unheld()

    def _lift_if_unheld(self) -> None:
        if not self.holders:
            _set(self._before)
            self._before = ()

    def forget_other_threads(self) -> None:
        """A forked child has only the thread that forked, which took the lock to do so."""
        self.holders &= {threading.get_ident()}
        self._lift_if_unheld()
        self.lock = threading.RLock()


_shared = _SharedLimit()


@contextmanager
def single_blas() -> Iterator[None]:
    """Hold BLAS to one thread. Its idle threads spin, so hold it for a whole fit and not only for each sweep.

    A generator must not yield inside the block, as its caller would be held too.
    """
    if threading.get_ident() in _shared.holders:
        yield
        return
    with _shared:
        before = _limit(_libraries().per_thread)
        try:
            yield
        finally:
            _set(before)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _shared.lock.acquire(),
        after_in_parent=lambda: _shared.lock.release(),
        after_in_child=_shared.forget_other_threads,
    )
