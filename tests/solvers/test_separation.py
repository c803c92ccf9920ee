from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog

import linkfit as lk

MODELS = [
    *(("binary", "binomial", link) for link in ("logit", "probit", "cloglog", "cauchit")),
    *(("count", family, "log") for family in ("poisson", "quasipoisson", "negbin", lk.Tweedie(1.5))),
]
TERMS = ["a", "a + b", "g + a", "g*h", "g*a", "g + h + a + b", "0 + g + b", "a*b", "g:h"]


def by_linear_programme(x, sides):
    """The separated rows, and where each coefficient goes, from the whole problem at once."""
    pushed, held = x[sides != 0] * sides[sides != 0, None], x[sides == 0]
    (m, p), separated = pushed.shape, np.zeros(len(x), dtype=bool)
    equal = {"A_eq": np.c_[held, np.zeros((len(held), m))], "b_eq": np.zeros(len(held))}
    bounds = [(None, None)] * p + [(0, 1)] * m
    best = linprog(np.r_[np.zeros(p), -np.ones(m)], np.c_[-pushed, np.eye(m)], np.zeros(m), **equal, bounds=bounds)
    separated[sides != 0] = best.x[p:] > 0.5

    def reaches(direction):
        return linprog(-direction, -pushed, np.zeros(m), held, np.zeros(len(held)), (-1, 1)).fun < -1e-8

    ways = [(reaches(unit), reaches(-unit)) for unit in np.eye(p)]
    return separated, [np.nan if up and down else int(up) - int(down) for up, down in ways]


@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
@given(
    seed=st.integers(0, 10**6),
    n=st.sampled_from([8, 15, 40]),
    strength=st.sampled_from([0.5, 1.5, 4]),
    model=st.sampled_from(MODELS),
    terms=st.sampled_from(TERMS),
    coded=st.booleans(),
)
def test_verdicts_equal_those_of_a_full_linear_programme(simulate, storage, seed, n, strength, model, terms, coded):
    data, (response, family, link) = simulate(seed, n, strength), model
    with storage() if coded else nullcontext():
        fit = lk.glm(f"{response} ~ {terms}", data, family, link=link)
    x, y = fit.model_matrix().to_numpy(), data[response].to_numpy()
    kept = np.diff([0, *(np.linalg.matrix_rank(x[:, : j + 1]) for j in range(x.shape[1]))]) > 0
    separated, signs = by_linear_programme(x[:, kept], 1.0 * ((y == 1) & (response == "binary")) - (y == 0))
    coef = fit.coef.to_numpy()[kept]
    assert_array_equal(np.isinf(fit.linear_predictor), separated)
    assert_array_equal(np.where(np.isfinite(coef), 0, np.sign(coef)), signs)
    assert_allclose(fit.predict(data), fit.fitted, atol=1e-12)


def test_other_coefficients_are_those_of_the_rows_that_remain(simulate):
    data = simulate(1, 200)
    data.loc[data.g == "s", "binary"] = 1.0
    with pytest.warns(lk.SeparationWarning, match=r"20 rows.*g\[s\] \(\+inf\).*firth=True"):
        fit = lk.glm("binary ~ g + b", data, "binomial")
    rest = lk.glm("binary ~ g + b", data[data.g != "s"], "binomial")
    assert_allclose(fit.coef.drop("g[s]"), rest.coef)
    assert_allclose(fit.se.drop("g[s]"), rest.se)
    assert fit.loglik == pytest.approx(rest.loglik)
    assert (fit.residuals("pearson")[data.g == "s"] == 0).all()


def test_predictions_inside_the_gap_are_open():
    with pytest.warns(lk.SeparationWarning):
        fit = lk.glm("y ~ x", {"x": [1, 2, 3, 6, 7, 8], "y": [0, 0, 0, 1, 1, 1]}, "binomial")
    assert fit.coef.tolist() == [-np.inf, np.inf]
    assert fit.deviance == 0
    with pytest.warns(lk.SeparationWarning, match="boundary"):
        assert_array_equal(fit.predict({"x": [2.5, 3, 4.5, 6, 9]}), [0, 0, np.nan, 1, 1])


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("far", [1e3, 1e9])
def test_a_far_point_on_the_right_side_changes_nothing(simulate, link, far):
    data = simulate(2, 100, 1.0)
    wider = pd.concat([data, pd.DataFrame({"a": [far], "binary": [1.0]})])
    fits = [lk.glm("binary ~ a", rows, "binomial", link=link) for rows in (data, wider)]
    assert_allclose(fits[1].coef, fits[0].coef, rtol=1e-7)


def test_a_far_point_on_the_wrong_side_counts_in_full(simulate):
    data = simulate(3, 60_000, 1.0)
    data.loc[0, ["a", "binary"]] = 2_000, 0
    fit = lk.glm("binary ~ a", data, "binomial")
    eta = fit.linear_predictor
    assert eta[0] > 800
    assert fit.deviance == pytest.approx(2 * np.logaddexp(0, np.where(data.binary, -eta, eta)).sum(), rel=1e-12)


def test_a_hairline_overlap_is_not_separation():
    fit = lk.glm("y ~ x", {"x": [-2, -1, 1e-6, 0, 1, 2], "y": [0, 0, 0, 1, 1, 1]}, "binomial")
    assert 5 < fit.coef["x"] < 20


def test_many_rare_levels_and_the_reference():
    random = np.random.default_rng(4)
    level = np.r_[np.repeat(np.arange(0, 100, 5), 3), random.choice(np.flatnonzero(np.arange(100) % 5), 20_000)]
    data = {"g": level, "x": random.normal(size=len(level)), "y": random.poisson(1.0, len(level)) * (level % 5 > 0)}
    with pytest.warns(lk.SeparationWarning, match="60 rows"):
        fit = lk.glm("y ~ x + factor(g)", data, "poisson")
    assert (fit.coef["(Intercept)"], fit.coef["g[1]"]) == (-np.inf, np.inf)
    assert np.isnan(fit.coef["g[5]"])
    assert fit.coef["x"] == pytest.approx(lk.glm("y ~ x + factor(g)", data, "poisson", subset="g %% 5 > 0").coef["x"])


@pytest.mark.parametrize(("family", "response"), [("binomial", "cbind(s, f)"), ("poisson", "s")])
def test_firth_adds_a_half_to_each_cell_of_a_saturated_table(family, response):
    data = pd.DataFrame({"g": list("abc"), "s": [0, 3, 7], "f": [5, 4, 0]})
    fit = lk.glm(f"{response} ~ 0 + g", data, family, firth=True)
    assert_allclose(np.exp(fit.coef), (data.s + 0.5) / (data.f + 0.5 if family == "binomial" else 1), rtol=1e-7)


@given(seed=st.integers(0, 10**6), link=st.sampled_from(["logit", "probit", "cloglog"]), coded=st.booleans())
def test_firth_maximizes_the_penalized_likelihood(simulate, storage, seed, link, coded):
    data = simulate(seed, 30, 3.0)
    with storage() if coded else nullcontext():
        fit = lk.glm("binary ~ g + a + b", data, "binomial", link=link, firth=True)
    x, y = fit.model_matrix().to_numpy(), data.binary.to_numpy()

    def penalized(coef):
        tails = fit.link.tails_at(x @ coef)
        information = x.T * (tails.event_slope * tails.rest_slope) @ x
        return y @ tails.log_event + (1 - y) @ tails.log_rest + np.linalg.slogdet(information)[1] / 2

    slopes = [(penalized(fit.coef.values + h) - penalized(fit.coef.values - h)) / 2e-5 for h in 1e-5 * np.eye(6)]
    assert_allclose(slopes, 0, atol=1e-6)


def test_complete_separation_of_many_rows_by_a_hair():
    x = np.random.default_rng(11).normal(size=(50_000, 3))
    data = pd.DataFrame(x, columns=list("abc")).assign(y=x[:, 0] + x[:, 1] > 0.3)
    with pytest.warns(lk.SeparationWarning, match="50,000 rows"):
        fit = lk.glm("y ~ .", data, "binomial")
    assert fit.coef.tolist()[:3] == [-np.inf, np.inf, np.inf]
