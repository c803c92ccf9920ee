"""On heavy tails, rare levels and sentinel values, the fit is the highest maximum, whatever the order of the rows."""

from contextlib import suppress
from itertools import count

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import linkfit as lk
from linkfit.linalg import cone

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
SEEDS = st.integers(0, 2**32)


def nasty(seed, draw, sizes=(15, 40, 300)):
    rng = np.random.default_rng(seed)
    rows = rng.choice(sizes)
    x = [rng.normal(size=rows), rng.standard_t(2, rows), rng.lognormal(size=rows)][rng.integers(3)]
    g = rng.integers(1, 3, rows)
    # The reference level has one to three rows.
    g[: rng.integers(1, 4)] = 0
    y = draw(rng, np.clip(rng.normal(0, 0.6) * x + rng.normal(0, 0.5, 3)[g], -3, 3))
    far = rng.integers(rows, size=rng.integers(3))
    x[far] = rng.choice([99, 999, -999, 99999], len(far))
    return pd.DataFrame({"x": x, "g": np.array(list("abc"))[g], "y": y})


def binary(rng, eta):
    return 1 * (eta > rng.logistic(size=len(eta)))


def counts(rng, eta):
    theta = rng.choice([0.5, 3, 1e6])
    return rng.poisson(3 * np.exp(eta) * rng.gamma(theta, 1 / theta, len(eta)))


def amounts(rng, eta):
    return rng.gamma(2, np.exp(eta) / 2)


def poisson_deviance(y, eta):
    return 2 * (special.xlogy(y, y) - y * eta - y + np.exp(eta))


def gamma_deviance(y, eta):
    return 2 * (y * np.exp(-eta) - 1 - np.log(y) + eta)


MODELS = {
    "logit": ("binomial", "logit", binary, lambda y, eta: 2 * np.logaddexp(0, eta * (1 - 2 * y))),
    "probit": ("binomial", "probit", binary, lambda y, eta: -2 * special.log_ndtr(eta * (2 * y - 1))),
    "poisson": ("poisson", "log", counts, poisson_deviance),
    "gamma": ("gamma", "log", amounts, gamma_deviance),
}


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=25)
@given(SEEDS)
def test_no_other_coefficients_and_no_order_of_rows_do_better(name, seed):
    family, link, draw, unit_deviance = MODELS[name]
    data = nasty(seed, draw)
    fit = lk.glm("y ~ x + g", data, family, link=link)
    assert_allclose(fit.update(data=data.sample(frac=1, random_state=1)).deviance, fit.deviance, rtol=1e-7, atol=1e-9)
    x, y = fit.model_matrix().to_numpy(), data.y.to_numpy()
    with np.errstate(all="ignore"):
        for start in (np.zeros(x.shape[1]), np.nan_to_num(fit.coef, posinf=20, neginf=-20)):
            found = optimize.minimize(lambda coef: unit_deviance(y, x @ coef).sum(), start, method="Nelder-Mead")
            assert fit.deviance <= found.fun + 1e-6
    assert np.isfinite(fit.dispersion)


@settings(max_examples=30)
@given(SEEDS)
def test_no_fixed_theta_beats_the_estimate(seed):
    data = nasty(seed, counts, (10, 20, 200))
    fit = lk.glm("y ~ x + g", data, "negbin")
    for theta in np.geomspace(0.03, 1000, 12):
        assert fit.update(family=lk.NegativeBinomial(theta)).loglik <= fit.loglik + 1e-7


def test_the_poisson_limit_can_be_a_lower_maximum():
    data = {"x": [0.3, 13.0, 1.6, 1.9, 0.8, 1.1, 1.4, 1.2, 0.5, 1.8], "y": [1, 220, 1, 13, 8, 0, 3, 0, 1, 1]}
    poisson = lk.glm("y ~ x", data, "poisson")
    assert (np.square(poisson.residuals("response")) - data["y"]).sum() < 0
    fit = lk.glm("y ~ x", data, "negbin")
    assert fit.theta < 2
    assert fit.loglik > poisson.loglik + 3


def test_theta_of_many_rows_is_the_higher_of_two_maxima():
    # Large counts that vary too little, beside small ones that vary too much.
    rng = np.random.default_rng(0)
    y = np.concatenate([rng.binomial(400, 0.5, 300), rng.negative_binomial(0.2, 0.05, 3000)])
    data = {"y": y, "g": np.repeat(["large", "small"], [300, 3000])}
    fit = lk.glm("y ~ g", data, "negbin")
    assert all(fit.update(family=lk.NegativeBinomial(t)).loglik <= fit.loglik for t in np.geomspace(0.01, 1e6, 17))


@pytest.mark.parametrize("family", ["poisson", "negbin"])
def test_a_far_row_that_the_sampled_start_misses(family, monkeypatch):
    rng = np.random.default_rng(1)
    x = rng.normal(size=6000)
    data = pd.DataFrame({"x": x, "y": rng.poisson(np.exp(x / 2) * rng.gamma(2, 0.5, 6000))})
    data.loc[1] = 999, 3
    expected = lk.glm("y ~ x", data, family)
    monkeypatch.setattr("linkfit.linalg.rows._BLOCK_ROWS", 500)
    for shift in (0, 2000, 4000):
        assert_allclose(expected.update(data=data.iloc[np.roll(np.arange(6000), shift)]).coef, expected.coef, rtol=1e-6)


@settings(max_examples=40)
@given(SEEDS)
@example(435)
@example(533034231)
def test_a_multinomial_fit_does_not_depend_on_its_baseline(seed):
    def draw(rng, eta):
        return np.argmax(rng.gumbel(size=(len(eta), 4)) + np.outer(eta, [0, 1, -1, 0.5]) - [3, 0, 0, 0], axis=1)

    data = nasty(seed, draw, (30, 300, 2000))
    deviances = [lk.multinom("y ~ x + g", data, baseline=outcome).deviance for outcome in np.unique(data.y)[[0, -1]]]
    assert_allclose(*deviances, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize(
    ("family", "link", "draw"),
    [("binomial", "cauchit", binary), ("gaussian", "log", amounts), ("inverse_gaussian", "log", amounts)],
)
@settings(max_examples=8)
@given(SEEDS)
def test_a_likelihood_with_several_maxima_may_give_a_far_row_up(family, link, draw, seed):
    data = nasty(seed, draw, (100, 400))
    fit = lk.glm("y ~ x", data, family, link=link)
    rival = fit.update(data=data[data.x.abs() < 90]).predict(data)
    with np.errstate(all="ignore"):
        deviance = np.nan_to_num(fit.family.deviance(data.y.to_numpy(), rival.to_numpy()), nan=np.inf).sum()
    assert fit.deviance * (1 - 1e-9) <= deviance


@given(SEEDS)
def test_strict_constraints_agree_with_a_linear_programme(seed):
    rng = np.random.default_rng(seed)
    # Constraints that hold each other to zero in a subspace, beside some that can be positive.
    mixed = np.column_stack([rng.normal(size=(300, 3)).round(1), np.zeros((300, 2))])
    free = np.column_stack([rng.normal(size=(10, 3)), rng.normal(rng.integers(3), 1, (10, 2))])
    normals = np.concatenate([mixed[mixed.any(axis=1)], free])
    normals = cone.unit_rows(normals @ rng.normal(size=(5, 5)))
    count = len(normals)
    bounds = [(None, None)] * 5 + [(0, 1)] * count
    costs = np.append(np.zeros(5), -np.ones(count))
    best = optimize.linprog(costs, np.hstack([-normals, np.eye(count)]), np.zeros(count), bounds=bounds)
    assert cone.strict_rows(normals).tolist() == (best.x[5:] > 0.5).tolist()


@pytest.mark.parametrize("name", ["logit", "poisson", "gamma"])
@settings(max_examples=15)
@given(SEEDS)
def test_a_profile_limit_raises_the_deviance_by_the_critical_amount(name, seed):
    family, link, draw, _ = MODELS[name]
    fit = lk.glm("y ~ x", nasty(seed, draw), family, link=link)
    reach = stats.t.ppf(0.975, fit.df_residual) if family == "gamma" else stats.norm.ppf(0.975)
    for limit in fit.confint().loc["x"].replace([np.inf, -np.inf], np.nan).dropna():
        held = fit.update(f"y ~ offset({limit:.20f} * x)")
        assert_allclose(held.deviance - fit.deviance, reach**2 * fit.dispersion, rtol=2e-3)


@pytest.mark.parametrize("first", [1.0, 1 - 6e-15, 1 - 1e-7])
def test_shares_at_their_end_but_for_rounding_are_fitted_under_the_identity_link(first):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        data = {"x": rng.normal(size=80), "w": rng.uniform(0.5, 3, 80), "y": np.append(first, np.ones(79))}
        fit = lk.glm("y ~ x", data, "quasibinomial", link="identity", weights="w")
        assert_allclose(fit.fitted, 1.0, atol=1e-6)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_null_deviance_follows_the_unit_of_the_response(unit):
    rng = np.random.default_rng(1)
    y = rng.gamma(5, 0.1, 80)
    fit = lk.glm("y ~ x", {"x": rng.normal(size=80), "y": y * unit}, "inverse_gaussian", link="identity")
    assert_allclose(fit.null_deviance * unit, (np.square(y / y.mean() - 1) / y).sum())


def test_the_search_for_a_start_ends_where_an_offset_rounds_its_margin_away(monkeypatch):
    linprog = optimize.linprog
    calls = count()

    def counted(*arguments, **options):
        assert next(calls) < 50
        return linprog(*arguments, **options)

    monkeypatch.setattr(optimize, "linprog", counted)
    data = {"x": np.random.default_rng(0).normal(size=80), "y": np.append(1e-10, np.zeros(79))}
    with suppress(lk.ConvergenceError):
        lk.glm("y ~ x + offset(1e6 * x)", data, "quasibinomial", link="identity")
    assert next(calls) > 0
