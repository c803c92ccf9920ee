"""Intervals, tests, residuals and checks hold their levels in simulation. Bounds are three standard errors wide."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import linkfit as lk

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")


def assert_rate(hits, rate):
    assert abs(np.mean(hits) - rate) < 3 * np.sqrt(rate * (1 - rate) / len(hits))


def test_intervals_cover_on_unbalanced_groups(true_model, simulated):
    fits = [true_model(simulated(seed, 150, (0.8, 0.14, 0.06))) for seed in range(100)]
    # A hurdle's count part is true of inflated counts too.
    assert_rate([abs(fit.coef["x"] - 0.4) < 1.96 * fit.se["x"] for fit in fits], 0.95)


def test_quantile_residuals_are_normal(true_model, simulated):
    assert stats.kstest(true_model(simulated(0, 1500)).residuals(), "norm").pvalue > 0.01


def test_prediction_intervals_cover_new_responses(true_model, simulated):
    fit, new = true_model(simulated(1, 400)), simulated(2, 1500)
    grouped = fit.family.name == "betabinomial"
    y = new.wins / new.trials if grouped else new[fit.formula.split()[0]]
    band = fit.predict(new, interval="prediction", level=0.8, weights="trials" if grouped else None)
    # A discrete limit holds part of the tail that it cuts off.
    for beyond, reaching in (
        (y > band.upper + 1e-9, y > band.upper - 1e-9),
        (y < band.lower - 1e-9, y < band.lower + 1e-9),
    ):
        assert beyond.mean() < 0.14
        assert reaching.mean() > 0.06


def test_simulated_responses_have_the_fitted_means_and_variances(true_model, simulated):
    data = simulated(3, 80)
    fit = true_model(data)
    draws = fit.simulate(4000, seed=0).to_numpy()
    draws = draws / data[["trials"]].to_numpy() if fit.family.name == "betabinomial" else draws
    deviation = (fit.residuals("response") / fit.residuals("pearson")).to_numpy()
    standard = (draws - fit.fitted.to_numpy()[:, None]) / deviation[:, None]
    assert abs(standard.mean()) < 0.01
    assert standard.var() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("larger", [{"zero": "~ 1"}, {"family": "negbin"}])
def test_the_test_on_a_boundary_holds_its_level(larger):
    random = np.random.default_rng(0)
    x = np.linspace(-1, 1, 300)
    fits = [lk.glm("y ~ x", {"y": random.poisson(np.exp(0.5 + x)), "x": x}, "poisson") for _ in range(250)]
    p_values = np.array([lk.anova(fit, fit.update(**larger))["p_value"].iloc[1] for fit in fits])
    # The plain chi-square would reject half as often.
    assert_rate(p_values < 0.2, 0.19)
    assert_rate(p_values == 1, 0.54)


def test_the_boundary_test_halves_the_chi_squares_tail(students):
    plain = lk.glm("art ~ fem", students[::9], "poisson")
    inflated = plain.update(zero="~ 1")
    table = lk.anova(inflated, plain)
    assert_allclose(table["p_value"].iloc[1], stats.chi2.sf(2 * (inflated.loglik - plain.loglik), 1) / 2)
    assert "mixture" in str(table)


def test_check_is_quiet_on_true_models(true_model, simulated):
    assert sum(bool(true_model(simulated(seed, 200)).check()) for seed in range(8)) <= 1


@pytest.mark.parametrize(
    ("formula", "family", "arguments", "kind"),
    [
        ("days ~ x + g", "negbin", {}, "excess zeros"),
        ("days ~ x + g", "negbin", {"dispersion": "~ 1"}, "excess zeros"),
        ("days ~ x + g", "poisson", {"zero": "~ x"}, "overdispersion"),
        ("visits ~ x + g", "poisson", {"zero": "~ 1"}, "missing zero term"),
        ("size ~ x + g", "gaussian", {"dispersion": "~ 1"}, "unequal dispersion"),
        ("I(size + x^2) ~ x + g", "gaussian", {"dispersion": "~ x"}, "curvature"),
    ],
)
def test_the_advised_step_clears_the_finding(simulated, formula, family, arguments, kind):
    fit = lk.glm(formula, simulated(0, 900), family, **arguments)
    findings = fit.check()
    assert kind in [each.kind for each in findings]
    assert not eval(findings[-1].step, {"fit": fit}).check()
