"""Regression splines, whose knots are learned from the rows used."""

import numpy as np
from scipy.linalg import qr

from linkfit.arrays import Floats
from linkfit.formula.values import ColumnSet, Constants, Function, Misuse, count, numeric_column, numeric_vector, switch
from linkfit.parallel.values import Piece, Values

_TIED_SHARE = 0.05
_FEW_ROWS = 100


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


def _learn_ns(
    x: Values,
    df: int | None = None,
    knots: Floats | None = None,
    intercept: bool = False,
    boundary_knots: Floats | None = None,
) -> Constants:
    inner = max((df or 0) - 1 - int(intercept), 0)
    return _place_knots(x, inner, knots, boundary_knots) | ({"intercept": True} if intercept else {})


def _learn_bs(
    x: Values,
    df: int | None = None,
    knots: Floats | None = None,
    degree: int = 3,
    intercept: bool = False,
    boundary_knots: Floats | None = None,
) -> Constants:
    least = degree + int(intercept)
    if df is not None and df < least:
        raise Misuse(f"of degree {degree} needs df of at least {least}")
    placed = _place_knots(x, (df or least) - least, knots, boundary_knots)
    return {"degree": float(degree), **placed} | ({"intercept": True} if intercept else {})


def _splines(x: Floats, knots: Floats, ends: Floats, degree: int, intercept: bool, derivative: int = 0) -> Floats:
    """The B-splines at x, a row for each, with the first only if they are to span the `intercept`."""
    from scipy.interpolate import BSpline

    every = np.concatenate([np.repeat(ends[0], degree + 1), knots, np.repeat(ends[1], degree + 1)])
    return np.asarray(
        BSpline(every, np.eye(len(every) - degree - 1)[:, 0 if intercept else 1 :], degree)(x, derivative).T
    )


def _bs(x: Floats, knots: Floats, degree: int, boundary_knots: Floats, intercept: bool = False) -> ColumnSet:
    return ColumnSet(_splines(x, knots, boundary_knots, degree, intercept))


def _ns(x: Floats, knots: Floats, boundary_knots: Floats, intercept: bool = False) -> ColumnSet:
    """Cubic splines that are straight at the boundary knots and beyond them."""
    nearest = np.clip(x, *boundary_knots)
    basis = _splines(nearest, knots, boundary_knots, 3, intercept)
    if (outside := np.flatnonzero(x != nearest)).size:
        slopes = _splines(nearest[outside], knots, boundary_knots, 3, intercept, derivative=1)
        basis[:, outside] += (x - nearest)[outside] * slopes
    return ColumnSet(_straight(knots, boundary_knots, intercept) @ basis)


def bs_slopes(x: Floats, knots: Floats, degree: int, boundary_knots: Floats, intercept: bool = False) -> Floats:
    """The derivative of each column of `bs`. At a corner it is the mean of those on the two sides."""
    right = _splines(x, knots, boundary_knots, degree, intercept, derivative=1)
    if not np.isin(x, knots).any():
        return right
    return (right + _splines(np.nextafter(x, -np.inf), knots, boundary_knots, degree, intercept, derivative=1)) / 2


def ns_slopes(x: Floats, knots: Floats, boundary_knots: Floats, intercept: bool = False) -> Floats:
    """The derivative of each column of `ns`."""
    slopes = _splines(np.clip(x, *boundary_knots), knots, boundary_knots, 3, intercept, derivative=1)
    return _straight(knots, boundary_knots, intercept) @ slopes


def _straight(knots: Floats, ends: Floats, intercept: bool) -> Floats:
    """The combinations of cubic B-splines that have no curvature at the ends, a row for each."""
    return np.asarray(qr(_splines(ends, knots, ends, 3, intercept, derivative=2))[0][:, 2:].T)


def _learn_rcs(x: Values, parms: Floats | None = None) -> Constants:
    """`parms` is the knots, or their number."""
    if parms is None or len(parms) == 1:
        wanted = 5 if parms is None else count(float(parms[0]))
        if wanted < 3 or x.count < 6:
            raise Misuse("needs at least 3 knots and 6 rows")
        distinct = x.few(wanted + 2)
        parms = _harrell_knots(x, wanted) if distinct is None else distinct[1:-1]
    knots = np.unique(parms)
    if len(knots) < 3 or not np.isfinite(knots).all():
        raise Misuse("needs 3 distinct knots, and ties may leave fewer. Give them, as in rcs(x, c(1, 2, 5))")
    return {"parms": tuple(knots.tolist())}


def _harrell_knots(x: Values, wanted: int) -> Floats:
    """Knots at equally spaced quantiles (Harrell, Regression Modeling Strategies, 2.4.6).

    A pile of ties at an end, such as many zeros, puts the outer knot on the next value, and has no say in the others.
    """
    tail = 0.1 if wanted == 3 else 0.05 if wanted <= 6 else 0.025
    piled_low, piled_high = _piled_ends(x)
    outer = []
    if piled_low:
        outer.append(_above(x, x.extent[0]).extent[0])
        x = _above(x, outer[-1])
    if piled_high:
        outer.append(_below(x, x.extent[1]).extent[1])
        x = _below(x, outer[-1])
    rest = wanted - len(outer)
    knots = x.quantiles(np.linspace(tail if rest > 2 else 0.5, 1 - tail, rest))
    if rest > 1 and 5 <= x.count < _FEW_ROWS:
        # Too few rows for quantiles so far out: the fifth value from each end stands in.
        ordered = np.sort(np.concatenate(list(x.pieces.each(_repeated))))
        knots[0] = knots[0] if piled_low else ordered[4]
        knots[-1] = knots[-1] if piled_high else ordered[-5]
    return np.append(outer, knots)


def _piled_ends(x: Values) -> tuple[bool, bool]:
    """Whether the least value is much tied, and whether the greatest is. Neither counts if one between them is too."""

    def is_piled(value: float) -> bool:
        return x.between(value, value).count / x.count >= _TIED_SHARE

    low, high = map(is_piled, x.extent)
    if low or high:
        # A value that is much tied among all rows is so in some piece.
        suspects = np.setdiff1d(np.concatenate(list(x.pieces.each(_much_tied))), x.extent)
        rows = x.sum(lambda values, freq: _rows_at(suspects, values, freq))
        if (rows / x.count >= _TIED_SHARE).any():
            return False, False
    return low, high


def _much_tied(piece: Piece) -> Floats:
    distinct = np.unique(piece[0])
    rows = _rows_at(distinct, *piece)
    return np.compress(rows / rows.sum() >= _TIED_SHARE, distinct)


def _rows_at(points: Floats, values: Floats, freq: Floats | None) -> Floats:
    """How many rows have each of some sorted values."""
    among = np.isin(values, points)
    places = np.searchsorted(points, values[among])
    return np.bincount(places, None if freq is None else freq[among], len(points)).astype(np.float64)


def _above(x: Values, value: float) -> Values:
    return x.between(np.nextafter(value, np.inf), np.inf)


def _below(x: Values, value: float) -> Values:
    return x.between(-np.inf, np.nextafter(value, -np.inf))


def _repeated(piece: Piece) -> Floats:
    values, freq = piece
    return values if freq is None else np.repeat(values, freq.astype(np.intp))


def _rcs(x: Floats, parms: Floats) -> ColumnSet:
    """The column itself, and truncated cubes combined to be straight beyond the last knot, in the column's units."""
    span = parms[-1] - parms[0]
    cubes = span * np.maximum((x - parms[:, None]) / span, 0) ** 3
    reach = ((parms[-1] - parms[:-2]) / (parms[-1] - parms[-2]))[:, None]
    return ColumnSet(np.vstack([x, cubes[:-2] - reach * cubes[-2] + (reach - 1) * cubes[-1]]))


_KNOTS = {"x": numeric_column, "df": count, "knots": numeric_vector}
_ENDS = {"intercept": switch, "Boundary.knots": numeric_vector}

FUNCTIONS = {
    "ns": Function(_ns, {**_KNOTS, **_ENDS}, _learn_ns),
    "bs": Function(_bs, {**_KNOTS, "degree": count, **_ENDS}, _learn_bs),
    "rcs": Function(_rcs, {"x": numeric_column, "parms": numeric_vector}, _learn_rcs),
}
