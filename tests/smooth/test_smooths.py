"""Penalized smooths: their bases, the choice of smoothness, their tests and what sees through them."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import interpolate, optimize, special, stats

import linkfit as lk


def table(seed, rows=300):
    random = np.random.default_rng(seed)
    x, z = random.random((2, rows))
    g = random.choice(["a", "b"], rows)
    eta = np.sin(2 * np.pi * x) + z * x * (g == "a")
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "g": g,
            "times": random.integers(1, 4, rows),
            "y": eta + random.normal(size=rows) / 2,
            "hit": 1 * (2 * eta + random.logistic(size=rows) > 0),
            "n": random.poisson(np.exp(eta)),
            "over": random.poisson(np.exp(eta + 1) * random.gamma(2, 1 / 2, rows)),
            "cost": np.exp(eta) * random.gamma(4, 1 / 4, rows),
        }
    )


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("bs", ["cr", "cc"])
def test_the_smoothness_maximizes_the_restricted_likelihood(family, bs):
    d = table(1, 120)
    y = d[{"gaussian": "y", "binomial": "hit", "poisson": "n"}[family]]
    knots = np.quantile(d.x, np.linspace(0, 1, 8))
    count = 8 - (bs == "cc")
    spline = interpolate.CubicSpline(
        knots, np.eye(count)[np.arange(8) % count], bc_type="natural" if bs == "cr" else "periodic"
    )
    grid = np.linspace(knots[0], knots[-1], 20_001)
    x, penalty = spline(d.x), spline(grid, 2).T @ spline(grid, 2) / len(grid)
    mean = {"gaussian": lambda eta: eta, "binomial": special.expit, "poisson": np.exp}[family]

    def fitted(log_strength):
        coef, added = np.zeros(count), np.exp(log_strength) * penalty
        for _ in range(30):
            mu = mean(x @ coef)
            information = (x.T * {"gaussian": 1, "binomial": mu * (1 - mu), "poisson": mu}[family]) @ x
            coef = coef + np.linalg.solve(information + added, x.T @ (y - mu) - added @ coef)
        rough, flat = coef @ added @ coef, 1 + (bs == "cr")
        if family == "gaussian":
            loss = (len(y) - flat) * np.log(np.square(y - mu).sum() + rough)
        else:
            loss = rough - 2 * (stats.poisson if family == "poisson" else stats.bernoulli).logpmf(y, mu).sum()
        criterion = loss + np.linalg.slogdet(information + added)[1] - (count - flat) * log_strength
        return criterion, mu, np.linalg.inv(information + added), information

    _, mu, inverse, information = fitted(optimize.minimize_scalar(lambda at: fitted(at)[0], bounds=(-14, 0)).x)
    fit = lk.glm(f'{y.name} ~ s(x, k = 8, bs = "{bs}")', d, family)
    assert_allclose(fit.fitted, mu, atol=1e-3)
    assert fit.smooths.edf.iloc[0] == pytest.approx(np.trace(inverse @ information) - 1, abs=3e-3)
    errors = fit.predict(scale="link", interval="confidence").std_error
    assert_allclose(errors**2, fit.dispersion * np.einsum("ij,jk,ik->i", x, inverse, x), rtol=3e-3)


@pytest.mark.parametrize(
    ("response", "family", "link"),
    [("over", "negbin", None), ("over", "quasipoisson", None), ("cost", "gamma", "log"), ("hit", "binomial", "probit")],
)
def test_other_families_follow_the_curve(response, family, link):
    fit = lk.glm(f"{response} ~ s(x)", table(2, 1500), family, link=link)
    x = np.linspace(0.05, 0.95, 30)
    assert np.corrcoef(fit.predict({"x": x}, "link"), np.sin(2 * np.pi * x) + x / 4)[0, 1] > 0.99
    assert 3 < fit.smooths.edf.iloc[0] < 8


def test_a_straight_line_is_found_exactly():
    d = table(3)
    d["y"] = 2 * d.x + lk.lm("y ~ ns(x, 30)", d).residuals()
    fit, line = lk.lm("y ~ s(x)", d), lk.lm("y ~ x", d)
    assert fit.smooths.edf.iloc[0] == pytest.approx(1, abs=1e-6)
    assert_allclose([fit.aic, fit.smooths.p_value.iloc[0]], [line.aic, line.tidy().p_value["x"]], rtol=1e-5)


@pytest.mark.parametrize(("family", "rows"), [("gaussian", 40), ("poisson", 100)])
def test_tests_hold_their_level_and_bands_cover(family, rows):
    random = np.random.default_rng(4)
    rejected = covered = 0
    for _ in range(120):
        d = pd.DataFrame({"x": random.random(rows), "z": random.exponential(size=rows)})
        eta = 1 + np.sin(4 * d.x)
        d["y"] = eta + random.normal(size=rows) / 2 if family == "gaussian" else random.poisson(np.exp(eta))
        fit = lk.glm("y ~ s(x) + s(z)", d, family)
        band = fit.predict(scale="link", interval="confidence")
        rejected += fit.smooths.p_value["s(z)"] < 0.05
        covered += eta.between(band.lower, band.upper).mean()
    assert stats.binomtest(rejected, 120, 0.05).pvalue > 0.01
    assert 0.92 < covered / 120 < 0.99


def test_every_member_gives_one_test_of_a_curve():
    fit = lk.lm("y ~ s(x) + s(z) + g", table(5))
    p_value = fit.smooths.p_value["s(z)"]
    assert_allclose([fit.anova(2).p_value["s(z)"], fit.drop1().p_value["s(z)"], fit.wald_test("s(z)").p_value], p_value)
    assert lk.anova(fit.update(". ~ . - s(z)"), fit).p_value.iloc[1] == pytest.approx(p_value)
    assert isinstance(lk.lm("times ~ s(x)", table(5)).step(criterion="bic"), lk.LinearFit)


@pytest.mark.parametrize("right", ["s(x, by = g) + s(z, k = 5)", 'te(x, z, bs = c("cc", "cr"))', "s(x, by = z)"])
def test_slopes_sql_and_saving_see_through_them(right, tmp_path):
    d = table(6)
    fit = lk.glm(f"n ~ {right}", d, "poisson")
    new = d.assign(x=1.3 * d.x - 0.15)
    assert_allclose(duckdb.sql(f"SELECT {fit.to_sql()} AS p FROM new").df().p, fit.predict(new), rtol=1e-10)
    change = (fit.predict(d.assign(x=d.x + 1e-6)) - fit.predict(d.assign(x=d.x - 1e-6))).mean() / 2e-6
    assert fit.marginal("x").estimate.iloc[0] == pytest.approx(change, rel=1e-5)
    fit.save(tmp_path / "fit.json")
    for loaded in (lk.load(tmp_path / "fit.json"), lk.load(tmp_path / "fit.json", data=d)):
        assert_allclose(loaded.smooths.sort_index(), fit.smooths.sort_index(), rtol=1e-4)
        assert_allclose(loaded.predict(new, interval="confidence"), fit.predict(new, interval="confidence"))


def test_a_cyclic_curve_repeats_between_its_given_ends():
    fit = lk.lm('y ~ s(x, bs = "cc", knots = c(0, 1))', table(7))
    assert_allclose(fit.predict({"x": [0, 0.2]}), fit.predict({"x": [1, 1.2]}))


@pytest.mark.parametrize("where", ["file", "dask"])
def test_units_frequencies_and_the_rows_home_do_not_matter(tmp_path, where):
    d = table(8)
    fit = lk.glm("hit ~ s(x) + te(z, times, k = 3) + g", d, "binomial", freq="times")
    repeated = d.loc[d.index.repeat(d.times)].assign(x=lambda d: 1.7e9 + 1e7 * d.x).reset_index(drop=True)
    repeated.to_parquet(tmp_path / "d.parquet", row_group_size=200)
    data = tmp_path / "d.parquet" if where == "file" else pytest.importorskip("dask.dataframe").from_pandas(repeated, 3)
    with lk.options(memory="1KB"):
        other = fit.update(data=data, freq=None)
    assert_allclose(other.smooths.edf, fit.smooths.edf, atol=5e-3)
    assert other.deviance == pytest.approx(fit.deviance, rel=1e-4)


def test_too_few_knots_and_overdispersion_are_found_and_their_steps_mend_them():
    d = table(9, 600)
    assert not lk.lm("y ~ s(x) + s(z)", d).check()
    for fit, kind in [
        (lk.lm("I(y + sin(45 * x)) ~ s(x) + s(z)", d), "too few knots"),
        (lk.lm("I(y + sin(14 * x)) ~ s(x, knots = c(0, 0.3, 0.6, 1))", d), "too few knots"),
        (lk.glm("I(over * (1 + 2 * (sin(40 * x) > 0))) ~ s(x)", d, "negbin"), "too few knots"),
        (lk.glm("over ~ s(x)", d, "poisson"), "dispersion"),
    ]:
        (finding,) = fit.check()
        assert finding.kind == kind
        assert not eval(finding.step).check()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ s(times)", {}, "Use k = 3"),
        ("y ~ s(g)", {}, "needs numbers"),
        ("y ~ s(x, z)", {}, "use te"),
        ("y ~ s(x):s(z)", {}, "use te"),
        ("y ~ s(x, k = 2)", {}, "whole k"),
        ('y ~ s(x, bs = "re")', {}, "For random effects"),
        ("y ~ I(s(x))", {}, "by itself"),
        ("n ~ s(x)", {"family": "poisson", "zero": "~ 1"}, "in parts"),
        ("I(x > 0.5) ~ s(x)", {"family": "binomial"}, "Separation"),
        ("I(abs(x - 0.5) > 0.25) ~ s(x)", {"family": "binomial"}, "curves separate"),
        ("I(2 * x) ~ s(x)", {}, "exactly"),
    ],
)
def test_refusals_name_the_cause(formula, options, message):
    with pytest.raises(lk.LinkfitError, match=message):
        lk.glm(formula, table(10), **options)


@pytest.mark.parametrize("model", [lk.ridge, lk.lasso, lk.multinom, lk.ordinal])
def test_other_models_do_not_fit_a_smooth_without_its_penalty(model):
    with pytest.raises(lk.LinkfitError, match=r"Only lk\.lm and lk\.glm"):
        model("times ~ s(x)", table(11))


def test_smooths_are_not_pooled():
    with pytest.raises(lk.LinkfitError, match="smooths"):
        lk.pool([lk.lm("y ~ s(x)", table(12))] * 2)


@pytest.mark.parametrize("family", ["gamma", "inverse_gaussian"])
def test_a_step_that_leaves_the_range_of_an_inverse_link_is_shortened(family):
    d = table(13)
    fit = lk.glm("I(cost * exp(sin(2 * pi * x) / 2)) ~ s(x) + s(z)", d, family)
    assert np.corrcoef(np.log(fit.fitted), np.sin(2 * np.pi * d.x))[0, 1] > 0.9


def test_one_far_value_leaves_the_rest_of_the_curve():
    d = table(14)
    far = lk.lm("y ~ s(x)", d.assign(x=d.x.mask(d.index == 0, 1e7)))
    assert_allclose(far.fitted[1:], lk.lm("y ~ s(x)", d[1:]).fitted, atol=0.15)


def test_a_curve_that_can_meet_every_row_does():
    d = table(15).assign(x=lambda d: (9 * d.x).round())
    with pytest.warns(lk.LinkfitWarning, match="perfect"):
        assert_allclose(lk.lm("I(x^2) ~ s(x)", d).fitted, d.x**2, atol=1e-6)


def test_a_line_is_tested_against_its_smooth_by_the_bends_alone():
    d = table(16)
    comparison = lk.anova(lk.lm("y ~ s(x) + g", d), lk.lm("y ~ x + g", d))
    with pytest.warns(lk.AliasWarning):
        bends = lk.lm("y ~ x + s(x) + g", d).smooths
    assert comparison.statistic.iloc[1] == pytest.approx(bends.statistic.iloc[0], rel=1e-4)
    assert f" {comparison.df.iloc[1]:.1f} " in str(comparison)


def test_an_alias_is_kept_in_mind_beside_nearly_collinear_columns():
    d = table(16).assign(year=lambda d: 2000 + d.z, twice=lambda d: 2 * d.times)
    with pytest.warns(lk.AliasWarning, match="not estimated"):
        fit = lk.lm("y ~ s(x) + times + twice + year + I(year^2)", d)
    assert_allclose(fit.predict(d), fit.fitted)
    with pytest.warns(lk.AliasWarning, match="cannot determine"):
        fit.predict(d.assign(twice=4)[:20])


def test_a_plain_term_has_one_degree_of_freedom_whatever_the_curves_do():
    d = table(17)
    d["wave"] = np.sin(2 * np.pi * d.x) + (d.times - 2) / 100
    small, large = lk.lm("y ~ s(x)", d), lk.lm("y ~ s(x) + wave", d)
    assert large.df_residual > small.df_residual
    for row in (lk.anova(small, large).iloc[1], small.add1("~ . + wave").iloc[1]):
        assert_allclose([row.df, row.p_value], [1, large.tidy().p_value["wave"]], rtol=1e-4)


def test_single_columns_of_a_curve_are_neither_tested_nor_held_at_zero():
    fit = lk.lm("y ~ s(x, by = g)", table(18))
    assert list(fit.tidy().p_value.dropna().index) == ["(Intercept)", "g[b]"]
    assert "on average over the values of x" in " ".join(str(fit.table()).split())


def test_a_basis_that_cannot_grow_is_not_passed_as_checked():
    assert "No sign" not in str(lk.lm("y ~ s(times, k = 3)", table(19)).check())


@pytest.mark.parametrize(("seed", "response"), [(20, "over"), (21, "over"), (22, "n"), (23, "n"), (24, "n")])
@pytest.mark.filterwarnings("ignore::linkfit.BoundaryWarning")
def test_theta_maximizes_the_restricted_likelihood(seed, response):
    d = table(seed, 40)
    y = d[response].to_numpy()
    knots = np.quantile(d.x, np.linspace(0, 1, 6))
    spline = interpolate.CubicSpline(knots, np.eye(6), bc_type="natural")
    grid = np.linspace(knots[0], knots[-1], 20_001)
    x, penalty = spline(d.x), spline(grid, 2).T @ spline(grid, 2) / len(grid)

    def criterion(at):
        theta, coef, added = 1 / (at[0] ** 2 + 1e-7), np.ones(6), np.exp(at[1]) * penalty
        for _ in range(30):
            mu = np.exp(x @ coef)
            curvature = (x.T * mu / (1 + mu / theta)) @ x + added
            coef = coef + np.linalg.solve(curvature, x.T @ ((y - mu) / (1 + mu / theta)) - added @ coef)
        loss = coef @ added @ coef - 2 * stats.nbinom.logpmf(y, theta, theta / (theta + mu)).sum()
        return loss + np.linalg.slogdet(curvature)[1] - 4 * at[1]

    best = optimize.minimize(criterion, [0.5, -5], method="Nelder-Mead").x
    assert 1 / lk.glm(f"{response} ~ s(x, k = 6)", d, "negbin").theta == pytest.approx(best[0] ** 2, rel=0.01, abs=1e-3)


@pytest.mark.filterwarnings("ignore:The power is less certain")
def test_a_tweedie_power_does_not_depend_on_the_response_s_unit():
    d = table(25, 80)
    small, large = (lk.glm(f"I({unit} * cost * (n > 0)) ~ s(x)", d, "tweedie") for unit in (1, 10_000))
    assert small.power == pytest.approx(large.power, abs=2e-3)


def binary(seed, rows, chance):
    random = np.random.default_rng(seed)
    x = random.random(rows)
    return pd.DataFrame({"x": x, "y": random.binomial(1, chance(x))})


@pytest.mark.parametrize("seed", range(6))
def test_one_far_value_does_not_straighten_a_binary_curve(seed):
    d = binary(seed, 200, lambda x: special.expit(2 * np.sin(7 * x)))
    far = lk.glm("y ~ s(x)", d.assign(x=d.x.mask(d.index == 0, 1000)), "binomial")
    assert_allclose(far.fitted[1:], lk.glm("y ~ s(x)", d[1:], "binomial").fitted, atol=0.15)


@pytest.mark.parametrize("seed", range(6))
def test_a_curve_near_the_edge_of_a_log_link_settles(seed):
    d = binary(seed, 40, lambda x: np.exp(0.8 * np.sin(7 * x) - 1.1))
    fit, line = (lk.glm(f"y ~ {right}", d, "binomial", link="log") for right in ("s(x)", "x"))
    assert fit.deviance < line.deviance + 1e-6
    assert fit.fitted.max() < 1


@pytest.mark.parametrize("gap", [1e-7, 1e-9])
@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("over", lk.NegativeBinomial())])
def test_nearly_collinear_columns_beside_a_smooth_span_the_same_model(response, family, gap):
    d = table(2)
    near = d.assign(times=d.z + gap * d.times)
    plain, close = (lk.glm(f"{response} ~ s(x) + z + times", rows, family) for rows in (d, near))
    assert_allclose(close.coef["times"] * gap, plain.coef["times"], rtol=1e-5)
    assert_allclose(close.se["times"] * gap, plain.se["times"], rtol=1e-5)
    assert_allclose(close.predict(near, interval="confidence"), plain.predict(d, interval="confidence"), atol=1e-5)
    assert_allclose(close.aic, plain.aic)


@pytest.mark.parametrize("family", ["negbin", "tweedie"])
def test_deviances_of_fewer_terms_hold_the_shape(family):
    d = table(0, 200)
    random = np.random.default_rng(0)
    counts = random.negative_binomial(2, 2 / (2 + np.exp(np.sin(6 * d.x) + (d.g == "a"))))
    d["y"] = counts if family == "negbin" else random.gamma(2.0 * counts)
    fit = lk.glm("y ~ g + s(x, k = 5)", d, family)
    held = lk.NegativeBinomial(fit.theta) if family == "negbin" else lk.Tweedie(power=fit.power)
    smaller = [lk.glm(f"y ~ {term}", d, held).deviance for term in ("s(x, k = 5)", "g")]
    assert_allclose(fit.drop1().deviance.iloc[1:], smaller, rtol=1e-5)
    assert_allclose(fit.anova(2).deviance + fit.deviance, smaller, rtol=1e-5)
