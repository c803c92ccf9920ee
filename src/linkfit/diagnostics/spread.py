"""Checks of how the responses spread about their means. They assume that the means are right."""

from collections.abc import Hashable
from numbers import Integral

import numpy as np

from linkfit.diagnostics import extremes, probes
from linkfit.diagnostics.box_cox import best_power, spell_power
from linkfit.diagnostics.finding import spell_p
from linkfit.diagnostics.outliers import Worst
from linkfit.diagnostics.verdict import (
    LEVEL,
    Irrelevant,
    Remedy,
    Skipped,
    Verdict,
    affordable,
    quoted,
    robust,
    update,
    with_dispersion,
)
from linkfit.errors import LinkfitError, listing
from linkfit.fitting.estimate import Estimate
from linkfit.inference import goodness
from linkfit.inference.distributions import chi_square_tail, two_sided
from linkfit.inference.lineage import parameter_count
from linkfit.inference.study import Study, study_of

_LEAST_DF = 5
_FEWEST_ZEROS = 10
_NEARLY_AS_GOOD = 10.0
# In ordinary fits: inflated zeros with terms of their own have many maxima, and need a search from many starts.
_MIXTURE_COST = 200
_POWER_COST = 20
FEW_DF = 15
"""Under so many residual degrees of freedom, the spread of the residuals says little."""
DROPPING = "update(data=fit.augment().drop(index="
"""How a step that leaves out rows begins."""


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
    if not more and df < _LEAST_DF:
        # Its remedy would shrink the errors on the word of a few residuals, which added terms make small.
        raise Skipped("there are too few residual degrees of freedom")
    if more and df >= FEW_DF:
        outlying = _extreme_rows(estimate).outlying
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
        remedy = update(estimate, family="negbin", link=_unusual_link(estimate))
        return Verdict(test.p_value, f"{message} Use the negative binomial family, or with_dispersion().", remedy)
    if more and family.name == "binomial" and df >= FEW_DF:
        message += " For a likelihood and prediction intervals, there is also family='betabinomial'."
    return Verdict(test.p_value, message, with_dispersion(estimate))


def varies_within_replicates(estimate: Estimate) -> bool:
    """Whether replicated rows vary more than a dispersion of 1 allows, which no model for the means can account for."""
    if not estimate.data.sample.in_memory:
        return False
    _, pearson, df = goodness.pure_error(estimate)
    return chi_square_tail(pearson, df) < LEVEL


def _unusual_link(estimate: Estimate) -> str | None:
    return None if estimate.likelihood.link.name == "log" else estimate.likelihood.link.name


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


def excess_zeros(estimate: Estimate, study: Study) -> Verdict:
    """Whether counts are zero more often than their family allows, in all or in some of the rows."""
    observed, expected, p_value = probes.excess_zeros(estimate)
    evidence = f"there are {observed:,.0f} where the model expects {expected:,.0f}"
    # A negative binomial's theta can match the number of zeros, and still put them in the wrong rows.
    testable = not p_value < LEVEL and observed >= _FEWEST_ZEROS and affordable(estimate, 4)
    if testable and (by_hurdle := 2 * _hurdle_test(estimate)) < p_value:
        p_value = by_hurdle
        evidence = "a model with a part for the zeros fits much better"
    if not p_value < LEVEL:
        return Verdict(p_value)
    message = (
        f"Excess zeros: {evidence} ({spell_p(p_value)}), so the fit's probabilities and prediction intervals are wrong."
    )
    if remedy := _zero_part(estimate):
        return Verdict(p_value, f"{message} Give the zeros a part of their own.", remedy)
    message += " For the mean, robust errors hold. A model for the zeros, by zero= or hurdle=, needs whole counts."
    return Verdict(p_value, message, robust(estimate))


def _with_zero_part(estimate: Estimate, kind: str, terms: str, family: str | None = None) -> Remedy:
    link = "log" if _unusual_link(estimate) and not family else None
    return update(estimate, family=family, link=link, **{kind: terms if estimate.design.encoder.terms else "~ 1"})


def _hurdle_test(estimate: Estimate) -> float:
    """A hurdle on the mean's terms all but nests the fit, so chi-square nearly bounds what it gains by chance."""
    hurdle = _with_zero_part(estimate, "hurdle", "~ .").estimate
    if hurdle is None or estimate.design.nobs < 10 * hurdle.solution.rank:
        return 1.0
    gain = max(2 * (hurdle.loglik - estimate.loglik), 0.0)
    return chi_square_tail(gain, parameter_count(hurdle) - parameter_count(estimate))


def _zero_part(estimate: Estimate) -> Remedy | None:
    """Of the simplest models for the zeros, the one of least AIC, if any improves on the fit."""
    constant, hurdle, full = ("zero", "~ 1"), ("hurdle", "~ ."), ("zero", "~ .")
    choices = [constant, hurdle, full] if affordable(estimate, _MIXTURE_COST) else [constant, hurdle]
    tried = [_with_zero_part(estimate, *choice) for choice in choices]
    if estimate.likelihood.shape_estimated:
        # The zeros may be all that made the counts look overdispersed. A hurdle, which is quick to fit, shows that.
        own, plain = tried[1].estimate, _with_zero_part(estimate, *hurdle, "poisson").estimate
        if not (own and plain and plain.criterion(2) > own.criterion(2) + 2 * _NEARLY_AS_GOOD):
            tried += [_with_zero_part(estimate, *choice, "poisson") for choice in choices]
    aic = {at: each.estimate.criterion(2) for at, each in enumerate(tried) if each.estimate}
    better = sorted((at for at in aic if aic[at] < estimate.criterion(2)), key=aic.__getitem__)
    # One with an estimate on an edge gives way to any that is nearly as good.
    sound = [at for at in better if tried[at].sound(estimate) and aic[at] < aic[better[0]] + _NEARLY_AS_GOOD]
    return tried[(sound or better)[0]] if better else None


def _extreme_rows(estimate: Estimate) -> extremes.Extremes:
    return estimate.remembered("extreme rows", lambda: extremes.extreme_rows(estimate, LEVEL))


def _require_residuals(estimate: Estimate) -> None:
    spare = estimate.df_residual
    if estimate.family.closed and estimate.family.dispersion is None:
        # Zeros say next to nothing of an unknown dispersion.
        spare = round(estimate.rows.sum(lambda block: block.counted(block.y != 0))) - estimate.solution.rank
    if spare < _LEAST_DF:
        raise Skipped("there are too few residual degrees of freedom")


def outliers(estimate: Estimate, study: Study) -> Verdict:
    """Whether some rows are further from the fit than its family allows."""
    _require_residuals(estimate)
    outlying, _, far, _ = _extreme_rows(estimate)
    if far.count and not outlying.count:
        remark = f"Outliers: normal errors would not reach {_listed(far)}, but long tails can. Check the data."
        return Verdict(remark=remark)
    return _name_rows(estimate, outlying, [], "Outliers", "further from the fit than chance allows")


def influence(estimate: Estimate, study: Study) -> Verdict:
    """Whether some rows move the estimates a lot. That is a fault only if they are also fitted badly."""
    _require_residuals(estimate)
    outlying, pulling, _, heavy = _extreme_rows(estimate)
    named = [] if study.single_events else list(outlying.labels)
    verdict = Verdict()
    if not (set(pulling.labels) <= set(named) or estimate.spec.surveyed):
        verdict = _name_rows(estimate, pulling, named, "Influence", "fitted badly and moving the estimates a lot")
    if heavy.count == (pulling.count if verdict.message else 0):
        return verdict
    largest = heavy.values[0, 0]
    size = (
        f"Cook's distance {'up to ' if heavy.count > 1 else ''}{largest:.3g}" if np.isfinite(largest) else "leverage 1"
    )
    remark = (
        f"Influence: the estimates rest heavily on {_listed(heavy)} ({size}). That alone is no fault, but see whether "
        "the conclusions do too."
    )
    return verdict._replace(remark=remark)


def _listed(rows: Worst) -> str:
    more = rows.count - len(rows.labels)
    labels = [f"({', '.join(map(str, label))})" if isinstance(label, tuple) else label for label in rows.labels]
    return ("rows " if rows.count > 1 else "row ") + listing(labels) + (f" and {more:,} more" if more else "")


def _name_rows(estimate: Estimate, rows: Worst, earlier: list[Hashable], heading: str, what: str) -> Verdict:
    """A finding of some rows, whose step leaves out those and the ones named earlier."""
    if not rows.count:
        return Verdict()
    message = (
        f"{heading}: {_listed(rows)} {'are' if rows.count > 1 else 'is'} {what}. Check for errors in the data, and see "
        "whether the conclusions rest on that."
    )
    labels = list(dict.fromkeys([*earlier, *rows.labels]))
    if rows.count > len(rows.labels) or not _can_drop(estimate, labels):
        return Verdict(message=message, step="{fit}.outliers()")
    literals = ", ".join(quoted(label) if isinstance(label, str) else str(label) for label in labels)
    return Verdict(message=message, remedy=Remedy(f"{DROPPING}[{literals}]))"))


def _can_drop(estimate: Estimate, labels: list[Hashable]) -> bool:
    """Whether the fit can be made again from its own `augment`, less some rows that can be written as literals."""
    data = estimate.data
    by_name = all(isinstance(value, str | None) for value in data.request.arguments.values())
    literal = all(isinstance(label, str | Integral) for label in labels)
    return data.sample.in_memory and by_name and literal and data.sample.table.labels.is_unique
