"""Pictures of the lasso's path."""

from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linkfit.errors import check_choice
from linkfit.plots import marks, paths, style
from linkfit.plots.cases import Cases, Kinds
from linkfit.plots.choice import TermNames, chosen_columns
from linkfit.regularization.lasso.estimate import LassoEstimate, chosen_places

_COUNTS_HEIGHT = 26
_COUNTS = 7


def _penalty_axis(estimate: LassoEstimate, ax: object, title: str, y: str) -> Axes:
    """Lambda below, and above it how many slopes are not zero."""
    lambdas = estimate.path.lambdas
    axes = paths.penalty_axis(lambdas, estimate.lam, ax, title, y, span=10)
    shown = np.unique(np.linspace(0, len(lambdas) - 1, _COUNTS).round().astype(np.intp))
    # A secondary axis would not follow the scale that has room for a lambda of zero.
    scaled = axes.xaxis.get_transform().transform
    top = axes.inset_axes((0, 1, 1, 1e-9), xlim=scaled(axes.get_xlim()), yticks=[], gid="counts")
    top.set_xticks(scaled(lambdas[shown]), [f"{count:,}" for count in estimate.nonzero(estimate.path)[shown]])
    top.xaxis.tick_top()
    top.xaxis.set_label_position("top")
    top.set_xlabel("Slopes that are not zero", fontsize=style.SMALL)
    top.tick_params(labelsize=style.SMALL, color=style.GREY, length=3)
    top.spines["top"].set_color(style.GREY)
    style.set_title(axes, title, clearance=_COUNTS_HEIGHT)
    return axes


def path(cases: Cases, ax: object, *, units: str = "penalized", terms: TermNames = None) -> Figure:
    """Each penalized slope that is not always zero."""
    estimate = cast(LassoEstimate, cases.estimate)
    check_choice("value of units", units, ("penalized", "data"))
    scaled = units == "penalized"
    axes = _penalty_axis(
        estimate, ax, "Path of the slopes", f"Slope for one {'standard deviation' if scaled else 'unit'}"
    )
    scales = estimate.spread.copy() if scaled else np.ones(len(estimate.spread))
    scales[estimate.free] = 0.0
    scales[~np.isin(np.arange(len(scales)), list(chosen_columns(estimate, terms)))] = 0.0
    slopes, own = (estimate.coefficients(each) * scales for each in (estimate.path, estimate.point))
    sets, columns = np.nonzero(slopes.any(axis=0))
    names = [*map(cases.naming.coefficient, estimate.design.encoder.column_names)]
    outcomes = [cases.naming.level(estimate.design.response.name, each) for each in estimate.likelihood.outcomes]
    labels = [f"{outcomes[at]}:{names[j]}" if outcomes else names[j] for at, j in zip(sets, columns, strict=True)]
    paths.draw_slopes(axes, estimate.path.lambdas[::-1], slopes[::-1, sets, columns], own[0, sets, columns], labels)
    return style.figure_of(axes)


def criterion(cases: Cases, ax: object) -> Figure:
    """The held-out deviance with a standard error either side, and the penalties that the two rules choose."""
    estimate = cast(LassoEstimate, cases.estimate)
    lambdas, _, deviance, error = estimate.path
    measure = "squared error" if estimate.linear else "deviance"
    axes = _penalty_axis(estimate, ax, "Cross-validated error", f"Held-out mean {measure}")
    axes.fill_between(
        lambdas, deviance - error, deviance + error, color=style.SKY, alpha=0.3, lw=0, label="± 1 standard error"
    )
    axes.plot(lambdas, deviance, gid="deviance", **style.series(0))
    # The square is hollow, as both rules may choose one penalty.
    rules = {"min": ("Least", "o", 5, style.RED), "1se": ("Within 1 standard error", "s", 9, "none")}
    for rule, at in chosen_places(estimate.path).items():
        label, marker, size, fill = rules[rule]
        axes.plot(
            lambdas[at], deviance[at], marker, ms=size, mfc=fill, color=style.RED, label=label, gid=rule, clip_on=False
        )
    if (finite := deviance[np.isfinite(deviance)]).max() > 20 * finite.min() > 0:
        axes.set_yscale("log")
        # A row far out can have an astronomical error, which must not flatten the minimum.
        axes.set_ylim(finite.min() / 2, min(2 * finite.max(), finite.min() * 1e4))
        marks.plain_log_ticks(axes.yaxis, *axes.get_ylim())
    style.legend(axes)
    return style.figure_of(axes)


def overview(cases: Cases, ax: object, *, units: str = "penalized", terms: TermNames = None) -> Figure:
    """The slopes beside the error of prediction."""
    left, right = style.panels(2, ax, size=(5.6, 4.2))
    path(cases, left, units=units, terms=terms)
    return criterion(cases, right)


KINDS: Kinds = {"path": path, "criterion": criterion}
