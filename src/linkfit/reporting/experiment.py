"""The sections that the summary of a response surface has beyond a linear fit's."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from linkfit.errors import LinkfitError
from linkfit.formula.syntax import Name, Place, spell
from linkfit.render import numbers
from linkfit.render.summary import frame_lines
from linkfit.surface import analysis, screening
from linkfit.surface.canonical import canonical
from linkfit.surface.conditions import combinations_of, hold, one_shape, shaping, spell_levels
from linkfit.surface.runs import is_block
from linkfit.surface.surface import Surface

Sections = dict[str, Sequence[str]]
NO_PEAK = (
    "A model without squares can have no peak. Use optimize() for the best settings, and steepest() for a path "
    "beyond them. To look for a peak, add axial runs and fit SO()."
)
_MOST_SHAPES_SHOWN = 6


def spelled_codings(surface: Surface) -> str:
    """The values that are coded -1 and +1. A mixture's components run from 0 instead."""
    limits = surface.explored.limits
    shares = np.asarray(limits.rows[limits.equal].any(axis=0) & surface.mixture)
    return ", ".join(
        f"{name} (0 at {(low + high) / 2:g}, 1 at {high:g})" if share else f"{name} ({low:g}, {high:g})"
        for (name, (low, high)), share in zip(surface.codings.items(), shares, strict=True)
        if name in surface.coded
    )


def anova_sections(table: pd.DataFrame) -> Sections:
    """The analysis of variance, and why it has no test of lack of fit if it has none."""
    lack, pure = table.loc["Lack of fit", "df"], table.loc["Pure error", "df"]
    if lack and pure:
        return {"Analysis of variance": frame_lines(table)}
    lines = frame_lines(table.drop(["Lack of fit", "Pure error"]))
    where = " within a block" * any(map(is_block, re.findall(r"\w+", " ".join(table.index))))
    reason = "the model has a coefficient for each distinct run" if pure else f"no run is replicated{where}"
    return {"Analysis of variance": [*lines, f"Lack of fit cannot be tested: {reason}."]}


def curvature_sections(surface: Surface) -> Sections:
    """The test for curvature, if the runs allow it and the model has no squares."""
    with suppress(LinkfitError):
        if not screening.has_squares(surface):
            return {"Curvature": repr(screening.curvature_test(surface)).splitlines()[1:]}
    return {}


def shape_sections(whole: Surface) -> Sections:
    """The stationary point or the way uphill, for each level of the variables that change them."""
    try:
        if whole.higher_order:
            return {"The surface": _higher_order(whole)}
        if only_twisted(whole):
            _require_any_estimable(whole)
            return {"The surface": [NO_PEAK]}
        cases = list(combinations_of(shaping(whole)))
        return dict(_shape(whole, levels) for levels in (cases if len(cases) <= _MOST_SHAPES_SHOWN else [{}]))
    except LinkfitError as error:
        return {"The surface": [str(error)]}


def only_twisted(surface: Surface) -> bool:
    """Whether interactions alone bend a surface, so that its stationary point is a saddle that tells nothing."""
    return surface.curved and not (surface.mixture or screening.has_squares(surface))


def _require_any_estimable(whole: Surface) -> None:
    cases = [hold(whole, levels)[0] for levels in combinations_of(shaping(whole))]
    if not any(each.estimable for each in cases):
        cases[0].require_estimable()


def _higher_order(whole: Surface) -> list[str]:
    _require_any_estimable(whole)
    see = ', and plot("contour") to see the shape' * (whole.plane[1].shape[1] > 1)
    return [f"It has terms of third or higher order. Use optimize() for the best settings{see}."]


def _shape(whole: Surface, levels: dict[str, object]) -> tuple[str, list[str]]:
    surface = one_shape(whole, levels, "canonical" if whole.curved else "steepest")
    where = f" at {spell_levels(levels)}" if levels else ""
    if surface.curved:
        return f"Canonical analysis{where}", repr(canonical(surface)).splitlines()
    coded = surface.series(analysis.direction(surface), "coded")
    steps = pd.DataFrame({"coded": coded, "natural": coded * [each.half for each in surface.codings.values()]})
    of = "" if surface.scale.sign > 0 else f" of {surface.scale.name}"
    return f"Steepest ascent{of}{where}, for each coded unit of distance", frame_lines(steps)


def screening_sections(surface: Surface) -> Sections:
    """The effects of a saturated two-level fit, the largest first, and the model to go on with."""
    table = screening.effects(surface, None)
    return {"Effects, by Lenth's method": _effect_lines(table), "Next": _next_steps(surface, table)}


def effect_sections(surface: Surface) -> Sections:
    """The effects of a model without squares, if its coefficients do not show them, as where text interacts."""
    with suppress(LinkfitError):
        if not (screening.has_squares(surface) or screening.contrasts(surface).are_coefficients):
            caution = "Judge a term by its effect here. Its coefficient above depends on the other terms."
            return {"Effects": [*_effect_lines(screening.effects(surface, None)), caution]}
    return {}


def _effect_lines(table: pd.DataFrame) -> list[str]:
    shown = table.iloc[(-table["effect"].abs()).argsort(kind="stable")]
    both = numbers.column([*shown["effect"], *shown["std_error"]])
    columns = [
        ["", *shown.index],
        ["Effect", *both[: len(shown)]],
        ["Std. Error", *both[len(shown) :]],
        ["p-value", *map(numbers.p_value, shown["p_value"])],
        ["", *map(numbers.stars, shown["p_value"])],
        ["Aliases" * bool(shown["aliases"].any()), *shown["aliases"]],
    ]
    lines = [line.rstrip() for line in numbers.grid(columns, left=(0, 4, 5))]
    return [*lines, *table.attrs["notes"]]


def _next_steps(surface: Surface, table: pd.DataFrame) -> list[str]:
    look = 'See them all with plot("half_normal") or plot("pareto").'
    if not (needed := screening.needed_terms(surface, table)):
        return [f"No effect stands out from the others at the 5% level. {look}"]
    formula = surface.estimate.design.encoder.formula
    written = {name: spell(Name(name, Place(name, 0, 0))) for each in needed for name in each}
    blocks = []
    for at, variable in enumerate(surface.estimate.design.encoder.variables):
        if variable.levels:
            written[variable.name] = spell(formula.variables[at])
            blocks += [written[variable.name]] * is_block(variable.name)
    terms = [*blocks, *(":".join(map(written.__getitem__, each)) for each in needed)]
    terms += (f"offset({spell(each)})" for each in formula.offsets)
    call = f"fit.update({json.dumps('. ~ ' + ' + '.join(terms), ensure_ascii=False)})"
    return [f"Keep the effects that stand out at the 5% level, and those within them. {look}", f"  {call}"]
