"""Which way a surface climbs."""

import math

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError
from linkfit.surface.canonical import canonical
from linkfit.surface.coding import as_numbers
from linkfit.surface.conditions import shaping
from linkfit.surface.optimum import best_of, prediction_notes
from linkfit.surface.quadratic import on_sphere
from linkfit.surface.surface import Surface


def refuse_mixture(surface: Surface, what: str) -> None:
    """Refuse an analysis that would move the components of a mixture to shares that cannot be."""
    if surface.explored.name == "simplex":
        raise LinkfitError(
            f"The factors are the shares of a mixture, and {what} would leave their simplex. "
            "Use optimize(), which keeps to it."
        )


def direction(surface: Surface) -> Floats:
    """The unit vector of steepest ascent at the centre, in coded units."""
    origin = _origin(surface)
    quadratic = surface.coefficients
    # At zero the square part is not needed, and a first-order design may not have estimated it.
    slopes = quadratic.gradient(origin) if origin.any() else quadratic.linear
    if not np.linalg.norm(slopes) > 1e-13 * abs(np.nan_to_num(quadratic.constant)):
        raise LinkfitError("The slopes at the centre are zero, or cannot be estimated, so no direction is steepest.")
    return np.asarray(surface.scale.sign * slopes / np.linalg.norm(slopes))


def _origin(surface: Surface) -> Floats:
    """Where paths start: the coded zero, or the middle of an uncoded factor that never came near zero."""
    if surface.explored.name == "simplex":
        return surface.middle
    low, high = surface.box
    coded = np.array([name in surface.coded for name in surface.factors])
    return np.where(coded | ((low < 0) & (high > 0)), 0.0, (low + high) / 2)


def _distances(distances: object, least: float) -> Floats:
    values = as_numbers(distances)
    if not (values.size and np.isfinite(values).all() and values.min() >= least):
        raise LinkfitError(f"distances must be finite numbers{', not negative,' * (least == 0)} in coded units.")
    return values


def _path(surface: Surface, distances: Floats, points: Floats) -> pd.DataFrame:
    names = [*surface.factors, *(f"{name}_coded" for name in surface.factors), "predicted"]
    values = np.column_stack([surface.decode(points), points, surface.predicted(points)])
    path = pd.DataFrame(values, pd.Index(distances, name="distance"), names)
    path.attrs["notes"] = prediction_notes(surface)
    return path


def at_best_shape(surface: Surface, *, descent: bool) -> tuple[Surface, dict[str, object]]:
    """The surface at the levels, of variables that change its shape, that do best in the region explored."""
    if not (among := shaping(surface)):
        return surface, {}
    best = best_of(surface, "min" if descent else "max", surface.explored, among)
    return best.surface, best.levels


def steepest(surface: Surface, distances: object, *, descent: bool) -> pd.DataFrame:
    """The best point at each distance from the centre, which on a plane lie on a straight line."""
    refuse_mixture(surface, "a path of steepest ascent")
    radii = _distances(distances, 0.0)
    origin = _origin(surface)
    surface, levels = at_best_shape(surface, descent=descent)
    quadratic = surface.rising.along(origin, np.eye(len(origin)))
    if not surface.curved:
        direction(surface)  # Refuses a level plane.
    path = _path(surface, radii, origin + on_sphere(-quadratic if descent else quadratic, radii))
    for name, level in levels.items():
        path.insert(len(path.columns) - 1, name, pd.Series(level, path.index).to_numpy())
    return path


def canonical_path(surface: Surface, distances: object, *, descent: bool) -> pd.DataFrame:
    """Points either side of the stationary point, along the axis that rises most or falls least."""
    refuse_mixture(surface, "a canonical path")
    steps = _distances(distances, -math.inf)
    found = canonical(surface)
    if math.isnan(found.predicted):
        raise LinkfitError(found.verdict)
    last = descent if surface.scale.sign > 0 else not descent
    axis = found.eigenvectors.to_numpy()[:, -1 if last else 0]
    return _path(surface, steps, np.asarray(found.point_coded.to_numpy() + np.outer(steps, axis)))
