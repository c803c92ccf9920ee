"""Choose the rows to fit: within the subset, complete, and of positive weight."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linkfit import settings
from linkfit.arrays import Floats, Mask
from linkfit.data.columns import Column, Factor, Flags, Numbers
from linkfit.data.table import Table, Tables
from linkfit.data.text import refuse_numbers_as_text
from linkfit.design.request import ROLES, Request, array_name, open_tables
from linkfit.engine.rows import block_rows
from linkfit.errors import DataError, LinkfitError, listing
from linkfit.formula.evaluate import check_finite, evaluate, freeze, level_key, unconfirmed_names
from linkfit.formula.syntax import Name, Node, Place, names_in, title
from linkfit.formula.values import describe
from linkfit.sweeps.spread import Absent, Local, Part, Stored, Streamed, changed, load, no_rows
from linkfit.sweeps.store import Store
from linkfit.sweeps.threads import ordered_map

_THREADED_CELLS = 2_000_000
_MOST_HELD_OF_A_STREAM = 200_000_000


@dataclass(frozen=True, slots=True)
class Sample:
    """The rows to fit, with their `weights`, `freq` and groupings attached.

    Attributes
    ----------
    parts, example
        The rows in one or more tables, and one of them.
    size, dropped, incomplete
        How many there are, how many were left out for a missing value, and the columns that lacked one.
    home
        Where they are: in "memory", on "disk" or on a "cluster".
    """

    parts: Stored[Table]
    example: Table
    size: int
    dropped: int = 0
    incomplete: tuple[str, ...] = ()
    home: str = "memory"

    @property
    def tables(self) -> Tables:
        """The rows, for learning from."""
        return Tables(self.parts, self.example)

    @property
    def in_memory(self) -> bool:
        """Whether all rows are at hand as one table."""
        return self.parts.only is not None and self.home == "memory"

    @property
    def table(self) -> Table:
        """All rows, for what cannot be done in sweeps."""
        if isinstance(self.parts, Absent):
            no_rows()
        if not self.in_memory:
            raise LinkfitError(
                f"This needs all {self.size:,} rows in memory at once, and they are on {self.home}. "
                "Fit a sample of them, or allow more memory with lk.options(memory=...)."
            )
        return self.parts.first(lambda table: table)

    @property
    def freq(self) -> Floats | None:
        """How often each row of `table` occurred, unless that is once."""
        return self.table.freq

    @property
    def weights(self) -> Floats | None:
        """The prior weight of each row of `table`, unless that is 1."""
        return self.table.attached.get("weights")

    def where(self, keep: Callable[[Table], Mask], reason: str) -> "Sample":
        """Leave out some rows. `reason` completes the sentence for when that is all of them."""

        def narrowed(part: Part[Table]) -> tuple[list[Part[Table]], int]:
            count = int(keep(load(part)).sum())
            return [changed(partial(_where, keep), part)] if count else [], count

        parts, counts = self.parts.expand(narrowed)
        if not sum(counts):
            raise DataError(f"No rows are left to fit: {reason}.")
        return replace(self, parts=parts, example=parts.first(_example), size=sum(counts))

    def store(self, width: int) -> Store:
        """A place for blocks made of these rows, which read so many columns."""
        if self.home == "memory":
            return Store(min(12 * self.size * width + 64_000_000, settings.chosen_memory() or math.inf))
        return (
            Store(min(settings.memory() // 5, _MOST_HELD_OF_A_STREAM), spill=True)
            if self.home == "disk"
            else Store(math.inf)
        )


def _where(keep: Callable[[Table], Mask], table: Table) -> Table:
    return table.where(keep(table))


def _example(table: Table) -> Table:
    return table.take(np.zeros(1, dtype=np.intp)).compact()


@dataclass(frozen=True)
class _Rules:
    """How to choose among the rows of one table. The expressions are frozen."""

    required: Sequence[str]
    subset: Node | None = None
    attached: Mapping[str, Node] | None = None

    def choose(self, table: Table) -> tuple[Table, Counter[str], tuple[str, ...]]:
        """The rows kept, how many pass each stage, and the columns that lack a value."""
        tally = Counter(read=len(table))
        if self.subset and len(table):
            verdict = evaluate(self.subset, table)
            if not isinstance(verdict, Flags):
                raise DataError(
                    f"subset= must be true or false in each row, as in 'age > 40'. {title(self.subset)} is not."
                )
            table, tally["undecided"] = table.where(verdict.values == 1), int(verdict.missing().sum())
        tally["subset"] = len(table)
        table, incomplete = complete_rows(table, self.required)
        tally["complete"] = len(table)
        for role, node in (self.attached or {}).items():
            if len(table) and role in ROLES:
                amounts = _amounts(role, node, table)
                table = table.attach(**{role: amounts}).where(amounts > 0)
            elif len(table):
                table = table.attach(**{role: _group_keys(role, node, table)})
            tally[role] = len(table)
        return table, tally, incomplete


def select_sample(request: Request, nodes: Sequence[Node], labels: Sequence[Node] = ()) -> Sample:
    """Read what some expressions need and choose the rows. `labels` are expressions that may well be text."""
    labels = [*labels, *(Name(name, Place(name, 0, len(name))) for name in request.complete)]
    roles = {role: node for role in request.arguments if (node := request.node(role))}
    arrays = {array_name(role): value for role, value in request.arguments.items() if isinstance(value, Column)}
    parts, outline = open_tables(request.source, [*labels, *nodes, *roles.values()], arrays)
    numeric = [*nodes, *(node for role, node in roles.items() if role in ROLES)]
    if isinstance(parts, Local):
        check_text(Tables(parts, outline), numeric)
    weighing = [roles[role] for role in ("weights", "freq") if role in roles]
    rules = _Rules(_columns([*labels, *nodes, *weighing], outline))
    if subset := roles.pop("subset", None):
        rules = replace(rules, subset=_frozen(subset, Tables(parts, outline), _Rules(_columns([subset], outline))))
    rules = replace(
        rules, attached={role: _frozen(node, Tables(parts, outline), rules) for role, node in roles.items()}
    )
    kept, notes = parts.expand(partial(_choose, rules, Store(0, spill=True) if isinstance(parts, Streamed) else None))
    tally: Counter[str] = sum((tally for tally, _ in notes), Counter())
    incomplete = tuple(name for name in rules.required if any(name in lacking for _, lacking in notes))
    _require_rows(tally, subset, incomplete, roles)
    incomplete += (f"({title(subset)})",) if subset and tally["undecided"] else ()
    size, dropped = (
        min(tally[stage] for stage in ("complete", *roles)),
        tally["subset"] - tally["complete"] + tally["undecided"],
    )
    if isinstance(parts, Local):
        return Sample(kept, kept.first(lambda table: table.part(0, 1)), size, dropped, incomplete)
    sample = Sample(
        kept, kept.first(_example), size, dropped, incomplete, "disk" if isinstance(parts, Streamed) else "cluster"
    )
    check_text(sample.tables, numeric)
    return sample


def _columns(nodes: Iterable[Node], table: Table) -> list[str]:
    return list({name.name: None for node in nodes for name in names_in(node) if name.name in table.columns})


def _frozen(node: Node, tables: Tables, rules: _Rules) -> Node:
    """An expression with what it learns from the rows that some rules keep."""
    if isinstance(node, Name) and node.name in tables.example.columns:
        return node
    return freeze(node, replace(tables, parts=tables.parts.view(lambda table: rules.choose(table)[0])))


def _choose(
    rules: _Rules, spill: Store | None, part: Part[Table]
) -> tuple[list[Part[Table]], tuple[Counter[str], tuple[str, ...]]]:
    table, tally, incomplete = rules.choose(load(part))
    if spill is None:
        return [table] if len(table) else [], (tally, incomplete)
    step = block_rows(len(table.columns))
    return [spill.keep(table.part(start, start + step).compact(), 1) for start in range(0, len(table), step)], (
        tally,
        incomplete,
    )


def _require_rows(tally: Counter[str], subset: Node | None, incomplete: Sequence[str], roles: Iterable[str]) -> None:
    if not tally["read"]:
        raise DataError("The data has no rows. Check that the table or file is not empty.")
    if subset and not tally["subset"]:
        raise DataError(f"No rows are left to fit: none meets the subset {title(subset)}. Check its values.")
    if not tally["complete"]:
        raise DataError(
            f"No rows are left to fit: each lacks a value of {listing(incomplete)}. Leave the emptiest column out."
        )
    for role in roles:
        if not tally[role]:
            raise DataError(f"No rows are left to fit: every {'weight' if role == 'weights' else 'frequency'} is zero.")


def check_text(tables: Tables, nodes: Iterable[Node]) -> None:
    """Refuse text that looks like spoiled numbers, unless the expressions say that it holds labels."""
    text = {name for name, column in tables.example.columns.items() if isinstance(column, Factor) and column.is_text}
    names = (
        [name for name in dict.fromkeys(name for node in nodes for name in unconfirmed_names(node)) if name in text]
        if text
        else []
    )
    for name, table in zip(
        names, tables.digests([level_key(Name(name, Place(name, 0, 0))) for name in names]), strict=True
    ):
        if isinstance(column := table[name], Factor):
            refuse_numbers_as_text(name, column, table.labels, table.freq)


def complete_rows(table: Table, names: Sequence[str]) -> tuple[Table, tuple[str, ...]]:
    """The rows that have a value in all of some columns, and the columns that lack one somewhere."""
    scan = ordered_map if len(table) * len(names) > _THREADED_CELLS else map
    suspects = [name for name, lacks in zip(names, scan(table.has_missing, names), strict=True) if lacks]
    if not suspects:
        return table, ()
    keep, incomplete = np.ones(len(table), dtype=bool), []
    for name in suspects:
        if (missing := table[name].missing()).any():
            keep &= ~missing
            incomplete.append(name)
    return table.where(keep), tuple(incomplete)


def _amounts(role: str, node: Node, table: Table) -> Floats:
    column = evaluate(node, table)
    if not isinstance(column, Numbers):
        raise DataError(f"{role}= needs a number for each row, but {title(node)} is {describe(column)}.")
    values = column.floats()
    check_finite(values, node, table)
    row = int(values.argmin())
    if values[row] < 0:
        raise DataError(f"{role}= is negative in row {table.label(row)} ({values[row]:g}). Use 0 to leave a row out.")
    if role == "freq" and (fractional := values != np.rint(values)).any():
        row = int(fractional.argmax())
        raise DataError(
            f"freq= counts rows, but is {values[row]:g} in row {table.label(row)}. For other weights, use weights=."
        )
    return values


def _group_keys(role: str, node: Node, table: Table) -> NDArray[np.uint64]:
    """A hash of each row's group, which is the same in every table."""
    column = evaluate(node, table)
    if not isinstance(column, Numbers | Factor):
        raise DataError(f"{role}= needs a value for each row, but {title(node)} is {describe(column)}.")
    if (missing := column.missing()).any():
        raise DataError(
            f"{role}= has no value in row {table.label(int(missing.argmax()))}. Fill it in, or refit without it."
        )
    if isinstance(column, Factor):
        return pd.util.hash_array(np.array(column.levels, dtype=object), categorize=False)[column.codes]
    # Whole numbers may come as integers in one table and as floats in the next.
    whole = column.values.astype(np.int64)
    return np.where(whole == column.values, pd.util.hash_array(whole), ~pd.util.hash_array(column.floats()))
