import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import linkfit as lk


@pytest.fixture(scope="module")
def rows(grouped):
    return grouped(1, 60, slope=0.6)


def variances(fit, x):
    z = np.array([np.ones(len(x)), x])
    return np.einsum("an,ab,bn->n", z, fit.random_cov["g"], z)


@pytest.fixture(scope="module")
def counts(rows):
    return lk.glm("count ~ x + f + offset(log(t)) + (x | g)", rows, "poisson")


def test_log_link_has_the_lognormal_mean_and_its_slope(counts, rows):
    rates = counts.predict(rows.assign(t=1), random=False) * np.exp(variances(counts, rows.x) / 2)
    assert_allclose(counts.means(over="rows", groups="average").estimate, np.average(rates, weights=rows.t))
    (_, both), (_, own) = counts.random_cov["g"].to_numpy()
    slopes = rates * (counts.coef["x"] + both + own * rows.x)
    assert_allclose(counts.marginal("x", groups="average").estimate, np.average(slopes, weights=rows.t), rtol=1e-7)


def test_probit_is_attenuated_by_each_rows_variance(rows):
    fit = lk.glm("cbind(hits, t - hits) ~ x + (x | g)", rows, "binomial", link="probit")
    x = np.array([-2.0, 0.0, 3.0])
    expected = special.ndtr((fit.coef.iloc[0] + fit.coef["x"] * x) / np.sqrt(1 + variances(fit, x)))
    assert_allclose(fit.means("x", at={"x": x}, groups="average").estimate, expected, rtol=1e-10)


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_other_links_agree_with_adaptive_integration(link, grouped):
    fit = lk.glm("hit ~ 1 + (1 | g)", grouped(2, 60, spread=3), "binomial", link=link)
    normal = stats.norm(fit.coef.iloc[0], fit.variances(None).estimate.iloc[0])
    expected, _ = integrate.quad(lambda eta: fit.link.inverse(np.array(eta)) * normal.pdf(eta), -40, 40, points=[0])
    assert_allclose(fit.means(groups="average").estimate, expected, rtol=1e-8)


def test_errors_include_those_of_the_variance(grouped):
    """With large counts the groups' effects are known, so the log of the mean has the variance v/n + v²/2n."""
    data = grouped(3, 200, spread=1.5)
    data["y"] = np.random.default_rng(0).poisson(np.exp(9 + data.groupby("g").eta.transform("mean")))
    fit = lk.glm("y ~ 1 + (1 | g)", data, "poisson")
    v = fit.random_cov["g"].iloc[0, 0]
    for over in ("grid", "rows"):
        found = fit.means(groups="average", over=over)
        assert_allclose(found.std_error / found.estimate, np.sqrt((v + v**2 / 2) / 200), rtol=2e-3)


def test_errors_agree_with_the_bootstrap(grouped):
    fit = lk.glm("hit ~ x + (1 | g)", grouped(4, 40, spread=2), "binomial", points=9)
    drawn = fit.bootstrap(lambda each: each.means("x", groups="average"), n=80, seed=1)
    assert_allclose(fit.means("x", groups="average").std_error, drawn.std_error, rtol=0.2)


def test_a_saved_fit_gives_the_same(counts, tmp_path):
    counts.save(tmp_path / "fit.json")
    assert_allclose(lk.load(tmp_path / "fit.json").means("f", groups="average"), counts.means("f", groups="average"))


def test_the_notes_say_which_groups(counts):
    assert "typical group" in str(counts.effect_table())
    assert "typical" not in str(counts.effect_table(counts.marginal(groups="average")))


def test_without_a_variance_the_average_is_typical():
    with pytest.warns(lk.BoundaryWarning):
        fit = lk.glm("y ~ 1 + (1 | g)", {"y": [0, 1, 1] * 6, "g": np.repeat(range(6), 3)}, "binomial")
    assert_allclose(fit.means(groups="average"), fit.means())


def test_a_linear_model_has_one_answer(rows):
    fit = lk.lm("y ~ f + (x | g)", rows)
    assert_allclose(fit.means("f", groups="average"), fit.means("f"))


def test_a_slope_that_is_only_random_needs_the_rows(rows):
    fit = lk.glm("count ~ f + (x | g)", rows, "poisson")
    with pytest.raises(lk.LinkfitError, match="over='rows'"):
        fit.means("f", groups="average")
    expected = (fit.predict(random=False) * np.exp(variances(fit, rows.x) / 2)).mean()
    assert_allclose(fit.means(over="rows", groups="average").estimate, expected)


def test_crossed_factors_and_a_varying_factor_add_their_variances(rows):
    fit = lk.glm("count ~ f + (f | g) + (1 | t)", rows, "poisson")
    cov = fit.random_cov["g"].to_numpy()
    total = np.array([cov[0, 0], cov.sum()]) + fit.random_cov["t"].iloc[0, 0]
    assert_allclose(fit.means("f", groups="average").estimate, fit.means("f").estimate * np.exp(total / 2))


@pytest.mark.parametrize("random", [" + (1 | g)", ""])
def test_a_prediction_at_the_middle_of_the_years_rests_on_the_groups_alone(random):
    """The groups are balanced, so its interval is that of the mean of their four means."""
    draw = np.random.default_rng(0)
    d = pd.DataFrame({"g": np.repeat(np.arange(4), 21), "year": np.tile(np.arange(2000, 2021), 4)})
    d["y"] = draw.normal(size=4)[d.g] + draw.normal(0, 0.5, len(d))
    fit, new = lk.lm("y ~ year" + random, d), {"year": [2010]}
    if random:
        found = fit.predict(new, interval="confidence", random=False)
    else:
        found = fit.robust(cluster="g").predict(new, interval="confidence")
    assert_allclose(found.iloc[0, 2:], stats.ttest_1samp(d.groupby("g").y.mean(), 0).confidence_interval(), rtol=1e-4)


def test_the_icc_of_a_rate_is_that_of_its_count_in_any_unit_of_exposure():
    herds = lk.datasets.load("cbpp").assign(days=lambda d: 365 * d["size"], rate=lambda d: d.incidence / d.days)
    counts = lk.glm("incidence ~ period + offset(log(days)) + (1 | herd)", herds, "poisson")
    rates = lk.glm("rate ~ period + (1 | herd)", herds, "poisson", weights="days")
    assert rates.icc == pytest.approx(counts.icc, rel=1e-4)
