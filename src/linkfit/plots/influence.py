"""Plots of how far each row pulls the fit."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from linkfit.arrays import Floats
from linkfit.plots import marks, style
from linkfit.plots.cases import MOST_LABELS, Axis, Cases, Kinds

_CONTOURS = (0.5, 1.0)
_MOST_STEMS = 500


def leverage(cases: Cases, ax: object) -> Figure:
    """Residuals against leverage. They are Pearson's, of which Cook's distance is an exact function."""
    estimate = cases.estimate
    hat = cases.measure("leverage")
    ax = style.axes(ax)
    alone = np.isnan(cases.measure("standardized"))
    values = np.where(alone, np.nan, cases.residual("pearson").values / np.sqrt(estimate.dispersion * (1 - hat)))
    shown = np.isfinite(values)
    right = 1.08 * hat[shown].max(initial=0) or 1.0
    low = values[shown].min(initial=-2)
    high = values[shown].max(initial=2)
    ax.set(xlim=(0, right), ylim=(low - 0.06 * (high - low), high + 0.06 * (high - low)))
    marks.guides(ax, y=[0], dashed=False)
    drawn = [level for level in _CONTOURS if _contour(ax, level, estimate.solution.rank, right)]
    note = f"Dashed: Cook's distance {' and '.join(f'{level:g}' for level in drawn)}." if drawn else ""
    up = Axis("Standardized residual" if estimate.linear else "Standardized Pearson residual", values)
    return marks.draw_rows(
        ax, cases, "Residuals and leverage", Axis("Leverage", hat), up, note, _alone(cases), interest=_remoteness(cases)
    )


def _contour(ax: Axes, level: float, rank: int, right: float) -> bool:
    """Draw where Cook's distance has some level, and say whether any of that is in view."""
    hat = np.linspace(0, min(right, 1.0), 200)[1:]
    height = np.sqrt(level * rank * (1 - hat) / hat)
    low, high = ax.get_ylim()
    seen = [side for side in (height, -height) if low < side[-10] < high]
    for side in seen:
        ax.plot(hat, side, color=style.GREY, linewidth=0.9, linestyle="--", gid=f"cook {level:g}")
    return bool(seen)


def _remoteness(cases: Cases) -> Floats:
    """The leverage of the rows that are beyond its cut-off, which deserve a name, and NaN for the others."""
    hat = cases.measure("leverage")
    return np.where(hat > cases.cutoffs.leverage, hat, np.nan)


def _alone(cases: Cases) -> str:
    """Name the rows that have no standardized residual, as they are the most influential of all."""
    rows = np.flatnonzero(np.isnan(cases.measure("standardized")) & (cases.measure("leverage") > 0.5))
    if not len(rows):
        return ""
    first = style.shortened(cases.labels(rows[:1])[rows[0]], 24)
    return f"Leverage is 1 in row {first}" + (f" and {len(rows) - 1:,} more." if len(rows) > 1 else ".")


def williams(cases: Cases, ax: object) -> Figure:
    """Jack-knife residuals against leverage, which tells outliers from rows that are merely remote."""
    across = Axis("Leverage", cases.measure("leverage"))
    up = cases.residual("studentized")
    ax = style.axes(ax)
    far, high = cases.cutoffs.standardized, cases.cutoffs.leverage
    marks.guides(ax, y=[-far, far] if np.isfinite(far) else [])
    ax.update_datalim([(0, 0)])
    note = f"Dashed: residuals of ±{far:.3g}. " if np.isfinite(far) else ""
    note += _cutoff(ax, "leverage", high, across, vertical=True)
    return marks.draw_rows(ax, cases, "Williams graph", across, up, note, _alone(cases), interest=_remoteness(cases))


def cooks(cases: Cases, ax: object) -> Figure:
    """Cook's distance, row by row."""
    return _by_row(cases, style.axes(ax), Axis("Cook's distance", cases.measure("cooks_d")), cases.cutoffs.cooks_d)


def atkinson(cases: Cases, ax: object) -> Figure:
    """Atkinson's measure, row by row."""
    return _by_row(cases, style.axes(ax), Axis("Atkinson's measure", cases.measure("atkinson")), cases.cutoffs.atkinson)


def _by_row(cases: Cases, ax: Axes, up: Axis, cutoff: float) -> Figure:
    across = Axis("Position among the rows used", np.arange(len(up.values), dtype=np.float64))
    if len(up.values) <= _MOST_STEMS:
        ax.vlines(across.values, 0, np.nan_to_num(up.values, posinf=0), color=style.BLUE, alpha=0.45, linewidth=0.8)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    notes = [_cutoff(ax, "influence", cutoff, up, vertical=False), _alone(cases)]
    notes += marks.points(ax, across.values, up.values, cases.counts)
    # A reader looks for the names of the peaks, whatever else `outliers` ranks above them.
    beyond = cases.highest(np.where(up.values > cutoff, up.values, np.nan), MOST_LABELS)
    red = marks.flag(ax, across.values, up.values, beyond, cases.highest(up.values))
    return marks.finish(ax, f"{up.name} by row", across.name, up.name, *notes, red)


def _cutoff(ax: Axes, what: str, cutoff: float, axis: Axis, *, vertical: bool) -> str:
    """Draw a cut-off, unless it is so far off that it would squash the points, and describe it."""
    if np.nanmax(axis.values, initial=0) < cutoff / 3:
        return f"The cut-off for {what}, {cutoff:.3g}, is far beyond every row."
    marks.guides(ax, x=[cutoff] if vertical else [], y=[] if vertical else [cutoff])
    return f"The cut-off for {what} is dashed at {cutoff:.3g}."


KINDS: Kinds = {"leverage": leverage, "cooks": cooks, "atkinson": atkinson, "williams": williams}
