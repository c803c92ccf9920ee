"""The supremum of the likelihood within strata.

It rises without end along a direction that puts no event below another row of its stratum, and some above. So
separation is decided first, by a linear programme on those differences. What is left has a finite maximum.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from linkfit.arrays import Floats, Ints, Mask
from linkfit.errors import ConvergenceError, DataError
from linkfit.likelihoods.sweep import Point
from linkfit.linalg.cone import innermost
from linkfit.linalg.gram import Cholesky, Gram, factorize
from linkfit.solvers.newton import Search, Step, Verdict, minimize
from linkfit.solvers.separation import Limit, evened, limit_of_margins, moved, typical_sizes, without_rounding

_MOST_CELLS = 50_000_000
_ALIASED = 1e-9
_COLLINEAR = 1e-3
_DAMPING = 1e-14
_LEAST_INFORMATION = 1e-100
_FLAT = 1e4
_STILL = 1e-6


@dataclass(frozen=True)
class MatchedSets:
    """Single trials in the order of their `stratum`, which counts from 0. Each has both outcomes, the events first."""

    x: Floats
    offset: Floats
    stratum: Ints
    event: Mask

    @cached_property
    def sizes(self) -> Ints:
        """The number of rows in each stratum."""
        return np.bincount(self.stratum)

    @cached_property
    def events(self) -> Ints:
        """The number of events in each stratum."""
        return np.bincount(self.stratum[self.event])

    @cached_property
    def starts(self) -> Ints:
        """The first row of each stratum."""
        return np.asarray(np.cumsum(self.sizes) - self.sizes)

    def take(self, rows: Ints | Mask) -> Self:
        """Some of the rows, which leave each stratum both outcomes or none."""
        stratum = np.unique(self.stratum[rows], return_inverse=True)[1]
        return type(self)(self.x[rows], self.offset[rows], stratum, self.event[rows])

    def on(self, columns: Ints) -> Self:
        """Some of the columns."""
        return replace(self, x=self.x[:, columns])

    def pairs(self) -> tuple[Ints, Ints]:
        """Each event with every other outcome of its stratum."""
        events = np.flatnonzero(self.event)
        first, counts = (each[self.stratum[events]] for each in (self.starts + self.events, self.sizes - self.events))
        return events.repeat(counts), np.arange(counts.sum()) + (first - np.cumsum(counts) + counts).repeat(counts)

    @cached_property
    def differences(self) -> Floats:
        """Those of the fewest pairs that link all rows of each stratum, and so span the differences of all pairs."""
        rows = np.delete(np.arange(len(self.x)), self.starts)
        stratum, event = self.stratum[rows], self.event[rows]
        first = self.starts[stratum]
        return np.asarray(
            self.x[np.where(event, rows, first)] - self.x[np.where(event, first + self.events[stratum], rows)]
        )


class ConditionalMaximum(NamedTuple):
    """The coefficients of some `columns`, with rows whose products are their covariance.

    Under separation they describe the rows that it leaves undecided. In the `flat` columns the maximum is finite, but
    so far out that rounding hides where.
    """

    columns: Ints
    flat: Ints
    coef: Floats
    root: Floats
    deviance: float
    steps: int


def independent(differences: Floats) -> tuple[Ints, Floats]:
    """The columns that earlier ones do not span, and every column on orthonormal axes that those span."""
    # A far-out row is brought in, or all columns in which it is large would look alike.
    square = np.pad(np.linalg.qr(evened(differences), "r"), ((0, differences.shape[1]), (0, 0)))
    kept: list[int] = []
    for at in range(differences.shape[1]):
        left = np.asarray(np.linalg.qr(square[:, [*kept, at]], "r"))[-1, -1]
        if abs(left) > _ALIASED * np.linalg.norm(square[:, at]):
            kept.append(at)
    return np.array(kept, dtype=np.intp), np.linalg.qr(square[:, kept])[0].T @ square


def find_separation(sets: MatchedSets) -> tuple[Limit | None, Mask]:
    """Any limit of some independent columns, and the rows whose outcomes it leaves undecided."""
    width = sets.x.shape[1]
    if not (rough := _widest_limit(sets)):
        return None, np.ones(len(sets.x), dtype=bool)
    # Few columns take part as a rule, and in those few rows differ.
    columns = np.flatnonzero(rough.directions.any(axis=0))
    keys = np.column_stack([sets.stratum, ~sets.event, sets.x[:, columns]])
    _, first, which = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    distinct = sets.on(columns).take(first)
    if distinct.events @ (distinct.sizes - distinct.events) * len(columns) > _MOST_CELLS:
        raise DataError("The outcomes are separated, in strata too large to find the limits. Use factor() of them.")
    events, others = distinct.pairs()
    margins = distinct.x[events] - distinct.x[others]
    if not (limit := limit_of_margins(margins)):
        return None, np.ones(len(sets.x), dtype=bool)
    tied = ~moved(margins, limit)
    undecided = np.isin(which.ravel(), [events[tied], others[tied]])
    return Limit(limit.directions @ np.eye(width)[columns], limit.normals, columns[limit.pivots]), undecided


def _widest_limit(sets: MatchedSets) -> Limit | None:
    """The limit of as few pairs as show whether there is one. It contains that of all pairs, which can be millions."""
    margins = sets.differences
    while limit := limit_of_margins(margins):
        direction = innermost(limit.normals) @ limit.directions
        order = np.lexsort([sets.x @ direction, ~sets.event, sets.stratum])
        worst = sets.x[order[sets.starts]] - sets.x[order[sets.starts + sets.sizes - 1]]
        broken = worst[without_rounding(worst @ direction, np.abs(worst) @ np.abs(direction)) < 0]
        # Rounding can break a pair that is there already.
        wider = np.unique(np.concatenate([margins, broken]), axis=0)
        if len(wider) == len(np.unique(margins, axis=0)):
            break
        margins = wider
    return limit


def maximize(sets: MatchedSets) -> ConditionalMaximum:
    """The maximum for rows that are not separated, with zero for any column that they do not determine."""
    if not len(sets.x):
        none = np.empty(0, dtype=np.intp)
        return ConditionalMaximum(none, none, np.empty(0), np.empty((0, 0)), 0.0, 0)
    columns, triangle = independent(sets.differences)
    axes = _axes(triangle[:, columns], typical_sizes(sets.differences)[columns])
    x = _centred(sets.x[:, columns], sets) @ axes
    working = replace(sets, x=x, offset=_centred(sets.offset, sets))
    search = Search(
        partial(_evaluate, working),
        _damped_inverse,
        unit=lambda _: 1.0,
        price=1.0,
        exact=True,
        blur=0.0,
        judge=partial(_judge, x),
    )
    start = _evaluate(working, np.zeros(len(columns)), True)
    assert start.gram is not None
    step, arrived = minimize(search, start, _damped_inverse(start.gram))
    if not arrived:
        raise ConvergenceError(
            "The fit did not converge: some rows are so extreme that rounding hides the rest. "
            "Take the log of a skewed column, and check any offset."
        )
    coef = axes @ step.point.coef
    root = _root(step) @ axes.T
    return ConditionalMaximum(columns, columns[_flat(step)], coef, root, step.point.value, step.number)


def _axes(triangle: Floats, sizes: Floats) -> Floats:
    """Scale each column, or if it is nearly collinear take its residual. Mixing all would spread a far-out value."""
    collinear = np.abs(triangle.diagonal()) < _COLLINEAR * np.linalg.norm(triangle, axis=0)
    return np.where(collinear, np.linalg.inv(triangle), np.diag(1 / sizes))


def _centred(values: Floats, sets: MatchedSets) -> Floats:
    """Less the point of their stratum's range that is nearest to zero, which a far-out value is not."""
    origin = np.clip(0, np.minimum.reduceat(values, sets.starts), np.maximum.reduceat(values, sets.starts))
    return np.asarray(values - origin[sets.stratum])


def _evaluate(sets: MatchedSets, coef: Floats, _curvature: bool) -> Point:
    from linkfit.likelihoods.conditional import conditional_terms  # Here, as Numba takes long to import.

    deviance, score, information = conditional_terms(sets.x, sets.x @ coef + sets.offset, sets.sizes, sets.events)
    return Point(coef, deviance, score, Gram(np.empty(0), information))


def _damped_inverse(gram: Gram) -> Cholesky:
    """A far-out row can make the information singular: by rounding until it is fitted, and by underflow after."""
    return factorize(gram.plus_diagonal(_DAMPING * gram.squares() + _LEAST_INFORMATION), np.arange(len(gram.table)))


def _judge(x: Floats, step: Step, small: bool) -> Verdict:
    """A step promises little while a far-out row's curvature hides the others, but it still moves that row."""
    if not small:
        return "go"
    moves = x @ np.where(_flat(step), 0.0, step.direction)
    return "done" if (np.abs(moves) <= _STILL * (1 + np.abs(x @ step.point.coef))).all() else "go"


def _root(step: Step) -> Floats:
    assert isinstance(step.inverse, Cholesky)
    return step.inverse.root()[0]


def _flat(step: Step) -> Mask:
    """The coefficients whose standard errors dwarf both them and their columns' scale."""
    return np.asarray(np.linalg.norm(_root(step), axis=0) > _FLAT * (1 + np.abs(step.point.coef)))
