"""Pictures of a ridge path."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linkfit.errors import LinkfitError
from linkfit.penalty.estimate import RidgeEstimate, criteria
from linkfit.plots import style

_NAMED_LINES = 10


def _penalty_axis(estimate: RidgeEstimate, ax: object, title: str, y: str) -> Axes:
    lambdas = estimate.path.lambdas
    if not np.ptp(lambdas):
        raise LinkfitError("A ridge plot needs several lambdas. Give more, or leave out lambdas=.")
    axes, least = style.axes(ax), lambdas[lambdas > 0].min()
    if lambdas.max() > 1e3 * least:
        if lambdas.all():
            axes.set_xscale("log")
        else:
            axes.set_xscale("symlog", linthresh=least)
    axes.axvline(estimate.lam, color=style.GREY, linestyle="--", linewidth=1)
    axes.margins(x=0)
    style.name_axes(axes, title, f"Lambda (dashed: {estimate.lam:.4g})", y)
    return axes


def trace(estimate: RidgeEstimate, ax: object = None) -> Figure:
    """Each slope along the path, on the scale on which it is penalized."""
    scaling, order = estimate.scaling, np.argsort(estimate.path.lambdas)
    unit = "Slope for one standard deviation" if estimate.tuning.standardize else "Slope"
    axes = _penalty_axis(estimate, ax, "Ridge trace", unit)
    lambdas, slopes = estimate.path.lambdas[order], estimate.path.coef[order][:, scaling.positions] * scaling.scales
    largest = np.argsort(-np.abs(slopes).max(axis=0))
    axes.axhline(0, color=style.GREY, linewidth=0.8)
    axes.plot(lambdas, slopes[:, largest[_NAMED_LINES:]], color="#C8C8C8", linewidth=0.7, rasterized=len(largest) > 200)
    for rank, at in enumerate(sorted(largest[:_NAMED_LINES], key=lambda at: -slopes[0, at])):
        name = estimate.design.encoder.column_names[scaling.columns[at]]
        axes.plot(lambdas, slopes[:, at], label=style.literal(name, 24), **style.series(rank))
    style.legend(axes, f"Largest {_NAMED_LINES}" if len(largest) > _NAMED_LINES else None, outside=True)
    return style.figure_of(axes)


def criterion(estimate: RidgeEstimate, ax: object = None) -> Figure:
    """The criteria along the path. GCV is times the rows, which puts it on the scale of the other."""
    measure = "Mean squared error" if estimate.linear else "Mean deviance"
    axes = _penalty_axis(estimate, ax, "Estimated error of prediction", measure)
    order = np.argsort(estimate.path.lambdas)
    nobs, weight = estimate.design.nobs, estimate.design.moments.weight
    values = criteria(estimate.path, nobs)
    curves = {"Leave-one-out": values["loocv"], "Generalized cross-validation": values["gcv"] * nobs**2 / weight}
    for at, (name, curve) in enumerate(curves.items()):
        axes.plot(estimate.path.lambdas[order], curve[order], label=name, **style.series(at))
    if np.nanmax(values["loocv"]) > 10 * np.nanmin(values["loocv"]) > 0:
        axes.set_yscale("log")
    style.legend(axes)
    return style.figure_of(axes)


def tradeoff(estimate: RidgeEstimate, ax: object = None) -> Figure:
    """Squared bias against variance along the path."""
    axes = _penalty_axis(
        estimate, ax, "Bias against variance, if this fit's slopes are true", "Sum over the scaled slopes"
    )
    parts = estimate.tradeoff().sort_index()
    curves = {
        "Variance": parts["variance"],
        "Squared bias": parts["squared_bias"],
        "Mean squared error": parts.sum(axis=1),
    }
    for (name, curve), colour in zip(curves.items(), (style.BLUE, style.RED, style.INK), strict=True):
        axes.plot(parts.index, curve, label=name, color=colour)
    axes.set_ylim(0, min(float(parts.sum(axis=1).max()) * 1.05, 8 * float(parts.sum(axis=1).min())) or None)
    style.legend(axes)
    return style.figure_of(axes)


KINDS = {"trace": trace, "criterion": criterion, "tradeoff": tradeoff}


def overview(estimate: RidgeEstimate, ax: object = None) -> Figure:
    """The trace beside the criteria."""
    left, right = style.panels(2, ax, size=(5.4, 4.0))
    trace(estimate, left)
    return criterion(estimate, right)
