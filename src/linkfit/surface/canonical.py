"""Canonical analysis: where a surface is flat, its shape there, and how far the runs establish that shape."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from linkfit.arrays import Floats, Mask
from linkfit.errors import LinkfitError
from linkfit.inference.effects import row_forms
from linkfit.inference.forms import degrees_of_freedom
from linkfit.surface.explored import plain_box
from linkfit.surface.optimum import prediction_notes, settings_lines
from linkfit.surface.surface import Surface

_RIDGE = 0.1
# A ridge is established if its least curvature is surely under this share of the greatest.
_SURE_RIDGE = 0.3


@dataclass(frozen=True, repr=False, eq=False)
class Canonical:
    """The stationary point of a surface, and its shape there.

    Attributes
    ----------
    point, point_coded : pandas.Series
        The point in natural and coded units. On an exactly flat ridge it is the one nearest to the centre, and on a
        rising one there is none, so it is NaN.
    predicted : float
        The fitted response there, in its own units.
    eigenvalues : pandas.Series
        The curvature along each principal axis, in descending order, of the response as it was fitted.
    eigenvectors : pandas.DataFrame
        A column for each axis, in coded units. A mixture has only the axes that keep its total.
    kind : str
        "maximum", "minimum" or "saddle", of the response in its own units. It is "ridge" if the least curvature is
        under a tenth of the greatest, and all the others have one sign. For this each factor is scaled to its range.
    established : bool
        Whether the runs show that kind beyond their noise, at the 5% level.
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
    established: bool
    inside: bool
    verdict: str

    def __repr__(self) -> str:
        (where,) = settings_lines(self.point, self.point_coded, {})
        axes = pd.concat([self.eigenvalues.to_frame("eigenvalue").T, self.eigenvectors])
        point = "" if math.isnan(self.predicted) else f"Stationary point, predicted {self.predicted:.6g}:\n{where}\n\n"
        return f"{point}Principal axes:\n{axes.to_string(float_format='{:.5g}'.format)}\n\n{self.verdict}"


class _Shape(NamedTuple):
    """Along each principal axis, in half-ranges of the factors: the curvature, and the slope at the middle."""

    axes: Floats
    curvatures: Floats
    slopes: Floats
    rounding: float

    @property
    def straight(self) -> Mask:
        return np.asarray(np.abs(self.curvatures) <= self.rounding)

    @property
    def strongest(self) -> float:
        return float(self.curvatures[np.abs(self.curvatures).argmax()])

    @property
    def weak(self) -> Mask:
        return np.asarray(self.straight | (np.abs(self.curvatures) < _RIDGE * abs(self.strongest)))


def canonical(surface: Surface) -> Canonical:
    """The canonical analysis of a second-order surface."""
    if not surface.curved:
        raise LinkfitError(
            "A first-order surface is a plane, and has no stationary point. Use steepest(), or fit SO()."
        )
    shape = _shape(surface)
    middle = surface.middle
    bent = ~shape.straight
    if not bent.any():
        raise LinkfitError("The fitted surface is a plane but for rounding, so it has no stationary point.")
    point = middle - shape.axes[:, bent] @ (shape.slopes[bent] / (2 * shape.curvatures[bent]))
    if (np.abs(shape.slopes[~bent]) > shape.rounding).any():
        point = np.full(len(point), np.nan)
    _, free = surface.plane
    values, vectors = (part[..., ::-1] for part in np.linalg.eigh(free.T @ surface.quadratic.square @ free))
    vectors = free @ vectors
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))]) + 0.0
    kind = _kind(surface, shape)
    inside = surface.explored.contains(point)
    established = _established(surface, shape, kind)
    axes = pd.RangeIndex(1, len(values) + 1)
    return Canonical(
        point=surface.series(surface.decode(point), "point"),
        point_coded=surface.series(point, "point_coded"),
        predicted=float(surface.predicted(point)),
        eigenvalues=pd.Series(values, axes, name="eigenvalue"),
        eigenvectors=pd.DataFrame(vectors, surface.factors, axes),
        kind=kind,
        established=established,
        inside=inside,
        verdict=" ".join([*_verdict(surface, shape, kind, point), *_cautions(surface, kind, established)]),
    )


def _shape(surface: Surface) -> _Shape:
    """The shape of the response in its own direction, whatever the units of the factors."""
    middle = surface.middle
    unit = plain_box(surface.box).unit
    _, free = surface.explored.limits.along(middle, np.diag(unit)).plane()
    local = surface.rising.along(middle, unit[:, None] * free)
    curvatures, vectors = np.linalg.eigh(local.square)
    slopes = local.linear @ vectors
    rounding = 1e-10 * max(np.abs(curvatures).max(), np.abs(slopes).max(), 1e-3 * abs(local.constant))
    return _Shape(unit[:, None] * free @ vectors, curvatures, slopes, rounding)


def _lacks_squares(surface: Surface) -> bool:
    """Whether the model has only products, whose curvatures must sum to zero."""
    return not surface.parts[2].diagonal().any() and not surface.mixture


def _kind(surface: Surface, shape: _Shape) -> str:
    strong = shape.curvatures[~shape.straight if _lacks_squares(surface) else ~shape.weak]
    if (strong > 0).any() and (strong < 0).any():
        return "saddle"
    if shape.weak.any():
        return "ridge"
    return "maximum" if shape.strongest < 0 else "minimum"


def _established(surface: Surface, shape: _Shape, kind: str) -> bool:
    """Whether the kind holds for all curvatures within their confidence limits."""
    estimate = surface.estimate
    size = len(shape.curvatures)
    forms = row_forms(estimate, np.einsum("ia,ijc,ja->ac", shape.axes, surface.parts[2], shape.axes))
    errors = forms.errors
    df = float(degrees_of_freedom(estimate, forms).min())
    # The axes were chosen for their extreme curvatures. That works against a maximum or a minimum, but it makes
    # saddles and ridges out of noise, so those need Scheffe's limits, which hold in all directions at once.
    count = 1 if kind in ("maximum", "minimum") else size * (size + 1) // 2
    margins = errors * _scheffe(count, df)
    clear = np.abs(shape.curvatures) > margins
    if kind == "saddle":
        return bool(clear[shape.curvatures > 0].any() and clear[shape.curvatures < 0].any())
    most = np.abs(shape.curvatures) + errors * _scheffe(1, df)
    return bool(np.where(shape.weak, most <= _SURE_RIDGE * abs(shape.strongest), clear).all())


def _scheffe(count: int, df: float) -> float:
    """The half-width in standard errors of 95% limits that hold for all combinations of so many estimates."""
    return math.sqrt(special.chdtri(count, 0.05) if math.isinf(df) else count * special.fdtri(count, df, 0.95))


def _verdict(surface: Surface, shape: _Shape, kind: str, point: Floats) -> list[str]:
    """What the fitted surface is like, and what to do next."""
    search = "Use optimize() for the best settings in the region."
    valley = shape.strongest > 0
    if np.isnan(point).any():
        name = "a sloping saddle" if kind == "saddle" else "a falling valley" if valley else "a rising ridge"
        return [f"The surface is {name}, straight along some axis, with no stationary point.", search]
    inside = surface.explored.contains(point)
    place = "inside the region explored." if inside else "outside the region explored, where the fit is a guess."
    advice = [] if inside and kind != "saddle" else [search]
    if kind != "ridge":
        name = "a saddle, neither a maximum nor a minimum" if kind == "saddle" else f"a {kind}"
        return [f"The stationary point is {name}, {place}", *advice]
    # Within a half-range of the middle, the slope along the ridge adds as much as a curvature of its size.
    if np.linalg.norm(shape.slopes[shape.weak]) > 2 * _RIDGE * abs(shape.strongest):
        name = "a falling valley" if valley else "a rising ridge"
        return [f"The surface is {name}, which slopes along its length. The stationary point is {place}", search]
    flat = "an exactly flat" if shape.straight.any() else "a near-flat"
    sentences = [f"The stationary point lies on {flat} {'valley floor' if valley else 'ridge'}, {place}", *advice]
    if inside and surface.explored.name != "simplex":
        path = "canonical_path(descent=True)" if valley else "canonical_path()"
        sentences.append(f"Many settings give about the same response: see {path}.")
    return sentences


def _cautions(surface: Surface, kind: str, established: bool) -> list[str]:
    scale = surface.scale
    sentences = []
    if _lacks_squares(surface):
        sentences.append("A model without squares can have no peak. To look for one, add axial runs and fit SO().")
    elif not established:
        sentences.append(f"The curvature is too uncertain to be sure that the true surface has a {kind}.")
    sentences += prediction_notes(surface)
    if scale.name != scale.fitted_name:
        sentences.append(f"The eigenvalues are those of {scale.fitted_name}, and the shape is that of {scale.name}.")
    return sentences
