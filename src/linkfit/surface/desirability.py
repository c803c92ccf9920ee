"""Settings that suit several responses at once, by Derringer and Suich's desirability."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError, LinkfitWarning, check_choice, warn
from linkfit.fitting.estimate import Estimate
from linkfit.surface.conditions import At, choices, combinations_of, hold
from linkfit.surface.explored import plain_box
from linkfit.surface.optimum import (
    checked_bounds,
    choose_region,
    prediction_notes,
    settings_lines,
    warn_if_far,
    warn_if_impossible,
)
from linkfit.surface.region import TOLERANCE, Limits, SearchRegion, joined, snapped
from linkfit.surface.surface import Surface

_TRIALS = 8_192
_STARTS = 12
_POLISHED_LEVELS = 8


@dataclass(frozen=True, repr=False)
class Goal:
    """What is wanted of one response. Each ramp is a pair: a response of no worth, and one of full worth."""

    estimate: Estimate
    ramps: tuple[tuple[float, float], ...]
    importance: float

    def __repr__(self) -> str:
        ramps = " and ".join(f"0 at {worst:g}, 1 at {best:g}" for worst, best in self.ramps)
        return f"Goal for {Surface(self.estimate, {}).scale.name}: {ramps}; importance {self.importance:g}"


def check_limits(importance: float, *limits: float) -> None:
    """Refuse limits that do not rise, or an importance that is not positive."""
    numbers = all(
        isinstance(value, int | float | np.number) and math.isfinite(value) for value in (importance, *limits)
    )
    if not (numbers and importance > 0 and all(low < high for low, high in pairwise(limits))):
        raise LinkfitError(f"A goal needs limits that rise and a positive importance, not {limits} and {importance!r}.")


@dataclass(frozen=True, repr=False, eq=False)
class Compromise:
    """The settings that suit all goals best.

    Attributes
    ----------
    point, point_coded : pandas.Series
        The settings in natural units, and in the coded units of the first fit that has each factor.
    levels : dict
        The level chosen for each categorical variable that is neither a block nor held.
    desirability : float
        The weighted geometric mean of the goals' desirabilities, from 0 to 1.
    predicted, individual : pandas.Series
        Each response there in its own units, and its own desirability.
    region : str
        "box", "sphere" or "simplex", or several of them if the fits explored different ones.
    notes : tuple of str
        Sentences on how other variables were held, and on any transforms.
    """

    point: "pd.Series[float]"
    point_coded: "pd.Series[float]"
    levels: dict[str, object]
    desirability: float
    predicted: "pd.Series[float]"
    individual: "pd.Series[float]"
    region: str
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        results = pd.DataFrame(
            {"predicted": self.predicted.to_numpy(), "desirability": self.individual.to_numpy()}, self.predicted.index
        )
        parts = [
            f"Best settings in the {self.region}, with overall desirability {self.desirability:.4f}:",
            "\n".join(settings_lines(self.point, self.point_coded, self.levels)),
            "\n".join([results.to_string(float_format="{:.6g}".format), *self.notes]),
        ]
        return "\n\n".join(parts)


@dataclass(frozen=True)
class _Overlap:
    """The part that several fits' regions share. Its points are steps from `origin`, in the free directions only.

    Attributes
    ----------
    factors, box
        The factors of all the fits, and their shared ranges in natural units.
    origin, axes, limits
        A point within all the linear limits, the directions that keep to the equations, and the other limits.
    """

    surfaces: Sequence[Surface]
    regions: Sequence[SearchRegion]
    factors: list[str]
    box: Floats
    origin: Floats
    axes: Floats
    limits: Limits

    def natural(self, points: Floats) -> Floats:
        return self.origin + points @ self.axes.T

    def coded(self, points: Floats) -> list[Floats]:
        natural = self.natural(points)
        return [s.encode(natural[..., [self.factors.index(name) for name in s.factors]]) for s in self.surfaces]

    def room(self, points: Floats) -> Floats:
        """How far some points are inside each side and each ball."""
        levels = points @ self.limits.rows.T
        balls = [region.ball_room(z)[..., None] for region, z in zip(self.regions, self.coded(points), strict=True)]
        return np.concatenate([levels - self.limits.low, self.limits.high - levels, *balls], axis=-1)

    @cached_property
    def trials(self) -> Floats:
        """Fixed points on rays from the origin, of which about a third lie on the region's edge."""
        random = np.random.default_rng(0)
        size = self.axes.shape[1]
        far = random.normal(size=(_TRIALS, size)) * 2 * len(self.factors)
        # Half of the rays point at corners, which random directions seldom do.
        corners = np.where(random.random((_TRIALS // 2, len(self.factors))) < 0.5, *self.box)
        far[::2] = 2 * (corners - self.origin) @ np.linalg.pinv(self.axes).T
        inner = np.zeros((_TRIALS, 1))
        outer = np.ones((_TRIALS, 1))
        for _ in range(20):
            middle = (inner + outer) / 2
            inside = (self.room(middle * far) >= -TOLERANCE).all(axis=1, keepdims=True)
            inner = np.where(inside, middle, inner)
            outer = np.where(inside, outer, middle)
        return np.asarray(far * inner * np.minimum(random.uniform(0, 1.5, (_TRIALS, 1)), 1) ** 0.5)


def _overlap(surfaces: Sequence[Surface], regions: Sequence[SearchRegion], factors: list[str]) -> _Overlap:
    size = len(factors)
    parts = []
    box = np.repeat([[-math.inf], [math.inf]], size, axis=1)
    for surface, region in zip(surfaces, regions, strict=True):
        places = [factors.index(name) for name in surface.factors]
        low, high = surface.decode(region.box)
        box[:, places] = np.maximum(box[0, places], low), np.minimum(box[1, places], high)
        halves = np.array([coding.half for coding in surface.codings.values()])
        parts.append(region.limits.along(surface.encode(np.zeros(len(places))), np.eye(size)[places] / halves[:, None]))
    # A held value may differ in its last digit between two codings.
    held = np.isclose(box[0], box[1], rtol=1e-14, atol=0)
    box[1, held] = box[0, held]
    if (apart := box[0] > box[1]).any():
        name = factors[apart.argmax()]
        raise LinkfitError(f"The fits explored ranges of {name} that do not overlap. Give its bounds=.")
    shared = replace(plain_box(box), limits=joined(size, *parts))
    if (origin := shared.middle) is None:
        raise LinkfitError(_DISJOINT)
    limits = shared.in_steps
    _, axes = limits.plane()
    sides = limits.only(~limits.equal).along(shared.steps(origin), axes)
    return _Overlap(surfaces, regions, factors, box, origin, shared.unit[:, None] * axes, sides)


_DISJOINT = "No point lies within the regions of all the fits. Move the values in at=, or use region='box'."


@dataclass(frozen=True)
class _Joint:
    """The goals as functions of a point of the overlap, at one combination of levels."""

    goals: Sequence[Goal]
    surfaces: Sequence[Surface]
    levels: dict[str, object]
    overlap: _Overlap

    @cached_property
    def shares(self) -> Floats:
        importances = np.array([goal.importance for goal in self.goals])
        return np.asarray(importances / importances.sum())

    def predicted(self, points: Floats) -> Floats:
        return np.array([s.predicted(z) for s, z in zip(self.surfaces, self.overlap.coded(points), strict=True)])

    def worth(self, points: Floats) -> Floats:
        """Each goal's lower ramp, not clipped to the range from 0 to 1."""
        pairs = zip(self.goals, self.predicted(points), strict=True)
        return np.array([np.min([(y - worst) / (best - worst) for worst, best in g.ramps], axis=0) for g, y in pairs])

    def merit(self, points: Floats) -> Floats:
        """The overall desirability, or where that is zero, minus the worst shortfall."""
        worth = self.worth(points)
        overall = np.exp(self.shares @ np.log(np.clip(worth, 1e-300, 1.0)))
        merit = np.where(worth.min(axis=0) > 0, overall, np.maximum(worth.min(axis=0), -1e300))
        return np.where(self.overlap.room(points).min(axis=-1) >= -TOLERANCE, merit, -np.inf)

    def surplus(self, point: Floats, worth: Floats) -> list[float]:
        """By how much each response beats the value that has a given worth, on the scale on which it is smooth."""
        found = []
        for goal, surface, z, own in zip(self.goals, self.surfaces, self.overlap.coded(point), worth, strict=True):
            for worst, best in goal.ramps:
                needed, near, far = surface.scale.forward(worst + np.array([own, 0.9, 0.8]) * (best - worst))
                width = 10 * abs(near - far) or 1.0
                found.append(float(surface.quadratic(z) - needed) * surface.scale.sign * np.sign(best - worst) / width)
        return found

    def polish(self, start: Floats) -> Floats:
        """Climb by a smooth problem, in which each goal's worth is a variable that its ramps bound."""
        from scipy.optimize import NonlinearConstraint, minimize

        size = len(start)
        worth = np.clip(self.worth(start), 1e-3, 1.0)

        def slack(both: Floats) -> Floats:
            return np.append(self.surplus(both[:size], both[size:]), self.overlap.room(both[:size]))

        def loss(both: Floats) -> float:
            return float(-self.shares @ np.log(both[size:]))

        found = minimize(
            loss,
            np.concatenate([start, worth], dtype=np.float64),
            method="SLSQP",
            bounds=[(-math.inf, math.inf)] * size + [(1e-9, 1.0)] * len(worth),
            constraints=NonlinearConstraint(slack, 0.0, np.inf),
            options={"ftol": 1e-13, "maxiter": 200},
        )
        return np.asarray(found.x[:size])

    @cached_property
    def starts(self) -> Floats:
        """The best trial points that lie apart, the best first, as the very best all lie on one hill."""
        trials = self.overlap.trials
        left = trials[np.argsort(-self.merit(trials))]
        chosen: list[Floats] = []
        apart = 0.15 * np.linalg.norm(np.ptp(trials, axis=0))
        while len(left) and len(chosen) < _STARTS:
            chosen.append(left[0])
            left = left[np.linalg.norm(left - left[0], axis=1) > apart]
        return np.array(chosen)

    def best(self) -> tuple[float, Floats]:
        candidates = np.vstack([self.starts, *map(self.polish, self.starts)])
        merits = self.merit(candidates)
        return float(merits.max()), candidates[merits.argmax()]


def compromise(goals: Sequence[Goal], shape: str | None, bounds: Mapping[str, object] | None, at: At) -> Compromise:
    """Search the region that all the fits explored, from the best of many trial points."""
    if not isinstance(at, Mapping | None):
        raise LinkfitError(f"at= takes values by variable, as in {{'Time': 85}}, not {at!r}.")
    for name in at or {}:
        check_choice("variable in at=", name, [name for goal in goals for name in goal.estimate.design.encoder.inputs])
    held = [_held(Surface(goal.estimate, {}), at or {}) for goal in goals]
    surfaces = [surface for surface, _ in held]
    factors = list(dict.fromkeys(name for surface in surfaces for name in surface.factors))
    sides = checked_bounds(bounds, factors)
    overlap = _overlap(surfaces, [choose_region(surface, shape, sides, fixed) for surface, fixed in held], factors)
    joints = [
        _Joint(goals, [_held(surface, levels)[0] for surface in surfaces], levels, overlap)
        for levels in combinations_of(_shared_choices(surfaces))
    ]
    # With none that the designs can estimate, the first says why.
    joints = [joint for joint in joints if all(surface.estimable for surface in joint.surfaces)] or joints
    joints.sort(key=lambda joint: -joint.merit(joint.starts[:1])[0])
    joint, merit, best = max(((each, *each.best()) for each in joints[:_POLISHED_LEVELS]), key=lambda found: found[1])
    if not math.isfinite(merit):
        raise LinkfitError(_DISJOINT)
    if merit <= 0:
        warn(LinkfitWarning("No settings in the region meet every goal's limits. These come nearest. Relax a limit."))
    warn_if_far(surfaces, overlap.coded(best))
    for surface, point in zip(joint.surfaces, overlap.coded(best), strict=True):
        warn_if_impossible(surface, point)
    return _result(joint, best, max(merit, 0.0))


def _held(surface: Surface, at: Mapping[str, object]) -> tuple[Surface, dict[str, float]]:
    return hold(surface, {name: value for name, value in at.items() if name in surface.estimate.design.encoder.inputs})


def _shared_choices(surfaces: Sequence[Surface]) -> dict[str, list[object]]:
    """The levels that every fit with the variable has."""
    shared: dict[str, list[object]] = {}
    for name, levels in (each for surface in surfaces for each in choices(surface).items()):
        shared[name] = [level for level in shared.get(name, levels) if level in levels]
        if not shared[name]:
            raise LinkfitError(f"The fits have no level of {name} in common. Fit them to the same runs.")
    return shared


def _result(joint: _Joint, best: Floats, desirability: float) -> Compromise:
    overlap, surfaces = joint.overlap, joint.surfaces
    natural = snapped(overlap.natural(best), overlap.box, TOLERANCE * np.ptp(overlap.box, axis=0))
    codings = {name: coding for surface in reversed(surfaces) for name, coding in surface.codings.items()}
    coded = [float(codings[name].encode(x)) for name, x in zip(overlap.factors, natural, strict=True)]
    names = [surface.scale.name for surface in surfaces]
    shapes = dict.fromkeys(region.name for region in overlap.regions)
    notes = (note for surface in surfaces for note in prediction_notes(surface, list(joint.levels)))
    return Compromise(
        point=pd.Series(natural, overlap.factors, name="point"),
        point_coded=pd.Series(coded, overlap.factors, name="point_coded"),
        levels=joint.levels,
        desirability=desirability,
        predicted=pd.Series(joint.predicted(best), names, name="predicted"),
        individual=pd.Series(np.clip(joint.worth(best), 0, 1), names, name="desirability"),
        region=" and ".join(shapes),
        notes=tuple(dict.fromkeys(notes)),
    )
