"""The exact derivative of a frozen expression in one of the columns that it reads."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from linkfit.arrays import Floats
from linkfit.data.columns import Numbers
from linkfit.data.table import Table
from linkfit.formula.calls import bind, function_of
from linkfit.formula.evaluate import arguments_of, evaluate
from linkfit.formula.splines import bs_slopes, ns_slopes
from linkfit.formula.syntax import Call, Chain, Name, Node, children, names_in
from linkfit.formula.values import ColumnSet, numeric

_ROOT_TAU = math.sqrt(math.tau)
_ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    "-": lambda x: -np.ones_like(x),
    "log2": lambda x: 1 / (x * math.log(2)),
    "log10": lambda x: 1 / (x * math.log(10)),
    "log1p": lambda x: 1 / (1 + x),
    "exp": np.exp,
    "expm1": np.exp,
    "sqrt": lambda x: 0.5 / np.sqrt(x),
    "abs": np.sign,
    "sin": np.cos,
    "cos": lambda x: -np.sin(x),
    "tan": lambda x: 1 / np.cos(x) ** 2,
    "sinh": np.cosh,
    "cosh": np.sinh,
    "tanh": lambda x: 1 / np.cosh(x) ** 2,
    "asin": lambda x: 1 / np.sqrt((1 - x) * (1 + x)),
    "acos": lambda x: -1 / np.sqrt((1 - x) * (1 + x)),
    "atan": lambda x: 1 / (1 + x * x),
    "asinh": lambda x: 1 / np.hypot(x, 1),
    "acosh": lambda x: 1 / np.sqrt((x - 1) * (x + 1)),
    "atanh": lambda x: 1 / ((1 - x) * (1 + x)),
    "qlogis": lambda x: 1 / (x * (1 - x)),
    "plogis": lambda x: special.expit(x) * special.expit(-x),
    "qnorm": lambda x: _ROOT_TAU * np.exp(special.ndtri(x) ** 2 / 2),
    "pnorm": lambda x: np.exp(-x * x / 2) / _ROOT_TAU,
}
_UNCHANGED = ("I", "(", "+", "as.numeric", "as.double")
_SPLINES: dict[str, Callable[..., Floats]] = {"ns": ns_slopes, "bs": bs_slopes}
_POLYNOMIALS = ("scale", "poly", "rcs", "s", "te", "cbind", "FO", "TWI", "PQ")
_CONTINUOUS = {*_ELEMENTWISE, *_UNCHANGED, *_SPLINES, *_POLYNOMIALS, "log", "pmin", "pmax", "ifelse"}
_ARITHMETIC = {"+", "-", "*", "/", "^"}
_TINY_STEP = 2.0**-200


def reads(node: Node, name: str) -> bool:
    """Whether an expression reads a column."""
    return any(each.name == name for each in names_in(node))


def jumps(node: Node, name: str) -> bool:
    """Whether an expression can change by steps as a column does, so that no derivative describes it."""
    if isinstance(node, Name) or not reads(node, name):
        return False
    if isinstance(node, Chain) and not _ARITHMETIC.issuperset(node.operators):
        return True
    if isinstance(node, Call) and node.function not in _CONTINUOUS:
        return True
    if isinstance(node, Call) and node.function == "ifelse" and reads(bind(node)["test"], name):
        return True
    return any(jumps(child, name) for child in children(node))


def derivative(node: Node, name: str, table: Table) -> Floats:
    """The derivative of an expression that has no `jumps`. At a corner it is the mean of those on the two sides."""
    if not reads(node, name):
        return np.zeros(len(table))
    with np.errstate(all="ignore"):
        if isinstance(node, Call):
            return _of_call(node, name, table)
        return _of_chain(node, name, table) if isinstance(node, Chain) else np.ones(len(table))


def _chained(outer: Floats, inner: Floats) -> Floats:
    """The chain rule. Where the inner part does not move, the outer slope may be infinite and adds nothing."""
    return np.where(inner == 0, 0.0, outer * inner)


def _of_chain(chain: Chain, name: str, table: Table) -> Floats:
    first = chain.operands[0]
    slope = derivative(first, name, table)
    for at, operator in enumerate(chain.operators):
        before = replace(chain, operators=chain.operators[:at], operands=chain.operands[: at + 1])
        left = numeric(evaluate(before, table))
        right = numeric(evaluate(chain.operands[at + 1], table))
        other = derivative(chain.operands[at + 1], name, table)
        if operator in ("+", "-"):
            slope = slope + other if operator == "+" else slope - other
        elif operator == "*":
            slope = slope * right + left * other
        elif operator == "/":
            slope = (slope - left / right * other) / right
        else:
            in_exponent = np.asarray(special.xlogy(left**right, left), dtype=np.float64)
            slope = _chained(right * left ** (right - 1), slope) + _chained(in_exponent, other)
    return slope


def _of_call(call: Call, name: str, table: Table) -> Floats:
    function = call.function
    bound = bind(call)
    inner = {key: derivative(node, name, table) for key, node in bound.items() if key in ("x", "base", "yes", "no")}
    if function in _UNCHANGED:
        return inner["x"]
    columns, named = arguments_of(call, table)
    slopes = [derivative(node, name, table).ravel() for node in call.arguments] if columns else []
    if function in _ELEMENTWISE:
        return _chained(_ELEMENTWISE[function](numeric(named["x"])), inner["x"])
    if function in _SPLINES:
        return _SPLINES[function](**named) * inner["x"]
    if function == "ifelse":
        return np.where(named["test"] != 0, inner["yes"], inner["no"])
    if function == "log":
        x = numeric(named["x"])
        if "base" not in named:
            return _chained(1 / x, inner["x"])
        base = numeric(named["base"])
        return np.asarray((inner["x"] / x - np.log(x) / np.log(base) * inner["base"] / base) / np.log(base))
    if function in ("pmin", "pmax"):
        chosen = np.array([column == numeric(evaluate(call, table)) for column in columns])
        return np.asarray(np.where(chosen, slopes, 0.0).sum(axis=0) / chosen.sum(axis=0))
    # A polynomial's imaginary part, a tiny imaginary step away, is its derivative with no cancellation.
    columns = [column + 1j * _TINY_STEP * slope for column, slope in zip(columns, slopes, strict=True)]
    if "x" in named:
        named["x"] = named["x"] + 1j * _TINY_STEP * inner["x"].reshape(named["x"].shape)
    value = function_of(call).apply(*columns, **named)
    assert isinstance(value, Numbers | ColumnSet)
    return np.asarray(value.values.imag / _TINY_STEP)
