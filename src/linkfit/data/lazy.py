"""Results with a row for each row of data that does not fit in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import numpy as np
import pandas as pd

from linkfit.data.write import PathLike, write_batches
from linkfit.errors import LinkfitError
from linkfit.parallel.cluster import Cluster
from linkfit.parallel.spread import Spread

T = TypeVar("T")


@dataclass(frozen=True, repr=False)
class LazyRows:
    """A frame or series that is worked out in pieces, and only when asked for. Iterate to get each piece in turn."""

    _spread: Spread[Any]
    _function: Callable[[Any], Any]

    def __iter__(self) -> Iterator[Any]:
        return self._spread.each_in_rounds(self._function)

    def __getitem__(self, columns: str | list[str]) -> "LazyRows":
        # A slice or a position would be taken from every piece.
        if not all(isinstance(name, str) for name in (columns if isinstance(columns, list) else [columns])):
            raise LinkfitError("Lazy rows can be indexed only by column names. For rows, use head(n) or compute().")
        return LazyRows(self._spread, lambda piece: self._function(piece)[columns])

    if not TYPE_CHECKING:  # A type checker would take this to allow any name.

        def __getattr__(self, name: str) -> NoReturn:
            raise AttributeError(
                f"These rows are lazy, as the data is too large for memory, and have no {name!r}. "
                "Call compute() for a pandas object, write(path), or iterate over the pieces."
            )

    def head(self, n: int = 5) -> Any:
        """The first rows.

        Parameters
        ----------
        n : int
            How many.
        """
        pieces = []
        for piece in self:
            pieces.append(piece)
            if sum(map(len, pieces)) >= n:
                break
        return pd.concat(pieces).head(n)

    def compute(self) -> Any:
        """All rows in memory, as a pandas frame or series."""
        return pd.concat(self._spread.each(self._function))

    def write(self, path: PathLike) -> None:
        """Write all rows, each with its position in the data as `row`.

        Parameters
        ----------
        path : str or path
            A .parquet, .csv or .tsv file.
        """
        write_batches(map(with_row_numbers, self._spread.each(self._function)), path)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self.compute(), dtype=dtype)

    def __repr__(self) -> str:
        return f"{self.head()}\n... and so on. Use write(path) or compute() for all rows."


def with_row_numbers(piece: "pd.DataFrame | pd.Series[Any]") -> pd.DataFrame:
    """A result with its rows' labels as a first column, `row`."""
    return pd.DataFrame(piece).rename_axis("row").reset_index(allow_duplicates=True)


def lazily(spread: Spread[T], function: Callable[[T], Any], empty: Any) -> Any:
    """The frames or series that a function makes of each piece, as a Dask collection or else as `LazyRows`."""
    if isinstance(spread, Cluster):
        return spread.frames(function, empty)
    return LazyRows(spread, function)
