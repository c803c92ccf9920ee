"""Seeded simulations under true models: 95% intervals miss, and 5% tests reject, one time in twenty."""

import numpy as np
import pytest
from scipy.special import expit

import linkfit as lk

RUNS = 600


def assert_nominal(errs, runs=RUNS):
    """Each rate must lie within three binomial standard errors of 5%."""
    random = np.random.default_rng(0)
    rates = np.mean([errs(random) for _ in range(runs)], axis=0)
    assert np.abs(rates - 0.05).max() < 3 * np.sqrt(0.05 * 0.95 / runs), rates


DRAWS = {
    "binomial": lambda random, eta: 1 * (random.random(len(eta)) < expit(eta - 1)),
    "poisson": lambda random, eta: random.poisson(np.exp(eta)),
    "quasipoisson": lambda random, eta: random.negative_binomial(5 * np.exp(eta), 1 / 3),
    "negbin": lambda random, eta: random.negative_binomial(3, 3 / (3 + 10 * np.exp(eta))),
    "gamma": lambda random, eta: random.gamma(3, np.exp(eta) / 3),
    "inverse_gaussian": lambda random, eta: random.wald(np.exp(eta), 20),
}


@pytest.mark.parametrize("family", ["binomial", "poisson", "quasipoisson", "gamma"])
def test_profile_intervals_and_tests_of_a_factor(family):
    def errs(random):
        x, g = random.normal(size=120), np.resize(list("abc"), 120)
        data = {"x": x, "g": g, "y": DRAWS[family](random, 1 + x / 2)}
        fit = lk.glm("y ~ x + g", data, family, link=None if family == "binomial" else "log")
        lower, upper = fit.confint().loc["x"]
        return not lower < 0.5 < upper, fit.drop1("g").loc["g", "p_value"] < 0.05

    assert_nominal(errs, 400)


@pytest.mark.parametrize(("rows", "level"), [(2000, -3.5), (40, 0.5), (25, 5)], ids=["sparse", "small", "large"])
def test_dispersion_of_counts(rows, level):
    def errs(random):
        x = random.normal(size=rows)
        fit = lk.glm("y ~ x", {"x": x, "y": random.poisson(np.exp(level + x))}, "poisson")
        return fit.dispersion_test().p_value < 0.05

    assert_nominal(errs)


@pytest.mark.parametrize(("rows", "trials"), [(200, 2), (20, 50)])
def test_dispersion_of_grouped_binomial_data(rows, trials):
    def errs(random):
        x = random.normal(size=rows)
        fit = lk.glm(f"cbind(y, {trials} - y) ~ x", {"x": x, "y": random.binomial(trials, expit(x))}, "binomial")
        return fit.dispersion_test().p_value < 0.05

    assert_nominal(errs)


def test_clustered_wald_test():
    cluster = np.arange(400) // 4

    def errs(random):
        x, y = random.normal(size=(2, 100))[:, cluster] + random.normal(size=(2, 400))
        return lk.lm("y ~ x", {"x": x, "y": y}).robust(cluster=cluster).wald_test("x").p_value < 0.05

    assert_nominal(errs)


@pytest.mark.parametrize("family", ["poisson", "negbin", "gamma", "inverse_gaussian"])
def test_prediction_intervals(family):
    def errs(random):
        # Counts are large here, as the interval for small ones can only cover more than it says.
        x = random.uniform(size=120)
        y = DRAWS[family](random, x + (4 if family == "poisson" else 1))
        band = lk.glm("y ~ x", {"x": x[:100], "y": y[:100]}, family, link="log").predict(
            {"x": x[100:]}, interval="prediction"
        )
        return np.mean((y[100:] < band.lower) | (band.upper < y[100:]))

    random = np.random.default_rng(0)
    misses = [errs(random) for _ in range(100)]
    assert abs(np.mean(misses) - 0.05) < 3 * np.std(misses) / np.sqrt(len(misses))
