"""Ordinal regression, against R's `clm` (tests/reference/ordinal.R), a general optimiser, and invariants."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog, minimize
from scipy.special import expit

import linkfit as lk

R = json.loads((Path(__file__).parents[1] / "reference" / "ordinal.json").read_text())
LINKS = ["logit", "probit", "cloglog"]


@pytest.fixture(scope="module")
def housing():
    return lk.datasets.load("housing")


def simulated(seed, rows, strength=1.0, cuts=(-1, 0, 1)):
    random = np.random.default_rng(seed)
    x, g = random.normal(size=rows).round(1), np.resize(list("aabac"), rows)
    latent = strength * (x + (g == "b")) + random.logistic(size=rows)
    return pd.DataFrame({"y": np.digitize(latent, cuts), "x": x, "g": g})


@pytest.mark.parametrize("link", LINKS)
def test_against_r(housing, link):
    fit, r = lk.ordinal("Sat ~ Infl + Type + Cont", housing, link, freq="Freq"), R[link]
    assert_allclose(fit.coef, r["coef"], rtol=1e-6)
    assert_allclose(fit.thresholds, r["thresholds"], rtol=1e-6)
    assert_allclose([*fit.thresholds_se, *fit.se], r["se"], rtol=1e-6)
    assert fit.aic == pytest.approx(r["aic"])
    assert_allclose(fit.confint(), r["confint"], atol=1e-5)
    assert_allclose(fit.robust().se, r["robust"], rtol=1e-6)
    assert_allclose(fit.drop1()["statistic"][1:], r["drop1"], rtol=1e-6)
    assert_allclose(fit.parallel_test()["statistic"], r["parallel"], rtol=1e-5)
    bands = fit.predict(housing.loc[housing.index.repeat(housing.Freq)].iloc[[0, 69]], interval="confidence")
    for ours, theirs in {"fit": "fit", "std_error": "se.fit", "lower": "lwr", "upper": "upr"}.items():
        assert_allclose(bands.filter(like=ours), r["shares"][theirs], rtol=1e-5)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_two_levels_are_a_binomial_model(link):
    data = simulated(0, 200, cuts=[0])
    fit, binary = lk.ordinal("y ~ x + g", data, link), lk.glm("y ~ x + g", data, "binomial", link=link)
    assert_allclose([-fit.thresholds.item(), *fit.coef], binary.coef, rtol=1e-7)
    assert_allclose(fit.confint(), binary.confint()[1:], rtol=1e-5)


def test_reversing_the_levels_changes_the_signs():
    data = simulated(1, 100)
    fit, reverse = lk.ordinal("y ~ x + g", data), lk.ordinal("y ~ x + g", data, levels=[3, 2, 1, 0])
    assert_allclose(reverse.coef, -fit.coef)
    assert_allclose(reverse.thresholds, -fit.thresholds[::-1])
    assert_allclose(fit.update(levels=[3, 2, 1, 0]).coef, reverse.coef)


def test_an_offset_and_an_uncentred_column_enter_as_the_equation_says():
    data = simulated(2, 120).assign(year=2000 + np.arange(120) % 9)
    fit = lk.ordinal("y ~ year + offset(x)", data)
    eta = fit.coef["year"] * data.year + data.x
    assert_allclose(fit.linear_predictor, eta)
    assert_allclose(
        fit.fitted.cumsum(axis=1).iloc[:, :-1], expit(np.subtract.outer(-eta.to_numpy(), -fit.thresholds.to_numpy()))
    )


@pytest.mark.parametrize("link", LINKS)
def test_a_far_row_on_its_own_side_changes_nothing(link):
    data = simulated(3, 80)
    far = pd.concat([data, pd.DataFrame({"y": [3, 0], "x": [1e4, -1e4], "g": "a"})])
    assert_allclose(lk.ordinal("y ~ x", far, link).coef, lk.ordinal("y ~ x", data, link).coef, rtol=1e-6)


def cut_forms(data):
    """Each row's lower and upper cut as forms in the slopes and thresholds, and whether it has them."""
    x, y = np.column_stack([data.x, data.g == "b", data.g == "c"]), np.unique(data.y, return_inverse=True)[1]
    lower, upper = (np.hstack([-x, (y + shift)[:, None] == np.arange(y.max())]) for shift in (-1, 0))
    return lower, upper, y > 0, y < y.max()


@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
@given(st.integers(0, 10_000), st.sampled_from([8, 14, 25]), st.sampled_from([1, 4, 12]))
@example(84, 14, 4)
@example(214, 25, 12)
def test_small_samples_reach_the_supremum_and_are_separated_when_a_linear_programme_says(seed, rows, strength):
    data = simulated(seed, rows, strength)
    if data.y.nunique() < 2:
        return
    fit = lk.ordinal("y ~ x + g", data)
    lower, upper, has_lower, has_upper = cut_forms(data)
    outward = np.vstack([-lower[has_lower], upper[has_upper]])
    separated = linprog(-outward.sum(axis=0), -outward, np.zeros(len(outward)), bounds=(-1, 1)).fun < -1e-7
    assert separated == (not np.isfinite([*fit.coef, *fit.thresholds]).all())

    def deviance(at):
        shares = np.where(has_upper, expit(upper @ at), 1) - np.where(has_lower, expit(lower @ at), 0)
        return -2 * np.log(np.maximum(shares, 1e-300)).sum()

    assert fit.deviance <= minimize(deviance, np.r_[0, 0, 0, np.arange(lower.shape[1] - 3)]).fun + 1e-7
    assert np.square(fit.residuals()).sum() == pytest.approx(fit.deviance, abs=1e-7)


def test_a_group_at_the_top_level_is_separated_and_leaves_the_others_their_fit():
    data = simulated(4, 150)
    data.loc[data.g == "c", "y"] = 3
    with pytest.warns(lk.SeparationWarning, match=r"g\[c\] \(\+inf\)"):
        fit = lk.ordinal("y ~ x + g", data)
    others = lk.ordinal("y ~ x + g", data[data.g != "c"])
    assert_allclose(fit.tidy()[:2], others.tidy(), rtol=1e-6)
    assert (fit.fitted.loc[data.g == "c", "3"] == 1).all()
    lower = fit.confint().loc["g[c]", "lower"]
    held = lk.ordinal("y ~ x + I(g == 'b') + offset(held)", data.assign(held=lower * (data.g == "c")))
    assert held.deviance - fit.deviance == pytest.approx(3.841459, abs=1e-4)


def test_an_aliased_column_is_named_with_its_partner():
    with pytest.warns(lk.AliasWarning, match=r"I\(2 \* x\), which repeats x"):
        assert lk.ordinal("y ~ x + I(2 * x)", simulated(5, 60)).coef.isna().tolist() == [False, True]


def test_a_level_of_one_row_has_no_robust_error():
    data = simulated(6, 100)
    data.loc[(data.y == 1).idxmax(), "g"] = "lone"
    with pytest.warns(lk.DataWarning, match=r"g\[lone\]"):
        assert lk.ordinal("y ~ x + g", data).robust().se.isna().tolist() == [False, False, False, True]


def test_the_parallel_test_of_a_lone_factor_is_against_the_multinomial_model():
    data = simulated(7, 300)
    fit = lk.ordinal("y ~ g", data)
    test = fit.parallel_test().loc["g"]
    assert (test["df"], test["deviance"]) == (4, pytest.approx(lk.multinom("y ~ g", data).deviance))


def test_thresholds_touch_where_a_group_skips_a_level():
    data = simulated(8, 300).query("g != 'c' or y != 1")
    with pytest.warns(lk.SeparationWarning):
        saturated = lk.multinom("y ~ g", data)
    assert lk.ordinal("y ~ g", data).parallel_test()["deviance"].item() == pytest.approx(saturated.deviance, abs=1e-3)


def test_error_rates():
    """Of 300 true models, a share within three standard errors of 5% should be rejected or missed."""
    new, truth = pd.DataFrame({"x": [1.5]}), np.diff(expit(np.array([-np.inf, -1, 0, 1, np.inf]) - 1.5))
    rejected, missed = [], []
    for seed in range(300):
        fit = lk.ordinal("y ~ x", simulated(seed, 250).query("g != 'b'"))
        bands = fit.predict(new, interval="confidence").iloc[0]
        rejected.append(fit.parallel_test()["p_value"].item() < 0.05)
        missed.append((truth < bands.filter(like="lower").to_numpy()) | (truth > bands.filter(like="upper").to_numpy()))
    assert_allclose([np.mean(rejected), *np.mean(missed, axis=0)], 0.05, atol=0.038)


def test_its_words(housing):
    fit = lk.ordinal("Sat ~ Cont", housing, freq="Freq")
    assert "Low < Medium < High" in str(fit)
    assert f"{np.exp(fit.coef.item()):.2f} times the odds of a higher level of Sat" in fit.explain().sentences[0]
    assert f"Low|Medium = {fit.thresholds.iloc[0]:.4g}" in fit.equation()
    assert fit.table(intercept=True).to_frame()["level"].tolist() == ["Low", "High", "Low|Medium", "Medium|High"]
    with pytest.raises(lk.LinkfitError, match="no ratio"):
        fit.update(link="cloglog").table(exponentiate=True)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("g ~ x", {}, "text, which has no order"),
        ("g ~ x", {"levels": ["a", "b"]}, "'c' in some rows"),
        ("g ~ x", {"levels": "abc"}, "lists each level once"),
        ("g ~ x", {"levels": list("abca")}, "lists each level once"),
        ("y ~ x - 1", {}, "thresholds are its intercepts"),
        ("y ~ x", {"link": "cauchit"}, "link of an ordinal model"),
        ("y ~ x", {"subset": "y == 1"}, "1 distinct value"),
    ],
)
def test_mistakes_are_named(formula, options, message):
    with pytest.raises(lk.LinkfitError, match=message):
        lk.ordinal(formula, simulated(0, 40), **options)


@pytest.mark.parametrize("labels", [["no", "mild", "severe"], ["<5", "5-9", "10-19"], ["L", "M", "H"]])
def test_an_order_that_only_the_alphabet_gave_is_refused(labels, tmp_path):
    data = simulated(0, 60, cuts=[-1, 1])
    data["text"] = np.array(labels)[data.y]
    data["unordered"], data["ordered"] = data.text.astype("category"), pd.Categorical(data.text, ordered=True)
    data.to_parquet(tmp_path / "d.parquet")
    for source in (data, tmp_path / "d.parquet"):
        for response in ("factor(text)", "unordered"):
            with pytest.raises(lk.DataError, match="alphabetical"):
                lk.ordinal(f"{response} ~ x", source)
        assert lk.ordinal("ordered ~ x", source).outcomes == sorted(labels)
        assert lk.ordinal("unordered ~ x", source, levels=labels).outcomes == labels


@pytest.mark.parametrize("labels", [["A", "B", "C"], ["1 low", "2 mid", "3 high"], ["0-4", "5-8", "9+"]])
def test_an_evident_order_is_taken(labels):
    data = simulated(0, 60, cuts=[-1, 1])
    assert lk.ordinal("factor(t) ~ x", data.assign(t=np.array(labels)[data.y])).outcomes == labels


def test_check_names_the_term_whose_slopes_differ():
    data = simulated(9, 900)
    assert "unequal slopes" in lk.ordinal("y ~ x + g", data).check().looked
    assert not lk.ordinal("y ~ x + g", data).check()
    data.loc[(data.g == "c") & data.y.isin([1, 2]) & (data.index % 4 > 0), "y"] = 3
    (finding,) = lk.ordinal("y ~ x + g", data).check()
    assert "the effect of g differs" in finding.message


def test_its_likelihood_compares_with_a_multinomial_one_in_another_order():
    data = simulated(1, 100)
    assert "left out" not in str(lk.compare(lk.ordinal("y ~ x", data), lk.multinom("y ~ x", data, baseline=2)))


@pytest.mark.filterwarnings("ignore::linkfit.SeparationWarning")
@pytest.mark.parametrize("model", [lk.ordinal, lk.multinom])
def test_separation_leaves_the_other_probabilities_their_errors(model):
    data = pd.DataFrame({"y": [0] * 30 + [1] * 10 + [2] * 5, "g": ["a"] * 40 + ["b"] * 5})
    row = model("y ~ g", data).predict(data[:1], interval="confidence").iloc[0]
    assert row["std_error[1]"] == pytest.approx(np.sqrt(0.25 * 0.75 / 40))
    assert row["fit[2]"] == 0
    assert np.isnan(row["upper[2]"])


def test_a_frozen_set_gives_no_order(frame):
    with pytest.raises(lk.LinkfitError, match="lowest first"):
        lk.ordinal("g ~ x", frame, levels=frozenset(frame.g))
