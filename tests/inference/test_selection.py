import pytest
from numpy.testing import assert_allclose

import linkfit as lk


@pytest.mark.parametrize(
    ("formula", "change", "expected"),
    [
        ("y ~ x + g + offset(z)", "~ .^2", "y ~ x + g + x:g + offset(z)"),
        ("y ~ 0 + x + offset(z)", "~ . * n", "y ~ 0 + x + n + x:n + offset(z)"),
        ("y ~ x", "~ .^2 + z", "y ~ x + z"),
        ("y ~ 0 + x", "~ . + 1", "y ~ x"),
        ("y ~ 0 + offset(z)", "~ . + x", "y ~ 0 + x + offset(z)"),
        ("y ~ x + offset(z)", "~ . - offset(z)", "y ~ x"),
        ("y ~ x + offset(z)", "~ -1 + .", "y ~ 0 + x + offset(z)"),
        ("y ~ x + offset(z)", "~ n", "y ~ n"),
        ("y ~ x + factor(n)", "log(.) ~ . - n", "log(y) ~ x"),
    ],
)
def test_the_dot_stands_for_the_old_formula(frame, formula, change, expected):
    assert lk.lm(formula, frame).update(change).formula == expected


def test_add1_holds_theta_even_where_the_scope_recodes_a_factor(frame):
    fit = lk.glm("k ~ 0 + x:g", frame, "negbin")
    held = fit.update(family=lk.NegativeBinomial(fit.theta))
    row = fit.add1("~ . + x + z").loc["z"]
    assert_allclose(row["statistic"], held.deviance - held.update("~ . + z").deviance, rtol=1e-6)
    assert_allclose(row["aic"], fit.update("~ . + z").aic)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "negbin"])
def test_step_ends_where_no_single_change_helps(frame, family):
    chosen = lk.glm("k ~ z + g", frame, family).step("~ x * g + z + hit")
    assert_allclose(chosen.steps["aic"].iloc[-1], chosen.aic)
    assert chosen.steps["aic"].is_monotonic_decreasing
    assert chosen.drop1()["aic"].idxmin() == chosen.add1("~ x * g + z + hit")["aic"].idxmin() == "<none>"


def test_step_keeps_the_lower_scope_and_marginality(frame):
    fit = lk.lm("y ~ x + z * g", frame)
    assert fit.drop1().index.tolist() == ["<none>", "x", "z:g"]
    assert fit.step({"lower": "~ z"}, criterion="bic").terms == ["x", "z"]


def test_every_candidate_sees_the_same_rows(frame):
    fit = lk.lm("y ~ 1", frame.assign(z=frame.z.where(frame.index >= 10)))
    with pytest.warns(lk.DataWarning, match="50 of the 60 rows"):
        chosen = fit.step("~ x + z", "forward", "bic")
    assert (chosen.terms, chosen.nobs) == (["x"], 50)


def test_a_quasi_fit_is_chosen_by_the_largest_model_s_dispersion(frame):
    fit = lk.glm("k ~ x + z + g", frame, "quasipoisson")
    chosen = fit.step()
    assert_allclose(chosen.steps["qaic"].iloc[-1], chosen.deviance / fit.dispersion + 2 * len(chosen.coef))


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda fit: fit.drop1(3), "A scope is"),
        (lambda fit: fit.drop1("z"), "no term 'z'"),
        (lambda fit: fit.add1(None), "A scope is"),
        (lambda fit: fit.add1("~ x"), "already has"),
        (lambda fit: fit.step(direction="forward"), "needs terms to add"),
        (lambda fit: fit.update("~ . - z"), "removes nothing"),
    ],
)
def test_refusals(frame, use, message):
    with pytest.raises(lk.LinkfitError, match=message):
        use(lk.lm("y ~ x + g", frame))


def test_the_columns_of_a_frame_are_a_scope(frame):
    fit = lk.lm("y ~ 1", frame)
    assert fit.step(frame[["x", "z"]].columns).formula == fit.step("~ x + z").formula != fit.formula
