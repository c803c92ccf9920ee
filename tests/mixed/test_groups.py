"""Two different values are two groups, or an error says why they cannot be."""

import sqlite3

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import linkfit as lk
from linkfit.formula.groups import CrossedGroups

COUNT = 12
STEPS = np.arange(COUNT)
CODES = STEPS.repeat(6)
START = pd.Timestamp("2024-03-01 12:34:56")
DISTINCT = {
    "integers": 2**62 + STEPS,
    "unsigned": np.uint64(2**63) + STEPS.astype(np.uint64),
    "floats": 0.3 + STEPS * np.spacing(0.3),
    "microseconds": START + pd.to_timedelta(STEPS, "us"),
    "zoned": (START + pd.to_timedelta(STEPS, "us")).tz_localize("Europe/Oslo"),
    "durations": pd.Timedelta(days=20_000) + pd.to_timedelta(STEPS, "us"),
}
NANOSECONDS = START + pd.to_timedelta(STEPS, "ns")
INDISTINCT = {
    "nanoseconds": NANOSECONDS,
    "zoned": NANOSECONDS.tz_localize("Europe/Oslo"),
    "objects": NANOSECONDS.astype(object),
    "durations": pd.Timedelta(days=20_000) + pd.to_timedelta(STEPS, "ns"),
    "far times": np.datetime64("9000-01-01", "us") + STEPS,
    "integers as objects": pd.Index((2**53 + 1 - STEPS).tolist(), dtype=object),
    "categories": pd.Categorical(DISTINCT["floats"]),
    "bytes": pd.array([bytes([200 + step]) for step in range(COUNT)], pd.ArrowDtype(pa.binary())),
}


def rows(**groups):
    random = np.random.default_rng(0)
    x = random.normal(size=len(CODES))
    y = x + 2 * random.normal(size=COUNT)[CODES] + random.normal(size=len(CODES))
    hit = np.tile([0, 1], len(CODES) // 2)
    columns = {
        name: pd.Series(pd.Index(values).take(CODES), dtype=pd.Index(values).dtype) for name, values in groups.items()
    }
    return pd.DataFrame({"y": y, "x": x, "hit": hit, "code": CODES, **columns})


def assert_as_numbered(data, group, tmp_path):
    fit, expected = lk.lm(f"y ~ x + (1 | {group})", data), lk.lm("y ~ x + (1 | code)", data)
    fit.save(tmp_path / "fit.json")
    for each in (fit, lk.load(tmp_path / "fit.json")):
        np.testing.assert_allclose(each.predict(data[::-5]), expected.fitted[::-5], atol=1e-6)
    strata = group.replace(":", ", ")
    matched, expected = (lk.glm(f"hit ~ x + strata({each})", data, "binomial") for each in (strata, "code"))
    np.testing.assert_allclose(matched.coef, expected.coef)
    return fit


def assert_last_group_is_new(data, group):
    fit, new = lk.lm(f"y ~ x + (1 | {group})", data[data.code < COUNT - 1]), data[data.code == COUNT - 1]
    np.testing.assert_allclose(fit.predict(new), fit.predict(new, random=False))


@pytest.mark.parametrize("group", ["g", "factor(g)"])
@pytest.mark.parametrize("kind", DISTINCT)
def test_close_values_are_different_groups(kind, group, tmp_path):
    data = rows(g=DISTINCT[kind])
    assert_as_numbered(data, group, tmp_path)
    assert_last_group_is_new(data, group)


@pytest.mark.parametrize("kind", INDISTINCT)
def test_values_that_lost_digits_are_refused(kind):
    data = rows(g=INDISTINCT[kind])
    numbered = lk.lm("y ~ x + (1 | g)", data.assign(g=CODES))
    for refused in (
        lambda: lk.lm("y ~ x + (1 | g)", data),
        lambda: lk.lm("y ~ x + (1 | hit:factor(g))", data),
        lambda: lk.glm("hit ~ x + strata(g)", data, "binomial"),
        lambda: numbered.predict(data),
    ):
        with pytest.raises(lk.DataError, match=r"g has .* to tell its groups apart"):
            refused()


@pytest.mark.parametrize("source", ["polars", "csv", "parquet"])
def test_times_from_elsewhere(source, tmp_path):
    def stored(data):
        if source == "polars":
            return pl.from_pandas(data)
        getattr(data, f"to_{source}")(path := tmp_path / f"rows.{source}", index=False)
        return path

    with pytest.raises(lk.DataError, match="times too fine"):
        lk.lm("y ~ x + (1 | g)", stored(rows(g=NANOSECONDS)))
    data = rows(g=DISTINCT["microseconds"])
    fit = lk.lm("y ~ x + (1 | g)", stored(data))
    np.testing.assert_allclose(fit.predict(data), lk.lm("y ~ x + (1 | code)", data).fitted, atol=1e-6)


def test_a_time_is_its_group_in_any_unit_and_as_text():
    times = pd.to_datetime(np.random.default_rng(0).integers(0, 2 * 10**15, COUNT), unit="us")
    data = rows(g=times)
    fit = lk.lm("y ~ x + (1 | g)", data)
    for same in (data.g.dt.as_unit("ns"), data.g.astype(str)):
        np.testing.assert_allclose(fit.predict(data.assign(g=same)), fit.fitted)
    with pytest.raises(lk.DataError, match="times too fine"):
        fit.predict({"x": [0], "g": [f"{times[0]}001"]})


@pytest.mark.parametrize(("group", "mark"), [("a:b", ":"), ("interaction(a, b)", ".")])
def test_labels_that_join_alike(group, mark, tmp_path):
    data = rows(a=["p" + mark * step for step in STEPS], b=[mark * (COUNT - step) + "q" for step in STEPS])
    fit = assert_as_numbered(data, group, tmp_path)
    assert_last_group_is_new(data, group)
    connection = sqlite3.connect(":memory:")
    data.to_sql("new", connection)
    found = connection.execute(f"SELECT {fit.to_sql('sqlite')} FROM new").fetchall()
    connection.close()
    np.testing.assert_allclose(np.ravel(found), fit.fitted)


@pytest.mark.parametrize("separator", [":", "--", ""])
def test_joined_labels_split_again(separator):
    random, crossing = np.random.default_rng(0), CrossedGroups([None] * 3, separator)
    for _ in range(300):
        labels = ["".join(random.choice(list('a:-"\\\n'), random.integers(4))) for _ in range(3)]
        assert crossing.split(separator.join(map(crossing.quoted, labels))) == labels


def test_sql_refuses_groups_that_it_would_merge():
    with pytest.raises(lk.LinkfitError, match="cannot tell apart"):
        lk.lm("y ~ x + (1 | g)", rows(g=DISTINCT["floats"])).to_sql("sqlite")
