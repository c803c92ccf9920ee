"""Sheets after the edits that people make in pandas, and arguments of the wrong kind."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import linkfit as lk
from linkfit import doe

RANGES = {"Time": (80, 90), "Temp": (170, 180)}


def filled(levels):
    sheet = doe.factorial(RANGES | {"Tool": levels}, center=1, seed=1)
    return sheet.assign(y=np.sin(sheet.run))


def without_statement(sheet):
    return pd.DataFrame(dict(sheet.items()))


@pytest.mark.parametrize("labels", [["Acme", "B", "C"], ["Z", "Y", "X"], ["B", "C", "D"]])
@pytest.mark.parametrize("saved", [False, True])
def test_renamed_levels_are_as_if_planned(tmp_path, labels, saved):
    sheet = filled(list("ABC"))
    sheet["Tool"] = sheet.Tool.map(dict(zip("ABC", labels, strict=True)))
    if saved:
        doe.save(sheet, sheet := tmp_path / "runs.csv")
    found, planned = (doe.augment(each, seed=1) for each in (sheet, filled(labels)))
    assert_frame_equal(found, planned, check_dtype=False)
    assert found.attrs == planned.attrs


@pytest.mark.parametrize(("labels", "saved"), [("ABC", False), ("ABC", True), ("123", False)])
def test_numbers_in_place_of_labels_are_numbers(tmp_path, labels, saved):
    sheet = filled(list(labels))
    data = sheet = sheet.assign(Tool=sheet.Tool_coded + 2)
    if saved:
        doe.save(sheet, data := tmp_path / "runs.csv")
    slope, intercept = np.polyfit(sheet.Tool, sheet.y, 1)
    assert_allclose(lk.lm("y ~ Tool", data).coef, [intercept, slope])
    assert list(doe.evaluate(data, "~ Tool").std_error.index) == ["(Intercept)", "Tool"]


@pytest.mark.parametrize("dropped", "ABC")
@pytest.mark.parametrize("edit", [pd.DataFrame.copy, without_statement])
def test_axial_runs_are_at_the_levels_that_are_left(dropped, edit):
    sheet = filled(list("ABC"))
    both = doe.augment(edit(sheet[sheet.Tool != dropped]), seed=1)
    assert both.query("Block == 'B2'").Tool.value_counts().to_dict() == dict.fromkeys(set("ABC") - {dropped}, 7)
    assert (both.groupby("Tool").Tool_coded.nunique() == 1).all()


def test_blocks_count_in_any_case():
    sheet = doe.factorial(3, blocks=2, seed=1).rename(columns=str.lower)
    assert doe.aliases(sheet).blocks == ("x1:x2:x3",)
    assert doe.augment(sheet, seed=1).Block.nunique() == 3


def test_a_factor_is_not_lost_with_its_name():
    with pytest.raises(lk.DataError, match="Time_coded but no Time"):
        doe.augment(doe.factorial(RANGES).rename(columns={"Time": "Minutes"}))


@pytest.mark.parametrize("factors", [None, RANGES])
def test_a_few_runs_with_the_same_sum_are_no_mixture(factors):
    done = doe.factorial(RANGES, center=1, seed=1).query("Time + Temp == 260")
    sheet = doe.optimal(factors, augment=done, runs=10, starts=1, seed=1)
    assert {250, 270} < set(sheet.Time + sheet.Temp)


@pytest.mark.parametrize("error", [0.3, 5])
def test_weighing_errors_leave_a_mixture_its_total_and_bounds(error):
    done = doe.mixture(3, total=100, interior=True, seed=1)
    done["x1"] -= error * (done.x1 > 0)
    added = doe.optimal(augment=done, runs=16, starts=1, seed=1)[10:]
    assert_allclose(added.x1 + added.x2 + added.x3, 100)
    assert added.x1.max() == 100


@pytest.mark.parametrize("amount", [0, 50])
def test_a_component_that_was_held_needs_the_equation(amount):
    done = doe.mixture(3, 4, total=100, seed=1).query(f"x3 == {amount}")
    with pytest.raises(lk.LinkfitError, match="x3 does not vary"):
        doe.optimal(augment=done, runs=14)
    ranges = dict.fromkeys(["x1", "x2", "x3"], (0, 100))
    sheet = doe.optimal(ranges, constraints="x1 + x2 + x3 = 100", augment=done, runs=14, starts=1, seed=1)
    assert_allclose(sheet[list(ranges)].sum(axis=1), 100)
    assert sheet.x3.max() == 100


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: doe.evaluate([doe.mixture(3), doe.mixture(3, total=100)]), "same components and total"),
        (lambda: doe.factorial({"a": range(10**12)}), "limit of 50"),
        (lambda: doe.factorial({"a": np.array(1)}), "pair of numbers"),
        (lambda: doe.factorial({"a": ["P"]}), "only the level"),
        (lambda: doe.ccd(RANGES, step=np.ones(2)), "step must be"),
        (lambda: doe.mixture(3, lower={"x1": np.ones(2)}), "lower bound of x1"),
        (lambda: doe.fractional(4, generators=5), "Cannot read the generator"),
        (lambda: doe.optimal(RANGES, runs=8, step=100), "lower step="),
        (lambda: doe.optimal(40, runs=500), "second order in 40 factors"),
        (lambda: doe.save(doe.factorial(2), None), "name of a file"),
        (lambda: doe.save(doe.factorial(2), "runs.csv", responses=3), "cannot name"),
        (lambda: doe.save(doe.factorial(2), "runs.csv", responses="factor_coding"), "cannot name"),
        (lambda: doe.evaluate(doe.factorial(2)).variance([0, 0]), "dict of equally long"),
    ],
)
def test_unusable_arguments(request_, message):
    with pytest.raises(lk.LinkfitError, match=message):
        request_()


def test_other_forms_of_arguments():
    assert doe.factorial({"a": set("QRPTS")}, randomize=False).a.tolist() == list("PQRST")
    assert doe.evaluate(doe.factorial(2)).variance({"x1": 0, "x2": 0}).design.item() == pytest.approx(1 / 4)
    sheet = doe.optimal(RANGES, runs=6, constraints=np.array(["Time <= 88", "Temp <= 177"]), starts=1, seed=1)
    assert sheet[list(RANGES)].max().tolist() == [88, 177]
