"""Whether compiled code repays the time that Numba takes to load.

The answer depends on the size of the job and never on earlier jobs, so that a call always gives the same bits.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LOAD_NANOSECONDS = 3e8
# An analysis fits many models of one size, and its tests and intervals fit each of them again.
_fits = ContextVar("linkfit_fits", default=100.0)


def pays(saving: float) -> bool:
    """Whether to compile what saves so many nanoseconds in each fit."""
    return saving * _fits.get() > _LOAD_NANOSECONDS


@contextmanager
def foreseeing(fits: float) -> Iterator[None]:
    """Judge by a known number of fits, as a command can."""
    token = _fits.set(fits)
    try:
        yield
    finally:
        _fits.reset(token)
