"""Averages equal averages of predictions, however the rows are written, stored or placed."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import linkfit as lk
from linkfit.effects import averages

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.errors.ExtrapolationWarning")
MODELS = {
    "linear": lambda right, d, **more: lk.lm(f"y ~ {right}", d, **more),
    "logit": lambda right, d, **more: lk.glm(f"hit ~ {right}", d, "binomial", **more),
    "probit": lambda right, d, **more: lk.glm(f"hit ~ {right}", d, "binomial", link="probit", **more),
    "poisson": lambda right, d, **more: lk.glm(f"k ~ {right}", d, "poisson", **more),
    "inverse": lambda right, d, **more: lk.glm(f"big ~ {right}", d, "gamma", **more),
    "ordinal": lambda right, d, **more: lk.ordinal(f"grade ~ {right}", d, **more),
    "multinom": lambda right, d, **more: lk.multinom(f"grade ~ {right}", d, **more),
}


def make(seed=0, count=150):
    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 5, count).round(1)
    columns = {
        "x": x,
        "z": rng.normal(size=count),
        "year": rng.integers(2000, 2020, count),
        "g": rng.choice(list("abc"), count),
        "h": rng.choice(list("pq"), count),
        "n": rng.integers(1, 4, count),
        "y": rng.normal(x),
        "hit": rng.binomial(1, x / 6),
        "k": rng.poisson(x),
        "big": 1e6 * rng.gamma(30, 1 + x / 9),
        "grade": rng.integers(0, 3, count),
    }
    return pd.DataFrame(columns)


def mean_prediction(fit, d, weights=None):
    return np.average(np.asarray(fit.predict(d)).reshape(len(d), -1), axis=0, weights=weights)


def slope(fit, d, name, step=1e-3):
    at = [mean_prediction(fit, d.assign(**{name: d[name] + k * step})) for k in (-2, -1, 1, 2)]
    return (at[0] - 8 * at[1] + 8 * at[2] - at[3]) / (12 * step)


@pytest.mark.parametrize(
    "right",
    [
        "log(x) * g + sqrt(x):z",
        "poly(x, 3) + scale(x):z",
        "poly(x, z, degree = 2) + I(x^3 / (1 + z^2) - 2^x)",
        "poly(z, 2, raw = TRUE):x + log(x, 3) + plogis(-x) + atan(x * z)",
        "ns(x, knots = c(2, 3)) + z",
        "ns(log(x), df = 3, Boundary.knots = c(0.3, 1.2))",
        "bs(x, knots = c(2, 3)) + g",
        "rcs(x, 4) + z",
        "bs(x, knots = c(2, 3), degree = 1)",
        "pmax(x - 3, 0) + abs(x - 2) + ifelse(h == 'p', x, 0)",
        "FO(x, z) + TWI(x, z) + PQ(x, z)",
        "x + offset(x^2 / 9)",
    ],
)
def test_slopes_are_those_of_the_predictions(right):
    d = make()
    fit = MODELS["linear"](right, d)
    assert_allclose(fit.marginal("x")["estimate"], slope(fit, d, "x", 1e-4), rtol=1e-8)


def test_slopes_near_zero_by_the_day_and_in_natural_units():
    d = make().assign(x=lambda d: 10.0 ** (-3 * d["x"]))
    fit = lk.lm("y ~ log(x)", d)
    expected = (1 / d["x"]).mean() * np.array([fit.coef.iloc[1], fit.se.iloc[1]])
    assert_allclose(fit.marginal().iloc[0, :2], expected, rtol=1e-12)
    d = make().assign(day=lambda d: pd.Timestamp("2024-01-01") + pd.to_timedelta(d["x"], "D"))
    dated, plain = (
        lk.glm(f"hit ~ poly({name}, 2) + {name}:z + z", d, "binomial").marginal(name) for name in ("day", "x")
    )
    assert_allclose(dated, plain, rtol=1e-7)
    coded = lk.rsm("y ~ SO(x, z)", d, coding={"x": (1, 5), "z": (-2, 2)})
    assert_allclose(coded.marginal(), lk.lm("y ~ x * z + I(x^2) + I(z^2)", d).marginal(), rtol=1e-8)


@settings(max_examples=25)
@given(
    st.sampled_from(list(MODELS)),
    st.lists(st.sampled_from(["z", "h", "g:h + h", "x:g", "x:z", "I(x^2)", "year"]), max_size=2, unique=True),
    st.integers(0, 1000),
)
def test_effects_are_differences_of_predictions(model, terms, seed):
    d = make(seed)
    fit = MODELS[model](" + ".join(["x + g", *terms]), d, weights="n")
    means = np.array([mean_prediction(fit, d.assign(g=level), d["n"]) for level in "abc"])
    assert_allclose(fit.means("g", over="rows")["estimate"], means.ravel(), rtol=1e-9)
    assert_allclose(fit.marginal("g")["estimate"], (means[1:] - means[0]).ravel(), rtol=1e-7)
    ratio = mean_prediction(fit, d.assign(x=d["x"] + 1), d["n"]) / mean_prediction(fit, d, d["n"])
    assert_allclose(fit.marginal("x", "ratio")["estimate"], ratio, rtol=1e-9)
    assert_allclose(fit.marginal("x")["estimate"], slope(fit, d.loc[d.index.repeat(d["n"])], "x"), rtol=1e-6)


def results(fit):
    return [
        fit.marginal(["x", "z", "g", "h", "year"]),
        fit.marginal(["g", "z"], "ratio", by="h", at={"x": [2, 3]}),
        fit.means(["h", "g"], over="rows"),
        fit.means("g", by="h", at={"z": 0}),
    ]


def assert_same(one, other):
    for got, want in zip(results(one), results(other), strict=True):
        assert_frame_equal(got, want, rtol=1e-6, atol=1e-12)


@pytest.mark.filterwarnings("ignore::linkfit.errors.AliasWarning")
@pytest.mark.parametrize("model", MODELS)
def test_the_way_to_the_same_model_does_not_matter(model, storage, monkeypatch):
    d = make()
    right = "x * h + z + g + year"
    fit = MODELS[model](right, d.loc[d.index.repeat(d["n"])])
    assert_same(MODELS[model]("I(2 * x) * h + scale(z) + C(g, sum) + I(year - 2000)", d, freq="n"), fit)
    # With an alias, whole rows are encoded again for each level.
    assert_same(MODELS[model](f"{right} + I(2 * z)", d, freq="n"), fit)
    monkeypatch.setattr(averages, "_RUN_ROWS", 64)
    # The averages are what is tested, and they use no likelihood's compiled sweep.
    monkeypatch.setattr("linkfit.likelihoods.sweep._is_worth_compiling", lambda *_: False)
    with storage(block_rows=64):
        assert_same(MODELS[model](right, d, freq="n"), fit)


@pytest.mark.parametrize("model", ["probit", "inverse", "ordinal", "multinom"])
def test_a_slope_has_the_error_of_a_small_difference(model):
    # Setting `side` moves x a little either way, and leaves the fitted rows as they are.
    d = make().assign(side=np.tile([0, 1], 75))
    fit = MODELS[model]("x * z + g", d)
    moved = MODELS[model]("I(u + (side - 0.5) / 1e4) * z + g", d.assign(u=d["x"] - (d["side"] - 0.5) / 1e4))
    assert_allclose(moved.marginal("side").iloc[:, :2] * 1e4, fit.marginal("x").iloc[:, :2], rtol=1e-5)


def test_rows_elsewhere_and_threads(tmp_path, monkeypatch):
    d = make(count=1500)
    formula = "hit ~ ns(x, 3) * h + z + g + year"
    fit = lk.glm(formula, d, "binomial")
    d.to_csv(tmp_path / "d.csv", index=False)
    with lk.options(memory="20KB"):
        assert_same(lk.glm(formula, tmp_path / "d.csv", "binomial"), fit)
    assert_same(lk.glm(formula, dd.from_pandas(d, npartitions=3), "binomial"), fit)
    monkeypatch.setattr(averages, "_RUN_ROWS", 100)
    with lk.options(threads=1):
        alone = fit.marginal()
    with lk.options(threads=3):
        assert_frame_equal(fit.marginal(), alone, check_exact=True)


def test_groups_are_averaged_by_themselves():
    d = make()
    fit = lk.glm("hit ~ cut(x, c(0, 3, 6)) + z + n + g", d, "binomial")
    for name, groups in {"x": d["x"] > 3, "n": d["n"], "g": d["g"]}.items():
        assert_allclose(fit.means(by=name, over="rows")["estimate"], fit.predict(d).groupby(groups).mean())
    assert_allclose(fit.marginal("g", by="z"), fit.marginal("g", at={"z": d["z"].quantile([0.25, 0.5, 0.75])}))


def test_exposure_and_trials_weigh_rows_however_they_are_given():
    d = make()
    offset = lk.glm("k ~ x + g + offset(log(n))", d, "poisson")
    assert_allclose(offset.marginal(), lk.glm("I(k / n) ~ x + g", d, "poisson", weights="n").marginal(), rtol=1e-6)
    assert_allclose(offset.means(over="rows")["estimate"], d["k"].sum() / d["n"].sum())
    assert_allclose(offset.means("g", at={"n": 10}), 10 * offset.means("g"))
    assert_allclose(offset.means(at={"n": 10}, over="rows")["estimate"], offset.predict(d.assign(n=10)).mean())
    assert offset.means("g").columns.name == "rate of k per unit of n"
    trials = lk.glm("cbind(hit * n, (1 - hit) * n) ~ x + g", d, "binomial")
    assert_allclose(trials.marginal(), lk.glm("hit ~ x + g", d, "binomial", freq="n").marginal(), rtol=1e-6)
    other = lk.glm("hit ~ g + offset(z)", d, "binomial")
    assert_allclose(other.means("g", over="rows")["estimate"].iloc[0], other.predict(d.assign(g="a")).mean())
    assert_allclose(other.means("g")["estimate"], other.predict({"g": list("abc"), "z": [d["z"].mean()] * 3}))


@pytest.mark.parametrize("errors", [{"kind": "HC3"}, {"cluster": "year"}, {"cluster": "year", "strata": "h"}])
def test_linear_effects_have_the_errors_and_df_of_contrasts(errors):
    fit = lk.lm("y ~ g * x + z + year", make()).robust(**errors)
    assert_allclose(fit.marginal("g"), fit.contrast("g"), rtol=1e-7)
    assert_allclose(fit.marginal("year"), fit.contrast("year"), rtol=1e-7)
    assert_allclose(fit.means("g", over="rows"), fit.means("g"), rtol=1e-7)


def test_a_factor_with_many_levels():
    rng = np.random.default_rng(0)
    d = pd.DataFrame({"shop": rng.integers(0, 600, 20_000), "x": rng.normal(size=20_000), "k": rng.poisson(3, 20_000)})
    fit = lk.glm("k ~ factor(shop) + x", d, "poisson")
    assert_allclose(fit.marginal("shop", "ratio"), fit.contrast("shop", exponentiate=True), rtol=1e-7)


def test_dates_and_whole_numbers_label_results_as_they_are():
    d = make().assign(day=lambda d: pd.Timestamp("2024-01-01", tz="Europe/Oslo") + pd.to_timedelta(d["k"] * 2, "D"))
    d["day"] += pd.to_timedelta(d["year"] - 2000, "D")
    fit = lk.lm("y ~ g * day + hit", d)
    quartiles = d["day"].quantile([0.25, 0.5, 0.75]).tolist()
    for result in (fit.means("day"), fit.contrast("g", by="day"), fit.marginal("g", by="day")):
        assert result.index.unique("day").tolist() == quartiles
    assert_allclose(fit.means("day"), fit.means("day", at={"day": quartiles}))
    assert fit.means("hit").index.dtype.kind == "i"
    assert "2024-01" in str(fit.effect_table(fit.means("day")))


def test_a_contrast_averages_each_term_over_its_own_factors():
    rng = np.random.default_rng(0)
    d = pd.DataFrame(rng.integers(0, 3, (400, 20))).add_prefix("f").astype(str)
    fit = lk.lm(f"y ~ arm * ({' + '.join(d)})", d.assign(arm=rng.choice(list("ab"), 400), y=rng.normal(size=400)))
    crossed = fit.coef[fit.coef.index.str.contains(":")]
    assert_allclose(fit.contrast("arm")["estimate"], fit.coef["arm[b]"] + crossed.sum() / 3)


def test_a_contrast_of_a_large_number_keeps_its_digits():
    d = make().assign(x=lambda d: 1e12 + np.rint(1e3 * d["x"]))
    fit = lk.lm("y ~ x * g", d)
    assert_allclose(fit.contrast("x")["estimate"], fit.coef["x"] + fit.coef[["x:g[b]", "x:g[c]"]].sum() / 3, rtol=1e-7)


def test_a_term_in_place_of_a_variable_or_a_coefficient_says_what_to_give():
    fit = lk.lm("y ~ g * h", make())
    with pytest.raises(lk.LinkfitError, match=r"contrast\('g', by='h'\)"):
        fit.contrast("g:h")
    with pytest.raises(lk.LinkfitError, match="g is a term"):
        fit.contrast("g - h")
