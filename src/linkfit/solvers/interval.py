"""Estimate a shape that lies in an interval, such as a Tweedie power, by the highest maximum of its profile.

A rough profile is scanned for peaks, and Newton's method climbs the exact one from each that may be the highest.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import dropwhile, pairwise

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import ConvergenceError
from linkfit.likelihoods.optional import IntervalSearch
from linkfit.linalg.ascent import Parabola, ascend
from linkfit.solvers.objective import Goal
from linkfit.solvers.problem import Guess, Problem
from linkfit.solvers.restricted import total_leverages
from linkfit.solvers.solution import Solved
from linkfit.solvers.solve import solve

_DIFFERENCE = 1e-3
_TOLERANCE = 3e-7
_REACH = 0.5
# With more rows than either of these, the coefficients hardly move with the shape, and the scan holds them.
_MANY_ROWS = 10_000
_ROWS_PER_COEFFICIENT = 100
_BISECTIONS = 2
# The fall in the log-likelihood at the ends of a 95% interval.
_PLAUSIBLE_FALL = 1.92
# How far the rough profile may be off: so much, and so much more for each row.
_DOUBT, _DOUBT_PER_ROW = 3.0, 0.01


@dataclass
class _Refitter:
    """The profile of a problem's shape. Each fit starts from the last."""

    problem: Problem
    search: IntervalSearch
    fit: Solved
    restricted: bool

    def refit(self, position: float, goal: Goal = "curvature") -> Solved:
        solution, optimum = solve(replace(self.problem, likelihood=self.search.at(position)), self.fit.guess(), goal)
        self.fit = Solved(replace(solution, steps=solution.steps + self.fit.solution.steps), optimum)
        return self.fit

    def held(self) -> Callable[[float], float]:
        return self.search.held(self.fit.optimum.objective.rows, self.fit.solution.coef)

    def rough(self, position: float) -> float:
        # A fit that fails far from the maximum is no reason to give up. The last coefficients will do.
        with suppress(ConvergenceError):
            self.refit(position, "value")
        return self.held()(position)

    def exact(self, position: float) -> Parabola:
        """The profile and its derivatives, by differences."""
        rows = self.refit(position).optimum.objective.rows
        below, above = position - _DIFFERENCE, position + _DIFFERENCE
        positions = position, below, above
        deviances = np.array([self._deviance(each) for each in positions])
        if self.restricted:
            deviances = self._expected(positions, deviances)
        middle, lower, upper = self.search.logliks(rows, positions, deviances.tolist())
        return Parabola.through((below, position, above), (lower, middle, upper))

    def _expected(self, positions: Sequence[float], penalized: Floats) -> Floats:
        """The deviances on average over the coefficients' posterior, which give the restricted likelihood's slope."""
        solution = self.fit.solution
        leverages = total_leverages(self.fit, [self.search.at(each) for each in positions])
        nobs = self.problem.rows.sum(lambda block: float(block.counts().sum()))
        dispersion = solution.deviance / (nobs - leverages[0])
        return np.asarray(penalized - (solution.objective - solution.deviance) + dispersion * leverages)

    def _deviance(self, position: float) -> float:
        """The least deviance very near the last fit's position, which one Newton step would reach."""
        solution, optimum = self.fit
        point = replace(optimum.objective, likelihood=self.search.at(position)).evaluate(solution.coef, False)
        return point.value - (0.0 if solution.on_boundary else float(point.score @ optimum.factor.solve(point.score)))


def solve_in_interval(problem: Problem, search: IntervalSearch, guess: Guess | None, restricted: bool) -> Solved:
    """Solve for the coefficients and the shape. Where the rows say nothing of that, it stays at position 0."""
    first = solve(replace(problem, likelihood=search.at(0.0)), guess)
    if not search.scan or first.solution.perfect:
        return first
    start = _Refitter(problem, search, first, restricted)
    few = problem.rows.size < _MANY_ROWS
    refits = few and problem.rows.size < _ROWS_PER_COEFFICIENT * first.solution.rank
    with np.errstate(all="ignore"):
        scanned = _scanned(replace(start).rough if refits else start.held(), search.scan)
        best, profile = _highest(start, scanned)
    if best.position == search.scan[-1] and search.reaches_limit:
        return profile.refit(math.inf)
    inside = search.scan[0] < best.position < search.scan[-1]
    solution, optimum = profile.fit
    plausible = _plausible(scanned, best) if few else []
    likelihood = search.at(best.position, best.information if inside else math.nan, plausible)
    return Solved(solution, replace(optimum, objective=replace(optimum.objective, likelihood=likelihood)))


def _highest(start: _Refitter, scanned: dict[float, float]) -> tuple[Parabola, _Refitter]:
    """The highest maximum, with the profile left there. The lower end counts only if there is no other."""
    size = start.problem.rows.size
    scan = start.search.scan
    found = []
    least = -math.inf
    for peak in sorted(_peaks(scanned), key=lambda peak: -peak.value) or [Parabola(scan[0], 0.0, 0.0, 0.0)]:
        if peak.value < least:
            break
        profile = replace(start)
        point = ascend(profile.exact, peak.position, reach=_REACH, tolerance=_TOLERANCE, ends=(scan[0], scan[-1]))
        found.append((point, profile))
        if point.position > scan[0]:
            least = max(least, peak.value - _DOUBT - _DOUBT_PER_ROW * size)
    return max(found, key=lambda each: (each[0].position > scan[0], each[0].value))


def _plausible(scanned: dict[float, float], best: Parabola) -> list[float]:
    """The positions that fit about as well as the best, apart from any last rise toward the lower end."""
    steps = dropwhile(lambda step: step[0][1] > step[1][1], pairwise(scanned.items()))
    return [position for _, (position, value) in steps if value > best.value - _PLAUSIBLE_FALL]


def _scanned(profile: Callable[[float], float], scan: list[float]) -> dict[float, float]:
    """The profile by position, in order. It is finer where it is flattest, as a low peak can hide on a shoulder."""
    values = {position: profile(position) for position in scan}
    for _ in range(_BISECTIONS):
        positions = np.array(list(values))
        slopes = np.abs(np.diff(list(values.values())) / np.diff(positions))
        flattest = 1 + np.flatnonzero((slopes[1:-1] < slopes[:-2]) & (slopes[1:-1] < slopes[2:]))
        middles = (positions[flattest] + positions[flattest + 1]) / 2
        values = dict(sorted((values | {position: profile(position) for position in middles.tolist()}).items()))
    return values


def _peaks(scanned: dict[float, float]) -> Iterator[Parabola]:
    """The maxima inside the scan, and its upper end if the profile rises there."""
    positions, values = tuple(scanned), tuple(scanned.values())
    for at in range(1, len(values) - 1):
        if values[at - 1] < values[at] >= values[at + 1]:
            yield Parabola.through(positions[at - 1 : at + 2], values[at - 1 : at + 2]).vertex
    if values[-1] > values[-2]:
        yield Parabola(positions[-1], values[-1], 0.0, 0.0)
