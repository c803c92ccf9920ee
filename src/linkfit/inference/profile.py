"""Profile-likelihood intervals and likelihood-ratio tests of single coefficients.

A limit is where the deviance, minimized with the coefficient held, has risen by the critical amount. It is solved
for by Newton's method on the signed root of that rise, which is nearly a straight line. The other coefficients
start from the quadratic approximation, and move on gradients alone, so a limit costs about two sweeps.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from linkfit import progress
from linkfit.arrays import Floats
from linkfit.errors import ConvergenceError
from linkfit.fitting.estimate import Estimate
from linkfit.inference.distributions import critical, criticals
from linkfit.linalg.gram import Along, Gram, factorize
from linkfit.parallel.threads import single_blas
from linkfit.solvers.continuation import Continuation
from linkfit.solvers.held import held_minimum
from linkfit.solvers.newton import Step, minimize

_MOST_NEWTON_STEPS = 10
_MOST_DOUBLINGS = 40
_LEAST_DOUBLINGS = 5


@dataclass(frozen=True)
class _Profile:
    """The profile of the coefficient at a place."""

    estimate: Estimate
    place: int

    @property
    def value(self) -> float:
        return float(self.estimate.solution.estimates[self.place])

    @property
    def _has_one_maximum(self) -> bool:
        likelihood = self.estimate.likelihood
        return not self.estimate.optimum.objective.rivals if likelihood.distributional else likelihood.concave

    @cached_property
    def _form(self) -> Floats:
        return self.estimate.index.lift(np.eye(1, len(self.estimate.solution.finite), self.place)[0])

    @cached_property
    def _continuation(self) -> Continuation:
        return Continuation.of(self.estimate.optimum.objective, self._form, self.estimate.solution.coef)

    def regular(self) -> Along | None:
        """The quadratic approximation, if the profile stays clear of infinity and of the boundary."""
        estimate = self.estimate
        if not math.isfinite(self.value) or estimate.likelihood.bounded:
            return None
        return Along.of(estimate.optimum.factor, self._form)

    def descend(self, along: Along, coef: Floats, precision: float) -> Step | None:
        """Minimize with the coefficient held where `coef` has it."""
        objective = self.estimate.optimum.objective

        def invert(gram: Gram) -> Along:
            return Along.of(factorize(gram, objective.free), along.form)

        watch = partial(objective.judge, math.inf, 40)
        search = replace(objective.search(), invert=invert, precision=precision, certify=False)
        search = replace(search, judge=lambda step, small: "done" if small else watch(step, False))
        point = objective.evaluate(coef, False)
        step, reached = minimize(search, point, along) if math.isfinite(point.value) else (None, False)
        return step if reached else None

    def rise(self, value: float, enough: float = 1e-6) -> float:
        """The rise in the deviance with the coefficient held at a value. One under `enough` need not be the least."""
        solution = self.estimate.solution
        if value == self.value:
            return 0.0
        if self.estimate.likelihood.distributional:
            return self._continuation.lowest(value, solution.objective + enough) - solution.objective
        held = held_minimum(self.estimate.problem, self.place, value, self.estimate.guess)
        return held - solution.objective

    def limits(self, rise: float) -> tuple[float, float]:
        """The two values at which the deviance has risen by an amount."""
        if math.isnan(self.value):
            return -math.inf, math.inf
        along = self.regular()
        bend = np.zeros(1)
        found = []
        for side in (-1, 1):
            solved = along and self._by_newton(along, side, rise, bend)
            if solved and not self._has_one_maximum and self.rise(solved[0], 0.999 * rise) < 0.999 * rise:
                # Newton's method followed one maximum, and another is higher there.
                solved = None
            limit, bend = solved or (self._by_bracket(side, rise), bend)
            found.append(limit)
        return found[0], found[1]

    def signed_root(self) -> float:
        """The signed root of the scaled rise in deviance with the coefficient held at zero."""
        if math.isnan(self.value):
            # Separation that can go either way loses nothing at zero.
            return 0.0
        solution = self.estimate.solution
        along = self.regular() if self._has_one_maximum else None
        step = along and self.descend(along, solution.coef - self.value * along.path, 1e-10)
        rise = step.point.value - step.decrement - solution.objective if step else self.rise(0.0)
        return float(np.copysign(np.sqrt(max(rise, 0.0) / np.float64(self.estimate.dispersion)), self.value))

    def _by_newton(self, along: Along, side: int, rise: float, bend: Floats) -> tuple[float, Floats] | None:
        """A limit, and how far its coefficients lie from the quadratic approximation, which is alike on both sides."""
        solution = self.estimate.solution
        width = math.sqrt(rise * np.vdot(along.form, self.estimate.optimum.factor.solve(along.form)))
        straight = solution.coef + side * width * along.path
        coef = straight + bend
        precision = 1e-2
        for _ in range(_MOST_NEWTON_STEPS):
            if (step := self.descend(along, coef, precision)) is None:
                return None
            assert isinstance(step.inverse, Along)
            risen = step.point.value - step.decrement - solution.objective
            steepness = -float(np.vdot(step.inverse.path, step.point.score))
            if not (risen > 0 and side * steepness > 0):
                return None
            change = (math.sqrt(rise * risen) - risen) / steepness
            coef = step.point.coef + step.direction + change * step.inverse.path
            if abs(change) < 3e-4 * width and step.decrement < 1e-6 * rise:
                return self.value + float(np.vdot(along.form, coef - solution.coef)), coef - straight
            precision = (
                1e-2 if abs(change) > 1e-2 * width else 1e-6 * rise / self.estimate.optimum.objective.unit(step.point)
            )
        return None

    def _by_bracket(self, side: int, rise: float) -> float:
        from scipy.optimize import brentq

        failures: dict[float, ConvergenceError] = {}

        @cache
        def excess(value: float) -> float:
            try:
                return min(math.sqrt(max(self.rise(value, 0.9 * rise), 0.0) / rise), 10.0) - 1
            except ConvergenceError as error:
                # Far beyond a limit, one far-out row can put the deviance out of any search's reach.
                failures[value] = error
                return 9.0

        if self.value == side * math.inf:
            return self.value
        stride = self._stride(rise)
        start = self.value if math.isfinite(self.value) else 0.0
        # An infinite estimate is sought from zero, which may lie on either side of the limit.
        outward = math.isfinite(self.value) or excess(start) < 0
        levels_off = outward and self.estimate.likelihood.distributional is not None
        near, far = _bracket(excess, start, side * stride * (1 if outward else -1), levels_off=levels_off)
        if math.isinf(far):
            return far
        limit = float(brentq(excess, near, far, xtol=1e-12 * stride, rtol=1e-9, maxiter=200))
        if failures and abs(excess(limit)) > 1e-3:
            # That is where the fits begin to fail, and not where the deviance has risen enough.
            raise next(iter(failures.values()))
        return limit

    def _stride(self, rise: float) -> float:
        """A change in the coefficient that matters, by its error or else by the size of its column."""
        solution = self.estimate.solution
        error = self.estimate.std_errors[self.place]
        if math.isfinite(error) and not solution.on_boundary:
            return float(error * math.sqrt(rise / self.estimate.dispersion))
        position = solution.index.positions[self.place]
        squares = self.estimate.optimum.objective.metric.squares()[position] or 1.0
        # A part's edge lies some units out in every row, however many rows there are.
        return math.sqrt(
            (self.estimate.likelihood.energy if self.estimate.likelihood.distributional else rise) / squares
        )


def _bracket(excess: Callable[[float], float], start: float, stride: float, *, levels_off: bool) -> tuple[float, float]:
    """Of ever more distant points, the last before the excess changes sign and the first after, or infinity.

    Where a profile can level off, it is not followed so far out that fits would fail.
    """
    values = [excess(start)]
    for _ in range(_MOST_DOUBLINGS):
        values.append(excess(start + stride))
        if (values[-1] > 0) != (values[0] > 0):
            return start, start + stride
        start = start + stride
        stride = 2 * stride
        if levels_off and len(values) > _LEAST_DOUBLINGS:
            changes = np.abs(np.diff(values[-4:]))
            if (changes[1:] < 0.75 * changes[:-1] + 1e-4).all() and values[-1] + 10 * changes[-1] < 0:
                break
    return start, math.copysign(math.inf, stride)


def _profiled(estimate: Estimate, places: Collection[int] | None) -> list[int]:
    return [place for place in estimate.solution.coefficient_places.tolist() if places is None or place in places]


def wald_limits(estimate: Estimate, level: float) -> Floats:
    """The lower and upper Wald limits, a row for each place."""
    half = criticals(level, estimate.df_coefficients) * estimate.std_errors
    return np.asarray(estimate.solution.estimates.reshape(-1, 1) + np.outer(half, [-1, 1]))


def profile_limits(estimate: Estimate, level: float, places: Collection[int] | None = None) -> Floats:
    """The lower and upper limits, a row for each place. Thresholds, and any not among `places`, keep Wald's."""
    limits = wald_limits(estimate, level)
    rise = critical(level, estimate.df_dispersion) ** 2 * estimate.dispersion
    # The profile of least squares is the quadratic itself, and so is that of a fit with next to no error.
    errorless = not rise > 1e-10 * estimate.likelihood.energy / estimate.design.size
    if estimate.linear or estimate.spec.sandwich or errorless:
        return limits
    estimate.require_rows()
    with np.errstate(all="ignore"), single_blas():
        for place in progress.track(_profiled(estimate, places), "Profiling"):
            try:
                find = partial(_Profile(estimate, place).limits, rise)
                limits[place] = estimate.remembered(("profile", level, place), find)
            except ConvergenceError as error:
                name = estimate.names[place]
                raise ConvergenceError(f"Cannot profile {name}, so use Wald intervals. {error}") from None
    return limits


def signed_roots(estimate: Estimate, places: Collection[int] | None = None) -> Floats:
    """For each coefficient, or some, the signed root of the scaled rise in deviance when it is held at zero."""
    solution = estimate.solution
    roots = np.full(estimate.solution.finite.size, np.nan)
    with np.errstate(all="ignore"), single_blas():
        if estimate.linear:
            return np.asarray(solution.estimates / estimate.std_errors)
        estimate.require_rows()
        # Zero is no hypothesis for a free parameter.
        tested = [place for place in _profiled(estimate, places) if place not in estimate.index.free_places]
        for place in progress.track(tested, "Profiling"):
            roots[place] = estimate.remembered(("root", place), _Profile(estimate, place).signed_root)
    return roots
