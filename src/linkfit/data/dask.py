"""Sources that are decoded on the workers of a Dask cluster."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import pandas as pd

from linkfit.data.columns import Column, Factor, label
from linkfit.data.frames import PandasSource
from linkfit.data.partitions import computed
from linkfit.data.source import Batched
from linkfit.data.table import Table, read_batches
from linkfit.errors import DataError
from linkfit.parallel.cluster import Cluster, Held
from linkfit.parallel.spread import Local, Streamed, no_rows


class Distributed(ABC):
    """A source that never brings a whole column to the client."""

    names: Sequence[str]

    @property
    def labels(self) -> NoReturn:
        """Refuse, as only an array for all rows would need them."""
        raise DataError("The rows stay on the cluster. Name a column instead of giving an array.")

    def fetch(self, names: Sequence[str]) -> NoReturn:
        """Refuse."""
        raise DataError("This needs all rows in memory. Call .compute() on the Dask DataFrame, or on a sample of it.")

    @abstractmethod
    def tables(self, wanted: Mapping[str, str]) -> Cluster[Table] | Streamed[Table]:
        """The columns under the names wanted, in pieces."""

    def __reduce__(self) -> tuple[Any, ...]:
        # A task's function may hold the fit, and must not bring the frame's whole graph along.
        return AbsentSource, (self.names,)


class DaskSource(Distributed):
    """A Dask DataFrame."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame.copy()
        self.names = [label(key) for key in frame.columns]

    def tables(self, wanted: Mapping[str, str]) -> Cluster[Table] | Streamed[Table]:
        """Each partition's columns under the names wanted: on the current client's workers, or else in turn."""
        from distributed import default_client

        frame = self.frame[[key for key in self.frame.columns if label(key) in wanted.values()]]
        decode = partial(_decoded, wanted)
        partitions = frame.to_delayed()
        try:
            client = default_client()
        except ValueError:
            return Streamed(lambda: map(decode, computed(partitions)))
        futures = client.map(lambda partition: Held(Local([decode(partition)])), client.compute(partitions), pure=False)
        return Cluster(client, futures, len(futures))


@dataclass(frozen=True, eq=False)
class ScatteredFiles(Distributed):
    """Files that a cluster's workers read, each one whole."""

    names: Sequence[str]
    files: Sequence[Batched]
    client: Any

    def tables(self, wanted: Mapping[str, str]) -> Cluster[Table]:
        """Each file's columns under the names wanted."""
        futures = self.client.map(lambda file: Held(Local([*read_batches(file, wanted)])), list(self.files), pure=False)
        return Cluster(self.client, futures, len(futures))


def connect(address: str) -> Any:
    """A client of the scheduler at an address."""
    try:
        from distributed import Client

        return Client(address, timeout=15)
    except ImportError:
        raise DataError('A cluster needs Dask. Install the extra: pip install ".[dask]".') from None
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot reach a Dask scheduler at {address}: {error}") from None


@dataclass(frozen=True)
class AbsentSource:
    """Stands for the data of a fit that was saved, or copied away from it."""

    names: Sequence[str]

    @property
    def labels(self) -> NoReturn:
        """Refuse."""
        no_rows()

    def fetch(self, names: Sequence[str]) -> NoReturn:
        """Refuse."""
        no_rows()


def _decoded(wanted: Mapping[str, str], partition: pd.DataFrame) -> Table:
    source = PandasSource(partition)
    columns: dict[str, Column] = dict(zip(wanted, source.fetch(list(wanted.values())), strict=True))
    kinds = {label(key): kind for key, kind in partition.dtypes.items()}
    for name, column in columns.items():
        kind = kinds[wanted[name]]
        # A partition may know only its own categories. Where each has them sorted, so has the whole column.
        if isinstance(column, Factor) and isinstance(kind, pd.CategoricalDtype):
            is_numbered = kind.categories.dtype.kind in "iuf"
            order = sorted(column.levels, key=float if is_numbered else str)
            columns[name] = replace(column, is_sorted=list(column.levels) == order, is_numbered=is_numbered)
    return Table(columns, source.labels, range(len(partition)))
