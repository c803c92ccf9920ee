"""The best settings within a region, for one response."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.errors import ExtrapolationWarning, LinkfitError, LinkfitWarning, check_choice, listing, warn
from linkfit.surface.coding import Coding, as_coding, as_number
from linkfit.surface.conditions import choices, combinations_of, conditions, hold, spell_levels
from linkfit.surface.constraints import Constraints, applicable, read_constraints, within_box
from linkfit.surface.explored import describe, plain_box
from linkfit.surface.intervals import predictions
from linkfit.surface.overlap import Overlap, overlap_of, shared_region
from linkfit.surface.polynomial import Polynomial
from linkfit.surface.quadratic import Quadratic
from linkfit.surface.region import MOST_COUPLED, TOLERANCE, SearchRegion, joined, snapped
from linkfit.surface.surface import Surface


@dataclass(frozen=True, repr=False, eq=False)
class Optimum:
    """The best settings in a region.

    Attributes
    ----------
    point, point_coded : pandas.Series
        The settings of the numeric factors, in natural and coded units.
    levels : dict
        The level chosen for each categorical variable that is neither a block nor held.
    settings : dict
        Both of those, and whatever was held by `at`. `predict` takes the whole result, for a confirmation run.
    predicted, std_error : float
        The fitted response there in its own units, and its standard error. Under a transform such as log(y) it is
        the median, and the error is by the delta method.
    confidence, prediction : (float, float)
        Intervals for that value, and for one new run of unit weight.
    region : str
        "box", "sphere" or "simplex".
    on_boundary : bool
        Whether the point is on the region's edge, so that the response may be better beyond it.
    notes : tuple of str
        Sentences on how other variables were held, and on any transform.
    """

    point: "pd.Series[float]"
    point_coded: "pd.Series[float]"
    levels: dict[str, object]
    settings: dict[str, object]
    predicted: float
    std_error: float
    confidence: tuple[float, float]
    prediction: tuple[float, float]
    level: float
    region: str
    on_boundary: bool
    notes: tuple[str, ...]
    _searched: str

    def __repr__(self) -> str:
        edge = ", on its edge" if self.on_boundary else ""
        bands = "{:.0%} confidence interval {:.6g} to {:.6g}, prediction interval {:.6g} to {:.6g}"
        lines = [
            f"Best settings in {self._searched}{edge}:",
            *settings_lines(self.point, self.point_coded, self.levels),
            f"Predicted {self.predicted:.6g}",
            bands.format(self.level, *self.confidence, *self.prediction),
        ]
        return "\n".join([*lines, *self.notes])


def settings_at(surface: Surface, point: Floats) -> dict[str, object]:
    """The factors at a coded point in natural units, and the value or the values of each variable that is held."""
    held = {name: each.labels.tolist() for name, each in surface.held.items()}
    factors = dict(zip(surface.factors, surface.decode(point).tolist(), strict=True))
    return {**factors, **{name: values if values[1:] else values[0] for name, values in held.items()}}


def settings_lines(point: "pd.Series[float]", coded: "pd.Series[float]", levels: Mapping[str, object]) -> list[str]:
    """Settings as text, with their coded values if those differ."""
    columns = {"setting": point} if np.array_equal(point, coded) else {"natural": point, "coded": coded}
    table = pd.DataFrame(columns).to_string(float_format="{:.6g}".format)
    return [table, spell_levels(levels)] if levels else [table]


def prediction_notes(surface: Surface, besides: Sequence[str] = ()) -> list[str]:
    """Sentences on what a prediction is of."""
    scale = surface.scale
    notes = []
    if phrases := conditions(surface, besides):
        notes.append(f"Other variables: {'; '.join(phrases)}.")
    if scale.median:
        notes.append(f"The prediction is the median of {scale.name}, as the fit is of the mean of {scale.fitted_name}.")
    elif scale.name != scale.fitted_name:
        notes.append(f"The prediction is of {scale.name}, not of {scale.fitted_name}.")
    return notes


def checked_bounds(bounds: Mapping[str, object] | None, factors: Sequence[str]) -> dict[str, Coding]:
    """The sides that a user gave for a region."""
    if not isinstance(bounds, Mapping | None):
        raise LinkfitError("bounds= is a dict of (low, high) by factor, as in {'Time': (80, 90)}.")
    for name in bounds or {}:
        check_choice("factor in bounds=", name, factors)
    return {name: as_coding(f"In bounds=, {name}", pair) for name, pair in (bounds or {}).items()}


def warn_if_far(surfaces: Sequence[Surface], points: Sequence[Floats]) -> None:
    """Warn if the best point, in the coded units of any surface, is beyond its runs by a quarter of their range."""
    for surface, point in zip(surfaces, points, strict=True):
        low, high = surface.box
        if (np.abs(point - (low + high) / 2) > 0.75 * (high - low)).any():
            warn(ExtrapolationWarning("The best point is far outside the range of the data, so confirm it with a run."))
            return


def warn_if_impossible(surface: Surface, point: Floats) -> None:
    """Warn if the fitted value at the best point is one that the response's transform cannot give."""
    scale = surface.scale
    fitted = surface.fitted(point)
    if not scale.reaches(fitted):
        warn(
            ExtrapolationWarning(
                f"The fit gives {scale.fitted_name} = {fitted:.4g} at the best point, which no value of {scale.name} "
                "does. The model fails there: narrow the region with bounds=, or try another transform."
            )
        )


def choose_region(
    surface: Surface, shape: str | None, bounds: Mapping[str, Coding], fixed: Mapping[str, float]
) -> SearchRegion:
    """The region to search: by default the one explored, within the constraints under which it was planned."""
    surface.require_factors()
    region = _shaped_region(surface, shape, bounds, fixed)
    planned = [] if shape else applicable(surface.constraints, surface.codings)
    return constrained(region, [each.text for each in planned], surface.codings)


def _shaped_region(
    surface: Surface, shape: str | None, bounds: Mapping[str, Coding], fixed: Mapping[str, float]
) -> SearchRegion:
    """That of the shape asked for, or else the one explored unless bounds or held values lie beyond it."""
    explored = surface.explored
    mixture = explored.name == "simplex"
    if shape is not None:
        check_choice(
            "region for a mixture" if mixture else "region", shape, ("box", "simplex" if mixture else "sphere")
        )
    region = _whole_sphere(surface) if shape == "sphere" else explored
    box = region.box.copy()
    for at, (name, coding) in enumerate(surface.codings.items()):
        if name in fixed:
            box[:, at] = fixed[name]
        elif name in bounds:
            box[:, at] = coding.encode(np.array(bounds[name]))
    beyond = bool((np.abs(box - box.clip(*region.box)) > TOLERANCE * region.unit).any())
    region = replace(region, box=box)
    if not mixture and shape != "sphere" and (shape == "box" or beyond or region.middle is None):
        return plain_box(box)
    if region.middle is None:
        remedy = "Leave the shares room to make up their total" if mixture else "Move them in, or use region='box'"
        raise LinkfitError(f"The values in at= or bounds= lie outside the explored {region.name}. {remedy}.")
    return region


def constrained(region: SearchRegion, constraints: Constraints, codings: Mapping[str, Coding]) -> SearchRegion:
    """The part of a region that meets some linear constraints."""
    if not (read := read_constraints(constraints, codings)):
        return region
    added = within_box(read, region.box, region.limits)
    region = replace(
        region, limits=joined(len(codings), region.limits, added), constraints=region.constraints + len(added.rows)
    )
    if region.middle is None:
        raise LinkfitError(
            f"No settings in the explored {region.name} meet {listing(repr(each.text) for each in read)}. "
            "Loosen a constraint, or use region='box'."
        )
    return region


def _whole_sphere(surface: Surface) -> SearchRegion:
    """The ball through the farthest run in coded units, also where it goes beyond the range of a factor."""
    low, high = surface.box
    reach = np.where(high > low, surface.radius, 0.0)
    region = plain_box((low + high) / 2 + np.array([-reach, reach]))
    return replace(region, name="sphere", unit=np.ones(len(low)), radius=surface.radius)


class Best(NamedTuple):
    """A surface at some levels, its best point, and that point's merit, of which more is better."""

    surface: Surface
    levels: dict[str, object]
    point: Floats
    merit: tuple[float, float]


@dataclass(frozen=True)
class _Peaks:
    """The highest points of functions of a surface's factors, in one region."""

    surface: Surface
    region: SearchRegion

    @cached_property
    def _overlap(self) -> Overlap:
        alone = [self.surface], [self.region], self.surface.factors
        return overlap_of(*alone, shared_region(*alone))

    def of(self, function: Quadratic | Polynomial) -> Floats:
        """It is exact for a quadratic, and in a box for what is straight along each factor. Otherwise it is sought."""
        region = self.region
        encode = self.surface.encode
        if isinstance(function, Quadratic):
            return region.highest(function)
        # A large constant would drown the differences that give the slopes.
        varying = replace(function, constant=0.0)
        free = np.ptp(region.box, axis=0) > 0
        box = math.isinf(region.radius) and not len(region.limits.rows)
        if box and free.sum() <= MOST_COUPLED and (function.powers[:, free] <= 1).all():
            corners = np.array([*product(*map(np.unique, region.box.T))])
            return np.asarray(corners[varying(corners).argmax()])
        found = encode(self._overlap.highest(lambda natural: varying(encode(natural))))
        return snapped(found, region.box, TOLERANCE * region.unit)


def best_of(surface: Surface, goal: str | float, region: SearchRegion, among: Mapping[str, list[object]]) -> Best:
    """The best point over all combinations of some levels, other than those that the design cannot estimate."""
    cases = [(hold(surface, levels)[0], levels) for levels in combinations_of(among)]
    estimable = [(each, levels) for each, levels in cases if each.estimable]
    # With none, the first says why.
    peaks = _Peaks(surface, region)
    found = (Best(each, levels, *_search(each, goal, peaks)) for each, levels in estimable or cases)
    return max(found, key=lambda best: best.merit)


def _search(surface: Surface, goal: str | float, peaks: _Peaks) -> tuple[Floats, tuple[float, float]]:
    if isinstance(goal, str):
        toward = surface.fitted if (goal == "max") == (surface.scale.sign > 0) else -surface.fitted
        point = peaks.of(toward)
        return point, (float(toward(point)), 0.0)
    point, miss, share = _aimed(surface.fitted, float(surface.scale.forward(np.array(goal))), peaks)
    return point, (-miss, -share)


def _aimed(fitted: Quadratic | Polynomial, target: float, peaks: _Peaks) -> tuple[Floats, float, float]:
    """Grow the region from its middle until it meets the target: the point, its miss and the share of the size."""
    from scipy.optimize import brentq

    middle = peaks.region.middle
    assert middle is not None
    sign = 1.0 if target >= fitted(middle) else -1.0
    toward = fitted if sign > 0 else -fitted
    extremes = {0.0: middle}

    def excess(point: Floats) -> float:
        return float(toward(point)) - sign * target

    def extreme(share: float) -> Floats:
        if share not in extremes:
            origin = (1 - share) * middle
            extremes[share] = origin + share * peaks.of(toward.scaled(origin, share))
        return extremes[share]

    if (spare := excess(extreme(1.0))) < 0:
        return extreme(1.0), -spare, 1.0
    if isinstance(fitted, Quadratic):
        share = float(brentq(lambda share: excess(extreme(share)), 0.0, 1.0, xtol=1e-14))
        return extreme(share), 0.0, share
    # A search may overlook a peak at some sizes. The line to a point that passes the target is sure to meet it.
    brentq(lambda share: excess(extreme(share)), 0.0, 1.0, xtol=1e-6)
    share = min(share for share, point in extremes.items() if excess(point) >= 0)
    move = extremes[share] - middle
    back = 0.0
    if excess(extremes[share] - move) < 0:
        back = float(brentq(lambda back: excess(extremes[share] - back * move), 0.0, 1.0, xtol=1e-14))
    return extremes[share] - back * move, 0.0, share * (1 - back)


def checked_goal(goal: object) -> str | float:
    """A user's goal: "max", "min" or a target."""
    if not isinstance(goal, bool) and math.isfinite(target := as_number(goal)):
        return target
    if not (isinstance(goal, str) and goal in ("max", "min")):
        raise LinkfitError(f"goal must be 'max', 'min' or a number to aim at, not {goal!r}.")
    return goal


def optimize(surface: Surface, goal: str | float, region: SearchRegion, level: float) -> Optimum:
    """The maximum or minimum in a region, or the most central point that meets a target."""
    surface, levels, point, merit = best_of(surface, goal, region, choices(surface))
    scale = surface.scale
    forms = surface.forms(point[None])
    value = float(forms.values[0])
    error = float(forms.errors[0])
    predicted, *ends = np.vstack(predictions(surface, forms, level))[:, 0].tolist()
    if isinstance(goal, float) and (merit[0] < 0 or not scale.domain[0] <= goal <= scale.domain[1]):
        warn(LinkfitWarning(f"No point of the region reaches {goal:g}. This is the nearest, {predicted:.6g}."))
    warn_if_far([surface], [point])
    warn_if_impossible(surface, point)
    return Optimum(
        point=surface.series(surface.decode(point), "point"),
        point_coded=surface.series(point, "point_coded"),
        levels=levels,
        settings=settings_at(surface, point),
        predicted=predicted,
        std_error=scale.std_error(value, error),
        confidence=(ends[0], ends[1]),
        prediction=(ends[2], ends[3]),
        level=level,
        region=region.name,
        on_boundary=region.on_edge(point),
        notes=tuple(prediction_notes(surface, list(levels))),
        _searched=describe(region),
    )
