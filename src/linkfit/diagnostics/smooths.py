"""Checks of a fit with smooths: whether a curve wants more knots, and whether counts vary too much."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linkfit.diagnostics import spread
from linkfit.diagnostics.finding import Finding, Findings, spell_p
from linkfit.diagnostics.verdict import LEVEL, Remedy, update
from linkfit.errors import collecting
from linkfit.fitting.estimate import Estimate
from linkfit.formula.evaluate import constant_arguments
from linkfit.formula.syntax import Call, Constant, title
from linkfit.formula.terms import is_smooth
from linkfit.inference import goodness
from linkfit.inference.result import scaled_test

KNOTS = "too few knots"
_OTHERS = ("interactions", "unequal variance", "outliers")
# A smaller gain changes no picture, however many rows make it certain.
_LEAST_GAIN = 0.002


def check(estimate: Estimate) -> Findings:
    """The findings, of which too few knots comes first, as it would also pass for overdispersion."""
    estimate.require_rows()
    with collecting(), np.errstate(all="ignore"):
        found = list(_knots(estimate))
        spread_matters = not found and "dispersion" in spread.relevant(estimate)
        found += _dispersion(estimate) if spread_matters else ()
    skipped = dict.fromkeys(_OTHERS, "a fit with smooths has no test of them, so look at plot()")
    return Findings(tuple(found), (KNOTS, *["dispersion"] * spread_matters), skipped=skipped)


def _knots(estimate: Estimate) -> Iterator[Finding]:
    encoder = estimate.design.encoder
    for at, variable in enumerate(encoder.variables):
        if not is_smooth(variable.expression) or not (remedy := _with_more_knots(estimate, at, variable.expression)):
            continue
        richer = remedy.estimate
        assert richer
        gain = estimate.solution.deviance - richer.solution.deviance
        scale = richer.likelihood.dispersion and max(richer.pearson_dispersion, 1.0)
        # All the new columns count, which makes the test cautious.
        test = scaled_test(
            "", gain / (scale or richer.dispersion), richer.design.encoder.width - encoder.width, richer.df_dispersion
        )
        if test.p_value < LEVEL and gain > _LEAST_GAIN * (estimate.null_deviance - richer.solution.deviance):
            name = title(encoder.formula.variables[at])
            message = (
                f"{name} has too few knots to follow the data: with more it fits better ({spell_p(test.p_value)})."
            )
            yield Finding(KNOTS, message, f"fit.{remedy.call}")


def _with_more_knots(estimate: Estimate, at: int, frozen: Call) -> Remedy | None:
    """The largest of a few larger bases that the data allow."""
    formula = estimate.design.encoder.formula
    written = formula.variables[at]
    assert isinstance(written, Call)
    k = constant_arguments(frozen)["k"]
    columns = written.arguments[: len(k)]
    kept = {key: value for key, value in written.keywords if key != "k"}
    for multiple in (3, 2, 1.3) if len(k) == 1 else (2, 1.4):
        more = np.ceil(k * multiple).tolist()
        keywords = ("k", Constant(more[0] if len(set(more)) == 1 else tuple(more), written.place)), *kept.items()
        variables = (
            *formula.variables[:at],
            replace(written, arguments=columns, keywords=keywords),
            *formula.variables[at + 1 :],
        )
        remedy = update(estimate, str(replace(formula, variables=variables)))
        if remedy.estimate and remedy.estimate.design.encoder.width > estimate.design.encoder.width:
            return remedy
    return None


def _dispersion(estimate: Estimate) -> Iterator[Finding]:
    test = goodness.dispersion_test(estimate)
    if test.statistic > 0 and test.estimate > 1.05 and test.p_value < LEVEL:
        family = "negbin" if estimate.family.response == "count" else "quasibinomial"
        message = (
            f"Overdispersion: the counts vary more than the {estimate.family.name} family allows (dispersion "
            f"{test.estimate:.3g}, {spell_p(test.p_value)}), so the curves are too rough and their bands too narrow."
        )
        yield Finding("dispersion", message, f'fit.update(family="{family}")')
