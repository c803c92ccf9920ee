"""Likelihood-ratio tests by two fits' own likelihoods, also where they are of different kinds."""

import math
from dataclasses import replace

from linkfit.errors import LinkfitError, listing
from linkfit.fitting.estimate import Estimate
from linkfit.inference.distributions import chi_square_tail
from linkfit.inference.result import TestResult
from linkfit.likelihoods.base import Extra


def parameter_count(estimate: Estimate) -> int:
    """The number of parameters that the AIC counts."""
    return estimate.solution.rank + estimate.nuisance


def extension(smaller: Estimate, larger: Estimate) -> frozenset[Extra]:
    """What the larger model adds by parameters that the smaller has at an edge of their range.

    Kinds of model that are not nested are refused.
    """
    treatments = [(type(each.spec.penalty), each.spec.sandwich is None) for each in (smaller, larger)]
    if treatments[0] == treatments[1] and larger.likelihood.nests(smaller.likelihood):
        return frozenset()
    small, large = smaller.likelihood.ancestry, larger.likelihood.ancestry
    plain = not any(each.spec.penalty or each.spec.sandwich for each in (smaller, larger))
    if not (plain and small and large and small.root == large.root and small.extras <= large.extras):
        hint = ""
        if larger.likelihood.distributional and smaller.likelihood.dispersion is None:
            hint = " To test terms for the dispersion, give the smaller model dispersion='~ 1'."
        raise LinkfitError(
            "These models differ in family, link, penalty or covariance, so they are not nested. Compare their AIC "
            f"with lk.compare.{hint}"
        )
    added = large.extras - small.extras
    if len(added) > 1:
        raise LinkfitError(
            f"The larger model adds {' and '.join(sorted(each.name for each in added))} at once, "
            "whose joint test has no standard distribution. "
            "Give a model with one of them between the two, or compare their AIC."
        )
    encoder = larger.design.encoder
    for extra, part in added:
        if part in encoder.formula.intercepts and encoder.part(part).terms:
            raise LinkfitError(
                f"Without {extra}, the coefficients of {listing(encoder.part(part).formula.term_labels)} in it mean "
                f"nothing, so this test has no standard distribution. Give the model with {part}='~ 1' between the "
                "two, or compare their AIC."
            )
    return added


def likelihood_ratio(smaller: Estimate, larger: Estimate) -> TestResult:
    """The test by the two maximized likelihoods.

    Where a parameter is tested at the edge of its range, half of its estimates fall on that edge and gain nothing. So
    the statistic is an equal mixture of chi-squares with and without it (Self and Liang, 1987).
    """
    added = extension(smaller, larger)
    df = parameter_count(larger) - parameter_count(smaller)
    statistic = max(2 * (larger.loglik - smaller.loglik), 0.0)
    if statistic < 1e-9 * max(1.0, math.sqrt(abs(smaller.loglik))):
        statistic = 0.0
    plain = TestResult("Likelihood-ratio test", statistic, df, chi_square_tail(statistic, df) if df else math.nan)
    if not added:
        return plain
    fewer = chi_square_tail(statistic, df - 1) if df > 1 else float(statistic == 0)
    (extra,) = added
    remark = f"The test of {extra.name} is on a boundary: an equal mixture of chi-squares on {df - 1} and {df} df."
    return replace(plain, p_value=(plain.p_value + fewer) / 2, remark=remark)
