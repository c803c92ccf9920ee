"""Models in parts against glmmTMB and pscl (tests/reference/parts.R), and their densities against SciPy's."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import linkfit as lk
from linkfit.families import LINKS
from linkfit.families.stirling import LOG_TAU, remainder
from linkfit.likelihoods.parts.families import PART_FAMILIES

R = json.loads((Path(__file__).parents[1] / "reference" / "parts.json").read_text())
ARTICLES = "art ~ fem + kid5 + ment"
CASES = {
    "inflated poisson": (ARTICLES, "bioChemists", "poisson", {"zero": "~ ment"}),
    "inflated negbin": (ARTICLES, "bioChemists", "negbin", {"zero": "~ ment"}),
    "weighted": (ARTICLES, "bioChemists", "poisson", {"zero": "~ ment", "weights": "phd"}),
    "offset": ("art ~ 0 + fem + offset(log(phd))", "bioChemists", "negbin", {"zero": "~ 0 + I(ment + 1)"}),
    "hurdle poisson": (ARTICLES, "bioChemists", "poisson", {"hurdle": "~ mar + kid5"}),
    "hurdle negbin": (ARTICLES, "bioChemists", "negbin", {"hurdle": "~ ment", "dispersion": "~ fem"}),
    "hurdle gamma": ("Days ~ Eth + Age", "quine", "gamma", {"link": "log", "hurdle": "~ Eth"}),
    "theta": ("Days ~ Eth + Age", "quine", "negbin", {"dispersion": "~ Sex"}),
    "gamma": ("bwt ~ lwt + smoke", "birthwt", "gamma", {"link": "log", "dispersion": "~ smoke"}),
    "gaussian": ("I(bwt / 1000) ~ lwt + smoke", "birthwt", "gaussian", {"dispersion": "~ smoke + age"}),
    "beta": ("I(stack.loss / 100) ~ Air.Flow + Water.Temp", "stackloss", "beta", {"link": "probit"}),
    "betabinomial": ("cbind(Menarche, Total - Menarche) ~ Age", "menarche", "betabinomial", {"link": "cloglog"}),
}
# glmmTMB models the gamma's shape and the Gaussian's standard deviation.
TO_GLMMTMB = {"gamma": -1.0, "gaussian": 0.5}


@pytest.mark.parametrize("name", CASES)
def test_against_glmmtmb(name):
    formula, data, family, arguments = CASES[name]
    fit = lk.glm(formula, lk.datasets.load(data), family, **arguments)
    scales = {"dispersion": TO_GLMMTMB.get(family, 1.0)}
    table = pd.concat([fit.part(part) * scales.get(part, 1.0) for part in fit.parts])
    assert_allclose(table["estimate"], R[name]["estimate"], rtol=1e-6, atol=1e-8)
    assert_allclose(table["std_error"].abs(), R[name]["se"], rtol=1e-6)
    assert fit.loglik == pytest.approx(R[name]["loglik"], rel=1e-9)
    assert fit.aic == pytest.approx(2 * len(table) - 2 * R[name]["loglik"], rel=1e-9)
    assert_allclose(fit.fitted[:3], R[name]["mean"], rtol=1e-4)


def test_against_pscl(students):
    fit = lk.glm(ARTICLES, students, "poisson", zero="~ ment")
    robust = fit.robust()
    assert_allclose([*robust.se, *robust.part("zero")["std_error"]], R["pscl"]["robust"], rtol=1e-3)
    assert_allclose(fit.residuals("pearson").iloc[[0, 499, 914]], R["pscl"]["pearson"], rtol=1e-5)
    assert_allclose(fit.predict(scale="zero")[:3], R["pscl"]["zero"], rtol=1e-5)


@given(st.floats(-12, 4))
def test_stirlings_remainder(power):
    x = np.array([np.exp(power)])
    found = remainder(x)
    assert_allclose(found.value, special.gammaln(x) - (x - 0.5) * np.log(x) + x - LOG_TAU / 2, atol=1e-12)
    assert_allclose(found.first, special.digamma(x) - np.log(x), rtol=1e-11)
    assert_allclose(found.second, special.polygamma(1, x) - 1 / x, rtol=1e-11)


SCIPY = {
    "poisson": lambda mean, shape, size: stats.poisson(mean),
    "negbin": lambda mean, shape, size: stats.nbinom(shape, shape / (shape + mean)),
    "gaussian": lambda mean, shape, size: stats.norm(mean, np.sqrt(shape / size)),
    "gamma": lambda mean, shape, size: stats.gamma(size / shape, scale=mean * shape / size),
    "beta": lambda mean, shape, size: stats.beta(mean * shape, (1 - mean) * shape),
    "betabinomial": lambda mean, shape, size: stats.betabinom(size, mean * shape, (1 - mean) * shape),
}


@pytest.mark.parametrize("name", PART_FAMILIES)
def test_each_family_is_scipys_distribution_under_each_link(name):
    family, random = PART_FAMILIES[name], np.random.default_rng(0)
    mean = random.uniform(0.2, 0.8, 40) * (1 if family.means[1] == 1 else 9)
    t, size = random.uniform(0.5, 2, 40), random.integers(1, 30, 40)
    known = SCIPY[name](mean, np.exp(t), size)
    drawn = known.rvs(random_state=random)
    units = size if family.kind == "proportion" else 1.0
    y, size = drawn / units, 1.0 * size
    assert_allclose(family.above(y, mean, np.exp(t), size), known.sf(drawn), atol=1e-11)
    assert_allclose(family.variance(mean, np.exp(t), size), known.var() / units**2)
    for link in map(LINKS.get, family.links):
        m, density, step = link.link(mean), family.density(link), 1e-6
        found = density(y, size, m, t)
        assert_allclose(found.value, (known.logpdf if family.kind == "continuous" else known.logpmf)(drawn), atol=1e-11)
        by_m = (np.array(density(y, size, m + step, t)) - density(y, size, m - step, t)) / (2 * step)
        by_t = (np.array(density(y, size, m, t + step)) - density(y, size, m, t - step)) / (2 * step)
        assert_allclose(found[1:], [by_m[0], by_t[0], by_m[1], by_t[1], by_t[2]], rtol=1e-6, atol=1e-6)


def test_a_hurdles_zero_part_is_a_logistic_model(students):
    fit = lk.glm(ARTICLES, students, "negbin", hurdle="~ mar + ment")
    zeros = lk.glm("I(art == 0) ~ mar + ment", students, "binomial")
    assert_allclose(fit.part("zero", interval="profile"), zeros.tidy(interval="profile"), rtol=1e-5)
    assert_allclose(fit.drop1()["statistic"][-2:], zeros.drop1()["statistic"][1:], rtol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "negbin"])
def test_a_constant_dispersion_gives_the_plain_fit(students, family):
    plain = lk.glm(ARTICLES, students, family, weights="phd")
    constant = plain.update(dispersion="~ 1")
    assert_allclose(constant.coef, plain.coef, rtol=1e-6)
    assert constant.aic == pytest.approx(plain.aic)
    assert constant.theta == pytest.approx(plain.theta)


def test_a_fixed_theta_at_its_estimate_changes_nothing(inflated):
    fixed = inflated.update(family=lk.NegativeBinomial(inflated.theta))
    assert_allclose(fixed.coef, inflated.coef, rtol=1e-6)
    assert fixed.aic == pytest.approx(inflated.aic - 2)


def test_a_profile_limit_is_where_the_likelihood_has_fallen_enough(inflated, students):
    for limit in inflated.confint().loc["kid5"]:
        held = inflated.update(f". ~ . - kid5 + offset({limit!r} * kid5)")
        assert held.deviance - inflated.deviance == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)
    for limit in inflated.part("dispersion", exponentiate=True, interval="profile").iloc[0][["lower", "upper"]]:
        held = inflated.update(family=lk.NegativeBinomial(limit))
        assert held.deviance - inflated.deviance == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)


def test_the_units_of_the_data_change_nothing(simulated):
    data = simulated(0, 200)
    fit = lk.glm("size ~ x + g", data, dispersion="~ x")
    moved = lk.glm("I(1e9 + 1e4 * size) ~ I(1e-6 * x) + g", data, dispersion="~ I(1.7e9 + 100 * x)")
    assert_allclose(moved.tidy()["statistic"][1:], fit.tidy()["statistic"][1:], rtol=1e-6)
    assert moved.part("dispersion")["statistic"].iloc[1] == pytest.approx(fit.part("dispersion")["statistic"].iloc[1])
