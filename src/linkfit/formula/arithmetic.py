"""Functions that work row by row on numbers and truth values, and those that make vectors of constants."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from linkfit.arrays import Floats
from linkfit.data.columns import Factor, Flags, Numbers
from linkfit.data.convert import date_advice, iso_days
from linkfit.formula.operators import MOST_IN_RANGE, calculate
from linkfit.formula.syntax import Scalar, is_na
from linkfit.formula.values import (
    MOST_COLUMNS,
    ColumnSet,
    Function,
    Misuse,
    Value,
    anything,
    count,
    from_floats,
    labelled,
    number,
    numeric,
    numeric_column,
    operand,
    switch,
    vector,
)

_ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    **{name: getattr(np, name) for name in ("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "floor", "trunc")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "+": np.positive,
    "-": np.negative,
    "ceiling": np.ceil,
    "qlogis": special.logit,
    "plogis": special.expit,
    "qnorm": special.ndtri,
    "pnorm": special.ndtr,
}
_TRUTH = dict.fromkeys(("TRUE", "True", "true", "T"), 1.0) | dict.fromkeys(("FALSE", "False", "false", "F"), 0.0)


def _ifelse(test: Floats, yes: Value, no: Value) -> Value:
    if not isinstance(yes, str | Factor) and not isinstance(no, str | Factor):
        both_flags = all(isinstance(branch, bool | Flags) or is_na(branch) for branch in (yes, no))
        chosen = np.where(np.isnan(test), np.nan, np.where(test != 0, numeric(yes), numeric(no)))
        return Flags(chosen) if both_flags else Numbers(chosen)
    levels = tuple(sorted({*labelled(yes).levels, *labelled(no).levels}))
    codes = np.where(test != 0, labelled(yes).recoded(levels).codes, labelled(no).recoded(levels).codes)
    return Factor(np.where(np.isnan(test), -1, codes), levels)


def _is_missing(x: Value) -> Flags:
    if not isinstance(x, Numbers | Factor):
        raise Misuse("needs a column")
    return Flags(x.missing())


def _as_number(x: Value) -> Value:
    """Text is read as numbers. R would give a factor's codes, which are seldom what is meant."""
    if not isinstance(x, Factor):
        return calculate(np.positive, x)
    if not x.is_text:
        raise Misuse("of a factor would give its codes. For the numbers in its labels, put as.character() around it")
    numbers = pd.to_numeric(np.array(x.levels, dtype=object), errors="coerce")
    return Numbers(np.append(numbers, np.nan)[x.codes])


def _as_logical(x: Value) -> Value:
    if isinstance(x, Factor):
        return Flags(np.array([*(_TRUTH.get(level, np.nan) for level in x.levels), np.nan])[x.codes])
    return from_floats(np.abs(np.sign(numeric(x))), Flags)


def _as_date(x: tuple[Scalar, ...]) -> Value:
    days = iso_days([str(each) for each in x])
    if np.isnan(days).any() or not all(isinstance(each, str) for each in x):
        raise Misuse(f"needs dates in quotes. {date_advice(None)}")
    return float(days[0]) if len(x) == 1 else tuple(days.tolist())


def _round(digits: int, x: Floats) -> Floats:
    """The nearer of the two neighbours as doubles, so that 0.15, which is stored as a little less, gives 0.1."""
    if not digits:
        return np.round(x)
    unit = 10.0**digits
    steps = np.floor(x * unit)
    below = steps / unit
    above = np.ceil(x * unit) / unit
    down = (x - below < above - x) | ((x - below == above - x) & (steps % 2 == 0))
    return np.where(np.abs(steps) < 2**52, np.where(down, below, above), x)


def _digits(value: Value) -> int:
    if not isinstance(value, float) or not value.is_integer() or abs(value) > 300:
        raise Misuse("needs a whole number of digits")
    return int(value)


def _log(x: Value, base: Value | None = None) -> Value:
    return calculate(np.log, x) if base is None else calculate(lambda a, b: np.log(a) / np.log(b), x, base)


def _sequence(
    from_: float = 1.0, to: float | None = None, by: float | None = None, length_out: int | None = None
) -> tuple[float, ...]:
    if (to is None and length_out is None) or None not in (to, by, length_out):
        raise Misuse("needs an end and at most one of by and length.out, as in seq(0, 100, by = 10)")
    if to is None:
        return tuple((from_ + (1.0 if by is None else by) * np.arange(length_out or 0)).tolist())
    if length_out is not None:
        return tuple(np.linspace(from_, to, length_out).tolist())
    step = float(np.copysign(1, to - from_)) if by is None else by
    if not step or not 0 <= (to - from_) / step <= MOST_IN_RANGE:
        raise Misuse(f"must reach its end in at most {MOST_IN_RANGE:,} steps. Check the size and sign of by")
    # Rounding must neither lose the last value nor overshoot it.
    values = from_ + step * np.arange(int((to - from_) / step + 1e-10) + 1)
    return tuple(np.clip(values, min(from_, to), max(from_, to)).tolist())


def _concatenate(*parts: tuple[Scalar, ...]) -> Value:
    return tuple(item for part in parts for item in part)


def _elementwise(function: Callable[[Floats], Floats]) -> Function:
    return Function(lambda x: calculate(function, x), {"x": operand})


def _folding(function: np.ufunc, skipping: np.ufunc) -> Function:
    def fold(*columns: Floats, na_rm: bool = False) -> Value:
        if len(columns) < 2:
            raise Misuse("needs at least two arguments")
        return from_floats(reduce(skipping if na_rm else function, columns))

    return Function(fold, {"*": numeric, "na.rm": switch})


def _stacking(products: Callable[[tuple[Floats, ...]], list[Floats]], least: int = 1) -> Function:
    def stack(*columns: Floats) -> ColumnSet:
        if not least <= len(columns) <= MOST_COLUMNS ** (1 / least):
            raise Misuse(f"needs from {least} to {int(MOST_COLUMNS ** (1 / least))} columns")
        return ColumnSet(np.array(products(columns)))

    return Function(stack, {"*": numeric_column})


_IDENTITY = Function(lambda x: x, {"x": anything})

CONVERSIONS = {
    "as.numeric": Function(_as_number, {"x": anything}),
    "as.double": Function(_as_number, {"x": anything}),
    "as.integer": Function(lambda x: calculate(np.trunc, _as_number(x)), {"x": anything}),
    "as.logical": Function(_as_logical, {"x": anything}),
}

FUNCTIONS = {
    **{name: _elementwise(function) for name, function in _ELEMENTWISE.items()},
    **CONVERSIONS,
    "I": _IDENTITY,
    "(": _IDENTITY,
    "!": Function(lambda x: from_floats(np.where(np.isnan(x), np.nan, x == 0), Flags), {"x": numeric}),
    "c": Function(_concatenate, {"*": vector}),
    "unique": Function(lambda x: tuple(dict.fromkeys(x)), {"x": vector}),
    "seq": Function(_sequence, {"from": number, "to": number, "by": number, "length.out": count}),
    "as.Date": Function(_as_date, {"x": vector}),
    "log": Function(_log, {"x": operand, "base": operand}),
    "round": Function(lambda x, digits=0: calculate(partial(_round, digits), x), {"x": operand, "digits": _digits}),
    "is.na": Function(_is_missing, {"x": anything}),
    "pmin": _folding(np.minimum, np.fmin),
    "pmax": _folding(np.maximum, np.fmax),
    "ifelse": Function(_ifelse, {"test": numeric_column, "yes": anything, "no": anything}),
    "cbind": _stacking(list),
    "FO": _stacking(list),
    "TWI": _stacking(lambda columns: [a * b for a, b in combinations(columns, 2)], least=2),
    "PQ": _stacking(lambda columns: [x * x for x in columns]),
}
