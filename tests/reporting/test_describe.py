"""R's values are from tests/reference/paper_tables.R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.reporting.descriptive import differences

QUARTILES = ["median", "q1", "q3"]


def numbers(*arguments, **options):
    return lk.describe(*arguments, **options).to_frame()


def test_quartiles_are_rs_type_2(births):
    assert_allclose(numbers(births, "low", include="lwt")[QUARTILES], [[123.5, 113, 147], [120, 103, 130]])
    assert_allclose(numbers(births, "race", include="bwt")["q1"], [2575.5, 2367, 2301])


def test_each_kind_of_column_has_its_rows(births, flat):
    data = births[["low", "lwt", "race", "smoke"]].assign(
        flag=births.smoke == 1, word=np.where(births.smoke, "Yes", "No"), never=0
    )
    table = lk.describe(data, "low", overall=True, labels={"race[1]": "White", "low[1]": "Low", "lwt": "Weight"})
    smokers = "74 (39%) 44 (34%) 30 (51%)"
    for part in (
        "Overall (N = 189) 0 (N = 130) Low (N = 59)",
        "Weight 121 (110, 140) 124 (113, 147) 120 (103, 130) race White 96 (51%) 73 (56%) 23 (39%)",
        f"smoke {smokers} flag {smokers} word {smokers} never 0 (0%)",
        "Median (Q1, Q3); n (%).",
    ):
        assert part in flat(table)
    assert "smoke 0 115 (61%) 1 74 (39%)" in flat(lk.describe(data, categorical="smoke"))
    assert "race 1.0 (1.0, 3.0)" in flat(lk.describe(data, continuous="race", digits=1))


def test_missing_values_and_groups_are_counted(flat):
    data = pd.DataFrame({"by": [1, 1, 1, 2, np.nan], "g": ["a", "unknown", None, None, "c"], "x": [0, 1, 1, np.nan, 1]})
    table = flat(lk.describe(data, "by", test=True, smd=True))
    assert "g a 1 (50%) NA unknown 1 (50%) NA (Missing) 1 1 x 2 (67%) NA Unknown 0 1" in table
    assert "Left out for missing by: 1 row." in table
    assert "Unknown" not in str(lk.describe(data, missing=False))


def test_only_none_and_all_round_to_0_and_100_percent(flat):
    assert "a 1 (<0.1%) b 5,000 (>99%)" in flat(lk.describe({"g": ["a", "b"], "f": [1, 5000]}, freq="f"))


@pytest.mark.parametrize(
    ("name", "by", "statistic", "p_value"),
    [
        ("lwt", "low", "median", 0.0127822422209),
        ("lwt", "race", "median", 0.0009300882541),
        ("lwt", "low", "mean", 0.0130803341792),
        ("lwt", "race", "mean", 0.0015804063723),
        ("race", "low", "median", 0.0818876981248),
        ("ht", "low", "median", 0.0516118715676),
        ("ftv", "low", "median", 0.2866289319138),
        ("ptl", "race", "median", 0.9168589043207),
    ],
)
def test_p_values_are_rs(births, name, by, statistic, p_value):
    assert_allclose(numbers(births, by, include=name, statistic=statistic, test=True)["p_value"], p_value, rtol=1e-8)


def test_few_untied_rows_have_the_exact_rank_test():
    data = {"x": [1, 3, 4, 8, 9, 2, 6, 10, 11, 12, 15], "g": [0] * 5 + [1] * 6}
    assert_allclose(numbers(data, "g", test=True)["p_value"], 0.1255411255411)


def test_too_many_tables_are_sampled_and_said_to_be(births, flat, monkeypatch):
    monkeypatch.setattr(differences, "_MOST_TABLES", 10)
    table = lk.describe(births, "race", include="ftv", test=True)
    assert_allclose(table.to_frame()["p_value"], 0.4195049924344, atol=0.006)
    assert "simulated tables" in flat(table)


def test_standardized_differences_follow_their_formulas(births):
    found = numbers(births, "low", include=["lwt", "smoke", "race"], smd=True).groupby("variable")["smd"].first()
    lwt, p = births.groupby("low").lwt, births.groupby("low").smoke.mean()
    assert_allclose(found["lwt"], np.ptp(lwt.mean()) / np.sqrt(lwt.var().mean()))
    assert_allclose(found["smoke"], np.ptp(p) / np.sqrt((p * (1 - p)).mean()))
    dummies = pd.get_dummies(births.race, dtype=float)[[1, 2]]
    one, other = dummies[births.low == 0], dummies[births.low == 1]
    step, covariance = one.mean() - other.mean(), (one.cov(ddof=0) + other.cov(ddof=0)) / 2
    assert_allclose(found["race"], np.sqrt(step @ np.linalg.solve(covariance, step)))


@pytest.mark.parametrize("statistic", ["median", "mean"])
def test_freq_is_repeated_rows_and_the_scale_of_weights_changes_only_counts(frame, statistic):
    options = {"by": "hit", "statistic": statistic, "overall": True, "smd": True}
    repeated = frame.loc[frame.index.repeat(frame.n)].drop(columns="n")
    assert str(lk.describe(frame, freq="n", test=True, **options)) == str(lk.describe(repeated, test=True, **options))
    plain, weighted = numbers(frame, **options), numbers(frame, weights=np.full(60, 0.1), **options)
    pd.testing.assert_frame_equal(weighted, plain.assign(n=plain.n / 10))


def test_weighted_means_and_subsets(frame):
    found = numbers(frame, include="x", statistic="mean", weights="y", subset="z > 0")
    kept = frame[frame.z > 0]
    assert_allclose(found[["n", "mean"]], [[kept.y.sum(), np.average(kept.x, weights=kept.y)]])


def test_dates_identifiers_and_spoiled_numbers(flat):
    days = pd.date_range("2020-01-01", periods=21)
    data = pd.DataFrame({"patient_id": range(21), "name": [f"p{k}" for k in range(21)], "day": days})
    data = data.assign(text=days.strftime("%Y-%m-%d"), stay=days - days[0], x=[*range(20), np.inf])
    table, quartiles = flat(lk.describe(data)), "2020-01-11 (2020-01-06, 2020-01-16)"
    assert f"day {quartiles} text {quartiles} stay (days) 10.0 (5.0, 15.0) x 10.0 (5.0, 15.0)" in table
    assert "Left out, as identifiers or free text: patient_id, name." in table
    assert "p2 1 (4.8%) p3" in flat(lk.describe(data, include="name"))
    with pytest.warns(lk.DataWarning, match="stored as text: dose"):
        lk.describe(data.assign(dose=[*map(str, range(20)), "?"]))


def test_levels_and_groups_are_in_natural_order_unless_declared():
    bands = ["0-39", "40-79", "120+"]
    found = numbers({"g": bands, "by": bands}, "by")
    assert list(found["level"].unique()) == list(found["group"].unique()) == bands
    declared = ["low", "high", "absent"]
    assert list(numbers({"g": pd.Categorical(["high", "low"], declared)})["level"]) == declared


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "lo"}, "Did you mean 'low'"),
        ({"by": ["low", "ui"]}, "one column"),
        ({"by": "bwt"}, "over 50 groups"),
        ({"by": "day"}, "holds dates"),
        ({"by": "low", "include": "low"}, "no column to describe"),
        ({"by": "low", "subset": "low == 1", "smd": True}, "only one value"),
        ({"test": True}, "by="),
        ({"by": "low", "test": True, "weights": "lwt"}, "sampling weights"),
        ({"labels": {"race[4]": "?"}}, "no 'race"),
        ({"statistic": "mode"}, "statistic"),
        ({"digits": -1}, "digits"),
        ({"continuous": "text"}, "no median"),
        ({"continuous": "ui", "categorical": "ui"}, "both"),
        ({"freq": "lwt / 7"}, "counts rows"),
    ],
)
def test_refusals_name_their_cause(births, options, message):
    with pytest.raises(lk.LinkfitError, match=message):
        lk.describe(births.assign(day=pd.Timestamp("2020-01-01"), text="a"), **options)
