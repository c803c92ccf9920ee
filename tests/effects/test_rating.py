"""The relativities of a rating table multiply to the prediction."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import linkfit as lk
from linkfit.data.columns import label


@pytest.fixture(scope="module")
def d():
    random = np.random.default_rng(1)
    rows = 3000
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 80, rows),
            "power": random.integers(4, 12, rows),
            "value": np.exp(random.normal(2, 1.2, rows)),
            "area": random.choice(list("ABC"), rows, p=[0.2, 0.5, 0.3]),
            "band": random.choice(["0-39", "40-79", "120+"], rows),
            "diesel": random.integers(2, size=rows),
            "years": np.where(random.random(rows) < 0.1, np.nan, random.integers(5, size=rows)),
            "t": random.uniform(0.1, 1, rows),
        }
    )
    return frame.assign(n=random.poisson(frame.t * np.exp(0.5 - frame.age / 60 + 0.3 * (frame.area == "B"))))


def priced(table, rows):
    """Look every row up in every table, as a rating engine would."""
    price = np.full(len(rows), table.loc["(Base)", "relativity"].iloc[0])
    for variable in table.index.unique("variable")[1:]:
        relativities = {label(level): value for level, value in table.loc[variable, "relativity"].items()}
        keys = zip(*(rows[name].map(label).replace("nan", "NA") for name in variable.split(":")), strict=True)
        price *= [relativities[":".join(key)] for key in keys]
    return price


@pytest.mark.parametrize(
    "right",
    [
        "1",
        "area + band + diesel",
        "0 + area + factor(power)",
        "ns(age, 4) + power + I(power^2) + C(band, sum)",
        "area * band * diesel",
        "area:bs(age, 4) + I(age * power / 100) + log(power):band",
        'ifelse(is.na(years), 9, years) + I(age * (area == "A"))',
        "area + age + I(2 * age)",
    ],
)
@pytest.mark.parametrize("base", [None, "largest"])
@pytest.mark.filterwarnings("ignore::linkfit.AliasWarning")
def test_the_product_is_the_prediction(d, right, base, storage):
    with storage(block_rows=1024) if base else np.errstate():
        fit = lk.glm(f"n ~ {right} + offset(log(t))", d, "poisson")
    table = fit.rating_table(base=base)
    assert_allclose(priced(table, d) * d.t, fit.fitted, rtol=1e-10)
    assert_allclose(table.exposure.groupby(level="variable").sum(), d.t.sum())


def test_limits_are_those_of_the_fit_with_that_reference(d):
    fit = lk.glm("n ~ area * diesel + offset(log(t))", d, "quasipoisson").robust(cluster="age")
    table = fit.rating_table(base={"area": "C"}, level=0.9)
    tidy = fit.update(data=d.assign(area=pd.Categorical(d.area, list("CAB")))).tidy(
        exponentiate=True, interval="wald", level=0.9
    )
    pairs = {("(Base)", ""): "(Intercept)", ("area", "A"): "area[A]", ("diesel", 1): "diesel"}
    for cell, name in {**pairs, ("area:diesel", "B:1"): "area[B]:diesel"}.items():
        assert_allclose(table.loc[cell].iloc[:3], tidy.loc[name, ["estimate", "lower", "upper"]], rtol=1e-6)
    assert list(table.loc[("area", "C")])[:3] == [1, 1, 1]


def test_exposure_is_the_same_as_an_offset_or_as_weights(d):
    counts = lk.glm("n ~ area + age + offset(log(t))", d, "poisson").rating_table(base="largest")
    rates = lk.glm("I(n / t) ~ area + age", d, "quasipoisson", weights="t").rating_table(base="largest")
    assert_allclose(rates[["relativity", "exposure"]], counts[["relativity", "exposure"]], rtol=1e-7)
    assert_allclose(counts.exposure["area"], d.groupby("area").t.sum())
    assert counts.relativity["area"]["B"] == 1


def test_grids_cover_the_data_and_can_be_given(d):
    fit = lk.glm("n ~ log(value) + band", d, "poisson")
    grid = fit.rating_table().relativity["value"]
    points = grid.index.astype(float)
    assert 0 < points.min() <= d.value.min() < d.value.max() <= points.max()
    assert np.histogram(d.value, points)[0].max() < 0.1 * len(d)
    table = fit.rating_table(at={"value": [1, 10, 100]}, base={"value": 10})
    assert_allclose(table.relativity["value"], np.array([0.1, 1, 10]) ** fit.coef["log(value)"])
    assert list(table.relativity["band"].index) == ["0-39", "40-79", "120+"]


@pytest.mark.parametrize("level", ["A", "C"])
def test_a_level_without_claims_has_the_rate_zero_and_a_note(d, level):
    with pytest.warns(lk.SeparationWarning):
        fit = lk.glm("n ~ area + band", d.assign(n=d.n * (d.area != level)), "poisson")
    table = fit.rating_table()
    assert_allclose(priced(table, d), fit.fitted)
    assert "had no events" in table.attrs["notes"][-1]


def test_a_saved_fit_whose_reference_had_no_claims_asks_for_another_base(d, tmp_path):
    with pytest.warns(lk.SeparationWarning):
        fit = lk.glm("n ~ area", d.assign(n=d.n * (d.area != "A")), "poisson")
    fit.save(tmp_path / "fit.json")
    loaded = lk.load(tmp_path / "fit.json")
    assert "Give base=" in loaded.rating_table().attrs["notes"][-1]
    assert_allclose(priced(loaded.rating_table(base={"area": "B"}), d), fit.fitted)


def test_a_saved_fit_prices_a_missing_number(d, tmp_path):
    fit = lk.glm("n ~ is.na(years) + ifelse(is.na(years), 2, years)", d, "poisson")
    fit.save(tmp_path / "fit.json")
    table = lk.load(tmp_path / "fit.json").rating_table(at={"years": range(5)})
    assert_frame_equal(table, fit.rating_table().drop(columns="exposure"))


def test_notes_give_what_the_names_of_bands_leave_out(d):
    fit = lk.glm("n ~ cut(value, quantile(value, 0:2 / 2)) + cut(age, c(0, 40, 99))", d, "poisson")
    notes = " ".join(fit.rating_table().attrs["notes"])
    assert f"{d.value.min():.15g}, {d.value.median():.15g}, " in notes
    assert "value below or above the bands" in notes
    assert "of age" not in notes


def test_levels_of_dates_are_dates(d):
    d = d.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(10 * d.diesel, "D"))
    assert_allclose(
        lk.glm("n ~ factor(day)", d, "poisson").rating_table().exposure["day"]["2024-01-11"], d.diesel.sum()
    )
    assert "(2024-01-06,2024-01-11]" in lk.glm("n ~ cut(day, 2)", d, "poisson").rating_table().exposure["day"]


def test_streamed_saved_and_shrunken_fits(d, tmp_path):
    fit = lk.glm("n ~ area * diesel + ns(age, 3) + offset(log(t))", d, "poisson")
    d.to_parquet(tmp_path / "d.parquet", row_group_size=500)
    with lk.options(memory="10KB"):
        assert_frame_equal(fit.update(data=tmp_path / "d.parquet").rating_table(), fit.rating_table())
    fit.save(tmp_path / "fit.json")
    loaded = lk.load(tmp_path / "fit.json").rating_table(at={"age": range(18, 80)})
    assert_frame_equal(loaded, fit.rating_table().drop(columns="exposure"))
    lasso = lk.lasso("n ~ area + age + power + offset(log(t))", d, "poisson", lambdas=0.03, folds=None)
    table = lasso.rating_table()
    assert list(table.index.unique("variable")) == ["(Base)", *lasso.selected] == ["(Base)", "area", "age"]
    assert_allclose(priced(table, d) * d.t, lasso.fitted)


def test_the_workbook_has_a_sheet_for_each_table_and_text_stays_text(d, tmp_path):
    long = "a/b" + "x" * 40
    d = d.assign(**{long: d.area.map({"A": "=1+1", "B": "{=A1}", "C": "http://a.b"}), f"{long}2": d.band})
    fit = lk.glm(f"n ~ `{long}` * diesel + `{long}2` + offset(log(t))", d, "poisson")
    table = fit.rating_table(path=tmp_path / "rates.xlsx")
    base, first, _, _, crossed = openpyxl.load_workbook(tmp_path / "rates.xlsx").worksheets
    assert base["A2"].value == pytest.approx(np.exp(fit.coef.iloc[0]))
    assert [(cell.value, cell.data_type) for cell in first["A"][1:]] == [(each, "s") for each in table.loc[long].index]
    rows = list(crossed.values)
    assert rows[0][1:] == (0, 1)
    assert_allclose(np.ravel([row[1:] for row in rows[1:]]), table.relativity[f"{long}:diesel"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"base": {"area": "Z"}}, "not in the table"),
        ({"base": {"aera": "A"}}, "Did you mean"),
        ({"base": "first"}, "base= is"),
        ({"at": {"area": ["A"]}}, "is none"),
        ({"at": {"age": [0, 1]}}, "undefined"),
        ({"path": "rates.csv"}, "xlsx"),
    ],
)
def test_refusals_name_the_cause(d, options, message):
    with pytest.raises(lk.LinkfitError, match=message):
        lk.glm("n ~ area + log(age)", d, "poisson").rating_table(**options)


def test_only_a_log_link_multiplies(d):
    with pytest.raises(lk.LinkfitError, match="link='log'"):
        lk.lm("n ~ area", d).rating_table()


@pytest.mark.parametrize("argument", ["at", "base"])
def test_an_array_in_place_of_a_dict_is_refused(frame, argument):
    with pytest.raises(lk.LinkfitError, match=f"{argument}="):
        lk.glm("k ~ x", frame, "poisson").rating_table(**{argument: np.arange(3)})
