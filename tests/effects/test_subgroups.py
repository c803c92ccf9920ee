import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.errors import collecting

R = json.loads((Path(__file__).parents[1] / "reference" / "figures.json").read_text())
NUMBERS = ["estimate", "std_error", "lower", "upper", "p_value"]


@pytest.fixture(scope="module")
def births():
    return lk.datasets.load("birthwt")


@pytest.mark.parametrize(
    "right",
    ["smoke", "smoke + factor(race)", "smoke * factor(race)", "factor(race) / smoke", "factor(smoke) + race"],
)
def test_the_effects_are_rs_whatever_the_model_already_has(births, right):
    table = lk.glm(f"low ~ age + {right}", births, "binomial").subgroups("smoke", "race").loc["race"]
    assert_allclose(table.estimate, R["within"], rtol=1e-6)
    assert_allclose(table.std_error, R["within_error"], rtol=1e-6)
    assert_allclose(table.interaction_p, R["interaction_p"][0], rtol=1e-6)
    assert_allclose(table[["n", "events"]], births.groupby("race").low.agg(["size", "sum"]))


@pytest.mark.parametrize(
    "make",
    [
        lambda right, d: lk.glm(f"low ~ {right}", d, "binomial"),
        lambda right, d: lk.glm(f"low ~ {right}", d, "binomial", firth=True),
        lambda right, d: lk.glm(f"low ~ {right}", d, "poisson").robust("HC0"),
        lambda right, d: lk.lm(f"bwt ~ {right}", d).robust(cluster=np.arange(len(d)) % 30),
        lambda right, d: lk.lm(f"bwt ~ {right}", d, weights="age", subset="lwt > 90"),
        lambda right, d: lk.glm(f"ftv ~ {right} + offset(log(age))", d, "negbin"),
        lambda right, d: lk.ordinal(f"race ~ {right}", d),
    ],
)
def test_each_variable_is_crossed_by_itself_under_the_same_errors(births, make):
    fit = make("lwt + smoke", births)
    table = fit.subgroups("smoke", ["ui", "ht"])
    assert_allclose(table[NUMBERS][:1], fit.contrast("smoke"))
    for name in ("ui", "ht"):
        explicit = make(f"lwt + smoke * {name}", births)
        assert_allclose(table.loc[name][NUMBERS], explicit.contrast("smoke", by=name), rtol=1e-5)
        assert_allclose(table.loc[name].interaction_p, explicit.drop1().p_value.iloc[-1], rtol=1e-5)


@pytest.mark.parametrize("right", ["smoke", "smoke + age"])
@pytest.mark.parametrize("band", ["age > 25", "cut(age, c(0, 25, 99))"])
def test_bands_of_a_number_equal_a_column_of_them(births, right, band):
    fit = lk.glm(f"low ~ {right}", births.assign(old=births.age > 25), "binomial")
    assert_allclose(fit.subgroups("smoke", band), fit.subgroups("smoke", "old"), rtol=1e-6)


@pytest.mark.parametrize(
    ("right", "x", "by"),
    [("smoke * factor(race)", "smoke", "race"), ("factor(race) * smoke", "smoke", "race"), ("ui * lwt", "lwt", "ui")],
)
def test_one_interaction_needs_no_arguments(births, right, x, by):
    fit = lk.glm(f"low ~ {right}", births, "binomial")
    table = fit.subgroups()
    pd.testing.assert_frame_equal(table, fit.subgroups(x, by))
    assert not table.attrs["added"]
    assert_allclose(table.estimate.iloc[0], fit.update(f". ~ {right.replace('*', '+')}").coef[x])


def test_the_models_own_bands_are_used_beside_the_number_itself(births):
    fit = lk.glm("low ~ age + smoke * I(age > 25)", births, "binomial")
    table = fit.subgroups()
    slope, change = fit.coef["smoke"], fit.coef.iloc[-1]
    assert_allclose(table.estimate[1:], [slope, slope + change])
    assert_allclose(table.n[1:], births.groupby(births.age > 25).size())


def test_a_factor_has_each_comparison_in_each_subgroup(births):
    table = lk.lm("bwt ~ factor(race)", births).subgroups("race", "smoke")
    means = births.groupby(["smoke", "race"]).bwt.mean()
    assert table.loc[("smoke", "1", "3 vs 1"), "estimate"] == pytest.approx(means[1, 3] - means[1, 1])


def test_rows_without_a_subgroup_are_named_and_leave_the_others_alone(births):
    fit = lk.glm("low ~ smoke", births.assign(g=births.race.where(births.age > 18)), "binomial")
    with pytest.warns(lk.DataWarning, match=f"Only {(births.age > 18).sum()} of the 189 rows"):
        table = fit.subgroups("smoke", ["g", "ui"])
    assert table.n.groupby("variable").sum().to_dict() == {"(Overall)": 189, "g": (births.age > 18).sum(), "ui": 189}


def test_frequencies_count_as_rows(births):
    cells = births.groupby(["low", "smoke", "ui"]).size().reset_index(name="k")
    fits = lk.glm("low ~ smoke", cells, "binomial", freq="k"), lk.glm("low ~ smoke", births, "binomial")
    assert_allclose(*(fit.subgroups("smoke", "ui") for fit in fits), rtol=1e-6)


def test_a_subgroup_without_events_draws_a_warning(births):
    fit = lk.glm("low ~ smoke", births.assign(low=births.low * (1 - births.smoke * births.ui)), "binomial")
    with pytest.warns(lk.SeparationWarning, match="ui is 1"):
        assert fit.subgroups("smoke", "ui").estimate["ui", "1"] == -np.inf


@pytest.mark.parametrize("robust", [False, True])
def test_the_interaction_test_holds_its_level(robust):
    rng = np.random.default_rng(1)
    p_values = []
    for _ in range(120):
        x, g = rng.integers(2, size=300), rng.integers(3, size=300)
        # The subgroups differ in risk, which the model lacks, and not in the ratio.
        risk = 0.15 * 1.5**x * 1.4**g if robust else 1 / (1 + np.exp(1 - 0.7 * x - 0.5 * g))
        fit = lk.glm("y ~ x", {"x": x, "g": g, "y": rng.binomial(1, risk)}, "poisson" if robust else "binomial")
        table = (fit.robust() if robust else fit).subgroups("x", "g")
        p_values.append(table.interaction_p.iloc[-1])
    assert table.attrs["test"] == ("Wald test" if robust else "likelihood-ratio test")
    assert 0.01 <= np.mean(np.less(p_values, 0.05)) <= 0.09
    assert np.mean(p_values) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "exactly one interaction"),
        (("smoke",), "Give the exposure and the subgroup"),
        (("ht", "race"), "no variable 'ht'"),
        (("smoke", "rase"), "Did you mean 'race'"),
        (("smoke", "age"), "by='age > 23'"),
        (("smoke", "lwt"), "many values"),
        (("smoke", "smoke"), "exposure or the response"),
        (("smoke", "low"), "exposure or the response"),
        (("smoke", "age > lwt"), "one column"),
        (("smoke", []), "list of them"),
    ],
)
def test_a_mistake_says_what_to_give(births, arguments, message):
    with pytest.raises(lk.LinkfitError, match=message):
        lk.glm("low ~ smoke + age", births, "binomial").subgroups(*arguments)


def test_counts_are_whole_and_no_note_is_repeated():
    herds = lk.datasets.load("cbpp").assign(late=lambda d: d.period.astype(int) > 2, big=lambda d: d["size"] > 12)
    table = lk.glm("cbind(incidence, size - incidence) ~ late + (1 | herd)", herds, "binomial").subgroups("late", "big")
    assert table["n"].dtype.kind == "i"
    assert len(set(table.attrs["notes"])) == len(table.attrs["notes"])


@pytest.mark.parametrize("right", ["smoke", "smoke + day"])
def test_subgroups_of_dates_are_named_by_them(births, right):
    dated = births.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(births.race, "D"))
    table = lk.lm(f"bwt ~ {right}", dated).subgroups("smoke", "day")
    assert table.loc["day"].index.tolist() == ["2024-01-02", "2024-01-03", "2024-01-04"]


def test_a_subgroup_that_has_only_unexposed_rows_is_named(frame):
    data = frame.assign(hit=frame.hit * (frame.g != "c"))
    with collecting() as warnings:
        table = lk.lm("y ~ hit", data).subgroups("hit", by="g")
    assert table.estimate.isna().tolist() == [False, False, False, True]
    assert [str(each) for each in warnings if "effect of hit where g is c" in str(each)]
    assert not any("at=" in str(each) for each in warnings)
