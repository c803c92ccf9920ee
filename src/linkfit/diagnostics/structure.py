"""The check for a lack of fit that no single curve or interaction accounts for."""

from collections.abc import Iterator

from linkfit.diagnostics import spread
from linkfit.diagnostics.curves import with_curves
from linkfit.diagnostics.finding import spell_p
from linkfit.diagnostics.symptoms import bends_with_the_fit, fit_p_value, fits_badly, improvement, level_of
from linkfit.diagnostics.verdict import (
    LEVEL,
    Remedy,
    Skipped,
    Verdict,
    affordable,
    columns_read,
    has_room,
    spelled,
    update,
)
from linkfit.fitting.estimate import Estimate
from linkfit.formula.syntax import Call, Node, spell
from linkfit.inference.study import Study

_MOST_CROSSED = 5


def lack_of_fit(estimate: Estimate, study: Study) -> Verdict:
    """Whether the means are still missed, once the single curves and interactions that could be named are in."""
    along_fit = bends_with_the_fit(estimate)
    if along_fit < LEVEL and not fits_badly(estimate):
        p_value = along_fit
        symptom = "the residuals bend with the fitted values"
    elif (p_value := fit_p_value(estimate)) < level_of(study):
        symptom = "the means differ from the model's by more than chance"
    else:
        return Verdict(p_value)
    message = f"Lack of fit: {symptom} ({spell_p(p_value)})."
    if study.outcome == "table":
        return Verdict(p_value, f"{message} More terms are missing.", _higher_order(estimate))
    advice, remedy = _mend(estimate, study)
    mended = (remedy and remedy.estimate) or estimate
    if along_fit >= LEVEL and spread.has_unequal_variance(estimate) and spread.has_unequal_variance(mended):
        raise Skipped("unequal variance would distort its test")
    return Verdict(p_value, f"{message} {advice}", remedy)


def _higher_order(estimate: Estimate) -> Remedy | None:
    """All the associations of a table up to the lowest order that fits it. The highest always does."""
    variables = estimate.design.encoder.formula.variables
    for order in range(2, len(variables) + 1):
        crossed = f"({' + '.join(map(spell, variables))})^{order}"
        remedy = update(estimate, f". ~ . + {crossed}")
        if remedy.estimate is None or not affordable(remedy.estimate, 10):
            break
        if not fits_badly(remedy.estimate):
            return remedy
    return None


def _mend(estimate: Estimate, study: Study) -> tuple[str, Remedy | None]:
    """The first of some other models that ends a lack of fit, and a sentence on it."""
    options = list(_second_order(estimate, study) if study.factors else _richer_models(estimate))
    if affordable(estimate, len(options)):
        for advice, remedy in options:
            if remedy.estimate and remedy.sound(estimate) and _is_better(remedy.estimate, estimate, study):
                return advice, remedy
    if study.factors and estimate.linear:
        return "The response may need another scale, or the model another term. See box_cox().", None
    return "No term that was tried ends it, so a variable may be missing. See plot('residuals').", None


def _second_order(estimate: Estimate, study: Study) -> Iterator[tuple[str, Remedy]]:
    variables = estimate.design.encoder.formula.variables
    present = {node.function for node in variables if isinstance(node, Call)}
    wanted = ["TWI"] * (len(study.factors) > 1) + ["PQ"]
    if missing := [f"{group}({spelled(study.factors)})" for group in wanted if group not in present]:
        yield "A second-order model follows them.", update(estimate, f". ~ . + {' + '.join(missing)}")


def _richer_models(estimate: Estimate) -> Iterator[tuple[str, Remedy]]:
    """A more flexible curve in each predictor, and then all interactions up to some order."""
    encoder = estimate.design.encoder
    pairs = zip(encoder.variables, encoder.formula.variables, strict=True)
    numeric = [variable.name for variable, node in pairs if not variable.levels and _can_bend(estimate, node)]
    for df in (4, 8, 16):
        for name in numeric:
            curved = with_curves(estimate, {name: f"ns({{}}, df = {df})"})
            yield "A more flexible curve follows them.", update(estimate, curved)
    if len(encoder.variables) == len(encoder.inputs) <= _MOST_CROSSED:
        for order in range(2, len(encoder.variables) + 1):
            yield "Several interactions together follow them.", update(estimate, f". ~ .^{order}")


def _can_bend(estimate: Estimate, node: Node) -> bool:
    """Whether an expression reads one column, which has over two values."""
    name, *others = columns_read(node)
    return not others and len(estimate.inputs[name].spread) > 2


def _is_better(richer: Estimate, estimate: Estimate, study: Study) -> bool:
    """Whether a model ends the lack of fit, and not merely by using up the degrees of freedom of its test."""
    # A design is made for its second-order model, with few runs to spare.
    if not (richer.df_residual if study.factors else has_room(richer)):
        return False
    needed = improvement(estimate, richer) < level_of(study)
    return needed and not fits_badly(richer) and bends_with_the_fit(richer) >= LEVEL
