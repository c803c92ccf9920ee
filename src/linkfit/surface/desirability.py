"""Settings that suit several responses at once, by Derringer and Suich's desirability."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError, LinkfitWarning, check_choice, warn
from linkfit.inference.estimate import Estimate
from linkfit.surface.coding import Coding
from linkfit.surface.optimum import checked_bounds, held_surface, warn_if_far
from linkfit.surface.surface import Surface

_TRIALS, _POLISHED = 8_192, 12


@dataclass(frozen=True, repr=False)
class Goal:
    """What is wanted of one response. Each ramp is a pair: a response of no worth, and one of full worth."""

    estimate: Estimate
    ramps: tuple[tuple[float, float], ...]
    importance: float

    def __repr__(self) -> str:
        ramps = " and ".join(f"0 at {worst:g}, 1 at {best:g}" for worst, best in self.ramps)
        return f"Goal for {self.estimate.design.response.name}: {ramps}; importance {self.importance:g}"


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
    desirability : float
        The weighted geometric mean of the goals' desirabilities, from 0 to 1.
    predicted, individual : pandas.Series
        Each response there, and its own desirability.
    """

    point: "pd.Series[float]"
    point_coded: "pd.Series[float]"
    desirability: float
    predicted: "pd.Series[float]"
    individual: "pd.Series[float]"

    def __repr__(self) -> str:
        where = pd.DataFrame({"natural": self.point, "coded": self.point_coded})
        results = pd.DataFrame(
            {"predicted": self.predicted.to_numpy(), "desirability": self.individual.to_numpy()}, self.predicted.index
        )
        tables = (table.to_string(float_format="{:.6g}".format) for table in (where, results))
        return "\n\n".join([f"Best settings, with overall desirability {self.desirability:.4f}:", *tables])


@dataclass(frozen=True)
class _Joint:
    """The goals as functions of a point in the cube from -1 to 1, which stands for the region that all fits share."""

    goals: Sequence[Goal]
    surfaces: Sequence[Surface]
    sides: Mapping[str, Coding]
    sphere: bool

    def natural(self, points: Floats) -> dict[str, Floats]:
        return {name: side.decode(points[..., at]) for at, (name, side) in enumerate(self.sides.items())}

    def coded(self, points: Floats) -> list[Floats]:
        natural = self.natural(points)
        return [s.encode(np.stack([natural[name] for name in s.factors], axis=-1)) for s in self.surfaces]

    def predicted(self, points: Floats) -> Floats:
        return np.array([s.quadratic(z) for s, z in zip(self.surfaces, self.coded(points), strict=True)])

    def ramps(self, points: Floats) -> Floats:
        """Two unclipped ramps for each goal. A goal with one has it twice."""
        pairs = zip(self.goals, self.predicted(points), strict=True)
        return np.array([[(y - worst) / (best - worst) for worst, best in (g.ramps[0], g.ramps[-1])] for g, y in pairs])

    def room(self, points: Floats) -> Floats:
        """How far inside each fit's sphere some points are, or 1 if the region is the box."""
        pairs = zip(self.surfaces, self.coded(points), strict=True)
        away = np.array([np.square(z - s.box.mean(axis=0)).sum(axis=-1) / s.radius**2 for s, z in pairs])
        return np.asarray(1 - away * self.sphere)

    def merit(self, points: Floats) -> Floats:
        """The overall desirability, or where that is zero, minus the worst shortfall."""
        worth, shares = self.ramps(points).min(axis=1), np.array([goal.importance for goal in self.goals])
        overall = np.exp(shares @ np.log(np.clip(worth, 1e-300, 1.0)) / shares.sum())
        merit = np.where(worth.min(axis=0) > 0, overall, worth.min(axis=0))
        return np.where(self.room(points).min(axis=0) >= -1e-9, merit, -np.inf)

    def polish(self, start: Floats) -> Floats:
        """Climb by a smooth problem, in which each goal's worth is a variable that its ramps bound."""
        from scipy.optimize import NonlinearConstraint, minimize

        size, shares = len(start), np.array([goal.importance for goal in self.goals])
        worth = np.clip(self.ramps(start).min(axis=1), 1e-3, 1.0)

        def slack(both: Floats) -> Floats:
            return np.append(self.ramps(both[:size]) - both[size:, None], self.room(both[:size]))

        def loss(both: Floats) -> float:
            return float(-shares @ np.log(both[size:]) / shares.sum())

        found = minimize(
            loss,
            np.concatenate([start, worth], dtype=np.float64),
            method="SLSQP",
            bounds=[(-1.0, 1.0)] * size + [(1e-9, 1.0)] * len(worth),
            constraints=NonlinearConstraint(slack, 0.0, np.inf),
            options={"ftol": 1e-13, "maxiter": 200},
        )
        return np.asarray(np.clip(found.x[:size], -1, 1))


def compromise(
    goals: Sequence[Goal], region: str, bounds: Mapping[str, object] | None, at: Mapping[str, object]
) -> Compromise:
    """Search the region that all the fits explored, from the best of many trial points."""
    if not isinstance(at, Mapping):
        raise LinkfitError(f"at= takes values by variable, as in {{'Time': 85}}, not {at!r}.")
    for name in at:
        check_choice("variable in at=", name, [name for goal in goals for name in goal.estimate.design.encoder.inputs])
    surfaces = [
        held_surface(g.estimate, {k: v for k, v in at.items() if k in g.estimate.design.encoder.inputs})[0]
        for g in goals
    ]
    joint = _Joint(goals, surfaces, _shared_sides(surfaces, region, bounds, at), region == "sphere")
    trials = _trial_points(len(joint.sides))
    # Every twentieth of the best, as the very best all lie on one hill.
    starts = trials[np.argsort(-joint.merit(trials))[: _POLISHED * 20 : 20]]
    candidates = np.vstack([starts, *map(joint.polish, starts)])
    merits = joint.merit(candidates)
    if not np.isfinite(merits.max()):
        raise LinkfitError("No point lies within all the fits' spheres. Move the values in at=, or use region='box'.")
    if merits.max() <= 0:
        warn(LinkfitWarning("No settings in the region meet every goal's limits. These come nearest. Relax a limit."))
    best, names = candidates[merits.argmax()], [goal.estimate.design.response.name for goal in goals]
    warn_if_far(surfaces, joint.coded(best))
    point = {name: float(value) for name, value in joint.natural(best).items()}
    codings = {name: coding for surface in reversed(surfaces) for name, coding in surface.codings.items()}
    return Compromise(
        pd.Series(point, name="point"),
        pd.Series({name: float(codings[name].encode(np.array(x))) for name, x in point.items()}, name="point_coded"),
        max(float(merits.max()), 0.0),
        pd.Series(joint.predicted(best), names, name="predicted"),
        pd.Series(np.clip(joint.ramps(best).min(axis=1), 0, 1), names, name="desirability"),
    )


def _trial_points(size: int) -> Floats:
    """Fixed points in the cube. Some are drawn in towards its centre, and some lie on its faces."""
    random = np.random.default_rng(0)
    return np.clip(random.uniform(-1.2, 1.2, (_TRIALS, size)) * random.uniform(0, 1, (_TRIALS, 1)) ** 0.3, -1, 1)


def _shared_sides(
    surfaces: Sequence[Surface], shape: str, bounds: Mapping[str, object] | None, at: Mapping[str, object]
) -> dict[str, Coding]:
    """In natural units, the box around the region that all the fits explored."""
    sides: dict[str, Coding] = {}
    for surface in surfaces:
        box = surface.box.mean(axis=0) + np.array([[-1], [1]]) * surface.radius if shape == "sphere" else surface.box
        for name, (low, high) in zip(surface.factors, surface.decode(box).T, strict=True):
            known = sides.get(name, Coding(-math.inf, math.inf))
            sides[name] = Coding(max(low, known.low), min(high, known.high))
    sides |= checked_bounds(shape, bounds, list(sides))
    sides |= {name: Coding(*[float(np.asarray(at[name]).item())] * 2) for name in sides if name in at}
    if apart := [name for name, side in sides.items() if side.low > side.high]:
        raise LinkfitError(f"The fits explored ranges of {apart[0]} that do not overlap. Give its bounds=.")
    return sides
