"""Tweedie's likelihood, and the estimate of its power."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import linkfit as lk
from linkfit.errors import collecting

R = json.loads((Path(__file__).parents[1] / "reference" / "tweedie.json").read_text())
FORMULA = "y ~ x + z + offset(o)"


def simulated(power, dispersion, rows=200, seed=0, weighted=False):
    """A Poisson number of gamma amounts. A tenth of the rows are in group b."""
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    w = np.exp(random.normal(size=rows) * weighted)
    mu = np.exp(1 + 0.5 * x)
    rate = w * mu ** (2 - power) / (dispersion * (2 - power))
    shape = (2 - power) / (power - 1)
    y = random.gamma(random.poisson(rate) * shape, mu / (rate * shape))
    return pd.DataFrame({"y": y, "x": x, "w": w, "g": np.where(np.arange(rows) % 10, "a", "b")})


def plain_loglik(y, mu, dispersion, power):
    """Sum the mixture term by term."""
    y, mu = np.asarray(y), np.asarray(mu)
    rate = mu ** (2 - power) / (dispersion * (2 - power))
    shape = (2 - power) / (power - 1)
    counts = np.arange(1, 80)[:, None]
    amounts = stats.gamma.logpdf(np.where(y > 0, y, 1), counts * shape, scale=mu / (rate * shape))
    return np.where(y > 0, special.logsumexp(stats.poisson.logpmf(counts, rate) + amounts, axis=0), -rate).sum()


def density(power, y, mu, weight, dispersion):
    return lk.Tweedie(power).log_density(*np.broadcast_arrays(np.atleast_1d(y), mu, weight), dispersion)


@pytest.fixture(scope="module")
def data():
    return simulated(1.5, 2)


@pytest.fixture(scope="module")
def fit(data):
    return lk.glm("y ~ x + g", data, "tweedie")


def test_density_against_r():
    grid = pd.DataFrame(R["densities"])
    for (power, dispersion), rows in grid.groupby(["power", "dispersion"]):
        found = density(power, rows.y.to_numpy(), 2.5, rows.weight.to_numpy(), dispersion)
        assert_allclose(found, rows.density, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("power", [1.02, 1.3, 1.7, 1.999])
@pytest.mark.parametrize("dispersion", [1e-9, 1e-5, 1e-2, 1])
def test_density_has_mass_one_and_the_familys_moments(power, dispersion):
    spread = np.sqrt(dispersion)
    logs = np.linspace(-30 * spread, min(30 * spread, 4), 20_001)
    y = np.exp(logs)
    mass = np.exp(density(power, y, 1.0, 1.0, dispersion) + logs)
    zero = np.exp(density(power, 0.0, 1.0, 1.0, dispersion))[0]
    found = [integrate.trapezoid(mass * each, logs) for each in (1, y, (y - 1) ** 2)]
    assert_allclose(np.add(found, [zero, 0, zero]), [1, 1, dispersion], rtol=2e-6)


@pytest.mark.parametrize("case", R["fits"], ids=lambda case: f"{case['power']:.2f}")
def test_fit_against_glmmtmb(case):
    data = pd.DataFrame(case["data"])
    fit = lk.glm(FORMULA, data, "tweedie", weights="w")
    assert_allclose([*fit.coef, fit.power], [*case["coef"], case["power"]], atol=2e-5)
    assert_allclose([fit.loglik, fit.aic, fit.bic], case["measures"], atol=1e-5)
    assert fit.power_se == pytest.approx(case["power_se"], rel=0.01)
    fixed = fit.update(family=lk.Tweedie(1.4))
    assert_allclose([fixed.loglik, fixed.aic, fixed.bic], case["at_1.4"], atol=1e-5)
    assert fit.drop1().aic["z"] == pytest.approx(case["smaller_aic"], abs=1e-5)
    assert lk.anova(fit.update(". ~ . - z"), fit).p_value.iloc[1] == pytest.approx(case["p_value"], rel=1e-3)
    freed = lk.anova(fit, fixed).iloc[1]
    assert_allclose([freed.df, freed.statistic], [1, 2 * (case["measures"][0] - case["at_1.4"][0])], atol=1e-4)


def test_days_absent_against_glmmtmb():
    fit = lk.glm("Days ~ Eth + Age", lk.datasets.load("quine"), "tweedie")
    assert_allclose([fit.power, fit.loglik], [R["quine"]["power"], R["quine"]["loglik"]], atol=1e-5)


def test_whole_numbers_get_the_interior_maximum():
    fit = lk.glm("round(y) ~ x", simulated(1.3, 2), "tweedie")
    powers = 1.01, fit.power - 0.01, fit.power + 0.01
    spurious, *sides = (fit.update(family=lk.Tweedie(power)).loglik for power in powers)
    assert max(sides) < fit.loglik < spurious


def test_the_likeliest_dispersion_is_the_highest_of_many_maxima():
    data = simulated(1.02, 1.5, rows=60)
    fit = lk.glm("y ~ x", data, lk.Tweedie(1.02))

    def loss(dispersion):
        return -plain_loglik(data.y, fit.fitted, dispersion, 1.02)

    grid = np.geomspace(0.5, 4, 300)
    losses = np.array([loss(each) for each in grid])
    assert ((losses[1:-1] < losses[:-2]) & (losses[1:-1] < losses[2:])).sum() > 1
    best = optimize.minimize_scalar(loss, tuple(grid[losses.argmin() + np.arange(-1, 2)]))
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-5)


def test_a_known_dispersion_is_used_and_not_counted(fit, data):
    known = fit.with_dispersion(3)
    assert known.loglik == pytest.approx(plain_loglik(data.y, fit.fitted, 3, fit.power), abs=1e-5)
    assert known.aic == pytest.approx(6 - 2 * known.loglik)
    assert known.power_se is None
    assert fit.with_dispersion().aic == fit.aic


def test_the_power_is_held_for_errors_and_tests(fit):
    held = fit.update(family=lk.Tweedie(fit.power))
    assert_allclose(fit.tidy(), held.tidy(), rtol=1e-6)
    assert_allclose(fit.drop1().p_value, held.drop1().p_value, rtol=1e-5)
    assert_allclose(fit.robust().se, held.robust().se, rtol=1e-6)
    assert fit.aic == pytest.approx(held.aic + 2)


@pytest.mark.parametrize(("power", "dispersion", "weighted"), [(1.6, 2, True), (1.3, 200, False), (1.04, 2, False)])
def test_many_rows_get_the_maximum_of_them_all(power, dispersion, weighted):
    data = simulated(power, dispersion, rows=70_000, weighted=weighted)
    fit = lk.glm("y ~ x", data, "tweedie", weights="w")
    assert abs(fit.power - power) < 4 * fit.power_se
    sides = [fit.update(family=lk.Tweedie(fit.power + side * fit.power_se)).loglik for side in (-1, 1)]
    assert_allclose(fit.loglik - np.array(sides), 0.5, atol=0.03)


@pytest.mark.parametrize(("rows", "dispersion", "least"), [(40, 2, 0.8), (400, 20, 0.88)])
def test_the_interval_covers_the_power(rows, dispersion, least):
    with collecting():
        fits = [
            lk.glm("y ~ x + g", simulated(1.5, dispersion, rows, seed, True), "tweedie", weights="w")
            for seed in range(80)
        ]
    assert least <= np.mean([abs(fit.power - 1.5) < 1.96 * fit.power_se for fit in fits]) < 1


def test_a_rival_power_is_named(tmp_path):
    with collecting():
        fits = [lk.glm("y ~ x", simulated(1.2, 1, 30, seed, True), "tweedie", weights="w") for seed in range(8)]
    doubted = [fit for fit in fits if "less certain" in " ".join(str(fit).split())]
    assert doubted
    for fit in doubted:
        rival = fit._estimate.likelihood.rival
        assert fit.update(family=lk.Tweedie(rival)).loglik > fit.loglik - 2
        assert abs(rival - fit.power) > 3 * fit.power_se


def test_the_unit_of_the_response_changes_no_power(fit):
    for unit in (1e-12, 1e12):
        assert fit.update(f"I(y * {unit}) ~ .").power == pytest.approx(fit.power, abs=1e-6)


def test_frequencies_are_repeated_rows():
    data = simulated(1.4, 2, weighted=True).assign(times=np.arange(200) % 3)
    counted = lk.glm("y ~ x", data, "tweedie", weights="w", freq="times")
    repeated = lk.glm("y ~ x", data.loc[data.index.repeat(data.times)], "tweedie", weights="w")
    assert_allclose(counted.glance(), repeated.glance(), rtol=1e-6)


def test_streamed_rows_may_have_blocks_of_zeros(fit, data, tmp_path):
    for name, part in data.groupby(data.y > 0):
        part.to_parquet(tmp_path / f"{name}.parquet", index=False)
    with lk.options(memory="1KB"):
        assert_allclose(lk.glm("y ~ x + g", tmp_path / "*.parquet", "tweedie").glance(), fit.glance(), rtol=1e-6)


def test_a_loaded_fit_keeps_its_power_and_estimates_it_again(fit, data, tmp_path):
    fit.save(tmp_path / "fit.json")
    assert str(lk.load(tmp_path / "fit.json")) == str(fit)
    assert lk.load(tmp_path / "fit.json", data).update("y ~ 1").power == lk.glm("y ~ 1", data, lk.Tweedie()).power


def test_each_family_has_its_own_shape(fit, data):
    assert (fit.theta, fit.theta_se) == (None, None)
    assert f"Power: {fit.power:.4f} (standard error" in str(fit)
    assert_allclose(fit.glance()[["power", "power_se"]], [[fit.power, fit.power_se]])
    counts = lk.glm("round(y) ~ x", data, "negbin")
    assert (counts.power, counts.power_se) == (None, None)


@pytest.mark.parametrize("family", ["tweedie", lk.Tweedie(1.5)])
def test_step_uses_each_models_aic(data, family):
    fit = lk.glm("y ~ x + g", data, family)
    assert_allclose(fit.step().steps.aic, [fit.aic, fit.update("y ~ x").aic])


def test_one_mean_for_each_group_gives_one_power_under_any_link(data):
    powers = [lk.glm("y ~ g", data, "tweedie", link=link).power for link in ("log", "identity", "sqrt", "inverse")]
    assert_allclose(powers, powers[0], atol=1e-6)


def test_a_group_of_zeros_says_nothing_of_the_power(data):
    with pytest.warns(lk.SeparationWarning):
        fit = lk.glm("I(y * (g == 'a')) ~ x + g", data, "tweedie")
    rest = lk.glm("y ~ x", data[data.g == "a"], "tweedie")
    assert_allclose([fit.power, fit.power_se, fit.loglik], [rest.power, rest.power_se, rest.loglik], rtol=1e-5)


def test_without_zeros_the_limit_is_the_gamma_fit(data):
    data = data.assign(y=np.random.default_rng(0).wald(np.exp(data.x), 1))
    with pytest.warns(lk.BoundaryWarning, match="gamma"):
        fit = lk.glm("y ~ x", data, "tweedie")
    assert fit.power == 2
    assert np.isnan(fit.power_se)
    assert_allclose(fit.tidy(), lk.glm("y ~ x", data, "gamma", link="log").tidy(), rtol=1e-6)
    best = optimize.minimize_scalar(lambda k: -stats.gamma.logpdf(data.y, k, scale=fit.fitted / k).sum(), (0.5, 1))
    assert fit.loglik == pytest.approx(-best.fun)
    with pytest.warns(lk.SeparationWarning), pytest.warns(lk.BoundaryWarning, match="nears 2"):
        assert fit.update("I(y * (g == 'a')) ~ x + g").power > 1.99


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (lambda random, mu: random.poisson(mu), "whole numbers"),
        (lambda random, mu: 5 + mu + random.normal(size=len(mu)), "no faster than the mean"),
        (lambda random, mu: 2.5 * (np.arange(len(mu)) == 0), "too few"),
    ],
)
def test_a_power_that_falls_to_one_is_named(data, response, cause):
    data = data.assign(y=response(np.random.default_rng(0), np.exp(1 + 0.4 * data.x)))
    with pytest.warns(lk.BoundaryWarning, match=cause):
        fit = lk.glm("y ~ x", data, "tweedie")
    assert fit.power < 1.02
    assert np.isnan(fit.power_se)
    assert np.isfinite(fit.se).all()


@pytest.mark.parametrize(("response", "cause"), [("I(0 * y)", "every response is zero"), ("exp(x)", "perfect")])
def test_rows_that_say_nothing_of_the_power_are_named(data, response, cause):
    with pytest.warns(lk.LinkfitWarning) as caught:
        fit = lk.glm(f"{response} ~ x", data, "tweedie")
    said = " ".join(str(each.message) for each in caught)
    assert "power cannot be estimated" in said
    assert cause in said
    assert np.isnan(fit.power_se)


def test_the_probability_of_a_zero_is_not_compared_with_a_density(fit, data):
    assert "probability of a zero" in " ".join(str(lk.compare(fit, lk.lm("y ~ x", data))).split())
    positive = data.assign(y=data.y + 1)
    assert "not compare" not in str(lk.compare(*(lk.glm("y ~ x", positive, f) for f in (lk.Tweedie(1.5), "gaussian"))))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit, data: lk.glm("y ~ x", data.assign(y=data.y.mask(data.index == 7, -1)), "tweedie"), "row 7"),
        (lambda fit, data: lk.ridge("y ~ x", data, family="tweedie"), "power=1.5"),
        (lambda fit, data: lk.anova(fit.update("y ~ x"), fit, test="f"), "only a likelihood-ratio test"),
        (
            lambda fit, data: lk.anova(fit.update(family=lk.Tweedie(1.5)), fit, test="wald"),
            "only a likelihood-ratio test",
        ),
        (lambda fit, data: lk.anova(fit.update("y ~ x"), fit.update(family=lk.Tweedie(1.5))), "not nested"),
        (lambda fit, data: lk.anova(fit, fit.update(family=lk.Tweedie(1))), "not nested"),
        (lambda fit, data: fit.robust("survey").step(), "fixed one"),
    ],
)
def test_refusals(fit, data, call, message):
    with pytest.raises(lk.LinkfitError, match=message):
        call(fit, data)
