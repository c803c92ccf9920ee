"""Fits with random effects on data that strain the search, and comparisons that must not go unchecked."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import linkfit as lk

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.BoundaryWarning")


def grouped(seed, groups, rows, spread=1.0):
    """With the predictor `eta` of an intercept and a slope for each group."""
    random = np.random.default_rng(seed)
    g = np.arange(rows) % groups
    x, u, noise = random.normal(size=(3, rows))
    first, second = spread * random.normal(size=(2, groups))
    eta = first[g] + second[g] * x / 2
    return pd.DataFrame({"g": g, "x": x, "u": u, "eta": eta, "y": eta + noise}), random


@pytest.mark.parametrize("seed", range(2))
def test_huge_counts_in_few_groups_have_one_maximum_in_any_order_of_columns(seed):
    d, random = grouped(seed, 3, 60, spread=2)
    d["n"] = random.poisson(np.exp(d.eta + 12))
    one, other = (lk.glm(f"n ~ x + ({terms} | g)", d, "poisson") for terms in ("x + u", "u + x"))
    assert one.loglik == pytest.approx(other.loglik, abs=1e-5)
    assert_allclose(one.se, other.se, rtol=0.01)


@pytest.mark.parametrize("mean", [1e2, 1e4, 1e9])
def test_counts_that_vary_less_than_poisson_s_have_an_infinite_theta(mean):
    d, _ = grouped(0, 8, 80)
    means = mean * np.exp(d.g / 5)
    d["n"] = np.round(means + 0.9 * np.sqrt(means) * d.u / d.u.std())
    fit = lk.glm("n ~ 1 + (1 | g)", d, "negbin")
    assert fit.theta == math.inf
    assert fit.loglik == pytest.approx(lk.glm("n ~ 1 + (1 | g)", d, "poisson").loglik, abs=1e-4)


def test_the_limits_of_a_slope_s_spread_do_not_depend_on_its_origin():
    d, _ = grouped(1, 12, 120)
    near, far = (lk.lm("y ~ x + (x | g)", each).variances() for each in (d, d.assign(x=1.7e9 + 1e5 * d.x)))
    assert_allclose(1e5 * far.loc["g", "sd(x)"], near.loc["g", "sd(x)"], rtol=1e-3)
    assert_allclose(far.loc["Residual"], near.loc["Residual"], rtol=1e-6)
    assert far.notna().all(axis=None)


def test_limits_that_leave_out_their_estimate_say_why():
    d, random = grouped(2, 12, 120)
    with pytest.warns(lk.LinkfitWarning, match="leave out the REML estimate"):
        lk.lm("y ~ f + (1 | g)", d.assign(f=random.integers(60, size=120).astype(str))).variances()


@pytest.mark.parametrize("terms", ["(1 | g) + (1 | copy)", "(1 | g/copy)", "(treated | g)"])
@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("hit", "binomial")])
def test_variances_that_the_data_cannot_tell_apart_are_named(terms, response, family):
    d, random = grouped(3, 30, 300, spread=2)
    d = d.assign(copy=-d.g, treated=d.g % 2, hit=random.binomial(1, special.expit(d.eta)))
    with pytest.warns(lk.LinkfitWarning, match="do not identify the variances of g"):
        lk.glm(f"{response} ~ treated + {terms}", d, family)


def test_independent_effects_may_outnumber_the_rows():
    d, _ = grouped(4, 25, 45)
    assert lk.lm("y ~ x + (x || g)", d).loglik >= lk.lm("y ~ x + (1 | g)", d).loglik


def test_a_comparison_looks_at_the_groups_and_columns_and_not_only_their_names():
    d, random = grouped(5, 10, 100)
    small, big = lk.lm("y ~ u + (1 | g)", d), lk.lm("y ~ u + (x | g)", d)
    rescaled = lk.anova(small, big.update(data=d.assign(u=100 * d.u)))
    assert_allclose(rescaled, lk.anova(small.update(reml=False), big.update(reml=False)), rtol=1e-5)
    with pytest.raises(lk.LinkfitError, match="groups the rows differently"):
        lk.anova(small, big.update(data=d.assign(g=random.permutation(d.g))))


def test_a_variance_for_each_row_s_own_cell_is_named():
    d, _ = grouped(6, 20, 60)
    with pytest.warns(lk.LinkfitWarning, match="do not identify the variances of g"):
        lk.lm("y ~ 1 + (0 + visit || g)", d.assign(visit=(d.index // 20).astype(str)))


@pytest.mark.filterwarnings("error:The data do not identify")
def test_a_wide_term_in_two_groups_is_identified():
    d, _ = grouped(7, 2, 60, spread=30)
    assert lk.lm("y ~ 1 + (x + u | g)", d).singular


@pytest.mark.parametrize("ratio", [3e2, 3e3, 3e4])
@pytest.mark.parametrize("huge", [(1, 1), (1, 0), (0, 1)])
@pytest.mark.parametrize("groups", [12, 30])
def test_groups_far_apart_match_the_closed_form_of_a_balanced_design(ratio, huge, groups):
    random = np.random.default_rng(8)
    x = np.column_stack([np.ones(8), np.linspace(0, 2, 8)])
    y = x @ (random.normal(size=(groups, 2)) * np.where(huge, ratio, 3)).T + random.normal(size=(8, groups))
    d = pd.DataFrame({"y": y.T.ravel(), "x": np.tile(x[:, 1], groups), "g": np.repeat(np.arange(groups), 8)})
    lines, squares, *_ = np.linalg.lstsq(x, y)
    fit = lk.lm("y ~ x + (x | g)", d)
    assert fit.sigma == pytest.approx(np.sqrt(squares.mean() / 6), rel=1e-4)
    assert_allclose(fit.se, lines.std(axis=1, ddof=1) / np.sqrt(groups), rtol=1e-3)
    assert_allclose(fit.tidy().df, groups - 1, rtol=0.02)


def test_groups_so_far_apart_that_rounding_spoils_the_tests_are_refused():
    d, _ = grouped(9, 6, 12_000, spread=1.5e4)
    with pytest.raises(lk.DataError, match="rounding spoils"):
        lk.lm("y ~ x + (x | g)", d)


@pytest.mark.parametrize("seed", range(8))
def test_slopes_that_vary_far_more_than_intercepts_have_their_groups_degrees_of_freedom(seed):
    random = np.random.default_rng(seed)
    g, x = np.repeat(np.arange(5), 8), random.normal(size=40) + 1
    y = 100 * random.normal(size=(2, 5))[1, g] * x + random.normal(size=40)
    # Each slope is all but known, so this is a t test of five numbers.
    assert lk.lm("y ~ x + (x | g)", pd.DataFrame({"g": g, "x": x, "y": y})).tidy().df["x"] == pytest.approx(4, rel=0.02)
