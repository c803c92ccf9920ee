import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import linkfit as lk


def test_closed_forms_equal_refitting_without_the_row(frame):
    fit = lk.lm("y ~ x + g + offset(z)", frame, weights="n")
    without, row = fit.update(data=frame.drop(5)), fit.influence().loc[5]
    change, error = fit.coef - without.coef, frame.y[5] - without.predict(frame[5:6]).item()
    assert row.predicted == pytest.approx(error * np.sqrt(frame.n[5]))
    assert row.studentized == pytest.approx(row.predicted * np.sqrt(1 - row.leverage) / without.sigma)
    assert row.cooks_d == pytest.approx(change @ np.linalg.solve(fit.vcov, change) / 4)
    assert row.covratio == pytest.approx(np.linalg.det(without.vcov) / np.linalg.det(fit.vcov))
    assert row.atkinson == pytest.approx(abs(row.dffits) * np.sqrt(56 / 4))
    assert_allclose(fit.dfbetas().loc[5], change / (fit.se * without.sigma / fit.sigma))


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("k", "poisson"), ("hit", "binomial")])
def test_freq_equals_repeated_rows(frame, response, family):
    counted = lk.glm(f"{response} ~ x + z", frame, family, freq="n")
    repeated = counted.update(data=frame.loc[frame.index.repeat(frame.n)], freq=None)
    for member in ("influence", "dfbetas"):
        assert_allclose(getattr(counted, member)(), getattr(repeated, member)().groupby(level=0).first(), atol=1e-7)
    assert_allclose(counted.vif(), repeated.vif())
    assert [each.kind for each in counted.check()] == [each.kind for each in repeated.check()]
    assert set(counted.outliers().index) == set(repeated.outliers().index)


def test_dfbetas_point_the_way_that_refitting_does_under_a_falling_link(frame):
    fit = lk.glm("y ~ x", frame, "gamma")
    changes = [fit.coef["x"] - fit.update(data=frame.drop(row)).coef["x"] for row in frame.index]
    assert np.corrcoef(changes, fit.dfbetas()["x"])[0, 1] > 0.95


def test_an_aliased_column_changes_nothing_else(frame):
    with pytest.warns(lk.AliasWarning):
        fit = lk.lm("y ~ x + I(2 * x) + z", frame)
    assert_allclose(fit.influence(), lk.lm("y ~ x + z", frame).influence())
    assert fit.vif()["gvif"].iloc[1] == fit.condition_number == np.inf


def test_collinearity_of_two_predictors_follows_from_their_correlation(frame):
    fit, r = lk.lm("z ~ x + y", frame), frame.x.corr(frame.y)
    assert_allclose(fit.vif()["gvif"], 1 / (1 - r**2))
    assert fit.condition_number == pytest.approx(np.sqrt((1 + r) / (1 - r)))


@pytest.mark.parametrize("name", ["binary", "sparse", "negbin", "gamma", "inverse gaussian", "tweedie"])
def test_quantile_residuals_are_normal(true_fit, name):
    residuals = true_fit(name, 3_000, np.random.default_rng(0)).residuals("quantile")
    assert stats.kstest(residuals, "norm").pvalue > 0.01


@pytest.mark.parametrize("name", ["normal", "sparse"])
def test_few_of_a_million_good_rows_are_flagged(true_fit, name):
    fit = true_fit(name, 1_000_000, np.random.default_rng(0))
    assert fit.outliers().attrs["flagged"] < 30
    assert not fit.check()


def test_outliers_gives_the_worst_first_with_its_reason(frame):
    frame.loc[9, "y"], frame.loc[20, "z"] = 30, 9
    fit = lk.lm("y ~ x + z", frame)
    found = fit.outliers()
    assert found.index[0] == 9
    assert found.reason[9].startswith("outlier")
    assert "high leverage" in found.reason[20]
    assert fit.outliers(**dict.fromkeys(["standardized", "residual", "leverage", "cooks_d", "atkinson"], np.inf)).empty
    with pytest.raises(lk.LinkfitError, match="positive number"):
        fit.outliers(cooks_d=-1)
