"""Intervals cover, and adjusted tests hold their level for the family, also on small unbalanced data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import linkfit as lk
from linkfit.effects import maxima

RUNS = 120


def near(rate, wanted):
    return abs(rate - wanted) < 3 * np.sqrt(wanted * (1 - wanted) / RUNS)


def coverage(runs):
    """How often the intervals of a slope, a risk difference, a risk ratio and a standardized risk hold the truth."""
    rng = np.random.default_rng(1)
    d = pd.DataFrame({"x": rng.normal(size=150), "t": rng.binomial(1, 0.3, 150)})
    risk, off, on = (special.expit(-0.5 + 0.8 * d["x"] + 0.7 * t) for t in (d["t"], 0, 1))
    truth = [(0.8 * risk * (1 - risk)).mean(), (on - off).mean(), on.mean() / off.mean(), off.mean(), on.mean()]
    covered = []
    for _ in range(runs):
        fit = lk.glm("y ~ x + t", d.assign(y=rng.binomial(1, risk)), "binomial")
        found = [fit.marginal(), fit.marginal("t", "ratio"), fit.means("t", over="rows")]
        lower, upper = np.vstack([each.to_numpy()[:, 2:4] for each in found]).T
        covered.append((lower < truth) & (truth < upper))
    return np.mean(covered, axis=0)


def family_errors(runs):
    """How often each method finds some difference among four equal groups of 2, 3, 5 and 10 rows."""
    rng = np.random.default_rng(2)
    d = pd.DataFrame({"g": np.repeat(list("abcd"), [3, 2, 5, 10]), "x": rng.normal(size=20)})
    methods = {"tukey": "all", "holm": "all", "dunnett": "reference", "none": "all"}
    errors = dict.fromkeys(methods, 0.0)
    for _ in range(runs):
        fit = lk.lm("y ~ g + x", d.assign(y=rng.normal(d["x"])))
        for method, against in methods.items():
            _, _, lower, upper, p_values = fit.contrast("g", against=against, adjust=method).to_numpy().T
            assert (p_values < 0.05).any() == (lower * upper > 0).any()
            errors[method] += (p_values < 0.05).any() / runs
    return errors


def test_intervals_cover():
    assert all(near(rate, 0.95) for rate in coverage(RUNS))


def test_adjusted_tests_hold_their_level():
    errors = family_errors(RUNS)
    assert errors.pop("none") > 0.12
    assert all(near(rate, 0.05) for rate in errors.values())


@pytest.mark.parametrize("df", [1, 2.5, 30, 1e6, np.inf])
def test_the_largest_of_one_statistic_is_t_far_into_the_tail(df):
    values = np.array([0.0, 0.3, 2.0, 7.0, 25.0])
    for tail in (maxima.range_tail(2), maxima.factor_tail(np.array([0.7]))):
        assert_allclose([maxima.studentized(tail, t, df) for t in values], 2 * stats.t.sf(values, df), rtol=1e-7)


@pytest.mark.parametrize(("levels", "df"), [(3, 2), (10, 12), (200, 50)])
def test_the_range_has_its_distribution(levels, df):
    found = [maxima.studentized(maxima.range_tail(levels), t, df) for t in (1.0, 3.0, 5.0)]
    assert_allclose(found, stats.studentized_range.sf(np.sqrt(2) * np.array([1, 3, 5]), levels, df), rtol=1e-6)
