"""Follow one fit down its penalties by proximal Newton steps, and check each point against all the columns.

The search is a generator that asks for sweeps, so that the fits of all folds can share each reading of the rows.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple, TypeVar

import numpy as np

from linkfit.arrays import Floats, Ints, Mask
from linkfit.compiler.jit import compiled
from linkfit.linalg.coordinate import optimality_gap
from linkfit.regularization.lasso.coordinates import Coordinates
from linkfit.regularization.lasso.entries import times_vector
from linkfit.regularization.lasso.quadratic import WorkingQuadratic, WorkingSet, not_converged
from linkfit.regularization.lasso.schedule import Schedule

MOST_NONZERO = 5_000
"""A path ends where more coordinates than this would not be zero."""
_FEW_COORDINATES = 150
_SPARE_GROUPS = 50
_AHEAD = 6
_MOST_STEPS = 300
_HALVINGS = 40


class Ask(NamedTuple):
    """Working coefficients at which to sweep, and any stored positions on which to take the information too.

    Unless it is `scored`, only the information is wanted.
    """

    coef: Floats
    positions: Ints | None
    scored: bool = True


class Answer(NamedTuple):
    """The deviance, the score and any information, on a fit's own rows."""

    deviance: float
    score: Floats
    gram: Floats | None


T = TypeVar("T")
Asking = Generator[list[Ask], list[Answer], T]
Found = list[tuple[Ints, Floats]]
"""For each penalty that was reached, the coordinates that may not be zero and their values."""


class _Point(NamedTuple):
    """Coordinates, half the mean deviance, and the mean score."""

    z: Floats
    value: float
    score: Floats


class _Judged(NamedTuple):
    """A point under one penalty.

    Attributes
    ----------
    gaps
        How far each group is from the optimality conditions. A zero one with room to spare has less than 0.
    worst, outside
        The greatest gap or slope of a free coordinate, and the greatest gap outside the working set.
    slack
        The gap that is allowed, or that rounding could cause.
    """

    objective: float
    gaps: Floats
    worst: float
    outside: float
    slack: float


@dataclass
class Descent:
    """The state of one fit's search.

    Attributes
    ----------
    constant
        Whether the curvature never changes, so that a step is exact within the working set.
    blur
        How much of half the mean deviance rounding could cause.
    wasted
        The sweeps that a fresh curvature might have saved. It is taken once they have cost as much as it does.
    miss
        By how much the first step missed the last minimum. Along a path, the next will miss by nearly as much.
    """

    coordinates: Coordinates
    constant: bool
    blur: float
    wasted: float = 0.0
    miss: Floats | float = 0.0

    def follow(self, start: Floats, schedule: Schedule) -> Asking[Found]:
        """Solve at each penalty, from the working coefficients of a fit with no slopes."""
        coordinates = self.coordinates
        first = WorkingSet.of(coordinates, np.full(len(coordinates.weights), coordinates.size <= _FEW_COORDINATES))
        z = coordinates.of_null(start)
        (answer,) = yield [self._ask(z, first)]
        self._point = self._point_at(z, answer)
        self._renew(first, answer)
        strengths, wanted = schedule.stages()
        found: Found = []
        while len(found) < len(strengths) and (solved := (yield from self._solved(strengths[len(found) :]))):
            places = self._working.places
            found += [(places, z[places]) for z in solved]
        return list(compress(found, wanted))

    def _solved(self, strengths: Floats) -> Asking[list[Floats]]:
        """The minimum under the first penalty and perhaps some later ones, or none if it has too many columns."""
        strength = strengths[0]
        judged = self._judged(self._point, strength)
        before = np.inf
        first = None
        for step in range(_MOST_STEPS):
            if judged.worst <= judged.slack:
                return [self._point.z if self.constant else self._polished(strengths[:1], first)]
            if judged.outside > judged.slack:
                if (working := self._widened(judged)) is None:
                    return []
                (answer,) = yield [self._ask(self._point.z, working)._replace(scored=False)]
                self._renew(working, answer, self._model if self.constant else None)
            if self.constant:
                solved, judged = yield from self._ahead(strengths[:_AHEAD])
                if solved:
                    return solved
                continue
            self.wasted += step > 0
            stale = judged.worst > before / 4 or self.wasted > self._price
            before = judged.worst
            target = self._targets(strengths[:1])[0]
            if not step:
                first = target, self._model
                target = np.where(np.abs(self.miss) < np.abs(target), target + self.miss, target)
            judged = yield from self._step(strength, target, judged.objective, curved=stale)
        raise not_converged(strength)

    def _polished(self, strengths: Floats, first: tuple[Floats, WorkingQuadratic] | None) -> Floats:
        """A last step, which costs no sweep and leaves only a sliver of the error."""
        z: Floats = self._targets(strengths)[0]
        self.miss = z - first[0] if first and first[1] is self._model else 0.0
        return z

    def _ahead(self, strengths: Floats) -> Asking[tuple[list[Floats], _Judged]]:
        """Solve at several penalties and check them in one sweep. Stop at the first that needs other groups."""
        solved = []
        targets = self._targets(strengths)
        answers = yield [self._ask(z, None) for z in targets]
        for z, answer, strength in zip(targets, answers, strengths, strict=True):
            self._point = self._point_at(z, answer)
            judged = self._judged(self._point, strength)
            if not judged.worst <= judged.slack:
                break
            solved.append(z)
        return solved, judged

    def _step(self, strength: Floats, target: Floats, objective: float, *, curved: bool) -> Asking[_Judged]:
        """Move to the quadratic's minimum, or as far toward it as lowers the objective."""
        for _ in range(_HALVINGS):
            (answer,) = yield [self._ask(target, self._working if curved else None)]
            point = self._point_at(target, answer)
            judged = self._judged(point, strength)
            if judged.objective <= objective * (1 + 1e-13) + self.blur:
                self._point = point
                if curved:
                    self._renew(self._working, answer)
                return judged
            target = (target + self._point.z) / 2
            curved = True
        raise not_converged(strength)

    def _widened(self, judged: _Judged) -> WorkingSet | None:
        """The groups that are not zero and those nearest to entering, unless too many would have to be."""
        coordinates = self.coordinates
        active = coordinates.lengths(self._point.z) > 0
        count = int(active.sum())
        wanted = min(count + count // 2 + _SPARE_GROUPS, len(active))
        urgency = np.where(active, -np.inf, -judged.gaps / coordinates.weights)
        nearest = np.argpartition(urgency, wanted - 1)[:wanted]
        order = nearest[np.argsort(urgency[nearest])]
        sizes = coordinates.starts[order + 1] - coordinates.starts[order]
        room = int(np.searchsorted(np.cumsum(sizes), MOST_NONZERO, side="right"))
        if room <= count or (room < wanted and (active | (judged.gaps > judged.slack)).sum() > room < 1.1 * count):
            return None
        groups = np.zeros(len(active), dtype=bool)
        groups[order[:room]] = True
        return WorkingSet.of(coordinates, groups)

    def _renew(self, working: WorkingSet, answer: Answer, same: WorkingQuadratic | None = None) -> None:
        assert answer.gram is not None
        self._working = working
        self._model = WorkingQuadratic.of(working, answer.gram, same)
        # Roughly what a curvature costs in sweeps.
        self._price = 1 + len(working.places) ** 2 / (20 * self.coordinates.size + 500)
        self.wasted = 0.0

    def _targets(self, strengths: Floats) -> Floats:
        return self._model.minima(self._point.z, self._point.score, strengths)

    def _ask(self, z: Floats, working: WorkingSet | None) -> Ask:
        return Ask(times_vector(self.coordinates.to_working, z), working.positions if working else None)

    def _point_at(self, z: Floats, answer: Answer) -> _Point:
        coordinates = self.coordinates
        value = answer.deviance / (2 * coordinates.weight)
        return _Point(z, value, times_vector(coordinates.from_working, answer.score))

    def _judged(self, point: _Point, strength: Floats) -> _Judged:
        coordinates = self.coordinates
        groups = coordinates.starts, coordinates.weights, self._working.groups
        return _Judged(*_judge(*point, strength, *groups, self._model.steepest))


@compiled
def _judge(
    z: Floats,
    value: float,
    score: Floats,
    strength: Floats,
    starts: Ints,
    weights: Floats,
    inside: Mask,
    steepest: float,
) -> tuple[float, Floats, float, float, float]:
    """The fields of a `_Judged`."""
    l1, l2, slack = strength[0], strength[1], strength[2]
    free = len(z) - starts[-1]
    gaps = np.empty(len(weights))
    worst = outside = size = 0.0
    for at in range(free):
        worst = max(worst, abs(score[at]))
        size += abs(z[at])
    for group in range(len(weights)):
        first, last = free + starts[group], free + starts[group + 1]
        limit = l1 * weights[group]
        if last == first + 1 and not z[first]:  # Nearly every group of a wide table, which needs no roots.
            gap = abs(score[first]) - limit
        else:
            gap, length = optimality_gap(score, z, first, last, limit, l2)
            value += length * (limit + l2 / 2 * length)
            size += length
        gaps[group] = gap
        # A score that is not a number must never pass.
        worst = max(worst, gap) if gap < math.inf else math.inf
        if not inside[group]:
            outside = max(outside, gap)
    return value, gaps, worst, outside, max(slack, 1e-14 * steepest * size)
