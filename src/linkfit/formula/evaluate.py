"""Evaluate an expression on a table, and freeze what it learns from the rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.columns import Factor
from linkfit.data.table import Key, Table, Tables
from linkfit.errors import DataError, suggestion
from linkfit.formula import arithmetic, factors, learned
from linkfit.formula.syntax import Call, Chain, Constant, Name, Node, Scalar, children, names_in, title
from linkfit.formula.values import Function, Misuse, Value, categorical
from linkfit.sweeps.values import Values

T = TypeVar("T")

FUNCTIONS: dict[str, Function] = arithmetic.FUNCTIONS | learned.FUNCTIONS | factors.FUNCTIONS
CONSTANTS: dict[str, Scalar] = {
    "pi": math.pi,
    "T": True,
    "F": False,
    **{f"contr.{name}": name for name in ("treatment", "sum", "helmert", "poly")},
}
"""Names that have a value when no column has taken them."""


def evaluate(node: Node, table: Table) -> Value:
    """The value of a frozen expression. Each row's value depends on that row alone."""
    if isinstance(node, Name):
        return table[node.name]
    if isinstance(node, Constant):
        return node.value
    if isinstance(node, Call):
        function = _function(node)
        positional, named = _arguments(node, function, table)
        return _guarded(node, _role(node), function.apply, *positional, **named)
    value = evaluate(node.operands[0], table)
    for operator, operand in zip(node.operators, node.operands[1:], strict=True):
        value = _guarded(node, f"'{operator}'", arithmetic.operate, operator, value, evaluate(operand, table))
    return value


def freeze(node: Node, rows: Tables | Table) -> Node:
    """Rewrite an expression with all that it learns from some rows as constants, at any depth."""
    rows = Tables.of(rows) if isinstance(rows, Table) else rows
    if isinstance(node, Name):
        return node if node.name in rows.example.columns else Constant(CONSTANTS[node.name], node.place)
    if isinstance(node, Constant):
        return node
    if isinstance(node, Chain):
        return replace(node, operands=tuple(freeze(operand, rows) for operand in node.operands))
    function, keywords = _function(node), tuple((key, freeze(value, rows)) for key, value in node.keywords)
    call = Call(node.function, tuple(freeze(argument, rows) for argument in node.arguments), keywords, node.place)
    if function.learn is None or (node.function == "factor" and len(children(node)) == len(node.arguments) == 1):
        return call
    bound = _bind(call, function)
    x = bound.pop("x")
    named = {_python_name(key): _argument(call, function, key, value, rows.example) for key, value in bound.items()}
    if function.parameters["x"] is categorical:
        (table,) = rows.digests([level_key(x)])
        data: tuple[Any, ...] = table.freq, _argument(call, function, "x", x, table)
    else:
        data = (Values(rows.parts.view(partial(_finite_values, call, x, _bind(node, function)["x"]))),)
    constants = _guarded(node, _role(node), function.learn, *data, **named)
    if isinstance(constants, float):
        return Constant(constants, node.place)
    return Call(node.function, (x,), tuple((key, Constant(v, node.place)) for key, v in constants.items()), node.place)


def _finite_values(call: Call, x: Node, written: Node, table: Table) -> tuple[Floats, Floats | None]:
    values = _argument(call, _function(call), "x", x, table) if len(table) else np.empty(0)
    check_finite(values, written, table)
    return values, table.freq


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
        value = repr(cell.levels[cell.codes[0]]) if isinstance(cell, Factor) else f"{cell.floats()[0]:g}"
        cells.append(f"{name} = {value}")
    return f"row {table.label(row)}" + (f", where {' and '.join(cells[:4])}" if cells else "")


def unconfirmed_names(node: Node) -> Iterator[str]:
    """The columns that an expression reads without saying that they hold labels."""
    if isinstance(node, Name):
        yield node.name
        return
    parts = children(node)
    if isinstance(node, Call):
        labels = node.function in factors.FUNCTIONS and node.function != "cut"
    else:
        items = (item for part in parts for item in (children(part) if isinstance(part, Call) else [part]))
        labels = any(isinstance(item, Constant) and isinstance(item.value, str) for item in items)
    for part in parts:
        if not (labels and isinstance(part, Name)):
            yield from unconfirmed_names(part)


def _function(call: Call) -> Function:
    if call.function in FUNCTIONS:
        return FUNCTIONS[call.function]
    if call.function in ("offset", "SO"):
        raise call.place.error(f"{call.function}() must be a term of its own, added with '+'.")
    known = [name for name in (*FUNCTIONS, "offset", "SO") if name[0].isalpha()]
    raise call.place.error(
        f"Formulas have no function {call.function!r}, and never run Python. "
        f"{suggestion(call.function.rpartition('.')[2], known)}"
    )


def _bind(call: Call, function: Function) -> dict[str, Node]:
    """Match arguments to parameters as R does: names first, then the rest in order."""
    bound: dict[str, Node] = {}
    for key, value in call.keywords:
        if key not in function.parameters or key in bound:
            advice = "Give it once." if key in bound else suggestion(key, [p for p in function.parameters if p != "*"])
            raise value.place.error(f"{_role(call)} cannot take the argument {key!r}. {advice}")
        bound[key] = value
    if "*" not in function.parameters:
        free = [name for name in function.parameters if name not in bound]
        if len(call.arguments) > len(free):
            raise call.place.error(f"{_role(call)} has too many arguments. It takes {', '.join(function.parameters)}.")
        bound.update(zip(free, call.arguments, strict=False))
    if absent := [name for name in function.required if name not in bound]:
        raise call.place.error(f"{_role(call)} needs the argument {absent[0]!r}.")
    return bound


def _arguments(call: Call, function: Function, table: Table) -> tuple[list[Any], dict[str, Any]]:
    named = {
        _python_name(key): _argument(call, function, key, node, table) for key, node in _bind(call, function).items()
    }
    return [_argument(call, function, "*", node, table) for node in call.arguments if "*" in function.parameters], named


def _argument(call: Call, function: Function, parameter: str, node: Node, table: Table) -> Any:
    role = _role(call) if parameter in ("x", "*") else f"{parameter!r} in {_role(call)}"
    return _guarded(node, role, function.parameters[parameter], evaluate(node, table))


def _python_name(parameter: str) -> str:
    return parameter.lower().replace(".", "_")


def _role(call: Call) -> str:
    return f"{call.function}()" if call.function[0].isalpha() else f"'{call.function}'"


def _guarded(node: Node, role: str, action: Callable[..., T], /, *arguments: Any, **named: Any) -> T:
    try:
        with np.errstate(all="ignore"):
            return action(*arguments, **named)
    except Misuse as misuse:
        message = f"{role} {misuse}"
        raise node.place.error(message if message.endswith("?") else f"{message}.") from None
