"""The next steps that a summary or a check gives as Python, as what to run from a shell."""

import ast
import re
import shlex
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from linkfit.cli.messages import respelled
from linkfit.errors import LinkfitError, collecting
from linkfit.fitting.choice import PART_ARGUMENTS
from linkfit.formula.terms import MEAN
from linkfit.models.linear import LinearFit
from linkfit.render.results import ResultTable
from linkfit.render.summary import Summary

if TYPE_CHECKING:
    from linkfit.diagnostics.finding import Findings

_OPTIONS = ("family", "link", "firth", "cluster", *PART_ARGUMENTS)
_UPDATE = re.compile(r'fit\.update\(".*"\)$')


def summary_of(fit: Any) -> Summary:
    """A fit's summary, with the advice in its sections and notes."""

    def spelled(part: Any) -> Any:
        return with_rerun(fit, respelled(part)) if isinstance(part, str) else part

    summary: Summary = fit.summary()
    sections = {name: [*map(spelled, parts)] for name, parts in summary.sections.items()}
    return replace(summary, sections=sections, notes=[*map(respelled, summary.notes)])


def table_of(fit: Any) -> ResultTable:
    """A fit's table, of ratios where its link gives them, with the advice in its notes."""
    table: ResultTable = fit.table(exponentiate=fit._subject().ratio is not None)
    return replace(table, _sheet=replace(table._sheet, notes=tuple(map(respelled, table.notes))))


def with_rerun(fit: Any, text: str) -> str:
    """A text with any update at its end as the formula to run with."""
    return _UPDATE.sub(lambda step: _rerun(fit, step[0]), text)


def findings_of(fit: Any) -> "Findings":
    """What a fit's checks find, with the step that mends each."""
    findings: Findings = fit.check()
    found = (
        replace(each, message=respelled(each.message), step=each.step and _rerun(fit, each.step)) for each in findings
    )
    return replace(findings, found=tuple(found))


def _rerun(fit: Any, step: str) -> str:
    """The formula and the options that do what a step does. One that the command cannot do stays as Python."""
    if not step.startswith("fit."):
        return respelled(step)
    if "with_dispersion()" in step and fit.family.name in ("poisson", "binomial"):
        step = step.replace("with_dispersion()", f'update(family="quasi{fit.family.name}")')
    options: dict[str, object] = {}
    changed = fit
    has_formula = False
    try:
        with collecting():
            for method, arguments, keywords in _calls(ast.parse(step, mode="eval").body):
                changed = getattr(changed, method)(*arguments, **keywords)
                options |= keywords
                has_formula |= method == "update" and bool(arguments)
    except (ValueError, SyntaxError, LinkfitError):
        return step
    if (sandwich := changed._estimate.spec.sandwich) and sandwich != fit._estimate.spec.sandwich:
        options["robust"] = sandwich.kind
    words = []
    if has_formula:
        formula, parts = _in_parts(changed)
        words.append(formula)
        options |= parts
    for name, value in options.items():
        words += [f"--{name}"] if value is True else [f"--{name}", str(value)]
    is_glm = isinstance(fit, LinearFit) and not isinstance(changed, LinearFit)
    return f"run {'linkfit glm' if is_glm else 'it again'} with {shlex.join(words)}"


def _in_parts(fit: Any) -> tuple[str, dict[str, str]]:
    """The formula of a fit's mean, and an option for each other part, as a formula may not repeat those."""
    formula = fit._estimate.design.encoder.formula
    if not formula.parts:
        return fit.formula, {}
    options = {"zero": fit._estimate.likelihood.zeros, "dispersion": "dispersion"}
    return str(formula.part(MEAN)), {options[name]: f"~ {formula.part(name).right}" for name, _ in formula.parts[1:]}


def _calls(node: ast.expr) -> list[tuple[str, list[Any], dict[str, Any]]]:
    """The methods that are called on `fit` in turn, and their arguments. Anything else is a ValueError."""
    match node:
        case ast.Name("fit"):
            return []
        case ast.Call(ast.Attribute(inner, "update" | "robust" as method), arguments, keywords) if all(
            each.arg in _OPTIONS for each in keywords
        ):
            named = {str(each.arg): ast.literal_eval(each.value) for each in keywords}
            return [*_calls(inner), (method, [*map(ast.literal_eval, arguments)], named)]
    raise ValueError(ast.unparse(node))
