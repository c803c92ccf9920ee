"""Count each column's distinct values in each group, in one sweep. Every statistic follows exactly from those."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.data.columns import Column, Dates, Factor, Numbers, concatenate
from linkfit.data.order import natural_order
from linkfit.data.table import Table
from linkfit.errors import DataError
from linkfit.formula.syntax import Call, Name, Place
from linkfit.formula.values import categorical
from linkfit.matrices.request import Request
from linkfit.matrices.sample import Sample, select_sample
from linkfit.parallel.threads import map_all

MOST_GROUPS = 50
MOST_VALUES = 2_000_000
"""For a column in a group, if the rows come in pieces."""


@dataclass(frozen=True)
class ValueCounts:
    """Distinct values, perhaps with a missing one, and for each its total weight and its number of rows."""

    values: Column
    weights: Floats
    rows: Floats

    @classmethod
    def of(cls, column: Column, weights: Floats | None, rows: Floats | None) -> "ValueCounts":
        """Count values, each with a weight and a number of rows unless those are 1."""
        values: Column
        if isinstance(column, Factor):
            values = replace(column, codes=np.arange(-1, len(column.levels)))
            which, size = column.codes + np.intp(1), len(values.codes)
        elif weights is None and rows is None:
            # Sorting values is several times quicker than finding their order.
            distinct, counts = np.unique(column.values, return_counts=True)
            return cls(replace(column, values=distinct), counts.astype(np.float64), counts.astype(np.float64))
        else:
            distinct, which = np.unique(column.values, return_inverse=True)
            values, size = replace(column, values=distinct), len(distinct)
        return cls(values, *(np.bincount(which, each, size).astype(np.float64) for each in (weights, rows)))

    @classmethod
    def merged(cls, tallies: Sequence["ValueCounts"]) -> "ValueCounts":
        """The tally of all their rows."""
        if len(tallies) == 1:
            return tallies[0]
        weights = np.concatenate([each.weights for each in tallies])
        rows = np.concatenate([each.rows for each in tallies])
        return cls.of(concatenate([each.values for each in tallies]), weights, rows)

    @property
    def unknown(self) -> float:
        """The weight of the rows without a value."""
        return float(self.weights[self.values.missing()].sum())

    def known(self) -> "ValueCounts":
        """The values that some row has."""
        kept = ~self.values.missing() & (self.rows > 0)
        return ValueCounts(self.values.take(kept), self.weights[kept], self.rows[kept])


@dataclass(frozen=True)
class Census:
    """The rows to describe.

    Attributes
    ----------
    groups, sizes, rows
        The groups' names, their total weights and their numbers of rows.
    columns
        Each column's tally in each group.
    ungrouped, dropped
        How many rows were left out for want of a group, and of a weight or a verdict of the subset.
    """

    groups: list[str]
    sizes: list[float]
    rows: list[float]
    columns: Mapping[str, list[ValueCounts]]
    ungrouped: float
    dropped: int


@dataclass(frozen=True)
class _Pile:
    """A column's tallies from several pieces, which are merged whenever they have doubled."""

    name: str
    tallies: tuple[ValueCounts, ...]

    def __add__(self, other: "_Pile") -> "_Pile":
        first, *later = both = self.tallies + other.tallies
        if sum(len(each.rows) for each in later) < len(first.rows):
            return _Pile(self.name, both)
        merged = ValueCounts.merged(both)
        if len(merged.rows) > MOST_VALUES:
            raise DataError(
                f"{self.name} has over {MOST_VALUES:,} distinct values, too many to describe while the rows are not in "
                "memory. Round it, leave it out with include=, or allow more memory with lk.options(memory=...)."
            )
        return _Pile(self.name, (merged,))


@dataclass(frozen=True)
class _Groups:
    """For each group's name, a pile for each column."""

    piles: Mapping[str, tuple[_Pile, ...]]

    def __add__(self, other: "_Groups") -> "_Groups":
        piles = dict(self.piles)
        for name, own in other.piles.items():
            piles[name] = tuple(a + b for a, b in zip(piles[name], own, strict=True)) if name in piles else own
        return _Groups(piles)


def take_census(request: Request, names: Sequence[str], by: str | None) -> Census:
    """Tally some columns in the groups of another, among the rows that a request chooses."""
    sample = _sample(request, [*names, *([] if by is None else [by])])
    groups, keys = sample.parts.sum(partial(_tally_groups, names, by))
    found = ValueCounts.merged(keys.tallies)
    known = found.known()
    factor = categorical(known.values)
    levels = [factor.levels[code] for code in factor.codes]
    if not levels:
        raise DataError(f"{by} has no value in any row, so it makes no groups. Choose another column for by=.")
    _check_groups(by, len(levels))
    order = natural_order(levels)
    shown = [levels[at] for at in order]
    columns = {name: [ValueCounts.merged(groups.piles[g][at].tallies) for g in shown] for at, name in enumerate(names)}
    ungrouped = float(found.rows.sum() - known.rows.sum())
    return Census(shown, known.weights[order].tolist(), known.rows[order].tolist(), columns, ungrouped, sample.dropped)


def has_levels(column: Column) -> bool:
    """Whether a column's values can be spelled as levels, which dates and vast or infinite numbers cannot."""
    if isinstance(column, Factor):
        return True
    return not isinstance(column, Dates) and not (
        column.values.dtype.kind == "f" and (abs(column.values) > 2**53).any()
    )


def require_levels(name: str, column: Column) -> None:
    """Refuse to list or group by any other column."""
    if not has_levels(column):
        held = "dates" if isinstance(column, Dates) else "vast or infinite numbers"
        raise DataError(f"{name} holds {held}, which make no levels. Convert it to text, or cut it into bands.")


def _sample(request: Request, names: Sequence[str]) -> Sample:
    # Inside is.na(), a column is read, but no row is left out for lacking it.
    nodes = [Call("is.na", (Name(name, place := Place(name, 0, len(name))),), (), place) for name in names]
    return select_sample(request, [], nodes)


def _tally_groups(names: Sequence[str], by: str | None, table: Table) -> tuple[_Groups, _Pile]:
    key = Numbers(np.zeros(len(table), np.int8)) if by is None else table[by]
    freq, weights = table.freq, table.attached.get("weights")
    if freq is not None:
        weights = freq if weights is None else weights * freq
    keys = ValueCounts.of(key, weights, freq)
    require_levels(by or "", keys.values)
    _check_groups(by, len(keys.known().rows))
    factor = categorical(key)
    members = {factor.levels[code]: np.flatnonzero(factor.codes == code) for code in np.flatnonzero(factor.counts())}

    def in_groups(name: str) -> list[_Pile]:
        column = table[name]
        return [
            _Pile(name, (ValueCounts.of(column.take(rows), _at(weights, rows), _at(freq, rows)),))
            for rows in members.values()
        ]

    piles = zip(*map_all(in_groups, names), strict=True)
    return _Groups(dict(zip(members, piles, strict=True))), _Pile(by or "", (keys,))


def _at(values: Floats | None, rows: Ints) -> Floats | None:
    return None if values is None else values[rows]


def _check_groups(by: str | None, count: int) -> None:
    if count > MOST_GROUPS:
        raise DataError(f"{by} makes over {MOST_GROUPS} groups, each a column of the table. Cut it into bands first.")
