"""A surface's members on counted, incomplete, weighted, saved and streamed rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk

RANGES = {"A": (10, 20), "B": (1, 3)}
PLANS = {
    "log(y) ~ Block + SO(A, B)": lambda: lk.doe.ccd(RANGES, seed=1),
    "y ~ A * B + A * T": lambda: lk.doe.factorial(RANGES | {"T": ["u", "v"]}, center=2, seed=1),
    "y ~ 0 + FO(A, B, C) + TWI(A, B, C)": lambda: lk.doe.mixture(list("ABC"), interior=True, seed=1),
}
MEMBERS = {
    "measures": lambda fit: [fit.r_squared, fit.adj_r_squared, fit.predicted_r_squared, fit.null_deviance],
    "anova": lambda fit: fit.anova().loc[:"Residuals"],
    "canonical": lambda fit: fit.canonical().eigenvalues,
    "region": lambda fit: fit.stationary_region().intervals,
    "steepest": lambda fit: fit.steepest([1, 2]).select_dtypes("number"),
    "optimum": lambda fit: [*(best := fit.optimize()).point, *best.confidence, *best.prediction],
}
OF_RUNS = {
    "lack of fit": lambda fit: fit.anova().loc[["Lack of fit", "Pure error"]],
    "effects": lambda fit: fit.effects().drop(columns="aliases"),
    "curvature": lambda fit: fit.curvature_test().statistic,
}


@pytest.fixture(scope="module", params=PLANS)
def study(request):
    sheet = PLANS[request.param]()
    random = np.random.default_rng(0)
    a, b = sheet.A_coded, sheet.B_coded
    y = 20 + a + 2 * b - 2 * a**2 - b**2 + a * b + random.normal(0, 0.5, len(sheet))
    return request.param, sheet.assign(y=y, n=random.integers(1, 4, len(sheet)))


def assert_agree(fit, expected, members):
    for name, member in members.items():
        try:
            wanted = member(expected)
        except lk.LinkfitError:
            with pytest.raises(lk.LinkfitError):
                member(fit)
        else:
            assert_allclose(member(fit), wanted, rtol=1e-7, atol=1e-9, err_msg=name)


def test_counted_runs_are_repeated_runs(study):
    formula, runs = study
    repeated = runs.loc[runs.index.repeat(runs.n)]
    assert_agree(lk.rsm(formula, runs, freq="n"), lk.rsm(formula, repeated), MEMBERS | OF_RUNS)


def test_a_run_without_a_result_or_a_weight_is_not_explored(study):
    formula, runs = study
    far = runs[:2].assign(A=90, y=[np.nan, 1], n=[1, 0])
    more = pd.concat([runs, far.drop(columns="A_coded")], ignore_index=True)
    assert_agree(lk.rsm(formula, more, weights="n"), lk.rsm(formula, runs, weights="n"), MEMBERS | OF_RUNS)


def test_a_saved_fit_keeps_its_weights_and_robust_errors(study, tmp_path):
    fit = lk.rsm(*study, weights="n").robust("HC1")
    fit.save(tmp_path / "fit.json")
    assert_agree(lk.load(tmp_path / "fit.json"), fit, MEMBERS | OF_RUNS)


def test_a_streamed_fit_agrees_and_can_be_printed_and_saved(study, tmp_path):
    formula, runs = study
    many = runs.loc[runs.index.repeat(300)]
    many.to_parquet(tmp_path / "runs.parquet", index=False)
    expected = lk.rsm(formula, many)
    with lk.options(memory="100KB"):
        fit = lk.rsm(formula, tmp_path / "runs.parquet")
        assert_agree(fit, expected, MEMBERS)
        fit.save(tmp_path / "fit.json")
        assert "Pure error" not in fit.anova().index
        assert str(lk.load(tmp_path / "fit.json")) == str(fit)


@pytest.mark.parametrize(
    "call",
    [
        lambda fit, vast: lk.doe.factorial({"A": (0, vast)}),
        lambda fit, vast: lk.doe.factorial({"A": [0, 1, vast]}),
        lambda fit, vast: lk.doe.ccd(2, alpha=vast),
        lambda fit, vast: lk.doe.mixture(3, total=vast),
        lambda fit, vast: fit.update(coding={"A": (-vast, 0)}),
        lambda fit, vast: fit.optimize(vast),
        lambda fit, vast: fit.steepest([vast]),
        lambda fit, vast: lk.maximize(fit, 0, vast),
    ],
)
def test_an_integer_beyond_the_floats_is_refused(sheet, call):
    with pytest.raises(lk.LinkfitError):
        call(lk.rsm("y ~ SO(A, B)", sheet), 10**400)
