"""Pieces that live on the workers of a Dask cluster."""

import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from typing import Any, Generic, TypeVar

import numpy as np

from linkfit.parallel.spread import Absent, Local, Part, Stored, add
from linkfit.parallel.store import split
from linkfit.parallel.threads import on_one_thread

T = TypeVar("T")
U = TypeVar("U")
R = TypeVar("R")
_FAN_IN = 16


@dataclass(frozen=True, slots=True)
class Held(Generic[T]):
    """The pieces made from one partition, and any note on their making."""

    pieces: Local[T]
    notes: Sequence[Any] = ()

    def __sizeof__(self) -> int:
        # Dask goes by this when it spills or moves data.
        return sum(map(len, split(self.pieces)[1]))


@dataclass(frozen=True, eq=False)
class Cluster(Stored[T]):
    """A future of `Held` pieces for each partition. Dask makes them again if their worker is lost."""

    client: Any
    futures: Sequence[Any]
    count: int
    latency = 10_000_000

    def __len__(self) -> int:
        return self.count

    def _run(self, name: str, task: Callable[[Any], Any], inputs: Sequence[Any]) -> list[Any]:
        run = uuid.uuid4().hex
        return list(
            self.client.map(_sealed(task), inputs, key=[(f"linkfit-{name}-{run}", at) for at in range(len(inputs))])
        )

    def each(self, function: Callable[[T], R]) -> Iterator[R]:
        """A function of each piece. The results come to the client, so they should be small."""
        return chain.from_iterable(self.client.gather(self._run("each", partial(_each, function), self.futures)))

    def sum(self, function: Callable[[T], R]) -> R:
        """The sum of a summary of each piece, added up in a tree."""
        return self.sum_by_place(lambda pieces: pieces.sum(function))

    def sum_by_place(self, function: Callable[[Local[T]], R]) -> R:
        """The sum of a function of each partition's pieces, added up in a tree."""
        totals = self._run("sweep", partial(_of_pieces, function), self.futures)
        while len(totals) > _FAN_IN:
            totals = self._run("merge", _total, [totals[at : at + _FAN_IN] for at in range(0, len(totals), _FAN_IN)])
        total: R = _total(self.client.gather(totals))
        return total

    def first(self, function: Callable[[T], R]) -> R:
        """A function of the first piece."""
        found: R = self._run("first", lambda held: held.pieces.first(function), self.futures[:1])[0].result()
        return found

    def expand(self, function: Callable[[Part[T]], tuple[Sequence[Part[U]], R]]) -> "tuple[Cluster[U], list[R]]":
        """Replace each piece, where it is, by any number of others, and gather a note on each."""
        futures = self._run("make", partial(_expand, function), self.futures)
        counts, notes = zip(*self.client.gather(self._run("note", _note, futures)), strict=True)
        filled = [future for future, count in zip(futures, counts, strict=True) if count]
        return Cluster(self.client, filled, sum(counts)), list(chain.from_iterable(notes))

    def frames(self, function: Callable[[T], Any], empty: Any) -> Any:
        """A lazy Dask collection of the frame or series that a function makes of each piece."""
        import dask
        import dask.dataframe as dd

        joined = dask.delayed(
            _sealed(partial(_joined, function, empty)), name=f"linkfit-rows-{uuid.uuid4().hex}", pure=False
        )
        return dd.from_delayed([joined(future) for future in self.futures], meta=empty, verify_meta=False)

    def __reduce__(self) -> tuple[Any, ...]:
        # A task's function may hold the fit, and must not bring all of its futures along.
        return Absent, ()


def _sealed(task: Callable[[Any], R]) -> Callable[[Any], R]:
    """A task pickled once, so that Dask neither hashes nor searches all that it holds."""
    import cloudpickle

    return partial(_unsealed, cloudpickle.dumps(task))


def _unsealed(task: bytes, argument: object) -> Any:
    return pickle.loads(task)(argument)


def _each(function: Callable[[T], R], held: Held[T]) -> list[R]:
    with on_one_thread():
        return list(held.pieces.each(function))


def _of_pieces(function: Callable[[Local[T]], R], held: Held[T]) -> R:
    with on_one_thread(), np.errstate(all="ignore"):
        return function(held.pieces)


def _total(summaries: Sequence[Any]) -> Any:
    return reduce(add, summaries, None)


def _expand(function: Callable[[Part[T]], tuple[Sequence[Part[U]], Any]], held: Held[T]) -> Held[U]:
    with on_one_thread():
        return Held(*held.pieces.expand(function))


def _note(held: Held[Any]) -> tuple[int, Sequence[Any]]:
    return len(held.pieces), held.notes


def _joined(function: Callable[[T], Any], empty: Any, held: Held[T]) -> Any:
    import pandas as pd

    return pd.concat(_each(function, held) or [empty])
