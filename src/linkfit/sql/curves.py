"""Variables with several columns in SQL: splines as polynomial pieces, and polynomials by their roots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import mul

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from linkfit.arrays import Floats
from linkfit.formula.learned import exponents
from linkfit.formula.smooths import Margin
from linkfit.sql.code import ZERO, Sql, call, case, literal, polynomial, total


@dataclass(frozen=True)
class Columns:
    """So many numeric columns, known by the sum that they give with any coefficients."""

    count: int
    combined: Callable[[Floats], Sql]

    @classmethod
    def of(cls, columns: Sequence[Sql]) -> "Columns":
        """Columns that are each written out."""

        def combined(coef: Floats) -> Sql:
            pairs = zip(coef.tolist(), columns, strict=True)
            return total(column if each == 1 else each * column for each, column in pairs if each)

        return cls(len(columns), combined)

    @property
    def each(self) -> list[Sql]:
        """The columns one by one."""
        return [self.combined(unit) for unit in np.eye(self.count)]


def spline(x: Sql, basis: Callable[[Floats], Floats], knots: Floats, degree: int, *, straight: bool) -> Columns:
    """A spline, found by interpolating its own basis. Beyond the outer knots it is `straight`, or its pieces go on."""
    knots = np.unique(knots)
    span = knots[-1] - knots[0]
    pieces = [(low, high, degree) for low, high in pairwise(knots)]
    if straight:
        pieces = [(knots[0], knots[0] - span, 1), *pieces, (knots[-1], knots[-1] + span, 1)]
    ends = knots if straight else knots[1:-1]
    tables = [_interpolated(basis, *piece) for piece in pieces]

    def combined(coef: Floats) -> Sql:
        if not coef.any():
            return ZERO
        starts = (float(piece[0]) for piece in pieces)
        *values, last = (polynomial(x - at, (table @ coef).tolist()) for at, table in zip(starts, tables, strict=True))
        return case(zip((x.test("<", end) for end in ends.tolist()), values, strict=True), last)

    return Columns(tables[0].shape[1], combined)


def smooth(inputs: Sequence[Sql], margins: Sequence[Margin], centre: Floats) -> Columns:
    """The columns of `s` or `te`: the products of each margin's splines but the first, less their means."""
    splines = []
    for x, margin in zip(inputs, margins, strict=True):
        start, period = float(margin.knots[0]), float(np.ptp(margin.knots))
        within = x - period * call("FLOOR", (x - start) / period) if margin.cyclic else x
        splines.append(spline(within, margin.__call__, margin.knots, 3, straight=not margin.cyclic))

    def product(table: Floats, left: Sequence[Columns]) -> Sql:
        if len(left) == 1:
            return left[0].combined(table)
        return total(column * product(each, left[1:]) for column, each in zip(left[0].each, table, strict=True))

    def combined(coef: Floats) -> Sql:
        table = np.append(-coef @ centre, coef).reshape([each.count for each in splines], order="F")
        return product(table, splines)

    return Columns(len(centre), combined)


def _interpolated(basis: Callable[[Floats], Floats], start: float, stop: float, degree: int) -> Floats:
    """By power of the distance from `start` and by column, the coefficients of one piece."""
    points = start + (stop - start) * (1 + np.polynomial.chebyshev.chebpts1(degree + 1)) / 2
    shares = np.vander((points - start) / (stop - start), increasing=True)
    return np.asarray(np.linalg.solve(shares, basis(points).T) / (stop - start) ** np.arange(degree + 1)[:, None])


def polynomials(inputs: Sequence[Sql], degree: int, recurrence: Floats | None) -> Columns:
    """The columns of `poly`: plain powers, or those of the orthonormal polynomials of a recurrence."""
    if recurrence is None:
        bases = [[x**power if power > 1 else x for power in range(1, degree + 1)] for x in inputs]
    else:
        bases = list(map(_orthonormal, inputs, np.split(recurrence, len(inputs))))
    products = (
        reduce(mul, (basis[power - 1] for basis, power in zip(bases, powers, strict=True) if power))
        for powers in exponents(len(inputs), degree)
    )
    return Columns.of(list(products))


def _orthonormal(x: Sql, recurrence: Floats) -> list[Sql]:
    """As products over their roots, which keep their digits at any degree where sums of powers would not."""
    centres, lengths = recurrence[::2], recurrence[1::2]
    centred = x - float(centres[0])
    columns = []
    for degree in range(1, len(centres)):
        roots = eigvalsh_tridiagonal(centres[1 : degree + 1], lengths[1:degree])
        column = literal(1 / lengths[0])
        for root, length in zip(roots.tolist(), lengths[1:].tolist(), strict=False):
            column = column * (centred - root) / length
        columns.append(column)
    return columns
