import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, ndtr
from scipy.stats import norm

import linkfit as lk
from linkfit.saving.document import write_document


def penalties_of(fit, free, weights=None):
    """Lambda times each column's variance, but zero for the names that match `free`."""
    x = fit.model_matrix()
    variances = np.average(np.square(x - np.average(x, 0, weights)), 0, weights)
    return fit.lam * variances * ~x.columns.str.fullmatch(free)


def linear_map(x, weights, penalties):
    return np.linalg.solve(x.T * weights @ x + np.diag(penalties), x.T * weights)


@pytest.mark.parametrize("rows", [60, 9])
@pytest.mark.parametrize("coded", [False, True])
def test_estimates_and_leave_one_out_equal_refitting(frame, storage, rows, coded):
    data = frame[:rows]
    formula = "y ~ x * z * g + offset(hit)"
    if coded:
        with storage():
            fit = lk.ridge(formula, data, lambdas=3, weights="n", unpenalized="~ g + z")
    else:
        fit = lk.ridge(formula, data, lambdas=3, weights="n", unpenalized=["z", "g"])
    x, y, w = fit.model_matrix().to_numpy(), (data.y - data.hit).to_numpy(), data.n.to_numpy()
    penalties = penalties_of(fit, r"z|g\[.\]", w)
    linear = linear_map(x, w, penalties)
    assert_allclose(fit.coef, linear @ y, rtol=1e-7)
    errors = [y[at] - x[at] @ linear_map(x, w * (np.arange(rows) != at), penalties) @ y for at in range(rows)]
    df = np.trace(x @ linear) - 1
    gcv = w @ np.square(y - x @ linear @ y) / (rows - df) ** 2
    assert_allclose(fit.criteria.iloc[0], [np.average(np.square(errors), weights=w), gcv, df])
    assert_allclose(fit.vcov, fit.dispersion * linear / w @ linear.T, atol=1e-10)
    truth = np.arange(x.shape[1], dtype=float)
    assert_allclose(fit.bias(truth), linear @ x @ truth - truth, atol=1e-8)


def test_free_terms_are_as_if_regressed_out(frame):
    fit = lk.ridge("y ~ x + z + k + hit + g", frame, unpenalized="g", standardize=False, lambdas=[5])
    names = ["y", "x", "z", "k", "hit"]
    within = frame[names] - frame.groupby("g")[names].transform("mean")
    alone = lk.ridge("y ~ .", within, standardize=False, lambdas=[5])
    assert_allclose(fit.coef[names[1:]], alone.coef[1:])
    # Only the degrees of freedom behind the error variance differ.
    ratio = (60 - 5) / (60 - 7)
    assert_allclose([fit.hkb, fit.lw], [alone.hkb * ratio, alone.lw * ratio])
    lambdas = np.array([1.0, 30.0])
    assert_allclose(fit._estimate.tradeoff(lambdas), alone._estimate.tradeoff(lambdas) * [ratio, 1])


@pytest.mark.parametrize(("left", "family"), [("y ~", "gaussian"), ("k ~", "poisson"), ("k ~ 0 +", "poisson")])
def test_the_path_runs_from_the_whole_model_to_that_of_the_free_terms(frame, left, family):
    fit = lk.ridge(f"{left} g + x + z", frame, family=family, unpenalized="g", lambdas=[1])
    assert_allclose(fit.at(0).coef, lk.glm(f"{left} g + x + z", frame, family).coef, rtol=1e-6)
    free = lk.glm(f"{left} g", frame, family)
    assert_allclose(fit.at(1e12).tidy()["estimate"][:3], free.coef, rtol=1e-6)
    assert fit.at(1e12).df_residual == pytest.approx(57)


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("k", "poisson")])
def test_freq_equals_repeated_rows(frame, same_fit, response, family):
    counted = lk.ridge(f"{response} ~ x + z + g", frame, family=family, freq="n", lambdas=5, unpenalized="g")
    repeated = frame.loc[frame.index.repeat(frame.n)]
    same_fit(counted, counted.update(data=repeated, freq=None))


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("I(k + 1)", "poisson")])
def test_a_row_with_a_free_level_to_itself_has_no_say(frame, response, family):
    data = frame.assign(g=frame.g.where(frame.index > 0, "zzz"))
    fit = lk.ridge(f"{response} ~ x + z + g", data, family=family, unpenalized="g", standardize=False, lambdas=[4])
    without = fit.update(data=data[1:])
    assert fit.criteria["loocv"].item() == pytest.approx(without.criteria["loocv"].item())


def test_a_column_that_free_terms_determine_gets_no_slope(frame):
    data = frame.assign(dose=frame.g.map({"a": 0.1, "b": 0.7, "c": 2.3}))
    fit = lk.ridge("y ~ g + dose + x + z", data, unpenalized="g")
    assert fit.coef["dose"] == pytest.approx(0, abs=1e-10)
    assert_allclose(fit.coef.drop("dose"), fit.update(". ~ . - dose", lambdas=fit.lam).coef)


@pytest.mark.parametrize(
    ("formula", "free", "cause"),
    [
        ("hit ~ x + z", "~ .", "nothing to shrink"),
        ("hit ~ x + I(2 * x)", "x", "determine all the other columns"),
        ("hit ~ x + I(2 * x) + z", "~ x + I(2 * x)", r"collinear.*I\(2 \* x\)"),
        ("hit ~ x + I(hit * n)", "I(hit * n)", "separate the data"),
        ("hit ~ x + z", "age", "unpenalized=.*no term 'age'"),
    ],
)
def test_what_cannot_be_fitted_is_named(frame, formula, free, cause):
    with pytest.raises(lk.LinkfitError, match=cause):
        lk.ridge(formula, frame, family="binomial", unpenalized=free)


def test_free_terms_are_shown_and_survive_updating_resampling_and_saving(frame, tmp_path, same_fit):
    fit = lk.ridge("y ~ x + z + g", frame, unpenalized="~ g + x", lambdas=[1e9])
    assert fit.summary().facts["Unpenalized"] == "x, g"
    assert fit.update(". ~ . + k").coef["x"] == pytest.approx(lk.lm("y ~ x + g", frame).coef["x"])
    assert "Unpenalized" not in fit.update(unpenalized=None).summary().facts
    with pytest.warns(lk.LinkfitWarning, match="biased"):
        drawn = fit.bootstrap(n=200, seed=1)["std_error"]
    assert drawn["z"] < 1e-6
    assert drawn["x"] == pytest.approx(lk.lm("y ~ x + g", frame).robust().se["x"], rel=0.2)
    fit.save(tmp_path / "fit.json")
    for loaded in (lk.load(tmp_path / "fit.json"), lk.load(tmp_path / "fit.json", data=frame)):
        same_fit(fit, loaded)
        assert repr(loaded) == repr(fit)
        assert_allclose(loaded.bias(np.ones(5)), fit.bias(np.ones(5)), atol=1e-12)


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ 0 + x + z"])
def test_a_file_that_knows_of_no_free_terms_loads(frame, tmp_path, formula):
    fit, path = lk.ridge(formula, frame, lambdas=[2]), tmp_path / "fit.json"
    fit.save(path)
    saved = json.loads(path.read_text())["fit"]
    ridge = saved["ridge"]
    del ridge["free"], ridge["unpenalized"]
    ridge["spectrum"]["means"] = (ridge["spectrum"]["means"] or [[0, 0]])[0]
    write_document(path, saved)
    assert_allclose(lk.load(path).bias(fit.coef), fit.bias(fit.coef))


def binary_deviance(y, mu):
    return -2 * np.log(np.where(y, mu, 1 - mu))


BINARY = (lambda mu: mu * (1 - mu), lambda rng, mu: rng.binomial(1, mu), binary_deviance)
# For each link: the mean, its derivative, the variance, a draw and the deviance.
LINKS = {
    ("binomial", "logit"): (expit, lambda eta: expit(eta) * expit(-eta), *BINARY),
    ("binomial", "probit"): (ndtr, norm.pdf, *BINARY),
    ("gamma", "log"): (
        np.exp,
        np.exp,
        np.square,
        lambda rng, mu: rng.gamma(2, mu / 2),
        lambda y, mu: 2 * (y / mu - 1 - np.log(y / mu)),
    ),
}


@pytest.mark.parametrize(("family", "link"), LINKS)
def test_any_link_is_stationary_and_its_leave_one_out_is_near_refitting(family, link):
    mean, slope, variance, draw, deviance = LINKS[family, link]
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(80), rng.normal(size=(80, 8))])
    y = draw(rng, mean(x[:, :3] @ [0.3, 0.6, -0.4]))
    data = pd.DataFrame(x[:, 1:]).add_prefix("x").assign(y=y)
    fit = lk.ridge("y ~ .", data, family=family, lambdas=4, unpenalized="x0").update(link=link)
    penalties = penalties_of(fit, "x0")

    def scoring(kept):
        coef = np.zeros(9)
        for _ in range(50):
            eta = x @ coef
            weights = kept * slope(eta) ** 2 / variance(mean(eta))
            coef = linear_map(x, weights, penalties) @ (eta + (y - mean(eta)) / slope(eta))
        return coef

    assert_allclose(fit.coef, scoring(1), rtol=1e-5)
    left_out = mean(np.array([x[at] @ scoring(np.arange(80) != at) for at in range(80)]))
    assert fit.criteria["loocv"].item() == pytest.approx(deviance(y, left_out).mean(), rel=0.02)
    assert fit.update(". ~ . - x7").link.name == link


@pytest.mark.parametrize(
    ("response", "family", "link"),
    [("hit", "binomial", "log"), ("k", "poisson", "sqrt"), ("y", "gamma", "identity"), ("y", "gaussian", "inverse")],
)
def test_a_link_that_can_leave_the_range_is_refused(frame, response, family, link):
    with pytest.raises(lk.LinkfitError, match=f"the {link} link"):
        lk.ridge(f"{response} ~ x + z", frame, family=family, link=link)
