"""Work on long columns side by side."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from linkfit.parallel.threads import map_all

_WORTH_THREADS = 100_000
_T = TypeVar("_T")


def map_columns(jobs: Sequence[Callable[[], _T]], rows: int) -> list[_T]:
    """Run a job for each column, on threads if there are enough rows to repay them."""
    return list((map if rows < _WORTH_THREADS else map_all)(lambda job: job(), jobs))
