"""The plots of a fit with random effects: its residuals about the groups' means, and the groups' effects."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from linkfit.arrays import Floats
from linkfit.diagnostics.conditional import standardized_effects, standardized_residuals
from linkfit.errors import LinkfitError, check_choice
from linkfit.fitting import per_row
from linkfit.fitting.mixed.estimate import MixedEstimate
from linkfit.inference.distributions import check_level, critical
from linkfit.matrices.layout import read_offset
from linkfit.plots import marks, residuals, response, rootogram, style
from linkfit.plots.cases import Axis, Cases, Kinds
from linkfit.plots.choice import chosen_names
from linkfit.render.rounding import percent

_MOST_PANELS = 10
_MOST_NAMED = 30
_MOST_DRAWN = 200
_NO_SPREAD = "The variance of these effects is estimated as 0."


@dataclass(frozen=True)
class MixedCases(Cases):
    """Rows whose fitted values include their groups' effects. They have no measures of influence."""

    estimate: MixedEstimate

    @cached_property
    def flagged(self) -> dict[int, str]:
        """None, as that takes measures of influence."""
        return {}

    def measure(self, name: str) -> Floats:
        """The standardized residuals, which are the only such measure."""
        assert name == "standardized"
        return standardized_residuals(self.estimate)

    def residual(self, kind: str) -> Axis:
        """The conditional residuals of one kind."""
        check_choice("kind of residual with random effects", kind, (*per_row.RESIDUALS, "standardized", "quantile"))
        if kind == "quantile":
            below, at_most = self.tail_areas()
            shares = below + (at_most - below) * np.random.default_rng(0).random(len(below))
            return Axis("Quantile residual", ndtri(shares.clip(1e-15, 1 - 1e-15)))
        if kind == "standardized":
            return Axis("Standardized residual", self.measure(kind))
        glm, coef = self.estimate.glm, self.estimate.solution.coef
        values = self.estimate.rows.join(lambda block: per_row.residuals(glm, coef, kind, block))
        return Axis("Residual within the group" if self.estimate.linear else f"{kind.capitalize()} residual", values)

    def _offset(self) -> Floats:
        """Without the groups' effects, which the rows carry in theirs."""
        return np.asarray(read_offset(self.estimate.design.encoder, self.estimate.data.sample.table))


class _Varying(NamedTuple):
    """One column of one factor, with a value for each group."""

    title: str
    levels: tuple[str, ...]
    effects: Floats
    errors: Floats
    standardized: Floats


def _columns(cases: Cases, x: object = None) -> list[_Varying]:
    mixed = cases.estimate.mixed
    assert mixed
    factors = {factor.name: (factor, found) for factor, found in zip(mixed.factors, mixed.groups, strict=True)}
    columns = []
    for name in chosen_names(x, factors):
        check_choice("grouping", name, list(factors))
        factor, found = factors[name]
        for column, *values in zip(
            factor.columns, found.effects, found.errors, standardized_effects(found), strict=True
        ):
            what = "intercept" if column == "(Intercept)" else cases.naming.term(column)
            columns.append(_Varying(style.literal(f"{cases.naming.of(name)}: {what}"), factor.levels, *values))
    return columns


def panel_count(estimate: MixedEstimate) -> int:
    """The number of panels in the diagnostics."""
    return 2 + min(sum(len(each.columns) for each in estimate.factors), _MOST_PANELS)


def diagnostics(cases: MixedCases, ax: object) -> Figure:
    """Check the mean and the distribution of the rows, and the distribution of the groups' effects."""
    count = panel_count(cases.estimate)
    first, second, *others = style.panels(count, ax, columns=2 if count == 4 else 3, size=(4.8, 3.7))
    residuals.residuals(cases, first)
    residuals.qq(cases, second)
    for panel, varying in zip(others, _columns(cases), strict=False):
        _normal_plot(panel, varying, coarse=cases.coarse)
    return style.figure_of(first)


def _normal_plot(ax: Axes, varying: _Varying, *, coarse: bool) -> None:
    values = np.sort(varying.standardized[np.isfinite(varying.standardized)])
    marks.diagonal(ax)
    notes = marks.points(ax, ndtri((np.arange(len(values)) + 0.5) / len(values)), values, np.ones(len(values)))
    notes = [note.replace("rows", "groups") for note in notes] if len(values) else [_NO_SPREAD]
    if coarse and len(values):
        notes.append("With so coarse a response, small groups leave the line even if the model holds.")
    marks.finish(ax, f"Normal Q-Q of {varying.title}", "Normal quantile", "Standardized effect", *notes)


def groups(cases: MixedCases, ax: object, *, x: str | list[str] | None = None, level: float = 0.95) -> Figure:
    """Each group's predicted effect with its interval, in order of size."""
    check_level(level)
    columns = _columns(cases, x)
    if len(columns) > _MOST_PANELS and x is None:
        raise LinkfitError(f"That makes {len(columns)} panels. Choose a grouping with x=.")
    named = max((len(each.levels) for each in columns if len(each.levels) <= _MOST_NAMED), default=0)
    panels = style.panels(len(columns), ax, size=(4.8, max(3.8, 1.8 + 0.19 * named)))
    scale = "Effect" if cases.estimate.linear else "Effect on the link scale"
    for panel, varying in zip(panels, columns, strict=True):
        _caterpillar(panel, varying, level, scale)
    return style.figure_of(panels[0])


def _caterpillar(ax: Axes, varying: _Varying, level: float, scale: str) -> None:
    count = len(varying.levels)
    ranks = np.unique(np.linspace(0, count - 1, min(count, _MOST_DRAWN)).round().astype(np.intp))
    shown = np.argsort(varying.effects, kind="stable")[ranks]
    effects, half = varying.effects[shown], critical(level, math.inf) * varying.errors[shown]
    named = count <= _MOST_NAMED
    places = ranks if named else ranks + 1
    marks.guides(ax, x=[0])
    ax.hlines(places, effects - half, effects + half, color=style.BLUE, alpha=0.6, lw=1.4 if named else 0.6, gid="band")
    ax.scatter(effects, places, 18 if named else 4, style.INK, linewidths=0, zorder=3, gid="groups")
    if named:
        marks.level_ticks(ax, [varying.levels[at] for at in shown], vertical=True)
    else:
        ax.yaxis.set_major_formatter("{x:,.0f}")
    notes = [f"Lines: {percent(level)} intervals, given the fixed effects and variances." if half.any() else _NO_SPREAD]
    notes += [f"{len(shown)} of {count:,} groups, at even ranks from first to last."] if len(shown) < count else []
    marks.finish(ax, varying.title, scale, "" if named else "Rank of the group", *notes)


KINDS: Kinds = {
    "diagnostics": diagnostics,
    "groups": groups,
    **{name: draw for name, draw in residuals.KINDS.items() if name != "predicted"},
    **response.KINDS,
    **rootogram.KINDS,
}
