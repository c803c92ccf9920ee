"""Transforms that learn constants from the rows used: moments, orthogonal polynomials and splines.

Each `_learn` function takes the rows' frequencies first, so that a row that occurs twice counts twice.
"""

import numpy as np
from scipy.linalg import qr

from linkfit.arrays import Floats
from linkfit.data.columns import Numbers
from linkfit.formula.syntax import Literal, Scalar
from linkfit.formula.values import (
    Function,
    Matrix,
    Misuse,
    count,
    numeric_column,
    numeric_vector,
    scalar,
    switch,
)

Constants = dict[str, Literal]


def _mean(freq: Floats | None, x: Floats) -> float:
    return float(np.average(x, weights=freq))


def _spread(freq: Floats | None, deviations: Floats) -> float:
    rows = len(deviations) if freq is None else freq.sum()
    return float(np.sqrt(_mean(freq, deviations**2) * rows / max(rows - 1, 1)))


def _sd(freq: Floats | None, x: Floats) -> float:
    return _spread(freq, x - _mean(freq, x))


def quantiles(freq: Floats | None, x: Floats, shares: Floats) -> Floats:
    """R's default quantiles, which interpolate between order statistics."""
    if freq is None:
        return np.asarray(np.quantile(x, shares))
    order = np.argsort(x)
    reached = np.cumsum(freq[order])
    position = shares * (reached[-1] - 1)
    below, above = (x[order[np.searchsorted(reached, f(position), side="right")]] for f in (np.floor, np.ceil))
    return np.asarray(below + (position % 1) * (above - below))


def _learn_scale(freq: Floats | None, x: Floats, center: Scalar = True, scale: Scalar = True) -> Constants:
    if isinstance(center, str) or isinstance(scale, str):
        raise Misuse("needs TRUE, FALSE or a number for center and scale")
    origin = _mean(freq, x) if center is True else float(center)
    if scale is True and center is True and x.min() == x.max():
        raise Misuse("cannot scale a column that has only one value. Remove the term")
    unit = _spread(freq, x - origin) if scale is True else 1.0 if scale is False else scale
    return {"center": origin, "scale": unit}


def _scale(x: Floats, center: float = 0.0, scale: float = 1.0) -> Numbers:
    return Numbers((x - center) / scale)


def _learn_poly(
    freq: Floats | None, x: Floats, degree: int = 1, raw: bool = False, recurrence: Floats | None = None
) -> Constants:
    """Find the three-term recurrence of the polynomials that are orthonormal over the rows."""
    if raw:
        return {"degree": float(degree), "raw": True}
    if recurrence is not None:
        raise Misuse("works out the recurrence itself. Remove it")
    if len(np.unique(x[: 100 * degree])) <= degree and (distinct := len(np.unique(x))) <= degree:
        raise Misuse(f"of degree {degree} needs {degree + 1} distinct values, and has {distinct}. Lower the degree")
    weights = np.ones_like(x) if freq is None else freq
    origin = _mean(freq, x)
    x, length = x - origin, float(np.sqrt(weights.sum()))
    constants = [origin, length]
    before, current = np.zeros_like(x), np.full_like(x, 1 / length)
    for _ in range(degree):
        centre = float(weights * current @ (x * current))
        following = (x - centre) * current - length * before
        length = float(np.sqrt(weights * following @ following))
        before, current = current, following / length
        constants += [centre, length]
    return {"degree": float(degree), "recurrence": tuple(constants)}


def _poly(x: Floats, degree: int = 1, raw: bool = False, recurrence: Floats | None = None) -> Matrix:
    if raw or recurrence is None:
        return Matrix(x ** np.arange(1.0, degree + 1)[:, None])
    centres, lengths = recurrence[::2], recurrence[1::2]
    x = x - centres[0]
    columns = [np.zeros_like(x), np.full_like(x, 1 / lengths[0])]
    for k in range(1, len(centres)):
        columns.append(((x - centres[k]) * columns[-1] - lengths[k - 1] * columns[-2]) / lengths[k])
    return Matrix(np.array(columns[2:]))


def _place_knots(
    freq: Floats | None, x: Floats, inner: int, knots: Floats | None, boundary: Floats | None
) -> Constants:
    ends = np.array([x.min(), x.max()]) if boundary is None else np.sort(boundary)
    if len(ends) != 2:
        raise Misuse("needs two boundary knots, as in Boundary.knots = c(0, 10)")
    inside = (x >= ends[0]) & (x <= ends[1])
    if not np.isfinite(ends).all() or ends[0] == ends[1] or not inside.any():
        raise Misuse("needs a column that varies, between two finite boundary knots")
    if knots is None:
        knots = quantiles(None if freq is None else freq[inside], x[inside], np.arange(1, inner + 1) / (inner + 1))
        # Ties can put a quantile on a boundary. R moves it an eighth of the way to the next knot.
        between = knots[(knots > ends[0]) & (knots < ends[1])]
        if knots.size and (knots[0] == ends[1] or knots[-1] == ends[0]):
            raise Misuse("finds too many tied values to place its knots. Lower df, or give knots=")
        knots[knots == ends[0]] = ends[0] + (between.min(initial=ends[1]) - ends[0]) / 8
        knots[knots == ends[1]] = ends[1] - (ends[1] - knots[knots < ends[1]].max(initial=ends[0])) / 8
    elif ((knots <= ends[0]) | (knots >= ends[1])).any():
        raise Misuse(f"needs knots strictly between {ends[0]:g} and {ends[1]:g}")
    return {"knots": tuple(np.sort(knots).tolist()), "Boundary.knots": tuple(ends.tolist())}


def _learn_ns(
    freq: Floats | None,
    x: Floats,
    df: int = 1,
    knots: Floats | None = None,
    boundary_knots: Floats | None = None,
) -> Constants:
    return _place_knots(freq, x, df - 1, knots, boundary_knots)


def _learn_bs(
    freq: Floats | None,
    x: Floats,
    df: int | None = None,
    knots: Floats | None = None,
    degree: int = 3,
    boundary_knots: Floats | None = None,
) -> Constants:
    if df is not None and df < degree:
        raise Misuse(f"of degree {degree} needs df of at least {degree}")
    return {"degree": float(degree), **_place_knots(freq, x, (df or degree) - degree, knots, boundary_knots)}


def _splines(x: Floats, knots: Floats, ends: Floats, degree: int, derivative: int = 0) -> Floats:
    """The B-splines at x, a row for each, without the first, which the intercept stands for."""
    from scipy.interpolate import BSpline

    every = np.concatenate([np.repeat(ends[0], degree + 1), knots, np.repeat(ends[1], degree + 1)])
    return np.asarray(BSpline(every, np.eye(len(every) - degree - 1)[:, 1:], degree)(x, derivative).T)


def _bs(x: Floats, knots: Floats, degree: int, boundary_knots: Floats) -> Matrix:
    return Matrix(_splines(x, knots, boundary_knots, degree))


def _ns(x: Floats, knots: Floats, boundary_knots: Floats) -> Matrix:
    """Cubic splines that are straight at the boundary knots and beyond them."""
    inner, ends = knots, boundary_knots
    nearest = np.clip(x, ends[0], ends[1])
    basis = _splines(nearest, inner, ends, 3)
    if (outside := np.flatnonzero(x != nearest)).size:
        basis[:, outside] += (x - nearest)[outside] * _splines(nearest[outside], inner, ends, 3, derivative=1)
    straight = qr(_splines(ends, inner, ends, 3, derivative=2))[0][:, 2:]
    return Matrix(straight.T @ basis)


def _unreachable(x: Floats) -> float:
    raise Misuse("was not learned from any rows")


_X = {"x": numeric_column}
_KNOTS = {**_X, "df": count, "knots": numeric_vector}

FUNCTIONS = {
    "mean": Function(_unreachable, _X, _mean),
    "sd": Function(_unreachable, _X, _sd),
    "median": Function(_unreachable, _X, lambda freq, x: float(quantiles(freq, x, np.array([0.5]))[0])),
    "scale": Function(_scale, {**_X, "center": scalar, "scale": scalar}, _learn_scale),
    "poly": Function(_poly, {**_X, "degree": count, "raw": switch, "recurrence": numeric_vector}, _learn_poly),
    "ns": Function(_ns, {**_KNOTS, "Boundary.knots": numeric_vector}, _learn_ns),
    "bs": Function(_bs, {**_KNOTS, "degree": count, "Boundary.knots": numeric_vector}, _learn_bs),
}
