"""Settings that say how much of the machine linkfit may use."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from linkfit.cores import usable_cores
from linkfit.errors import LinkfitError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class _Settings:
    threads: int | None = None
    memory: int | None = None
    progress: bool | None = None


_current = ContextVar("linkfit_settings", default=_Settings())  # noqa: B039 (the record is frozen)


@contextmanager
def options(
    *, threads: int | None = None, memory: int | str | None = None, progress: bool | None = None
) -> Iterator[None]:
    """Change settings inside a `with` block. Other threads and tasks are not affected.

    Parameters
    ----------
    threads : int, optional
        How many threads work on the rows. The default is `LINKFIT_THREADS`, or else the number of cores
        that the process may use. Results do not depend on it.
    memory : int or str, optional
        The memory that a fit may use, as bytes or as text such as ``"1GB"``. Files and queries that would need
        more are streamed. The default is `LINKFIT_MEMORY`, or else half of the machine's memory.
    progress : bool, optional
        Whether work that has run for two seconds shows its progress on standard error. By default it does in a
        terminal or notebook.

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
    if progress is not None:
        if not isinstance(progress, bool):
            raise LinkfitError(f"progress must be True or False, not {progress!r}.")
        settings = replace(settings, progress=progress)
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
    return len(usable_cores()) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def progress() -> bool | None:
    """Whether to show progress, if the user has said."""
    return _current.get().progress


def memory() -> int:
    """The memory budget in force, in bytes."""
    return chosen_memory() or _machine_memory() // 2


@cache
def _machine_memory() -> int:
    """The machine's memory, or the container's limit if that is less."""
    import psutil

    total = psutil.virtual_memory().total
    limits = (path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if os.access(path, os.R_OK))
    return min([total, *(int(limit) for limit in limits if limit.isdecimal())])


def chosen_memory() -> int | None:
    """The memory budget that the user set, if any."""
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
