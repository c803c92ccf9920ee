import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear
from scipy.stats import nbinom

import linkfit as lk

HARD = [
    ("binary", "binomial", "log", (-np.inf, 0)),
    ("binary", "binomial", "identity", (0, 1)),
    ("count", "poisson", "identity", (0, np.inf)),
    ("count", "poisson", "sqrt", (0, np.inf)),
    ("amount", "gamma", "identity", (0, np.inf)),
    ("amount", "gamma", "inverse", (0, np.inf)),
    ("amount", "inverse_gaussian", "log", (-np.inf, np.inf)),
    ("amount", "inverse_gaussian", "inverse_squared", (0, np.inf)),
    ("amount", "gaussian", "log", (-np.inf, np.inf)),
]


@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
@given(
    seed=st.integers(0, 10**6),
    n=st.sampled_from([15, 40, 300]),
    strength=st.sampled_from([0.1, 0.5, 1.5]),
    model=st.sampled_from(HARD),
    terms=st.sampled_from(["a", "a*b", "g + h + a", "0 + g + b"]),
)
def test_hard_links_reach_the_constrained_maximum(simulate, seed, n, strength, model, terms):
    """The score is zero, but for an outward push on the rows that lie on the boundary."""
    response, family, link, (low, high) = model
    data = simulate(seed, n, strength)
    fit = lk.glm(f"{response} ~ {terms}", data, family, link=link)
    finite = np.isfinite(fit.linear_predictor)
    x, eta, mu, y = (
        part[finite].to_numpy() for part in (fit.model_matrix(), fit.linear_predictor, fit.fitted, data[response])
    )
    score = x.T @ ((y - mu) * fit.link.derivative(eta) / fit.family.variance(mu))
    outward = np.vstack([-x[eta < low + 1e-4], x[eta > high - 1e-4], np.zeros(x.shape[1])])
    assert ((low < eta) & (eta < high)).all()
    assert_allclose(lsq_linear(outward.T, score, (0, np.inf), "bvls").fun, 0, atol=1e-4)


def test_a_boundary_maximum_is_named_and_exact():
    data = {"g": list("aaaabbb"), "y": [0, 1, 1, 0, 1, 1, 1]}
    with pytest.warns(lk.BoundaryWarning, match="boundary.*3 rows"):
        fit = lk.glm("y ~ g", data, "binomial", link="log")
    assert_allclose(np.exp(fit.coef), [0.5, 2], rtol=1e-8)


def test_a_likelihood_with_no_maximum_raises():
    with pytest.raises(lk.ConvergenceError, match="did not converge"):
        lk.glm("y ~ g", {"g": list("aaabbb"), "y": [1, 2, 3, -1, -2, 0.5]}, "gaussian", link="log")


@pytest.mark.parametrize("negative", [0, 1])
@pytest.mark.parametrize(("rows", "groups"), [(12, 2), (60, 3), (3000, 5)])
def test_a_group_whose_mean_the_link_cannot_reach_raises(rows, groups, negative):
    g = np.arange(rows) % groups
    for seed in range(3):
        y = np.where(g == negative, -1, 2) + np.random.default_rng(seed).normal(0, 0.5, rows)
        with pytest.raises(lk.ConvergenceError, match="no valid mean"):
            lk.glm("y ~ factor(g)", {"g": g, "y": y}, "gaussian", link="log")


def test_means_of_very_different_sizes_are_no_plateau():
    y = np.outer([1e-2, 1e3], [0.9, 1, 1.1]).ravel()
    fit = lk.glm("y ~ g", {"g": list("aaabbb"), "y": y}, "gaussian", link="log")
    assert_allclose(np.exp(fit.coef), [1e-2, 1e5], rtol=1e-2)


def test_no_valid_start_raises():
    with pytest.raises(lk.ConvergenceError, match="valid mean"):
        lk.glm("y ~ 0 + x", {"x": [-1, 1, 2], "y": [1, 2, 3]}, "gamma", link="identity")


@pytest.mark.parametrize("theta", [0.05, 2, 300])
def test_theta_maximizes_the_likelihood(theta):
    random = np.random.default_rng(5)
    x = random.normal(size=3_000)
    y = random.poisson(np.exp(4 + x / 2) * random.gamma(theta, 1 / theta, len(x)))
    fit = lk.glm("y ~ x", {"x": x, "y": y}, "negbin")
    h = fit.theta * 1e-3
    below, at, above = (nbinom.logpmf(y, t, t / (t + fit.fitted)).sum() for t in fit.theta + h * np.arange(-1, 2))
    assert at == pytest.approx(fit.loglik, rel=1e-10)
    assert abs(above - below) / (2 * h) * fit.theta_se < 1e-4
    assert fit.theta_se == pytest.approx(h / np.sqrt(2 * at - above - below), rel=1e-3)


def test_counts_without_overdispersion_give_the_poisson_limit():
    data = {"x": [0, 0, 0, 1, 1, 1], "y": [4, 5, 4, 7, 6, 7]}
    with pytest.warns(lk.BoundaryWarning, match="no overdispersion"):
        fit = lk.glm("y ~ x", data, "negbin")
    assert fit.theta == np.inf
    assert_allclose(np.exp(fit.coef), [13 / 3, 20 / 13])
