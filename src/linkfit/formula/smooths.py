"""Cubic regression splines and their tensor products, in columns whose penalties do not mix.

A margin's columns are the splines through the eigenvectors of its roughness at the knots. The first is the constant,
which the intercept replaces, and in a spline that is not cyclic the second is the straight line.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from linkfit.arrays import Floats
from linkfit.formula.syntax import Scalar
from linkfit.formula.values import (
    MOST_COLUMNS,
    ColumnSet,
    Constants,
    Function,
    Misuse,
    numeric_columns,
    numeric_vector,
    vector,
)
from linkfit.parallel.threads import map_all
from linkfit.parallel.values import Values

MOST_KNOTS = 200
_RUN = 50_000
_MOST_GATHERED = 5_000_000
_OTHER_BASES = {"re": "For random effects, write (1 | g)", "fs": "For a curve in each group, use by="}


class Margin(NamedTuple):
    """One variable's knots, and a column of `values` at them for each of its splines."""

    knots: Floats
    values: Floats

    @property
    def cyclic(self) -> bool:
        """Whether the last knot is the first again."""
        return len(self.values.T) < len(self.knots)

    def __call__(self, x: Floats, derivative: int = 0) -> Floats:
        """A row for each spline. Beyond the knots they are straight, or repeat. A tiny imaginary part gives slopes."""
        from linkfit.formula.cubics import evaluate_cubics

        if np.iscomplexobj(x):
            return np.asarray(self(x.real) + 1j * x.imag * self(x.real, 1))
        if self.cyclic:
            x = self.knots[0] + (x - self.knots[0]) % np.ptp(self.knots)
        table = _pieces(self.knots.tobytes(), self.values.tobytes(), derivative)
        out = np.empty((len(table), len(x)))
        evaluate_cubics(np.array(self.knots), table, np.require(x, float, ["C", "W"]), out)
        return out

    def sums(self, x: Floats, freq: Floats | None) -> Floats:
        """Each spline's sum over some rows."""
        runs = (slice(at, at + _RUN) for at in range(0, len(x), _RUN))
        parts = map_all(lambda run: self(x[run]) @ (np.ones(len(x[run])) if freq is None else freq[run]), list(runs))
        return np.asarray(sum(parts, np.zeros(self.values.shape[1])))

    def roughness_root(self) -> Floats:
        """Rows whose products integrate those of the splines' second derivatives, which are straight between knots."""
        bends = self(self.knots, 2)
        left, right = bends[:, :-1], bends[:, 1:]
        return np.asarray(np.hstack([left, right, left + right]) * np.tile(np.sqrt(np.diff(self.knots) / 6), 3))


@lru_cache(maxsize=256)
def _pieces(knots: bytes, values: bytes, derivative: int) -> Floats:
    """The table of `evaluate_cubics`, which every block of rows needs again."""
    from scipy.interpolate import CubicSpline

    x = np.frombuffer(knots)
    y = np.frombuffer(values).reshape(len(x), -1)
    spline = CubicSpline(x, y, bc_type="periodic" if len(y.T) < len(x) else "natural")
    slopes = spline(x[[0, -1]], 1)
    ends = y[[0, -1]]
    lines = np.array([0 * ends, 0 * ends, slopes, ends])
    table = np.concatenate([lines[:, :1], spline.c, lines[:, 1:]], axis=1).T
    for _ in range(derivative):
        table = np.roll(table * [3, 2, 1, 0], 1, axis=-1)
    return np.ascontiguousarray(table)


def margins_of(k: Floats, bs: Sequence[Scalar], knots: Floats, values: Floats) -> Iterator[Margin]:
    """From a frozen call's constants."""
    for count, basis in zip(k.astype(int).tolist(), bs, strict=True):
        own, knots = np.split(knots, [count])
        table, values = np.split(values, [count * (count - (basis == "cc"))])
        yield Margin(own, table.reshape(count, -1))


def _products(parts: Sequence[Floats]) -> Floats:
    """Every product of one row from each part, the first changing fastest, but that of the constants."""
    return reduce(lambda one, other: (other[:, None] * one).reshape(len(one) * len(other), -1), parts)[1:]


def _smooth(x: Floats, k: Floats, bs: Sequence[Scalar], knots: Floats, values: Floats, centre: Floats) -> ColumnSet:
    parts = [margin(column) for margin, column in zip(margins_of(k, bs, knots, values), x, strict=True)]
    columns = _products(parts)
    columns -= centre[:, None]
    return ColumnSet(columns)


def penalties(k: Floats, bs: Sequence[Scalar], knots: Floats, values: Floats, centre: Floats) -> Floats:
    """From a frozen call's constants, a row for each margin: how rough each column is along it."""
    margins = list(margins_of(k, bs, knots, values))
    rows = []
    for at, margin in enumerate(margins):
        own = np.square(margin.roughness_root()).sum(axis=1)
        own[: 2 - margin.cyclic] = 0.0
        parts = [
            own / own.max() if other == at else np.ones(each.values.shape[1]) for other, each in enumerate(margins)
        ]
        rows.append(_products([each[:, None] for each in parts]).ravel())
    return np.array(rows)


def _learn_s(*x: Values, k: Floats | None = None, **others: object) -> Constants:
    if len(x) > 1:
        raise Misuse("takes one column. For a surface, use te(x, z)")
    return _learn(x, np.array([10.0]) if k is None else k, **others)  # type: ignore[arg-type]


def _learn_te(*x: Values, k: Floats | None = None, **others: object) -> Constants:
    return _learn(x, np.array([5.0]) if k is None else k, **others)  # type: ignore[arg-type]


def _learn(
    x: Sequence[Values], k: Floats, bs: Sequence[Scalar] = ("cr",), knots: Floats | None = None, **frozen: object
) -> Constants:
    if frozen:
        raise Misuse(f"works out {' and '.join(frozen)} itself. Remove that")
    if {len(k), len(bs)} - {1, len(x)} or (knots is not None and len(x) > 1):
        raise Misuse("takes one k and one bs, or one for each column, and knots for a single column only")
    if unknown := [each for each in bs if each not in ("cr", "cc")]:
        raise Misuse(f'has bs = "cr" and the cyclic "cc". {_OTHER_BASES.get(str(unknown[0]), "Leave bs out")}')
    counts = np.resize([len(knots)] if knots is not None and len(knots) > 2 else k, len(x))
    bases = tuple(bs) * (len(x) // len(bs))
    if any(count not in range(3 + (each == "cc"), MOST_KNOTS + 1) for count, each in zip(counts, bases, strict=True)):
        raise Misuse(f"needs a whole k from 3, or if cyclic from 4, to {MOST_KNOTS}")
    if counts.prod() > MOST_COLUMNS:
        raise Misuse(f"would make over {MOST_COLUMNS:,} columns. Lower k")
    margins = [
        _learn_margin(_place(column, int(count), knots), cyclic=basis == "cc")
        for column, count, basis in zip(x, counts, bases, strict=True)
    ]
    return {
        "k": tuple(map(float, counts)),
        "bs": bases,
        "knots": tuple(np.concatenate([each.knots for each in margins]).tolist()),
        "values": tuple(np.concatenate([each.values.ravel() for each in margins]).tolist()),
        "centre": tuple((_sums(x, margins) / x[0].count).tolist()),
    }


def _sums(x: Sequence[Values], margins: Sequence[Margin]) -> Floats:
    """Those of the columns over the rows."""
    if len(x) == 1:
        return x[0].sum(margins[0].sums)[1:]
    total: Floats | float = 0.0
    for pieces in zip(*(column.pieces.each(lambda piece: piece) for column in x), strict=True):
        freq = pieces[0][1]
        for run in (slice(at, at + _RUN) for at in range(0, len(pieces[0][0]), _RUN)):
            columns = _products([margin(values[run]) for margin, (values, _) in zip(margins, pieces, strict=True)])
            total += columns.sum(axis=1) if freq is None else columns @ freq[run]
    return np.asarray(total)


def _place(x: Values, count: int, given: Floats | None) -> Floats:
    """At equal steps through the distinct values, as mgcv's are. Two `given` knots are the ends."""
    if given is not None and (len(given) < 2 or len(np.unique(given)) < len(given) or not np.isfinite(given).all()):
        raise Misuse("needs as knots the two ends, or all of them, each once")
    if given is not None and len(given) > 2:
        return np.sort(given)
    shares = np.linspace(0, 1, count)
    distinct = x.few(_MOST_GATHERED if x.count <= _MOST_GATHERED or x.pieces.only else 10_000)
    if distinct is None:
        knots = x.quantiles(shares)
    elif len(distinct) < count:
        fewer = f"Use k = {len(distinct)}" if len(distinct) > 2 else "Use the column itself"
        raise Misuse(f"has k = {count} for a column with only {len(distinct)} distinct values. {fewer}")
    else:
        knots = np.quantile(distinct if given is None else np.union1d(distinct.clip(*np.sort(given)), given), shares)
    if given is not None:
        knots[[0, -1]] = np.sort(given)
    if not (np.diff(knots) > 0).all():
        raise Misuse("finds too many tied values to place its knots. Lower k, or give knots=")
    return np.asarray(knots)


def _learn_margin(knots: Floats, *, cyclic: bool) -> Margin:
    count = len(knots) - cyclic
    at_knots = np.eye(count)[np.arange(len(knots)) % count]
    line = (knots - knots.mean()) / np.ptp(knots)
    flat = np.column_stack([np.ones(count), line[:count]])[:, : 2 - cyclic]
    flat /= np.linalg.norm(flat, axis=0)
    curved = null_space(flat.T)
    # From the root, as uneven knots spread the roughness itself over more digits than there are.
    vectors = np.linalg.svd(curved.T @ Margin(knots, at_knots).roughness_root(), full_matrices=False)[0][:, ::-1]
    # The constant is then exactly 1.
    return Margin(knots, at_knots @ np.hstack([flat, curved @ vectors]) / flat[0, 0])


_PARAMETERS = {"x": numeric_columns, "k": numeric_vector, "bs": vector, "knots": numeric_vector}
_FROZEN = {"values": numeric_vector, "centre": numeric_vector}

FUNCTIONS = {
    "s": Function(_smooth, {**_PARAMETERS, **_FROZEN}, _learn_s),
    "te": Function(_smooth, {**_PARAMETERS, **_FROZEN}, _learn_te),
}
