"""Where a surface is flat, which way it climbs, and how well it fits."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError
from linkfit.inference.distributions import f_tail
from linkfit.inference.estimate import Estimate
from linkfit.inference.goodness import pure_error
from linkfit.surface.coding import as_numbers
from linkfit.surface.quadratic import on_sphere
from linkfit.surface.surface import Surface

_RIDGE = 0.1


@dataclass(frozen=True, repr=False, eq=False)
class Canonical:
    """The stationary point of a surface, and its shape there.

    Attributes
    ----------
    point, point_coded : pandas.Series
        The point in natural and coded units. On an exactly flat ridge it is the one nearest to the centre, and on a
        rising one there is none, so it is NaN.
    predicted : float
        The fitted response there.
    eigenvalues : pandas.Series
        The curvature along each principal axis, in descending order.
    eigenvectors : pandas.DataFrame
        A column for each axis, in coded units.
    kind : str
        "maximum", "minimum", "saddle", or "ridge" if the least curvature is under a tenth of the greatest.
    inside : bool
        Whether the point lies in the region explored.
    verdict : str
        All this in words.
    """

    point: "pd.Series[float]"
    point_coded: "pd.Series[float]"
    predicted: float
    eigenvalues: "pd.Series[float]"
    eigenvectors: pd.DataFrame
    kind: str
    inside: bool
    verdict: str

    def __repr__(self) -> str:
        where = pd.DataFrame({"natural": self.point, "coded": self.point_coded}).to_string(float_format="{:.6g}".format)
        axes = pd.concat([self.eigenvalues.to_frame("eigenvalue").T, self.eigenvectors])
        point = "" if math.isnan(self.predicted) else f"Stationary point, predicted {self.predicted:.6g}:\n{where}\n\n"
        return f"{point}Principal axes:\n{axes.to_string(float_format='{:.5g}'.format)}\n\n{self.verdict}"


def canonical(surface: Surface) -> Canonical:
    """The canonical analysis of a second-order surface."""
    if not surface.curved:
        raise LinkfitError(
            "A first-order surface is a plane, and has no stationary point. Use steepest(), or fit SO()."
        )
    quadratic = surface.quadratic
    values, vectors = (part[..., ::-1] for part in np.linalg.eigh(quadratic.square))
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))])
    sizes, middle = np.abs(values), surface.box.mean(axis=0)
    pull = vectors.T @ quadratic.gradient(middle)
    rounding = 1e-10 * max(sizes.max(), np.abs(pull).max(), 1e-3 * abs(quadratic.constant))
    flat = sizes <= rounding
    point = middle - vectors[:, ~flat] @ (pull[~flat] / (2 * values[~flat]))
    if (np.abs(pull[flat]) > rounding).any():
        point = np.full(len(point), np.nan)
    kind = "maximum" if values[0] < 0 else "minimum" if values[-1] > 0 else "saddle"
    kind = "ridge" if flat.any() or sizes.min() < _RIDGE * sizes.max() else kind
    inside, names, axes = surface.contains(point), pd.Index(surface.factors), pd.RangeIndex(1, len(values) + 1)
    return Canonical(
        pd.Series(surface.decode(point), names, name="point"),
        pd.Series(point, names, name="point_coded"),
        float(quadratic(point)),
        pd.Series(values, axes, name="eigenvalue"),
        pd.DataFrame(vectors, names, axes),
        kind,
        inside,
        _verdict(kind, inside, bool(flat.any()), bool(np.isnan(point).any())),
    )


def _verdict(kind: str, inside: bool, singular: bool, absent: bool) -> str:
    if absent:
        return "The surface is a rising ridge, straight along some axis, with no stationary point. Use steepest()."
    shape = {
        "maximum": "The stationary point is a maximum",
        "minimum": "The stationary point is a minimum",
        "saddle": "The stationary point is a saddle, neither a maximum nor a minimum",
        "ridge": f"The stationary point lies on {'an exactly flat' if singular else 'a near-flat'} ridge",
    }[kind]
    place = "inside the region explored." if inside else "outside the region explored, where the fit is a guess."
    advice = "" if inside and kind != "saddle" else " Use optimize() for the best settings in the region."
    along = " Many settings give about the same response: see canonical_path()." * (kind == "ridge")
    return f"{shape}, {place}{advice}{along}"


def direction(surface: Surface) -> Floats:
    """The unit vector of steepest ascent at the centre, in coded units."""
    origin, quadratic = _origin(surface), surface.coefficients
    # At zero the square part is not needed, and a first-order design may not have estimated it.
    slopes = quadratic.gradient(origin) if origin.any() else quadratic.linear
    if not np.linalg.norm(slopes) > 1e-13 * abs(np.nan_to_num(quadratic.constant)):
        raise LinkfitError("The slopes at the centre are zero, or cannot be estimated, so no direction is steepest.")
    return np.asarray(slopes / np.linalg.norm(slopes))


def _origin(surface: Surface) -> Floats:
    """Where paths start: the coded zero, or the middle of an uncoded factor that never came near zero."""
    low, high = surface.box
    coded = np.isin(surface.factors, [name for name, _, _ in surface.estimate.design.request.coding])
    return np.where(coded | ((low < 0) & (high > 0)), 0.0, (low + high) / 2)


def _distances(distances: object, least: float) -> Floats:
    values = as_numbers(distances)
    if not (values.size and np.isfinite(values).all() and values.min() >= least):
        raise LinkfitError(f"distances must be finite numbers{', not negative,' * (least == 0)} in coded units.")
    return values


def _path(surface: Surface, distances: Floats, points: Floats) -> pd.DataFrame:
    names = [*surface.factors, *(f"{name}_coded" for name in surface.factors), "predicted"]
    values = np.column_stack([surface.decode(points), points, surface.quadratic(points)])
    return pd.DataFrame(values, pd.Index(distances, name="distance"), names)


def steepest(surface: Surface, distances: object, *, descent: bool) -> pd.DataFrame:
    """The best point at each distance from the centre, which on a plane lie on a straight line."""
    radii, origin = _distances(distances, 0.0), _origin(surface)
    quadratic = surface.quadratic.around(origin, np.ones(len(origin), dtype=bool))
    if not surface.curved:
        direction(surface)  # Refuses a level plane.
    return _path(surface, radii, origin + np.array([on_sphere(-quadratic if descent else quadratic, r) for r in radii]))


def canonical_path(surface: Surface, distances: object, *, descent: bool) -> pd.DataFrame:
    """Points either side of the stationary point, along the axis that rises most or falls least."""
    steps, found = _distances(distances, -math.inf), canonical(surface)
    if math.isnan(found.predicted):
        raise LinkfitError(found.verdict)
    axis = found.eigenvectors.to_numpy()[:, -1 if descent else 0]
    return _path(surface, steps, np.asarray(found.point_coded.to_numpy() + np.outer(steps, axis)))


def error_rows(estimate: Estimate) -> pd.DataFrame:
    """The residual sum of squares, split into lack of fit and pure error. The test is NaN if either is lacking."""
    pure, _, df_pure = pure_error(estimate)
    df, lack = estimate.df_residual - df_pure, max(estimate.solution.deviance - pure, 0.0)
    statistic = (
        lack / df / (pure / df_pure) if df and df_pure and pure > 10 * estimate.solution.slope.noise else math.nan
    )
    rows = [(df, lack, statistic, f_tail(statistic, df, df_pure)), (df_pure, pure, math.nan, math.nan)]
    return pd.DataFrame(rows, ["Lack of fit", "Pure error"], ["df", "sum_sq", "statistic", "p_value"])
