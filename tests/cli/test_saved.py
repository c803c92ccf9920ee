import io
import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk


@pytest.fixture
def fit(frame, folder):
    fit = lk.glm("k ~ x + g", frame, "poisson")
    fit.save("m.json")
    return fit


def test_sql(run, fit, frame):
    assert run("sql m.json") == (0, f"{fit.to_sql()}\n", "")
    assert run("sql m.json --dialect sqlite --unseen reference --scale link --columns x=X1 -o m.sql") == (0, "", "")
    assert Path("m.sql").read_text().strip() == fit.to_sql(
        "sqlite", unseen="reference", scale="link", columns={"x": "X1"}
    )
    (several := lk.multinom("g ~ x", frame)).save("m.json")
    assert run("sql m.json --outcome b")[1].strip() == several.to_sql(outcome="b")
    assert "Give --outcome as one of" in run("sql m.json")[2]
    assert "--outcome as one of a, b, c. That is an option of linkfit sql" in run("multinom d.csv g~x --sql m.sql")[2]


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("--data d.csv --base largest", {"base": "largest"}),
        ("--base g=b --base x=1 --at x=0:2 --level 0.8", {"base": {"g": "b", "x": 1}, "at": {"x": [0, 1, 2]}}),
    ],
)
def test_rates(run, fit, line, options):
    status, output, errors = run(f"rates m.json {line}")
    found = pd.read_csv(io.StringIO(output), index_col=["variable", "level"])
    expected = fit.rating_table(level=0.8 if "--level" in line else 0.95, **options)
    assert (status, "exposure" in found, "note: The base is" in errors) == (0, "--data" in line, True)
    assert_allclose(found, expected[found.columns])


def test_a_base_may_name_a_term(run, frame, folder):
    lk.glm("k ~ lump(g, min = 2)", frame, "poisson").save("m.json")
    name = lk.load("m.json").rating_table().index[1][0]
    assert f"{name} = b" in run(f"rates m.json --base '{name}=b'")[2]


def test_fitting_writes_both(run, fit):
    assert run("glm d.csv 'k ~ x + g' --family poisson --sql m.sql --rates r.xlsx")[::2] == (0, "")
    assert Path("m.sql").read_text().strip() == fit.to_sql()
    assert_allclose(lk.read("r.xlsx", sheet="g")["relativity"], fit.rating_table().loc["g", "relativity"])
    assert run("rates m.json -o r.parquet")[0] == 0
    assert "linkfit sql" in run("lm d.csv y~x --rates r.csv")[2]


@pytest.mark.parametrize("memory", ["", "--memory 1kB"])
def test_score(run, fit, frame, memory):
    new = frame.assign(g=frame.g.astype(str).mask(frame.index == 3, "new"))
    new.to_csv("new.csv", index=False)
    line = f"score m.json new.csv --unseen reference {memory}"
    expected = fit.score(new, unseen="reference").to_dict()
    assert json.loads(run(f"{line} --json")[1]) == pytest.approx(expected)
    assert pd.read_csv(io.StringIO(run(line)[1]), index_col="measure")["value"].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sql m.json -o m.json", "would replace"),
        ("sql m.json --outcome a", "--outcome is for"),
        ("sql m.json --columns q=r", "--columns names 'q'"),
        ("rates m.json --base largest", "--base 'largest' needs the rows. Use --data"),
        ("rates m.json --base b", "--base area=C"),
        ("rates m.json --at x=a", "--at age=18:90"),
        ("rates m.json --at q=1,2", "--at gives"),
        ("rates m.json --data half.csv", "use linkfit predict"),
        ("rates m.json --data d.csv -o d.csv", "would replace"),
        ("glm d.csv k~x --family poisson --rates r.doc", ".xlsx"),
        ("glm d.csv k~x --family poisson --by g --sql m.sql", "--by prints only"),
        ("score m.json half.csv", "'k'"),
    ],
)
def test_mistakes(run, fit, frame, line, message):
    frame[:30].drop(columns="k" if "score" in line else []).to_csv("half.csv", index=False)
    status, output, errors = run(line)
    assert (status, output) == (2, "")
    assert message in errors
