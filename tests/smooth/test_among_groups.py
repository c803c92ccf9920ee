"""Smooths beside random effects."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import linkfit as lk

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.BoundaryWarning")


def table(seed, groups=30, size=8):
    """`w` is constant within groups, whose sizes vary."""
    random = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), random.integers(1, 2 * size, groups))
    x, z = random.random((2, len(g)))
    eta = np.sin(2 * np.pi * x) + 0.8 * random.normal(size=groups)[g]
    columns = {
        "y": eta + random.normal(size=len(g)),
        "n": random.poisson(np.exp(eta)),
        "hit": 1 * (eta + random.logistic(size=len(g)) > 0),
        "over": random.poisson(np.exp(eta + 1) * random.gamma(2, 1 / 2, len(g))),
    }
    times = random.integers(1, 4, len(g))
    return pd.DataFrame({"g": g, "x": x, "z": z, "w": random.random(groups)[g], "times": times, **columns})


def test_a_linear_model_is_mgcvs():
    # gam(Reaction ~ s(Days, bs = "cr", k = 6) + s(Subject, bs = "re") + s(Subject, Days, bs = "re"), method = "REML"),
    # with a Newton tolerance of 1e-12.
    fit = lk.lm("Reaction ~ s(Days, k = 6) + (Days || Subject)", lk.datasets.load("sleepstudy"))
    band = fit.predict({"Days": [0, 4.5, 9]}, interval="confidence", random=False)
    assert_allclose(band.fit, [252.215304, 297.930259, 346.394756], rtol=1e-6)
    assert_allclose(band.std_error, [7.04040467, 8.94966299, 14.52493246], rtol=1e-5)
    assert_allclose(fit.variances(None).estimate, [25.058402225, 5.988999058, 25.536381636], rtol=1e-4)
    assert fit.smooths.edf.item() == pytest.approx(1.26136119, abs=1e-4)


def test_a_curve_that_is_straight_gives_the_mixed_model_of_its_line():
    d = table(1).assign(y=lambda d: d.y - np.sin(2 * np.pi * d.x) + d.x)
    line = lk.lm("y ~ x + (1 | g)", d)
    # Without the part that the bends could fit, the residuals leave the curve straight.
    bent = lk.lm("y ~ ns(x, df = 9) + (1 | g)", d)
    d["y"] += line.predict(random=False) - bent.predict(random=False)
    line, curve = (lk.lm(f"y ~ {term} + (1 | g)", d) for term in ("x", "s(x)"))
    assert curve.smooths.edf.item() == pytest.approx(1, abs=1e-4)
    assert curve.smooths.p_value.item() == pytest.approx(line.tidy().p_value["x"], rel=1e-3)
    assert_allclose(curve.fitted, line.fitted, atol=1e-5)
    assert_allclose(curve.variances(), line.variances(), rtol=1e-3)
    assert curve.update(reml=False).aic == pytest.approx(line.update(reml=False).aic, abs=1e-3)


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("n", "poisson"), ("hit", "binomial")])
def test_groups_that_do_not_differ_give_the_plain_curve(response, family):
    one = table(2, groups=8)
    d = pd.concat([one.assign(g=each) for each in range(4)], ignore_index=True)
    plain, mixed = (lk.glm(f"{response} ~ s(x){term}", d, family) for term in ("", " + (1 | g)"))
    assert mixed.singular
    assert_allclose(mixed.smooths.edf, plain.smooths.edf, atol=0.01)
    assert_allclose(mixed.linear_predictor, plain.linear_predictor, atol=2e-3)
    assert lk.anova(plain, mixed).p_value.iloc[-1] > 0.3


def test_the_likelihood_of_a_glm_is_the_integral_at_its_curve():
    d = table(3)
    fit = lk.glm("hit ~ s(x) + (1 | g)", d, "binomial")
    nodes, weights = special.roots_hermitenorm(60)
    eta = fit.predict(scale="link", random=False).to_numpy()[:, None] + fit.variances(None).estimate.item() * nodes
    logs = pd.DataFrame(special.log_expit((2 * d.hit.to_numpy()[:, None] - 1) * eta)).groupby(d.g).sum()
    assert fit.loglik == pytest.approx(np.log(np.exp(logs) @ weights / weights.sum()).sum(), abs=1e-4)
    assert fit.aic == pytest.approx(2 * (fit.smooths.edf.item() + 2 - fit.loglik))


def test_a_flat_curve_between_few_unequal_groups_is_seldom_rejected():
    fits = (lk.lm("y ~ s(w, k = 5) + (1 | g)", table(seed, groups=12, size=5)) for seed in range(120))
    # Three standard errors above 5%.
    assert np.mean([fit.smooths.p_value.item() < 0.05 for fit in fits]) < 0.11


def sloped(seed, groups, height):
    """A wave within groups, each of which has a slope of its own."""
    random = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), random.integers(8, 16, groups))
    x = random.random(len(g))
    intercepts, slopes = random.normal(size=(2, groups))[:, g]
    y = height * np.sin(3 * np.pi * x) + intercepts + 3 * slopes * (x - 0.5) + 0.5 * random.normal(size=len(g))
    return pd.DataFrame({"g": g, "x": x, "z": random.random(len(g)), "f": random.choice(["a", "b"], len(g)), "y": y})


@pytest.mark.parametrize("seed", range(3))
def test_bends_within_few_groups_do_not_use_up_the_degrees_of_freedom_of_a_random_slope(seed):
    fit = lk.lm("y ~ s(x) + (x | g)", sloped(seed, groups=6, height=2))
    assert fit.smooths.p_value.item() < 0.01


@pytest.mark.parametrize(
    ("term", "slope"), [("s(x)", "x"), ("s(x, by = f)", "x"), ("te(z, x, k = 3)", "x"), ("s(sqrt(x))", "sqrt(x)")]
)
def test_a_missing_random_slope_is_found_inside_a_smooth(term, slope):
    (finding,) = lk.lm(f"y ~ {term} + (1 | g)", sloped(0, groups=15, height=0)).check()
    assert finding.step == f'fit.update(". ~ . - (1 | g) + (1 + {slope} | g)")'


@pytest.mark.parametrize("groups", ["", " + (1 | Subject)"])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("terms", ["factor(Days) + s(Days)", "s(Days, k = 6) + factor(Days)"])
def test_a_curve_adds_nothing_to_the_factor_of_its_variable(terms, family, groups):
    d = lk.datasets.load("sleepstudy").round()
    with pytest.warns(lk.AliasWarning):
        fit = lk.glm(f"Reaction ~ {terms}{groups}", d, family)
    # The days are balanced, so their means stand in the ratios of the responses' whatever the groups' variance.
    ratios = fit.fitted.groupby(d.Days).mean() / d.Reaction.groupby(d.Days).mean()
    assert_allclose(ratios, ratios[0], rtol=1e-5)
    assert fit.df_residual == pytest.approx(lk.glm(f"Reaction ~ factor(Days){groups}", d, family).df_residual)


def test_a_curve_may_have_a_knot_for_each_group():
    d = table(4, groups=10, size=20).assign(y=lambda d: d.y + 0.5 * (d.g - 4) ** 2)
    fit = lk.lm("y ~ s(x) + s(g) + (1 | g)", d)
    assert 2.5 < fit.smooths.edf["s(g)"] < 8


@pytest.mark.parametrize("where", ["file", "dask"])
def test_units_frequencies_and_the_rows_home_do_not_matter(tmp_path, where):
    d = table(5)
    fit = lk.lm("y ~ s(x) + (z | g)", d, freq="times")
    repeated = d.loc[d.index.repeat(d.times)].assign(x=lambda d: 2000 + 10 * d.x, y=lambda d: 1e6 * d.y)
    repeated.to_parquet(tmp_path / "d.parquet", row_group_size=200, index=False)
    data = tmp_path / "d.parquet"
    data = (
        data if where == "file" else pytest.importorskip("dask.dataframe").read_parquet(data).repartition(npartitions=3)
    )
    with lk.options(memory="1KB"):
        other = fit.update(data=data, freq=None)
    assert_allclose(other.smooths, fit.smooths, rtol=2e-3, atol=1e-9)
    assert other.sigma == pytest.approx(1e6 * fit.sigma, rel=1e-5)


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("over", "negbin")])
def test_saving_and_sql_keep_curves_and_groups(tmp_path, response, family):
    d = table(6)
    fit = lk.glm(f"{response} ~ s(x, k = 6) + z + (1 | g)", d, family)
    fit.save(tmp_path / "fit.json")
    loaded = lk.load(tmp_path / "fit.json")
    assert isinstance(loaded, lk.SmoothMixedFit)
    assert str(loaded) == str(fit)
    assert_allclose(loaded.predict(d), fit.fitted)
    assert_allclose(duckdb.sql(f"select {fit.to_sql()} as mean from d").df()["mean"], fit.fitted)


def test_fits_compare_in_their_fixed_terms_or_in_their_random_ones():
    d = table(7)
    fit = lk.lm("y ~ s(x) + z + (1 | g)", d)
    p_value = fit.smooths.p_value.item()
    assert lk.anova(fit.update(". ~ . - s(x)"), fit).p_value.iloc[-1] == pytest.approx(p_value)
    assert fit.drop1().p_value["s(x)"] == pytest.approx(p_value)
    assert fit.anova().p_value["s(x)"] == pytest.approx(fit.update(". ~ . - z").smooths.p_value.item(), rel=1e-3)
    assert lk.anova(fit.update(". ~ . - (1 | g)"), fit).df.iloc[-1] == 1
    with pytest.raises(lk.LinkfitError, match="not both"):
        lk.anova(lk.lm("y ~ z", d), fit)


def test_poisson_and_negbin_fits_of_one_formula_compare_by_their_likelihoods():
    poisson, negbin = (lk.glm("over ~ s(x, k = 6) + (1 | g)", table(6), family) for family in ("poisson", "negbin"))
    last = lk.anova(poisson, negbin).iloc[-1]
    assert (last.df, last.statistic) == pytest.approx((1, 2 * (negbin.loglik - poisson.loglik)))


def test_too_few_knots_are_found_and_the_step_mends_them():
    fit = lk.lm("y ~ s(x, k = 3) + (1 | g)", table(8, size=20))
    (finding,) = fit.check()
    assert finding.kind == "too few knots"
    assert not eval(finding.step).check()
