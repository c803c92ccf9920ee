"""Conditional logistic regression, against the sum over every way to place each stratum's events."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import linkfit as lk

FORMULA = "y ~ x + z + strata(set)"


def matched(seed=0, sets=40):
    random = np.random.default_rng(seed)
    codes = np.arange(sets).repeat(random.integers(1, 8, sets))
    x, z = random.normal(size=len(codes)) + codes, random.integers(0, 2, len(codes))
    y = random.random(len(codes)) < special.expit(0.7 * (x - codes) - 0.5 * z + random.normal(size=sets)[codes])
    rows = pd.DataFrame({"y": y * 1, "x": x, "z": z, "set": codes, "age": 20 + codes % 7, "o": np.sin(x)})
    return rows.sample(frac=1, random_state=seed)


def enumerated(rows, coef, offset):
    """The log-likelihood, its gradient and the information."""
    loglik, score, information = 0.0, 0.0, 0.0
    for _, own in rows.groupby("set"):
        x, y = own[["x", "z", "o"]].to_numpy(), own["y"].to_numpy()
        sums = np.array([x[list(each)].sum(axis=0) for each in combinations(range(len(y)), y.sum())]) - y @ x
        eta = sums @ [*coef, offset]
        chance, sums = special.softmax(eta), sums[:, :2]
        mean = chance @ sums
        loglik, score = loglik - special.logsumexp(eta), score - mean
        information = information + (sums.T * chance) @ sums - np.outer(mean, mean)
    return loglik, score, information


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.booleans())
def test_the_estimate_is_the_maximum_of_the_exact_likelihood(seed, offset):
    rows = matched(seed)
    fit = lk.glm(FORMULA + " + offset(o)" * offset, rows, "binomial")
    loglik, score, information = enumerated(rows, fit.coef, offset)
    assert_allclose(fit.loglik, loglik, rtol=1e-10)
    assert_allclose(score, 0, atol=1e-5)
    assert_allclose(fit.vcov, np.linalg.inv(information), rtol=1e-5, atol=1e-9)
    assert_allclose(fit.null_deviance, -2 * enumerated(rows, [0, 0], offset)[0], rtol=1e-10)


def test_pairs_give_the_ratio_of_the_discordant_ones():
    pairs = [(1, 0)] * 21 + [(0, 1)] * 8 + [(1, 1)] * 30 + [(0, 0)] * 5
    rows = pd.DataFrame({"x": np.ravel(pairs), "y": [1, 0] * len(pairs), "pair": np.arange(len(pairs)).repeat(2)})
    fit = lk.glm("y ~ x + strata(pair)", rows, "binomial")
    assert_allclose([fit.coef["x"], fit.se["x"]], [np.log(21 / 8), np.sqrt(1 / 21 + 1 / 8)], rtol=1e-6)


def test_one_large_table_gives_the_conditional_odds_ratio():
    rows = pd.DataFrame({"x": [1, 0], "events": [300, 250], "others": [150, 400], "set": 1})
    fit = lk.glm("cbind(events, others) ~ x + strata(set)", rows, "binomial")
    expected = stats.contingency.odds_ratio(rows[["events", "others"]].to_numpy()).statistic
    assert_allclose(np.exp(fit.coef["x"]), expected, rtol=1e-6)


def test_counts_stand_for_their_rows():
    rows = matched().assign(x=lambda own: own["x"].round())
    counted = rows.groupby(["y", "x", "z", "set"], as_index=False).size()
    fits = lk.glm(FORMULA, rows, "binomial"), lk.glm(FORMULA, counted, "binomial", freq="size")
    assert_allclose(fits[0].tidy(), fits[1].tidy(), rtol=1e-5)


def test_a_variable_that_was_matched_on_has_no_effect_but_can_interact():
    with pytest.warns(lk.AliasWarning, match="age"):
        fit = lk.glm("y ~ x + z * age + strata(set)", matched(), "binomial")
    assert np.isnan(fit.coef["age"])
    with pytest.warns(lk.AliasWarning, match="Not estimable"):
        assert fit.contrast("age")["estimate"].isna().all()
    at_25 = fit.contrast("z", at={"age": 25})["estimate"]
    assert_allclose(at_25, fit.coef["z"] + 25 * fit.coef["z:age"])


def test_tests_and_crude_estimates_keep_the_strata():
    fit = lk.glm(FORMULA, matched(), "binomial")
    smaller = fit.update(". ~ . - z")
    assert smaller.formula == "y ~ x + strata(set)"
    assert_allclose(fit.drop1().loc["z", "statistic"], 2 * (fit.loglik - smaller.loglik), rtol=1e-8)
    assert f"{np.exp(smaller.coef['x']):.2f}" in str(fit.table(exponentiate=True, crude=True))


def test_nothing_speaks_of_probabilities():
    rows = matched()
    fit = lk.glm(FORMULA, rows, "binomial")
    assert "probability" not in str(fit.explain())
    for member in (fit.predict, fit.marginal, fit.to_sql):
        with pytest.raises(lk.LinkfitError, match="no probabilities"):
            member()
    plain = lk.glm("y ~ x + z", rows, "binomial")
    assert "not conditional on the same strata" in " ".join(str(lk.compare(fit, plain)).split())
    with pytest.raises(lk.LinkfitError, match="different strata"):
        lk.anova(plain, fit)


def test_the_bic_counts_events():
    rows = matched()
    fit = lk.glm(FORMULA, rows, "binomial")
    expected = 2 * np.log(rows["y"].sum()) - 2 * fit.loglik
    assert_allclose([fit.bic, fit.glance()["bic"][0], fit.step(criterion="bic").steps["bic"][0]], expected)


def test_a_saved_fit_is_whole(tmp_path):
    fit = lk.glm(FORMULA, matched(), "binomial")
    fit.save(tmp_path / "fit.json")
    assert str(lk.load(tmp_path / "fit.json")) == str(fit)
    assert lk.load(tmp_path / "fit.json").bic == fit.bic
    assert_allclose(lk.load(tmp_path / "fit.json", data=matched()).drop1(), fit.drop1())


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("y ~ x + strata(y)", "binomial", "No stratum has both"),
        (FORMULA, "poisson", "binomial"),
        ("y ~ x:strata(set)", "binomial", "by itself"),
    ],
)
def test_refusals(formula, family, message):
    with pytest.raises(lk.LinkfitError, match=message):
        lk.glm(formula, matched(), family)


def test_only_fits_within_the_same_strata_are_pooled():
    fit, other = (lk.glm(FORMULA, matched(seed), "binomial") for seed in (0, 1))
    assert_allclose(lk.pool([fit, other]).coef, (fit.coef + other.coef) / 2)
    with pytest.raises(lk.LinkfitError, match="different strata, so they cannot be pooled: set, against age"):
        lk.pool([fit, lk.glm("y ~ x + z + strata(age)", matched(1), "binomial")])
