"""Operators and functions that work row by row. Missing values spread, as in R."""

from collections.abc import Callable
from functools import reduce
from itertools import combinations

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.columns import Factor, Flags, Numbers, label, labelled_factor
from linkfit.formula.values import (
    MOST_COLUMNS,
    Function,
    Matrix,
    Misuse,
    Value,
    anything,
    categorical,
    from_floats,
    numeric,
    numeric_column,
    scalar,
    vector,
)

_MOST_IN_RANGE = 100_000
_ARITHMETIC: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
COMPARISONS: dict[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


def operate(operator: str, left: Value, right: Value) -> Value:
    """Apply a binary operator."""
    if operator in _ARITHMETIC:
        return from_floats(_ARITHMETIC[operator](numeric(left), numeric(right)))
    if operator == ":":
        return _sequence(left, right)
    if operator == "%in%":
        return _among(categorical(left), vector(right))
    if operator in COMPARISONS:
        return _compare(operator, left, right)
    a, b = numeric(left), numeric(right)
    # One known side can settle the answer: FALSE & NA is FALSE, and TRUE | NA is TRUE.
    settled = (a == 0) | (b == 0) if operator == "&" else (np.abs(a) > 0) | (np.abs(b) > 0)
    otherwise = np.where(np.isnan(a) | np.isnan(b), np.nan, operator == "&")
    return from_floats(np.where(settled, operator == "|", otherwise), Flags)


def _sequence(first: Value, last: Value) -> tuple[float, ...]:
    if not isinstance(first, float) or not isinstance(last, float):
        raise Misuse("makes a range such as 1:3 here. For a product, use '*'")
    if not abs(last - first) <= _MOST_IN_RANGE:
        raise Misuse(f"may span at most {_MOST_IN_RANGE:,} values")
    return tuple((first + np.sign(last - first) * np.arange(int(abs(last - first)) + 1)).tolist())


def _among(factor: Factor, choices: tuple[object, ...]) -> Flags:
    wanted = {label(choice) for choice in choices}
    return Flags(np.array([*(level in wanted for level in factor.levels), False])[factor.codes])


def _compare(operator: str, left: Value, right: Value) -> Value:
    if isinstance(left, Factor) or isinstance(right, Factor):
        if operator not in ("==", "!="):
            raise Misuse("cannot order text or a factor. Use ==, != or %in%")
        levels = tuple(dict.fromkeys(_labelled(left).levels + _labelled(right).levels))
        codes = (_labelled(side).recoded(levels).codes for side in (left, right))
        a, b = (np.where(side < 0, np.nan, side) for side in codes)
    else:
        a, b = _comparable(left), _comparable(right)
    return from_floats(np.where(np.isnan(a) | np.isnan(b), np.nan, COMPARISONS[operator](a, b)), Flags)


def _labelled(value: Value) -> Factor:
    """A column as a factor, or a constant as a factor of one row, which broadcasts."""
    if isinstance(value, Factor | Numbers):
        return categorical(value)
    return labelled_factor(np.zeros(1, dtype=np.int32), [scalar(value)])


def _comparable(value: Value) -> Floats:
    """Numbers, where a date in quotes is days, as a column of dates is."""
    if not isinstance(value, str):
        return numeric(value)
    try:
        if value.count("-") == 2:
            return np.asarray((np.datetime64(value) - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
    except ValueError:
        pass
    raise Misuse(f"cannot compare numbers with {value!r}. Write a number without quotes, or a date as '2024-01-31'")


def _ifelse(test: Floats, yes: Value, no: Value) -> Value:
    if not isinstance(yes, str | Factor) and not isinstance(no, str | Factor):
        both_flags = isinstance(yes, bool | Flags) and isinstance(no, bool | Flags)
        chosen = np.where(np.isnan(test), np.nan, np.where(test != 0, numeric(yes), numeric(no)))
        return Flags(chosen) if both_flags else Numbers(chosen)
    levels = tuple(sorted({*_labelled(yes).levels, *_labelled(no).levels}))
    codes = np.where(test != 0, _labelled(yes).recoded(levels).codes, _labelled(no).recoded(levels).codes)
    return Factor(np.where(np.isnan(test), -1, codes), levels)


def _is_missing(x: Value) -> Flags:
    if not isinstance(x, Numbers | Factor):
        raise Misuse("needs a column")
    return Flags(x.missing())


def _concatenate(*parts: tuple[float | bool | str, ...]) -> Value:
    return tuple(item for part in parts for item in part)


def _elementwise(function: Callable[[Floats], Floats]) -> Function:
    return Function(lambda x: from_floats(function(x)), {"x": numeric})


def _folding(function: np.ufunc) -> Function:
    def fold(*columns: Floats) -> Value:
        if len(columns) < 2:
            raise Misuse("needs at least two arguments")
        return from_floats(reduce(function, columns))

    return Function(fold, {"*": numeric})


def _stacking(products: Callable[[tuple[Floats, ...]], list[Floats]], least: int = 1) -> Function:
    def stack(*columns: Floats) -> Matrix:
        if not least <= len(columns) <= MOST_COLUMNS ** (1 / least):
            raise Misuse(f"needs from {least} to {int(MOST_COLUMNS ** (1 / least))} columns")
        return Matrix(np.array(products(columns)))

    return Function(stack, {"*": numeric_column})


def _log(x: Floats, base: Floats | None = None) -> Value:
    return from_floats(np.log(x) if base is None else np.log(x) / np.log(base))


_IDENTITY = Function(lambda x: x, {"x": anything})

FUNCTIONS = {
    "I": _IDENTITY,
    "(": _IDENTITY,
    "+": _elementwise(np.positive),
    "-": _elementwise(np.negative),
    "!": Function(lambda x: from_floats(np.where(np.isnan(x), np.nan, x == 0), Flags), {"x": numeric}),
    "c": Function(_concatenate, {"*": vector}),
    "log": Function(_log, {"x": numeric, "base": numeric}),
    **{name: _elementwise(getattr(np, name)) for name in ("log2", "log10", "log1p", "exp", "sqrt", "abs")},
    **{name: _elementwise(getattr(np, name)) for name in ("sin", "cos", "floor", "round")},
    "is.na": Function(_is_missing, {"x": anything}),
    "as.numeric": _elementwise(np.positive),
    "pmin": _folding(np.minimum),
    "pmax": _folding(np.maximum),
    "ifelse": Function(_ifelse, {"test": numeric_column, "yes": anything, "no": anything}),
    "cbind": _stacking(list),
    "FO": _stacking(list),
    "TWI": _stacking(lambda columns: [a * b for a, b in combinations(columns, 2)], least=2),
    "PQ": _stacking(lambda columns: [x * x for x in columns]),
}
