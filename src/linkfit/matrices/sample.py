"""Choose the rows to fit: within the subset, complete, and of positive weight."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from linkfit import settings
from linkfit.arrays import Floats, Mask
from linkfit.data.columns import Column, Factor, Flags, Numbers
from linkfit.data.table import Table, Tables, join_tables
from linkfit.data.text import refuse_numbers_as_text
from linkfit.errors import DataError, LinkfitError, listing
from linkfit.formula.arithmetic import CONVERSIONS
from linkfit.formula.calls import bind, learns, takes_position
from linkfit.formula.evaluate import check_finite, evaluate, freeze, level_key, unconfirmed_names
from linkfit.formula.syntax import Call, Name, Node, Place, spell, title, walk
from linkfit.formula.values import describe
from linkfit.linalg.rows import block_rows
from linkfit.matrices.complete import Required
from linkfit.matrices.request import ROLES, Request, argument_node, array_name, open_tables
from linkfit.parallel.spread import Absent, Local, Part, Stored, Streamed, add, changed, load, no_rows
from linkfit.parallel.store import Store

_MOST_HELD_OF_A_STREAM = 200_000_000


@dataclass(frozen=True, slots=True)
class Sample:
    """The rows to fit, with their `weights`, `freq` and groupings attached.

    Attributes
    ----------
    parts, example
        The rows in one or more tables, and one of them.
    size, dropped, incomplete
        How many there are, how many were left out for a missing value, and the columns or terms that lacked one.
    home
        Where they are: in "memory", on "disk" or on a "cluster".
    settled
        Expressions that had to be learned before the rows were chosen, by their spelling.
    """

    parts: Stored[Table]
    example: Table
    size: int
    dropped: int = 0
    incomplete: tuple[str, ...] = ()
    home: str = "memory"
    settled: Mapping[str, Node] = field(default_factory=dict)

    @property
    def tables(self) -> Tables:
        """The rows, for learning from."""
        return Tables(self.parts, self.example, self.settled)

    @property
    def lacking(self) -> tuple[str, ...]:
        """What a request must have as `complete` for a smaller model to leave out the same rows."""
        return tuple(name for name in self.incomplete if name in self.example.columns or name in self.settled)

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
        return replace(self, parts=parts, example=_example(parts), size=sum(counts))

    def store(self, width: int, *, refitted: bool) -> Store:
        """A place for blocks made of these rows, which read so many columns. More are held if often `refitted`."""
        if self.home == "cluster":
            return Store(math.inf)
        if self.home == "disk":
            return Store(min(settings.memory() // 5, _MOST_HELD_OF_A_STREAM), spill=True)
        budget = max(12 * self.size * width + 64_000_000, settings.memory() // 5 if refitted else 0)
        return Store(min(budget, settings.chosen_memory() or math.inf))


def _where(keep: Callable[[Table], Mask], table: Table) -> Table:
    return table.where(keep(table))


def _example(parts: Stored[Table]) -> Table:
    """One row, in columns of their true kinds. A piece in which a column is wholly missing does not know its kind."""
    example = parts.first(_first_row)
    if any(map(example.has_missing, example.columns)):
        return _first_row(join_tables(list(parts.each(_first_values))))
    return example


def _first_row(table: Table) -> Table:
    return table.take(np.zeros(1, dtype=np.intp)).compact()


def _first_values(table: Table) -> Table:
    return table.take(np.unique([table[name].missing().argmin() for name in table.columns])).compact()


@dataclass(frozen=True)
class _Rules:
    """How to choose among the rows of one table. The expressions are frozen."""

    required: Required
    subset: Node | None = None
    attached: Mapping[str, Node] = field(default_factory=dict)

    def choose(self, table: Table) -> tuple[Table, Counter[str], tuple[str, ...]]:
        """The rows kept, how many pass each stage, and what some of them lack."""
        tally = Counter(read=len(table))
        if self.subset and len(table):
            verdict = evaluate(self.subset, table)
            if not isinstance(verdict, Flags):
                raise DataError(
                    f"subset= must be true or false in each row, as in 'age > 40'. {title(self.subset)} is not."
                )
            table = table.where(verdict.values == 1)
            tally["undecided"] = int(verdict.missing().sum())
        tally["subset"] = len(table)
        table, incomplete = self.required.complete(table)
        tally["complete"] = len(table)
        for role, node in self.attached.items():
            if len(table) and role in ROLES:
                amounts = _amounts(role, node, table)
                table = table.attach(**{role: amounts}).where(amounts > 0)
            elif len(table):
                table = table.attach(**{role: _group_keys(role, node, table)})
            tally[role] = len(table)
        return table, tally, incomplete


def select_sample(request: Request, nodes: Sequence[Node], labels: Sequence[Node] = ()) -> Sample:
    """Read what some expressions need and choose the rows. `labels` are expressions that may well be text."""
    labels = [*labels, *(node for text in request.complete if (node := argument_node("", text, request.source)))]
    arguments = request.arguments.items()
    roles = {role: node for role, value in arguments if (node := argument_node(role, value, request.source))}
    arrays = {array_name(role): value for role, value in arguments if isinstance(value, Column)}
    parts, outline = open_tables(request.source, [*labels, *nodes, *roles.values()], arrays)
    numeric = [*nodes, *(node for role, node in roles.items() if role in ROLES)]
    if isinstance(parts, Local):
        check_text(Tables(parts, outline), numeric)
    rules, settled = _learn_rules([*labels, *nodes], roles, Tables(parts, outline))
    subset = roles.pop("subset", None)
    kept, notes = parts.expand(partial(_choose, rules, Store(0, spill=True) if isinstance(parts, Streamed) else None))
    tally: Counter[str] = reduce(add, (tally for tally, _ in notes)) if notes else Counter()
    incomplete = tuple(name for name in rules.required.names if any(name in lacking for _, lacking in notes))
    _require_rows(tally, subset, incomplete, roles)
    incomplete += (f"({title(subset)})",) if subset and tally["undecided"] else ()
    size = min(tally[stage] for stage in ("complete", *roles))
    dropped = tally["subset"] - tally["complete"] + tally["undecided"]
    if isinstance(parts, Local):
        return Sample(kept, kept.first(lambda table: table.part(0, 1)), size, dropped, incomplete, settled=settled)
    home = "disk" if isinstance(parts, Streamed) else "cluster"
    sample = Sample(kept, _example(kept), size, dropped, incomplete, home, settled)
    check_text(sample.tables, numeric)
    return sample


def _learn_rules(nodes: Sequence[Node], roles: Mapping[str, Node], rows: Tables) -> tuple[_Rules, dict[str, Node]]:
    """Freeze what chooses among all rows, each part on the rows that the parts before it keep.

    What the terms learn on the way is returned too. Learned again from fewer rows, they might be missing in others.
    """
    settled = _settled_positions(nodes, rows)
    rows = Tables(rows.parts, rows.example, settled)
    weighing = {role: roles[role] for role in ("weights", "freq") if role in roles}
    required = Required.of([*nodes, *weighing.values()], rows.example)
    rules = _Rules(Required(required.columns))
    if not (roles or required.conditions):
        return rules, settled
    if subset := roles.get("subset"):
        own = _Rules(Required(Required.of([subset], rows.example).columns))
        rules = replace(rules, subset=_frozen(subset, rows, own))

    def with_conditions(rules: _Rules, conditions: Mapping[str, Node]) -> _Rules:
        settled.update({text: _frozen(node, rows, rules) for text, node in conditions.items()})
        return replace(rules, required=Required(required.columns, {text: settled[text] for text in conditions}))

    rules = with_conditions(rules, Required.of(weighing.values(), rows.example).conditions)
    rules = replace(rules, attached={role: _frozen(node, rows, rules) for role, node in weighing.items()})
    rules = with_conditions(rules, required.conditions)
    groupings = {role: _frozen(node, rows, rules) for role, node in roles.items() if role not in ROLES}
    return replace(rules, attached={**rules.attached, **groupings}), settled


def _settled_positions(nodes: Iterable[Node], rows: Tables) -> dict[str, Node]:
    """A reference level by position, turned into a label. As in R, the levels of all rows count, used or not."""
    calls = [part for node in nodes if not isinstance(node, Name) for part in walk(node) if takes_position(part)]
    return {
        spell(call): replace(frozen, arguments=(x,), frozen=False)
        for call in calls
        if isinstance(call, Call) and not call.frozen and not _learns(x := bind(call)["x"])
        if isinstance(frozen := freeze(call, rows), Call)
    }


def _learns(node: Node) -> bool:
    return any(isinstance(part, Call) and learns(part) for part in walk(node))


def _frozen(node: Node, tables: Tables, rules: _Rules) -> Node:
    """An expression with what it learns from the rows that some rules keep."""
    if _learns(node):
        tables = replace(tables, parts=tables.parts.view(lambda table: rules.choose(table)[0]))
    return freeze(node, tables)


def _choose(
    rules: _Rules, spill: Store | None, part: Part[Table]
) -> tuple[list[Part[Table]], tuple[Counter[str], tuple[str, ...]]]:
    table, tally, incomplete = rules.choose(load(part))
    if spill is None:
        return [table] if len(table) else [], (tally, incomplete)
    step = block_rows(len(table.columns))
    kept = [spill.keep(table.part(start, start + step).compact(), 1) for start in range(0, len(table), step)]
    return kept, (tally, incomplete)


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
    if not text:
        return
    unconfirmed = dict.fromkeys(name for node in nodes for name in unconfirmed_names(node, CONVERSIONS))
    names = [name for name in unconfirmed if name in text]
    digests = tables.digests([level_key(Name(name, Place(name, 0, 0))) for name in names])
    for name, table in zip(names, digests, strict=True):
        if isinstance(column := table[name], Factor):
            refuse_numbers_as_text(name, column, table.labels, table.freq)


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
            f"freq= counts rows, but is {values[row]:g} in row {table.label(row)}. Round it, or use a model's weights=."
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
