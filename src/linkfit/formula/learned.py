"""Standard scores and orthogonal polynomials, of one column or several, learned from the rows used."""

import math
from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.columns import Numbers
from linkfit.formula.syntax import Literal
from linkfit.formula.values import (
    MOST_COLUMNS,
    ColumnSet,
    Constants,
    Function,
    Misuse,
    Value,
    count,
    numeric_columns,
    numeric_vector,
    switch,
)
from linkfit.parallel.values import Values, total

_MOST_DEGREE = 50


def _switch_or_numbers(value: Value) -> bool | Floats:
    return value if isinstance(value, bool) else numeric_vector(value)


def _learn_scale(*x: Values, center: bool | Floats = True, scale: bool | Floats = True) -> Constants:
    if any(not isinstance(given, bool) and len(given) != len(x) for given in (center, scale)):
        raise Misuse("needs TRUE, FALSE or a number for each column as center and scale")
    if scale is True and center is True and any(column.extent[0] == column.extent[1] for column in x):
        raise Misuse("cannot scale a column that has only one value. Remove the term")
    if isinstance(center, bool):
        center = np.array([column.mean if center else 0.0 for column in x])
    if isinstance(scale, bool):
        scale = np.array([column.spread_about(at) if scale else 1.0 for column, at in zip(x, center, strict=True)])
    return {"center": _literal(center), "scale": _literal(scale)}


def _literal(values: Floats) -> Literal:
    return float(values[0]) if len(values) == 1 else tuple(values.tolist())


def _scale(x: Floats, center: Floats, scale: Floats) -> Value:
    scores = (x - np.reshape(center, (-1, 1))) / np.reshape(scale, (-1, 1))
    return Numbers(scores[0]) if len(scores) == 1 else ColumnSet(scores)


def _learn_poly(*x: Values, degree: int = 1, raw: bool = False, recurrence: Floats | None = None) -> Constants:
    if math.comb(len(x) + degree, degree) - 1 > MOST_COLUMNS:
        raise Misuse(f"would make over {MOST_COLUMNS:,} columns. Lower the degree")
    if raw:
        return {"degree": float(degree), "raw": True}
    if recurrence is not None:
        raise Misuse("works out the recurrence itself. Remove it")
    if degree > _MOST_DEGREE:
        raise Misuse(f"goes up to degree {_MOST_DEGREE}. For more freedom, use ns()")
    return {"degree": float(degree), "recurrence": tuple(c for column in x for c in _recurrence(column, degree))}


def _recurrence(x: Values, degree: int) -> list[float]:
    """Find the three-term recurrence of the polynomials that are orthonormal over the rows, a sweep for each."""
    if (distinct := x.few(degree)) is not None:
        raise Misuse(
            f"of degree {degree} needs {degree + 1} distinct values, and has {len(distinct)}. Lower the degree"
        )
    constants = [x.mean, x.count**0.5]
    centre = 0.0
    for _ in range(degree):
        squares, moment = x.sum(partial(_next_moments, np.array([*constants, centre, 1.0])))
        constants += [centre, squares**0.5]
        centre = moment / squares
    return constants


def _next_moments(recurrence: Floats, x: Floats, freq: Floats | None) -> tuple[float, float]:
    squares = np.square(_orthonormal(x, recurrence)[-1])
    return total(squares, freq), total(squares * (x - recurrence[0]), freq)


def _orthonormal(x: Floats, recurrence: Floats) -> Floats:
    centres = recurrence[::2]
    lengths = recurrence[1::2]
    x = x - centres[0]
    columns = [np.zeros_like(x), np.full_like(x, 1 / lengths[0])]
    for k in range(1, len(centres)):
        columns.append(((x - centres[k]) * columns[-1] - lengths[k - 1] * columns[-2]) / lengths[k])
    return np.array(columns[2:])


def _poly(x: Floats, degree: int = 1, raw: bool = False, recurrence: Floats | None = None) -> ColumnSet:
    if raw or recurrence is None:
        bases = [column ** np.arange(1.0, degree + 1)[:, None] for column in x]
    else:
        bases = list(map(_orthonormal, x, np.split(recurrence, len(x))))
    if len(bases) == 1:
        return ColumnSet(bases[0])
    products = [
        np.prod([basis[power - 1] for basis, power in zip(bases, powers, strict=True) if power], axis=0)
        for powers in exponents(len(x), degree)
    ]
    return ColumnSet(np.array(products))


def exponents(columns: int, degree: int) -> list[tuple[int, ...]]:
    """Each column's degree in every term of a polynomial but the constant, the first column changing fastest."""
    terms: list[tuple[int, ...]] = [()]
    for _ in range(columns):
        terms = [(power, *later) for later in terms for power in range(degree - sum(later) + 1)]
    return terms[1:]


_X = {"x": numeric_columns}

FUNCTIONS = {
    "scale": Function(_scale, {**_X, "center": _switch_or_numbers, "scale": _switch_or_numbers}, _learn_scale),
    "poly": Function(_poly, {**_X, "degree": count, "raw": switch, "recurrence": numeric_vector}, _learn_poly),
}
