"""The check for excess zeros, and the choice of a model for them."""

from linkfit.diagnostics import probes
from linkfit.diagnostics.finding import spell_p
from linkfit.diagnostics.verdict import (
    LEVEL,
    Remedy,
    Verdict,
    affordable,
    robust,
    update,
)
from linkfit.fitting.estimate import Estimate
from linkfit.inference.distributions import chi_square_tail
from linkfit.inference.lineage import parameter_count
from linkfit.inference.study import Study

_FEWEST_ZEROS = 10
_NEARLY_AS_GOOD = 10.0
# In ordinary fits: inflated zeros with terms of their own have many maxima, and need a search from many starts.
_MIXTURE_COST = 200


def excess_zeros(estimate: Estimate, study: Study) -> Verdict:
    """Whether counts are zero more often than their family allows, in all or in some of the rows."""
    observed, expected, p_value = probes.excess_zeros(estimate)
    evidence = f"there are {observed:,.0f} where the model expects {expected:,.0f}"
    # A negative binomial's theta can match the number of zeros, and still put them in the wrong rows.
    testable = not p_value < LEVEL and observed >= _FEWEST_ZEROS and affordable(estimate, 4)
    if testable and (by_hurdle := 2 * _hurdle_test(estimate)) < p_value:
        p_value = by_hurdle
        evidence = f"some rows have too many, though in all {evidence}. A part for the zeros fits much better"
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
    link = "log" if estimate.likelihood.link.name != "log" and not family else None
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
