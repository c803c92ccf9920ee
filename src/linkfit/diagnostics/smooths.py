"""Checks of a fit with smooths: whether a curve wants more knots, and whether counts vary too much."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linkfit.diagnostics import mixed, spread
from linkfit.diagnostics.finding import Finding, Findings, spell_p
from linkfit.diagnostics.verdict import LEVEL, Remedy, update
from linkfit.errors import collecting
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.mixed.estimate import MixedEstimate
from linkfit.formula.evaluate import constant_arguments
from linkfit.formula.syntax import Call, Constant, title
from linkfit.formula.terms import is_smooth
from linkfit.inference import goodness
from linkfit.inference.nested import fall_in_deviance
from linkfit.inference.result import scaled_test

KNOTS = "too few knots"
_OTHERS = ("interactions", "unequal variance", "outliers")
# A smaller gain changes no picture, however many rows make it certain.
_LEAST_GAIN = 0.002


def check(estimate: Estimate) -> Findings:
    """The findings, of which too few knots comes first, as it would also pass for overdispersion."""
    knots = _check_knots(estimate)
    skipped = {**knots.skipped, **dict.fromkeys(_OTHERS, "a fit with smooths has no test of them, so look at plot()")}
    if knots or "dispersion" not in spread.relevant(estimate):
        return replace(knots, skipped=skipped)
    with collecting(), np.errstate(all="ignore"):
        return Findings(tuple(_dispersion(estimate)), (*knots.looked, "dispersion"), skipped=skipped)


def check_mixed(estimate: MixedEstimate) -> Findings:
    """The same beside random effects, whose own checks too few knots would distort."""
    knots = _check_knots(estimate)
    if knots:
        return replace(knots, skipped={**knots.skipped, "the random effects": "too few knots would distort them"})
    rest = mixed.check(estimate)
    return replace(rest, looked=(*knots.looked, *rest.looked), skipped={**knots.skipped, **rest.skipped})


def _check_knots(estimate: Estimate) -> Findings:
    estimate.require_rows()
    formula = estimate.design.encoder.formula
    with collecting(), np.errstate(all="ignore"):
        # Restricted likelihoods do not compare across bases.
        judged = estimate.mixed.by_likelihood if estimate.mixed else estimate
        remedies = {
            title(formula.variables[at]): _with_more_knots(judged, at, variable.expression)
            for at, variable in enumerate(estimate.design.encoder.variables)
            if is_smooth(variable.expression)
        }
        found = [each for name, remedy in remedies.items() if remedy for each in _knots(judged, name, remedy)]
    skipped = {
        f"{KNOTS} in {name}": "no larger basis could be fitted" for name, remedy in remedies.items() if not remedy
    }
    return Findings(tuple(found), (KNOTS,) * any(remedies.values()), skipped=skipped)


def _knots(estimate: Estimate, name: str, remedy: Remedy) -> Iterator[Finding]:
    richer = remedy.estimate
    assert richer
    known = richer.likelihood.dispersion is not None
    scale = max(richer.pearson_dispersion, 1.0) if known else 1.0 if richer.mixed else richer.dispersion
    # With a shape of its own, each fit's deviance has its own scale, so the gain is then that of the likelihood.
    gain = fall_in_deviance(estimate, richer) / (1.0 if richer.likelihood.shape_estimated else scale)
    # All the new columns count, which makes the test cautious.
    test = scaled_test("", gain, richer.design.encoder.width - estimate.design.encoder.width, richer.df_dispersion)
    if test.p_value < LEVEL and gain * scale > _LEAST_GAIN * (richer.null_deviance - richer.solution.deviance):
        message = f"{name} has too few knots to follow the data: with more it fits better ({spell_p(test.p_value)})."
        yield Finding(KNOTS, message, f"fit.{remedy.call}")


def _with_more_knots(estimate: Estimate, at: int, frozen: Call) -> Remedy | None:
    """The largest of a few larger bases that the data allow."""
    formula = estimate.design.encoder.formula
    written = formula.variables[at]
    assert isinstance(written, Call)
    constants = constant_arguments(frozen)
    k = constants["k"]
    columns = written.arguments[: len(k)]
    kept = {key: value for key, value in written.keywords if key != "k"}
    if "knots" in kept:
        # Only the ends stay, as a whole list would fix their number.
        kept["knots"] = Constant(tuple(constants["knots"][[0, -1]].tolist()), written.place)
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
