"""Whether and how far groups differ in one column: gtsummary's tests, and tableone's standardized differences."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from linkfit.arrays import Floats, Ints
from linkfit.reporting.descriptive.characteristics import Categorical, Continuous, Distribution

_LEAST_EXPECTED = 5
_EXACT_ROWS = 50
_MOST_TABLES = 1_000_000
_DRAWN_CELLS = 4_000_000


class GroupTest(NamedTuple):
    """A test's name and its p-value."""

    name: str
    p_value: float


_NO_TEST = GroupTest("", math.nan)


def group_test(found: Continuous | Categorical, *, of_means: bool) -> GroupTest:
    """Test that the groups which have any values are alike."""
    if isinstance(found, Categorical):
        counts = found.counts[:-1]
        return _of_counts(counts[counts.any(axis=1)][:, counts.any(axis=0)])
    *groups, overall = found.distributions
    groups = [each for each in groups if each.rows]
    if len(groups) < 2 or len(overall.values) < 2:
        return _NO_TEST
    return _welch(groups) if of_means else _of_ranks(groups, overall)


def standardized_difference(found: Continuous | Categorical) -> float:
    """The absolute standardized mean difference, averaged over all pairs of groups."""
    if isinstance(found, Categorical):
        shares = found.counts[:-1] / found.counts[:-1].sum(axis=1, keepdims=True)
        sizes = [_between_shares(*pair) for pair in combinations(shares, 2)]
    else:
        moments = np.array([(each.mean, each.variance) for each in found.distributions[:-1]])
        sizes = [abs(m - n) / np.sqrt((u + v) / 2) if m != n else 0.0 for (m, u), (n, v) in combinations(moments, 2)]
    return float(np.mean(sizes))


def _between_shares(one: Floats, other: Floats) -> float:
    """Yang and Dalton's Mahalanobis distance, which for two levels is the usual difference."""
    if not (len(one) and np.isfinite(one + other).all()):
        return math.nan
    if not (one * other).any():
        return math.inf
    covariance = (np.diag(one + other) - np.outer(one, one) - np.outer(other, other))[1:, 1:] / 2
    step = (one - other)[1:]
    return math.sqrt(max(float(step @ np.linalg.pinv(covariance, hermitian=True) @ step), 0.0))


def _welch(groups: Sequence[Distribution]) -> GroupTest:
    n, mean, variance = np.array([(each.rows, each.mean, each.variance) for each in groups]).T
    k = len(groups)
    if k == 2:
        # Unlike the general form, this allows one group to be constant.
        squares = variance / n
        df = squares.sum() ** 2 / (squares**2 / (n - 1)).sum()
        return GroupTest("Welch's t test", float(special.fdtrc(1, df, (mean[0] - mean[1]) ** 2 / squares.sum())))
    weights = n / variance
    spread = ((1 - weights / weights.sum()) ** 2 / (n - 1)).sum() / (k**2 - 1)
    between = weights @ (mean - weights @ mean / weights.sum()) ** 2 / (k - 1)
    p_value = special.fdtrc(k - 1, 1 / (3 * spread), between / (1 + 2 * (k - 2) * spread))
    return GroupTest("Welch's one-way analysis of variance", float(p_value))


def _of_ranks(groups: Sequence[Distribution], overall: Distribution) -> GroupTest:
    total = overall.rows
    centred = np.cumsum(overall.weights) - overall.weights / 2 - total / 2
    variance = np.square(centred) @ overall.weights / (total - 1)
    n = np.array([each.rows for each in groups])
    sums = np.array([centred[np.searchsorted(overall.values, each.values)] @ each.weights for each in groups])
    if len(groups) > 2:
        statistic = (sums**2 / n).sum() / variance
        return GroupTest("Kruskal-Wallis test", float(special.chdtrc(len(groups) - 1, statistic)))
    if n.max() < _EXACT_ROWS and len(overall.values) == total:
        from scipy.stats import mannwhitneyu

        exact = mannwhitneyu(groups[0].values, groups[1].values, method="exact")
        return GroupTest("exact Wilcoxon rank-sum test", float(exact.pvalue))
    z = max(abs(sums[0]) - 0.5, 0) / math.sqrt(variance * n.prod() / total)
    return GroupTest("Wilcoxon rank-sum test", float(2 * special.ndtr(-z)))


def _of_counts(counts: Floats) -> GroupTest:
    if min(counts.shape) < 2:
        return _NO_TEST
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    if expected.min() < _LEAST_EXPECTED:
        return _fisher(counts)
    statistic = (np.square(counts - expected) / expected).sum()
    df = (len(counts) - 1) * (counts.shape[1] - 1)
    return GroupTest("Pearson's chi-squared test", float(special.chdtrc(df, statistic)))


def _fisher(counts: Floats) -> GroupTest:
    """The chance of a table with these margins that is no likelier. Of too many tables, a fixed sample is drawn."""
    counts = counts.T if len(counts) > counts.shape[1] else counts
    across, down = (np.sort(counts.sum(axis=axis)).astype(np.int64) for axis in (1, 0))
    observed = -special.gammaln(counts + 1).sum()
    bound = observed + 1e-7 + 1e-14 * abs(observed)
    if (logs := _all_tables(across, down)) is not None:
        chances = np.exp(logs - logs.max())
        return GroupTest("Fisher's exact test", float(chances[logs <= bound].sum() / chances.sum()))
    from scipy.stats import random_table

    draws = min(max(_DRAWN_CELLS // counts.size, 2_000), 100_000)
    tables = random_table.rvs(across, down, size=draws, method="patefield", random_state=np.random.default_rng(0))
    rarer = np.count_nonzero(-special.gammaln(tables + 1.0).sum(axis=(1, 2)) <= bound)
    return GroupTest(f"Fisher's test on {draws:,} simulated tables", (rarer + 1) / (draws + 1))


def _all_tables(across: Ints, down: Ints) -> Floats | None:
    """Up to a constant, the log probability of every table with some margins, unless there are too many."""
    left, logs = across[None].copy(), np.zeros(1)
    for total in down[:-1]:
        needed = np.full(len(logs), total)
        for row in range(len(across)):
            least = np.maximum(needed - left[:, row + 1 :].sum(axis=1), 0)
            choices = np.minimum(needed, left[:, row]) - least + 1
            if choices.sum() > _MOST_TABLES:
                return None
            parent = np.repeat(np.arange(len(logs)), choices)
            cell = np.arange(len(parent)) + (least + choices - np.cumsum(choices))[parent]
            left, needed, logs = left[parent], needed[parent] - cell, logs[parent] - special.gammaln(cell + 1.0)
            left[:, row] -= cell
    return np.asarray(logs - special.gammaln(left + 1.0).sum(axis=1))
