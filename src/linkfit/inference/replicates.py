"""The pure error among rows with the same predictors, and the test of lack of fit against it."""

import math
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.errors import DataWarning, LinkfitError, warn
from linkfit.fitting import per_row
from linkfit.fitting.estimate import Estimate
from linkfit.formula.syntax import names_in
from linkfit.inference.distributions import chi_square_tail, f_tail
from linkfit.inference.goodness import SMALL_GROUP, SMALL_SHARE, require_unsurveyed, unit_sizes, warn_if_small
from linkfit.inference.result import TestResult, scaled_test
from linkfit.linalg.rows import Block
from linkfit.matrices.grouping import distinct
from linkfit.matrices.layout import read_variable

# The factor by which long tails alone may raise the lack of fit over the pure error.
_TAILS_EXPLAIN = 4
# With fewer degrees of freedom, pairs of replicates are too few to give their own variance.
_ENOUGH_PURE_ERROR = 30
# Below this p-value, replicates vary more than their family allows.
_OVERDISPERSED = 0.005


def replicate_groups(estimate: Estimate) -> Ints:
    """For each row, which distinct setting of the predictors it has."""
    encoder, table = estimate.design.encoder, estimate.data.sample.table
    numeric = encoder.numeric_expressions
    names = {name.name: None for node in numeric for name in names_in(node)}
    numbers = (distinct(table[name])[0] for name in names)
    factors = (read_variable(variable, table) for variable in encoder.variables if variable.levels)
    groups = np.zeros(len(table), dtype=np.int64)
    for key in chain(numbers, factors):
        # A key is -1 where a term such as ifelse() lets a missing value through.
        groups, settings = pd.factorize(groups * (int(key.max()) + 2) + key)
        if len(settings) == len(groups):
            break
    return groups


def pure_error(estimate: Estimate) -> tuple[float, float, int]:
    """The deviance and Pearson's statistic about the means of replicated rows, and their degrees of freedom."""
    return estimate.remembered("spread of replicates", lambda: _pure_error(estimate))


def _pure_error(estimate: Estimate) -> tuple[float, float, int]:
    glm = estimate.glm
    groups = replicate_groups(estimate)
    y, weights = estimate.rows.join(lambda block: np.array([block.y, block.weighted(np.ones(len(block.y)))]))
    mu: Floats = (np.bincount(groups, weights * y) / np.bincount(groups, weights))[groups]
    varied = y != mu
    y = y[varied]
    mu = mu[varied]
    weights = weights[varied]
    pearson = float(weights @ (np.square(y - mu) / glm.family.variance(mu)))
    return float(weights @ glm.family.deviance(y, mu)), pearson, estimate.design.nobs - int(groups.max()) - 1


def _small_settings(estimate: Estimate) -> tuple[int, int]:
    """How many settings of the predictors have under five trials or expected counts, and how many there are."""
    sizes = np.bincount(replicate_groups(estimate), estimate.rows.join(lambda b: b.weighted(unit_sizes(estimate, b))))
    return int((sizes < SMALL_GROUP).sum()), len(sizes)


def has_small_settings(estimate: Estimate) -> bool:
    """Whether too many settings of the predictors have too few counts for the chi-square distribution."""
    small, total = estimate.remembered("small settings", lambda: _small_settings(estimate))
    return small > SMALL_SHARE * total


def lack_of_fit(estimate: Estimate) -> TestResult:
    """The classical test, with a warning if long tails can explain what it finds."""
    result = classical_test(estimate)
    if not result.p_value < 0.05 < (guarded := despite_long_tails(estimate)):
        return result
    doubt = f"Long tails or extra variance can explain this lack of fit: allowing for them, p = {guarded:.2g}."
    warn(DataWarning(f"{doubt} Run check() before you add terms."))
    return replace(result, remark=f"{result.remark} {doubt}")


def classical_test(estimate: Estimate) -> TestResult:
    """Test the model against one with a free mean for each distinct setting of its predictors."""
    require_unsurveyed(estimate)
    deviance, pearson, df_pure = pure_error(estimate)
    df = estimate.df_residual - df_pure
    known = estimate.family.dispersion
    if not df_pure:
        raise LinkfitError(
            "No two rows have the same predictors, so there is no pure error. The test needs replicates."
        )
    if df <= 0:
        raise LinkfitError(
            "The model has a coefficient for each distinct setting of its predictors, so it cannot lack fit."
        )
    # In small groups Pearson's pure error runs low if the response is skewed, and the deviance if it is often zero.
    if (
        not (dispersion := known or max(pearson, deviance) / df_pure)
        > 1e-28 * estimate.glm.energy / estimate.design.nobs
    ):
        raise LinkfitError("The replicates agree exactly, so there is no pure error to test against.")
    if known and estimate.family.response != "continuous":
        warn_if_small(estimate, *_small_settings(estimate), "settings of the predictors")
    change = estimate.solution.deviance - deviance
    result = scaled_test("Lack-of-fit test against pure error", change / dispersion, df, math.inf if known else df_pure)
    return replace(result, remark=f"Lack of fit {change:.5g} on {df} df, pure error {deviance:.5g} on {df_pure} df.")


def despite_long_tails(estimate: Estimate) -> float:
    """A p-value of lack of fit for tails longer than the family's, or 0 where the classical test is to decide.

    Under such tails, the pure error of small groups runs low even if the means are right.
    """
    deviance, pearson, df_pure = pure_error(estimate)
    if estimate.linear or df_pure < _ENOUGH_PURE_ERROR or not pearson:
        return 0.0
    known = None if estimate.likelihood.shape_estimated else estimate.family.dispersion
    if known and chi_square_tail(pearson / known, df_pure) > _OVERDISPERSED:
        return 0.0
    df = estimate.df_residual - df_pure
    ratio = (estimate.solution.deviance - deviance) / df / (max(pearson, deviance) / df_pure)
    # A gross misfit gives the residuals such tails that a few settings decide whether they are alike.
    return min(_alike_in_replicates(estimate, df), f_tail(ratio / _TAILS_EXPLAIN, df, df_pure))


def _alike_in_replicates(estimate: Estimate, df: int) -> float:
    """The p-value of residuals that agree within replicates, on the `df` of lack of fit.

    The products of pairs give their own variance, so the test assumes nothing of any row's spread or tails.
    """

    def columns(block: Block) -> Floats:
        residuals = per_row.residuals(estimate.glm, estimate.solution.coef, "pearson", block)
        return np.array([residuals, block.prior(), block.counts()])

    residuals, prior, counts = estimate.rows.join(columns)
    groups = replicate_groups(estimate)
    shares = residuals * np.sqrt(prior / np.bincount(groups, counts * prior)[groups])
    sums, squares, fourths = (np.bincount(groups, counts * shares**power) for power in (1, 2, 4))
    # The fit has taken up the rest of the settings' degrees of freedom.
    excess = sums @ sums - squares.sum() * df / len(sums)
    variance = 2 * np.sum(np.square(squares) - fourths) * df / len(sums)
    if not variance > 0:
        return 1.0
    # The sum is as skewed as a chi-square on the settings that have pairs.
    paired = min(df, int(np.count_nonzero(np.bincount(groups, counts) > 1)))
    return chi_square_tail(max(paired + excess * math.sqrt(2 * paired / variance), 0.0), paired)
