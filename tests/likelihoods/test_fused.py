"""The compiled sweep gives what the same row terms give on arrays."""

from dataclasses import replace
from functools import wraps
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linkfit as lk
from linkfit.compiler import cost
from linkfit.families import FAMILIES, LINKS
from linkfit.likelihoods.glm import Glm
from linkfit.likelihoods.sweep import evaluate, evaluate_on_arrays
from linkfit.linalg import matrix

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

TERMS = "x + z + g + h + h:x"


def glm(response, family, link=None, terms=TERMS + " + offset(z / 9)"):
    return lambda data, **more: lk.glm(f"{response} ~ {terms}", data, family, link=link, **more)


CASES = {
    "gaussian": glm("amount", "gaussian"),
    "logit": glm("hit", "binomial"),
    "probit of shares": glm("cbind(few, 9 - few)", "binomial", "probit"),
    "cloglog": glm("hit", "binomial", "cloglog"),
    "cauchit": glm("cbind(few, 9 - few)", "binomial", "cauchit"),
    "poisson": glm("count", "poisson"),
    "negbin": glm("count", "negbin"),
    "gamma": glm("amount", "gamma", terms="x + g"),
    "inverse gaussian": glm("amount", "inverse_gaussian", terms="g + h"),
    "tweedie": glm("I(amount * hit)", lk.Tweedie(1.4)),
    "inflated": lambda data, **more: lk.glm(f"I(hit * count) ~ {TERMS}", data, "negbin", zero="~ x", **more),
    "hurdle": lambda data, **more: lk.glm(
        "I(hit * amount) ~ x + g", data, "gamma", hurdle="~ g", dispersion="~ h", **more
    ),
    "betabinomial": glm("cbind(count, few)", "betabinomial"),
    "multinomial": lambda data, **more: lk.multinom(f"grade ~ {TERMS}", data, **more),
    "ordinal": lambda data, **more: lk.ordinal(f"grade ~ {TERMS} + offset(z / 9)", data, **more),
}


@pytest.fixture(scope="module")
def data():
    """More rows than one run takes, and a level that separates every discrete response."""
    random, rows = np.random.default_rng(2), 2_503
    x, z = random.normal(size=(2, rows))
    g = random.choice(list("abcdefg"), rows, p=[0.2] * 4 + [0.1, 0.09, 0.01])
    eta, kept = 0.2 * x + 0.3 * (g == "b"), g != "g"
    columns = {
        "x": x,
        "z": z,
        "g": g,
        "h": random.choice(list("uvw"), rows),
        "times": random.integers(1, 4, rows),
        "amount": np.exp(eta) * random.gamma(6, 1 / 6, rows),
        "hit": kept * (eta + random.logistic(size=rows) > 0) * 1,
        "few": random.binomial(9, 1 / (1 + np.exp(-eta))),
        "count": kept * random.poisson(3 * np.exp(eta) * random.gamma(2, 0.5, rows)),
        "grade": kept * np.digitize(eta + random.logistic(size=rows), [-1, 0, 1]),
    }
    return pd.DataFrame(columns)


def assert_same_sweep(estimate, spread=0.01):
    coef = estimate.solution.coef + np.random.default_rng(0).normal(0, spread, estimate.index.size)
    arguments = estimate.rows, estimate.likelihood, estimate.index, coef
    assert estimate.likelihood.compiled_name
    expected = evaluate_on_arrays(*arguments, True)
    with cost.foreseeing(np.inf):
        points = evaluate(*arguments, False), evaluate(*arguments, True)
    for point in points:
        assert_allclose(point.value, expected.value, rtol=1e-13)
        assert_allclose(point.score, expected.score, atol=1e-12 * np.abs(expected.score).max(), rtol=0)
    gram = expected.gram.to_array()
    assert_allclose(points[1].gram.to_array(), gram, atol=1e-13 * np.abs(gram).max(), rtol=0)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("freq", [None, "times"])
def test_codes_and_dummy_columns(case, freq, data, storage):
    with storage(block_rows=1_300, lead=5):
        assert_same_sweep(CASES[case](data, freq=freq)._estimate)
    with cost.foreseeing(0):
        estimate = CASES[case](data, freq=freq)._estimate
    assert not estimate.rows.shape.coded
    assert_same_sweep(estimate)


@pytest.mark.parametrize("case", ["poisson", "multinomial"])
def test_many_dense_columns_are_left_to_blas(case, data, storage, monkeypatch):
    monkeypatch.setattr(matrix, "WIDE", 2)
    with storage(block_rows=1_300):
        assert_same_sweep(CASES[case](data)._estimate)


@pytest.mark.parametrize("case", ["logit", "poisson", "negbin", "multinomial"])
def test_predictors_far_out(case, data):
    assert_same_sweep(CASES[case](data)._estimate, spread=200)


def test_an_invalid_mean_has_no_deviance(data):
    estimate = CASES["gamma"](data)._estimate
    with cost.foreseeing(np.inf):
        assert np.isnan(
            evaluate(estimate.rows, estimate.likelihood, estimate.index, -estimate.solution.coef, False).value
        )


def test_a_family_of_ones_own_runs_on_arrays(data, storage):
    own = replace(lk.glm("count ~ x", data, "poisson")._estimate.family, variance=np.poly1d([1.0, 0.0]))
    with storage(block_rows=1_300):
        fit = lk.glm("count ~ x + h", data, own)
    assert fit._estimate.likelihood.compiled_name is None
    assert_allclose(fit.coef, lk.glm("count ~ x + h", data, "poisson").coef, rtol=1e-9)


def test_no_two_likelihoods_share_a_kernel_unless_they_share_their_arithmetic():
    y, eta, found = np.array([0.3, 0.6]), np.array([0.2, 0.4]), {}
    for family, link in product(FAMILIES.values(), LINKS.values()):
        if name := (glm := Glm(family, link)).compiled_name:
            with np.errstate(all="ignore"):
                terms = glm.unit_terms(y, eta)
            assert_array_equal(found.setdefault(name, terms), terms)
    assert len(found) > 30


def test_a_wrapper_of_a_built_in_function_is_the_users_own():
    gamma = FAMILIES["gamma"]
    wrapper = wraps(gamma.deviance)(lambda y, mu: 3 * gamma.deviance(y, mu))
    assert Glm(replace(gamma, deviance=wrapper), LINKS["log"]).compiled_name is None
    assert Glm(replace(gamma, variance=eval("lambda mu: mu * mu", {})), LINKS["log"]).compiled_name is None


@pytest.mark.parametrize("power", [1.001, 1.5, 2.5])
@pytest.mark.parametrize("level", [0, 8, 20])
def test_a_perfect_tweedie_fit_is_seen_to_be_so(data, power, level):
    with cost.foreseeing(np.inf), pytest.warns(lk.DataWarning, match="perfect"):
        lk.glm(f"exp({level} + 0.3 * x) ~ x", data, lk.Tweedie(power))


def test_neither_threads_nor_earlier_fits_change_a_bit(data, storage):
    before = CASES["logit"](data).tidy()
    with storage(block_rows=100):
        tables = []
        for threads in (1, 2, 5):
            with lk.options(threads=threads):
                tables.append(CASES["logit"](data).tidy())
    assert_array_equal(tables[0], tables[1])
    assert_array_equal(tables[0], tables[2])
    assert_array_equal(CASES["logit"](data).tidy(), before)
