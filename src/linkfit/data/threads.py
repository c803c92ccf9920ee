"""Work on long columns side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from linkfit import settings

_WORTH_THREADS = 100_000
_T = TypeVar("_T")


def map_columns(jobs: Sequence[Callable[[], _T]], rows: int) -> list[_T]:
    """Run a job for each column, on threads if there are enough rows to repay them."""
    if rows < _WORTH_THREADS or len(jobs) < 2 or settings.threads() == 1:
        return [job() for job in jobs]
    with ThreadPoolExecutor(settings.threads()) as pool:
        return list(pool.map(lambda job: job(), jobs))
