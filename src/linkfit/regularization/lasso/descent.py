"""Follow one fit down its penalties by proximal Newton steps, and check each point against all the columns.

The search is a generator that asks for sweeps, so that the fits of all folds can share each reading of the rows.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.regularization.lasso.coordinates import Coordinates
from linkfit.regularization.lasso.quadratic import Strength, WorkingQuadratic, WorkingSet, not_converged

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
"""For each penalty that was reached, the coordinates that are not zero and their values."""


class Schedule(NamedTuple):
    """Descending penalties, the lasso's share in them, the least that zeroes all slopes, and a relative tolerance."""

    lambdas: Floats
    alpha: float
    top: float
    tolerance: float

    def strength(self, lam: float) -> Strength:
        """The penalty at one lambda."""
        slack = self.tolerance * max(self.alpha, 1e-3) * max(min(lam, self.top), 1e-4 * self.top)
        return Strength(lam * self.alpha, lam * (1 - self.alpha), slack)

    def stages(self) -> Iterator[tuple[Strength, bool]]:
        """Each penalty and whether it is wanted. Others are put in long gaps, to keep the working set small."""
        reached = self.top
        for lam in self.lambdas.tolist():
            while (reached := reached / 2) > max(1.5 * lam, 1e-5 * self.top):
                yield self._replace(tolerance=1e-2).strength(reached), False
            reached = min(lam, self.top)
            yield self.strength(lam), True


class _Point(NamedTuple):
    """Coordinates and their groups' lengths, half the mean deviance, and the mean score."""

    z: Floats
    lengths: Floats
    value: float
    score: Floats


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
        first = WorkingSet(coordinates, np.full(len(coordinates.weights), coordinates.size <= _FEW_COORDINATES))
        self._point, gram = yield from self._swept(coordinates.of_null(start), first)
        assert gram is not None
        self._model = WorkingQuadratic.of(first, gram)
        stages = list(schedule.stages())
        strengths = [strength for strength, _ in stages]
        found: Found = []
        while len(found) < len(stages) and (solved := (yield from self._solved(strengths[len(found) :]))):
            found += map(_nonzero, solved)
        return [each for each, (_, wanted) in zip(found, stages, strict=False) if wanted]

    def _solved(self, strengths: list[Strength]) -> Asking[list[Floats]]:
        """The minimum under the first penalty and perhaps some later ones, or none if it has too many columns."""
        strength = strengths[0]
        before = np.inf
        first = None
        for step in range(_MOST_STEPS):
            point, model = self._point, self._model
            strength = strength._replace(slack=max(strength.slack, 1e-14 * model.steepest * np.abs(point.z).sum()))
            gaps = self._gaps(strength)
            worst = self._worst(gaps)
            if worst <= strength.slack:
                return [point.z if self.constant else self._polished(strength, first)]
            if gaps.max(initial=0, where=~model.working.groups) > strength.slack:
                if (working := self._widened(gaps, strength)) is None:
                    return []
                yield from self._curved_on(working)
            if self.constant:
                if solved := (yield from self._ahead([strength, *strengths[1:_AHEAD]])):
                    return solved
                continue
            self.wasted += step > 0
            stale = worst > before / 4 or self.wasted > self._price
            before = worst
            target = self._targets([strength])[0]
            if not step:
                first = target, self._model
                target = np.where(np.abs(self.miss) < np.abs(target), target + self.miss, target)
            yield from self._step(strength, target, curved=stale)
        raise not_converged(strength.l1 + strength.l2)

    def _polished(self, strength: Strength, first: tuple[Floats, WorkingQuadratic] | None) -> Floats:
        """A last step, which costs no sweep and leaves only a sliver of the error."""
        z = self._targets([strength])[0]
        self.miss = z - first[0] if first and first[1] is self._model else 0.0
        return np.asarray(z)

    def _ahead(self, strengths: list[Strength]) -> Asking[list[Floats]]:
        """Solve at several penalties and check them in one sweep. Stop at the first that needs other groups."""
        solved = []
        targets = self._targets(strengths)
        answers = yield [self._ask(z, None) for z in targets]
        for z, answer, strength in zip(targets, answers, strengths, strict=True):
            self._point = self._point_at(z, answer)
            if self._worst(self._gaps(strength)) > strength.slack:
                break
            solved.append(z)
        return solved

    @property
    def _price(self) -> float:
        """Roughly what a curvature costs in sweeps."""
        size = len(self._model.working.places)
        return 1 + size**2 / (20 * self.coordinates.size + 500)

    def _gaps(self, strength: Strength) -> Floats:
        """How far each group is from the optimality conditions. A zero one with room to spare has less than 0."""
        coordinates, (z, lengths, _, score) = self.coordinates, self._point
        limits = strength.l1 * coordinates.weights
        active = lengths > 0
        shrinkage = strength.l2 + np.divide(limits, lengths, out=np.zeros(len(limits)), where=active)
        free = coordinates.free
        left = coordinates.lengths(score[free:] - coordinates.spread_out(shrinkage) * z[free:])
        return np.subtract(left, limits, out=left, where=~active)

    def _worst(self, gaps: Floats) -> float:
        """The greatest of the groups' gaps and of the free coordinates' slopes."""
        return float(max(gaps.max(initial=0), np.abs(self._point.score[: self.coordinates.free]).max(initial=0)))

    def _widened(self, gaps: Floats, strength: Strength) -> WorkingSet | None:
        """The groups that are not zero and those nearest to entering, unless too many would have to be."""
        coordinates, active = self.coordinates, self._point.lengths > 0
        order = np.argsort(np.where(active, -np.inf, -gaps / coordinates.weights))
        count = int(active.sum())
        room = int(np.searchsorted(np.cumsum(np.diff(coordinates.starts)[order]), MOST_NONZERO, side="right"))
        if room <= count or (room < len(order) and (active | (gaps > strength.slack)).sum() > room < 1.1 * count):
            return None
        groups = np.zeros(len(order), dtype=bool)
        groups[order[: min(count + count // 2 + _SPARE_GROUPS, room)]] = True
        return WorkingSet(coordinates, groups)

    def _targets(self, strengths: list[Strength]) -> Floats:
        """A row for the quadratic's minimum under each penalty."""
        places, point = self._model.working.places, self._point
        targets = np.zeros((len(strengths), len(point.z)))
        targets[:, places] = self._model.minima(point.z[places], point.score[places], strengths)
        return targets

    def _step(self, strength: Strength, target: Floats, *, curved: bool) -> Asking[None]:
        """Move to the quadratic's minimum, or as far toward it as lowers the objective."""
        origin, working = self._point, self._model.working
        ceiling = self._objective(origin, strength) * (1 + 1e-13) + self.blur
        for _ in range(_HALVINGS):
            point, gram = yield from self._swept(target, working if curved else None)
            if self._objective(point, strength) <= ceiling:
                self._point = point
                if gram is not None:
                    self._renew(working, gram)
                return
            target = (target + origin.z) / 2
            curved = True
        raise not_converged(strength.l1 + strength.l2)

    def _objective(self, point: _Point, strength: Strength) -> float:
        lengths = point.lengths
        return float(point.value + lengths @ (strength.l1 * self.coordinates.weights + strength.l2 / 2 * lengths))

    def _curved_on(self, working: WorkingSet) -> Asking[None]:
        (answer,) = yield [self._ask(self._point.z, working)._replace(scored=False)]
        assert answer.gram is not None
        self._renew(working, answer.gram)

    def _renew(self, working: WorkingSet, gram: Floats) -> None:
        self._model = WorkingQuadratic.of(working, gram, self._model if self.constant else None)
        self.wasted = 0.0

    def _swept(self, z: Floats, working: WorkingSet | None) -> Asking[tuple[_Point, Floats | None]]:
        (answer,) = yield [self._ask(z, working)]
        return self._point_at(z, answer), answer.gram

    def _ask(self, z: Floats, working: WorkingSet | None) -> Ask:
        return Ask(self.coordinates.to_working @ z, working.columns[0] if working else None)

    def _point_at(self, z: Floats, answer: Answer) -> _Point:
        coordinates = self.coordinates
        lengths = coordinates.lengths(z[coordinates.free :])
        value = answer.deviance / (2 * coordinates.weight)
        return _Point(z, lengths, value, coordinates.from_working @ answer.score)


def _nonzero(z: Floats) -> tuple[Ints, Floats]:
    places = np.flatnonzero(z != 0)
    return places, z[places]
