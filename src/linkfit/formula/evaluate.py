"""Evaluate an expression on a table, and freeze what it learns from the rows."""

import keyword
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Mask
from linkfit.data.columns import Column, Dates, Factor, Numbers
from linkfit.data.convert import date_advice, iso_days
from linkfit.data.table import Key, Table, Tables
from linkfit.errors import DataError
from linkfit.formula.calls import CONSTANTS, LABEL_FUNCTIONS, bind, function_of, learns, role
from linkfit.formula.missing import sources_of_missing
from linkfit.formula.operators import COMPARISONS, operate
from linkfit.formula.syntax import (
    DATE,
    Call,
    Chain,
    Constant,
    Name,
    Node,
    children,
    is_na,
    names_in,
    spell,
    title,
    walk,
    with_children,
)
from linkfit.formula.values import Misuse, Value, categorical
from linkfit.parallel.values import Values

T = TypeVar("T")


def evaluate(node: Node, table: Table) -> Value:
    """The value of a frozen expression. Each row's value depends on that row alone."""
    if isinstance(node, Name):
        return table[node.name]
    if isinstance(node, Constant):
        return node.value
    if isinstance(node, Call):
        positional, named = arguments_of(node, table)
        return _guarded(node, role(node), function_of(node).apply, *positional, **named)
    value = evaluate(node.operands[0], table)
    for operator, operand in zip(node.operators, node.operands[1:], strict=True):
        value = _guarded(node, f"'{operator}'", operate, operator, value, evaluate(operand, table))
    return value


def missing_rows(node: Node, table: Table) -> Mask:
    """Where a frozen expression is NA. One that is undefined for values that are present, as `log(-1)`, is not."""
    missing = np.zeros(len(table), dtype=bool)
    for source in sources_of_missing([node]):
        if isinstance(source, Constant):
            missing[:] = True
        elif isinstance(source, Name):
            missing |= table[source.name].missing()
        elif isinstance(source, Call) and source.function == "ifelse":
            bound = bind(source)
            test = _argument(source, "test", bound["test"], table)
            missing |= (np.abs(test) > 0) & missing_rows(bound["yes"], table)
            missing |= (test == 0) & missing_rows(bound["no"], table)
        elif isinstance(value := evaluate(source, table), Column):
            missing |= value.missing() & np.any([missing_rows(part, table) for part in children(source)], axis=0)
    return missing


def freeze(node: Node, rows: Tables | Table) -> Node:
    """Rewrite an expression with all that it learns from some rows as constants, at any depth."""
    rows = Tables.of(rows) if isinstance(rows, Table) else rows
    if isinstance(node, Name):
        return node if node.name in rows.example.columns else Constant(CONSTANTS[node.name], node.place)
    if rows.settled:
        node = rows.settled.get(spell(node), node)
    if isinstance(node, Call) and node.frozen:
        return node
    is_learner = isinstance(node, Call) and learns(node)
    inner = with_children(node, lambda child: freeze(child, rows))
    if isinstance(inner, Chain):
        return _with_dates_read(inner, rows)
    if not isinstance(inner, Call):
        return inner
    assert isinstance(node, Call)
    return _learned(inner, node, rows) if is_learner else replace(inner, frozen=True)


def _learned(call: Call, written: Call, rows: Tables) -> Node:
    """Learn a call whose arguments are frozen."""
    function = function_of(call)
    bound = bind(call)
    x = bound.pop("x")
    named = {_python_name(key): _argument(call, key, value, rows.example) for key, value in bound.items()}
    if call.function == "cut" and names_in(bind(written)["breaks"]):
        named["learned"] = True
    if function.parameters["x"] is categorical:
        (table,) = rows.digests([level_key(x)])
        data: list[Any] = [table.freq, _argument(call, "x", x, table)]
    else:
        pieces = rows.parts.view(partial(_present_values, call, x, bind(written)["x"]))
        width = len(np.atleast_2d(_argument(call, "x", x, rows.example))) if isinstance(x, Call) else 1
        data = [Values(pieces.view(partial(_one_column, at))) for at in range(width)]
    assert function.learn is not None
    constants = _guarded(written, role(call), function.learn, *data, **named)
    if not isinstance(constants, dict):
        return Constant(constants, call.place)
    keywords = tuple((key, Constant(value, call.place)) for key, value in constants.items())
    return Call(call.function, (x,), keywords, call.place, frozen=True)


def _present_values(call: Call, x: Node, written: Node, table: Table) -> tuple[Floats, Floats | None]:
    """The columns that a call learns from, in the rows where they are not missing."""
    values = np.atleast_2d(_argument(call, "x", x, table))
    if not np.isfinite(values).all():
        present = ~missing_rows(x, table)
        table = table.where(present)
        values = values[:, present]
        check_finite(values, written, table)
    return values, table.freq


def _one_column(at: int, piece: tuple[Floats, Floats | None]) -> tuple[Floats, Floats | None]:
    return piece[0][at], piece[1]


def _with_dates_read(chain: Chain, rows: Tables) -> Chain:
    """A comparison in which dates in quotes have become days, read in the time zone of the column beside them."""
    if chain.operators[0] not in (*COMPARISONS, "%in%") or not any(map(_is_date, walk(chain))):
        return chain
    # The outline of a stream does not know the kinds of its columns.
    table = rows.example if len(rows.example) else next(rows.parts.each(lambda piece: piece.part(0, 1)), rows.example)
    zones = [column.zone for name in names_in(chain) if isinstance(column := table[name.name], Dates) and column.zone]
    sides = [evaluate(operand, table) for operand in chain.operands if names_in(operand)]
    if not zones or not all(isinstance(side, Numbers) for side in sides):
        return chain
    return replace(chain, operands=tuple(o if names_in(o) else _as_days(o, zones[0]) for o in chain.operands))


def _is_date(node: Node) -> bool:
    return isinstance(node, Constant) and isinstance(node.value, str) and bool(DATE.match(node.value))


def _as_days(node: Node, zone: str) -> Node:
    if isinstance(node, Call) and node.function == "as.Date":
        return _as_days(bind(node)["x"], zone)
    if not (isinstance(node, Constant) and _is_date(node)):
        return with_children(node, partial(_as_days, zone=zone))
    day = float(iso_days([str(node.value)], zone)[0])
    if is_na(day):
        raise node.place.error(f"This is not one moment in time. {date_advice(zone)}.")
    return Constant(day, node.place)


def level_key(node: Node) -> tuple[list[str], Key]:
    """The columns that a frozen expression reads, and how to get its levels, for `Tables.digests`."""
    return [name.name for name in names_in(node)], partial(_levels, node)


def _levels(node: Node, table: Table) -> Factor:
    return _guarded(node, title(node), categorical, evaluate(node, table))


def check_finite(values: Floats, node: Node, table: Table) -> None:
    """Refuse an infinite or undefined value, naming the expression, the row and what it read there."""
    finite = np.isfinite(values)
    if finite.all():
        return
    row = int(np.atleast_2d(finite).all(axis=0).argmin())
    kind = "undefined" if np.isnan(values[..., row]).any() else "infinite"
    raise DataError(
        f"{title(node)} is {kind} in {describe_row(node, table, row)}. Correct the value, "
        f"{'' if isinstance(node, Name) else 'change the transform, '}or leave the row out."
    )


def describe_row(node: Node, table: Table, row: int) -> str:
    """Say which row this is, and what an expression reads in it."""
    cells = []
    for name in dict.fromkeys(name.name for name in names_in(node) if name is not node and name.name in table.columns):
        cell = table.part(row, row + 1)[name]
        if cell.missing()[0]:
            value = "NA"
        else:
            value = repr(cell.levels[cell.codes[0]]) if isinstance(cell, Factor) else f"{cell.floats()[0]:g}"
        cells.append(f"{name} = {value}")
    return f"row {table.label(row)}" + (f", where {' and '.join(cells[:4])}" if cells else "")


def unconfirmed_names(node: Node, readers: Collection[str] = ()) -> Iterator[str]:
    """The columns that an expression reads without saying that they hold labels, or passing them to `readers`."""
    if isinstance(node, Name):
        yield node.name
        return
    parts = children(node)
    if isinstance(node, Call):
        labels = node.function in readers or (node.function in LABEL_FUNCTIONS and node.function != "cut")
    else:
        items = (item for part in parts for item in (children(part) if isinstance(part, Call) else [part]))
        labels = any(isinstance(item, Constant) and isinstance(item.value, str) for item in items)
    for part in parts:
        if not (labels and isinstance(part, Name)):
            yield from unconfirmed_names(part, readers)


def arguments_of(call: Call, table: Table) -> tuple[list[Any], dict[str, Any]]:
    """The values that a call passes to its function, by position and by name."""
    named = {_python_name(key): _argument(call, key, node, table) for key, node in bind(call).items()}
    takes_any = "*" in function_of(call).parameters
    return [_argument(call, "*", node, table) for node in call.arguments if takes_any], named


def constant_arguments(call: Call) -> dict[str, Any]:
    """Those of a frozen call's named values that read no column."""
    nothing = Table({}, pd.RangeIndex(0), range(0))
    bound = {key: node for key, node in bind(call).items() if not names_in(node)}
    return {_python_name(key): _argument(call, key, node, nothing) for key, node in bound.items()}


def _argument(call: Call, parameter: str, node: Node, table: Table) -> Any:
    what = role(call) if parameter in ("x", "*") else f"{parameter!r} in {role(call)}"
    return _guarded(node, what, function_of(call).parameters[parameter], evaluate(node, table))


def _python_name(parameter: str) -> str:
    return f"{parameter}_" if keyword.iskeyword(parameter) else parameter.lower().replace(".", "_")


def _guarded(node: Node, what: str, action: Callable[..., T], /, *arguments: Any, **named: Any) -> T:
    try:
        with np.errstate(all="ignore"):
            return action(*arguments, **named)
    except Misuse as misuse:
        message = f"{what} {misuse}"
        raise node.place.error(message if message.endswith("?") else f"{message}.") from None
