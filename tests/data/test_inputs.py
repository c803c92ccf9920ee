from decimal import Decimal
from fractions import Fraction

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import linkfit as lk


def written(save, path):
    save(path, index=False)
    return path


KINDS = {
    "nullable": lambda d, folder: d.convert_dtypes(),
    "arrow dtypes": lambda d, folder: pa.table(d).to_pandas(types_mapper=pd.ArrowDtype),
    "objects": lambda d, folder: d.astype(object),
    "polars": lambda d, folder: pl.from_pandas(d),
    "arrow": lambda d, folder: pa.table(d),
    "dict of arrays": lambda d, folder: {name: d[name].to_numpy() for name in d},
    "dict of lists": lambda d, folder: d.to_dict("list"),
    "csv": lambda d, folder: written(d.to_csv, folder / "d.csv"),
    "parquet": lambda d, folder: written(d.to_parquet, folder / "d.parquet"),
}


@pytest.fixture(params=KINDS)
def convert(request, tmp_path):
    return lambda data: KINDS[request.param](data, tmp_path)


def test_every_kind_of_table_gives_the_same_fit(frame, convert):
    data = frame.assign(flag=frame.z > 0, x=frame.x.mask(frame.index == 3), g=frame.g.mask(frame.index == 8))
    formula = "y ~ x + g + flag + factor(n)"
    fit, expected = lk.lm(formula, convert(data)), lk.lm(formula, data.dropna())
    pd.testing.assert_frame_equal(fit.tidy(), expected.tidy())
    assert fit.n_dropped == 2
    assert np.flatnonzero(fit.predict(convert(data)).isna()).tolist() == [3, 8]


def test_dates_are_days(frame, convert, same_fit):
    data = frame.assign(t=(pd.Timestamp("1970-01-01") + pd.to_timedelta(frame.k, "D")).mask(frame.index == 0))
    same_fit(lk.lm("y ~ t", convert(data)), lk.lm("y ~ k", frame[1:]))


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "csv"])
def test_durations_are_days(frame, kind, tmp_path, same_fit):
    data = frame.assign(t=pd.to_timedelta(frame.k, "h").mask(frame.index == 0))
    same_fit(lk.lm("y ~ t", KINDS[kind](data, tmp_path)), lk.lm("y ~ I(k/24)", frame[1:]))


@pytest.mark.parametrize("wrap", [pd.DataFrame, pa.table, lambda d: pl.from_pandas(d).cast({"g": pl.Enum([*"dcab"])})])
def test_categoricals_keep_their_order_and_lose_unused_levels(frame, wrap):
    data = wrap(frame.assign(g=pd.Categorical(frame.g, [*"dcab"])))
    assert lk.lm("y ~ g", data).coef.index[1:].tolist() == ["g[a]", "g[b]"]


@pytest.mark.parametrize("cast", [np.int8, np.uint8, np.float32, Decimal])
def test_narrow_numbers_do_not_overflow(frame, cast, same_fit):
    data = frame.assign(n=[cast(30 * n) for n in frame.n.tolist()])
    same_fit(lk.lm("y ~ n + I(n * n)", data), lk.lm("y ~ I(30 * n) + I(900 * n^2)", frame))


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float[pyarrow]"])
def test_single_precision_levels_are_spelled_short(frame, dtype):
    assert "n[0.2]" in lk.lm("y ~ factor(n)", frame.assign(n=(frame.n / 10).astype(dtype))).coef


@pytest.mark.parametrize("as_dict", [False, True])
def test_later_edits_do_not_reach_a_fit(frame, as_dict):
    original, weights = frame.copy(), np.ones(len(frame))
    data = {name: frame[name].to_numpy(copy=True) for name in frame} if as_dict else frame
    with lk.options(memory=1):
        fit = lk.lm("y ~ x", data, weights=weights)
    weights[:] = 5
    if as_dict:
        data["x"][:] = data["y"][:] = 0
    else:
        frame.loc[:, ["x", "y"]] = 0.0
    assert_allclose(fit.residuals(), lk.lm("y ~ x", original).residuals())


def test_dirty_cell_is_named_unless_a_factor_is_meant(frame):
    data = frame.assign(n=frame.n.astype(str).mask(frame.index == 5, "about 4"))
    with pytest.raises(lk.DataError, match="row 5 has 'about 4'"):
        lk.lm("y ~ n", data)
    assert "n[about 4]" in lk.lm("y ~ factor(n)", data).coef


def test_levels_that_look_alike_warn(frame):
    with pytest.warns(lk.DataWarning, match="'A' and 'a'"):
        lk.lm("y ~ g", frame.replace({"g": {"b": "A"}}))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, 2], "Cannot use a list"),
        ({"y": [1, 2], "x": [1]}, "same length"),
        ({"y": [1, 2], "x": [[1], [2]]}, "'x' holds lists"),
        (pl.DataFrame({"y": [1, 2], "x": np.eye(2)}), "'x' holds lists"),
        (pa.table([[1], [2], [3]], names=["y", "x", "x"]), "Rename"),
        ({"y": pd.Series([1, 2]), "x": pd.Series([1, 2], index=[1, 2])}, "different labels"),
        ({"y": [1, 2], "x": pd.Series([1, 10**400], dtype=object)}, "beyond the range"),
        ({"y": [1, 2], "x": [1j, 2j]}, "complex"),
        (pd.DataFrame([[1, 2, 3]], columns=["y", "x", "x"]), "Rename"),
    ],
)
def test_unusable_table_is_refused(data, message):
    with pytest.raises(lk.DataError, match=message):
        lk.lm("y ~ x", data)


@pytest.mark.parametrize("other", [int, float, np.int64, Fraction])
def test_decimals_among_other_numbers_are_numbers(frame, other, same_fit):
    mixed = [other(n) if n == 1 else Decimal(n) for n in frame.n.tolist()]
    same_fit(lk.lm("y ~ n", frame.assign(n=mixed)), lk.lm("y ~ n", frame))


NESTED = {
    "pandas": lambda d: d.assign(tags=[[1, 2]] * len(d), more=[{"a": 1}] * len(d)),
    "dict": lambda d: {**d, "tags": np.ones((len(d), 2)), "more": [{"a": [1]}] * len(d)},
    "polars": lambda d: pl.from_pandas(d).with_columns(tags=pl.concat_list("x", "z"), more=pl.struct("x", "g")),
    "lazy": lambda d: NESTED["polars"](d).lazy(),
    "arrow": lambda d: pa.table(NESTED["pandas"](d)),
    "duckdb": lambda d: duckdb.connect().from_df(d).project("*, [x, z] tags, MAP {g: x} more, union_value(a := 1) u"),
}


@pytest.mark.parametrize("memory", [None, "1KB"])
@pytest.mark.parametrize("kind", NESTED)
def test_nested_columns_matter_only_if_they_are_used(frame, kind, memory, same_fit):
    data = NESTED[kind](frame)
    with lk.options(memory=memory):
        same_fit(lk.lm("y ~ x + g", data), lk.lm("y ~ x + g", frame))
        with pytest.raises(lk.DataError, match="'tags' holds lists"):
            lk.lm("y ~ tags", data)


@pytest.mark.parametrize("memory", [None, "1KB"])
def test_relation_with_names_that_differ_in_case(frame, memory, same_fit):
    relation = duckdb.connect().from_df(frame).project("y, x, z AS X")
    with lk.options(memory=memory):
        same_fit(lk.lm("y ~ x + X", relation), lk.lm("y ~ x + z", frame))


def test_second_query_on_the_connection_never_cuts_a_stream_quietly(frame):
    connection = duckdb.connect()
    with lk.options(memory="1MB", threads=1):
        predicted = lk.lm("y ~ x", frame).predict(connection.sql("SELECT 1 + i % 4 x FROM range(900000) t(i)"))
        # DuckDB 2 refuses the second query itself.
        with pytest.raises((lk.DataError, duckdb.Error), match=r"ended after|open result"):
            [connection.sql("SELECT 1").fetchall() for _ in predicted]


def test_polars_categorical_is_sorted_whatever_its_codes(frame):
    kind = pl.Categorical(pl.Categories("narrow", physical=pl.UInt8))
    assert lk.lm("y ~ g", pl.from_pandas(frame).cast({"g": kind})).coef.index[1:].tolist() == ["g[b]", "g[c]"]
