from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import linkfit as lk
from linkfit.diagnostics import shrunken
from linkfit.regularization.remote import remote_values

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
DRAWS = {
    "gaussian": lambda rng, eta: 2 * eta + rng.normal(size=len(eta)),
    "binomial": lambda rng, eta: rng.binomial(1, expit(1.5 * eta)),
    "poisson": lambda rng, eta: rng.poisson(np.exp(1 + 0.6 * eta)),
}


def normal(rng, rows, columns):
    return pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")


def follow(fit, kind):
    """Run the step of a fit's only finding, which is of this kind."""
    (finding,) = fit.check()
    assert finding.kind == kind
    return eval(finding.step, {"fit": fit})


@pytest.mark.parametrize("family", DRAWS)
def test_true_models_seldom_have_a_finding_however_hard_they_are_shrunk(family):
    rng = np.random.default_rng(0)
    alarms = []
    for rows, columns, lam in [(25, 3, 2), (150, 6, 500), (50, 60, 100)] * 20:
        data = np.exp(0.4 * (normal(rng, rows, columns) + rng.normal(size=(rows, 1))))
        levels = rng.geometric(0.5, rows)
        eta = data.x0 - data.x1 + data.x2 + 0.3 * (levels % 2)
        data = data.assign(g=levels.astype(str), y=DRAWS[family](rng, (eta - eta.mean()) / eta.std()))
        alarms.append(bool(lk.ridge("y ~ .", data, family=family, lambdas=lam).check()))
    assert np.mean(alarms) <= 0.07


@pytest.mark.parametrize(("rows", "columns"), [(150, 4), (150, 160)])
@pytest.mark.parametrize("free", [None, ["x0", "x1"]])
def test_a_curve_is_found_and_mended(rows, columns, free):
    rng = np.random.default_rng(1)
    data = normal(rng, rows, columns)
    data["y"] = 3 * data.x0 + 2 * data.x0**2 + data.x1 + rng.normal(size=rows)
    fit = lk.ridge("y ~ .", data, unpenalized=free)
    mended = follow(fit, "curvature")
    assert mended.criteria["loocv"].min() < 0.7 * fit.criteria["loocv"].min()
    assert mended.summary().facts.get("Unpenalized") == (free and f"x1, {mended.terms[-1]}")
    assert ("outliers" in mended.check().skipped) == (columns > rows)


def test_each_other_fault_has_a_step_that_runs():
    rng = np.random.default_rng(2)
    data = normal(rng, 300, 4).clip(-2, 2)
    eta = 0.5 * (data.x0 + data.x1)
    noise = rng.normal(size=300)

    def fit(y, **options):
        return lk.ridge("y ~ .", data.assign(y=y), **options)

    assert follow(fit(1 * (eta + noise > 0)), "response").family.name == "binomial"
    assert not follow(fit(np.exp(eta + noise / 5)), "curvature").check()
    counts = rng.negative_binomial(2, 2 / (2 + 5 * np.exp(eta)))
    assert follow(fit(counts, family="poisson"), "dispersion").dispersion > 2
    assert follow(fit(eta + noise + 12 * (data.index == 7)), "outliers").nobs == 299
    assert not follow(fit(eta + noise, lambdas=[1e3, 1e4]), "lambda at the edge").check()
    (finding,) = fit(eta + noise * np.exp(data.x2 / 2), lambdas=[3]).check()
    assert (finding.kind, finding.step) == ("unequal variance", None)


def test_a_remote_value_is_found_with_or_without_the_cross_products(frame):
    fit = lk.ridge("y ~ x + z", frame.assign(z=frame.z.where(frame.index > 0, 999)))
    assert fit.check()[0].kind == "remote values"
    estimate = fit._estimate
    assert str(remote_values(estimate.data, estimate.glm, np.zeros(3), np.arange(3))) == fit.check()[0].message


@pytest.mark.parametrize("columns", [3, 100])
def test_checks_need_no_curvature_of_the_fit(columns):
    rng = np.random.default_rng(3)
    data = normal(rng, 80, columns)
    fit = lk.ridge("y ~ .", data.assign(y=3 * data.x0 + rng.normal(size=80)))
    bare = replace(fit._estimate, training=replace(fit._estimate.training, optimum=None), tracer=None)
    assert "curvature" in shrunken.check(bare, fit.df_residual, {}).looked
