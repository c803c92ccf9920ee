"""Separation within strata, and columns so skewed that they look like it."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special

import linkfit as lk


def pairs(**differences):
    """Matched pairs, from each case's values less its control's."""
    cases = pd.DataFrame(differences).rename_axis("set").reset_index().assign(y=1)
    return pd.concat([cases, cases.assign(y=0, **dict.fromkeys(differences, 0))], ignore_index=True)


def exposed_cases():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"set": np.arange(120) // 6, "y": random.integers(0, 2, 120), "x": random.normal(size=120)})
    return rows.assign(rare=rows["y"] * (random.random(120) < 0.2))


def limits(differences):
    """Where each coefficient can run without lowering any difference, by the simplex method."""

    def can_rise(form):
        return optimize.linprog(-form, -differences, np.zeros(len(differences)), bounds=(-1, 1)).fun < -1e-7

    ends = {(False, False): 0, (True, False): np.inf, (False, True): -np.inf, (True, True): np.nan}
    return [ends[can_rise(form), can_rise(-form)] for form in np.eye(differences.shape[1])]


@pytest.mark.parametrize("seed", range(40))
def test_the_infinite_estimates_are_those_of_a_linear_programme_on_all_pairs(seed):
    random = np.random.default_rng(seed)
    x = random.integers(0, [4, 2, 3], (18, 3))
    y = x @ [1.5, -3, 1] + random.logistic(size=18) > 1.7
    rows = pd.DataFrame(x, columns=["a", "b", "c"]).assign(y=y * 1, set=np.arange(18) // 6)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        coef = lk.glm("y ~ a + b + c + strata(set)", rows, "binomial").coef
    cases, controls = np.nonzero(np.outer(y, ~y) & np.equal.outer(*[rows["set"].to_numpy()] * 2))
    expected = limits(x[cases] - x[controls])
    assert_array_equal(np.where(np.isfinite(coef), 0, coef), expected)
    assert [each.category for each in caught] == [lk.SeparationWarning] * any(expected)


def test_the_other_coefficients_are_those_of_the_rows_that_are_left(tmp_path):
    rows = exposed_cases()
    with pytest.warns(lk.SeparationWarning, match=r"rare \(\+inf\)"):
        fit = lk.glm("y ~ x + rare + strata(set)", rows, "binomial")
    left = lk.glm("y ~ x + strata(set)", rows[rows["rare"] == 0], "binomial")
    assert_allclose(fit.tidy().loc["x"], left.tidy().loc["x"], rtol=1e-6)
    without = lk.glm("y ~ x + strata(set)", rows, "binomial")
    assert_allclose(fit.drop1().loc["rare", "statistic"], 2 * (left.loglik - without.loglik))
    fit.save(tmp_path / "fit.json")
    assert str(lk.load(tmp_path / "fit.json")) == str(fit)


def test_a_separating_combination_leaves_its_complement_finite():
    rows = pairs(a=[1] * 7 + [-1] * 3 + [1], b=[1] * 7 + [-1] * 3 + [0])
    with pytest.warns(lk.SeparationWarning, match=r"a \(\+inf\), b \(-inf\)"):
        fit = lk.glm("y ~ a + b + strata(set)", rows, "binomial")
    found = fit.contrast({"a": 1, "b": 1})[["estimate", "std_error"]]
    assert_allclose(found, [[np.log(7 / 3), np.sqrt(1 / 7 + 1 / 3)]], rtol=1e-6)


@pytest.mark.parametrize("far", [1e3, 1e6, 1e9, 1e12, 1e15])
def test_a_far_out_pair_that_agrees_changes_nothing(far):
    fit = lk.glm("y ~ x + strata(set)", pairs(x=[1] * 7 + [-1] * 3 + [far]), "binomial")
    assert_allclose([fit.coef["x"], fit.se["x"]], [np.log(7 / 3), np.sqrt(1 / 7 + 1 / 3)], rtol=1e-6)


@pytest.mark.parametrize("far", [1e3, 1e9, 1e13])
def test_a_far_out_pair_neither_hides_separation_nor_spreads_it(far):
    rows = pairs(x=[1] * 7 + [-1] * 3 + [far], rare=[0] * 10 + [1])
    with pytest.warns(lk.SeparationWarning):
        fit = lk.glm("y ~ x + rare + strata(set)", rows, "binomial")
    assert_allclose(fit.coef, [np.log(7 / 3), np.inf], rtol=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_a_very_skewed_column_reaches_the_maximum(seed):
    random = np.random.default_rng(seed)
    x = np.column_stack([np.subtract(*random.lognormal(0, 6, (2, 200))), random.normal(size=200)])
    x *= np.sign(x.sum(axis=1) + random.logistic(size=200))[:, None]
    fit = lk.glm("y ~ a + b + strata(set)", pairs(a=x[:, 0], b=x[:, 1]), "binomial")
    wrong = special.expit(-x @ fit.coef.to_numpy())
    assert_allclose(wrong @ x * fit.se, 0, atol=1e-6)
    assert_allclose(fit.vcov, np.linalg.inv(x.T * wrong * (1 - wrong) @ x), rtol=1e-6)


def test_a_finite_maximum_that_rounding_hides_is_named():
    rows = pairs(x=[1] * 7 + [-1] * 3 + [0, 1e6], rare=[0] * 10 + [1, -1])
    with pytest.warns(lk.SeparationWarning, match="flat to rounding in rare,"):
        fit = lk.glm("y ~ x + rare + strata(set)", rows, "binomial")
    assert_allclose([fit.coef["x"], fit.se["x"]], [np.log(7 / 3), np.sqrt(1 / 7 + 1 / 3)], rtol=1e-6)
