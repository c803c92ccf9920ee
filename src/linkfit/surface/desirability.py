"""Settings that suit several responses at once, by Derringer and Suich's desirability."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.data.source import fold_name
from linkfit.errors import LinkfitError, LinkfitWarning, check_choice, warn
from linkfit.fitting.estimate import Estimate
from linkfit.surface.coding import AS_IS, as_number
from linkfit.surface.conditions import At, choices, combinations_of, hold
from linkfit.surface.constraints import Constraints, applicable
from linkfit.surface.optimum import checked_bounds, choose_region, constrained, warn_if_far, warn_if_impossible
from linkfit.surface.overlap import DISJOINT, Overlap, descend, overlap_of, shared_region
from linkfit.surface.region import TOLERANCE
from linkfit.surface.surface import Surface

_SCALING_TRIALS = 512
_POLISHED_LEVELS = 8
_RULED_OUT = "No settings that all the fits explored meet the constraints. Loosen one, or use region='box'."


@dataclass(frozen=True, repr=False)
class Goal:
    """What is wanted of one response. Each ramp is a pair: a response of no worth, and one of full worth.

    A `flat` goal is of full worth as soon as it is past the foot of each ramp. Its ramps only guide the search, and
    a lone one ends at infinity until the search gives it a length.
    """

    estimate: Estimate
    ramps: tuple[tuple[float, float], ...]
    importance: float
    flat: bool = False

    @property
    def limits(self) -> tuple[float, float]:
        """The responses between which it has some worth. One may be infinite."""
        low = max((worst for worst, best in self.ramps if best > worst), default=-math.inf)
        high = min((worst for worst, best in self.ramps if best < worst), default=math.inf)
        return low, high

    def __repr__(self) -> str:
        name = Surface(self.estimate, {}).scale.name
        if self.flat:
            return "Goal for {}: 1 from {:g} to {:g}, and 0 outside".format(name, *self.limits)
        ramps = " and ".join(f"0 at {worst:g}, 1 at {best:g}" for worst, best in self.ramps)
        return f"Goal for {name}: {ramps}; importance {self.importance:g}"


def check_limits(importance: float, *limits: float) -> None:
    """Refuse limits that do not rise, or an importance that is not positive."""
    numbers = all(math.isfinite(as_number(value)) for value in (importance, *limits))
    if not (numbers and importance > 0 and all(low < high for low, high in pairwise(limits))):
        raise LinkfitError(f"A goal needs limits that rise and a positive importance, not {limits} and {importance!r}.")


@dataclass(frozen=True)
class JointGoals:
    """The goals as functions of the settings, at one combination of levels."""

    goals: Sequence[Goal]
    surfaces: Sequence[Surface]
    levels: dict[str, object]
    overlap: Overlap

    @cached_property
    def _flat(self) -> Mask:
        return np.array([goal.flat for goal in self.goals])

    @cached_property
    def _shares(self) -> Floats:
        importances = np.array([goal.importance for goal in self.goals])
        return np.asarray(importances / importances.sum())

    @cached_property
    def _pulls(self) -> Floats:
        """The weight of each goal's height in the search. Flat goals only limit it, unless there are no others."""
        return self._shares if self._flat.all() else np.where(self._flat, 0.0, self._shares)

    def predicted(self, natural: Floats) -> Floats:
        """Each response at some settings."""
        return np.array([s.predicted(z) for s, z in zip(self.surfaces, self.overlap.coded(natural), strict=True)])

    def _heights(self, natural: Floats) -> Floats:
        """Each goal's lower ramp, not clipped to the range from 0 to 1."""
        pairs = zip(self.goals, self.predicted(natural), strict=True)
        return np.array([np.min([(y - worst) / (best - worst) for worst, best in g.ramps], axis=0) for g, y in pairs])

    def individual(self, natural: Floats) -> Floats:
        """The desirability of each goal, along the last axis."""
        heights = self._heights(natural).T
        return np.where(self._flat, heights > 0, np.clip(heights, 0, 1))

    def overall(self, natural: Floats) -> Floats:
        """The weighted geometric mean of those."""
        return np.asarray(np.prod(self.individual(natural) ** self._shares, axis=-1))

    def merit(self, points: Floats) -> Floats:
        """What the search raises at points of the overlap. Where a goal has no worth, it is minus the shortfall."""
        heights = self._heights(self.overlap.natural(points))
        overall = np.exp(self._pulls @ np.log(np.clip(heights, 1e-300, 1.0)))
        merit = np.where(heights.min(axis=0) > 0, overall, np.maximum(heights.min(axis=0), -1e300))
        return np.where(self.overlap.contains(points), merit, -np.inf)

    def _surplus(self, points: Floats, worth: Floats) -> Floats:
        """By how much each response beats the value that has a given worth, on the scale on which it is smooth."""
        found = []
        coded = self.overlap.coded(self.overlap.natural(points))
        for goal, surface, z, own in zip(self.goals, self.surfaces, coded, worth.T, strict=True):
            scale = surface.scale
            for worst, best in goal.ramps:
                needed = scale.forward(worst + own * (best - worst))
                near, far = scale.forward(worst + np.array([0.9, 0.8]) * (best - worst))
                width = 10 * abs(near - far) or 1.0
                found.append((surface.fitted(z) - needed) * scale.sign * np.sign(best - worst) / width)
        return np.stack(found, axis=-1)

    def _polish(self, start: Floats) -> Floats:
        """Climb by a smooth problem, in which each goal's worth is a variable that its ramps bound."""
        size = len(start)
        worth = np.clip(self._heights(self.overlap.natural(start)), 1e-3, 1.0)

        def slack(both: Floats) -> Floats:
            points, worths = np.split(both, [size], axis=-1)
            return np.concatenate([self._surplus(points, worths), self.overlap.room(points)], axis=-1)

        def loss(both: Floats) -> Floats:
            return np.asarray(-np.log(both[..., size:]) @ self._pulls)

        # A flat goal's limit can bind, and rounding must not carry the point across it.
        bounds = [(-math.inf, math.inf)] * size + [(1e-9 if pull else 1e-7, 1.0) for pull in self._pulls]
        return descend(loss, np.concatenate([start, worth]), slack, bounds)[:size]

    @cached_property
    def starts(self) -> Floats:
        """The points from which to climb, the best first."""
        return self.overlap.starts(self.merit)

    def best(self) -> tuple[float, Floats]:
        """The highest merit that is found, and its point. Of several that meet every goal in full, the most central."""
        candidates = np.vstack([self.starts, *map(self._polish, self.starts)])
        merits = self.merit(candidates)
        if len(full := candidates[merits > 1 - TOLERANCE]):
            return float(merits.max()), full[np.linalg.norm(full, axis=1).argmin()]
        return float(merits.max()), candidates[merits.argmax()]


def compromise(
    goals: Sequence[Goal], shape: str | None, bounds: Mapping[str, object] | None, at: At, constraints: Constraints
) -> tuple[JointGoals, Floats]:
    """Search the region that all the fits explored. This gives the goals at the best levels, and the best settings."""
    if not isinstance(at, Mapping | None):
        raise LinkfitError(f"at= takes values by variable, as in {{'Time': 85}}, not {at!r}.")
    for name in at or {}:
        check_choice("variable in at=", name, [name for goal in goals for name in goal.estimate.design.encoder.inputs])
    held = [_held(Surface(goal.estimate, {}), at or {}) for goal in goals]
    surfaces = [surface for surface, _ in held]
    factors = list(dict.fromkeys(name for surface in surfaces for name in surface.factors))
    _check_spellings(surfaces)
    _check_followed(surfaces, factors)
    sides = checked_bounds(bounds, factors)
    regions = [choose_region(surface, shape, sides, fixed) for surface, fixed in held]
    shared = shared_region(surfaces, regions, factors)
    for limits in ([] if shape else _spanning(surfaces, factors), constraints):
        shared = constrained(shared, limits, dict.fromkeys(factors, AS_IS))
    overlap = overlap_of(surfaces, regions, factors, shared, sides)
    joints = [
        JointGoals(goals, [_held(surface, levels)[0] for surface in surfaces], levels, overlap)
        for levels in combinations_of(_shared_choices(surfaces))
    ]
    # With none that the designs can estimate, the first says why.
    joints = [joint for joint in joints if all(surface.estimable for surface in joint.surfaces)] or joints
    if any(goal.flat for goal in goals):
        joints = _with_scaled_ramps(joints)
    joints.sort(key=lambda joint: -joint.merit(joint.starts[:1])[0])
    joint, merit, best = max(((each, *each.best()) for each in joints[:_POLISHED_LEVELS]), key=lambda found: found[1])
    if not math.isfinite(merit):
        raise LinkfitError(_RULED_OUT if len(overlap.constraints.rows) else DISJOINT)
    if merit <= 0:
        warn(LinkfitWarning("No settings in the region meet every goal's limits. These come nearest. Relax a limit."))
    natural = overlap.settings(best)
    warn_if_far(surfaces, overlap.coded(natural))
    for surface, point in zip(joint.surfaces, overlap.coded(natural), strict=True):
        warn_if_impossible(surface, point)
    return joint, natural


def _spanning(surfaces: Sequence[Surface], factors: Sequence[str]) -> list[str]:
    """The constraints of the run sheets that are on the factors of several fits, so that no fit's region has them."""
    stated = dict.fromkeys(text for surface in surfaces for text in surface.constraints)
    own = {each.text for surface in surfaces for each in applicable(surface.constraints, surface.codings)}
    return [each.text for each in applicable(stated, dict.fromkeys(factors, AS_IS)) if each.text not in own]


def _check_spellings(surfaces: Sequence[Surface]) -> None:
    """Refuse a column that two formulas spell differently, which would get a setting for each."""
    inputs = [{*surface.factors, *choices(surface)} for surface in surfaces]
    for one, other in combinations(sorted(set().union(*inputs)), 2):
        if fold_name(one) == fold_name(other) and not any({one, other} <= each for each in inputs):
            raise LinkfitError(f"One fit has {one} and another has {other}. Spell it alike in all the formulas.")


def _check_followed(surfaces: Sequence[Surface], factors: Sequence[str]) -> None:
    """Refuse a factor of one fit that another would hold at some other value while it moves."""
    for surface in surfaces:
        if still := [name for name in surface.others if name in factors and name not in surface.held]:
            raise LinkfitError(
                f"{still[0]} is a factor of one fit, but a covariate or a category in that of {surface.scale.name}, "
                f"which cannot follow it. Refit that with FO({still[0]}) or PQ({still[0]}), or hold it with at=."
            )


def _with_scaled_ramps(joints: Sequence[JointGoals]) -> list[JointGoals]:
    """Shorten the ramps of flat goals to the scale on which their responses vary, alike at all levels."""
    overlap = joints[0].overlap
    trials = overlap.natural(overlap.trials[:_SCALING_TRIALS])
    responses = np.hstack([joint.predicted(trials) for joint in joints])

    def scaled(worst: float, best: float, y: Floats) -> tuple[float, float]:
        # Not the greatest distance, which a transform such as 1/y can make vast.
        reach = 4 * float(np.quantile(np.abs(np.nan_to_num(y - worst, posinf=0, neginf=0)), 0.9)) or abs(worst) or 1.0
        return worst, worst + float(np.clip(best - worst, -reach, reach))

    goals = [
        replace(goal, ramps=tuple(scaled(*ramp, y) for ramp in goal.ramps)) if goal.flat else goal
        for goal, y in zip(joints[0].goals, responses, strict=True)
    ]
    return [replace(joint, goals=goals) for joint in joints]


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
