"""Find the variances of a mixed model: start, search, and put those that end near zero on it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import ConvergenceError
from linkfit.solvers.mixed.criterion import Marginal, MarginalCriterion, Triangles
from linkfit.solvers.mixed.laplace import LaplaceCriterion
from linkfit.solvers.mixed.linear import LinearCriterion
from linkfit.solvers.mixed.search import Concurrent, Optimized, Probe, approach, minimize

Found = Optimized[Marginal]
MOST_POINTS = 255
ROOT_SCALE = 0.1
# An entry of a root under this is zero, as in lme4. The search comes far nearer.
_ZERO = 1e-4
_BALANCINGS = 3
_FEWEST_POINTS = 7
# With so many rows in a group, Laplace's approximation is near enough for a start.
_LARGE_GROUP = 30
FEW_GROUPS = 30
# Other starts are tried only where they cost little.
_FEW_COLUMNS = 200
_FEW_CELLS = 20_000
_MANY_CELLS = 100_000
_NONE = np.empty(0)


def probe(criterion: MarginalCriterion, layout: Triangles, x: Floats) -> Probe[Marginal] | None:
    """A criterion as a function of one vector."""
    with suppress(FloatingPointError, np.linalg.LinAlgError), np.errstate(all="ignore"):
        found = criterion(*layout.unpacked(x))
        gradient = layout.packed(found.slopes, found.gradient)
        if np.isfinite(found.value) and np.isfinite(gradient).all():
            return Probe(x, found.value, gradient, found)
    return None


def maximize_linear(criterion: LinearCriterion, layout: Triangles) -> Found:
    """The variances of a linear model."""
    roots: list[Floats] = [np.eye(len(mask)) for mask in layout.masks]
    dear = criterion.sums.dense.size + criterion.sums.rest.size > _MANY_CELLS
    # The full likelihood's values cost less, and with many groups they give as good a start.
    rough = replace(criterion, reml=False) if dear and min(criterion.counts) >= FEW_GROUPS else criterion
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        for _ in range(_BALANCINGS):
            roots, before = layout.balanced(roots, rough(roots, _NONE)), roots
            if _are_near(roots, before):
                break
    start = layout.packed(roots, _NONE)
    function = partial(probe, criterion, layout)
    best = minimize(Concurrent(function) if dear else function, start, np.full(len(start), ROOT_SCALE))
    if min(criterion.counts) < FEW_GROUPS and len(criterion.sums.rest) < _FEW_COLUMNS:
        best = _restarted(criterion, layout, best)
    return _on_edges(criterion, layout, best)


def approach_linear(criterion: LinearCriterion, layout: Triangles, near: Found | None) -> Found:
    """Roughly the same, from the variances of a `near` criterion if there is one."""
    roots = layout.off_zero(layout.unpacked(near.point.x)[0]) if near else [np.eye(len(mask)) for mask in layout.masks]
    unknown = np.full((layout.size,) * 2, np.nan)
    return approach(
        partial(probe, criterion, layout), layout.packed(roots, _NONE), np.full(layout.size, ROOT_SCALE), unknown
    )


def _restarted(criterion: MarginalCriterion, layout: Triangles, best: Found) -> Found:
    """The best of a minimum and those that other starts lead to."""
    others = best.point.x[layout.size :]
    for roots in _other_starts(layout):
        with suppress(ConvergenceError):
            found = minimize(partial(probe, criterion, layout), layout.packed(roots, others), best.scales)
            best = found if found.point.value < best.point.value - 1e-6 else best
    return best


def _other_starts(layout: Triangles) -> Iterator[list[Floats]]:
    """With few groups the likelihood can have maxima at zero, inside, and at a correlation of either sign."""
    for size in (0.01, 10.0):
        yield [size * np.eye(len(mask)) for mask in layout.masks]
    if layout.size > sum(map(len, layout.masks)):
        for sign in (-1, 1):
            # A root with one column has perfect correlations.
            yield [np.outer(sign ** np.arange(len(mask)), np.eye(len(mask))[0]) / 2 for mask in layout.masks]


def _are_near(roots: Sequence[Floats], before: Sequence[Floats]) -> bool:
    return all(np.allclose(one, other, rtol=0.02, atol=0.01) for one, other in zip(roots, before, strict=True))


def maximize_laplace(
    criterion: LaplaceCriterion, layout: Triangles, shape: Floats, points: int | None, near: Found | None = None
) -> tuple[LaplaceCriterion, Found]:
    """The criterion in its final form, and its minimum. That of a `near` criterion may be the start.

    Without a number of `points`, a single scalar effect gets as many as make no further difference.
    """
    criterion, x, scales, curvature = _laplace_start(criterion, layout, shape, near)
    adapting = points is None and layout.size == 1
    criterion = replace(criterion, points=_enough(criterion, layout, x) if adapting else points or 1)
    while True:
        best = minimize(partial(probe, criterion, layout), x, scales, curvature)
        x = best.point.x
        curvature = best.curvature
        if not adapting or (enough := _enough(criterion, layout, x)) == criterion.points:
            break
        criterion = replace(criterion, points=enough)
    # Each search is dear here, so only a factor with no more groups than parameters gets other starts.
    factors = zip(criterion.rows.factors, layout.masks, strict=True)
    few = any(each.count <= np.tril(mask).sum() for each, mask in factors)
    if few and len(criterion.known) * len(x) < _FEW_CELLS:
        best = _restarted(criterion, layout, best)
    return criterion, _on_edges(criterion, layout, best)


def approach_laplace(
    criterion: LaplaceCriterion, layout: Triangles, shape: Floats, points: int | None, near: Found | None
) -> tuple[LaplaceCriterion, Found]:
    """Roughly the same."""
    criterion, *start = _laplace_start(criterion, layout, shape, near)
    small = len(criterion.known) < _LARGE_GROUP * criterion.rows.counts[0]
    criterion = replace(criterion, points=points or (_FEWEST_POINTS if layout.size == 1 and small else 1))
    return criterion, approach(partial(probe, criterion, layout), *start)


def _laplace_start(
    criterion: LaplaceCriterion, layout: Triangles, shape: Floats, near: Found | None
) -> tuple[LaplaceCriterion, Floats, Floats, Floats]:
    """The criterion about a first point, that point, the parameters' scales, and what is known of the curvature."""
    count = len(criterion.axes)
    roots: list[Floats] = [np.eye(len(mask)) / 2 for mask in layout.masks]
    if near:
        roots, others = layout.unpacked(near.point.x)
        roots = layout.off_zero(roots)
        shape = np.maximum(np.abs(others[count:]), ROOT_SCALE)
    with suppress(FloatingPointError, np.linalg.LinAlgError), np.errstate(all="ignore"):
        for _ in range(1 if near else _BALANCINGS):
            criterion, rough = criterion.recentred(roots, shape)
            roots = roots if near else layout.balanced(roots, rough)
    # The coefficients are in units of their errors, so their curvature is known, and they may move by several.
    scales = np.concatenate([np.full(layout.size, ROOT_SCALE), np.full(count, 10.0), np.full(len(shape), ROOT_SCALE)])
    x = layout.packed(roots, np.append(np.zeros(count), shape))
    return criterion, x, scales, np.diag(np.where(scales > 1, 2.0, np.nan))


def _enough(criterion: LaplaceCriterion, layout: Triangles, x: Floats) -> int:
    """The fewest points, from those that it has, that twice as many do not improve on."""
    points = max(criterion.points, _FEWEST_POINTS)
    tolerance = max(2e-5, 1e-7 * criterion.rows.factors[0].count)
    with suppress(FloatingPointError), np.errstate(all="ignore"):
        value = replace(criterion, points=points).value(*layout.unpacked(x))
        while points < MOST_POINTS:
            finer = replace(criterion, points=2 * points + 1).value(*layout.unpacked(x))
            if abs(finer - value) < tolerance:
                break
            points = 2 * points + 1
            value = finer
    return points


def _on_edges(criterion: MarginalCriterion, layout: Triangles, best: Found) -> Found:
    """With exact zeros in the roots, and in a last shape."""
    x = best.point.x
    near = np.abs(x) < _ZERO
    near[layout.size : layout.size + len(best.point.found.coef)] = False
    point = probe(criterion, layout, np.where(near, 0.0, x)) if near.any() else None
    return best._replace(point=point) if point and point.value < best.point.value + 1e-5 else best
