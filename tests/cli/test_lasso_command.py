import io
import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.cli.messages import tell


@pytest.mark.parametrize(("response", "family"), [("k", "poisson"), ("g", "multinomial")])
def test_a_saved_fit_predicts_without_its_folds_and_has_no_intervals(run, folder, frame, response, family):
    fit = lk.lasso(f"{response} ~ x + z", frame, family, lambdas=0.01, folds="n")
    run(f"lasso d.csv '{response} ~ x + z' --family {family} --lambdas 0.01 --folds n --save m.json")
    frame[["x", "z"]].to_csv("new.csv", index=False)
    for scale in ("response", "link"):
        printed = pd.read_csv(io.StringIO(run(f"predict m.json new.csv --scale {scale}")[1]), index_col="row")
        assert_allclose(printed.squeeze(), fit.predict(scale=scale))
    status, _, errors = run("predict m.json new.csv --interval confidence")
    assert (status, "no valid interval" in errors) == (2, True)


def test_the_folds_column_picks_the_sheet_and_is_no_predictor(run, folder, frame):
    marked = frame[["y", "x", "z", "n"]].rename(columns={"n": "my fold"})
    with pd.ExcelWriter("d.xlsx") as book:
        frame[["y", "x", "z"]].to_excel(book, sheet_name="raw", index=False)
        marked.to_excel(book, sheet_name="marked", index=False)
    found = json.loads(run("lasso d.xlsx 'y ~ .' --folds 'my fold' --json")[1])["coefficients"]
    expected = lk.lasso("y ~ x + z", frame, folds="n").coef
    assert {row["term"]: row["estimate"] for row in found} == pytest.approx(expected.to_dict())


def test_a_report_has_the_choice_of_penalty(run, folder):
    assert run("lasso d.csv 'y ~ x + z' --folds n --report r.html")[::2] == (0, "")
    assert "Choice of penalty" in (folder / "r.html").read_text(encoding="utf-8")


def test_advice_on_a_wider_grid_is_in_the_commands_terms(capsys):
    tell("warning", "Smaller ones may predict better still: try lambdas=np.geomspace(2.5, 1e-06, 100).")
    assert capsys.readouterr().err.endswith("try --lambdas with values from 2.5 down to 1e-06.\n")
