"""Estimates on the edge of their range, and the search for the highest maximum."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import linkfit as lk
from linkfit.errors import collecting

EVEN = pd.DataFrame(
    {"y": [0, 1, 1, 2, 2, 2, 3, 3, 1, 4, 2, 1] * 2, "x": [45, 31, 52, 40, 60, 22, 38, 47, 29, 55, 34, 50] * 2}
)


def usable(fit, data, folder):
    """Call what must still work on an edge, and return the predictions."""
    fit.save(folder / "fit.json")
    with collecting():
        assert "Inf" in str(fit.table(intercept=True)) or "undetermined" in str(fit.table(intercept=True))
        assert str(lk.load(folder / "fit.json")) == str(fit)
        assert_allclose(lk.load(folder / "fit.json").predict(data), fit.fitted, rtol=1e-9)
        assert np.isfinite(fit.simulate(2, seed=0)).all(axis=None)
        assert np.isfinite(fit.residuals()).all()
        fit.explain()
        fit.drop1()
        return fit.predict(data, interval="prediction")


@pytest.mark.parametrize("zero", ["~ 1", "~ x"])
def test_no_excess_zeros_give_the_plain_fit(zero, tmp_path):
    plain = lk.glm("y ~ x", EVEN, "poisson")
    with pytest.warns(lk.BoundaryWarning, match="no excess zeros"):
        fit = plain.update(zero=zero)
    assert fit.part("zero")["estimate"].iloc[0] == -np.inf
    assert fit.loglik == pytest.approx(plain.loglik, abs=1e-10)
    assert_allclose(fit.tidy(), plain.tidy(), rtol=1e-6)
    new = {"x": [20, 65]}
    assert_allclose(fit.predict(new, interval="confidence"), plain.predict(new, interval="confidence"), rtol=1e-6)
    assert_allclose(fit.marginal(), plain.marginal(), rtol=1e-6)
    assert usable(fit, EVEN, tmp_path).notna().all(axis=None)


def test_the_upper_limit_of_absent_inflation_is_that_of_its_profile():
    with pytest.warns(lk.BoundaryWarning):
        fit = lk.glm("y ~ 1", EVEN, "poisson", zero="~ 1")
    lower, upper = fit.part("zero", interval="profile").iloc[0][["lower", "upper"]]
    share = special.expit(upper)

    def deviance(mean):
        return -2 * np.log((1 - share) * stats.poisson.pmf(EVEN.y, mean) + share * (EVEN.y == 0)).sum()

    assert lower == -np.inf
    assert optimize.minimize_scalar(deviance, bounds=(1, 4)).fun - fit.deviance == pytest.approx(3.841459, abs=1e-4)


@pytest.mark.parametrize("part", ["zero", "hurdle"])
def test_an_infinite_theta_gives_the_poisson_fit(part, tmp_path):
    data = pd.concat([EVEN, EVEN.assign(y=0)], ignore_index=True)
    with pytest.warns(lk.BoundaryWarning, match="theta is infinite"):
        fit = lk.glm("y ~ x", data, "negbin", **{part: "~ 1"})
    assert fit.theta == np.inf
    assert_allclose(fit.tidy(), fit.update(family="poisson").tidy(), rtol=1e-6)
    usable(fit, data, tmp_path)


def test_a_beta_binomial_without_overdispersion_is_the_binomial():
    data = {"k": [4, 5, 6, 5, 7, 7, 6, 8], "g": list("aaaabbbb")}
    with pytest.warns(lk.BoundaryWarning, match="family='binomial'"):
        fit = lk.glm("cbind(k, 10 - k) ~ g", data, "betabinomial")
    plain = fit.update(family="binomial")
    assert_allclose(fit.tidy(), plain.tidy(), rtol=1e-6, atol=1e-8)
    assert lk.anova(plain, fit)["p_value"].iloc[1] == 1


def test_theta_is_infinite_in_just_the_group_without_overdispersion():
    skewed = [0, 0, 1, 14, 2, 0, 9, 3, 0, 5]
    data = {"y": [*skewed, *EVEN.y], "g": ["a"] * 10 + ["b"] * 24}
    with pytest.warns(lk.BoundaryWarning, match="no overdispersion in 24 rows"):
        fit = lk.glm("y ~ g", data, "negbin", dispersion="~ g")
    apart = lk.glm("y ~ 1", {"y": skewed}, "negbin"), lk.glm("y ~ 1", EVEN, "poisson")
    assert_allclose(fit.part("dispersion")["estimate"], [np.log(apart[0].theta), np.inf], rtol=1e-6)
    assert fit.loglik == pytest.approx(sum(each.loglik for each in apart))


def test_a_vanishing_theta_under_a_hurdle_gives_the_logarithmic_distribution(tmp_path):
    positive = np.array([1] * 30 + [2] * 4 + [3, 5, 40, 90])
    data = pd.DataFrame({"y": [0] * 20 + [*positive]})
    with pytest.warns(lk.BoundaryWarning, match="logarithmic"):
        fit = lk.glm("y ~ 1", data, "negbin", hurdle="~ 1")
    best = optimize.minimize_scalar(lambda p: -stats.logser.logpmf(positive, p).sum(), bounds=(0.1, 0.999))
    assert (fit.theta, fit.coef.iloc[0]) == (0, -np.inf)
    assert fit.loglik == pytest.approx(20 * np.log(20 / 58) + 38 * np.log(38 / 58) - best.fun, abs=1e-5)
    assert_allclose(usable(fit, data, tmp_path)["fit"], data.y.mean(), rtol=1e-6)


def test_separation_in_the_zero_part_is_named(simulated, tmp_path):
    data = simulated(1, 120)
    data["visits"] = data.visits.where(data.g != "c", 0).where(data.g != "b", data["count"] + 1)
    with collecting() as caught:
        fit = lk.glm("visits ~ x + g", data, "poisson", hurdle="~ g")
    assert fit.part("zero")["estimate"].tolist()[1:] == [-np.inf, np.inf]
    assert np.isnan(fit.coef["g[c]"])
    assert "Separation in the zero part" in str(caught[1])
    assert "g[c]" in str(caught[0])
    assert (usable(fit, data, tmp_path)["fit"][data.g == "c"] == 0).all()
    with collecting():
        rest = fit.update(subset="g != 'c'")
    assert_allclose(fit.tidy()[:3], rest.tidy(), rtol=1e-6)


@pytest.mark.parametrize(("family", "link", "limit"), [("gaussian", None, -1), ("gamma", "log", -1), ("beta", None, 1)])
def test_a_group_without_variance_is_named(family, link, limit, simulated, tmp_path):
    data = simulated(2, 60)
    data["share"] = data.share.where(data.g != "c", 0.4)
    with pytest.warns(lk.BoundaryWarning, match=r"no variance.*dispersion\(g\[c\]\)"):
        fit = lk.glm("share ~ g", data, family, link=link, dispersion="~ g")
    assert fit.part("dispersion")["estimate"]["g[c]"] == limit * np.inf
    assert fit.loglik == np.inf
    rest = fit.update(subset="g != 'c'")
    assert_allclose([fit.coef[:2], fit.se[:2]], [rest.coef, rest.se], rtol=1e-4)
    assert_allclose(usable(fit, data, tmp_path)[data.g == "c"][["fit", "lower", "upper"]], 0.4, rtol=1e-4)
    with pytest.raises(lk.LinkfitError, match="no finite criterion"):
        fit.step()


def test_an_alias_in_one_part_leaves_the_other_alone(simulated):
    data = simulated(3, 200)
    with pytest.warns(lk.AliasWarning, match=r"zero\(I\(2 \* x\)\), which repeats zero\(x\)"):
        fit = lk.glm("visits ~ I(2 * x)", data, "poisson", zero="~ x + I(2 * x)")
    clean = fit.update(zero="~ x")
    assert_allclose(fit.tidy(), clean.tidy(), rtol=1e-7)
    assert fit.aic == pytest.approx(clean.aic)
    assert_allclose(fit.predict(data), clean.fitted, rtol=1e-7)


def test_the_highest_maximum_can_give_the_last_few_zeros_to_the_zero_part():
    data = pd.concat([EVEN, pd.DataFrame({"y": 0, "x": [61, 70]})], ignore_index=True)
    with pytest.warns(lk.SeparationWarning, match="1 in 2 rows"):
        fit = lk.glm("y ~ 1", data, "poisson", zero="~ x")
    assert fit.loglik == pytest.approx(lk.glm("y ~ 1", EVEN, "poisson").loglik)


@settings(max_examples=12)
@given(st.integers(0, 10_000), st.sampled_from([25, 80]), st.sampled_from([0, 0.1, 0.4]))
def test_no_start_of_a_general_optimiser_does_better(seed, rows, inflation):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    y = random.poisson(np.exp(0.5 + 0.5 * x)) * (random.random(rows) > inflation)

    def loss(b):
        z, count = b[2] + b[3] * x, stats.poisson.logpmf(y, np.exp(np.clip(b[0] + b[1] * x, -30, 30)))
        return (np.logaddexp(0, z) - np.logaddexp(np.where(y == 0, z, -np.inf), count)).sum()

    with collecting():
        fit = lk.glm("y ~ x", {"y": y, "x": x}, "poisson", zero="~ x")
    best = min(optimize.minimize(loss, [0.5, 0.5, *random.normal(0, 4, 2)]).fun for _ in range(3))
    assert fit.loglik > -best - 1e-6


def test_many_rows_give_the_same_maximum_in_any_order(simulated):
    data = simulated(4, 14_000)
    fits = [lk.glm("days ~ x + g", rows, "negbin", zero="~ x") for rows in (data, data.sort_values("days"))]
    assert_allclose(*(fit.part("zero") for fit in fits), rtol=1e-6)


def test_a_profile_that_levels_off_has_no_limit():
    random = np.random.default_rng(1)
    x = random.normal(size=120)
    fit = lk.glm(
        "y ~ x",
        {"x": x, "y": random.negative_binomial(0.2, 0.2 / (0.2 + np.exp(0.7 + 0.3 * x)))},
        "negbin",
        hurdle="~ 1",
    )
    # The logarithmic limit, which a tiny theta all but gives, fits nearly as well.
    assert fit.update(family=lk.NegativeBinomial(1e-8)).deviance < fit.deviance + 3.84
    assert fit.confint()["lower"].iloc[0] == -np.inf
    assert np.isfinite(fit.confint().iloc[1]).all()


def test_a_separated_hurdle_has_the_logistic_models_limits():
    random = np.random.default_rng(0)
    x = random.lognormal(0, 2.5, 200)
    data = {"x": x, "y": (1 + random.poisson(2, 200)) * (x < 1)}
    with collecting():
        ours = lk.glm("y ~ 1", data, "poisson", hurdle="~ x").part("zero", interval="profile")
        logistic = lk.glm("I(y == 0) ~ x", data, "binomial").confint()
    assert_allclose(ours[["lower", "upper"]], logistic, rtol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_many_trials_without_overdispersion_converge(seed):
    data = {"k": np.random.default_rng(seed).binomial(1_000_000, 0.3, 100)}
    with collecting():
        fit = lk.glm("cbind(k, 1e6 - k) ~ 1", data, "betabinomial")
    assert fit.loglik > fit.update(family="binomial").loglik - 1e-5


def test_separated_rows_leave_an_estimated_dispersion_alone(simulated):
    data = simulated(5, 200)
    with collecting():
        fit = lk.glm("I(cost * (g != 'c')) ~ x + g", data, "tweedie")
    assert_allclose(fit.tidy()[:3], fit.update(subset="g != 'c'").tidy(), rtol=1e-4)


@pytest.mark.parametrize(("response", "family"), [("k", "negbin"), ("cbind(k, 60 - k)", "betabinomial")])
def test_a_level_of_zeros_says_nothing_of_its_dispersion(frame, response, family):
    data = frame.assign(k=frame.k.clip(upper=60) * (frame.g != "c"))
    with collecting() as warnings:
        fit = lk.glm(f"{response} ~ g", data, family, dispersion="~ g")
    others = fit.update(subset="g != 'c'").part("dispersion").estimate
    assert_allclose(fit.part("dispersion").estimate, [*others, np.nan], rtol=1e-5)
    assert not any("overdispersion" in str(each) for each in warnings)


def test_a_dispersion_without_terms_is_one(frame):
    fit = lk.glm("k ~ x", frame, "negbin", dispersion="~ 0")
    assert (fit.theta, fit.theta_se) == (1, None)
    assert "Theta: 1 (fixed)" in str(fit)
    assert_allclose(fit.coef, lk.glm("k ~ x", frame, lk.NegativeBinomial(theta=1)).coef, rtol=1e-6)
    assert lk.glm("y ~ x", frame, dispersion="~ 0").dispersion == 1


@pytest.mark.parametrize("part", ["zero", "hurdle"])
def test_a_row_that_is_slightly_along_a_separating_column_is_at_its_limit(frame, part):
    rare = np.arange(len(frame)) < 4
    data = frame.assign(rare=1 * rare, k=frame.k * ~rare * frame.hit)
    with collecting():
        fit = lk.glm("k ~ g + rare", data, "poisson", **{part: "~ 1" if part == "zero" else "~ rare"})
        means = fit.means("g")
        if part == "zero":
            conditional = fit.predict({"g": ["a"], "rare": [0.02]}, "conditional", "confidence")
            assert_allclose(conditional, [[0, np.nan, np.nan, np.nan]])
        slight, whole = (fit.predict({"g": ["a"], "rare": [each]}, interval="prediction") for each in (0.02, 1))
    assert_allclose(means, [[0, np.nan, np.nan, np.nan]] * 3)
    assert_allclose(slight, whole, atol=1e-12)


def test_a_fit_that_leaves_a_coefficient_open_is_saved_whole(frame, tmp_path):
    rare = np.arange(len(frame)) < 4
    data = frame.assign(rare=1 * rare, y=frame.y * ~rare * frame.hit)
    with collecting():
        fit = lk.glm("y ~ x + rare", data, "gamma", link="log", hurdle="~ x")
        fit.save(tmp_path / "fit.json")
        assert_allclose(lk.load(tmp_path / "fit.json").predict(data), fit.predict(data))
