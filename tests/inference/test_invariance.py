"""Every interval and test is the same however the rows are counted or stored, on every kind of fit."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.matrices import layout

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

FITS = {
    "weighted lm": partial(lk.lm, "y ~ x * g + offset(z)", weights="w"),
    "gamma": partial(lk.glm, "y ~ x + g", family="gamma", weights="w"),
    "grouped probit": partial(lk.glm, "cbind(k, w) ~ x + g", family="binomial", link="probit"),
    "rate": partial(lk.glm, "k ~ x + g + offset(log(w))", family="poisson"),
    "negbin": partial(lk.glm, "k ~ x + g", family="negbin"),
    "tweedie": partial(lk.glm, "k ~ 0 + x + g", family=lk.Tweedie(1.5)),
    "missing": partial(lk.glm, "k ~ x + g + gappy", family="quasipoisson"),
    "aliased": partial(lk.glm, "hit ~ x + I(2 * x) + g", family="binomial"),
    "timestamp": partial(lk.glm, "hit ~ I(1.7e9 + 1000 * x) + g", family="binomial"),
    "separated": partial(lk.glm, "rare ~ x + g", family="binomial"),
    "firth": partial(lk.glm, "rare ~ x + g", family="binomial", firth=True),
    "multinom": partial(lk.multinom, "n ~ x + g"),
}

# Each likelihood's sweep takes seconds to compile, and all of them read the blocks by the same code.
COMPILED = {"weighted lm", "rate", "missing", "aliased", "timestamp", "separated"}


@pytest.fixture
def data(frame):
    rows = np.arange(len(frame))
    return frame.assign(
        w=1 + rows % 4,
        times=1 + rows % 5 // 2,
        id=rows // 4,
        gappy=frame.z.where(rows % 7 > 0),
        rare=frame.hit * (frame.g != "c"),
    )


def results(fit):
    return {
        "tidy": fit.tidy(interval="profile", test="lrt"),
        "contrast": fit.contrast("g"),
        "global": fit.global_test().statistic,
        "anova": fit.anova(3),
        "drop1": fit.drop1(),
        "add1": fit.add1("~ . + z + x:z"),
        "step": fit.step("~ . + z", criterion="bic").steps.drop(columns="change"),
        "score": fit.score(),
        "actual_expected": fit.actual_expected("g"),
        "robust": fit.robust("HC1").tidy(),
        "clustered": fit.robust(cluster="id").drop1(),
    }


@pytest.mark.parametrize("kind", FITS)
def test_freq_in_coded_blocks_equals_repeated_dense_rows(data, kind, monkeypatch):
    expected = results(FITS[kind](data.loc[data.index.repeat(data.times)]))
    monkeypatch.setattr("linkfit.linalg.rows._BLOCK_ROWS", 32)
    if kind not in COMPILED:
        monkeypatch.setattr("linkfit.likelihoods.sweep._is_worth_compiling", lambda *_: False)
    for name, value in {"_MOST_DUMMY_CELLS": 0, "_LEAST_LEAD": 2}.items():
        monkeypatch.setattr(layout, name, value)
    for member, found in results(FITS[kind](data, freq="times")).items():
        assert_allclose(found, expected[member], rtol=1e-5, atol=1e-7, err_msg=member)


def test_a_contrast_that_avoids_the_alias_is_estimable(data):
    plain, aliased = lk.glm("hit ~ x + g", data, "binomial"), FITS["aliased"](data)
    assert_allclose(aliased.contrast("g"), plain.contrast("g"), rtol=1e-6)
    assert lk.lm("y ~ x + twice", data.assign(twice=2 * data.x)).contrast("x").isna().all(axis=None)


def test_a_part_keeps_its_intercept_beside_a_mean_without_one():
    """From pscl's zeroinfl(art ~ 0 + fem + ment | ment, bioChemists)."""
    fit = lk.glm("art ~ 0 + fem + ment", lk.datasets.load("bioChemists"), "poisson", zero="~ ment")
    assert fit.loglik == pytest.approx(-1613.05421703, rel=1e-10)
    assert_allclose(fit.part("zero")["estimate"], [-0.65842758, -0.12525651], rtol=1e-5)


def test_a_new_formula_for_a_part_takes_a_missing_intercept_only_through_its_dot(data):
    fit = lk.glm("y ~ x", data, dispersion="~ 0 + w")
    assert fit.update(dispersion="~ z").formula == "y ~ x + dispersion(z)"
    assert fit.update(dispersion="~ . + z").formula == "y ~ x + dispersion(0 + w + z)"


def test_penalized_tests_do_not_depend_on_the_origin_of_a_time(data):
    """The penalty of the larger model is a determinant, in which a far origin makes x:g all but collinear with g."""
    near = data.assign(x=np.round(64 * data.x) / 64)
    fits = [lk.glm("hit ~ x * g", near.assign(x=near.x + origin), "binomial", firth=True) for origin in (2**26, 0)]
    assert_allclose(*(fit.drop1().p_value for fit in fits), rtol=1e-5)
    assert_allclose(*(fit.global_test().statistic for fit in fits), rtol=1e-5)


def test_a_joint_test_with_a_curve_does_not_depend_on_the_origin_of_a_time(data):
    near = data.assign(x=np.round(64 * data.x) / 64)
    fits = [lk.lm("y ~ x * g + s(z, k = 5)", near.assign(x=near.x + origin)) for origin in (2**26, 0)]
    assert_allclose(*(fit.global_test().statistic for fit in fits), rtol=1e-5)


@pytest.mark.parametrize("errors", [{"kind": "HC0"}, {"cluster": "id"}])
def test_a_robust_joint_test_does_not_depend_on_the_origin_of_a_time(data, errors):
    near = data.assign(x=np.round(64 * data.x) / 64)
    fits = [lk.glm("hit ~ x * g", near.assign(x=near.x + origin), "binomial") for origin in (2**26, 0)]
    far, plain = (fit.robust(**errors).global_test() for fit in fits)
    assert far.df == plain.df
    assert far.p_value == pytest.approx(plain.p_value, rel=1e-5)
