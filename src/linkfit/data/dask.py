"""Sources that are decoded on the workers of a Dask cluster."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import pandas as pd

from linkfit import settings
from linkfit.data.columns import Column, Factor, label
from linkfit.data.frames import PandasSource
from linkfit.data.source import Batched
from linkfit.data.table import Table, read_batches
from linkfit.errors import DataError
from linkfit.parallel.cluster import Cluster, Held
from linkfit.parallel.spread import Local, Streamed, no_rows

_MOST_PARTITIONS_AT_ONCE = 16
# So many tasks may read one partition for its own columns, without its being shared among partitions.
_FEW_READERS = 8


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
            return Streamed(lambda: map(decode, _computed(partitions)))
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


def _computed(partitions: Sequence[Any]) -> Iterator[pd.DataFrame]:
    """Delayed partitions in order, computed a few at a time so that they share their upstream work.

    The rounds start small and grow while they stay well within the memory budget.
    """
    graph = _with_broadcasts_computed(dict(partitions[0].dask), len(partitions))
    keys = [partition.key for partition in partitions]
    count = 1
    largest = 1
    while keys:
        frames = _run(graph, keys[:count])
        del keys[:count]
        largest = max(largest, *(frame.memory_usage(deep=True).sum() for frame in frames))
        count = max(1, min(4 * count, _MOST_PARTITIONS_AT_ONCE, settings.memory() // (8 * largest)))
        while frames:
            yield frames.pop(0)


def _with_broadcasts_computed(graph: dict[Any, Any], partitions: int) -> dict[Any, Any]:
    """A graph that holds the results which every partition reads, such as a column's mean.

    Any one partition needs them in memory. Computed along with the partitions, they would keep all of those there.
    """
    from dask.core import get_deps, toposort
    from dask.task_spec import DataNode

    needs, readers = get_deps(graph)
    stages: defaultdict[int, set[Any]] = defaultdict(set)
    depth: dict[Any, int] = {}
    for key in toposort(graph, needs):
        depth[key] = max((depth[need] for need in needs[key]), default=0)
        if needs[key] and len(readers[key]) >= partitions > _FEW_READERS:
            depth[key] += 1
            # A shuffle's barrier stands for the filling of a store on disk, so the two are kept together.
            beside = set.intersection(*(needs[reader] for reader in readers[key]))
            stages[depth[key]] |= {key, *(other for other in beside if not needs[other])}
    for _, stage in sorted(stages.items()):
        keys = list(stage)
        graph |= {key: DataNode(key, result) for key, result in zip(keys, _run(graph, keys), strict=True)}
    return graph


def _run(graph: Mapping[Any, Any], keys: list[Any]) -> list[Any]:
    from dask import threaded
    from dask.base import get_scheduler
    from dask.optimization import cull

    return list((get_scheduler() or threaded.get)(cull(graph, keys)[0], keys))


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
