import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import linkfit as lk


def test_for_least_squares_all_tests_of_a_term_agree(frame):
    fit = lk.lm("y ~ x + g", frame)
    others = [
        fit.drop1().loc["g", "statistic"],
        fit.anova().loc["g", "statistic"],
        lk.anova(fit, fit.update(". ~ . - g"))["statistic"].iloc[1],
        fit.update(". ~ x").add1("g").loc["g", "statistic"],
        fit.wald_test("g[b] = g[c] = 0").statistic,
        fit.wald_test(["g", "g[b] - g[c]"]).statistic,
    ]
    assert_allclose(others, fit.wald_test("g").statistic)


def test_fits_with_their_own_theta_compare_by_likelihood(frame):
    small, large = (lk.glm(formula, frame, "negbin") for formula in ("k ~ g", "k ~ g + x"))
    assert_allclose(lk.anova(small, large)["statistic"].iloc[1], 2 * (large.loglik - small.loglik))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"formula": ". ~ z + g"}, "not nested"),
        ({"formula": ". ~ . + z + offset(log(n))"}, "not nested"),
        ({"subset": "x > 2"}, "different rows"),
        ({"weights": "n"}, "weights"),
        ({"family": "quasipoisson"}, "differ in family"),
    ],
)
def test_fits_that_do_not_compare_are_refused(frame, change, message):
    fit = lk.glm("k ~ x", frame, "poisson")
    with pytest.raises(lk.LinkfitError, match=message):
        lk.anova(fit, fit.update(**change))


def test_more_hypotheses_than_clusters_have_no_test(frame):
    fit = lk.glm("hit ~ x + z + n", frame, "binomial").robust("HC0", cluster="g")
    assert np.isnan(fit.global_test().p_value)
    assert "clusters" in repr(fit.global_test())
    assert fit.wald_test(["x", "z"]).p_value > 0
    with pytest.raises(lk.LinkfitError, match="outnumber the clusters"):
        fit.wald_test(["x", "z", "n"])


def test_lack_of_fit_is_the_test_against_a_mean_for_each_setting(frame):
    line, means = lk.lm("y ~ n", frame), lk.lm("y ~ factor(n)", frame)
    assert_allclose(line.lack_of_fit().p_value, lk.anova(line, means)["p_value"].iloc[1])


def test_small_groups_draw_a_warning(frame):
    with pytest.warns(lk.DataWarning, match="under five expected counts"):
        lk.glm("k ~ x", frame, "poisson").goodness_of_fit()
    with pytest.warns(lk.DataWarning, match="under five trials.*hosmer_lemeshow"):
        lk.glm("hit ~ x", frame.round(1), "binomial").lack_of_fit()


def test_hosmer_lemeshow_compares_equal_groups_of_risk(frame):
    fit = lk.glm("hit ~ x + z", frame, "binomial")
    order = np.argsort(fit.fitted.to_numpy())
    observed, expected = (values.to_numpy()[order].reshape(6, 10).sum(axis=1) for values in (frame.hit, fit.fitted))
    statistic = np.sum((observed - expected) ** 2 / (expected * (1 - expected / 10)))
    assert_allclose(fit.hosmer_lemeshow(6).p_value, stats.chi2.sf(statistic, 4))


def test_with_dispersion_is_the_quasi_fit(frame):
    fit = lk.glm("k ~ x + g", frame, "poisson")
    assert_allclose(fit.with_dispersion().drop1(), fit.update(family="quasipoisson").drop1())
    assert_allclose(fit.with_dispersion(4).se, 2 * fit.se)


def test_scores_follow_their_definitions(frame):
    fit, held = lk.glm("hit ~ x + z", frame[:40], "binomial"), frame[40:]
    mu, event = fit.predict(held), held.hit == 1
    pairs = np.subtract.outer(mu[event].to_numpy(), mu[~event].to_numpy())
    expected = [-stats.bernoulli.logpmf(held.hit, mu).mean(), np.mean((held.hit - mu) ** 2), np.mean(pairs > 0)]
    assert_allclose(fit.score(held)[["log_loss", "brier", "auc"]], expected)
    linear = lk.lm("y ~ x", frame, weights="n")
    assert_allclose(linear.score()[["deviance", "r_squared"]], [linear.deviance, linear.r_squared])


def test_a_canonical_fit_balances_each_level_of_its_factors(frame):
    fit = lk.glm("k / n ~ x + g", frame, "poisson", weights="n")
    assert_allclose(fit.actual_expected("g")["expected"], frame.groupby("g").k.sum())


def test_fitted_bands_have_equal_exposure_however_it_is_written(frame):
    rate = lk.glm("k / n ~ x + g", frame, "poisson", weights="n")
    count = lk.glm("k ~ x + g + offset(log(n))", frame, "poisson")
    bands = rate.actual_expected("fitted")
    assert_allclose(count.actual_expected("fitted"), bands)
    exposure = frame.n.to_numpy()[np.argsort(rate.fitted.to_numpy())].cumsum()[bands["n"].cumsum() - 1]
    excess = exposure - frame.n.sum() * np.arange(1, 11) / 10
    assert ((excess > -1e-9) & (excess < frame.n.max())).all()
    assert lk.glm("k ~ x + g", frame, "poisson").actual_expected("fitted")["n"].tolist() == [6] * 10


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda fit: fit.wald_test(3), "Give a term"),
        (lambda fit: fit.wald_test("xx"), "Did you mean 'x'"),
        (lambda fit: fit.wald_test("x * x = 1"), "not linear"),
        (lambda fit: fit.wald_test("x = 1, x = 2"), "contradict"),
        (lambda fit: fit.goodness_of_fit(), "hosmer_lemeshow"),
        (lambda fit: fit.dispersion_test(), "Ungrouped binary"),
        (lambda fit: fit.lack_of_fit(), "replicates"),
        (lambda fit: fit.robust().drop1(test="lrt"), "only Wald"),
        (lambda fit: fit.robust("HC3", cluster="g"), "independent rows"),
        (lambda fit: fit.actual_expected([]), "by="),
    ],
)
def test_refusals(frame, use, message):
    with pytest.raises(lk.LinkfitError, match=message):
        use(lk.glm("hit ~ x + g", frame, "binomial"))


@pytest.mark.filterwarnings("ignore::linkfit.AliasWarning")
def test_type_3_refuses_an_empty_cell(frame):
    fit = lk.lm("y ~ g * factor(hit)", frame[(frame.g != "c") | (frame.hit == 0)])
    with pytest.raises(lk.LinkfitError, match=r"empty cell.*type=2"):
        fit.anova(type=3)
    assert fit.anova(type=2)["df"].tolist()[:3] == [2, 1, 1]


def test_with_dispersion_keeps_theta(frame, tmp_path):
    plain = lk.glm("k ~ x", frame, "negbin")
    fit = plain.with_dispersion()
    fit.save(tmp_path / "fit.json")
    for again in (fit.update(), lk.load(tmp_path / "fit.json")):
        assert again.theta == plain.theta
        assert str(again) == str(fit)
    assert "Dispersion" in str(fit)


def test_a_flat_curve_bounds_no_dose(frame):
    fit = lk.glm("hit ~ log(x)", frame, "binomial")
    assert fit.wald_test("log(x)").p_value > 0.05
    assert fit.dose(fit.fitted.median())[["lower", "upper"]].to_numpy().tolist() == [[0, np.inf]]


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_the_dispersion_tests_z_gives_its_p(frame, family):
    test = lk.glm("cbind(hit, n) ~ x" if family == "binomial" else "n ~ x", frame, family).dispersion_test()
    assert_allclose(test.p_value, 2 * stats.norm.sf(abs(test.statistic)))


def test_a_comparison_prints_as_a_table_and_computes_as_a_frame(frame):
    table = lk.anova(lk.lm("y ~ x", frame), lk.lm("y ~ x + g", frame))
    assert repr(table).splitlines()[:3] == ["F test", "Model 1: y ~ x", "Model 2: y ~ x + g"]
    assert "NaN" not in repr(table) + table._repr_html_()
    assert type(table.round(2)) is pd.DataFrame


def test_mean_squares_give_the_f_statistic(frame):
    table = lk.lm("y ~ x + g", frame).anova()
    assert_allclose(table["mean_sq"].iloc[:-1] / table.loc["Residuals", "mean_sq"], table["statistic"].iloc[:-1])


def test_the_trace_is_iteratively_reweighted_least_squares(frame):
    fit = lk.glm("hit ~ x + z", frame, "binomial")
    steps, x = fit.trace(), fit.model_matrix().to_numpy()
    start = steps.iloc[0, 1:].to_numpy()
    mu = special.expit(x @ start)
    step = np.linalg.solve(x.T @ (x * (mu * (1 - mu))[:, None]), x.T @ (frame.hit - mu))
    assert_allclose(steps.iloc[1, 1:], start + step)
    assert_allclose(steps.iloc[-1], [fit.deviance, *fit.coef], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::linkfit.AliasWarning")
def test_an_aliased_term_has_no_sum_of_squares(frame):
    assert lk.lm("y ~ x + z + I(x / 3 - z / 7) + g", frame).anova()["sum_sq"].iloc[2] == 0


def test_the_rule_of_thumb_is_written_out_for_many_rows():
    fit = lk.glm("y ~ 1", {"y": [8, 12], "n": [20_000, 20_001]}, "poisson", freq="n")
    assert "from 39,600 to 40,400" in fit.goodness_of_fit().remark
