"""The best settings within a region, for one response."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Mask
from linkfit.errors import ExtrapolationWarning, LinkfitError, LinkfitWarning, check_choice, warn
from linkfit.inference.distributions import critical
from linkfit.inference.effects import chosen_settings
from linkfit.inference.estimate import Estimate
from linkfit.surface.coding import Coding, as_coding
from linkfit.surface.quadratic import Quadratic, in_ball, in_box
from linkfit.surface.surface import Surface


@dataclass(frozen=True, repr=False, eq=False)
class Optimum:
    """The best settings in a region.

    Attributes
    ----------
    point, point_coded : pandas.Series
        The settings, in natural and coded units.
    predicted, std_error : float
        The fitted response there, averaged over any blocks, and its standard error.
    confidence, prediction : (float, float)
        Intervals for the mean response there, and for one new run of unit weight.
    on_boundary : bool
        Whether the point is on the region's edge, so that the response may be better beyond it.
    """

    point: "pd.Series[float]"
    point_coded: "pd.Series[float]"
    predicted: float
    std_error: float
    confidence: tuple[float, float]
    prediction: tuple[float, float]
    level: float
    on_boundary: bool

    def __repr__(self) -> str:
        where = pd.DataFrame({"natural": self.point, "coded": self.point_coded}).to_string(float_format="{:.6g}".format)
        bands = "{:.0%} confidence interval {:.6g} to {:.6g}, prediction interval {:.6g} to {:.6g}"
        lines = [
            f"Best settings{', on the edge of the region' * self.on_boundary}:",
            where,
            f"Predicted {self.predicted:.6g}",
        ]
        return "\n".join([*lines, bands.format(self.level, *self.confidence, *self.prediction)])


@dataclass(frozen=True, slots=True)
class Region:
    """In coded units, a box about a middle point, or with a `radius` a ball. Factors that are not `free` stay put."""

    middle: Floats
    half: Floats
    free: Mask
    radius: float | None

    def highest(self, quadratic: Quadratic, share: float = 1.0) -> Floats:
        """The highest point of the region, shrunk to a share of its size."""
        local, point = quadratic.around(self.middle, self.free), self.middle.copy()
        point[self.free] += (
            in_box(local, share * self.half[self.free]) if self.radius is None else in_ball(local, share * self.radius)
        )
        return point

    def reach(self, point: Floats) -> float:
        """The share of the region's size at which a point lies."""
        away = np.abs(point - self.middle)[self.free]
        if self.radius is None:
            return float((away / self.half[self.free]).max(initial=0))
        return float(np.linalg.norm(away) / self.radius) if self.radius else 1.0


def held_surface(estimate: Estimate, at: Mapping[str, object] | None) -> tuple[Surface, dict[str, float]]:
    """The surface with other variables held as asked, and the coded values at which factors are to stay."""
    settings, codings = chosen_settings(estimate, None, at), Surface(estimate, {}).codings
    fixed = {}
    for name, setting in settings.items():
        if len(setting) != 1 or (name in codings and setting.labels.dtype.kind not in "iuf"):
            raise LinkfitError(f"at= takes one value for {name}{', a number' * (name in codings)}.")
        if name in codings:
            fixed[name] = float(codings[name].encode(setting.labels.to_numpy(np.float64))[0])
    return Surface(estimate, {name: setting for name, setting in settings.items() if name not in codings}), fixed


def checked_bounds(shape: str, bounds: Mapping[str, object] | None, factors: Sequence[str]) -> dict[str, Coding]:
    """The sides that a user gave for a region of some shape."""
    check_choice("region", shape, ("box", "sphere"))
    if not isinstance(bounds, Mapping | None):
        raise LinkfitError("bounds= is a dict of (low, high) by factor, as in {'Time': (80, 90)}.")
    if bounds and shape == "sphere":
        raise LinkfitError("bounds= sets the sides of a box. Leave it out, or use region='box'.")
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


def choose_region(
    surface: Surface, shape: str, bounds: Mapping[str, object] | None, fixed: Mapping[str, float]
) -> Region:
    """The explored box or sphere, with any bounds in natural units in place of the box's own."""
    box = surface.box.copy()
    for name, sides in checked_bounds(shape, bounds, surface.factors).items():
        box[:, surface.factors.index(name)] = surface.codings[name].encode(np.array(sides))
    centre, half = box.mean(axis=0), np.ptp(box, axis=0) / 2
    middle = np.array([fixed.get(name, value) for name, value in zip(surface.factors, centre, strict=True)])
    free = ~np.isin(surface.factors, list(fixed)) & (half > 0)
    if shape == "box":
        return Region(middle, half, free, None)
    if (left := surface.radius**2 - float(np.square(middle - centre).sum())) < 0:
        raise LinkfitError("The values in at= lie outside the explored sphere. Move them in, or use region='box'.")
    return Region(middle, half, free, math.sqrt(left))


def optimize(surface: Surface, goal: object, region: Region, level: float) -> Optimum:
    """The global maximum or minimum in a region, or the most central point that meets a target."""
    quadratic, estimate = surface.quadratic, surface.estimate
    if isinstance(goal, int | float | np.number) and not isinstance(goal, bool) and math.isfinite(float(goal)):
        point = _aimed(quadratic, float(goal), region)
    else:
        if not (isinstance(goal, str) and goal in ("max", "min")):
            raise LinkfitError(f"goal must be 'max', 'min' or a number to aim at, not {goal!r}.")
        point = region.highest(quadratic if goal == "max" else -quadratic)
    warn_if_far([surface], [point])
    forms, reach = surface.forms(point[None]), critical(level, estimate.df_dispersion)
    value, error = float(forms.values[0]), float(forms.errors[0])
    mean, run = (reach * math.sqrt(error**2 + extra) for extra in (0.0, estimate.dispersion))
    where = surface.series(surface.decode(point), "point"), surface.series(point, "point_coded")
    bands = (value - mean, value + mean), (value - run, value + run)
    return Optimum(*where, value, error, *bands, level, region.reach(point) > 1 - 1e-9)


def _aimed(quadratic: Quadratic, target: float, region: Region) -> Floats:
    """Grow the region from its middle until its extreme reaches the target."""
    from scipy.optimize import brentq

    sign = 1.0 if target >= quadratic(region.middle) else -1.0
    toward = quadratic if sign > 0 else -quadratic

    def excess(share: float) -> float:
        return float(toward(region.highest(toward, share))) - sign * target

    if excess(1.0) >= 0:
        return region.highest(toward, float(brentq(excess, 0.0, 1.0, xtol=1e-14)))
    nearest = region.highest(toward)
    warn(LinkfitWarning(f"No point of the region reaches {target:g}. This is the nearest, {quadratic(nearest):.6g}."))
    return nearest
