"""Settings that say how much of the machine linkfit may use."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from linkfit.errors import LinkfitError

_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class _Settings:
    threads: int | None = None
    memory: int | None = None


_current = ContextVar("linkfit_settings", default=_Settings())  # noqa: B039 (the record is frozen)


@contextmanager
def options(*, threads: int | None = None, memory: int | str | None = None) -> Iterator[None]:
    """Change settings inside a `with` block. Other threads and tasks are not affected.

    Parameters
    ----------
    threads : int, optional
        How many threads work on the rows. The default is `LINKFIT_THREADS`, or else the number of cores
        that the process may use. Results do not depend on it.
    memory : int or str, optional
        The most memory in which to keep encoded rows, as bytes or as text such as ``"1GB"``. The rest are
        encoded again for each pass. The default is `LINKFIT_MEMORY`.

    Examples
    --------
    >>> with lk.options(threads=1):
    ...     fit = lk.lm("stack.loss ~ .", lk.datasets.load("stackloss"))
    """
    settings = _current.get()
    if threads is not None:
        settings = replace(settings, threads=_count(threads, "threads"))
    if memory is not None:
        settings = replace(settings, memory=_size(memory, "memory"))
    token = _current.set(settings)
    try:
        yield
    finally:
        _current.reset(token)


def threads() -> int:
    """The number of threads in force."""
    if chosen := _current.get().threads:
        return chosen
    if text := os.environ.get("LINKFIT_THREADS"):
        return _count(text, "LINKFIT_THREADS")
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory() -> int | None:
    """The memory budget in force, in bytes, if there is one."""
    if chosen := _current.get().memory:
        return chosen
    text = os.environ.get("LINKFIT_MEMORY")
    return _size(text, "LINKFIT_MEMORY") if text else None


def _count(value: object, name: str) -> int:
    text = str(value).strip()
    if not text.isdecimal() or int(text) < 1:
        raise LinkfitError(f"{name} must be a whole number from 1 up, not {value!r}.")
    return int(text)


def _size(value: object, name: str) -> int:
    match = _SIZE.fullmatch(str(value))
    size = 0
    if match:
        number, prefix, binary = match.groups()
        size = int(float(number) * (1024 if binary else 1000) ** " kmgt".index((prefix or " ").lower()))
    if size < 1:
        raise LinkfitError(f"{name} must be a number of bytes or a size such as '500MB' or '2GB', not {value!r}.")
    return size
