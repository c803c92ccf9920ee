"""Evaluate an expression on a table, and freeze what it learns from the rows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.columns import Factor
from linkfit.data.table import Table
from linkfit.errors import DataError, suggestion
from linkfit.formula import arithmetic, factors, learned
from linkfit.formula.syntax import Call, Chain, Constant, Name, Node, Scalar, children, names_in, title
from linkfit.formula.values import Function, Misuse, Value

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


def freeze(node: Node, table: Table, freq: Floats | None = None) -> Node:
    """Rewrite an expression with all that it learns from these rows as constants, at any depth."""
    if isinstance(node, Name):
        return node if node.name in table.columns else Constant(CONSTANTS[node.name], node.place)
    if isinstance(node, Constant):
        return node
    if isinstance(node, Chain):
        return replace(node, operands=tuple(freeze(operand, table, freq) for operand in node.operands))
    function = _function(node)
    call = Call(
        node.function,
        tuple(freeze(argument, table, freq) for argument in node.arguments),
        tuple((key, freeze(value, table, freq)) for key, value in node.keywords),
        node.place,
    )
    if function.learn is None or (node.function == "factor" and len(children(node)) == len(node.arguments) == 1):
        return call
    _, named = _arguments(call, function, table)
    if isinstance(named["x"], np.ndarray):
        check_finite(named["x"], _bind(node, function)["x"], table)
    constants = _guarded(node, _role(node), function.learn, freq, **named)
    if isinstance(constants, float):
        return Constant(constants, node.place)
    keywords = tuple((key, Constant(value, node.place)) for key, value in constants.items())
    return Call(node.function, (_bind(call, function)["x"],), keywords, node.place)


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
    def converted(parameter: str, node: Node) -> Any:
        role = _role(call) if parameter in ("x", "*") else f"{parameter!r} in {_role(call)}"
        return _guarded(node, role, function.parameters[parameter], evaluate(node, table))

    named = {key.lower().replace(".", "_"): converted(key, node) for key, node in _bind(call, function).items()}
    return [converted("*", node) for node in call.arguments if "*" in function.parameters], named


def _role(call: Call) -> str:
    return f"{call.function}()" if call.function[0].isalpha() else f"'{call.function}'"


def _guarded(node: Node, role: str, action: Callable[..., T], /, *arguments: Any, **named: Any) -> T:
    try:
        with np.errstate(all="ignore"):
            return action(*arguments, **named)
    except Misuse as misuse:
        message = f"{role} {misuse}"
        raise node.place.error(message if message.endswith("?") else f"{message}.") from None
