from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linkfit as lk
from linkfit import doe

RANGES = {"Time": (80, 90), "Temp": (170, 180)}
TWO = RANGES | {"Tool": ["old", "new"]}
THREE = RANGES | {"Tool": list("PQR")}


def test_a_factorial_crosses_the_levels_and_centres_each_category():
    sheet = doe.factorial({"a": (0, 2), "Speed": [100, 200, 400], "Tool": list("PQR")}, center=2, seed=1)
    expected = dict.fromkeys(product([0, 2], [100, 200, 400], "PQR"), 1) | {(1, 200, tool): 2 for tool in "PQR"}
    assert sheet.value_counts(["a", "Speed", "Tool"]).to_dict() == expected


@pytest.mark.parametrize(("plan", "options"), [(doe.fractional, {"runs": 4}), (doe.plackett_burman, {"runs": 4})])
def test_screening_with_categories_stays_orthogonal(coded, plan, options):
    sheet = plan(TWO, center=1, seed=1, **options)
    assert sorted(sheet.query("Time == 85").Tool) == ["new", "old"]
    for each in (sheet, doe.fold_over(sheet, seed=1)):
        x = np.column_stack([np.ones(len(each)), coded(each)])
        assert not np.triu(x.T @ x, 1).any()
        assert_array_equal(each.Tool == "new", each.Tool_coded == 1)


def test_the_aliases_of_a_category():
    assert ("Tool", "Time:Temp") in doe.aliases(doe.fractional(TWO, runs=4, center=1, seed=1)).chains


@pytest.mark.parametrize(
    "plan",
    [
        doe.ccd,
        lambda factors: doe.box_behnken(factors | {"pH": [6, 7, 8]}),
        lambda factors: doe.augment(doe.factorial(factors, center=2)),
        lambda factors: doe.augment(doe.factorial(factors), alpha="rotatable"),
    ],
)
def test_a_second_order_design_is_repeated_at_each_level(plan):
    alone = plan(RANGES).filter(["Block", "Time", "Temp", "pH"])
    groups = plan(THREE).groupby("Tool")
    assert [runs[list(alone)].value_counts().to_dict() for _, runs in groups] == [alone.value_counts().to_dict()] * 3


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "labels",
    [["1", "2", "7"], ["01", "1.50"], ["NA", "EU"], ["NA", "null"], ["None", "=x", "-y"], ["true", "false"],
     ["2024-01-05", "2024-02-05"], ['a, "b"', " é;"], ["1,5", "2,5"], ["1,000", "2,000"]],
)  # fmt: skip
def test_labels_survive_a_file(tmp_path, suffix, labels):
    sheet = doe.factorial(RANGES | {"Tool": labels}, center=1, seed=1)
    sheet["y"] = sheet.Tool_coded**2 + sheet.Tool_coded + np.sin(sheet.run)
    doe.save(sheet, path := tmp_path / f"runs.{suffix}")
    assert doe.augment(path, seed=1).Tool.tolist() == doe.augment(sheet, seed=1).Tool.tolist()
    fit, direct = (lk.rsm("y ~ Tool + FO(Time, Temp)", data) for data in (path, sheet))
    assert len(fit.coef) == len(labels) + 2
    assert fit.coef.to_dict() == pytest.approx(direct.coef.to_dict())
    fit.save(saved := tmp_path / "fit.json")
    assert_allclose(lk.load(saved, data=path).predict(path), direct.fitted)


def test_labels_survive_pandas_and_retyping(tmp_path):
    sheet = doe.factorial(RANGES | {"Tool": ["None", "Big one"]}, seed=1).assign(y=np.sin(range(8)))
    doe.save(sheet, path := tmp_path / "runs.csv")
    typed = pd.read_csv(path)
    typed.loc[typed.Tool.first_valid_index(), "Tool"] = " BIG  One "
    assert doe.augment(typed).Tool[:8].tolist() == sheet.Tool.tolist()
    assert_allclose(*(lk.rsm("y ~ Tool + FO(Time, Temp)", data).coef for data in (typed, sheet)))


def test_a_level_that_was_changed_in_the_lab_counts():
    sheet = doe.factorial(TWO, randomize=False)
    sheet.loc[0, "Tool"] = "new"
    assert doe.augment(sheet).Tool[:4].tolist() == ["new", "old", "old", "old"]
    for cell, message in [("nwe", "Tool has 'nwe'"), (None, "Tool has an empty cell")]:
        sheet.loc[0, "Tool"] = cell
        with pytest.raises(lk.DataError, match=message):
            doe.augment(sheet)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: doe.fractional(THREE, runs=4), "would set it at 2 levels"),
        (lambda: doe.plackett_burman({"a": [1, 2, 4]}), "would set it at 1, 4"),
        (lambda: doe.ccd({"a": (5, 6), "b": [1, 2, 3]}), "optimal design"),
        (lambda: doe.box_behnken(RANGES | {"a": [1, 2, 4]}), "would set it at 1, 2.5, 4"),
        (lambda: doe.box_behnken(THREE), "3 to 7 numeric factors, not 2"),
        (lambda: doe.fold_over(doe.factorial(THREE)), "Tool has 3 levels"),
        (lambda: doe.aliases(doe.factorial(THREE)), "Tool has 3 levels"),
        (lambda: doe.factorial({"a": ["P", "Q"]}, center=1), "no centre"),
        (lambda: doe.factorial({"a": ["P", "p "]}), "twice"),
        (lambda: doe.factorial(THREE, levels={"Tool": 2}), "lists 3 levels"),
    ],
)
def test_impossible_requests(request_, message):
    with pytest.raises(lk.LinkfitError, match=message):
        request_()
