import numpy as np
import pytest

import linkfit as lk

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


def test_augment_has_both_kinds_of_mean(grouped):
    fit = fitted("counts", grouped())
    rows = fit.augment()
    np.testing.assert_allclose(rows.typical, fit.predict(random=False))
    np.testing.assert_allclose(rows.fitted + rows.residual, rows["count"])
