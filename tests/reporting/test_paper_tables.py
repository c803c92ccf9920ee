"""Crude estimates, counts, curves and the order of levels. R's values are from tests/reference/paper_tables.R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk

NUMBERS = ["estimate", "lower", "upper", "p_value"]
CRUDE = [f"crude_{name}" for name in NUMBERS]


def rows(table, variable):
    frame = table.to_frame()
    return frame[(frame["variable"] == variable) & ~frame["reference"]]


def test_crude_estimates_are_rs(births):
    table = lk.glm("low ~ lwt + smoke", births, "binomial").table(True, "wald", crude=True)
    assert_allclose(rows(table, "smoke")[CRUDE[:3]], [[2.021943574, 1.080659603, 3.783111540]], rtol=1e-6)
    table = lk.glm("Days ~ Eth + Age", lk.datasets.load("quine"), "negbin").table(interval=None, crude=True)
    assert_allclose(rows(table, "Eth")[["crude_estimate", "crude_p_value"]], [[-0.5555594897, 0.000502707764]], 1e-5)


@pytest.mark.parametrize(
    "fit",
    [
        lambda right, d: lk.lm(f"y ~ {right}", d, weights="n"),
        lambda right, d: lk.lm(f"y ~ {right}", d, freq="n").robust(),
        lambda right, d: lk.glm(f"hit ~ {right}", d, "binomial").robust(cluster=d.index // 5),
        # A survey's errors count the incomplete rows as sampled.
        lambda right, d: lk.glm(f"hit ~ {right}", d.dropna(), "binomial", weights="y"),
        lambda right, d: lk.glm(f"hit ~ {right}", d, "binomial", firth=True),
        lambda right, d: lk.glm(f"k ~ {right} + offset(log(n))", d, "negbin"),
        lambda right, d: lk.glm(f"k ~ {right}", d, "quasipoisson"),
        lambda right, d: lk.glm(f"I(k * hit) ~ {right}", d, "poisson", hurdle=f"~ {right}"),
        lambda right, d: lk.multinom(f"factor(n) ~ {right}", d),
        lambda right, d: lk.ordinal(f"n ~ {right}", d),
    ],
)
def test_a_crude_estimate_is_that_of_the_variable_alone_on_the_same_rows(frame, fit):
    data = frame.assign(z=frame.z.mask(frame.index % 12 == 0))
    adjusted = fit("x + z + g", data)
    table = adjusted.table(test="wald", crude=True)
    pd.testing.assert_frame_equal(table.to_frame().drop(columns=CRUDE), adjusted.table(test="wald").to_frame())
    for name in "xg":
        alone = fit(name, data.dropna())
        assert_allclose(rows(table, name)[CRUDE], rows(alone.table(test="wald"), name)[NUMBERS], rtol=1e-4, atol=1e-7)


def test_terms_of_one_variable_and_interactions_keep_their_meaning(frame, flat):
    table = lk.lm("y ~ x + I(x^2) + z * g", frame).table(crude=True)
    for name, right in ("x", "x + I(x^2)"), ("I(x^2)", "x + I(x^2)"), ("z", "z"), ("g", "g"), ("z × g", "z * g"):
        assert_allclose(rows(table, name)[CRUDE], rows(lk.lm(f"y ~ {right}", frame).table(), name)[NUMBERS])
    assert "share a crude model: x + I(x^2)" in flat(table)
    assert "only their adjusted ones are conditional" in flat(table)


def test_pooled_tables_have_crude_estimates_and_curves(frame):
    def pooled(right):
        return lk.pool([lk.lm(f"y ~ {right}", frame.assign(z=frame.z + k * frame.n / 9)) for k in range(3)])

    both = pooled("z + ns(x, 3)")
    table = both.table(crude=True)
    assert_allclose(rows(table, "z")[CRUDE], rows(pooled("z").table(), "z")[NUMBERS])
    assert_allclose(rows(table, "ns(x, 3)")["p_value"], both.wald_test("ns(x, 3)").p_value)
    assert_allclose(rows(table, "ns(x, 3)")["crude_p_value"], pooled("ns(x, 3)").wald_test("ns(x, 3)").p_value)


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda d: lk.ridge("y ~ x + z", d), "shrunk"),
        (lambda d: lk.lm("y ~ 0 + g + x", d), "intercept"),
        (lambda d: lk.lm("y ~ x:z + x:g", d), "lacks a term"),
        (lambda d: lk.rsm("y ~ FO(x, z)", d, coding={"x": (1, 5)}), "surface"),
        (lambda d: lk.loglin("Freq ~ Hair + Eye", lk.datasets.load("HairEyeColor")), "no response"),
    ],
)
def test_crude_estimates_that_would_mislead_are_refused(frame, fit, message):
    with pytest.raises(lk.LinkfitError, match=message):
        fit(frame).table(crude=True)


def test_an_indicator_counts_its_exposed_rows(births, storage):
    smokers = births[births.smoke == 1]
    with storage():
        table = lk.glm("low ~ lwt + smoke * factor(race)", births, "binomial").table(interval=None, counts=True)
    assert_allclose(rows(table, "lwt")[["n", "events"]], [[189, 59]])
    assert_allclose(rows(table, "smoke")[["n", "events"]], [[len(smokers), smokers.low.sum()]])
    assert_allclose(rows(table, "smoke × race")[["n", "events"]], smokers.groupby("race").low.agg(["size", "sum"])[1:])


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("k ~ g + offset(log(y))", {}),
        ("k ~ g + offset(logged)", {"family": "negbin"}),
        ("k ~ g + offset(log(y))", {"hurdle": "~ 1"}),
        ("k / y ~ g", {"weights": "y", "family": "quasipoisson"}),
    ],
)
def test_a_rate_has_its_exposure(frame, formula, options):
    fit = lk.glm(formula, frame.assign(logged=np.log(frame.y)), **{"family": "poisson", "freq": "n"} | options)
    found = fit.table(interval=None, counts=True).to_frame().query("variable == 'g'")
    assert_allclose(found[["events", "exposure"]], frame[["k", "y"]].mul(frame.n, axis=0).groupby(frame.g).sum())


def test_other_offsets_and_weights_are_no_exposure(frame):
    for fit in lk.glm("k ~ g", frame, "poisson", weights="n"), lk.glm("hit ~ g + offset(z)", frame, "binomial"):
        assert "exposure" not in fit.table(interval=None, counts=True).to_frame()


def test_a_risk_difference_is_in_percentage_points(births, flat):
    fit = lk.glm("low ~ smoke", births, "binomial", link="identity")
    risks, sizes = np.array([29 / 115, 30 / 74]), np.array([115, 74])
    difference, half = np.ptp(risks), 1.959964 * np.sqrt((risks * (1 - risks) / sizes).sum())
    table = fit.table(interval="wald")
    assert_allclose(table.to_frame()[NUMBERS[:3]], 100 * (difference + np.array([[0, -half, half]])), rtol=1e-5)
    assert "Risk difference (pp)" in flat(table)
    assert "smoke 15.3 1.6, 29.0" in flat(table)
    assert "+15.3 percentage points in the probability of low = 1 (95% CI 1.6 to 29.0)" in flat(
        fit.explain(interval="wald")
    )


def test_a_spline_is_one_row_with_rs_joint_test(births):
    fit = lk.glm("low ~ ns(age, 3) + smoke", births, "binomial")
    for test, p_value in ("wald", 0.18240940203), ("lrt", 0.05756879538):
        found = rows(fit.table(test=test, labels={"age": "Age"}), "Age")
        assert_allclose(found[NUMBERS], [[np.nan, np.nan, np.nan, p_value]], rtol=1e-5)
    assert len(fit.tidy()) == 5
    crossed = lk.lm("bwt ~ ns(age, 3) * smoke", births)
    for table in crossed.table(), lk.compare(crossed):
        assert len(table.to_frame()) == 3
        assert_allclose(table.to_frame()["p_value"][2], 0.3140465395)


@pytest.mark.parametrize(
    ("term", "count"), [("bs(x, 4)", 1), ("rcs(x, 3)", 1), ("poly(x, 2)", 1), ("poly(x, 2, raw = TRUE)", 2)]
)
def test_only_raw_powers_keep_their_rows(frame, term, count):
    assert len(lk.lm(f"y ~ {term}", frame).table().to_frame()) == count


@pytest.mark.parametrize("reference", ["5-9", "10-19"])
def test_bands_are_in_natural_order_with_the_reference_marked(frame, reference):
    bands = ["5-9", "10-19", "120+"]
    data = frame.assign(g=frame.g.map(dict(zip("abc", bands, strict=True))))
    fit = lk.glm(f"k ~ relevel(g, '{reference}')", data, "poisson")
    means = data.groupby("g").k.mean()[bands]
    for table in fit.table(True, counts=True), lk.compare(fit, exponentiate=True):
        found = table.to_frame()
        assert list(found["level"]) == bands
        assert list(found["level"][found["reference"]]) == [reference]
        assert_allclose(found["estimate"].fillna(1), means / means[reference])
    others = [band for band in bands if band != reference]
    explained = fit.explain()
    for sentences in explained.sentences, explained.averages:
        assert all(f"= {band} rather" in text for band, text in zip(others, sentences, strict=True))
    plain = lk.lm("y ~ g * x", data)
    assert list(rows(plain.table(), "g × x")["level"]) == ["5-9 × x", "120+ × x"]
    assert list(plain.effect_table(plain.means("g")).to_frame().index) == bands
