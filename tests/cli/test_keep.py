import datetime as dt
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import linkfit as lk

SPELLINGS = ["007", "9223372036854775807", "NA", "1e5", "01/02/2024", "-1e5", "+44 20", "a,b", " é ", "1.50"]


def texts(output):
    return pd.read_csv(io.StringIO(output), dtype=str, keep_default_na=False)


@pytest.fixture
def fit(frame, folder):
    fit = lk.glm("k ~ x + g", frame, "poisson")
    fit.save("m.json")
    return fit


@pytest.fixture
def rows(frame):
    return frame[["x", "g"]].assign(
        x=frame.x.mask(frame.index == 7), id=SPELLINGS * 6, code=[f"{at:04}" for at in range(60)]
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "dta", "rds"])
@pytest.mark.parametrize("memory", ["", "--memory 1kB"])
def test_text_is_copied_from_every_format(run, fit, rows, suffix, memory):
    if suffix == "dta":  # Stata pads its strings.
        rows["id"] = rows["id"].str.strip()
    for name, part in (("a", rows[:25]), ("b", rows[25:].reset_index(drop=True))):
        path = f"part{name}.{suffix}"
        if suffix == "rds":
            pytest.importorskip("rdata").write_rds(path, part.astype(dict.fromkeys(["g", "id", "code"], object)))
        elif suffix == "dta":
            part.to_stata(path, write_index=False, version=118)
        else:
            getattr(part, f"to_{suffix.replace('xlsx', 'excel')}")(path, index=False)
    status, output, _ = run(f"predict m.json 'part*' --keep id,CODE --keep g {memory}")
    found = texts(output)
    assert (status, list(found)) == (0, ["row", "id", "code", "g", "fit"])
    assert found[["id", "code"]].to_dict("list") == rows[["id", "code"]].to_dict("list")
    assert_allclose(pd.to_numeric(found["fit"]), fit.predict(rows))


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
def test_typed_columns_survive_every_output(run, fit, frame):
    kept = {
        "id": [2**63 - 1, None, -(2**62) - 1],
        "day": [dt.date(2024, 1, 31), None, dt.date(1850, 1, 1)],
        "time": pa.array([0, 1, None], pa.timestamp("s", "UTC")).cast(pa.timestamp("ms", "UTC")),
        "sum": [Decimal("1.10"), Decimal("12345678901234567.89"), None],
        "flag": [True, None, False],
    }
    pq.write_table(pa.table({"x": frame.x[:3], "g": ["a"] * 3, **kept}), "new.parquet")
    line = f"predict m.json new.parquet --keep {','.join(kept)}"
    assert run(f"{line} -o out.parquet") == run(f"{line} -o out.xlsx") == (0, "", "")
    assert pq.read_table("out.parquet", columns=list(kept)).equals(pa.table(kept))
    spelled = {name: ["" if v is None else str(v) for v in each] for name, each in pa.table(kept).to_pydict().items()}
    assert texts(run(line)[1])[list(kept)].to_dict("list") == spelled
    sheet = pd.read_excel("out.xlsx", dtype=str, keep_default_na=False, engine="calamine")
    assert all(sheet[name].tolist() == spelled[name] for name in ("id", "sum", "time"))


@pytest.mark.parametrize("suffix", ["xlsx", "dta"])
def test_stored_numbers_and_dates(run, fit, frame, suffix):
    rows = frame[["x", "g"]][:2].assign(id=[123456789012345.0, 7], share=[1.234, 2], day=pd.Timestamp("2024-01-31"))
    if suffix == "dta":
        rows.to_stata("new.dta", write_index=False, convert_dates={"day": "td"})
    else:
        rows.to_excel("new.xlsx", index=False)
    found = texts(run(f"predict m.json new.{suffix} --keep id,share,day")[1])
    assert found.iloc[0, 1:4].tolist() == ["123456789012345", "1.234", "2024-01-31"]


@pytest.mark.filterwarnings("default::linkfit.DataWarning")
@pytest.mark.filterwarnings("ignore::linkfit.ExtrapolationWarning")
def test_rows_stay_aligned_past_blank_lines_totals_and_batches(run, fit, folder, monkeypatch):
    monkeypatch.setattr("linkfit.data.source._BATCH_VALUES", 14)
    lines = [f"r{at},{at / 50},a\n" + "\n" * (at % 9 == 0) for at in range(50)]
    (folder / "new.csv").write_text(f"id,x,g\n{''.join(lines)}Total,24.5,\n")
    status, output, _ = run("predict m.json new.csv --keep id --memory 1kB")
    found = pd.read_csv(io.StringIO(output))
    assert (status, found["id"].tolist()) == (0, [f"r{at}" for at in range(50)])
    assert_allclose(found["fit"], fit.predict({"x": np.arange(50) / 50, "g": ["a"] * 50}))


@pytest.mark.filterwarnings("default::linkfit.DataWarning")
def test_a_result_gives_way_to_a_kept_name(run, fit, frame):
    frame.assign(fit="mine", row="r", **{".fit": "too", "a,b": 1}).to_csv("d.csv", index=False)
    _, output, errors = run("predict m.json d.csv --keep row,fit,.fit --keep a,b")
    assert list(texts(output)) == [".row", "row", "fit", ".fit", "a,b", "..fit"]
    assert "'..fit'" in errors


def test_an_example_keeps_its_columns(run, folder):
    school = lk.datasets.load("quine")
    lk.lm("Days ~ Sex", school).save("m.json")
    assert texts(run("predict m.json example:quine --keep Age")[1])["Age"].tolist() == school["Age"].tolist()
    assert run("predict m.json example:quine --keep Age,Days -o out.xlsx")[0] == 0


def test_mistakes(run, fit, rows):
    assert "no column 'idd' for --keep" in run("predict m.json d.csv --keep idd")[2]
    rows.assign(code=1).to_parquet("part1.parquet")
    rows.to_parquet("part2.parquet")
    assert "text in only some" in run("predict m.json 'part*' --keep code -o out.parquet")[2]


@pytest.mark.filterwarnings("always::linkfit.ExtrapolationWarning")
def test_a_cluster_gives_the_local_result(run, fit, rows):
    distributed = pytest.importorskip("distributed")
    rows["g"] = rows["g"].astype(str).mask(rows.index == 40, "new")
    for at, part in enumerate([rows[:25], rows[:0], rows[25:]]):
        part.to_csv(f"part{at}.csv", index=False)
    line = "predict m.json 'part*.csv' --keep id --unseen reference"
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        remote = f"--scheduler {cluster.scheduler_address}"
        assert run(f"{line} {remote}") == run(line)
        assert "--unseen 'reference'" in run(f"predict m.json 'part*.csv' {remote}")[2]
        rows.assign(x=99).to_csv("part2.csv", index=False)
        assert "warning: In part2.csv: Far outside" in run(f"{line} {remote}")[2]
