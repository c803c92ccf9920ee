import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk


def test_odds_ratios_and_counts_are_those_of_the_cross_table(births, flat):
    table = lk.glm("low ~ factor(race)", births, "binomial").table(True, "wald", counts=True)
    cells = pd.crosstab(births.race, births.low).to_numpy()
    odds, frame = cells[:, 1] / cells[:, 0], table.to_frame()
    half = 1.959964 * np.sqrt((1 / cells[1:]).sum(axis=1) + (1 / cells[0]).sum())
    assert frame["reference"].tolist() == [True, False, False]
    assert_allclose(frame[["n", "events"]], np.column_stack([cells.sum(axis=1), cells[:, 1]]))
    assert_allclose(frame["estimate"][1:], odds[1:] / odds[0])
    assert_allclose(frame["upper"][1:], odds[1:] / odds[0] * np.exp(half), rtol=1e-6)
    for part in ("race 1 96 23 Ref. 2 26 11 2.33", "Event: low = 1", "OR = odds ratio", "Wald intervals"):
        assert part in flat(table)


def test_linear_table_has_the_figures_of_r(flat):
    table = lk.lm("breaks ~ wool + tension", lk.datasets.load("warpbreaks")).table(term_tests=True)
    assert "wool 0.074 A Ref. B -5.8 -12.1, 0.6 0.074 tension 0.001" in flat(table)


def test_counts_of_a_large_design_follow_freq():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: rng.integers(1, top, 20_000) for name, top in {"g": 61, "k": 9, "f": 4}.items()})
    frame = lk.glm("k ~ factor(g)", data, "poisson", freq="f").table(interval=None, counts=True).to_frame()
    assert_allclose(frame[["n", "events"]], data.assign(k=data.k * data.f).groupby("g")[["f", "k"]].sum())


def test_multinomial_table_goes_by_outcome():
    data = lk.datasets.load("housing")
    table = lk.multinom("Sat ~ Cont", data, freq="Freq").table(True, counts=True)
    cells, frame = data.pivot_table("Freq", "Sat", "Cont", "sum").to_numpy(), table.to_frame()
    odds = cells[1:] / cells[0]
    assert_allclose(frame["events"], cells[1:].ravel())
    assert_allclose(frame["estimate"].dropna(), odds[:, 1] / odds[:, 0])
    assert "High vs Low" in str(table)


@pytest.mark.parametrize(
    ("formula", "family", "link", "plain", "ratio"),
    [
        ("hit ~ g", "quasibinomial", "logit", "log(OR)", "OR"),
        ("hit ~ g", "binomial", "log", "log(RR)", "RR"),
        ("hit ~ g", "binomial", "cloglog", "log(HR)", "HR"),
        ("k ~ g", "negbin", "log", "log(IRR)", "IRR"),
        ("y ~ g", "gamma", "log", "Beta", "Ratio"),
        ("log(y) ~ g", "gaussian", "identity", "Beta", "GMR"),
        ("hit ~ g", "binomial", "probit", "Beta", None),
        ("y ~ g", "gaussian", "identity", "Beta", None),
    ],
)
def test_heading_follows_the_link(frame, flat, formula, family, link, plain, ratio):
    fit = lk.glm(formula, frame, family, link=link)
    assert f"Variable {plain} 95% CI" in flat(fit.table())
    if ratio:
        assert f"Variable {ratio} 95% CI" in flat(fit.table(True))
    else:
        with pytest.raises(lk.LinkfitError, match=link):
            fit.table(True)


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda d: lk.lm("y ~ x * g", d), "x where g is a; g where x is 0"),
        (lambda d: lk.lm("y ~ x * C(g, contr.sum)", d), "x on average over the levels of g"),
        (lambda d: lk.lm("y ~ I(x - 3) * g", d), "g where x is 3."),
        (lambda d: lk.lm("y ~ log(x) * g", d.assign(x=d.x + 5)), "g where x is 1 (outside the data)"),
        (lambda d: lk.lm("y ~ x * factor(hit)", d), "x \N{MULTIPLICATION SIGN} hit = 1"),
        (lambda d: lk.glm("hit ~ x", d, "binomial", link="probit"), "in the probit of the probability of hit = 1"),
        (lambda d: lk.lm("y ~ x", d).robust(cluster=np.arange(60) % 12), "Satterthwaite's degrees of freedom"),
        (lambda d: lk.lm("y ~ x", d).robust("HC1", cluster=np.arange(60) % 12), "from t with 11 degrees of freedom"),
        (lambda d: lk.lm("y ~ 0 + g", d), "not a comparison"),
        (lambda d: lk.lm("y ~ 1", d), "(Intercept)"),
        (lambda d: lk.lm("y ~ poly(x, 2, raw = TRUE)", d), "one curve"),
        (lambda d: lk.lm("y ~ x + z", d).step(), "stepwise by AIC"),
        (lambda d: lk.glm("hit ~ x", d, "poisson").robust(), "RR = risk ratio"),
        (lambda d: lk.glm("hit ~ x", d, "binomial", firth=True), "Penalized profile-likelihood"),
        (lambda d: lk.ridge("y ~ x + z", d), "no valid intervals"),
        (lambda d: lk.rsm("y ~ SO(x, z)", d, coding={"x": (1, 5), "z": (-2, 2)}), "coded units"),
        (lambda d: lk.loglin("~ g + hit", d), "60 counted"),
    ],
)
def test_footnotes_say_how_to_read_each_kind_of_fit(frame, flat, make, says):
    fit = make(frame)
    assert says in flat(fit.table(counts=True))
    assert says in flat(lk.compare(fit, fit))
    assert " = " in fit.equation()
    assert "nan" not in fit.explain().lower()


def test_separated_and_aliased_estimates(frame, flat):
    with pytest.warns(lk.LinkfitWarning):
        fit = lk.glm("hit ~ g + x + I(2 * x)", frame.assign(hit=frame.hit * (frame.g != "c")), "binomial")
    for part in ("c 0 0, 0.", "I(2 * x) aliased", "likelihood-ratio p-values", "Separation"):
        assert part in flat(fit.table(True))
    assert "- Inf * [g = c]" in fit.equation()
    assert "is negative, but separation" in flat(fit.explain())


def test_counts_under_sampling_weights_are_of_rows(births):
    fit = lk.glm("low ~ factor(race)", births.assign(w=births.lwt / 77), "binomial", weights="w")
    table = fit.table(counts=True)
    assert_allclose(table.to_frame()[["n", "events"]], births.groupby("race").low.agg(["size", "sum"]))
    assert "without their weights" in table.notes[0]


def test_an_estimate_without_a_robust_error_is_named(frame, flat):
    with pytest.warns(lk.DataWarning):
        fit = lk.lm("y ~ g", frame.assign(g=[*frame.g[:-1], "lone"])).robust()
    assert all("No robust standard error (NaN) for g[lone]" in flat(each) for each in (fit.table(), fit.explain()))


def test_labels(births, flat):
    fit = lk.glm("low ~ age + factor(race)", births, "binomial")
    assert "Race White Ref. Black" in flat(fit.table(labels={"race": "Race", "race[1]": "White", "race[2]": "Black"}))
    with pytest.raises(lk.LinkfitError, match="Did you mean 'age'"):
        fit.table(labels={"aeg": "Age"})


@pytest.mark.parametrize("bad", [{"digits": 0}, {"interval": "exact"}, {"level": 95}, {"test": "f"}, {"labels": ["x"]}])
def test_bad_options_are_refused(frame, bad):
    with pytest.raises(lk.LinkfitError):
        lk.lm("y ~ x", frame).table(**bad)


def test_comparison_matches_rows_and_has_the_aic_of_r(flat):
    data = lk.datasets.load("warpbreaks")
    fits = [lk.glm(f"breaks ~ {right}", data, "poisson") for right in ("wool + tension", "tension * wool")]
    text = flat(lk.compare(*fits, names=["Additive", "Crossed"]))
    assert "wool A Ref. Ref. B" in text
    assert "AIC 493.06 468.97" in text


@pytest.mark.parametrize(
    "other",
    [
        lambda d: lk.lm("k ~ x", d[1:]),
        lambda d: lk.lm("log(k + 1) ~ x", d),
        lambda d: lk.glm("k ~ x", d, "poisson"),
    ],
)
def test_comparison_withholds_likelihoods_that_do_not_compare(frame, other):
    table = lk.compare(lk.lm("k ~ x", frame), other(frame))
    assert not any(line.startswith("AIC") for line in str(table).splitlines())
    assert "left out" in table.notes[-1]


def test_a_fit_without_its_rows_presents_the_same(frame, tmp_path):
    fit = lk.glm("k ~ g * log(x) + poly(z, 2)", frame, "poisson")
    fit.save(tmp_path / "fit.json")
    loaded = lk.load(tmp_path / "fit.json")
    assert str(loaded.table(True, "wald")) == str(fit.table(True, "wald"))
    assert loaded.equation() == fit.equation()
    # Only the averages need the rows.
    words, expected = loaded.explain(), fit.explain(interval="wald")
    assert (words.sentences, words.notes) == (expected.sentences, expected.notes)
