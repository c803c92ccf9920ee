"""Pictures of a ridge path."""

from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from linkfit.errors import LinkfitError, check_choice
from linkfit.plots import marks, paths, style
from linkfit.plots.cases import Cases, Kinds
from linkfit.plots.choice import TermNames, chosen_columns
from linkfit.regularization.estimate import RidgeEstimate, criteria


def _penalty_axis(estimate: RidgeEstimate, ax: object, title: str, y: str) -> Axes:
    return paths.penalty_axis(estimate.path.lambdas, estimate.lam, ax, title, y, span=1e3)


def trace(cases: Cases, ax: object, *, units: str = "penalized", terms: TermNames = None) -> Figure:
    """Each slope along the path, on the scale on which it is penalized or in the data's units."""
    estimate = cast(RidgeEstimate, cases.estimate)
    check_choice("value of units", units, ("penalized", "data"))
    scaling = estimate.scaling
    order = np.argsort(estimate.path.lambdas)
    scaled = estimate.tuning.standardize and units == "penalized"
    axes = _penalty_axis(estimate, ax, "Ridge trace", f"Slope for one {'standard deviation' if scaled else 'unit'}")
    lambdas = estimate.path.lambdas[order]
    shown = np.isin(scaling.columns, list(chosen_columns(estimate, terms)))
    if not shown.any():
        raise LinkfitError("Those terms have no slopes on the path. Choose others, or leave out terms=.")
    slopes = (estimate.path.coef[order][:, scaling.positions] * (scaling.scales if scaled else 1.0))[:, shown]
    sizes = np.abs(estimate.solution.coef[scaling.positions] * (scaling.scales if scaled else 1.0))[shown]
    if np.abs(slopes).max() > 20 * sizes.max() and estimate.point.df[0] > 1:
        # Otherwise the slopes near no penalty would flatten those of this fit.
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(sizes.max())))
        axes.yaxis.set_major_formatter("{x:g}")
    names = [cases.naming.coefficient(estimate.design.encoder.column_names[at]) for at in scaling.columns[shown]]
    paths.draw_slopes(axes, lambdas, slopes, sizes, names)
    return style.figure_of(axes)


def criterion(cases: Cases, ax: object) -> Figure:
    """Both criteria along the path, each as `criteria` gives it. GCV's axis is scaled to make the two comparable."""
    estimate = cast(RidgeEstimate, cases.estimate)
    measure = "mean squared error" if estimate.linear else "mean deviance"
    axes = _penalty_axis(estimate, ax, "Estimated error of prediction", f"Leave-one-out {measure}")
    order = np.argsort(estimate.path.lambdas)
    lambdas = estimate.path.lambdas[order]
    loocv, gcv = (criteria(estimate.path, estimate.design.nobs)[name][order] for name in ("loocv", "gcv"))
    ratio = estimate.design.nobs**2 / estimate.design.moments.weight
    stretched = Affine2D().scale(1, ratio) + axes.transData
    axes.plot(lambdas, loocv, label="Leave-one-out", gid="loocv", **style.series(0))
    axes.plot(lambdas, gcv, transform=stretched, label="GCV (right axis)", gid="gcv", **style.series(1))
    if len(errors := loocv[np.isfinite(loocv)]) and errors.max() > 10 * errors.min() > 0:
        axes.set_yscale("log")
        # A row far out can have an astronomical error, and GCV can fall to 0. Neither may flatten the minimum.
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, errors.min() / 30), min(high, errors.min() * 1e4))
    right = axes.secondary_yaxis("right", functions=(lambda y: np.divide(y, ratio), lambda y: np.multiply(y, ratio)))
    right.set_ylabel("GCV", fontsize=style.NORMAL, color=style.RED)
    right.tick_params(labelsize=style.SMALL, color=style.GREY, length=3)
    right.spines["right"].set_color(style.GREY)
    if axes.get_yscale() == "log":
        for each in (axes, right):
            marks.plain_log_ticks(each.yaxis, *axes.get_ylim())
    style.legend(axes)
    return style.figure_of(axes)


def tradeoff(cases: Cases, ax: object) -> Figure:
    """Squared bias against variance along the path, beside the error with no penalty, which may be far larger."""
    estimate = cast(RidgeEstimate, cases.estimate)
    title = "Bias against variance, if this fit's slopes are true"
    axes = _penalty_axis(estimate, ax, title, "Sum over the scaled slopes")
    tried = estimate.path.lambdas
    parts = estimate.tradeoff(np.union1d(tried, np.geomspace(tried[tried > 0].min(), tried.max(), 300)))
    total = parts.sum(axis=1)
    axes.plot(parts.index, total, label="Mean squared error", color=style.INK, linewidth=3, gid="error")
    axes.plot(parts.index, parts["variance"], label="Variance", color=style.SKY, gid="variance")
    axes.plot(parts.index, parts["squared_bias"], label="Squared bias", color=style.RED, gid="bias")
    top = total.max()
    if np.isfinite(plain := estimate.unpenalized_variance()):
        name = "Least squares" if estimate.linear else "No penalty"
        axes.axhline(plain, label=name, color=style.GREEN, linestyle=":", gid="unpenalized")
        top = max(top, plain)
    if top > 8 * total.min() > 0:
        axes.set_yscale("log")
        axes.set_ylim(total.min() / 30, 2 * top)
    else:
        axes.set_ylim(0, 1.08 * top or None)
    style.legend(axes, outside=True)
    return style.figure_of(axes)


def overview(cases: Cases, ax: object, *, units: str = "penalized", terms: TermNames = None) -> Figure:
    """The slopes beside the error of prediction."""
    left, right = style.panels(2, ax, size=(5.6, 4.0))
    trace(cases, left, units=units, terms=terms)
    return criterion(cases, right)


KINDS: Kinds = {"trace": trace, "criterion": criterion, "tradeoff": tradeoff}
