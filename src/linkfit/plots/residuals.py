"""Plots of the residuals: their trend, distribution and spread."""

import math
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from scipy.special import ndtri

from linkfit.arrays import Floats, Ints
from linkfit.errors import LinkfitError
from linkfit.inference.distributions import critical
from linkfit.inference.effects import term_inputs
from linkfit.parallel.values import quantiles
from linkfit.plots import marks, style
from linkfit.plots.cases import Axis, Cases, Kinds
from linkfit.plots.condense import bin_means, equal_bins
from linkfit.render.numbers import number
from linkfit.render.rounding import percent
from linkfit.reporting.inputs import spell_date
from linkfit.reporting.naming import Unabridged

_MOST_REPEATS = 200_000
_MOST_BOXES = 40


def residuals(cases: Cases, ax: object, *, x: str | None = None, y: str | None = None) -> Figure:
    """The Tukey-Anscombe plot."""
    across = cases.along(x)
    up = cases.centred_residual() if y is None else cases.residual(y)
    ax = style.axes(ax)
    marks.guides(ax, y=[0], dashed=False)
    marks.smooth(ax, cases, across, up)
    note = _trend_note(cases, x)
    return marks.draw_rows(ax, cases, "Residuals (Tukey-Anscombe)", across, up, note, interest=np.abs(up.values))


def _trend_note(cases: Cases, x: str | None) -> str:
    along_fit = x in (None, "fitted", "linear_predictor")
    return "Small groups make residuals rise with the fit." if cases.estimate.mixed and along_fit else ""


def scale(cases: Cases, ax: object, *, x: str | None = None) -> Figure:
    """The size of the residuals, which should have no trend."""
    across = cases.along(x)
    return draw_scale(
        cases, ax, across, Axis("√|Standardized residual|", np.sqrt(np.abs(cases.measure("standardized"))))
    )


def draw_scale(cases: Cases, ax: object, across: Axis, up: Axis) -> Figure:
    """Draw the roots of the sizes of some residuals."""
    ax = style.axes(ax)
    marks.smooth(ax, cases, across, up)
    ax.update_datalim([(0, 0)], updatex=False)
    return marks.draw_rows(ax, cases, "Scale and location", across, up, interest=up.values)


def predicted(cases: Cases, ax: object) -> Figure:
    """Residuals from fits without each row against the ordinary ones. Influential rows leave the line."""
    ax = style.axes(ax)
    marks.diagonal(ax)
    across = cases.residual("deviance")
    up = cases.residual("predicted")
    return marks.draw_rows(
        ax, cases, "Predicted against ordinary residuals", across, up, interest=np.abs(up.values - across.values)
    )


def qq(cases: Cases, ax: object, *, y: str | None = None) -> Figure:
    """The residuals against normal quantiles. Those of discrete responses are normal only as quantile residuals."""
    timed = cases.study.outcome == "person-time"
    kind = y or ("quantile" if _is_discrete(cases) and not timed else "standardized")
    up = cases.residual(kind)
    ax = style.axes(ax)
    rows, values = _occurrences(cases, up.values, redraw=kind == "quantile")
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    expected = np.full(len(values), np.nan)
    expected[order] = ndtri((np.arange(len(order)) + 0.5) / len(order))
    if kind in ("quantile", "standardized", "studentized"):
        marks.diagonal(ax)
    elif len(order):
        low, high = np.quantile(values[order], [0.25, 0.75])
        ax.axline((0, (low + high) / 2), slope=(high - low) / (2 * ndtri(0.75)), color=style.GREY, linewidth=0.9)
    notes = marks.points(ax, expected, values, np.ones(len(values)))
    flagged = {int(np.searchsorted(rows, row)): name for row, name in cases.flagged.items()}
    notes.append(marks.flag(ax, expected, values, flagged, {}))
    if timed:
        notes.append("Residuals of single events in person-time leave the line even if the model holds.")
    elif kind != "quantile" and cases.coarse:
        notes.append("Residuals of so coarse a response leave the line even if the model holds.")
    elif cases.estimate.spec.sandwich:
        notes.append("This fit's robust errors do not need the points to follow the line.")
    return marks.finish(ax, "Normal Q-Q", "Normal quantile", up.name, *notes)


def _is_discrete(cases: Cases) -> bool:
    family = cases.estimate.family
    return bool(family.closed and family.cdf and (family.response == "continuous" or cases.estimate.counted))


def _occurrences(cases: Cases, values: Floats, *, redraw: bool) -> tuple[Ints, Floats]:
    """The row and residual of each occurrence. Repeats of a discrete response each need their own random part."""
    estimate = cases.estimate
    rows = np.arange(len(values))
    if estimate.data.sample.freq is None:
        return rows, values
    share = min(_MOST_REPEATS / estimate.design.nobs, 1.0)
    rows = np.repeat(rows, np.ceil(cases.counts * share).astype(np.intp))
    if not redraw:
        return rows, values[rows]
    below, at_most = cases.tail_areas()[:, rows]
    drawn = ndtri(below + (at_most - below) * np.random.default_rng(0).random(len(rows)))
    return rows, np.where(np.isfinite(drawn), drawn, values[rows])


def binned(cases: Cases, ax: object, *, x: str = "fitted", level: float = 0.95) -> Figure:
    """Mean residuals in bins, with the range that chance allows them. It suits binary data and small counts."""
    cases.require_residuals()
    estimate = cases.estimate
    across = cases.along(x)
    ax = style.axes(ax)
    kept = np.isfinite(across.values)
    along = across.values[kept]
    weights = cases.weights[kept]
    count = len(across.levels) or int(np.clip(np.sqrt(estimate.design.nobs), 2, 40))
    columns = along, (cases.y - cases.fitted)[kept], _weighted_variances(cases)[kept]
    totals, (centres, gaps, variances) = bin_means(equal_bins(along, weights, count), weights, *columns)
    # The residuals are scaled by their own spread, so their tails are no heavier than the normal's.
    half = critical(level, math.inf) * np.sqrt(variances / totals)
    marks.guides(ax, y=[0], dashed=False)
    if across.levels or len(centres) == 1:
        ax.vlines(centres, -half, half, color=style.GREY, alpha=0.25, linewidth=min(12, 200 / len(half)), gid="band")
    else:
        ax.fill_between(centres, -half, half, color=style.GREY, alpha=0.18, linewidth=0, gid="band")
    ax.scatter(centres, gaps, 22, np.where(np.abs(gaps) > half, style.RED, style.BLUE).tolist(), zorder=3, gid="bins")
    marks.ticks(ax, across)
    note = f"If the model holds and rows are independent, about {percent(level)} of the bins lie in the shaded range."
    if across.levels and [x] in term_inputs(estimate):
        note = "The model fits each of these levels, so their means are near 0 whether or not it holds."
    elif len(centres) <= estimate.solution.rank and (np.abs(gaps) < 1e-6 * half).all():
        note = "The model fits each of these bins, so their means are 0 whether or not it holds."
    return marks.finish(ax, "Binned residuals", across.name, "Mean of observed - fitted", note, _trend_note(cases, x))


def _weighted_variances(cases: Cases) -> Floats:
    """Each response's variance times its weight. A robust fit does not claim that its family's variance holds."""
    estimate = cases.estimate
    if not estimate.spec.sandwich:
        return np.asarray(estimate.dispersion * estimate.family.variance(cases.fitted))
    prior = cases.weights / cases.counts
    if cases.study.outcome == "binary":
        return np.asarray(prior * np.maximum(cases.fitted * (1 - cases.fitted), 0))
    return np.asarray(prior * np.square(cases.y - cases.fitted))


def box(cases: Cases, ax: object, *, x: str | None = None, y: str = "standardized") -> Figure:
    """Box plots of the residuals: one of them all, or one for each level or range of a variable."""
    up = cases.residual(y)
    groups = Axis("", np.zeros(len(up.values)), ("All rows",)) if x is None else _grouped(cases.along(x), cases.counts)
    ax = style.axes(ax)
    freq = cases.estimate.data.sample.freq
    beyond = np.zeros(len(up.values), dtype=bool)
    for place in range(len(groups.levels)):
        if (rows := np.flatnonzero((groups.values == place) & np.isfinite(up.values))).size:
            values = up.values[rows]
            low, median, high = quantiles(None if freq is None else freq[rows], values, np.array([0.25, 0.5, 0.75]))
            beyond[rows] = np.abs(values - (low + high) / 2) > 2 * (high - low)
            inside = np.append(values[~beyond[rows]], [low, high])
            _draw_box(ax, place, (low, median, high), (inside.min(), inside.max()))
    marks.guides(ax, y=[0])
    across = marks.jittered(groups, 0.08)
    notes = marks.points(ax, across[beyond], up.values[beyond], cases.counts[beyond])
    marks.level_ticks(ax, groups.levels)
    notes.append(
        marks.flag(ax, across, up.values, cases.flagged, cases.highest(np.where(beyond, np.abs(up.values), np.nan)))
    )
    return marks.finish(ax, "Box plot of the residuals", groups.name, up.name, *notes)


def _draw_box(ax: Axes, place: int, quartiles: tuple[float, float, float], whiskers: tuple[float, float]) -> None:
    # Not by Axes.bxp, which reads all of rcParams, and so imports pyplot and settles the backend.
    low, median, high = quartiles
    ax.vlines(place, *whiskers, color=style.INK, linewidth=1, zorder=1, gid="whisker")
    ax.hlines(whiskers, place - 0.12, place + 0.12, color=style.INK, linewidth=1)
    ax.add_patch(Rectangle((place - 0.25, low), 0.5, high - low, facecolor="#CCE3F0", edgecolor=style.INK, zorder=1.5))
    ax.plot([place - 0.25, place + 0.25], [median] * 2, color=style.INK, lw=2, solid_capstyle="butt", gid="median")


def _grouped(axis: Axis, counts: Floats) -> Axis:
    """Levels as they are, and numbers cut into a few ranges."""
    if len(axis.levels) > _MOST_BOXES:
        raise LinkfitError(f"x= has {len(axis.levels):,} levels, too many for boxes. Use the kind 'binned'.")
    if axis.levels:
        return axis
    kept = np.isfinite(axis.values)
    places = np.full(len(counts), np.nan)
    places[kept] = bins = equal_bins(axis.values[kept], counts[kept], 6)
    parts = (axis.values[places == place] for place in np.unique(bins))
    spell = spell_date if axis.dates else partial(number, digits=3)
    names = (Unabridged(" to ".join(dict.fromkeys(map(spell, (part.min(), part.max()))))) for part in parts)
    return Axis(axis.name, places, tuple(names))


KINDS: Kinds = {"residuals": residuals, "qq": qq, "scale": scale, "predicted": predicted, "binned": binned, "box": box}
