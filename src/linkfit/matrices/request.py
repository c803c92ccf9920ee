"""What the user asked to fit, and the columns that it names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from linkfit.data.columns import Column, Numbers
from linkfit.data.convert import from_pandas
from linkfit.data.dask import Distributed
from linkfit.data.source import Batched, Source, fold_name, match_names, must_stream
from linkfit.data.table import Table, read_batches
from linkfit.errors import DataError, suggestion
from linkfit.formula.calls import CONSTANTS
from linkfit.formula.parser import parse_expression, parse_formula
from linkfit.formula.syntax import Call, Chain, Name, Node, Place, children, names_in
from linkfit.formula.terms import Formula, expand, is_random, is_strata
from linkfit.parallel.cluster import Cluster
from linkfit.parallel.spread import Local, Streamed

ROLES = ("weights", "freq", "subset")


class Unheld(Enum):
    """Stands for a value for each row, in a record that holds no rows."""

    ARRAY = "an array"


PerRow = str | Column | Unheld | None
"""A column's name, an expression, or a value for each row."""


def without_values(argument: PerRow) -> str | Unheld | None:
    """An argument as a record without rows has it."""
    return Unheld.ARRAY if isinstance(argument, Column) else argument


class Arguments(NamedTuple):
    """A `Request` without its data."""

    formula: str
    weights: str | Unheld | None
    freq: str | Unheld | None
    subset: str | Unheld | None
    event: object
    complete: tuple[str, ...]
    coding: tuple[tuple[str, float, float], ...]

    def on(self, source: Source) -> "Request":
        """The request for some data."""
        return Request(
            self.formula, source, self.weights, self.freq, self.subset, self.event, self.complete, self.coding
        )


@dataclass(frozen=True, slots=True)
class Request:
    """A formula, a snapshot of the data, and the arguments that choose and weigh its rows.

    Attributes
    ----------
    event
        The user's choice among the response's levels, such as a binomial event or a multinomial baseline.
    complete
        Further columns or expressions that must not be missing, so that the rows are those of a larger model.
    coding
        Columns that enter in coded units, each with the values that are coded -1 and +1.
    groupings
        The clusters and strata of a robust covariance, or the folds of a lasso, each under the name of its argument.
    """

    formula: str
    source: Source
    weights: PerRow = None
    freq: PerRow = None
    subset: PerRow = None
    event: object = None
    complete: tuple[str, ...] = ()
    coding: tuple[tuple[str, float, float], ...] = ()
    groupings: tuple[tuple[str, PerRow], ...] = ()

    @property
    def described(self) -> Arguments:
        """What was asked for."""
        weights, freq, subset = map(without_values, (self.weights, self.freq, self.subset))
        return Arguments(self.formula, weights, freq, subset, self.event, self.complete, self.coding)

    @property
    def arguments(self) -> dict[str, PerRow]:
        """Whatever has a value for each row, by its role."""
        return {role: getattr(self, role) for role in ROLES} | dict(self.groupings)

    def node(self, role: str) -> Node | None:
        """The expression for one of the `arguments`."""
        return argument_node(role, self.arguments[role], self.source)


def argument_node(role: str, value: PerRow, source: Source) -> Node | None:
    """The expression that an argument stands for. An array goes by a name that no column has."""
    if value is None:
        return None
    if not isinstance(value, str):
        return Name(array_name(role), Place(role, 0, len(role)))
    return Name(value, Place(value, 0, len(value))) if match_names([value], source.names) else parse_expression(value)


def array_name(role: str) -> str:
    """The name under which an array given for an argument stands among the columns."""
    return f"{role}="


def per_row(role: str, value: object, source: Source) -> PerRow:
    """Take a snapshot of an argument. A Series goes by its labels, and any other array by position."""
    if value is None or isinstance(value, str | Column):
        return value
    if (
        isinstance(value, list | tuple)
        and 0 < len(value) < 4
        and all(type(v) is str and v in source.names for v in value)
    ):
        raise DataError(f"{role}= takes one column, not a list of names. Name one, or combine them in a new column.")
    labels = source.labels
    if not isinstance(value, pd.Series):
        if np.asarray(value, dtype=object if isinstance(value, list) else None).ndim != 1:
            raise DataError(f"{role}= takes a column name, an expression, or one value for each row.")
        value = pd.Series(value if isinstance(value, list) else np.array(value))
    elif len(value) == len(labels) and not value.index.equals(labels):
        if not (value.index.is_unique and labels.is_unique and labels.isin(value.index).all()):
            raise DataError(
                f"{role}= is a Series whose labels are not the data's. Pass its .to_numpy() to go by position."
            )
        value = value.reindex(labels)
    if len(value) != len(labels):
        raise DataError(f"{role}= has {len(value):,} values, and the data {len(labels):,} rows. Give one for each row.")
    return from_pandas(role, value.copy())


def resolve_formula(request: Request, apart: Sequence[str] = ()) -> Formula:
    """Expand the formula. `.` is the columns but those `apart` and the response, `freq`, `folds` and groups."""
    parsed = parse_formula(request.formula)
    names = request.source.names
    mentioned = [name for name in parsed.names if name.name != "."]
    matched = find_columns(mentioned, names)
    if len(mentioned) == len(parsed.names):
        return expand(request.formula)
    counting = [request.node(role) for role in ("freq", "folds") if role in request.arguments]
    groupings = [
        each.operands[1] if is_random(each) else each
        for each in _added_terms(parsed.right)
        if is_random(each) or is_strata(each)
    ]
    taken = [name.name for node in (parsed.left, *counting, *groupings) if node for name in names_in(node)]
    excluded = set(match_names([*taken, *apart], names).values())
    spelling = {column: name for name, column in matched.items()}
    return expand(request.formula, tuple(spelling.get(name, name) for name in names if name not in excluded))


def _added_terms(node: Node) -> list[Node]:
    """The terms of a sum, out of their brackets."""
    if isinstance(node, Call) and node.function == "(":
        return _added_terms(node.arguments[0])
    is_sum = isinstance(node, Chain) and node.operators[0] in ("+", "-")
    return [term for each in children(node) for term in _added_terms(each)] if is_sum else [node]


def find_columns(wanted: Iterable[Name], names: Sequence[str]) -> dict[str, str]:
    """Match names to columns, pointing at the first that has none. Constants such as `pi` need none."""
    wanted = list(wanted)
    matched = match_names([name.name for name in wanted if name.name not in CONSTANTS or name.name in names], names)
    for name in wanted:
        if name.name in matched:
            continue
        if name.name in CONSTANTS and (name.exact or fold_name(name.name) not in map(fold_name, names)):
            continue
        if name.name in CONSTANTS:
            raise name.place.error(
                f"{name.name!r} could be a constant or a column. Write TRUE, FALSE or the exact name."
            )
        raise name.place.error(f"The data has no column {name.name!r}. {suggestion(name.name, names)}")
    return matched


def read_table(source: Source, nodes: Iterable[Node], arrays: Mapping[str, Column]) -> Table:
    """Decode the columns that some expressions read, under the names that they use."""
    return _whole(source, _wanted(source, nodes, arrays), arrays)


def open_tables(
    source: Source, nodes: Iterable[Node], arrays: Mapping[str, Column]
) -> tuple[Local[Table] | Streamed[Table] | Cluster[Table], Table]:
    """The same columns in as many tables as their size demands, and a table that has at least their names."""
    wanted = _wanted(source, nodes, arrays)
    if not isinstance(source, Distributed) and (arrays or not must_stream(source, len(wanted))):
        return Local([table := _whole(source, wanted, arrays)]), table
    outline = Table(dict.fromkeys(wanted, Numbers(np.empty(0))), pd.RangeIndex(0), range(0))
    if isinstance(source, Distributed):
        return source.tables(wanted), outline
    return Streamed(partial(read_batches, cast(Batched, source), wanted)), outline


def _wanted(source: Source, nodes: Iterable[Node], arrays: Mapping[str, Column]) -> dict[str, str]:
    return find_columns([name for node in nodes for name in names_in(node) if name.name not in arrays], source.names)


def _whole(source: Source, wanted: Mapping[str, str], arrays: Mapping[str, Column]) -> Table:
    distinct = list(dict.fromkeys(wanted.values()))
    fetched = dict(zip(distinct, source.fetch(distinct), strict=True))
    labels = source.labels
    return Table({name: fetched[column] for name, column in wanted.items()} | dict(arrays), labels, range(len(labels)))
