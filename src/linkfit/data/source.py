"""What the rest of linkfit needs from a table, wherever it lives."""

from collections.abc import Iterator, Sequence
from typing import Protocol, cast, runtime_checkable

import pandas as pd

from linkfit import settings
from linkfit.data.columns import Column
from linkfit.errors import DataError, listing

_BATCH_ROWS = 2**17
_BATCH_VALUES = 2**21
# What a value costs a fit in memory: decoded, encoded, and its share of the work.
_BYTES_A_VALUE = 24


class Source(Protocol):
    """A snapshot of a table. Columns are decoded on request, so only used ones can cause a refusal."""

    @property
    def names(self) -> Sequence[str]:
        """The column names, in order. A name may occur twice."""

    @property
    def labels(self) -> pd.Index:
        """A label for each row: a pandas frame's index, and otherwise positions from 0."""

    def fetch(self, names: Sequence[str]) -> list[Column]:
        """Decode some columns, named exactly as in `names`. The caller must not write to their arrays."""


@runtime_checkable
class Batched(Source, Protocol):
    """A source that can also be read piece by piece, however large it is."""

    @property
    def rows_estimate(self) -> int:
        """Roughly how many rows there are, found cheaply."""

    def batches(self, names: Sequence[str]) -> Iterator[list[Column]]:
        """Decode some columns in one pass over the rows, in order and in bounded memory.

        A column is of one kind throughout, except that it may be all-NaN `Numbers` in a batch where it is
        wholly missing. Each batch's factors have their own levels.
        """


def batch_rows(columns: int) -> int:
    """The most rows in a batch of so many columns."""
    return max(1, min(_BATCH_ROWS, _BATCH_VALUES // max(columns, 1)))


def sliced(columns: Sequence[Column], rows: int, size: int) -> Iterator[list[Column]]:
    """Cut columns into batches."""
    for start in range(0, rows, size):
        yield [column.take(slice(start, start + size)) for column in columns]


def must_stream(source: Source, columns: int) -> bool:
    """Whether a source can be read in batches, and a fit to so many of its columns would not fit in memory."""
    # A look at the class is far quicker than `isinstance`, which small fits would feel.
    if not hasattr(type(source), "batches"):
        return False
    if getattr(source, "collects_all_columns", False):
        columns = len(source.names)
    return cast("Batched", source).rows_estimate * columns * _BYTES_A_VALUE > settings.memory()


def match_names(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Find the column that each wanted name means: its exact name, or one that differs in case or outer space.

    Names that match no column are left out.
    """
    exact = set(names)
    repeated = len(exact) < len(names)
    found = {}
    for name in wanted:
        if name in exact:
            matches = [other for other in names if other == name] if repeated else [name]
        else:
            matches = [other for other in names if fold_name(other) == fold_name(name)]
        if len(matches) > 1:
            raise DataError(
                f"{name!r} could mean any of the columns {listing(map(repr, matches))}. Rename all but one of them."
            )
        if matches:
            found[name] = matches[0]
    return found


def fold_name(name: str) -> str:
    """The spelling under which a formula's name and a header count as the same."""
    return name.strip().casefold()
