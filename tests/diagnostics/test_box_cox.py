from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk


def ends(fit):
    found = fit.box_cox()
    return [found.power, found.lower, found.upper]


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.uniform(1, 3, 60), "g": [*"abc"] * 20, "w": rng.uniform(0.2, 5, 60)})
    return rows.assign(y=np.exp(rows.x + rng.normal(0, 0.2, 60)), n=rng.integers(1, 4, 60))


def test_it_matches_mass():
    # MASS::boxcox on a grid with steps of 1e-5.
    fit = lk.lm("breaks ~ wool * tension", lk.datasets.load("warpbreaks"))
    assert_allclose(ends(fit), [-0.03335, -0.57443, 0.49822], atol=2e-5)


def test_with_weights_it_is_the_likelihood_of_the_refitted_power(rows):
    def loglik(power):
        fit = lk.lm("z ~ x + g", rows.assign(z=rows.y**power / power), weights="w")
        return fit.loglik + (power - 1) * np.log(rows.y).sum()

    power, lower, upper = ends(lk.lm("y ~ x + g", rows, weights="w"))
    assert loglik(power) > max(loglik(power - 1e-3), loglik(power + 1e-3))
    assert_allclose([loglik(power) - loglik(end) for end in (lower, upper)], 3.841459 / 2, rtol=1e-6)


def test_frequencies_are_repeated_rows(rows):
    repeated = rows.loc[rows.index.repeat(rows.n)]
    assert_allclose(ends(lk.lm("y ~ x", rows, freq="n")), ends(lk.lm("y ~ x", repeated)), atol=1e-6)


@pytest.mark.parametrize(
    ("formula", "scale"), [("y ~ x + g", 1e60), ("y ~ x + g", 1e-60), ("y ~ 0 + g + x", 1), ("y ~ far + x2 + g", 1)]
)
def test_neither_the_scale_nor_the_spelling_of_the_model_matters(rows, formula, scale):
    other = rows.assign(y=rows.y * scale, far=rows.x + 1e6, x2=rows.g == "a")
    with pytest.warns(lk.LinkfitWarning) if "x2" in formula else nullcontext():
        fit = lk.lm(formula, other)
    assert_allclose(ends(fit), ends(lk.lm("y ~ x + g", rows)), atol=1e-6)


def test_streamed_rows_give_the_result_in_memory(rows, tmp_path):
    for at in range(3):
        rows[20 * at : 20 * at + 20].to_parquet(tmp_path / f"{at}.parquet", index=False)
    with lk.options(memory="1KB"):
        streamed = lk.lm("y ~ x + g", tmp_path / "*.parquet")
        assert not streamed._estimate.data.sample.in_memory
        assert_allclose(ends(streamed), ends(lk.lm("y ~ x + g", rows)), atol=1e-6)


@pytest.mark.parametrize("power", [-2, -1.4, -1, -0.5, 0, 0.5, 2, 3])
def test_the_advised_call_fits_the_true_power(power):
    x = np.linspace(-1, 1, 40)
    straight = 2 + x + 0.01 * np.sin(40 * np.arange(40))
    fit = lk.rsm("`my y` ~ FO(x)", {"x": x, "my y": straight ** (1 / power) if power else np.exp(straight)})
    found = fit.box_cox()
    assert found.recommended == power
    assert found.step in str(found)
    assert_allclose(eval(found.step, {"fit": fit}).coef, [2, 1], atol=0.01)


def test_a_response_that_hardly_varies_is_left_alone(rows):
    found = lk.lm("y ~ x", rows.assign(y=rows.y + 1e9)).box_cox()
    assert (found.lower, found.upper, found.recommended, found.step) == (-np.inf, np.inf, 1, None)


def test_a_small_design_seldom_gets_needless_advice():
    rng = np.random.default_rng(0)
    runs = lk.doe.factorial(4, seed=1)
    fit = lk.lm("run ~ (x1 + x2 + x3 + x4)^2", runs)
    found = [
        fit.update("y ~ .", data=runs.assign(y=20 + 5 * runs.x1 + rng.normal(size=16))).box_cox() for _ in range(200)
    ]
    assert np.mean([each.step is not None for each in found]) < 0.08
    assert all(
        "too narrow" in str(each)
        for each in found
        if not (each.step or each.lower <= 1 <= each.upper or "usual" in str(each))
    )


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda rows: lk.lm("y ~ x", rows.assign(y=rows.y - rows.y.min())), "positive response, and the least y is 0"),
        (lambda rows: lk.lm("log(y) ~ x", rows), "already transformed"),
        (lambda rows: lk.lm("y ~ x + offset(w)", rows), "offset"),
        (lambda rows: lk.lm("y ~ 0 + x", rows), "needs an intercept"),
        (lambda rows: lk.lm("y ~ x", rows[:3]), "saturated"),
        (lambda rows: lk.lm("y ~ x", rows[:2], freq="3 * n"), "perfect"),
        (lambda rows: lk.lm("y ~ x", rows).robust(), "plain fit"),
    ],
)
@pytest.mark.filterwarnings("ignore:The fit is perfect")
def test_what_has_no_likelihood_of_powers_is_refused(rows, make, cause):
    with pytest.raises(lk.LinkfitError, match=cause):
        make(rows).box_cox()


def test_the_curve_crosses_the_cut_off_at_the_ends_of_the_interval(rows):
    fit = lk.lm("y ~ x", rows)
    found = fit.box_cox(0.9)
    for figure in (found.plot(), fit.plot("box_cox", level=0.9)):
        (curve,) = figure.findobj(lambda artist: artist.get_gid() == "profile")
        assert_allclose(np.interp([found.lower, found.upper], *curve.get_data()), -2.705543 / 2, rtol=1e-5)
    with pytest.raises(lk.LinkfitError, match="no 'box_cox' plot"):
        lk.glm("n ~ x", rows, "poisson").plot("box_cox")
