"""Checks of how the responses spread about their means. They assume that the means are right."""

import numpy as np

from linkfit.diagnostics import odd_rows, probes
from linkfit.diagnostics.box_cox import best_power, spell_power
from linkfit.diagnostics.finding import spell_p
from linkfit.diagnostics.verdict import (
    LEVEL,
    Irrelevant,
    Skipped,
    Verdict,
    affordable,
    robust,
    update,
    with_dispersion,
)
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.inference import goodness, replicates
from linkfit.inference.distributions import chi_square_tail, two_sided
from linkfit.inference.study import Study, study_of

_POWER_COST = 20
FEW_DF = 15
"""Under so many residual degrees of freedom, the spread of the residuals says little."""


def relevant(estimate: Estimate) -> list[str]:
    """The faults of spread that this kind of fit can have, in the order in which to look for them."""
    family = estimate.family
    study = study_of(estimate)
    fixed = family.dispersion == 1 and family.response != "continuous" and not estimate.likelihood.shape_estimated
    counts = study.outcome == "count" and family.cdf is not None and bool(estimate.counted)
    applies = {
        "dispersion": fixed and not (study.robust or study.single_events or study.outcome == "table"),
        "unequal variance": not (family.closed or study.robust),
        "excess zeros": counts and not study.robust,
        "outliers": not study.single_events,
        "influence": True,
    }
    return [kind for kind, wanted in applies.items() if wanted]


def dispersion(estimate: Estimate, study: Study) -> Verdict:
    """Whether counts vary more or less than their family allows."""
    family = estimate.family
    test = goodness.dispersion_test(estimate)
    df = estimate.df_residual
    more = test.statistic > 0
    # Pearson's estimate is what the remedy would use, so it must point the same way.
    if not (test.estimate > 1.05 if more else test.estimate < 0.95):
        return Verdict()
    if not test.p_value < LEVEL:
        return Verdict(test.p_value)
    if not more and df < odd_rows.LEAST_DF:
        # Its remedy would shrink the errors on the word of a few residuals, which added terms make small.
        raise Skipped("there are too few residual degrees of freedom")
    if more and df >= FEW_DF:
        outlying = odd_rows.extremes_of(estimate).outlying
        if outlying.count and estimate.pearson - outlying.values[1].sum() < df + 3 * np.sqrt(2 * df):
            # A few rows account for it, and the check of outliers names them.
            return Verdict()
    evidence = f"dispersion {test.estimate:.3g}, {spell_p(test.p_value)}"
    message = (
        f"{'Overdispersion' if more else 'Underdispersion'}: the counts vary {'more' if more else 'less'} than the "
        f"{family.name} family allows ({evidence}), so its standard errors are too {'small' if more else 'large'}."
    )
    if more and df < FEW_DF:
        message += (
            f" The deviance is {estimate.solution.deviance:.3g} on {df} df. With so few rows a wrong curve or a bad "
            "row looks the same, so look at plot('fit') first."
        )
    if estimate.spec.penalty:
        return Verdict(test.p_value, message, robust(estimate))
    if more and family.name == "poisson" and estimate.design.whole and df >= FEW_DF:
        link = estimate.likelihood.link.name
        remedy = update(estimate, family="negbin", link=None if link == "log" else link)
        return Verdict(test.p_value, f"{message} Use the negative binomial family, or with_dispersion().", remedy)
    if more and family.name == "binomial" and df >= FEW_DF:
        message += " For a likelihood and prediction intervals, there is also family='betabinomial'."
    return Verdict(test.p_value, message, with_dispersion(estimate))


def varies_within_replicates(estimate: Estimate) -> bool:
    """Whether replicated rows vary more than a dispersion of 1 allows, which no model for the means can account for."""
    if not estimate.data.sample.in_memory:
        return False
    _, pearson, df = replicates.pure_error(estimate)
    return chi_square_tail(pearson, df) < LEVEL


def unequal_variance(estimate: Estimate, study: Study) -> Verdict:
    """Whether the spread of a measurement changes with the predictors."""
    if estimate.df_residual < FEW_DF:
        raise Skipped("there are too few residual degrees of freedom")
    trend = probes.trends(estimate)
    if not trend.names:
        raise Irrelevant
    signed, overall = probes.unequal_variance(estimate, trend)
    at = int(np.abs(signed).argmax())
    along = 2 * len(signed) * float(two_sided(signed[at], np.inf))
    if not (p_value := min(along, 2 * overall)) < LEVEL:
        return Verdict(p_value)
    how = "differs between groups of rows"
    if along < LEVEL:
        name = trend.names[at]
        sign = signed[at]
        if name is None:
            link = estimate.likelihood.link
            sign *= np.sign(link.derivative(link.link(np.array([estimate.glm.centre]))))[0]
        how = f"{'grows' if sign > 0 else 'shrinks'} with {name or 'the fitted value'}"
    message = (
        f"Unequal variance: the spread of the residuals {how} ({spell_p(p_value)}), so the standard errors may be "
        "wrong. Robust errors allow for that. Prediction intervals need weights, or another family."
    )
    return Verdict(p_value, message + _power_advice(estimate), robust(estimate))


def _power_advice(estimate: Estimate) -> str:
    """A sentence on the power of the response that Box and Cox's likelihood recommends, if there is one."""
    if not (estimate.linear and affordable(estimate, _POWER_COST)):
        return ""
    try:
        power = best_power(estimate, 0.95).recommended
    except LinkfitError:
        return ""
    return "" if power == 1 else f" Or fit {spell_power(estimate.design.response.name, power)}, as box_cox() advises."


def has_unequal_variance(estimate: Estimate) -> bool:
    """Whether that check applies, and finds it."""
    if "unequal variance" not in relevant(estimate):
        return False
    try:
        return unequal_variance(estimate, study_of(estimate)).message is not None
    except (Skipped, Irrelevant):
        return False
