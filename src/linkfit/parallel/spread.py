"""Pieces of data that can be swept, wherever they are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Generic, NoReturn, TypeAlias, TypeVar, cast

import numpy as np

from linkfit.errors import LinkfitError
from linkfit.parallel.threads import fold, map_all, map_in_rounds, ordered_map

T = TypeVar("T")
U = TypeVar("U")
R = TypeVar("R")


@dataclass(frozen=True, slots=True)
class Lazy(Generic[T]):
    """A piece that is read or made again each time that it is needed."""

    make: Callable[[], T]


Part: TypeAlias = Lazy[T] | T


def load(part: Part[T]) -> T:
    """A piece itself."""
    return part.make() if isinstance(part, Lazy) else part


def apply(function: Callable[[T], R], part: Part[T]) -> R:
    """A function of a piece."""
    return function(load(part))


def changed(change: Callable[[T], U], part: Part[T]) -> Part[U]:
    """A piece after a change, made at once if it is held and otherwise when it is needed."""
    return Lazy(partial(apply, change, part)) if isinstance(part, Lazy) else change(part)


def add(one: Any, other: Any) -> Any:
    """Add summaries. Tuples are added member by member, and None is nothing."""
    if one is None or other is None:
        return other if one is None else one
    return tuple(map(add, one, other)) if isinstance(one, tuple) else one + other


class Spread(ABC, Generic[T]):
    """Pieces in a fixed order. Results are merged in that order, so the way of running changes no bit of them."""

    latency = 40_000
    """The nanoseconds that a sweep takes however little there is to do."""

    @property
    def only(self) -> T | None:
        """The piece, if there is just one and it is at hand."""
        return None

    @abstractmethod
    def each(self, function: Callable[[T], R]) -> Iterator[R]:
        """A function of each piece."""

    def each_in_rounds(self, function: Callable[[T], R]) -> Iterator[R]:
        """As `each`, for a user's loop: this process does no work ahead while the loop's body runs."""
        return self.each(function)

    def sum(self, function: Callable[[T], R]) -> R:
        """The sum of a summary of each piece."""
        total: R = reduce(add, self.each(function), None)
        return total

    def view(self, change: Callable[[T], U]) -> "Spread[U]":
        """The pieces as seen through a change that is made anew in each sweep."""
        return _View(self, change) if (only := self.only) is None else Local([change(only)])


class Stored(Spread[T]):
    """Pieces from which others can be made and kept."""

    @abstractmethod
    def __len__(self) -> int:
        """About how many pieces there are."""

    @abstractmethod
    def first(self, function: Callable[[T], R]) -> R:
        """A function of the first piece."""

    @abstractmethod
    def expand(self, function: Callable[[Part[T]], tuple[Sequence[Part[U]], R]]) -> "tuple[Stored[U], list[R]]":
        """Replace each piece by any number of others, and gather a note on each."""

    @abstractmethod
    def sum_by_place(self, function: "Callable[[Local[T]], R]") -> R:
        """The sum of a function of each group of pieces that are held together, called where they are."""

    def map(self, change: Callable[[T], U]) -> "Stored[U]":
        """The pieces after a change."""
        return self.expand(lambda part: ([changed(change, part)], None))[0]


@dataclass(frozen=True, slots=True)
class Local(Stored[T]):
    """Pieces in this process's reach, swept on its threads."""

    parts: Sequence[Part[T]]

    @property
    def only(self) -> T | None:
        """The piece, if there is just one and it is at hand."""
        return part if len(self.parts) == 1 and not isinstance(part := self.parts[0], Lazy) else None

    def __len__(self) -> int:
        return len(self.parts)

    def each(self, function: Callable[[T], R]) -> Iterator[R]:
        """A function of each piece."""
        return ordered_map(partial(apply, function), self.parts)

    def each_in_rounds(self, function: Callable[[T], R]) -> Iterator[R]:
        """A function of each piece, with no work ahead."""
        return map_in_rounds(partial(apply, function), self.parts)

    def sum(self, function: Callable[[T], R]) -> R:
        """The sum of a summary of each piece."""
        if len(self.parts) == 1:
            with np.errstate(all="ignore"):
                return apply(function, self.parts[0])
        return cast(R, fold(partial(apply, function), self.parts, add, None))

    def first(self, function: Callable[[T], R]) -> R:
        """A function of the first piece."""
        return apply(function, self.parts[0])

    def expand(self, function: Callable[[Part[T]], tuple[Sequence[Part[U]], R]]) -> "tuple[Local[U], list[R]]":
        """Replace each piece by any number of others, and gather a note on each."""
        return gathered(map_all(function, self.parts))

    def sum_by_place(self, function: "Callable[[Local[T]], R]") -> R:
        """A function of all the pieces."""
        return function(self)

    def every(self, step: int) -> "Local[T]":
        """One piece in every `step`."""
        return Local(self.parts[step // 2 :: step])


def gathered(results: Iterable[tuple[Sequence[Part[U]], R]]) -> tuple[Local[U], list[R]]:
    """The pieces and the notes that an expansion gave."""
    parts: list[Part[U]] = []
    notes = []
    for pieces, note in results:
        parts += pieces
        notes.append(note)
    return Local(parts), notes


@dataclass(frozen=True, slots=True)
class Streamed(Spread[T]):
    """Pieces that can be had only by reading a source from its start."""

    read: Callable[[], Iterator[T]]

    def each(self, function: Callable[[T], R]) -> Iterator[R]:
        """A function of each piece, which threads work out while the next ones are read."""
        return ordered_map(function, self.read())

    def each_in_rounds(self, function: Callable[[T], R]) -> Iterator[R]:
        """A function of each piece, with no work ahead."""
        return map_in_rounds(function, self.read())

    def expand(self, function: Callable[[Part[T]], tuple[Sequence[Part[U]], R]]) -> tuple[Local[U], list[R]]:
        """Replace each piece by any number of others, and gather a note on each."""
        return gathered(self.each(function))


@dataclass(frozen=True, slots=True)
class _View(Spread[U], Generic[T, U]):
    spread: Spread[T]
    change: Callable[[T], U]

    def each(self, function: Callable[[U], R]) -> Iterator[R]:
        return self.spread.each(partial(_after, self.change, function))

    def each_in_rounds(self, function: Callable[[U], R]) -> Iterator[R]:
        return self.spread.each_in_rounds(partial(_after, self.change, function))

    def sum(self, function: Callable[[U], R]) -> R:
        return self.spread.sum(partial(_after, self.change, function))


def _after(change: Callable[[T], U], function: Callable[[U], R], piece: T) -> R:
    return function(change(piece))


class NoRows(LinkfitError):
    """The rows of a fit are needed, and it no longer has them."""


def no_rows() -> NoReturn:
    """Refuse what needs rows that are gone."""
    raise NoRows(
        "This needs the rows, which a saved fit does not hold, nor a copy of a fit to streamed data. "
        "Use lk.load(path, data=...), or in place of a profile interval ask for Wald's."
    )


class Absent(Stored[Any]):
    """Stands for the pieces of a fit that was saved, or copied away from them."""

    def each(self, function: Callable[[Any], R]) -> Iterator[R]:
        """Refuse."""
        no_rows()

    def first(self, function: Callable[[Any], R]) -> R:
        """Refuse."""
        no_rows()

    def expand(self, function: Callable[[Any], tuple[Sequence[Part[U]], R]]) -> tuple[Stored[U], list[R]]:
        """Refuse."""
        no_rows()

    def sum_by_place(self, function: Callable[[Local[Any]], R]) -> R:
        """Refuse."""
        no_rows()

    def __len__(self) -> int:
        return 0
