"""The check for curvature, and the curves that mend it."""

from dataclasses import replace

import numpy as np

from linkfit.diagnostics import probes
from linkfit.diagnostics.interactions import missing_term
from linkfit.diagnostics.scales import other_scale
from linkfit.diagnostics.symptoms import bends, evidence, fits_badly, improvement, is_straight, level_of
from linkfit.diagnostics.verdict import (
    LEVEL,
    USUAL_LEVEL,
    Irrelevant,
    Remedy,
    Skipped,
    Verdict,
    affordable,
    columns_read,
    has_room,
    spelled,
    update,
)
from linkfit.errors import LinkfitError, listing
from linkfit.fitting.estimate import Estimate
from linkfit.formula.parser import parse_expression
from linkfit.formula.syntax import names_in, spell
from linkfit.inference.study import Study

FEW_VALUES = 4
"""With no more values than these, a curve is a factor."""


def curvature(estimate: Estimate, study: Study) -> Verdict:
    """Whether the residuals bend with a predictor, or with the fitted values."""
    if study.outcome == "table":
        raise Irrelevant
    names, p_values = bends(estimate)
    if not names:
        raise Irrelevant
    least = float(p_values.min())
    if least >= USUAL_LEVEL and _has_corners_alone(estimate, study):
        raise Skipped("no factor has over two settings, so add centre runs")
    level = level_of(study) if fits_badly(estimate) else LEVEL
    bent = [name for at in np.argsort(p_values) if p_values[at] < level and (name := names[at])]
    if not least < level:
        return Verdict(least)
    if _is_interaction(estimate, study, least if bent else 1.0):
        return Verdict()
    curves = _curves(estimate, study, bent) if bent else None
    curved = curves.estimate if curves else None
    if curves and curved and len(bent) > 1 and _is_centre_alone(estimate, curved):
        return _needs_axial_runs(estimate, study, least, curves)
    enough = curved and len(bent) == 1 and is_straight(curved)
    curvable = curves is not None and curves.sound(estimate)
    # A link with a boundary can predict impossible means and takes no part for zeros, so it is the last resort.
    if not (enough or study.factors) and (scale := other_scale(estimate, study, bounded=not curvable)):
        message = (
            f"Curvature: the residuals bend ({evidence(estimate, least)}), and on another scale they do not. "
            "The coefficients will then describe that scale."
        )
        return Verdict(least, message, scale)
    if not bent:
        # Only the fitted values show it, and the later checks look for the cause.
        return Verdict(least)
    message = bend_message(bent, evidence(estimate, least))
    if curvable:
        return Verdict(least, message, curves)
    return Verdict(least, f"{message} The rows cannot estimate a curve. See plot('residuals').")


def _has_corners_alone(estimate: Estimate, study: Study) -> bool:
    """Whether each factor of a surface has two settings, between which no bend can show."""
    trend = probes.trends(estimate)
    factors = [name for name in study.factors if name in trend.names]
    return bool(factors) and all(trend.few_values(estimate, factors, 2))


def bend_message(bent: list[str], grounds: str) -> str:
    """Say which effects bend."""
    effects = f"effect of {bent[0]} is not a straight line" if len(bent) == 1 else f"effects of {listing(bent)} bend"
    return f"Curvature: the {effects} ({grounds})."


def _is_interaction(estimate: Estimate, study: Study, p_value: float) -> bool:
    """Whether a missing interaction has stronger evidence than a curve, and leaves none."""
    try:
        rival = missing_term(estimate, study)
    except (LinkfitError, Irrelevant):
        return False
    crossed = rival.remedy.estimate if rival.remedy else None
    return crossed is not None and rival.p_value <= p_value and is_straight(crossed)


def _curves(estimate: Estimate, study: Study, bent: list[str]) -> Remedy:
    """Give some predictors a curve each: squares on a surface, and otherwise the simplest that the rows allow."""
    if study.factors and (squared := [name for name in study.factors if name in bent]):
        return update(estimate, f". ~ . + PQ({spelled(squared)})")
    values = probes.trends(estimate).few_values(estimate, bent, FEW_VALUES)

    def curved(curve: str) -> Remedy:
        forms = {name: "factor({})" if few else curve for name, few in zip(bent, values, strict=True)}
        return update(estimate, with_curves(estimate, forms))

    spline = curved("ns({}, df = 3)")
    if all(values) or not affordable(estimate, 4 * len(bent)):
        return spline
    remedy = curved("poly({}, 2)")
    if spline.sound(estimate) and not _suffices(remedy, spline, estimate, USUAL_LEVEL):
        remedy = spline
    # Each has the knots of the one before. One that adds nothing may still lead to one that does.
    for df in (6, 12):
        richer = curved(f"ns({{}}, df = {df})")
        if not (richer.estimate and richer.sound(estimate) and has_room(richer.estimate)):
            break
        if not _suffices(remedy, richer, estimate, LEVEL):
            remedy = richer
    return remedy


def _suffices(simple: Remedy, richer: Remedy, estimate: Estimate, level: float) -> bool:
    """Whether a curve adds something to a fit, and a richer one adds no more."""
    if not (simple.estimate and richer.estimate and simple.sound(estimate)):
        return False
    adds = simple.estimate.solution.rank > estimate.solution.rank
    return adds and not improvement(simple.estimate, richer.estimate) < level


def with_curves(estimate: Estimate, forms: dict[str, str]) -> str:
    """The formula with some variables wrapped in functions. Those that share a column give way to one curve in it."""
    encoder, formula = estimate.design.encoder, estimate.design.encoder.formula
    variables = list(formula.variables)
    dropped = set[int]()
    for at, variable in enumerate(encoder.variables):
        if variable.name in forms and at not in dropped:
            reads = columns_read(formula.variables[at])
            kin = {
                other for other, node in enumerate(formula.variables) if columns_read(node) == reads and len(reads) == 1
            }
            flexible = len(kin) > 1 or len(variable.columns) > 1
            inner = names_in(formula.variables[at])[0] if flexible else formula.variables[at]
            form = forms[variable.name].replace("df = 3", "df = 5") if flexible else forms[variable.name]
            variables[at] = parse_expression(form.replace("{}", spell(inner)))
            dropped |= kin - {at}
    terms = tuple(term for term in formula.terms if dropped.isdisjoint(term))
    return str(replace(formula, variables=tuple(variables), terms=terms))


def _is_centre_alone(estimate: Estimate, curved: Estimate) -> bool:
    """Whether curves in several predictors add just one coefficient, as only centre runs lie between two levels."""
    return curved.solution.rank == estimate.solution.rank + 1


def _needs_axial_runs(estimate: Estimate, study: Study, p_value: float, curves: Remedy) -> Verdict:
    message = (
        f"Curvature: the centre runs differ from the plane through the corners ({evidence(estimate, p_value)}), but "
        "these runs cannot tell which factor bends. Add axial runs, and then fit a second-order model."
    )
    if not study.factors:
        return Verdict(p_value, message, curves, "")
    if f"{study.factors[0]}_coded" in estimate.data.request.source.names:
        return Verdict(p_value, message, curves, "lk.doe.augment(data)")
    corners = {name: estimate.ranges[name] for name in study.factors}
    coded = {name: (low, high) for name, low, high in estimate.design.arguments.coding} == corners
    step = f"lk.doe.ccd({'fit.coding' if coded else corners})"
    return Verdict(p_value, f"{message} They are the second block of this design.", curves, step)
