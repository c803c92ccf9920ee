"""Find the variances of a mixed model together with the strengths of its smooths, each in turn given the other.

Both maximize the restricted likelihood, in which the groups' effects and all the coefficients are integrated out.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import ConvergenceError
from linkfit.solvers.mixed.criterion import Triangles
from linkfit.solvers.mixed.elimination import Elimination
from linkfit.solvers.mixed.laplace import LaplaceCriterion
from linkfit.solvers.mixed.linear import LinearCriterion
from linkfit.solvers.mixed.maximum import (
    FEW_GROUPS,
    Found,
    approach_laplace,
    approach_linear,
    maximize_laplace,
    maximize_linear,
)
from linkfit.solvers.mixed.rows import GroupSums
from linkfit.solvers.strengths import Expansion, Penalties, Smoothness, SmoothnessCriterion

C = TypeVar("C", LinearCriterion, LaplaceCriterion)
_MOST_ROUNDS = 200
# Changes in the curves' degrees of freedom that no longer count. A GLM's rounds are dear, and approximate anyway.
_SETTLED_ROUGHLY = 1e-3
_SETTLED_LINEAR = 1e-4
_SETTLED_LAPLACE = 1e-2


class Smoothed(NamedTuple, Generic[C]):
    """A penalized criterion and its minimum.

    Attributes
    ----------
    strengths
        For each fixed column.
    about, tilt
        The deviance without the penalties and with the groups' effects integrated out, and the slope of its
        log-determinant in the coefficients.
    deviance
        Minus twice the log-likelihood at the curves as they were found, or for a linear model by REML the criterion.
    """

    criterion: C
    best: Found
    strengths: Floats
    about: Expansion
    tilt: Floats
    deviance: float


class Round(Protocol[C]):
    """One search for the variances."""

    def __call__(self, strengths: Floats, last: Smoothed[C] | None, *, exact: bool) -> Smoothed[C]:
        """At some strengths, and from the `last` round's variances if there was one."""


def smooth_linear(
    criterion: LinearCriterion, layout: Triangles, penalties: Penalties, start: Floats
) -> Smoothed[LinearCriterion]:
    """From some strengths. The sums' response must be net of no penalized column."""
    restricted = partial(_linear_round, replace(criterion, reml=True), layout)
    found = _best_start(restricted, penalties, start, criterion.counts, _SETTLED_LINEAR)
    return found if criterion.reml else _linear_round(criterion, layout, found.strengths, None, exact=True)


def smooth_laplace(
    criterion: LaplaceCriterion, layout: Triangles, shape: Floats, points: int | None, penalties: Penalties
) -> Smoothed[LaplaceCriterion]:
    """From the strengths that the criterion has."""
    one_round = partial(_laplace_round, criterion, layout, shape, points)
    return _best_start(one_round, penalties, criterion.strengths, criterion.rows.counts, _SETTLED_LAPLACE)


def with_penalty(criterion: LinearCriterion, strengths: Floats) -> LinearCriterion:
    """Under REML each penalized column is one more row, which says that its coefficient is 0."""
    penalized = replace(criterion, sums=criterion.sums.plus_diagonal(np.append(strengths, 0.0)))
    if not criterion.reml:
        return penalized
    own = strengths[strengths > 0]
    constant = criterion.constant - float(np.log(own / math.tau).sum())
    return replace(penalized, nobs=criterion.nobs + len(own), constant=constant)


def _best_start(
    one_round: Round[C], penalties: Penalties, start: Floats, counts: Sequence[int], tolerance: float
) -> Smoothed[C]:
    """A curve and the effects of few groups can each pass for the other, so straight lines are then a start too."""
    rough = partial(_alternated, partial(one_round, exact=False), penalties, _SETTLED_ROUGHLY, None, None)
    best, smoothness = rough(start)
    if min(counts) < FEW_GROUPS:
        with suppress(ConvergenceError):
            if (other := rough(penalties.straightening))[0].best.point.value < best.best.point.value - 0.01:
                best, smoothness = other
    exact = partial(one_round, exact=True)
    return _alternated(exact, penalties, tolerance, best, smoothness, penalties.strengths(smoothness.x))[0]


def _alternated(
    one_round: Callable[[Floats, Smoothed[C] | None], Smoothed[C]],
    penalties: Penalties,
    tolerance: float,
    fit: Smoothed[C] | None,
    last: Smoothness | None,
    strengths: Floats,
) -> tuple[Smoothed[C], Smoothness]:
    """The first round whose variances call for the strengths that it had, and the smoothness that they call for."""
    for rounds in range(_MOST_ROUNDS):
        fit = one_round(strengths, fit)
        found = _smoothness(penalties, fit, last, afresh=not rounds)
        if last and np.abs(found.found.freedom - last.found.freedom).sum() < tolerance:
            return fit, found
        last = found
        strengths = penalties.strengths(found.x)
    raise ConvergenceError("The smoothness and the variances did not settle. Lower k, or use fewer random slopes.")


def _smoothness(penalties: Penalties, fit: Smoothed[C], last: Smoothness | None, *, afresh: bool) -> Smoothness:
    criterion: SmoothnessCriterion = penalties.criterion(fit.about, fit.tilt)[0]
    return criterion.lowest([*([last.x] if last else []), *(criterion.starts() if afresh else [])])


def _linear_round(
    plain: LinearCriterion, layout: Triangles, strengths: Floats, last: Smoothed[LinearCriterion] | None, *, exact: bool
) -> Smoothed[LinearCriterion]:
    criterion = with_penalty(plain, strengths)
    best = maximize_linear(criterion, layout) if exact else approach_linear(criterion, layout, last and last.best)
    found = best.point.found
    left = _net_of_groups(plain.sums, found.elimination)
    about = Expansion(np.zeros(len(strengths)), left[-1, -1], left[:-1, -1], left[:-1, :-1])
    penalty = 0.0 if plain.reml else strengths @ np.square(found.coef) / found.dispersion
    return Smoothed(criterion, best, strengths, about, np.zeros(len(strengths)), float(found.value - penalty))


def _laplace_round(
    first: LaplaceCriterion,
    layout: Triangles,
    shape: Floats,
    points: int | None,
    strengths: Floats,
    last: Smoothed[LaplaceCriterion] | None,
    *,
    exact: bool,
) -> Smoothed[LaplaceCriterion]:
    penalized = replace(last.criterion if last else first, strengths=strengths)
    criterion, best = (maximize_laplace if exact else approach_laplace)(
        penalized, layout, shape, points, last and last.best
    )
    roots, others = layout.unpacked(best.point.x)
    count = len(strengths)
    move = best.point.found.coef
    shape = others[count:]
    # Its slope in the coefficients themselves, as a great strength magnifies what the search left of the penalty's.
    found = replace(criterion, strengths=np.zeros(count), axes=np.eye(count))(roots, np.append(move, shape))
    gram = _net_of_groups(criterion.joint_sums(shape), found.elimination)
    about = Expansion(criterion.centre + move, found.value, -found.gradient[:count] / 2, gram)
    return Smoothed(criterion, best, strengths, about, criterion.tilt(roots, shape), found.value)


def _net_of_groups(sums: GroupSums, like: Elimination) -> Floats:
    """The cross-products of the fixed columns, less what the groups' effects explain under some roots."""
    random = like.random
    system = Elimination(sums, like.roots, like.counts, random)
    whole = system.curvature
    return np.asarray(whole[random:, random:] - whole[random:, :random] @ system.solved(whole[:random, random:]))
