"""What expressions evaluate to, and how a function asks for the kind of argument that it needs."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.columns import FLAG_LEVELS, Column, Factor, Flags, Numbers, labelled_factor
from linkfit.formula.syntax import Literal, Scalar, is_na

MOST_COLUMNS = 1_000
"""The most columns that one call, such as a spline, may make."""


@dataclass(frozen=True, slots=True)
class ColumnSet:
    """Several numeric columns that enter a term together. `values` has a row for each of them."""

    values: Floats


Value = Column | ColumnSet | Literal
Constants = dict[str, Literal]
"""What a function has learned, by the names of its parameters."""


class Misuse(Exception):
    """A function was called wrongly. The evaluator adds the place in the formula."""


@dataclass(frozen=True)
class Function:
    """A function of the formula language.

    Attributes
    ----------
    apply
        Computes the value of a row from that row alone.
    parameters
        A converter for each parameter, in order. One named `*` takes any number of arguments.
    learn
        For a function that depends on all the rows. It returns either the value itself or the constants to pass to
        `apply` beside the first argument. It gets each column of numbers as `Values`, and a factor after its rows'
        frequencies.
    """

    apply: Callable[..., Value]
    parameters: Mapping[str, Callable[[Value], Any]]
    learn: Callable[..., Literal | Constants] | None = None

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The parameters that have no default."""
        declared = inspect.signature(self.learn or self.apply).parameters.values()
        return tuple(p.name for p in declared if p.default is p.empty and p.name in self.parameters)


def numeric(value: Value) -> Floats:
    """Accept a column of numbers or a single number."""
    if isinstance(value, Numbers):
        return value.floats()
    if isinstance(value, float | bool):
        return np.asarray(value, dtype=np.float64)
    if isinstance(value, ColumnSet) and len(value.values) == 1:
        return np.asarray(value.values[0])
    if isinstance(value, Factor) and not value.levels:
        return np.full(len(value.codes), np.nan)
    raise Misuse(f"needs numbers, not {describe(value)}")


def operand(value: Value) -> Value:
    """Accept what `numeric` does, or a vector of constants."""
    return value if isinstance(value, tuple) else from_floats(numeric(value))


def numeric_column(value: Value) -> Floats:
    """Accept a column of numbers."""
    values = numeric(value)
    if not values.ndim:
        raise Misuse("needs a column, not a single number")
    return values


def numeric_columns(value: Value) -> Floats:
    """Accept one or several columns of numbers, with a row for each."""
    return value.values if isinstance(value, ColumnSet) else numeric_column(value)[None]


def from_floats(values: Floats, kind: type[Numbers] = Numbers) -> Value:
    """Wrap the result of arithmetic, which is a single value if no column took part."""
    if np.ndim(values):
        return kind(values)
    return bool(values) if kind is Flags else float(values)


def categorical(value: Value) -> Factor:
    """Accept any column, as a factor. Numbers are sorted by value."""
    if isinstance(value, Factor):
        return value
    if isinstance(value, Flags):
        return Factor(np.where(value.missing(), -1, value.values).astype(np.int8), FLAG_LEVELS)
    if not isinstance(value, Numbers):
        raise Misuse(f"needs a column, not {describe(value)}")
    codes, distinct = pd.factorize(value.values, sort=True)
    if distinct.dtype.kind == "f":
        if (np.abs(distinct) > 2**53).any():
            raise Misuse("has values that are infinite, or too large to tell apart exactly. Store them as text")
        # By way of text, so that a single-precision 0.1 is the level "0.1".
        distinct = distinct.astype(str).astype(np.float64) if distinct.itemsize < 8 else distinct
    return labelled_factor(codes, distinct.tolist())


def present_levels(factor: Factor) -> tuple[str, ...]:
    """The levels that some row has."""
    return tuple(compress(factor.levels, factor.counts().tolist()))


def labelled(value: Value) -> Factor:
    """A column as a factor, or a constant as a factor of one row, which broadcasts."""
    if isinstance(value, Factor | Numbers):
        return categorical(value)
    if is_na(value):
        return Factor(np.full(1, -1), ())
    return labelled_factor(np.zeros(1, dtype=np.int32), [scalar(value)])


def vector(value: Value) -> tuple[Scalar, ...]:
    """Accept constants, as in `c("a", "b")` or `1:3`."""
    if isinstance(value, float | bool | str):
        return (value,)
    if not isinstance(value, tuple):
        raise Misuse(f"needs constants, as in c(1, 2, 3), not {describe(value)}")
    return value


def numeric_vector(value: Value) -> Floats:
    """Accept constant numbers."""
    items = vector(value)
    if any(isinstance(item, str) or item != item for item in items):
        raise Misuse("needs numbers")
    return np.array(items, dtype=np.float64)


def scalar(value: Value) -> Scalar:
    """Accept one constant."""
    if not isinstance(value, float | bool | str):
        raise Misuse(f"needs a single value, not {describe(value)}")
    return value


def number(value: Value) -> float:
    """Accept one finite number."""
    if not isinstance(value, float) or not np.isfinite(value):
        raise Misuse(f"needs a single number, not {describe(value)}")
    return value


def text(value: Value) -> str:
    """Accept one string."""
    if not isinstance(value, str):
        raise Misuse(f"needs text in quotes, not {describe(value)}")
    return value


def count(value: Value) -> int:
    """Accept a number of columns or the like."""
    if not isinstance(value, float) or not value.is_integer() or not 1 <= value <= MOST_COLUMNS:
        raise Misuse(f"needs a whole number from 1 to {MOST_COLUMNS:,}")
    return int(value)


def switch(value: Value) -> bool:
    """Accept TRUE or FALSE."""
    if not isinstance(value, bool):
        hint = ". Give each column a call of its own" if isinstance(value, Numbers) else ""
        raise Misuse(f"needs TRUE or FALSE{hint}")
    return value


def anything(value: Value) -> Value:
    """Accept any value."""
    return value


COLUMN_CONVERTERS = (numeric, operand, numeric_column, numeric_columns, categorical, anything)
"""The converters that accept a column."""


def describe(value: Value) -> str:
    """Name the kind of a value, for a message."""
    if isinstance(value, Factor):
        return f"{'text' if value.is_text else 'a factor'}{f' such as {value.levels[0]!r}' if value.levels else ''}"
    if isinstance(value, Numbers):
        return "a column"
    if isinstance(value, ColumnSet):
        return "several columns"
    return "a vector" if isinstance(value, tuple) else repr(value)
