"""Every shared member on every kind of model."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import linkfit as lk

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")

KINDS = {
    "lm": lambda d: lk.lm("y ~ g + x", d, weights="n"),
    "aliased": lambda d: lk.lm("y ~ g + x + I(2 * x)", d),
    "binomial": lambda d: lk.glm("hit ~ g + x", d, "binomial"),
    "grouped": lambda d: lk.glm("cbind(k, n) ~ g + x", d, "quasibinomial"),
    "firth": lambda d: lk.glm("hit ~ g + x", d, "binomial", firth=True),
    "separated": lambda d: lk.glm("hit ~ g + x", d.assign(hit=d.hit * (d.g != "c")), "binomial"),
    "poisson": lambda d: lk.glm("k ~ g + x + offset(log(n))", d, "poisson", freq="n"),
    "robust": lambda d: lk.glm("k ~ g + x", d, "poisson").robust(),
    "negbin": lambda d: lk.glm("k ~ g + x", d, "negbin"),
    "gamma": lambda d: lk.glm("y ~ g + x", d, "gamma"),
    "inverse_gaussian": lambda d: lk.glm("y ~ g + x", d, "inverse_gaussian", link="log"),
    "tweedie": lambda d: lk.glm("k ~ g + x", d, lk.Tweedie(1.5)),
    "loglin": lambda d: lk.loglin("~ g + hit + n", d, freq="k"),
    "rsm": lambda d: lk.rsm("y ~ g + SO(x, z)", d, coding={"x": (1, 5), "z": (-2, 2)}),
    "multinom": lambda d: lk.multinom("n ~ g + x", d),
    "ridge": lambda d: lk.ridge("y ~ g + x", d),
    "ridge-binomial": lambda d: lk.ridge("hit ~ g + x", d, family="binomial", lambdas=[2]),
}


def kinds(*without):
    return pytest.mark.parametrize("fit", [name for name in KINDS if not name.startswith(without)], indirect=True)


@pytest.fixture
def fit(request, frame):
    return KINDS[request.param](frame)


@kinds()
def test_every_fit(fit, frame):
    x = fit.model_matrix()
    assert list(x.columns) == list(fit.coef.index)
    assert fit.coef.shape == fit.se.shape
    assert_allclose(np.sqrt(np.diag(fit.vcov)), fit.tidy().get("std_error", fit.se))
    assert_allclose(fit.tidy()["estimate"], fit.coef.to_numpy().ravel("F"))
    assert (len(fit.glance()), fit.glance()["nobs"].item(), fit.n_dropped) == (1, fit.nobs, 0)
    assert 0 < fit.deviance <= fit.null_deviance
    assert fit.df_residual > 0
    assert fit.dispersion > 0
    for rows in (fit.fitted, fit.linear_predictor, fit.residuals(), fit.residuals("response")):
        assert rows.index.equals(x.index)
    assert_allclose(fit.predict(), fit.fitted)
    assert fit.predict(frame[::-2]).index.equals(frame.index[::-2])
    assert fit.score()["deviance"] == pytest.approx(fit.deviance)
    assert fit.actual_expected("g")["n"].sum() >= fit.nobs
    assert fit.update(". ~ . - g").terms == fit.terms[1:]

    assert str(fit) == str(fit.summary())
    assert "<table" in fit._repr_html_()
    table = fit.table(counts=True)
    for text in (str(table), table.to_html(), table.to_markdown(), table.to_latex(), str(lk.compare(fit, fit))):
        assert "Ref." in text
    assert "g" in table.to_frame()["variable"].tolist()
    assert "=" in fit.equation()
    assert fit.equation().to_latex()
    assert "g = b rather than a" in fit.explain().sentences[0]

    before = fit.coef.copy()
    mine = fit.coef
    mine.iloc[0] = 99
    assert fit.coef.equals(before)
    with pytest.raises(AttributeError):
        fit.deviance = 0
    with pytest.raises(lk.LinkfitError, match="bogus"):
        fit.predict(frame, scale="bogus")


@kinds("ridge")
def test_every_fit_with_inference(fit):
    assert_allclose(fit.glance()[["loglik", "aic", "bic"]].iloc[0], [fit.loglik, fit.aic, fit.bic])
    assert fit.df_null > fit.df_residual
    assert fit.n_iter >= 0
    for method in ("profile", "wald"):
        table = fit.tidy(interval=method)
        assert_allclose(fit.confint(method=method), table[["lower", "upper"]])
        assert not ((table["lower"] > table["estimate"]) | (table["estimate"] > table["upper"])).any()
    assert 0 <= fit.global_test().p_value <= 1
    assert fit.wald_test(fit.terms[1]).statistic >= 0
    assert {"estimate", "std_error", "lower", "upper", "p_value"} <= set(fit.contrast("g"))
    for type_ in (1, 2, 3):
        apart = type_ == 2 and isinstance(fit, lk.SurfaceFit)
        terms = ["g", "x", "z", "x^2", "z^2", "x:z"] if apart else fit.terms
        assert list(fit.anova(type_).index[: len(terms)]) == terms
    smaller = fit.update(". ~ . - g")
    tests = fit.drop1().loc["g"], smaller.add1("g").loc["g"], lk.anova(smaller, fit).iloc[1]
    # As in R, drop1 and add1 hold a negative binomial's theta, which differs between the two fits.
    slack = 0.2 if getattr(fit, "theta", None) else 1e-5
    assert_allclose([test["statistic"] for test in tests], tests[0]["statistic"], rtol=slack)
    if not np.isnan(fit.aic):
        assert fit.step().aic <= fit.aic + 1e-8
    assert_allclose(fit.robust("HC0").coef, fit.coef)
    assert len(fit.augment()) == len(fit.fitted)
    assert str(fit.check())


@kinds("ridge", "multinom")
def test_every_fit_of_a_mean(fit, frame):
    rows = fit.fitted.index
    for kind in ("pearson", "working", "standardized", "studentized", "predicted"):
        assert fit.residuals(kind).index.equals(rows)
    for table in (fit.influence(), fit.dfbetas(), fit.working_weights):
        assert table.index.equals(rows)
    assert fit.influence()["leverage"].between(-1e-9, 1 + 1e-9).all()
    assert "reason" in fit.outliers()
    assert list(fit.vif().columns[:2]) == ["gvif", "df"]
    band = fit.predict(frame, interval="confidence")
    assert not ((band["lower"] > band["fit"]) | (band["fit"] > band["upper"])).any()


@kinds("ridge", "multinom")
def test_members_that_suit_only_some_families_answer_or_explain(fit, frame):
    own = [fit.hosmer_lemeshow, fit.dispersion_test, fit.dose] if isinstance(fit, lk.GlmFit) else []
    assert own or not hasattr(fit, "dose")
    for ask in (
        *own,
        fit.goodness_of_fit,
        fit.lack_of_fit,
        fit.with_dispersion,
        lambda: fit.residuals("quantile"),
        lambda: fit.predict(frame, interval="prediction"),
        lambda: fit.table(exponentiate=True),
    ):
        with contextlib.suppress(lk.LinkfitError):
            assert str(ask())


@pytest.mark.parametrize("fit", ["lm", "separated", "loglin", "rsm", "multinom", "ridge"], indirect=True)
def test_every_class_draws_and_reports_even_when_loaded(fit, tmp_path):
    assert isinstance(fit.plot(), Figure)
    fit.save(tmp_path / "fit.json")
    lk.load(tmp_path / "fit.json").report(tmp_path / "fit.html")
    assert "Ref." in (tmp_path / "fit.html").read_text(encoding="utf-8")


def test_a_ratio_next_to_one_keeps_its_digits():
    counts = pd.DataFrame({"g": ["a", "b"], "k": [10**10, 10**10 - 10**6]})
    # The ratio is 0.9999, and the standard error of its logarithm is sqrt(2e-10).
    sentence = lk.glm("k ~ g", counts, "poisson").explain().sentences[0]
    assert "0.999900 times the mean of k (95% CI 0.999872 to 0.999928)" in sentence
