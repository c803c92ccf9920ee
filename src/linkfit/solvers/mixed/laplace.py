"""The likelihood of a generalized linear mixed model, by Laplace's approximation or by adaptive quadrature.

Both are taken about the effects' modes, which move with the parameters. The gradient follows that by one more solve.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache, partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import roots_hermitenorm

from linkfit.arrays import Floats
from linkfit.solvers.mixed.criterion import Marginal
from linkfit.solvers.mixed.elimination import Elimination
from linkfit.solvers.mixed.rows import GroupedRows, GroupSums

T = TypeVar("T")
_STEP = 1e-4
_MOST_STEPS = 200
_AT_MODE = 1e-9
_NEAR_MODE = 1e-4
_ROUGHLY_AT_MODE = 0.1
_NODE_CELLS = 16_000


class ConditionalLikelihood(NamedTuple):
    """Gives each row's weighted deviance, score and expected curvature from its predictor, or from several.

    The curvature is `exact` if it is the observed one. `constant` turns the deviance into -2 log-likelihood.
    """

    terms: Callable[[Floats], Floats]
    exact: bool
    constant: float

    def curved(self, eta: Floats) -> Floats:
        """With the observed curvature."""
        terms = self.terms(eta)
        if not self.exact:
            terms[2] = np.maximum(self.terms(eta - _STEP)[1] - self.terms(eta + _STEP)[1], 0.0) / (2 * _STEP)
        return terms

    def bend(self, eta: Floats, at: Floats) -> Floats:
        """The derivative of the observed curvature, given the terms `at` the predictor."""
        # A second difference needs a longer step to stay clear of rounding.
        step = _STEP if self.exact else 10 * _STEP
        below, above = self.terms(eta - step), self.terms(eta + step)
        if self.exact:
            return np.asarray((above[2] - below[2]) / (2 * step))
        return np.asarray((2 * at[1] - above[1] - below[1]) / step**2)


class ByShape(Generic[T]):
    """A function of any shape, which keeps its last few results. Unlike an `lru_cache`, it can be pickled."""

    def __init__(self, function: Callable[..., T]) -> None:
        self._function = function
        self._cached = lru_cache(maxsize=4)(function)

    def __call__(self, shape: Floats) -> T:
        """Its result."""
        return self._cached(*shape)

    def __reduce__(self) -> tuple[type, tuple[Callable[..., T]]]:
        return ByShape, (self._function,)


class _Mode(NamedTuple):
    """The effects in `u` at their mode, any fixed move that was found with them, and all that is known there."""

    u: list[Floats]
    coef: Floats
    eta: Floats
    terms: Floats
    value: float
    system: Elimination


class _Averaged(NamedTuple):
    """A criterion with the rows' mean scores, its slopes in the roots and the mode, and the log-curvature's share."""

    value: float
    scores: Floats
    slopes: list[Floats]
    pull: Floats | float
    shares: Floats | float


@dataclass(frozen=True)
class LaplaceCriterion:
    """The other parameters are the fixed coefficients in standard units, and last any shape.

    Attributes
    ----------
    known, centre, axes
        The predictor and the columns' own coefficients where the standard ones are 0, and what makes moves of those.
    strengths
        Those of a penalty on each of the columns' own. With any, all are integrated out as well, as REML does.
    joint
        The predictor at the joint mode of the effects and the coefficients, whose weights that integral takes.
    likelihood
        Gives the rows' likelihood at a shape. It is an even function, so that the edge at zero is no obstacle.
    points
        The number of nodes for a single scalar effect. One is Laplace's approximation.
    """

    rows: GroupedRows
    known: Floats
    centre: Floats
    axes: Floats
    strengths: Floats
    joint: Floats
    likelihood: ByShape[ConditionalLikelihood]
    points: int = 1
    _last: list[Floats] = field(default_factory=list)

    @cached_property
    def _random(self) -> GroupedRows:
        return replace(self.rows, dense=self.rows.dense[:0], coded=None)

    def __call__(self, roots: Sequence[Floats], others: Floats) -> Marginal:
        """Its value and derivatives."""
        standard, shape = np.split(others, [len(self.axes)])
        coef = self.axes @ standard
        known = self.known + self.rows.fixed(coef)
        likelihood = self.likelihood(shape)
        mode = self._mode(self._random, roots, known, likelihood)
        averaged = self._averaged(mode, likelihood, scored=True)
        factors = self.rows.factors
        system = mode.system
        uncertainty = system.uncertainty(system.size)
        shares = averaged.shares if isinstance(averaged.shares, float) else averaged.shares[factors[0].codes]
        direct = shares * uncertainty.of_rows(self._random) * likelihood.bend(mode.eta, mode.terms)
        first, *rest = (root.T @ each.back(direct) for root, each in zip(roots, factors, strict=True))
        adjoint = _solve(system, [first + averaged.pull, *rest], np.empty(0))[0]
        through = direct - mode.terms[2] * self._effects(roots, adjoint)
        expected = uncertainty.slopes(averaged.shares)
        slopes = [
            due + own + each.back(through) @ u.T + each.back(mode.terms[1]) @ v.T
            for due, own, each, u, v in zip(expected, averaged.slopes, factors, mode.u, adjoint, strict=True)
        ]
        pull = self.strengths * (self.centre + coef)
        gradient = (self.rows.fixed_back(through - 2 * averaged.scores) + 2 * pull) @ self.axes
        for size in shape.tolist():
            step = _STEP * max(abs(size), 0.1)
            low, high = (self._value(roots, known, np.array([size + each])) for each in (-step, step))
            gradient = np.append(gradient, (high - low) / (2 * step))
        restriction, further = self._restriction(roots, shape)
        slopes = [own + each for own, each in zip(slopes, further, strict=True)]
        value = averaged.value + restriction + float(pull @ (self.centre + coef))
        return Marginal(value, slopes, gradient, expected, mode.u, coef, 1.0, system)

    def value(self, roots: Sequence[Floats], others: Floats) -> float:
        """Its value alone, without any penalty."""
        standard, shape = np.split(others, [len(self.axes)])
        return self._value(roots, self.known + self.rows.fixed(self.axes @ standard), shape)

    def _value(self, roots: Sequence[Floats], known: Floats, shape: Floats) -> float:
        likelihood = self.likelihood(shape)
        averaged = self._averaged(self._mode(self._random, roots, known, likelihood), likelihood, scored=False)
        return averaged.value + self._restriction(roots, shape)[0]

    def recentred(self, roots: Sequence[Floats], shape: Floats) -> tuple["LaplaceCriterion", Marginal]:
        """The criterion about the joint mode of the effects and the coefficients, and what a start needs of that."""
        tolerance = _NEAR_MODE if self.strengths.any() else _ROUGHLY_AT_MODE
        mode = self._mode(self.rows, roots, self.known, self.likelihood(shape), tolerance)
        system = mode.system
        corner = system.lower[system.random :, system.random :]
        axes = solve_triangular(corner, np.eye(len(corner)), lower=True).T if len(corner) else corner
        expected = system.uncertainty(system.random).slopes()
        found = Marginal(mode.value, expected, np.empty(0), expected, mode.u, mode.coef, 1.0, system)
        known = self.known + self.rows.fixed(mode.coef)
        return replace(self, known=known, centre=self.centre + mode.coef, axes=axes, joint=mode.eta), found

    # The integral over penalized coefficients.

    @cached_property
    def joint_sums(self) -> ByShape[GroupSums]:
        """Gives the cross-products of all columns at a shape, under the weights of the joint mode."""
        return ByShape(partial(_weighted_sums, self.rows, self.joint, self.likelihood))

    def joint_system(self, roots: Sequence[Floats], shape: Floats) -> Elimination:
        """The equations of those, with the penalty."""
        sums = self.joint_sums(shape).plus_diagonal(self.strengths)
        return Elimination(sums, roots, self.rows.counts, len(sums.rest))

    def tilt(self, roots: Sequence[Floats], shape: Floats) -> Floats:
        """The slope of that integral's log-determinant in the coefficients, by way of the weights."""
        likelihood = self.likelihood(shape)
        terms = likelihood.curved(self.joint)
        sums = self._random.sums(weights := terms[2])
        system = Elimination(sums, roots, self.rows.counts, len(sums.rest))

        def explained(values: Floats) -> Floats:
            scores = [root.T @ each.back(values) for root, each in zip(roots, self.rows.factors, strict=True)]
            return self._effects(roots, _solve(system, scores, np.empty(0))[0])

        variances = sum(np.square(each - explained(weights * each)) for each in map(self.rows.fixed, self.axes.T))
        slopes = likelihood.bend(self.joint, terms) * variances
        return self.rows.fixed_back(slopes - weights * explained(slopes))

    def _restriction(self, roots: Sequence[Floats], shape: Floats) -> tuple[float, list[Floats]]:
        """What that integral adds to the criterion, and its slopes in the roots."""
        if not self.strengths.any():
            return 0.0, [np.zeros_like(root) for root in roots]
        system = self.joint_system(roots, shape)
        value = system.log_determinant(system.size) - system.log_determinant(system.random)
        whole, groups = (system.uncertainty(size).slopes() for size in (system.size, system.random))
        slopes = [one - other for one, other in zip(whole, groups, strict=True)]
        return value - float(np.log(self.strengths[self.strengths > 0]).sum()), slopes

    # The mode.

    def _effects(self, roots: Sequence[Floats], u: Sequence[Floats]) -> Floats:
        first, *others = (each.times(root @ own) for each, root, own in zip(self.rows.factors, roots, u, strict=True))
        return sum(others, first)

    def _mode(
        self,
        rows: GroupedRows,
        roots: Sequence[Floats],
        known: Floats,
        likelihood: ConditionalLikelihood,
        tolerance: float = _AT_MODE,
    ) -> _Mode:
        """From the last mode, or from zero where other roots have carried that too far."""
        if self._last:
            with suppress(FloatingPointError, np.linalg.LinAlgError):
                return self._newton(rows, roots, known, likelihood, tolerance, list(self._last))
        zeros = [np.zeros((len(each.z), each.count)) for each in rows.factors]
        return self._newton(rows, roots, known, likelihood, tolerance, zeros)

    def _newton(
        self,
        rows: GroupedRows,
        roots: Sequence[Floats],
        known: Floats,
        likelihood: ConditionalLikelihood,
        tolerance: float,
        u: list[Floats],
    ) -> _Mode:
        """Newton's method in the effects and in any fixed columns of `rows`."""
        factors = rows.factors
        coef = np.zeros(len(rows.dense) + (0 if rows.coded is None else rows.coded.shape[1]))
        moves = [np.zeros_like(each) for each in u]
        move = coef
        strengths, centre = self.strengths[: len(coef)], self.centre[: len(coef)]
        ceiling = math.inf
        for _ in range(_MOST_STEPS):
            tried = [own + each for own, each in zip(u, moves, strict=True)]
            eta = self._effects(roots, tried) + (known + rows.fixed(coef + move) if len(coef) else known)
            terms = likelihood.curved(eta)
            value = float(terms[0].sum() + sum(np.vdot(each, each) for each in tried))
            value += float(strengths @ np.square(centre + coef + move))
            if not value < ceiling:
                if ceiling == math.inf:
                    break
                moves, move = [each / 2 for each in moves], move / 2
                continue
            u = tried
            coef = coef + move
            ceiling = value + 1e-12 * (1 + abs(value))
            sums = rows.sums(terms[2]).plus_diagonal(strengths)
            system = Elimination(sums, roots, rows.counts, len(sums.rest))
            scores = [root.T @ each.back(terms[1]) - own for root, each, own in zip(roots, factors, u, strict=True)]
            moves, move = _solve(system, scores, rows.fixed_back(terms[1]) - strengths * (centre + coef))
            # Other strengths can move the curves far while groups of no variance stay as they are.
            moved = [*moves, rows.fixed(move)] if strengths.any() else moves
            if max(np.abs(each).max() for each in moved) < tolerance:
                # However slight the last move is, huge counts magnify it in the scores.
                terms[1] -= terms[2] * (shift := self._effects(roots, moves))
                self._last[:] = u = [own + each for own, each in zip(u, moves, strict=True)]
                return _Mode(u, coef + move, eta + shift, terms, value, system)
        self._last.clear()
        raise FloatingPointError

    # The integral.

    def _averaged(self, mode: _Mode, likelihood: ConditionalLikelihood, *, scored: bool) -> _Averaged:
        outside = mode.system.log_determinant(mode.system.size) + likelihood.constant
        if self.points > 1:
            found = self._quadrature(mode, likelihood, scored=scored)
            return found._replace(value=found.value + outside)
        scores = mode.terms[1]
        slopes = [-2 * each.back(scores) @ u.T for each, u in zip(self.rows.factors, mode.u, strict=True) if scored]
        return _Averaged(mode.value + outside, scores, slopes, 0.0, 1.0)

    def _quadrature(self, mode: _Mode, likelihood: ConditionalLikelihood, *, scored: bool) -> _Averaged:
        (factor,) = self.rows.factors
        root = float(mode.system.roots[0][0, 0])
        nodes, log_weights = _quadrature_rule(self.points)
        width = np.sqrt(mode.system.lead_inverse[0, 0])
        places = mode.u[0] + nodes[:, None] * width
        reach = factor.times(root * width[None])

        size = max(_NODE_CELLS // len(reach), 1)
        starts = range(0, len(nodes), size)

        # Few rows take all nodes at once, and so need them only once.
        @lru_cache(maxsize=1)
        def terms_from(start: int) -> Floats:
            return likelihood.terms(mode.eta + nodes[start : start + size, None] * reach)

        deviances = np.concatenate([factor.totals(terms_from(start)[0]) for start in starts])
        logs = log_weights[:, None] - (deviances + places**2) / 2
        highest = logs.max(axis=0)
        heights = np.exp(logs - highest)
        areas = heights.sum(axis=0)
        chances = heights / areas
        scores = np.zeros(len(reach))
        by_group = np.zeros_like(chances)
        for start in reversed(starts) if scored else ():
            own = slice(start, start + size)
            weighted = chances[own].take(factor.codes, axis=1) * terms_from(start)[1]
            scores += weighted.sum(axis=0)
            by_group[own] = factor.back(weighted.T)[0].T
        pulls = 2 * (chances * places - root * by_group)
        slopes = [np.array([[-2 * np.vdot(by_group, places)]])]
        value = float(-2 * (highest + np.log(areas)).sum())
        return _Averaged(value, scores, slopes, pulls.sum(axis=0), 1 - width * (nodes @ pulls) / 2)


@cache
def _quadrature_rule(points: int) -> tuple[Floats, Floats]:
    """Gauss and Hermite's nodes, and the logs of their weights for an integrand that includes the normal density."""
    nodes, weights = roots_hermitenorm(points)
    kept = weights > 1e-200
    return nodes[kept], np.log(weights[kept] / weights.sum()) + nodes[kept] ** 2 / 2


def _weighted_sums(
    rows: GroupedRows, eta: Floats, likelihood: ByShape[ConditionalLikelihood], *shape: float
) -> GroupSums:
    return rows.sums(likelihood(np.array(shape)).curved(eta)[2])


def _solve(system: Elimination, scores: Sequence[Floats], fixed: Floats) -> tuple[list[Floats], Floats]:
    """The inverse curvature times a vector, by factor and for any fixed columns."""
    lead, rest = system.solve(scores[0], np.concatenate([*(each.ravel() for each in scores[1:]), fixed]))
    return [lead, *system.by_factor(rest)], rest[system.random :]
