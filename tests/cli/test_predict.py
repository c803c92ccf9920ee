import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk


@pytest.fixture
def fit(frame, folder):
    fit = lk.glm("k ~ x + g", frame, "poisson")
    fit.save("m.json")
    return fit


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("", {}),
        ("--scale link -o -", {"scale": "link"}),
        ("--interval confidence --level 0.8", {"interval": "confidence", "level": 0.8}),
        ("--interval prediction", {"interval": "prediction"}),
    ],
)
def test_predictions_are_the_fits(run, fit, frame, line, options):
    status, output, errors = run(f"predict m.json d.csv {line}")
    assert (status, errors) == (0, "")
    assert_allclose(pd.read_csv(io.StringIO(output), index_col="row").squeeze(), fit.predict(frame, **options))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx"])
def test_streamed_file_keeps_every_row_in_order(run, fit, frame, suffix):
    frame.loc[7, "x"] = np.nan
    frame[:25].to_csv("part1.csv", index=False)
    frame[25:].to_csv("part2.csv", index=False)
    told = "linkfit: warning: Could not score 1 of 60 rows: 1 with a missing value.\n"
    assert run(f"predict m.json 'part*.csv' --memory 1kB -o out.{suffix}") == (0, "", told)
    written = lk.read(f"out.{suffix}")
    assert written["row"].tolist() == list(range(60))
    assert_allclose(written["fit"], fit.predict(frame))


def test_unseen_level(run, fit, frame, folder):
    frame.loc[59, "g"] = "new"
    frame.to_csv("d.csv", index=False)
    status, _, errors = run("predict m.json d.csv --memory 1kB -o out.csv")
    assert (status, "'new'" in errors, "--unseen 'missing'" in errors) == (2, True, True)
    assert {path.name for path in folder.iterdir()} == {"d.csv", "m.json"}
    assert run("predict m.json d.csv --unseen missing")[1].endswith("\n59,\n")


def test_multinomial(run, frame, folder):
    (fit := lk.multinom("g ~ x", frame)).save("m.json")
    assert run("predict m.json d.csv")[1].startswith("row,a,b,c\n")
    classes = pd.read_csv(io.StringIO(run("predict m.json d.csv --scale class")[1]))["class"]
    assert classes.tolist() == fit.predict(frame).idxmax(axis=1).tolist()
    bands = pd.read_csv(io.StringIO(run("predict m.json d.csv --interval confidence")[1]), index_col="row")
    assert_allclose(bands, fit.predict(frame, interval="confidence"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("d.csv m.json", "not a saved fit"),
        ("m.json example:quine", "no column 'x'"),
        ("m.json d.csv --level 0.9", "--interval"),
        ("m.json d.csv -o out.doc", ".parquet"),
    ],
)
def test_mistakes(run, fit, line, message):
    status, output, errors = run(f"predict {line}")
    assert (status, output, message in errors) == (2, "", True)


def test_ordinal(run, frame, folder):
    fit = lk.ordinal("g ~ x", frame, "probit", list("cab"))
    printed = json.loads(run("ordinal d.csv g~x --link probit --save m.json --json --levels c a b")[1])
    assert {each["term"]: each["estimate"] for each in printed["thresholds"]} == pytest.approx(fit.thresholds.to_dict())
    assert_allclose(pd.read_csv(io.StringIO(run("predict m.json d.csv")[1]), index_col="row"), fit.fitted)


@pytest.mark.parametrize("memory", ["", "--memory 1kB"])
def test_rows_without_a_score_are_counted_by_cause(run, frame, folder, memory):
    (fit := lk.lm("y ~ cut(u, c(0, 30, 60)) + g", frame.assign(u=frame.index + 1))).save("m.json")
    new = pd.DataFrame({"u": [1, np.nan, np.nan, 99, 1, 1, 1], "g": ["b", "a", "new", "a", "new", "new", "new"]})
    pd.concat([new] * 10).to_csv("new.csv", index=False)
    missing, beyond = "20 with a missing value", "10 with a number beyond the bands of cut()"
    errors = run(f"predict m.json new.csv --unseen missing {memory}")[2]
    assert f"60 of 70 rows: {missing}, 30 with a level that the fit has not seen, {beyond}." in errors
    _, output, errors = run(f"predict m.json new.csv --unseen reference {memory}")
    assert f"30 of 70 rows: {missing}, {beyond}." in errors
    assert "Scored 30 of 70 rows at the reference" in errors
    assert_allclose(pd.read_csv(io.StringIO(output))["fit"][:7], fit.predict(new, unseen="reference"))
