"""Each group gets the fit of its rows alone."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.errors import collecting
from linkfit.resampling import batches, groups

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
COLUMNS = ["estimate", "std_error", "statistic", "p_value"]


def assert_like_single_fits(formula, data, family, by, **more):
    table = lk.by_group(formula, data, family, by=by, **more)
    assert table.index.get_level_values(0).unique().tolist() == sorted(data[by].unique())
    for key, rows in data.groupby(by):
        own = table.loc[key]
        try:
            with collecting() as doubts:
                fit = lk.glm(formula, rows, family, **more)
        except lk.LinkfitError as error:
            assert own["estimate"].isna().all()
            assert set(own["note"]) == {str(error)}  # noqa: PT017 (only some groups fail)
            continue
        assert own.index.tolist() == fit.coef.index.tolist()
        assert_allclose(own[COLUMNS], fit.tidy()[COLUMNS], rtol=2e-6, atol=1e-9)
        assert set(own["nobs"]) == {fit.nobs}
        assert all(str(doubt) in own["note"].iloc[0] for doubt in doubts)
    return table


@pytest.mark.parametrize("more", [{}, {"weights": "times"}, {"freq": "times", "subset": "x > -1.5"}])
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("amount ~ x + year + g", "gaussian"),
        ("hit ~ x + g", "binomial"),
        ("cbind(few, 9 - few) ~ x", "quasibinomial"),
        ("count ~ 0 + g + x + offset(log(times))", "poisson"),
        ("count ~ x", "negbin"),
        ("amount ~ x", "gamma"),
        ("amount ~ x", lk.Tweedie(1.5)),
        ("amount ~ scale(x) + poly(year, 2)", "gaussian"),
    ],
)
def test_groups_are_single_fits(data, formula, family, more):
    assert_like_single_fits(formula, data.assign(shop=np.arange(240) % 6), family, "shop", **more)


@settings(max_examples=12)
@given(st.integers(0, 10_000), st.sampled_from(["gaussian", "binomial", "poisson"]))
def test_tiny_groups_with_every_kind_of_trouble(seed, family):
    random = np.random.default_rng(seed)
    columns = {"shop": random.integers(0, 14, 90), "x": random.integers(0, 4, 90), "g": random.choice(list("abc"), 90)}
    rows = pd.DataFrame(columns).assign(y=random.choice([0, 1, np.nan], 90, p=[0.5, 0.45, 0.05]))
    assert_like_single_fits("y ~ x + g", rows, family, "shop")


def test_plain_groups_need_no_fit_of_their_own(data, monkeypatch, storage):
    monkeypatch.setattr(groups, "fit_model", None)
    with storage(block_rows=100):
        table = lk.by_group("count ~ x + g", data, "poisson", by="year %% 4")
    assert (table["note"] == "").all()


@pytest.mark.parametrize("formula", ["count ~ x + g + offset(log(times))", "count ~ 0 + x"])
def test_compiled_batches_agree(data, formula, monkeypatch):
    monkeypatch.setattr(batches, "_FEW_GROUPS", 0)
    assert_like_single_fits(formula, data.assign(shop=np.arange(240) % 6), "poisson", "shop", weights="times")


def test_a_group_that_the_subset_leaves_out_is_no_failure(data):
    with collecting() as doubts:
        table = lk.by_group("amount ~ x", data, by="g", subset="g != 'b'")
    assert table.index.unique("g").tolist() == ["a", "c"]
    assert not doubts
    with pytest.raises(lk.DataError, match="subset"):
        lk.by_group("amount ~ x", data, by="g", subset="x > 99")


def test_times_that_differ_by_nanoseconds_are_not_merged(data):
    timed = data.assign(at=pd.Timestamp("2024-01-01") + pd.to_timedelta(data["times"], "ns"))
    with pytest.raises(lk.DataError, match="too fine"):
        lk.by_group("amount ~ x", timed, by="at")
    with pytest.raises(lk.DataError, match="too fine"):
        lk.lm("amount ~ x", timed).cross_validate("at")


def test_a_bad_value_fails_only_its_own_group(data):
    spoiled = data.assign(count=[-1, *data["count"][1:]])
    with pytest.warns(lk.LinkfitWarning, match="1 of the 3 groups"):
        table = assert_like_single_fits("count ~ x", spoiled, "poisson", "g")
    assert table.loc[data["g"].iloc[0]].index.tolist() == ["(Intercept)", "x"]


def test_several_keys_missing_keys_and_the_dot(data):
    rows = data[["amount", "x", "g", "times"]].assign(g=[None, *data["g"][1:]])
    with pytest.warns(lk.DataWarning, match="no value in 1 of the rows"):
        table = lk.by_group("amount ~ .", rows, by=["g", "times"])
    assert table.index.names == ["g", "times", "term"]
    expected = lk.lm("amount ~ x", rows.query("g == 'b' and times == 2")).coef
    assert_allclose(table.loc[("b", 2), "estimate"], expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda k: pd.Timestamp("2020-01-01", tz="Europe/Oslo") + pd.to_timedelta(k, "D"),
        lambda k: k.astype("category"),
        lambda k: k.astype("Int64").mask(k == 1),
        lambda k: k > 1,
    ],
)
def test_keys_keep_their_type(data, make):
    keyed = data[["amount", "x"]].assign(term=make(data["times"]))
    found = lk.by_group("amount ~ .", keyed, by="term").xs("x", level="coefficient")["nobs"]
    assert found.to_dict() == keyed.groupby("term", observed=True).size().to_dict()


def test_another_reference_level_is_noted_even_if_some_group_fails(data):
    rows = data[(data["times"] > 1) | (data["g"] != "a")]
    rows = rows.assign(count=rows["count"].mask(rows["times"] == 3, -1))
    assert "another reference" in lk.by_group("count ~ g", rows, "poisson", by="times").loc[1, "note"].iloc[0]


def test_a_fault_of_all_groups_is_an_error(data):
    with pytest.raises(lk.FormulaError, match="no column 'absent'"):
        lk.by_group("amount ~ absent", data, by="g")
    with pytest.raises(lk.DataError, match=r"No group could be fitted.*between 0 and 1"):
        lk.by_group("count ~ x", data, "binomial", by="g")
