"""Queries that have yet to run: polars LazyFrames and DuckDB relations."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa

from linkfit.data.arrow import from_table
from linkfit.data.columns import Column
from linkfit.data.frames import ArrowSource, PolarsSource, polars_to_arrow
from linkfit.data.source import Source, batch_rows, sliced
from linkfit.errors import DataError


class Query(ABC):
    """A query, whose rows may come in another order each time that it runs.

    So the first request for whole columns collects all of them, and every later one is answered from those.
    """

    collects_all_columns = True

    def __init__(self, query: Any, names: Sequence[str]) -> None:
        self._query = query
        self.names = names
        self._collected: Source | None = None

    @property
    def labels(self) -> pd.Index:
        """Positions from 0."""
        return self._whole().labels

    @cached_property
    def rows_estimate(self) -> int:
        """The number of rows, from a query that asks for nothing else."""
        with self._running():
            return self._count()

    def fetch(self, names: Sequence[str]) -> list[Column]:
        """Decode some columns."""
        return self._whole().fetch(names)

    def batches(self, names: Sequence[str]) -> Iterator[list[Column]]:
        """Decode some columns in one run of the query."""
        size = batch_rows(len(names))
        if self._collected:
            yield from sliced(self.fetch(names), len(self.labels), size)
            return
        distinct = list(dict.fromkeys(names)) or self.names[:1]
        with self._running():
            for table in self._stream(distinct, size):
                columns = from_table(table.select(list(map(distinct.index, names))))
                yield from sliced(columns, table.num_rows, size)

    def _whole(self) -> Source:
        if self._collected is None:
            with self._running():
                self._collected = self._collect()
        return self._collected

    @classmethod
    @contextmanager
    def _running(cls) -> Iterator[None]:
        try:
            yield
        except (cls._error(), pa.ArrowException, OSError) as error:
            raise DataError(f"The query that gives the data failed. {error}") from None

    @staticmethod
    @abstractmethod
    def _error() -> type[Exception]: ...

    @abstractmethod
    def _count(self) -> int: ...

    @abstractmethod
    def _collect(self) -> Source: ...

    @abstractmethod
    def _stream(self, names: Sequence[str], size: int) -> Iterator[Any]: ...


class PolarsQuery(Query):
    """A polars LazyFrame."""

    def __init__(self, query: Any) -> None:
        with self._running():
            super().__init__(query.clone(), query.collect_schema().names())

    @staticmethod
    def _error() -> type[Exception]:
        import polars as pl

        return pl.exceptions.PolarsError

    def _count(self) -> int:
        import polars as pl

        return int(self._query.select(pl.len()).collect(engine="streaming").item())

    def _collect(self) -> Source:
        return PolarsSource(self._query.collect())

    def _stream(self, names: Sequence[str], size: int) -> Iterator[Any]:
        import polars as pl

        chosen = self._query.select(pl.nth(list(map(self.names.index, names))))
        return map(polars_to_arrow, chosen.collect_batches(chunk_size=size))


class DuckQuery(Query):
    """A DuckDB relation."""

    def __init__(self, query: Any) -> None:
        with self._running():
            super().__init__(query, query.columns)

    @staticmethod
    def _error() -> type[Exception]:
        import duckdb

        return duckdb.Error

    def _count(self) -> int:
        return int(self._query.aggregate("count(*)").fetchall()[0][0])

    def _collect(self) -> Source:
        return ArrowSource(pa.table(self._project(range(len(self.names)))).rename_columns(self.names))

    def _stream(self, names: Sequence[str], size: int) -> Iterator[Any]:
        expected = self.rows_estimate
        read = 0
        with self._project(map(self.names.index, names)).to_arrow_reader(size) as reader:
            for batch in reader:
                read += batch.num_rows
                yield batch.rename_columns(names)
        # DuckDB 1.5 ends a stream without a word when its connection runs another query.
        if read != expected and read < (total := self._count()):
            raise DataError(
                f"The query ended after {read:,} of its {total:,} rows. Its connection must run nothing else while "
                "the rows are read, so give other queries their own: connection.cursor()."
            )

    def _project(self, columns: Iterable[int]) -> Any:
        """Columns by position, under names of their own: DuckDB confuses those that differ only in case."""
        return self._query.project(", ".join(f"#{at + 1} AS c{at}" for at in columns))
