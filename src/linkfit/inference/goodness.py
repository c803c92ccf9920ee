"""Tests of whether a model fits: deviance and Pearson, Hosmer-Lemeshow, and dispersion."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import DataWarning, LinkfitError, check_choice, warn
from linkfit.fitting import per_row
from linkfit.fitting.estimate import Estimate
from linkfit.inference.distributions import chi_square_tail, normal_equivalent, two_sided
from linkfit.inference.result import TestResult
from linkfit.linalg.gram import Gram
from linkfit.linalg.rows import Block
from linkfit.parallel.values import Values

SMALL_GROUP = 5
SMALL_SHARE = 0.2


@dataclass(frozen=True, repr=False, kw_only=True)
class DispersionTest(TestResult):
    """A two-sided test that the dispersion is 1. Its statistic is the normal quantile that has the same p-value.

    Attributes
    ----------
    estimate, deviance_ratio : float
        Pearson's chi-square and the deviance, each over the residual degrees of freedom.
    """

    estimate: float
    deviance_ratio: float


def is_binary(estimate: Estimate) -> bool:
    """Whether each row is a single trial, or several that all went the same way by construction."""

    def grouped(block: Block) -> bool:
        return bool(block.y @ (1 - block.y)) if block.trials is None else bool((block.trials > 1).any())

    return estimate.likelihood.response_type.kind == "proportion" and not estimate.rows.sum(grouped)


def require_unsurveyed(estimate: Estimate) -> None:
    """Refuse a fit whose weights are sampling weights."""
    if estimate.spec.surveyed:
        raise LinkfitError(
            "This test would count sampling weights as observations. Add a curve or an interaction, and test that."
        )


def _require_spare_rows(estimate: Estimate, what: str) -> None:
    require_unsurveyed(estimate)
    if is_binary(estimate):
        raise LinkfitError(
            f"Ungrouped binary data say nothing about {what}, as their variance follows from their mean. "
            "Use hosmer_lemeshow(), or group the rows and fit cbind(successes, failures)."
        )
    if not estimate.df_unsettled:
        raise LinkfitError(f"A saturated model leaves no degrees of freedom to test {what}.")


def goodness_of_fit(estimate: Estimate, kind: str) -> TestResult:
    """Hold the deviance or Pearson's statistic against the chi-square distribution."""
    check_choice("kind of test", kind, ("deviance", "pearson"))
    _require_spare_rows(estimate, "goodness of fit")
    if estimate.family.dispersion is None:
        raise LinkfitError(
            "With an estimated dispersion the deviance has no scale to be tested against. "
            "Use lack_of_fit() if rows are replicated, or with_dispersion(phi) if the dispersion is known."
        )
    warn_if_small(estimate, _small_groups(estimate), estimate.design.nobs, "rows")
    statistic = (estimate.solution.deviance if kind == "deviance" else estimate.pearson) / estimate.dispersion
    df = estimate.df_unsettled
    spread = 2 * math.sqrt(df)
    low, high = (f"{end:,.0f}" if df >= 100 else f"{end:.4g}" for end in (max(df - spread, 0), df + spread))
    remark = f"Rule of thumb for a model that fits: df ± 2·sqrt(df), from {low} to {high}."
    return TestResult(
        f"{kind.capitalize()} goodness-of-fit test", statistic, df, chi_square_tail(statistic, df), remark=remark
    )


def _small_groups(estimate: Estimate) -> float:
    """The number of rows with under five trials or expected counts."""
    if estimate.glm.family.response == "continuous":
        return 0.0

    def count(block: Block) -> float:
        small = block.prior() * unit_sizes(estimate, block) < SMALL_GROUP
        return block.counted(small if block.settled is None else small & ~block.settled)

    return estimate.rows.sum(count)


def unit_sizes(estimate: Estimate, block: Block) -> Floats:
    """The trials or the expected count that each unit of a row's weight stands for."""
    if estimate.family.response == "proportion":
        return np.ones(len(block.y))
    return per_row.fitted(estimate.glm, estimate.solution.coef, block)


def warn_if_small(estimate: Estimate, small: float, total: int, groups: str) -> None:
    """Warn if too many of some groups are too small for the chi-square distribution."""
    if small > SMALL_SHARE * total:
        sizes = "trials" if estimate.family.response == "proportion" else "expected counts"
        instead = "hosmer_lemeshow()" if is_binary(estimate) else "dispersion_test()"
        warn(
            DataWarning(
                f"{small:,.0f} of {total:,} {groups} have under five {sizes}, too small for the chi-square "
                f"distribution to be trusted. Use {instead}, which holds on sparse data."
            )
        )


def hosmer_lemeshow(estimate: Estimate, groups: int) -> TestResult:
    """Compare events with their expected number in groups cut at quantiles of the fitted probability."""
    if estimate.family.response != "proportion":
        raise LinkfitError(f"The Hosmer-Lemeshow test is for binomial models, not {estimate.family.name} ones.")
    require_unsurveyed(estimate)
    if not isinstance(groups, int | np.integer) or not 3 <= groups <= 1_000:
        raise LinkfitError(f"groups must be a whole number from 3 to 1,000, not {groups!r}.")
    fitted = partial(per_row.fitted, estimate.glm, estimate.solution.coef)
    # Rounded, so that rows which differ only by rounding error fall in one group.
    risks = Values(estimate.rows.blocks.view(lambda block: (fitted(block).round(13), block.weights)))
    inner = np.unique(risks.quantiles(np.linspace(0, 1, groups + 1)))[1:-1]

    def totals(block: Block) -> Floats:
        mu = fitted(block)
        group = np.searchsorted(inner, mu.round(13))
        return np.array(
            [np.bincount(group, block.weighted(v), len(inner) + 1) for v in (np.ones(len(mu)), block.y, mu)]
        )

    sums = estimate.rows.sum(totals)
    size, observed, expected = sums[:, sums[0] > 0]
    if len(size) < 3:
        raise LinkfitError("The fitted probabilities make fewer than three groups. Use lack_of_fit() instead.")
    spread = expected * (1 - expected / size)
    statistic = float((np.square(observed - expected)[spread > 0] / spread[spread > 0]).sum()) / estimate.dispersion
    df = len(size) - 2
    return TestResult(f"Hosmer-Lemeshow test in {len(size)} groups", statistic, df, chi_square_tail(statistic, df))


def dispersion_test(estimate: Estimate) -> DispersionTest:
    """A score test that is Dean's on sparse counts and Pearson's on large ones, referred to a matched chi-square."""
    if estimate.glm.family.response == "continuous" or estimate.likelihood.shape_estimated:
        raise LinkfitError(
            f"The {estimate.family.name} family estimates its own spread, so it cannot be overdispersed. "
            "Test the Poisson or binomial fit instead."
        )
    _require_spare_rows(estimate, "dispersion")
    score, second, third = estimate.rows.sum(
        partial(_excess_spread, estimate, estimate.unscaled.form(estimate.design.layout.lead))
    )
    if not second > 1e-12:
        raise LinkfitError("Every row is fitted exactly, so there is nothing to test the dispersion with.")
    shape = 8 * second**3 / third**2
    df = estimate.df_residual
    statistic = normal_equivalent(shape + score * math.sqrt(2 * shape / second), shape)
    ratio = estimate.pearson_dispersion
    return DispersionTest(
        "Score test that the dispersion is 1",
        statistic,
        df,
        float(two_sided(np.array(statistic), math.inf)),
        symbol="z",
        remark=f"Pearson chi-square / df = {ratio:.4g}, deviance / df = {estimate.solution.deviance / df:.4g}.",
        estimate=ratio,
        deviance_ratio=estimate.solution.deviance / df,
    )


def _excess_spread(estimate: Estimate, unscaled: Gram, block: Block) -> tuple[float, float, float]:
    """The sum of squared residuals beyond what the family expects, and that sum's variance and third cumulant.

    Each term is made orthogonal to the score of the mean, and is damped by one plus its variance, so that neither
    the rarest counts nor the largest dominate.
    """
    glm = estimate.glm
    coef = estimate.solution.coef
    size = block.prior()
    mu = per_row.fitted(glm, coef, block)
    room = 1 - per_row.leverage(glm, estimate.optimum.anchor, unscaled, block)
    # These variance functions are quadratic, so three points give their derivatives exactly.
    at_zero, at_half, at_one = glm.family.variance(np.array([0.0, 0.5, 1.0]))
    bend = 2 * (at_zero + at_one) - 4 * at_half
    slope = at_one - at_zero - bend + 2 * bend * mu
    variance = size * glm.family.variance(mu)
    gap = size * (block.y - mu)
    damping = 1 / (1 + variance)
    share = room * np.maximum(1 + bend / size, 0.0)
    excess = np.where(share > 0, gap * gap - slope * gap - variance * room, 0.0)
    third = 8 * variance**3 * np.maximum(1 + 2 * bend / size, 0.0) + 4 * np.square(variance * slope)
    parts = (damping * excess, 2 * np.square(damping * variance) * share, damping**3 * third * share)
    return block.counted(parts[0]), block.counted(parts[1]), block.counted(parts[2])
