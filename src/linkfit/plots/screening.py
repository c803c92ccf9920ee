"""Pictures of a two-level experiment: its effects against noise, and its interactions."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from linkfit.arrays import Floats, Mask
from linkfit.data.columns import label
from linkfit.errors import LinkfitError, check_choice
from linkfit.inference.distributions import criticals
from linkfit.inference.effects import term_inputs
from linkfit.inference.forms import margins
from linkfit.plots import marks, style
from linkfit.plots.cases import Cases, Kinds
from linkfit.plots.labels import name_points
from linkfit.render.rounding import percent
from linkfit.reporting.terms import CROSS
from linkfit.surface import screening
from linkfit.surface.conditions import At, choices, conditions, hold, spell_levels
from linkfit.surface.surface import Surface

_MOST_NAMED = 12
_MOST_BARS = 30
_MOST_PAIRS = 6
_MOST_LINES = 8


class _Ranked(NamedTuple):
    """Effects from the largest down, each scaled to the precision of the best known one.

    The `spare` ones are the sizes of those that the model leaves out.
    """

    names: list[str]
    values: Floats
    error: float
    margins: Floats
    notes: list[str]
    spare: Floats

    @property
    def significant(self) -> Mask:
        """Those beyond their margin of error."""
        return np.abs(self.values) > self.margins

    @classmethod
    def of(cls, cases: Cases, method: str | None, level: float) -> "_Ranked":
        """Those of a fit."""
        surface = Surface(cases.estimate, {})
        table = screening.effects(surface, method)
        errors = table["std_error"].to_numpy()
        spreads = errors if errors.min() > 0 else screening.contrasts(surface).spreads
        values = table["effect"].to_numpy() * spreads.min() / spreads
        order = np.argsort(-np.abs(values), kind="stable")
        margin = criticals(level, np.array(table.attrs["df"])) * errors.min()
        source = "Lenth's method" if table.attrs["method"] == screening.LENTH else "the residuals"
        notes = [f"Errors by {source}." if errors.min() > 0 else "There is no estimate of the error."]
        notes += ["Effects are scaled to equal errors."] * bool(np.ptp(spreads) > 0.01 * spreads.min())
        highs = screening.contrasts(surface).highs
        notes += [f"High: {spell_levels(highs)}."] * bool(highs)
        notes += ["* has aliases: see effects()."] * bool(table["aliases"].any())
        names = [cases.naming.reworded(name) + "*" * bool(held) for name, held in table["aliases"].items()]  # type: ignore[arg-type]
        spare = screening.contrasts(surface).spare * screening.contrasts(surface).spreads.min()
        return cls([names[at] for at in order], values[order], float(errors.min()), margin[order], notes, spare)


def _by_sign(values: Floats) -> list[tuple[Mask, str, str]]:
    signs = [(values >= 0, style.BLUE, "Positive"), (values < 0, style.RED, "Negative")]
    return [each for each in signs if each[0].any()]


def _size_label(cases: Cases) -> str:
    return style.literal(f"Size of the effect on {cases.naming.of(cases.estimate.design.response.name)}", 60)


def half_normal(cases: Cases, ax: object, *, method: str | None = None, level: float = 0.95) -> Figure:
    """Daniel's plot, in which the effects that are noise lie on a line through the origin."""
    ranked, panel = _Ranked.of(cases, method, level), style.axes(ax)
    sizes = np.abs(ranked.values)
    places = np.argsort(np.argsort(-np.append(sizes, ranked.spare), kind="stable"))
    every = ndtri(1 - (places + 0.5) / len(places) / 2)
    quantiles, rest = np.split(every, [len(sizes)])
    if len(rest):
        panel.scatter(ranked.spare, rest, 18, style.GREY, marker="x", label="Not in the model", gid="spare")
    for (own, colour, name), marker in zip(_by_sign(ranked.values), "os", strict=False):
        panel.scatter(sizes[own], quantiles[own], 26, colour, marker=marker, zorder=3, label=name, gid="effects")
    if ranked.error > 0:
        top = 1.1 * every.max()
        panel.plot([0, top * ranked.error], [0, top], color=style.GREY, linewidth=0.9, gid="guide")
    panel.legend(loc="lower right", fontsize=style.SMALL, edgecolor="none")
    named = np.flatnonzero(ranked.significant)[:_MOST_NAMED].tolist()
    what = f"Named: significant at {percent(1 - level)}." if named else "None is significant. The largest is named."
    panel.margins(0.08)
    name_points(panel, sizes, quantiles, {at: ranked.names[at] for at in named or [0]})
    notes = ["Effects that are noise lie near the line.", what] if ranked.error > 0 else []
    return marks.finish(panel, "Half-normal plot", _size_label(cases), "Half-normal quantile", *notes, *ranked.notes)


def pareto(cases: Cases, ax: object, *, method: str | None = None, level: float = 0.95) -> Figure:
    """The effects in order of size, with the margin of error."""
    ranked = _Ranked.of(cases, method, level)
    values = ranked.values[:_MOST_BARS]
    places = np.arange(len(values))[::-1]
    panel = style.axes(ax, size=(6.4, max(3.2, 1.6 + 0.2 * len(values))))
    for own, colour, name in _by_sign(values):
        panel.barh(places[own], np.abs(values[own]), 0.7, color=colour, label=name, gid="effects")
    marks.level_ticks(panel, ranked.names[: len(values)][::-1], vertical=True)
    panel.legend(loc="lower right", fontsize=style.SMALL, edgecolor="none")
    notes = [f"The largest {len(values)} of {len(ranked.values):,}."] * (len(values) < len(ranked.values))
    if ranked.error > 0:
        marks.guides(panel, x=[ranked.margins.max()])
        notes.append(f"Beyond the line, an effect by itself is significant at {percent(1 - level)}.")
    return marks.finish(panel, "Pareto plot", _size_label(cases), "", *notes, *ranked.notes)


def interaction(
    cases: Cases, ax: object, *, x: str | None = None, y: str | None = None, at: At = None, level: float = 0.95
) -> Figure:
    """The fitted response at the low and high settings of one factor, with a line for each setting of another."""
    surface, fixed = hold(Surface(cases.estimate, {}), at)
    table = screening.effects(surface, None)
    names = [*surface.factors, *choices(surface)]
    for name in filter(None, (x, y)):
        check_choice("factor", name, names)
    factors = screening.contrasts(surface).factors
    ranked = [factors[place] for place in np.argsort(-table["effect"].abs().to_numpy(), kind="stable")]
    modelled = [each for each in ranked if len(each) == 2 and set(each) <= set(names)]
    if x and y and x != y:
        pairs = [(x, y)]
    else:
        own = [each for each in modelled if {x, y} - {None} <= set(each)]
        pairs = [(other, one) if other == x or one == y else (one, other) for one, other in own][:_MOST_PAIRS]
    if not pairs:
        raise LinkfitError("The model has no such interaction. Add one with update, or name two factors by x= and y=.")
    panels = style.panels(len(pairs), ax)
    for panel, pair in zip(panels, pairs, strict=True):
        _draw_pair(panel, cases, surface, fixed, pair, level)
    low, high = np.array([each.get_ylim() for each in panels]).T
    for panel in panels:
        panel.set_ylim(low.min(), high.max())
    return style.figure_of(panels[0])


def _settings(surface: Surface, name: str) -> list[object]:
    """A categorical variable's levels with any high one last, or a factor's low and high in natural units."""
    if name not in surface.codings:
        high = screening.contrasts(surface).highs.get(name)
        return sorted(choices(surface)[name][:_MOST_LINES], key=lambda level: label(level) == high)
    least, most = surface.estimate.ranges[name]
    coding = surface.codings[name]
    return list(coding) if name in surface.coded or least <= -1 < 1 <= most <= 3 else [least, most]


def _draw_pair(
    ax: Axes, cases: Cases, surface: Surface, fixed: dict[str, float], pair: tuple[str, str], level: float
) -> None:
    naming, scale = cases.naming, surface.scale
    across, lines = (_settings(surface, name) for name in pair)
    for number, line in enumerate(lines):
        values = []
        for setting in across:
            held, moved = hold(surface, dict(zip(pair, (setting, line), strict=True)))
            point = pd.Series({**dict(zip(surface.factors, surface.middle, strict=True)), **fixed, **moved})
            forms = held.forms(point.to_numpy()[None])
            values.append(forms.values + np.array([0, -1, 1]) * np.nan_to_num(margins(cases.estimate, forms, level)))
        middle, *ends = scale.back(np.array(values).T)
        places = np.arange(len(across)) + 0.04 * (number - (len(lines) - 1) / 2)
        name = style.literal(naming.level(pair[1], line, label(line)))
        ax.plot(places, middle, marker="o", label=name, gid="means", **style.series(number))
        ax.vlines(places, *ends, color=style.series(number)["color"], linewidth=1, gid="band")
    marks.level_ticks(ax, [naming.level(pair[0], each, label(each)) for each in across])
    style.legend(ax, style.literal(naming.of(pair[1])))
    notes = [f"Bars: {percent(level)} intervals."] * bool(cases.estimate.df_residual)
    notes += ["Other factors are midway."] * bool(set(surface.factors) - {*pair, *fixed})
    notes += [
        f"{name} = {surface.codings[name].decode(np.array(value)):.6g}."
        for name, value in fixed.items()
        if name not in pair
    ]
    notes += [f"{naming.reworded(each)}." for each in map(_capitalized, conditions(surface, pair))]
    if not any(set(pair) <= set(names) for names in term_inputs(cases.estimate)):
        notes.append("The model lacks this interaction, so the lines cannot show one.")
    title = style.literal(CROSS.join(map(naming.of, pair)))
    marks.finish(ax, title, style.literal(naming.of(pair[0])), style.literal(f"Fitted {naming.of(scale.name)}"), *notes)


def _capitalized(phrase: str) -> str:
    return phrase.replace("averaged over", "Averaged over", 1)


KINDS: Kinds = {"half_normal": half_normal, "pareto": pareto, "interaction": interaction}
