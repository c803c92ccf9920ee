"""Robust covariances against R, and against their definitions written out with matrices over all the rows."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import linkfit as lk
from linkfit.fitting.sandwich import assemble, clusters
from linkfit.matrices import layout

pytestmark = pytest.mark.filterwarnings("ignore:No robust standard error")


@pytest.fixture
def births():
    data = lk.datasets.load("birthwt")
    return data.assign(w=data.age / 7, psu=np.arange(1, len(data) + 1) % 5)


@pytest.fixture
def panel():
    rng = np.random.default_rng(3)
    person = np.repeat(np.arange(50), rng.integers(3, 9, 50))
    rows = len(person)
    data = pd.DataFrame({"person": person, "town": person // 5, "year": rng.integers(0, 12, rows)})
    data = data.assign(x=rng.normal(size=rows), z=rng.exponential(size=rows), g=rng.choice(list("abc"), rows))
    return data.assign(y=rng.poisson(np.exp(2 + 0.3 * data.x + rng.normal(0, 0.3, 50)[person])))


@pytest.fixture
def wide(monkeypatch):
    """Keep the widest factor as a diagonal, as a large design does."""
    monkeypatch.setattr(layout, "_MOST_DUMMY_CELLS", 0)
    monkeypatch.setattr(assemble, "_DENSE_COLUMNS", 0)
    monkeypatch.setattr("linkfit.linalg.rows._BLOCK_ROWS", 64)


def cr2_by_definition(fit, cluster, forms):
    """The covariance of some forms, and Hotelling's degrees of freedom for them together."""
    root = np.sqrt(fit.working_weights.to_numpy())
    x = fit.model_matrix().to_numpy() * root[:, None]
    residuals = root * fit.residuals("working").to_numpy()
    bread = np.linalg.inv(x.T @ x)
    maker = np.eye(len(x)) - x @ bread @ x.T
    white = np.linalg.inv(np.linalg.cholesky(forms @ bread @ forms.T))
    scores, pulls = [], []
    for rows in pd.Series(cluster).groupby(cluster).indices.values():
        values, vectors = np.linalg.eigh(maker[np.ix_(rows, rows)])
        kept = values > 1e-9
        adjusted = forms @ bread @ x[rows].T @ (vectors[:, kept] / np.sqrt(values[kept])) @ vectors[:, kept].T
        scores.append(adjusted @ residuals[rows])
        pulls.append(white @ adjusted @ maker[rows])
    pairs = np.einsum("gsi,hti->ghst", pulls, pulls)
    variance = np.einsum("ghst,ghts->", pairs, pairs) + np.einsum("ghss,ghtt->", pairs, pairs)
    return np.transpose(scores) @ scores, len(forms) * (len(forms) + 1) / variance


def test_cr2_equals_estimatr(births):
    table = lk.lm("bwt ~ lwt + smoke + factor(race)", births).robust(cluster="ftv").tidy()
    assert_allclose(table["std_error"], [326.902951, 1.530475, 149.516963, 71.5271547, 135.299093], rtol=1e-7)
    assert_allclose(table["df"], [2.61614291, 2.30432237, 2.14889401, 2.01237971, 2.17129661], rtol=1e-7)


@pytest.mark.parametrize("cluster", ["town", "person"])
def test_cr2_tests_of_a_glm_follow_the_working_model(panel, cluster):
    plain = lk.glm("y ~ x + z + g", panel, "poisson")
    fit, marks = plain.robust(cluster=cluster), panel[cluster].to_numpy()
    assert_allclose(fit.vcov, cr2_by_definition(plain, marks, np.eye(5))[0], rtol=1e-6)

    variance, df = cr2_by_definition(plain, marks, np.array([[0, 0, 0, 1.0, -1.0]]))
    found = fit.contrast("g[b] - g[c]").iloc[0]
    assert_allclose(found["upper"] - found["estimate"], stats.t.ppf(0.975, df) * np.sqrt(variance[0, 0]), rtol=1e-6)

    covariance, df = cr2_by_definition(plain, marks, np.eye(5)[1:])
    slopes = plain.coef.to_numpy()[1:]
    statistic = slopes @ np.linalg.solve(covariance, slopes) * (df - 3) / (4 * df)
    assert_allclose(fit.global_test().p_value, stats.f.sf(statistic, 4, df - 3), rtol=1e-5)


def test_the_series_for_light_clusters_equals_their_decomposition(panel, monkeypatch):
    fit = lk.glm("y ~ x + z", panel, "poisson")
    exact = fit.robust(cluster="person").tidy()
    monkeypatch.setattr(clusters, "_DECOMPOSED", 5)
    found = fit.robust(cluster="person").tidy()
    assert_allclose(found["std_error"], exact["std_error"], rtol=1e-8)
    assert_allclose(found["df"], exact["df"], rtol=0.05)


@pytest.mark.parametrize(
    "options",
    [{"kind": "HC0"}, {"kind": "HC3"}, {"cluster": "town"}, {"kind": "HC1", "cluster": "year"}],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:CR2 intervals need the rows")
def test_a_wide_factor_changes_no_error(panel, options, request, tmp_path):
    # One person has a single row, and one coefficient rests on a single row of another.
    data = panel.drop(index=panel.index[panel.person == 7][1:]).assign(odd=lambda d: 1.0 * (d.index == d.index[-1]))

    def results(fit):
        return fit.se, fit.vcov, fit.predict(data, interval="confidence")["std_error"], fit.contrast("x")

    expected = results(lk.glm("y ~ x + odd + factor(person)", data, "poisson").robust(**options))
    request.getfixturevalue("wide")
    fit = lk.glm("y ~ x + odd + factor(person)", data, "poisson").robust(**options)
    assert fit._estimate.design.layout.lead
    fit.save(tmp_path / "fit.json")
    with nullcontext() if "kind" in options else pytest.warns(lk.DataWarning, match="CR2 intervals need the rows"):
        loaded = results(lk.load(tmp_path / "fit.json"))
    for found, wanted in zip((*results(fit), *loaded), 2 * expected, strict=True):
        assert_allclose(found, wanted, rtol=1e-5, atol=1e-12)


def test_cr2_across_a_wide_factor_is_unbiased(panel, wide):
    rng = np.random.default_rng(0)
    fits = [lk.lm("y ~ x + factor(person)", panel.assign(y=rng.normal(size=len(panel)))) for _ in range(80)]
    ratios = [fit.robust(cluster="year").se["x"] ** 2 * fit.dispersion / fit.se["x"] ** 2 for fit in fits]
    assert abs(np.mean(ratios) - 1) < 3 * np.std(ratios) / np.sqrt(len(ratios))


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3"])
def test_a_row_of_leverage_one_costs_only_its_own_coefficient(births, kind):
    with pytest.warns(lk.DataWarning, match=r"ptl\[3\]: the rows"):
        fit = lk.lm("bwt ~ lwt + factor(ptl)", births).robust(kind)
    without = lk.lm("bwt ~ lwt + factor(ptl)", births[births.ptl < 3]).robust(kind)
    assert np.isnan(fit.se["ptl[3]"])
    assert_allclose(fit.se[:-1], without.se * (np.sqrt(189 / 188) if kind == "HC1" else 1))
    assert fit.predict(interval="confidence")["lower"].isna().tolist() == (births.ptl == 3).tolist()


def test_firths_fit_has_leverage_one_too(births):
    fit = lk.glm("low ~ lwt + factor(ptl) + smoke", births, "binomial", firth=True)
    assert fit.influence()["cooks_d"].isna().tolist() == (births.ptl == 3).tolist()
    assert fit.robust().se.isna().tolist() == [name == "ptl[3]" for name in fit.coef.index]


@pytest.mark.parametrize("kind", ["CR2", "HC1"])
def test_one_treated_cluster_has_no_error(panel, kind):
    data = panel.assign(treated=1.0 * ((panel.town == 0) & (panel.year > 5)))
    errors = lk.lm("y ~ x + treated", data).robust(kind, cluster="town").se
    assert errors.isna().tolist() == [False, False, True]


def test_groups_of_very_different_spread_keep_their_errors():
    y = np.random.default_rng(0).normal(size=90) * np.repeat([1, 1, 1e7], 30)
    fit = lk.lm("y ~ g", {"g": np.repeat(list("abc"), 30), "y": y}).robust("HC0")
    assert_allclose(fit.se["g[b]"], np.sqrt(y[:30].var() / 30 + y[30:60].var() / 30), rtol=1e-6)


def test_two_ways_equal_vcovcl(births):
    fit = lk.glm("low ~ lwt + smoke", births, "binomial").robust("HC0", cluster=["age", "ftv"])
    assert_allclose(fit.se, [0.793172126, 0.00542657035, 0.208082063], rtol=1e-7)
    assert_allclose(fit.tidy()["p_value"], 2 * stats.t.sf(abs(fit.coef / fit.se), 5))
    assert "age (24 clusters) and ftv (6 clusters)" in " ".join(str(fit).split())


def test_two_ways_are_never_surer_than_one(panel):
    fit = lk.lm("y ~ x + z + g", panel)
    both = fit.robust(cluster=["town", "year"]).se
    assert (both >= np.maximum(fit.robust(cluster="town").se, fit.robust(cluster="year").se) - 1e-12).all()


@pytest.mark.parametrize(
    ("subset", "design", "errors", "df"),
    [
        (None, None, [0.848672473, 0.00636362515, 0.336268607], 186),
        (None, {"strata": "race"}, [0.841746273, 0.00632179419, 0.335518888], 184),
        (None, {"cluster": "age"}, [1.04125709, 0.00800805726, 0.34652788], 21),
        (None, {"cluster": "psu", "strata": "race"}, [0.612545761, 0.00525588397, 0.27297034], 10),
        ("age > 27", None, [2.14007913, 0.0136449213, 1.1568857], 40),
        ("age > 27", {"strata": "race"}, [2.13387196, 0.0135834345, 1.15857772], 38),
        ("age > 27", {"cluster": "psu", "strata": "race"}, [1.72820761, 0.0118490935, 0.967191905], 5),
    ],
)
def test_surveys_equal_svyglm(births, subset, design, errors, df, tmp_path):
    fit = lk.glm("low ~ lwt + smoke", births, "binomial", weights="w", subset=subset)
    fit = fit.robust(**design) if design else fit
    fit.save(tmp_path / "fit.json")
    for each in (fit, lk.load(tmp_path / "fit.json"), lk.load(tmp_path / "fit.json", births)):
        assert_allclose(each.se, errors, rtol=1e-7)
        assert_allclose(each.tidy()["p_value"], 2 * stats.t.sf(abs(fit.coef / errors), df), rtol=1e-6)
        assert str(each) == str(fit)


@pytest.mark.parametrize("fitter", [lambda *a, **k: lk.glm(*a, "binomial", **k), lk.multinom], ids=["glm", "multinom"])
def test_the_scale_of_sampling_weights_does_not_matter(births, fitter):
    small, large = (fitter("low ~ lwt + smoke + ftv", births, weights=f"w * {scale}") for scale in (0.1, 1000))
    assert_allclose(small.tidy(), large.tidy(), rtol=1e-6)
    assert small.step().formula == large.step().formula
    assert np.isnan(small.aic)
    assert "sampling" in str(small)
    assert "sampling" not in str(small.update(weights=None))


def test_a_robust_linear_fit_has_a_robust_f_test(births):
    for fit in (lk.lm("bwt ~ lwt", births).robust(), lk.lm("bwt ~ lwt", births).robust(cluster="ftv")):
        assert_allclose(fit.glance()["p_value"], fit.tidy().loc["lwt", "p_value"])


def test_results_too_large_for_a_wide_factor_are_refused():
    rng, person = np.random.default_rng(0), np.arange(36_000) // 3
    data = {"person": person, "x": rng.normal(size=36_000), "y": rng.normal(size=36_000)}
    fit = lk.lm("y ~ x + factor(person)", data)
    for robust in (fit.robust(), fit.robust(cluster="person")):
        assert 0.9 < robust.se["x"] / fit.se["x"] < 1.4
    for use in (lambda: fit.vcov, lambda: fit.global_test("wald"), fit.dfbetas, fit.model_matrix):
        with lk.options(memory="1GB"), pytest.raises(lk.LinkfitError, match=r"limit|budget"):
            use()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "CR2"}, "Give cluster="),
        ({"kind": "HC1", "strata": "race"}, "survey"),
        ({"strata": "age"}, "only one row"),
        ({"strata": "race", "cluster": ["age", "ftv"]}, "first stage"),
        ({"cluster": ["age", "ftw"]}, "ftv"),
        ({"cluster": "age > 0"}, "one cluster"),
    ],
)
def test_refusals(births, options, message):
    with pytest.raises(lk.LinkfitError, match=message):
        lk.lm("bwt ~ lwt", births).robust(**options)


@pytest.mark.parametrize("family", ["binomial", "quasibinomial", "poisson"])
def test_sampling_weights_never_count_as_rows(births, family):
    small, large = (lk.glm("low ~ lwt", births, family, weights=f"w * {scale}") for scale in (1, 1000))
    assert_allclose(large.se, small.robust("HC0").se * np.sqrt(189 / 188))
    assert_allclose(large.influence(), small.influence())
    assert np.isnan(large.robust("HC1").aic)
    if family == "binomial":
        band = large.predict(births[["lwt"]].head(), interval="prediction")
        assert band[["lower", "upper"]].drop_duplicates().to_numpy().tolist() == [[0, 1]]


def test_degrees_of_freedom_beside_a_wide_factor_that_crosses_few_unequal_clusters(request):
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(8), [10, 20, 30, 40, 60, 80, 120, 240])
    data = {"site": site, "arm": site % 2, "item": rng.integers(0, 60, 600), "y": rng.normal(size=600)}
    expected = lk.lm("y ~ arm + factor(item)", data).robust(cluster="site").tidy().loc["arm"]
    request.getfixturevalue("wide")
    found = lk.lm("y ~ arm + factor(item)", data).robust(cluster="site").tidy().loc["arm"]
    assert_allclose(found[["std_error", "df"]], expected[["std_error", "df"]], rtol=0.15)


def band_degrees(band):
    """The degrees of freedom of each 95% interval."""
    grid = np.geomspace(0.9, 1e4, 2_000)
    return np.interp((band["fit"] - band["upper"]) / band["std_error"], stats.t.ppf(0.025, grid), grid)


def test_predictions_from_clusters_of_many_sizes_have_their_own_degrees_of_freedom(panel):
    plain = lk.lm("y ~ x + z + g", panel)
    rows = plain.model_matrix().to_numpy()[:4]
    expected = [cr2_by_definition(plain, panel["person"].to_numpy(), row[None])[1] for row in rows]
    band = plain.robust(cluster="person").predict(panel.head(4), interval="confidence")
    assert_allclose(band_degrees(band), expected, rtol=1e-4)


def test_a_rare_reference_level_of_a_wide_factor_does_not_widen_other_predictions(wide):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(600, 2)), columns=["x", "y"])
    data = data.assign(site=np.arange(600) % 12, item=np.append(rng.integers(1, 40, 598), [0, 0]))
    plain = lk.lm("y ~ x + factor(item)", data)
    rows = plain.model_matrix().to_numpy()[:6]
    expected = [cr2_by_definition(plain, data["site"].to_numpy(), row[None])[1] for row in rows]
    band = plain.robust(cluster="site").predict(data.head(6), interval="confidence")
    assert_allclose(band_degrees(band), expected, rtol=0.15)


def test_without_its_rows_a_cr2_fit_has_errors_but_no_limits_for_combinations(panel, tmp_path):
    fit = lk.lm("y ~ x + z", panel).robust(cluster="town")
    fit.save(tmp_path / "fit.json")
    loaded = lk.load(tmp_path / "fit.json")
    assert_allclose(loaded.contrast("x"), fit.contrast("x"))
    for ask in (lambda each: each.means(), lambda each: each.contrast("x - z")):
        with pytest.warns(lk.DataWarning, match="need the rows"):
            found = ask(loaded)
        assert_allclose(found["std_error"], ask(fit)["std_error"])
        assert found["lower"].isna().all()
