import numpy as np
import pytest
from numpy.testing import assert_allclose

import linkfit as lk


def test_constant_column_is_aliased(frame):
    with pytest.warns(lk.AliasWarning, match="seven"):
        fit = lk.lm("y ~ seven + x", frame.assign(seven=7))
    assert np.isnan(fit.coef["seven"])
    assert_allclose(fit.tidy().dropna(), lk.lm("y ~ x", frame).tidy())


def test_more_columns_than_rows(frame):
    with pytest.warns(lk.AliasWarning, match="only 2 rows"), pytest.warns(lk.DataWarning, match="no residual degrees"):
        fit = lk.lm("y ~ x + z + k", frame[:2])
    assert fit.coef.isna().tolist() == [False, False, True, True]
    assert fit.se.isna().all()
    assert_allclose(fit.fitted, frame.y[:2])


@pytest.mark.parametrize("slope", [0, 2])
def test_perfect_fit_warns(frame, slope):
    with pytest.warns(lk.DataWarning, match="perfect"):
        fit = lk.lm("y ~ x", frame.assign(y=1 + slope * frame.x))
    assert_allclose(fit.coef, [1, slope], atol=1e-12)


@pytest.mark.parametrize(("formula", "family"), [("y ~ x", "poisson"), ("x/5 ~ z", "binomial")])
def test_fractional_counts_warn_but_keep_the_quasi_estimates(frame, formula, family):
    with pytest.warns(lk.DataWarning, match="non-integer"):
        fit = lk.glm(formula, frame, family)
    assert_allclose(fit.coef, lk.glm(formula, frame, f"quasi{family}").coef)


def test_negbin_without_overdispersion_is_poisson(frame):
    with pytest.warns(lk.BoundaryWarning, match="no overdispersion"):
        fit = lk.glm("n ~ x", frame, "negbin")
    assert fit.theta == np.inf
    assert_allclose(fit.tidy(), lk.glm("n ~ x", frame, "poisson").tidy(), rtol=1e-6)


def test_model_without_coefficients(frame):
    assert lk.lm("y ~ 0 + offset(x)", frame).deviance == pytest.approx(((frame.y - frame.x) ** 2).sum())


def test_workings_fit_together(frame):
    fit = lk.glm("k ~ x * g", frame, "quasipoisson")
    x = fit.model_matrix()
    assert_allclose(x @ fit.coef, fit.linear_predictor)
    assert_allclose(fit.vcov, fit.dispersion * np.linalg.inv(x.T * fit.working_weights @ x), rtol=1e-6)
    assert_allclose(fit.predict(frame, "link"), np.log(fit.predict()))
    assert_allclose(fit.tidy(exponentiate=True).estimate, np.exp(fit.coef))


def test_results_carry_the_row_labels(frame):
    data = frame.rename(index="r{}".format)
    fit = lk.lm("y ~ x", data, subset="z > 0")
    assert fit.residuals().index.equals(data.index[data.z > 0])
    assert fit.predict(data[::-1]).index.equals(data.index[::-1])


def test_editing_a_result_leaves_the_fit_alone(frame, same_fit):
    fit = lk.lm("y ~ x", frame)
    for result in (fit.coef, fit.se, fit.vcov, fit.fitted, fit.model_matrix()):
        result.iloc[:] = 0.0
    same_fit(fit, lk.lm("y ~ x", frame))


def test_new_rows_are_checked(frame):
    fit, new = lk.lm("y ~ x + g", frame), {"x": 2, "g": ["a", "new"]}
    with pytest.raises(lk.DataError, match="no level 'new' of g"):
        fit.predict(new)
    assert fit.predict(new, unseen="missing").isna().tolist() == [False, True]
    with pytest.raises(lk.DataError, match="no column 'g'"):
        fit.predict({"x": [2]})
    with pytest.warns(lk.ExtrapolationWarning, match="x is 50"):
        fit.predict({"x": 50, "g": "a"})


@pytest.mark.parametrize("ask", [lambda fit: fit.residuals("odd"), lambda fit: fit.predict(scale="odd")])
def test_unknown_option_raises(frame, ask):
    with pytest.raises(lk.LinkfitError, match="'odd'"):
        ask(lk.lm("y ~ x", frame))
