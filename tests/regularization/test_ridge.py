import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, xlogy

import linkfit as lk


def solve(x, y, weights, penalties):
    """Ridge as least squares on added rows. The first column is the intercept's."""
    rows = np.vstack([x * np.sqrt(weights)[:, None], np.diag(np.sqrt(penalties))])
    norms = np.linalg.norm(rows, axis=0)
    return np.linalg.lstsq(rows / norms, np.append(y * np.sqrt(weights), 0 * penalties))[0] / norms


def variances(x, weights):
    return np.average(np.square(x - np.average(x, 0, weights)), 0, weights)


@pytest.mark.parametrize("rows", [60, 9])
@pytest.mark.parametrize("standardize", [True, False])
def test_estimates_and_leave_one_out_equal_refitting(frame, rows, standardize):
    data = frame[:rows]
    fit = lk.ridge("y ~ x * z * g + offset(hit)", data, lambdas=3, weights="n", standardize=standardize)
    x, y, w = fit.model_matrix().to_numpy(), (data.y - data.hit).to_numpy(), data.n.to_numpy()
    penalties = 3 * np.append(0, variances(x, w)[1:] ** standardize)
    assert_allclose(fit.coef, solve(x, y, w, penalties), rtol=1e-7)
    errors = [y[at] - x[at] @ solve(x, y, w * (np.arange(rows) != at), penalties) for at in range(rows)]
    assert fit.criteria["loocv"].item() == pytest.approx(np.average(np.square(errors), weights=w))


def test_unstandardized_columns_of_very_different_sizes_all_count(frame):
    fit = lk.ridge("y ~ x + I(z * 1e9) + I(k / 1e3)", frame, standardize=False)
    x, y, ones = fit.model_matrix().to_numpy(), frame.y.to_numpy(), np.ones(60)
    penalties = fit.lam * np.array([0, 1, 1, 1])
    assert_allclose(fit.coef, solve(x, y, ones, penalties), rtol=1e-7)
    errors = [y[at] - x[at] @ solve(x, y, 1.0 * (np.arange(60) != at), penalties) for at in range(60)]
    assert fit.criteria["loocv"].min() == pytest.approx(np.mean(np.square(errors)))
    assert fit.coef["x"] > 0.5


def test_covariance_and_bias_follow_from_the_linear_map(frame):
    fit, plain = lk.ridge("y ~ x + z + g", frame, lambdas=20), lk.lm("y ~ x + z + g", frame)
    x = fit.model_matrix().to_numpy()
    linear = np.linalg.solve(x.T @ x + 20 * np.diag(x.var(axis=0)), x.T)
    assert_allclose(fit.vcov, plain.dispersion * linear @ linear.T, atol=1e-12)
    assert_allclose(fit.bias(plain.coef), linear @ x @ plain.coef - plain.coef)
    assert fit.df == pytest.approx(np.trace(x @ linear) - 1)
    assert_allclose(fit.at(0).coef, plain.coef)


@pytest.mark.parametrize("select", ["loocv", "gcv"])
def test_the_search_beats_a_fine_grid(frame, select):
    fit = lk.ridge("y ~ x + z + g", frame, select=select)
    grid = fit.update(lambdas=np.geomspace(0.01, 100, 500))
    assert fit.criteria[select].min() <= grid.criteria[select].min() * (1 + 1e-9)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_approximate_leave_one_out_is_near_refitting(family):
    rng, binary = np.random.default_rng(0), family == "binomial"
    x, mean = np.column_stack([np.ones(80), rng.normal(size=(80, 8))]), expit if binary else np.exp
    mu = mean(x[:, :3] @ [0.5, 0.7, -0.4])
    y, penalties = rng.binomial(1, mu) if binary else rng.poisson(mu), 4 * x.var(axis=0)

    def newton(kept):
        coef = np.zeros(9)
        for _ in range(30):
            mu = mean(x @ coef)
            weights = mu * (1 - mu * binary)
            coef = solve(x, x @ coef + (y - mu) / weights, weights * kept, penalties)
        return coef

    fit = lk.ridge("y ~ .", pd.DataFrame(x[:, 1:]).add_prefix("x").assign(y=y), family=family, lambdas=4)
    assert_allclose(fit.coef, newton(1), rtol=1e-6)
    mu = np.array([mean(x[at] @ newton(np.arange(80) != at)) for at in range(80)])
    deviance = 2 * (xlogy(y, y / mu) + (xlogy(1 - y, (1 - y) / (1 - mu)) if binary else mu - y))
    assert fit.criteria["loocv"].item() == pytest.approx(deviance.mean(), rel=0.02)


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("k", "poisson")])
def test_freq_equals_repeated_rows(frame, response, family):
    counted = lk.ridge(f"{response} ~ x + z + g", frame, family=family, freq="n", lambdas=5)
    repeated = counted.update(data=frame.loc[frame.index.repeat(frame.n)], freq=None)
    assert_allclose(counted.tidy(), repeated.tidy(), rtol=1e-6)
    assert_allclose(counted.glance(), repeated.glance(), rtol=1e-6)


def test_a_timestamp_loses_no_digits(frame):
    near, far = (lk.ridge("y ~ n + x", frame.assign(n=frame.n + shift), lambdas=2) for shift in (0, 1.7e12))
    assert_allclose(far.coef[1:], near.coef[1:], rtol=1e-9)


def test_update_keeps_the_other_arguments(frame):
    fit = lk.ridge("k ~ x", frame, family="poisson", lambdas=3, standardize=False).update(". ~ . + z")
    assert_allclose(fit.coef, lk.ridge("k ~ x + z", frame, family="poisson", lambdas=3, standardize=False).coef)
    with pytest.raises(lk.LinkfitError, match="Unknown argument"):
        fit.update(firth=True)
    with pytest.raises(lk.LinkfitError, match="lambdas must be"):
        fit.update(lambdas=[[1], [2, 3]])


def test_a_fit_loaded_without_rows_says_that_it_needs_them(frame, tmp_path):
    lk.ridge("y ~ x + z", frame).save(tmp_path / "fit.json")
    loaded = lk.load(tmp_path / "fit.json")
    for refit in (lambda: loaded.at(2), loaded.update):
        with pytest.raises(lk.LinkfitError, match="needs the rows"):
            refit()


def test_what_cannot_be_had_is_said(frame):
    with pytest.warns(lk.AliasWarning, match="Constant"):
        fit = lk.ridge("y ~ x + c", frame.assign(c=2.5))
    assert np.isnan([fit.coef["c"], fit.hkb, fit.lw]).all()
    with pytest.warns(lk.LinkfitWarning, match="Widen the grid"):
        lk.ridge("y ~ x + z", frame, lambdas=[100, 200])
    with pytest.warns(lk.LinkfitWarning, match="through every point"):
        lk.ridge("y ~ x * z * g", frame[:9], select="gcv")
    with pytest.raises(lk.LinkfitError, match="above 0"):
        lk.ridge("y ~ x + I(2 * x)", frame, lambdas=0)


def far_out(value, rows=200):
    """A strong effect, and one row far out that agrees with it."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    return pd.DataFrame({"x": np.append(x, value), "y": np.append(rng.random(rows) < expit(2 * x), True)})


@pytest.mark.parametrize("value", [999, 999_999])
def test_a_far_out_value_is_named_and_hides_no_penalty_from_the_search(value):
    data = far_out(value)
    with pytest.warns(lk.DataWarning, match=f"x = {value}"):
        fit = lk.ridge("y ~ x", data, family="binomial")
    assert fit.coef["x"] == pytest.approx(lk.ridge("y ~ x", data[:-1], family="binomial").coef["x"], rel=0.02)


def test_a_rare_level_or_mark_is_not_far_out_but_has_no_error_without_a_penalty(frame):
    data = frame.assign(g=frame.g.where(frame.index > 0, "alone"), mark=1.0 * (frame.index == 1))
    for response, family in [("y", "gaussian"), ("I(k + 1)", "poisson")]:
        fit = lk.ridge(f"{response} ~ x + g + mark", data, family=family, lambdas=[0, 1e-3, 3, 1e3])
        assert fit.criteria["loocv"].isna().tolist() == [True, False, False, False]


def test_a_glm_that_needs_no_penalty_gets_none_and_separation_is_named():
    x = np.arange(12.0)
    fit = lk.ridge("k ~ x", {"x": x, "k": 3 * 2**x}, family="poisson")
    assert fit.lam == 0
    assert_allclose(fit.coef, np.log([3, 2]))
    with pytest.warns(lk.LinkfitWarning, match="separated"):
        lk.ridge("y ~ x", {"x": x + 20 * (x > 5), "y": x > 5}, family="binomial")


@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
@given(st.integers(0, 10_000), st.sampled_from(["gaussian", "binomial", "poisson"]), st.sampled_from([0, 999]))
def test_on_nasty_rows_the_fit_is_stationary_in_any_order(seed, family, far):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.standard_t(2, (40, 2)), columns=["x", "z"]).assign(g=["a", *rng.choice(list("bcd"), 39)])
    data["y"] = rng.poisson(np.exp(data.x.clip(-2, 2))).clip(max=1 if family == "binomial" else None)
    data.loc[1, "x"] += far
    fit, shuffled = (lk.ridge("y ~ .", rows, family=family) for rows in (data, data.sample(frac=1, random_state=0)))
    x = fit.model_matrix()
    gradient = x.T @ (data.y - fit.fitted) - fit.lam * x.var(ddof=0) * fit.coef
    assert_allclose(gradient / x.abs().max(), 0, atol=1e-6)
    assert_allclose(shuffled.fitted.sort_index(), fit.fitted, atol=1e-3)


@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
@pytest.mark.parametrize("lam", [1e-16, 1e-4, 1e300])
def test_extreme_penalties_on_dependent_columns_give_the_shortest_slopes(lam):
    random = np.random.default_rng(0)
    data = pd.DataFrame(1e4 * random.normal(size=(500, 2)), columns=["a", "b"])
    data = data.assign(c=data.a + data.b, y=data.a / 1e4 + random.normal(size=500))
    coef = lk.ridge("y ~ a + b + c", data, lambdas=[lam], standardize=False).coef
    assert coef["c"] == pytest.approx(coef["a"] + coef["b"], rel=1e-9, abs=1e-300)


def test_a_refit_with_counts_keeps_the_penalty(frame):
    estimate = lk.ridge("y ~ x + z", frame, lambdas=[3])._estimate
    again = estimate.refit(counts=lambda block: 1.0 * frame.n[block.labels].to_numpy())
    counted = lk.ridge("y ~ x + z", frame, lambdas=[3], freq="n")
    assert_allclose([again.solution.estimates, again.std_errors], [counted.coef, counted.se])
    with pytest.raises(lk.DataError, match="whole number"):
        estimate.refit(counts=lambda block: block.y)
    with pytest.raises(lk.DataError, match="can take"):
        estimate.refit(y=lambda block: np.nan * block.y)
