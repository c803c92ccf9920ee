"""One exposure's effect within subgroups."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
from matplotlib.figure import Figure

from linkfit.effects.subgroups import OVERALL, subgroups
from linkfit.effects.variables import takes_only
from linkfit.inference.effects import Names
from linkfit.plots import style
from linkfit.plots.cases import Cases, Kinds
from linkfit.plots.ladder import Rung, draw_ladder
from linkfit.plots.scales import effect_scale
from linkfit.render.rounding import p_value, percent
from linkfit.reporting.counts import spell_count
from linkfit.reporting.effect_table import comparison_label
from linkfit.reporting.intervals import IntervalEstimate
from linkfit.reporting.naming import Naming
from linkfit.reporting.ordering import shown_order

_COUNTS = {"n": "N", "events": "Events"}
_ANSWERS = {"False": "No", "True": "Yes"}
_TEST = "P for interaction"


def of_subgroups(
    cases: Cases,
    ax: object,
    *,
    x: str | None = None,
    by: Names = None,
    per: float = 1,
    exponentiate: bool | None = None,
    level: float = 0.95,
) -> Figure:
    """The result of `subgroups`, as ratios where the link gives them."""
    estimate, naming = cases.estimate, cases.naming
    scale = effect_scale(estimate, exponentiate)
    result = subgroups(estimate, x, by, per, False, level)
    exposure = result.attrs["exposure"]
    title = f"Effect of {style.literal(naming.of(exposure))} by subgroup"
    indicator = per == 1 and "contrast" not in result.index.names and takes_only(estimate, exposure, (0, 1))
    sections = {"": result}
    if "contrast" in result.index.names:
        texts = result.index.get_level_values("contrast")
        found = texts.unique()[shown_order(texts.unique())]
        sections = {comparison_label(naming, exposure, text): result[texts == text] for text in found}
    elif indicator:
        sections = {f"{naming.level(exposure, 1)} vs {naming.level(exposure, 0)}": result}
    rungs = []
    for heading, rows in sections.items():
        if len(sections) > 1:
            rungs.append(Rung(f"{naming.of(exposure)}: {heading}", bold=True))
        elif heading:
            title = f"{style.literal(naming.of(exposure))}: {style.literal(heading, 60)}, by subgroup"
        rungs += (replace(rung, bold=rung.bold and len(sections) == 1) for rung in _rungs(naming, rows, level))
    # The frame's notes are of the link scale, and of a number.
    replaced = ["on the scale of"] * scale.ratio + ["an increase of"] * indicator
    notes = [
        f"Lines: {percent(level)} {'t' if estimate.linear and not estimate.spec.sandwich else 'Wald'} intervals.",
        f"Event: {cases.event}." if cases.event else f"Response: {naming.of(estimate.design.response.name)}.",
        "Counts and tests are of all the comparisons together." if len(sections) > 1 else "",
        *(naming.reworded(note) for note in result.attrs["notes"] if not any(words in note for words in replaced)),
    ]
    counts = [heading for name, heading in _COUNTS.items() if name in result]
    return draw_ladder(ax, rungs, scale, level, title, notes, before=counts, after=[_TEST])


def _rungs(naming: Naming, result: pd.DataFrame, level: float) -> Iterator[Rung]:
    """The overall effect, and then each variable's subgroups under its name and its test."""
    for key, rows in result.groupby(level="variable", sort=False):
        name = str(key)
        levels = rows.index.get_level_values("level")
        if name != OVERALL:
            test = p_value(rows["interaction_p"].iloc[0], 1 - level) or "undefined"
            yield Rung(naming.band(name), bold=True, cells={_TEST: test})
        for at in shown_order(levels):
            row = rows.iloc[at]
            found = IntervalEstimate(row["estimate"], row["lower"], row["upper"])
            cells = {text: spell_count(row[each]) for each, text in _COUNTS.items() if each in row}
            if name == OVERALL:
                yield Rung("Overall", found, bold=True, overall=True, cells=cells)
            else:
                text = naming.level(name, levels[at], _ANSWERS.get(str(levels[at])))
                yield Rung(text, found, indented=True, cells=cells)


KINDS: Kinds = {"subgroups": of_subgroups}
