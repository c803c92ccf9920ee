import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import linkfit as lk
from linkfit.diagnostics.mixed_curves import bends

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.BoundaryWarning")
MODELS = {
    "linear": ("y ~ x + f + (1 | g)", "gaussian"),
    "binary": ("hit ~ x + f + (1 | g)", "binomial"),
    "totals": ("cbind(hits, t - hits) ~ x + f + (1 | g)", "binomial"),
    "counts": ("count ~ x + f + offset(log(t)) + (1 | g)", "poisson"),
}


def fitted(model, data):
    formula, family = MODELS[model]
    return lk.glm(formula, data, family)


def follow(fit, data, kind):
    """The result of the step of one kind of finding."""
    (step,) = (each.step for each in fit.check() if each.kind == kind)
    return eval(step, {"fit": fit, "data": data})


def assert_mended(fit, data, kind):
    mended = follow(fit, data, kind)
    assert kind not in [each.kind for each in mended.check()]
    return mended


@pytest.mark.parametrize("model", MODELS)
def test_true_models_seldom_raise_an_alarm(model, grouped):
    alarms = [any(each.kind != "a singular fit" for each in fitted(model, grouped(seed)).check()) for seed in range(8)]
    assert sum(alarms) <= 1


@pytest.mark.parametrize("model", ["linear", "counts"])
def test_a_missing_slope(model, grouped):
    data = grouped(slope=0.7)
    assert "x" in assert_mended(fitted(model, data), data, "a missing random slope").random_cov["g"]


@pytest.mark.parametrize("model", ["totals", "counts"])
def test_overdispersion(model, grouped):
    data, random = grouped(), np.random.default_rng(1)
    mean = np.exp(data.eta + random.normal(size=len(data)) * 1.2)
    data = data.assign(count=random.poisson(data.t * mean), hits=random.binomial(data.t, mean / (1 + mean)))
    fit = fitted(model, data)
    assert "a missing random slope" not in [each.kind for each in fit.check()]
    assert "- Overdispersion: " in repr(fit.check())
    assert_mended(fit, data, "dispersion")


@pytest.mark.parametrize("shift", [0, -1])
def test_unequal_variance(shift, grouped):
    data = grouped(groups=60)
    data["y"] = np.exp(data.y / 2) + shift
    mended = follow(fitted("linear", data), data, "unequal variance")
    assert mended.formula.startswith("log") if not shift else "cluster" in str(mended)


def test_an_outlying_row(grouped):
    data = grouped().rename(index="row {}".format)
    data.loc["row 40", "y"] += 9
    assert list(follow(fitted("linear", data), data, "outliers").index) == ["row 40"]


def test_an_outlying_group(grouped):
    data = grouped()
    data.loc[data.g == 0, "y"] += 7
    fit = fitted("linear", data)
    assert "variance: 0." in str(fit.check()[0])
    follow(fit, data, "outlying groups")


def test_few_groups(grouped):
    data = grouped(groups=3, size=20)
    assert assert_mended(fitted("linear", data), data, "few groups").terms[-1] == "factor(g)"


def test_a_singular_fit(grouped):
    data = grouped()
    data["y"] -= data.groupby("g").y.transform("mean")
    assert isinstance(assert_mended(lk.lm("y ~ 1 + (1 | g)", data), data, "a singular fit"), lk.LinearFit)


def bent(data, curve, model="linear"):
    """The rows with a curve added to their predictor."""
    random, eta = np.random.default_rng(1), data.eta + curve
    if model == "linear":
        return data.assign(y=data.y + curve)
    return data.assign(count=random.poisson(data.t * np.exp(eta - 1)), hit=random.binomial(1, expit(eta)))


@pytest.mark.parametrize("model", ["linear", "binary", "counts"])
def test_curvature(model, grouped):
    data = grouped(groups=40)
    data = bent(data, -0.7 * data.x**2, model)
    fit = fitted(model, data)
    assert [each.kind for each in fit.check()] == ["curvature"]
    assert "ns(x, df = 3)" in assert_mended(fit, data, "curvature").terms


@pytest.mark.parametrize(
    ("shape", "random", "term"),
    [("log", "1", "log(z)"), ("log", "z", "ns(z, df = 6)"), ("wave", "1", "ns(z, df = 6)")],
)
def test_the_curve_suits_the_bend(shape, random, term, grouped):
    data = grouped()
    data["z"] = np.random.default_rng(2).uniform(0.1, 10, len(data))
    data = bent(data, 2 * np.log(data.z) if shape == "log" else 2 * np.sin(1.2 * data.z) + 0.1 * data.z**2)
    data["y"] += (random == "z") * np.random.default_rng(3).normal(0, 0.3, 30)[data.g] * data.z
    assert assert_mended(lk.lm(f"y ~ x + z + ({random} | g)", data), data, "curvature").terms[:2] == ["x", term]


@pytest.mark.parametrize("values", [[0, 1, 2], [0, 0, 0, 0, 0, 0, 1, 2, 3], range(30)])
def test_a_bend_between_groups(values, grouped):
    data = grouped()
    data["z"] = np.resize(values, 30)[data.g] / max(values)
    data = bent(data, 20 * (data.z - 0.5) ** 2)
    assert_mended(lk.lm("y ~ x + z + (1 | g)", data), data, "curvature")


def test_a_curve_does_not_hide_a_missing_slope(grouped):
    data = grouped(slope=0.7)
    found = fitted("linear", bent(data, data.x**2)).check()
    assert [each.kind for each in found] == ["curvature", "a missing random slope"]


def test_a_missing_slope_does_not_pass_for_a_curve(grouped):
    data = grouped()
    data["y"] += 3 * np.sin(3 * data.g) * data.x
    assert [each.kind for each in fitted("linear", data).check()] == ["a missing random slope"]


def test_the_test_of_curvature_holds_its_level_with_few_unequal_groups(grouped):
    def p_value(seed):
        data = grouped(seed, groups=6, size=12, spread=1.0)
        data["z"] = np.random.default_rng([seed, 1]).normal(size=6)[data.g]
        return bends(lk.lm("y ~ x + z + (1 | g)", data)._estimate)["z"] / 2

    assert np.mean([p_value(seed) < 0.1 for seed in range(60)]) < 0.2


def test_a_bend_between_equal_groups_is_tested_as_in_their_means():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(8).repeat(5)}).assign(z=lambda rows: np.sqrt(rows.g))
    data["y"] = 3 * random.normal(size=8)[data.g] + random.normal(size=40)
    expected = lk.lm("y ~ z + I(z^2)", data.groupby("g").mean()).anova().p_value["I(z^2)"]
    assert bends(lk.lm("y ~ z + (1 | g)", data)._estimate)["z"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("response", ["y", "hit"])
def test_collinearity(response, grouped):
    data = grouped()
    data["z"] = data.x + np.random.default_rng(1).normal(0, 0.1, len(data))
    fit = lk.glm(f"{response} ~ x + z + (1 | g)", data, "gaussian" if response == "y" else "binomial")
    covariance = fit.vcov.loc[["x", "z"], ["x", "z"]].to_numpy()
    inflation = 1 / (1 - covariance[0, 1] ** 2 / covariance.diagonal().prod())
    assert f"(VIF {inflation:.0f})" in str(fit.check()[-1])
    assert "g" in assert_mended(fit, data, "collinearity").random_cov


def test_augment_has_both_kinds_of_mean(grouped):
    fit = fitted("counts", grouped())
    rows = fit.augment()
    np.testing.assert_allclose(rows.typical, fit.predict(random=False))
    np.testing.assert_allclose(rows.fitted + rows.residual, rows["count"])


def test_inflation_is_that_of_the_covariance(grouped):
    d = grouped()
    fit = lk.lm("y ~ x + t + eta + (1 | g)", d)
    covariance = fit.vcov.iloc[1:, 1:].to_numpy()
    assert fit.vif().gvif.to_numpy() == pytest.approx(np.diag(covariance) * np.diag(np.linalg.inv(covariance)))
