import gzip
import pickle

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import linkfit as lk
from linkfit.data import source as sources
from linkfit.data.columns import Factor, Flags, Numbers, concatenate
from linkfit.data.convert import iso_dates, to_pandas
from linkfit.data.files.content import CHUNK
from linkfit.data.open import open_data
from linkfit.data.source import Batched, must_stream

ROWS = np.arange(1000)
TABLE = pd.DataFrame(
    {
        "y": np.where(ROWS < 300, np.nan, ROWS / 8),
        "n": ROWS,
        "g": pd.Series(np.where(ROWS < 900, "m", "a")).mask(ROWS < 250),
        "ok": ROWS % 3 == 0,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(ROWS, "D"),
    }
)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(sources, "_BATCH_ROWS", 200)


def written(save, path):
    save(path, index=False)
    return path


def parts(folder):
    TABLE[:400].to_csv(folder / "part-2.csv", index=False)
    TABLE[:0].to_csv(folder / "part-3.csv", index=False)
    (folder / "part-4.csv").touch()
    TABLE.iloc[400:, ::-1].to_parquet(folder / "part-10.parquet", index=False)
    (folder / "_notes").write_text("not,the,same\n")
    return folder


KINDS = {
    "csv": lambda folder: written(TABLE.to_csv, folder / "a[1].csv"),
    "gzip": lambda folder: written(TABLE.to_csv, folder / "a.csv.gz"),
    "parquet": lambda folder: written(TABLE.to_parquet, folder / "a.parquet"),
    "directory": parts,
    "glob": lambda folder: parts(folder) / "part-*",
    "polars": lambda folder: pl.from_pandas(TABLE).lazy(),
    "duckdb": lambda folder: duckdb.connect().from_arrow(pa.table(TABLE)),
}


def as_frame(columns):
    return pd.DataFrame(dict(enumerate(map(to_pandas, columns))))


def streamed(data, names):
    return [concatenate(each) for each in zip(*open_data(data).batches(names), strict=True)]


@pytest.mark.parametrize("kind", KINDS)
def test_batches_and_whole_columns_agree_with_the_frame(kind, tmp_path):
    source, names = open_data(KINDS[kind](tmp_path)), ["g", "day", "y", "ok", "n", "g"]
    expected = open_data(TABLE).fetch(names)
    assert isinstance(source, Batched)
    assert source.rows_estimate == pytest.approx(1000, rel=0.1)
    assert len(list(source.batches(names))) >= 4
    for found in (streamed(source, names), source.fetch(names), streamed(source, names)):
        assert list(map(type, found)) == list(map(type, expected))
        pd.testing.assert_frame_equal(as_frame(found).astype({3: bool}), as_frame(expected), check_dtype=False)
    pd.testing.assert_index_equal(source.labels, pd.RangeIndex(1000), exact=True)


@pytest.mark.parametrize("kind", ["csv", "parquet", "glob"])
def test_files_pickle_and_are_read_whole(kind, tmp_path):
    path = KINDS[kind](tmp_path)
    assert streamed(pickle.loads(pickle.dumps(open_data(path))), ["n"])[0].values.tolist() == ROWS.tolist()
    pd.testing.assert_frame_equal(lk.read(path), TABLE, check_dtype=False)


def test_only_large_batched_sources_must_stream(tmp_path):
    file, query = (open_data(KINDS[kind](tmp_path)) for kind in ("parquet", "polars"))
    with lk.options(memory=50_000):
        assert [must_stream(file, 2), must_stream(file, 3), must_stream(open_data(TABLE), 5)] == [False, True, False]
        assert must_stream(query, 1)


def test_a_query_that_is_collected_keeps_one_order():
    source = open_data(duckdb.connect().sql("SELECT i AS a, i AS b FROM range(500) t(i) ORDER BY random()"))
    assert source.fetch(["a"])[0].values.tolist() == streamed(source, ["b"])[0].values.tolist()


@pytest.mark.parametrize(
    "query",
    [
        lambda: pl.LazyFrame({"x": ["a"]}).cast(pl.Int64),
        lambda: duckdb.connect().sql("SELECT if(i < 300000, '1', 'a')::INT AS x FROM range(300001) t(i)"),
    ],
)
def test_a_failing_query_is_a_data_error(query):
    with pytest.raises(lk.DataError, match="query"):
        streamed(query(), ["x"])
    with pytest.raises(lk.DataError, match="query"):
        open_data(query()).fetch(["x"])


def test_types_of_a_relation():
    query = "SELECT 0.1 AS a, INTERVAL 36 HOUR AS b, TIME '06:00' AS c, 7::HUGEINT AS d, 'a'::ENUM('z', 'a') AS e"
    *numbers, enum = open_data(duckdb.connect().sql(query)).fetch([*"abcde"])
    assert ([each.values[0] for each in numbers], enum.levels) == ([0.1, 1.5, 0.25, 7], ("z", "a"))


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(("kind", "levels"), [(pl.Enum(["é;", "m", "z"]), ("é;", "m", "z")), (pl.Categorical, None)])
def test_polars_levels_do_not_depend_on_the_batches(kind, levels, stored, tmp_path):
    frame = pl.DataFrame({"g": ["z"] * 300 + [None, "m", "é;"]}).cast(kind)
    frame.write_parquet(path := tmp_path / "a.parquet", row_group_size=100)
    data = path if stored else frame.lazy()
    for (found,) in (streamed(data, ["g"]), open_data(data).fetch(["g"])):
        assert (found.levels, found.is_text) == (levels or ("m", "z", "é;"), False)
        assert [found.levels[code] for code in found.codes[[0, -2, -1]]] == ["z", "m", "é;"]


def test_concatenate_unites_levels_around_missing_parts():
    blank, first, second = Numbers(np.full(1, np.nan)), Factor(np.array([0]), ("z",)), Factor(np.array([0]), ("a", "z"))
    joined = concatenate([blank, first, second])
    assert (joined.levels, joined.codes.tolist()) == (("z", "a"), [-1, 0, 1])
    assert type(concatenate([blank, Flags(np.ones(1))])) is Flags


def column_file(folder, cells):
    (path := folder / "a.csv").write_text("n\tx\n" + "".join(f"{at}\t{cell}\n" for at, cell in enumerate(cells)))
    return path


@pytest.mark.parametrize(
    ("early", "late"),
    [("1", "many"), ("1.234", "0,5"), ("0,5", "1.5"), ("true", "1"), ("31/01/2024", "01/31/2024"), ("2024-01-31", "7")],
)
def test_a_late_cell_must_agree_with_earlier_ones(tmp_path, early, late):
    with pytest.raises(lk.DataError, match=rf"line 602 of a\.csv has '{late}'"):
        streamed(column_file(tmp_path, [early] * 600 + [late] * 600), ["x"])


@pytest.mark.parametrize(("early", "late"), [("a", "1"), ("0,5", "1.234"), ("31/01/2024", "01/02/2024"), ("NA", "a")])
def test_late_cells_are_read_as_earlier_ones_settled(tmp_path, early, late):
    path = column_file(tmp_path, [early] * 600 + [late] * 600)
    pd.testing.assert_frame_equal(as_frame(streamed(path, ["x"])), as_frame(open_data(path).fetch(["x"])))


def test_a_level_is_not_lost_as_a_missing_number(tmp_path):
    with pytest.raises(lk.DataError, match="first rows have '-'"):
        streamed(column_file(tmp_path, ["-"] * 600 + ["+"]), ["x"])


@pytest.mark.parametrize("rows", [200, 301, 399])
def test_only_the_foot_of_a_file_can_be_a_total(tmp_path, rows):
    (path := tmp_path / "a.csv").write_text("g,y\n" + "a,1\n" * rows + f"Total,{rows}\n,\n")
    with pytest.warns(lk.DataWarning, match=f"Left out line {rows + 2}"):
        assert streamed(path, ["y"])[0].values.sum() == rows
    path.write_text("g,y\n" + "a,1\n" * rows + f"Total,{rows}\n" + "a,0\n" * 9)
    assert streamed(path, ["y"])[0].values.sum() == 2 * rows


LONG = b"y,g\n" + (b"1," + b"a" * 1000 + b"\n") * (CHUNK // 900)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LONG + b"2\n", r"Line 1167 of a\.csv .*fewer"),
        (LONG + b"2,\xe9\n", r"a\.csv is not in .*encoding="),
        (gzip.compress(LONG + b"2,\xe9\n"), r"a\.csv is not in .*encoding="),
        (gzip.compress(LONG)[:-9], r"a\.csv is a damaged gzip"),
    ],
    ids=["short line", "encoding", "gzipped encoding", "truncated"],
)
def test_a_fault_beyond_the_top_is_found_by_the_pass(tmp_path, content, message):
    (path := tmp_path / "a.csv").write_bytes(content)
    source = open_data(path)
    with pytest.raises(lk.DataError, match=message):
        streamed(source, ["y"])


@pytest.mark.parametrize(
    "content", [LONG + b"1,b\r\n", (LONG + b"1,b\n").decode().encode("utf-16")], ids=["ends", "16"]
)
def test_long_files_of_other_forms(tmp_path, content):
    (path := tmp_path / "a.csv").write_bytes(content)
    assert streamed(path, ["g"])[0].counts().tolist() == [1165, 1]


@pytest.mark.parametrize("block", [1, 7, 50])
def test_rows_and_their_lines_do_not_depend_on_where_blocks_end(tmp_path, monkeypatch, block):
    monkeypatch.setattr("linkfit.data.files.delimited._BLOCK", block)
    (path := tmp_path / "a.csv").write_text("y,g\n" + '1,"a,\n""b"""\n# aside\n2,5" pipe\n\n3, "c,d"\n' * 20 + "oops,e")
    y, g = open_data(path).fetch(["y", "g"])
    assert [g.levels[code] for code in g.codes] == ['a,\n"b"', '5" pipe', "c,d"] * 20 + ["e"]
    assert "line 122 of" in y.doubt


@pytest.mark.parametrize(
    ("text", "message"), [("y,z\n1,2\n", r"2\.csv lacks 'x' and adds 'z'"), ("y,x\n1,a\n", r"text in .*2\.csv")]
)
def test_files_that_disagree_are_named(tmp_path, text, message):
    (tmp_path / "1.csv").write_text("y,x\n1,2\n")
    (tmp_path / "2.csv").write_text(text)
    with pytest.raises(lk.DataError, match=message):
        streamed(tmp_path, ["x"])
    with pytest.raises(lk.DataError, match=message):
        lk.read(tmp_path / "*.csv")


@pytest.mark.parametrize("name", ["part-2.csv", "part-4.csv", "part-10.parquet"])
@pytest.mark.parametrize("change", [lambda path: path.write_bytes(b"y"), lambda path: path.unlink()])
def test_a_change_during_a_pass_is_an_error(tmp_path, name, change):
    batches = open_data(parts(tmp_path)).batches(["n"])
    for _ in range(3):
        next(batches)
    change(tmp_path / name)
    with pytest.raises(lk.DataError, match=f"{name} has changed or gone"):
        list(batches)


def test_corrupt_parquet_is_named(tmp_path):
    path = KINDS["parquet"](tmp_path)
    path.write_bytes(b"PAR1" + b"\xff" * 100 + path.read_bytes()[104:])
    with pytest.raises(lk.DataError, match=r"a\.parquet as Parquet"):
        streamed(path, ["y"])


def test_iso_text_is_read_as_dates():
    (text,) = open_data({"t": ["1970-01-03", None, "1970-01-01T13:00+01:00"]}).fetch(["t"])
    np.testing.assert_array_equal(iso_dates("t", text).values, [2, np.nan, 0.5])
    with pytest.raises(lk.DataError, match="'01/02/2024'"):
        iso_dates("t", Factor(np.array([0]), ("01/02/2024",)))
