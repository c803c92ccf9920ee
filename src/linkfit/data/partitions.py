"""Compute a Dask DataFrame's partitions in this process, in order and in bounded memory."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from linkfit import settings

_MOST_PARTITIONS_AT_ONCE = 16
# So many tasks may read one partition for its own columns, without its being shared among partitions.
_FEW_READERS = 8


def computed(partitions: Sequence[Any]) -> Iterator[pd.DataFrame]:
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
