"""The bootstrap, against whole new fits, the sandwich, SciPy's BCa interval and its own claim to cover."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import linkfit as lk
from linkfit.resampling import results
from linkfit.resampling.intervals import accelerations, bca

short_runs = pytest.mark.filterwarnings("ignore:A limit of")


def coefficients(fit):
    return fit.tidy()["estimate"]


@short_runs
@pytest.mark.parametrize("kind", ["rows", "parametric"])
@pytest.mark.parametrize("freq", [None, "times"])
@pytest.mark.filterwarnings("ignore:Shrunken")
def test_coefficients_are_those_of_whole_new_fits(fitter, data, kind, freq):
    fit = fitter(data, freq=freq)
    if isinstance(fit, lk.RidgeFit) and kind == "parametric":
        with pytest.raises(lk.LinkfitError, match="shrunk twice"):
            fit.bootstrap(kind=kind)
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("linkfit.resampling.draws._JACKKNIFE_GROUPS", 5)
        quick, whole = (fit.bootstrap(statistic, 20, kind=kind, seed=1) for statistic in (None, coefficients))
    assert_frame_equal(quick, whole, rtol=1e-5, atol=1e-7)


@short_runs
def test_codes_and_blocks_change_nothing(data, storage):
    expected = lk.glm("hit ~ x * g", data, "binomial").bootstrap(n=40, seed=3)
    with storage():
        assert_frame_equal(lk.glm("hit ~ x * g", data, "binomial").bootstrap(n=40, seed=3), expected, rtol=1e-6)


@pytest.mark.parametrize("kind", ["rows", "parametric"])
def test_a_seed_fixes_the_result_on_any_threads(data, kind):
    fit = lk.glm("hit ~ x + g", data, "binomial")
    tables = []
    for threads in (1, 3):
        with lk.options(threads=threads):
            tables.append(fit.bootstrap(n=500, kind=kind, seed=7))
    assert tables[0].equals(tables[1])
    assert not tables[0].equals(fit.bootstrap(n=500, kind=kind, seed=8))


def test_errors_are_those_of_the_sandwich_and_of_the_model(data):
    fit = lk.glm("count ~ x + g", data, "poisson")
    assert_allclose(fit.bootstrap(seed=0)["std_error"], fit.robust("HC0").se, rtol=0.08)
    assert_allclose(fit.bootstrap(kind="parametric", seed=0)["std_error"], fit.se, rtol=0.06)
    counted, repeated = fit.update(freq="times"), fit.update(data=data.loc[data.index.repeat(data.times)])
    assert_allclose(counted.bootstrap(seed=0)["std_error"], repeated.robust("HC0").se, rtol=0.08)


def test_a_clustered_fit_draws_its_clusters(data):
    doubled = data.assign(pair=np.arange(len(data))).iloc[np.arange(len(data)).repeat(4)]
    fit = lk.lm("amount ~ x", doubled)
    table = fit.bootstrap(cluster="pair", seed=0)
    assert_allclose(table["std_error"], lk.lm("amount ~ x", data).robust("HC0").se, rtol=0.06)
    assert_frame_equal(fit.robust(cluster=doubled["pair"].to_numpy()).bootstrap(seed=0), table)
    with pytest.raises(lk.LinkfitError, match="cannot respect clusters"):
        fit.robust(cluster="pair").bootstrap(kind="parametric")


def test_the_interval_is_scipys():
    sample = np.random.default_rng(0).lognormal(size=30)
    theirs = stats.bootstrap((sample,), np.mean, n_resamples=19_999, rng=0)
    jackknife = (sample.sum() - sample) / 29
    found = bca(sample.mean(), theirs.bootstrap_distribution, accelerations(-jackknife[:, None])[0], 1.959964)
    assert_allclose(found[:3], [theirs.standard_error, *theirs.confidence_interval], rtol=1e-3)


@given(st.integers(0, 1000), st.floats(-0.15, 0.15))
def test_an_interval_follows_a_monotone_change(seed, acceleration):
    values = np.random.default_rng(seed).normal(size=200)
    plain, changed = bca(0.1, values, acceleration, 2.0), bca(np.exp(0.1), np.exp(values), acceleration, 2.0)
    assert_allclose(np.exp(plain[1:3]), changed[1:3])
    assert_allclose(bca(-0.1, -values, -acceleration, 2.0)[1:3], [-plain.upper, -plain.lower])


def test_a_parametric_interval_for_a_count_is_nearly_exact():
    """Garwood's limits for a total of 7, made continuous by half a count."""
    fit = lk.glm("y ~ 1", {"y": [3, 0, 4]}, "poisson")
    with pytest.warns(lk.SeparationWarning):
        limits = 3 * np.exp(fit.bootstrap(n=10_000, kind="parametric", seed=0).iloc[0][["lower", "upper"]])
    assert_allclose(limits, stats.gamma.ppf([0.025, 0.975], 7.5), atol=0.8)


@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
@pytest.mark.parametrize("design", ["small", "unbalanced", "clusters", "parametric"])
@lk.options(threads=1)
def test_intervals_cover(design):
    random, covered = np.random.default_rng(0), 0
    for seed in range(120):
        site = np.arange(60 if design in ("unbalanced", "clusters") else 15) // 4
        x = (
            1.0 * (site < 4)
            if design == "unbalanced"
            else random.normal(size=15)[site if len(site) > 15 else slice(None)]
        )
        noise = random.normal(size=len(x)) * (1 + x if design == "unbalanced" else 1)
        y = x + noise + (random.normal(size=15)[site] if design == "clusters" else 0)
        how = {"clusters": {"cluster": site}, "parametric": {"kind": "parametric"}}.get(design, {})
        row = lk.lm("y ~ x", {"x": x, "y": y}).bootstrap(n=300, seed=seed, **how).loc["x"]
        covered += row["lower"] < 1 < row["upper"]
    assert 0.91 <= covered / 120 <= 0.99


def test_separated_replicates_are_counted_and_reach_the_limits():
    rows = {"g": ["a"] * 30 + ["b"] * 30, "y": [0, 1] * 15 + [1] + [0] * 29}
    with pytest.warns(lk.LinkfitWarning) as caught:
        table = lk.glm("y ~ g", rows, "binomial").bootstrap(n=400, seed=0)
    assert f"{table.attrs['separated']} of 400 replicates are separated" in str(caught[0].message)
    assert table.attrs["separated"] / 400 == pytest.approx((59 / 60) ** 60, abs=0.07)
    assert table.loc["g[b]", "lower"] == -np.inf


@short_runs
def test_a_draw_without_the_reference_level_says_nothing_of_the_others(data):
    rare = data.assign(g=["0"] + ["b", "c"] * 119 + ["b"], amount=data["amount"] + 100 * (data.index == data.index[0]))
    fit = lk.lm("amount ~ x + g", rare)
    with pytest.warns(lk.LinkfitWarning, match=r"do not determine a value: \(Intercept\) in \d+, g\[b\] in"):
        assert fit.bootstrap(n=200, seed=0)["std_error"].isna().tolist() == [True, False, True, True]
    with pytest.warns(lk.LinkfitWarning, match="replicates failed.*lack a level of g"):
        assert fit.bootstrap(lambda f: f.coef["x"], n=20, seed=0).attrs["failed"]


@short_runs
def test_a_statistic_sees_only_the_rows_drawn(data):
    fit = lk.lm("amount ~ x", data, weights=data["times"].to_numpy(), subset="g != 'c'")

    def gaps(f):
        same = f.update("~ 1").coef.iloc[0] - np.average(f.fitted, weights=f.working_weights)
        return {"mean": same, "rows": f.nobs, "r_squared": f.r_squared}

    table = fit.bootstrap(gaps, n=20, seed=0)
    assert table["std_error"].tolist() == pytest.approx([0, 0, 0.05], abs=0.04)
    assert table.loc["mean", "std_error"] < 1e-12


def test_a_statistic_that_needs_the_inside_of_the_response_is_refused(data):
    fit = lk.lm("log(amount) ~ x", data)
    with pytest.raises(lk.LinkfitError, match="changes when log"):
        fit.bootstrap(lambda f: len(f.augment().columns) + ("amount" in f.augment()), kind="parametric")


def test_drawn_responses_replace_the_old_ones_everywhere_but_in_the_weights(data):
    with pytest.raises(lk.LinkfitError, match="changes when log"):
        lk.lm("log(amount) ~ x", data).bootstrap(lambda f: f.update("amount ~ .").coef, kind="parametric")
    fit = lk.lm("amount ~ x", data, weights="1 / amount")
    quick, whole = (
        fit.bootstrap(statistic, 200, kind="parametric", seed=0, level=0.8) for statistic in (None, coefficients)
    )
    assert_frame_equal(quick, whole)


def test_a_statistic_beyond_all_its_replicates_has_no_limits(data):
    with pytest.warns(lk.LinkfitWarning, match="one side of the estimate"):
        table = lk.glm("count ~ 1", data, "poisson").bootstrap(lambda f: f.deviance, 20, kind="parametric", seed=0)
    assert table[["lower", "upper"]].isna().all(axis=None)


def test_weights_that_count_outcomes_are_drawn_as_rows():
    housing = lk.datasets.load("housing")
    fit = lk.multinom("Sat ~ Cont", housing, weights="Freq")
    assert_allclose(fit.bootstrap(seed=0)["std_error"], fit.tidy()["std_error"], rtol=0.07)


@short_runs
def test_a_term_that_step_may_leave_out_must_be_counted_as_zero():
    fit = lk.lm("bwt ~ lwt + smoke + ptl", lk.datasets.load("birthwt")[::2]).step()
    with pytest.raises(lk.LinkfitError, match="fill_value=0"):
        fit.bootstrap(lambda f: f.coef, 100, seed=0)
    table = fit.bootstrap(lambda f: f.coef.reindex(fit.coef.index, fill_value=0), 100, seed=0)
    assert not table.attrs["failed"]


def test_ridge_has_errors_but_no_limits(data):
    with pytest.warns(lk.LinkfitWarning, match="biased"):
        table = lk.ridge("amount ~ x + g", data, lambdas=[50.0]).bootstrap(n=20, seed=0)
    assert table.notna().all().tolist() == [True, True, False, False]


@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
def test_fits_at_an_edge_or_without_coefficients_are_refused(data):
    rows = {"x": [0] * 50 + [1] * 50, "y": [1] * 10 + [0] * 90}
    with pytest.raises(lk.LinkfitError, match="only hides"):
        lk.glm("y ~ x", rows, "binomial", firth=True).bootstrap()
    with pytest.raises(lk.LinkfitError, match="boundary"):
        lk.glm("y ~ x", rows, "poisson", link="identity").bootstrap()
    with pytest.raises(lk.LinkfitError, match="no coefficients"):
        lk.ordinal("grade ~ 1", data).bootstrap()


def test_memory_does_not_grow_with_the_replicates(data):
    fit = lk.lm("amount ~ x", pd.concat([data] * 20))
    fit.bootstrap(n=500, seed=0)
    tracemalloc.start()
    with lk.options(threads=1):
        fit.bootstrap(n=3000, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4800 * 3000


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"n": 5}, "n must be"),
        ({"n": 100.0}, "n must be"),
        ({"seed": -1}, "seed must be"),
        ({"kind": "wild"}, "kind of bootstrap"),
        ({"statistic": "coef"}, "function of a fit"),
        ({"statistic": lambda f: "text"}, "must return a number"),
        ({"cluster": "absent"}, "no column"),
        ({"cluster": np.ones(240)}, "same value"),
        ({"level": 95}, "level must be"),
    ],
)
def test_bad_arguments_are_named(data, arguments, words):
    with pytest.raises(lk.LinkfitError, match=words):
        lk.lm("amount ~ x", data).bootstrap(**arguments)


def test_what_cannot_be_drawn_is_refused(data, tmp_path):
    with pytest.raises(lk.LinkfitError, match="kind='parametric'"):
        lk.loglin("~ g + hit", data).bootstrap()
    with pytest.raises(lk.LinkfitError, match="strata"):
        lk.lm("amount ~ x", data).robust(strata="g").bootstrap()
    data.to_parquet(path := tmp_path / "d.parquet", index=False)
    with lk.options(memory="1KB"), pytest.raises(lk.LinkfitError, match="in memory"):
        lk.lm("amount ~ x", path).bootstrap()


@short_runs
def test_limits_among_groups_reach_as_far_as_their_own_degrees_of_freedom(monkeypatch):
    """In 5 balanced groups of 6, a slope within them has 24 degrees of freedom, and the grand mean 4."""
    draw = np.random.default_rng(1)
    group, year = np.arange(30) % 5, 2010 + np.arange(30) // 5
    data = pd.DataFrame({"g": group, "year": year, "y": 3 * draw.normal(size=5)[group] + draw.normal(size=30)})
    reaches = []
    monkeypatch.setattr(results, "bca", lambda *given: reaches.append(given[-1]) or bca(*given))
    for origin in (0, 2012.5):
        fit = lk.lm("y ~ year + (1 | g)", data.assign(year=year - origin))
        fit.bootstrap(lambda each: [each.coef["year"], each.fitted.mean() + 1], n=20, seed=1)
    assert_allclose(reaches, stats.t.ppf(0.975, [24, 4, 24, 4]), rtol=1e-4)
