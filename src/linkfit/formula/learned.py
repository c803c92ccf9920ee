"""Transforms that learn constants from the rows used: moments, orthogonal polynomials and splines."""

from functools import partial

import numpy as np
from scipy.linalg import qr

from linkfit.arrays import Floats
from linkfit.data.columns import Numbers
from linkfit.formula.syntax import Literal, Scalar
from linkfit.formula.values import Function, Matrix, Misuse, count, numeric_column, numeric_vector, scalar, switch
from linkfit.sweeps.values import Values, total

Constants = dict[str, Literal]
_MOST_DEGREE = 50


def _learn_scale(x: Values, center: Scalar = True, scale: Scalar = True) -> Constants:
    if isinstance(center, str) or isinstance(scale, str):
        raise Misuse("needs TRUE, FALSE or a number for center and scale")
    origin = x.mean if center is True else float(center)
    if scale is True and center is True and x.extent[0] == x.extent[1]:
        raise Misuse("cannot scale a column that has only one value. Remove the term")
    return {"center": origin, "scale": x.spread_about(origin) if scale is True else 1.0 if scale is False else scale}


def _scale(x: Floats, center: float = 0.0, scale: float = 1.0) -> Numbers:
    return Numbers((x - center) / scale)


def _learn_poly(x: Values, degree: int = 1, raw: bool = False, recurrence: Floats | None = None) -> Constants:
    """Find the three-term recurrence of the polynomials that are orthonormal over the rows, a sweep for each."""
    if raw:
        return {"degree": float(degree), "raw": True}
    if recurrence is not None:
        raise Misuse("works out the recurrence itself. Remove it")
    if degree > _MOST_DEGREE:
        raise Misuse(f"goes up to degree {_MOST_DEGREE}. For more freedom, use ns()")
    if (distinct := x.few(degree)) is not None:
        raise Misuse(
            f"of degree {degree} needs {degree + 1} distinct values, and has {len(distinct)}. Lower the degree"
        )
    constants, centre = [x.mean, x.count**0.5], 0.0
    for _ in range(degree):
        squares, moment = x.sum(partial(_next_moments, np.array([*constants, centre, 1.0])))
        constants += [centre, squares**0.5]
        centre = moment / squares
    return {"degree": float(degree), "recurrence": tuple(constants)}


def _next_moments(recurrence: Floats, x: Floats, freq: Floats | None) -> tuple[float, float]:
    squares = np.square(_poly(x, recurrence=recurrence).values[-1])
    return total(squares, freq), total(squares * (x - recurrence[0]), freq)


def _poly(x: Floats, degree: int = 1, raw: bool = False, recurrence: Floats | None = None) -> Matrix:
    if raw or recurrence is None:
        return Matrix(x ** np.arange(1.0, degree + 1)[:, None])
    centres, lengths = recurrence[::2], recurrence[1::2]
    x = x - centres[0]
    columns = [np.zeros_like(x), np.full_like(x, 1 / lengths[0])]
    for k in range(1, len(centres)):
        columns.append(((x - centres[k]) * columns[-1] - lengths[k - 1] * columns[-2]) / lengths[k])
    return Matrix(np.array(columns[2:]))


def _place_knots(x: Values, inner: int, knots: Floats | None, boundary: Floats | None) -> Constants:
    ends = np.array(x.extent) if boundary is None else np.sort(boundary)
    if len(ends) != 2 or not np.isfinite(ends).all() or ends[0] == ends[1] or not (x := x.between(*ends)).count:
        raise Misuse("needs two boundary knots, and a column that varies between them")
    if knots is None:
        knots = x.quantiles(np.arange(1, inner + 1) / (inner + 1))
        # Ties can put a quantile on a boundary. R moves it an eighth of the way to the next knot.
        between = knots[(knots > ends[0]) & (knots < ends[1])]
        if knots.size and (knots[0] == ends[1] or knots[-1] == ends[0]):
            raise Misuse("finds too many tied values to place its knots. Lower df, or give knots=")
        knots[knots == ends[0]] = ends[0] + (between.min(initial=ends[1]) - ends[0]) / 8
        knots[knots == ends[1]] = ends[1] - (ends[1] - knots[knots < ends[1]].max(initial=ends[0])) / 8
    elif ((knots <= ends[0]) | (knots >= ends[1])).any():
        raise Misuse(f"needs knots strictly between {ends[0]:g} and {ends[1]:g}")
    return {"knots": tuple(np.sort(knots).tolist()), "Boundary.knots": tuple(ends.tolist())}


def _learn_ns(x: Values, df: int = 1, knots: Floats | None = None, boundary_knots: Floats | None = None) -> Constants:
    return _place_knots(x, df - 1, knots, boundary_knots)


def _learn_bs(
    x: Values, df: int | None = None, knots: Floats | None = None, degree: int = 3, boundary_knots: Floats | None = None
) -> Constants:
    if df is not None and df < degree:
        raise Misuse(f"of degree {degree} needs df of at least {degree}")
    return {"degree": float(degree), **_place_knots(x, (df or degree) - degree, knots, boundary_knots)}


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
    "mean": Function(_unreachable, _X, lambda x: x.mean),
    "sd": Function(_unreachable, _X, lambda x: x.spread_about(x.mean)),
    "median": Function(_unreachable, _X, lambda x: float(x.quantiles(np.array([0.5]))[0])),
    "scale": Function(_scale, {**_X, "center": scalar, "scale": scalar}, _learn_scale),
    "poly": Function(_poly, {**_X, "degree": count, "raw": switch, "recurrence": numeric_vector}, _learn_poly),
    "ns": Function(_ns, {**_KNOTS, "Boundary.knots": numeric_vector}, _learn_ns),
    "bs": Function(_bs, {**_KNOTS, "degree": count, "Boundary.knots": numeric_vector}, _learn_bs),
}
