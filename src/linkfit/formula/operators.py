"""The binary operators, with R's three-valued logic."""

from collections.abc import Callable

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.columns import Dates, Factor, Flags, Numbers, is_blank, label
from linkfit.data.convert import iso_days
from linkfit.formula.labels import crossed
from linkfit.formula.syntax import DATE, Scalar, is_na
from linkfit.formula.values import Misuse, Value, categorical, from_floats, labelled, numeric, numeric_vector, vector

MOST_IN_RANGE = 100_000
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
        return calculate(_ARITHMETIC[operator], left, right)
    if operator == ":" and isinstance(left, Factor) and isinstance(right, Factor):
        return crossed([left, right], ":", first_fastest=False)
    if operator == ":":
        return _range(left, right)
    if operator == "%in%":
        return _among(left, vector(right))
    if operator in COMPARISONS:
        return _compare(operator, left, right)
    a = numeric(left)
    b = numeric(right)
    # One known side can settle the answer: FALSE & NA is FALSE, and TRUE | NA is TRUE.
    settled = (a == 0) | (b == 0) if operator == "&" else (np.abs(a) > 0) | (np.abs(b) > 0)
    otherwise = np.where(np.isnan(a) | np.isnan(b), np.nan, operator == "&")
    return from_floats(np.where(settled, operator == "|", otherwise), Flags)


def calculate(function: Callable[..., Floats], *operands: Value) -> Value:
    """Apply arithmetic to columns and single numbers, or to vectors of constants, as in `1:3 / 4`."""
    if not any(isinstance(operand, tuple) for operand in operands):
        return from_floats(function(*map(numeric, operands)))
    if any(isinstance(operand, Numbers) for operand in operands):
        raise Misuse("cannot combine a column with a vector. Use a single number")
    vectors = [numeric_vector(operand) for operand in operands]
    if len({len(each) for each in vectors} - {1}) > 1:
        raise Misuse("needs vectors of the same length")
    return tuple(function(*vectors).tolist())


def _range(first: Value, last: Value) -> tuple[float, ...]:
    if not isinstance(first, float) or not isinstance(last, float):
        raise Misuse("makes a range such as 1:3 here. For a product use '*', and for two factors interaction(a, b)")
    if not abs(last - first) <= MOST_IN_RANGE:
        raise Misuse(f"may span at most {MOST_IN_RANGE:,} values")
    return tuple((first + np.sign(last - first) * np.arange(int(abs(last - first)) + 1)).tolist())


def _among(column: Value, choices: tuple[Scalar, ...]) -> Flags:
    """Never missing: a missing value is among the choices only if NA is."""
    has_na = any(map(is_na, choices))
    if isinstance(column, Flags | Dates):
        return Flags(np.isin(column.values, [_comparable(each) for each in choices]) | (has_na & column.missing()))
    factor = categorical(column)
    wanted = {label(choice) for choice in choices if not is_na(choice)}
    return Flags(np.array([*(level in wanted for level in factor.levels), has_na])[factor.codes])


def _compare(operator: str, left: Value, right: Value) -> Value:
    if isinstance(left, tuple) or isinstance(right, tuple):
        raise Misuse("compares with a single value. For several, use %in%")
    if is_na(left) or is_na(right):
        raise Misuse("gives NA when it compares with NA. Use is.na(x)")
    for side in (left, right):
        # A piece in which a column is wholly missing does not tell whether it holds text.
        if isinstance(side, Numbers) and is_blank(side):
            return Flags(side.floats())
    if isinstance(left, Factor) or isinstance(right, Factor):
        if operator not in ("==", "!="):
            raise Misuse("cannot order text or a factor. Use ==, != or %in%")
        levels = tuple(dict.fromkeys(labelled(left).levels + labelled(right).levels))
        codes = (labelled(side).recoded(levels).codes for side in (left, right))
        a, b = (np.where(side < 0, np.nan, side) for side in codes)
    else:
        a = _comparable(left)
        b = _comparable(right)
    return from_floats(np.where(np.isnan(a) | np.isnan(b), np.nan, COMPARISONS[operator](a, b)), Flags)


def _comparable(value: Value) -> Floats:
    """Numbers, where a date in quotes is days, as a column of dates is."""
    if not isinstance(value, str):
        return numeric(value)
    if DATE.match(value) and not np.isnan(day := iso_days([value])[0]):
        return np.asarray(day)
    raise Misuse(f"cannot compare numbers with {value!r}. Write a number without quotes, or a date as '2024-01-31'")
