"""The parts of each family and link must agree with one another."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import linkfit as lk
from linkfit.families import FAMILIES, LINKS

EVERY = [*FAMILIES.values(), lk.NegativeBinomial(2.5), *map(lk.Tweedie, (0, 1, 1.3, 2, 3.5))]
UNIT = st.floats(0.02, 0.98)
DENSITIES = [
    (FAMILIES["gaussian"], 1.7, 3, 0.4, lambda y, mu: stats.norm.logpdf(y, mu, np.sqrt(0.4 / 3))),
    (FAMILIES["binomial"], 0.4, 5, 1, lambda y, mu: stats.binom.logpmf(2, 5, mu)),
    (FAMILIES["poisson"], 3, 1, 1, stats.poisson.logpmf),
    (FAMILIES["gamma"], 1.7, 3, 0.4, lambda y, mu: stats.gamma.logpdf(y, 7.5, scale=mu / 7.5)),
    (FAMILIES["gamma"], 0.5, 1, 5e-5, lambda y, mu: stats.gamma.logpdf(y, 2e4, scale=mu / 2e4)),
    (FAMILIES["inverse_gaussian"], 1.7, 3, 0.4, lambda y, mu: stats.invgauss.logpdf(y, mu / 7.5, scale=7.5)),
    (lk.NegativeBinomial(2.5), 3, 1, 1, lambda y, mu: stats.nbinom.logpmf(y, 2.5, 2.5 / (2.5 + mu))),
]


def at(function, *numbers):
    return function(*(np.array([number], dtype=float) for number in numbers))[0]


@pytest.mark.parametrize("family", EVERY, ids=repr)
@given(y=UNIT | st.just(0.0), mu=UNIT)
def test_deviance_is_the_integral_of_the_variance(family, y, mu):
    y = y if y or family.closed else 0.5
    area = integrate.quad(lambda t: (y - t) / at(family.variance, t), mu, y, epsabs=1e-11)[0]
    assert at(family.deviance, y, mu) == pytest.approx(2 * area, rel=1e-6, abs=1e-9)


@pytest.mark.parametrize(("family", "y", "weight", "dispersion", "expected"), DENSITIES)
@given(mu=UNIT)
def test_density_is_scipys_and_falls_by_the_deviance(family, y, weight, dispersion, expected, mu):
    here, peak = (at(lambda *rows: family.log_density(*rows, dispersion), y, mean, weight) for mean in (mu, y))
    assert here == pytest.approx(expected(y, mu), abs=1e-8)
    assert 2 * dispersion * (peak - here) == pytest.approx(weight * at(family.deviance, y, mu), abs=1e-9)


@pytest.mark.parametrize("family", [family for family in EVERY if family.canonical], ids=repr)
def test_canonical_link_has_the_variance_as_its_slope(family):
    link, mu = LINKS[family.canonical], np.linspace(0.1, 0.9, 5)
    ratio = link.derivative(link.link(mu)) / family.variance(mu)
    assert_allclose(ratio, ratio[0])


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
@given(mu=UNIT)
def test_link_parts_agree(link, mu):
    eta, step = at(link.link, mu), 1e-6
    slope = (at(link.inverse, eta + step) - at(link.inverse, eta - step)) / (2 * step)
    assert at(link.inverse, eta) == pytest.approx(mu)
    assert at(link.derivative, eta) == pytest.approx(slope, rel=1e-4)
    expected = [np.log(mu), np.log1p(-mu), slope / mu, slope / (1 - mu)]
    assert_allclose(np.ravel(link.tails_at(np.array([eta]))), expected, rtol=1e-4)


@pytest.mark.parametrize(("name", "log_cdf"), [("logit", special.log_expit), ("probit", special.log_ndtr)])
def test_tails_keep_their_digits_far_out(name, log_cdf):
    eta = np.array([-500.0, -30, 30, 500])
    assert_allclose(LINKS[name].tails_at(eta)[:2], [log_cdf(eta), log_cdf(-eta)], rtol=1e-10)


def test_own_family(frame):
    own = lk.Family("own", "log", np.square, lambda y, mu: 2 * (y / mu - 1 - np.log(y / mu)), means=(0, np.inf))
    fit = lk.glm("y ~ x + g", frame, own)
    assert_allclose(fit.tidy(), lk.glm("y ~ x + g", frame, "gamma", link="log").tidy(), rtol=1e-6)
    assert np.isnan(fit.aic)


def test_own_decreasing_link(frame):
    own = lk.Link("probit of failure", lambda p: -special.ndtri(p), stats.norm.sf, lambda e: -stats.norm.pdf(e), (0, 1))
    fit, mirror = (lk.glm("hit ~ x + g", frame, "binomial", link=link) for link in (own, "probit"))
    assert_allclose([fit.coef, fit.se], [-mirror.coef, mirror.se], rtol=1e-6)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda d: lk.glm("k ~ x", d, "poison"), "'poisson'"),
        (lambda d: lk.glm("hit ~ x", d, "binomial", link="logti"), "'logit'"),
        (lambda d: lk.glm("y ~ x", d, "gamma", firth=True), "firth"),
        (lambda d: lk.Tweedie(0.5), "power 0.5"),
        (lambda d: lk.NegativeBinomial(0), "positive"),
    ],
)
def test_bad_choice_is_refused(frame, make, message):
    with pytest.raises(lk.LinkfitError, match=message):
        make(frame)


def test_an_own_family_of_proportions_solves_its_own_score_equations(frame):
    def deviance(y, mu):
        return 2 * ((2 * y - 1) * np.log(y * (1 - mu) / ((1 - y) * mu)) + (y - mu) * (1 - 2 * mu) / (mu * (1 - mu)))

    family = lk.Family(
        "wedderburn", "logit", lambda mu: (mu * (1 - mu)) ** 2, deviance, means=(0, 1), response="proportion"
    )
    data = frame.assign(share=frame.y / (1 + frame.y))
    fit = lk.glm("share ~ x", data, family)
    scores = (data.share - fit.fitted) / (fit.fitted * (1 - fit.fitted))
    assert_allclose(fit.model_matrix().T @ scores, 0, atol=1e-8)
