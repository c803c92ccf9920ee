"""Seeded simulations under true models: 95% intervals miss, and 5% tests reject, one time in twenty."""

import numpy as np
import pytest
from scipy.special import expit

import linkfit as lk

RUNS = 300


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

    assert_nominal(errs, 200)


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
    cluster = np.arange(120) // 4

    def errs(random):
        x, y = random.normal(size=(2, 30))[:, cluster] + random.normal(size=(2, 120))
        return lk.lm("y ~ x", {"x": x, "y": y}).robust(cluster=cluster).wald_test("x").p_value < 0.05

    assert_nominal(errs)


def assert_at_most_nominal(errs, runs=RUNS):
    """For tests that may be conservative in small samples."""
    random = np.random.default_rng(0)
    rates = np.mean([errs(random) for _ in range(runs)], axis=0)
    assert np.max(rates) < 0.05 + 3 * np.sqrt(0.05 * 0.95 / runs), rates
    assert np.min(rates) > 0.002, rates


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_few_unequal_clusters(family):
    cluster = np.repeat(np.arange(8), [5, 10, 10, 20, 20, 40, 60, 100])

    def errs(random):
        eta = random.normal(0, 0.6, 8)[cluster]
        y = eta + random.normal(size=len(eta)) if family == "gaussian" else DRAWS[family](random, eta + 1)
        data = {"y": y, "arm": cluster % 2, "x": random.normal(size=8)[cluster] + random.normal(size=len(eta))}
        fit = lk.glm("y ~ arm + x", data, family).robust(cluster=cluster)
        return *(fit.tidy()["p_value"].iloc[1:] < 0.05), fit.global_test().p_value < 0.05

    assert_at_most_nominal(errs, 150)


@pytest.mark.parametrize("shared", [0, 1])
def test_clusters_in_two_ways(shared):
    firm, year = np.divmod(np.arange(80), 8)

    def errs(random):
        x, y = shared * (random.normal(size=(2, 10))[:, firm] + random.normal(size=(2, 8))[:, year])
        data = {"x": x + random.normal(size=80), "y": y + random.normal(size=80), "firm": firm, "year": year}
        return lk.lm("y ~ x", data).robust(cluster=["firm", "year"]).wald_test("x").p_value < 0.05

    assert_at_most_nominal(errs, 200)


def test_sampling_weights():
    def errs(random):
        data = {"x": random.normal(size=300), "y": random.integers(0, 2, 300), "w": random.uniform(500, 3000, 300)}
        return lk.glm("y ~ x", data, "binomial", weights="w").tidy().loc["x", "p_value"] < 0.05

    assert_nominal(errs)


@pytest.mark.parametrize(
    ("family", "draw"),
    [
        ("gamma", lambda random, mu: random.gamma(1, mu)),
        ("gamma", lambda random, mu: random.gamma(0.5, mu)),
        ("inverse_gaussian", lambda random, mu: random.wald(mu, 2)),
        ("quasipoisson", lambda random, mu: 2 * random.poisson(3 * mu)),
    ],
)
def test_lack_of_fit_on_skewed_pairs(family, draw):
    x = np.repeat(np.arange(15) / 15, 2)

    def errs(random):
        return lk.glm("y ~ x", {"x": x, "y": draw(random, np.exp(x))}, family, link="log").lack_of_fit().p_value < 0.05

    assert_at_most_nominal(errs, 200)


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
    misses = [errs(random) for _ in range(60)]
    assert abs(np.mean(misses) - 0.05) < 3 * np.std(misses) / np.sqrt(len(misses))
