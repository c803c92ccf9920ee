import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import linkfit as lk


def kinds(fit):
    return {finding.kind for finding in fit.check()}


@pytest.mark.filterwarnings("ignore::linkfit.BoundaryWarning")
def test_true_models_are_left_alone(true_fit, truth):
    rng = np.random.default_rng(0)
    assert np.mean([bool(true_fit(truth, rows, rng).check()) for rows in [150, 1_500] * 22]) <= 0.07


def test_small_groups_of_a_skewed_response_show_no_lack_of_fit():
    rng, x = np.random.default_rng(0), np.arange(40) // 2 / 20
    fits = [lk.glm("y ~ x", {"x": x, "y": rng.gamma(0.7, np.exp(x))}, "gamma", link="log") for _ in range(60)]
    assert np.mean([bool(fit.check()) for fit in fits]) <= 0.07


FAULTS = [
    ("curvature", "gaussian", lambda rng, x: rng.normal(x + 0.4 * x**2)),
    ("curvature", "binomial", lambda rng, x: rng.binomial(1, expit(x + x**2 - 1))),
    ("curvature", "poisson", lambda rng, x: rng.poisson(np.exp(1 + x / 2 - x**2 / 4))),
    ("unequal variance", "gaussian", lambda rng, x: rng.normal(x, np.exp(x / 2))),
    ("lack of fit", "gaussian", lambda rng, x: rng.normal(np.sin(5 * x))),
    ("dispersion", "poisson", lambda rng, x: rng.negative_binomial(2, 0.4, len(x))),
    ("dispersion", "poisson", lambda rng, x: rng.binomial(8, 0.7, len(x))),
    ("excess zeros", "poisson", lambda rng, x: rng.poisson(4, len(x)) * rng.binomial(1, 0.85, len(x))),
    ("outliers", "gaussian", lambda rng, x: rng.normal(x) + 8 * (np.arange(len(x)) == 7)),
    ("outliers", "poisson", lambda rng, x: rng.poisson(3, len(x)) + 20 * (np.arange(len(x)) == 7)),
    ("outliers", "quasipoisson", lambda rng, x: rng.poisson(3, len(x)) + 30 * (np.arange(len(x)) == 7)),
    ("outliers", "gamma", lambda rng, x: rng.gamma(5, 1, len(x)) + 40 * (np.arange(len(x)) == 7)),
]


@pytest.mark.parametrize(("fault", "family", "draw"), FAULTS)
def test_a_planted_fault_is_named(fault, family, draw):
    for rng in np.random.default_rng(0).spawn(5):
        x = rng.normal(size=400).round(1)
        assert fault in kinds(lk.glm("y ~ x", {"x": x, "y": draw(rng, x)}, family))


def test_collinearity_is_named_but_not_that_of_a_power(frame):
    frame["twin"] = frame.x + frame.z / 20
    assert "collinearity" in kinds(lk.lm("y ~ x + twin", frame))
    assert "collinearity" not in kinds(lk.lm("y ~ x + I(x^2) + z", frame))


def test_separation_is_named(frame):
    with pytest.warns(lk.SeparationWarning):
        assert kinds(lk.glm("I(x > 3) ~ x", frame, "binomial")) == {"separation"}


def test_a_clean_result_claims_only_what_was_looked_for(frame):
    assert "curvature" in repr(lk.lm("z ~ x", frame).check())
    assert "curvature" not in repr(lk.lm("z ~ x", frame[:4]).check())


def test_multinomial(frame):
    fit = lk.multinom("g ~ x + z", frame)
    assert not fit.check()
    assert kinds(fit.update(data=frame.assign(z=frame.x + frame.z / 20))) == {"collinearity"}
    rows = fit.augment()
    # With an intercept, the fitted shares add up to the observed counts.
    np.testing.assert_allclose(rows[["fitted[a]", "fitted[b]", "fitted[c]"]].sum(), 20, rtol=1e-6)
    assert np.square(rows["residual"]).sum() == pytest.approx(fit.deviance)


def test_rows_on_disk_give_the_same_findings(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=40_000)
    data = pd.DataFrame({"x": x, "y": rng.normal(x + x**2 / 10, np.exp(x / 10)) + 12 * (np.arange(len(x)) == 7)})
    data.to_parquet(tmp_path / "rows.parquet", row_group_size=5_000)
    whole = lk.lm("y ~ x", data)
    with lk.options(memory="100KB"):
        streamed = lk.lm("y ~ x", tmp_path / "rows.parquet")
        assert kinds(streamed) == kinds(whole) == {"curvature", "unequal variance", "outliers"}
        np.testing.assert_allclose(streamed.outliers()["cooks_d"], whole.outliers()["cooks_d"])
