import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk


@pytest.fixture
def planes():
    """Fits of A + B and A - B, exact but for noise that no term can follow."""
    runs = lk.doe.factorial({"A": (0, 10), "B": (0, 10)}, center=2, randomize=False)
    noise = 0.004 * (runs.A - 5) * (runs.B - 5)
    runs = runs.assign(total=runs.A + runs.B + noise, gap=runs.A - runs.B + noise)
    return lk.rsm("total ~ FO(A, B)", runs), lk.rsm("gap ~ FO(A, B)", runs)


def test_derringer_and_suichs_tyre_tread():
    tread = pd.DataFrame(
        {
            "x1": [-1, 1] * 4 + [-1.633, 1.633] + [0] * 10,
            "x2": [-1, -1, 1, 1] * 2 + [0, 0, -1.633, 1.633] + [0] * 8,
            "x3": [1, -1, -1, 1, -1, 1, 1, -1, 0, 0, 0, 0, -1.633, 1.633] + [0] * 6,
        }
    )
    responses = [
        "102 120 117 198 103 132 132 139 102 154 96 163 116 153 133 133 140 142 145 142",
        "900 860 800 2294 490 1289 1270 1090 770 1690 700 1540 2184 1784 1300 1300 1145 1090 1260 1344",
        "470 410 570 240 640 270 410 380 590 260 520 380 520 290 380 380 430 430 390 390",
        "67.5 65 77.5 74.5 62.5 67 78 70 76 70 63 75 65 71 70 68.5 68 68 69 70",
    ]
    abrasion, modulus, elongation, hardness = (
        lk.rsm("y ~ SO(x1, x2, x3)", tread.assign(y=np.array(text.split(), float))) for text in responses
    )
    best = lk.desirability(
        [
            lk.maximize(abrasion, 120, 170),
            lk.maximize(modulus, 1000, 1300),
            lk.target(elongation, 400, 500, 600),
            lk.target(hardness, 60, 67.5, 75),
        ]
    )
    # The optimum of their paper of 1980.
    assert best.desirability == pytest.approx(0.583, abs=5e-4)
    assert_allclose(best.point, [-0.05, 0.145, -0.868], atol=0.005)
    assert_allclose(best.predicted, [129.5, 1300, 465.7, 68.0], rtol=1e-3)


@pytest.mark.parametrize("limits", [(2, 3), (2, None), (2, 2.00001), (2, 1e12)])
def test_within_only_limits_the_other_goals(planes, limits):
    total, gap = planes
    best = lk.desirability([lk.maximize(total, 0, 20), lk.within(gap, *limits)])
    assert_allclose(best.point, [10, 8], atol=1e-4)
    assert_allclose([*best.individual, best.desirability], [0.9, 1, 0.9**0.5], atol=1e-5)


def test_within_alone_gives_the_deepest_point(planes):
    total, gap = planes
    best = lk.desirability([lk.within(total, 11, 13), lk.within(gap, -1, 5)])
    assert_allclose([*best.point, best.desirability], [7, 5, 1], atol=1e-5)
    # The product (total - 12) * (gap - 2) is greatest on the side A = 10.
    assert_allclose(lk.desirability([lk.within(total, 12), lk.within(gap, 2)]).point, [10, 5], atol=1e-4)


def test_within_on_a_falling_transform_with_a_pole(sheet):
    fit = lk.rsm("1/z ~ FO(A, B)", sheet.assign(z=1 / (1.5 + sheet.A_coded + sheet.saddle / 100)))
    best = lk.desirability([lk.maximize(fit, 0, 10), lk.within(fit, None, 2)], region="box")
    assert_allclose(best.predicted, 2, rtol=1e-4)


def test_limits_that_cannot_be_met_warn(planes):
    total, gap = planes
    with pytest.warns(lk.LinkfitWarning, match="No settings"):
        assert lk.desirability([lk.within(total, 19), lk.within(gap, 5)]).desirability == 0


@pytest.mark.parametrize("limits", [(None, None), (3, 2), (2, 2), ("2", None), (np.nan, 3)])
def test_bad_limits_are_refused(planes, limits):
    with pytest.raises(lk.LinkfitError, match="limit"):
        lk.within(planes[0], *limits)


@pytest.mark.parametrize(
    ("response", "constraints"),
    [("y", ["A + 5 * B <= 92"]), ("1/y", ["A - 5 * B = 72"]), ("log(y)", ["A <= 82", "B >= 2.5"])],
)
def test_one_goal_gives_the_constrained_optimum_and_its_intervals(sheet, response, constraints):
    fit = lk.rsm(f"{response} ~ Block + SO(A, B)", sheet)
    exact = fit.optimize(constraints=constraints, level=0.9)
    best = lk.desirability([lk.maximize(fit, 60, 90)], level=0.9, constraints=constraints)
    assert_allclose(best.point, exact.point, atol=1e-3)
    assert_allclose([best.confidence.loc["y"], best.prediction.loc["y"]], [exact.confidence, exact.prediction], 1e-5)
    assert "cut to the constraints" in str(best)


def test_the_intervals_are_those_of_predict(planes):
    best = lk.desirability([lk.target(planes[0], 5, 12, 15), lk.within(planes[1], 1, 2)])
    for name, fit in zip(["total", "gap"], planes, strict=True):
        for kind in ("confidence", "prediction"):
            expected = fit.predict(best.point.to_frame().T, interval=kind)[["lower", "upper"]].iloc[0]
            assert_allclose(getattr(best, kind).loc[name], expected)


def test_a_constraint_may_join_the_factors_of_different_fits(sheet):
    goals = [
        lk.maximize(lk.rsm(f"z ~ FO({x})", sheet.assign(z=sheet[x] + sheet.y / 1e6)), *ends)
        for x, ends in [("A", (80, 95)), ("B", (1, 4))]
    ]
    # The product (A - 80) * (B - 1) is greatest where each takes half of the room.
    assert_allclose(lk.desirability(goals, constraints="A + 5 * B <= 95").point, [85, 2], atol=1e-3)


@pytest.mark.parametrize("constraint", ["A >= 100", "A + 5 * B >= 108"])
def test_constraints_beyond_the_region_are_refused(sheet, constraint):
    with pytest.raises(lk.LinkfitError, match="Loosen"):
        lk.desirability([lk.maximize(lk.rsm("y ~ SO(A, B)", sheet), 60, 90)], constraints=[constraint])


def test_a_target_that_many_settings_meet_is_met_near_the_middle():
    runs = lk.doe.factorial(2, center=2, seed=1)
    fit = lk.rsm("y ~ x1 + x2", runs.assign(y=runs.x1 + runs.x2 + (runs.std_order > 4) * (runs.std_order - 5.5)))
    best = lk.desirability([lk.target(fit, 0, 0.5, 1)])
    assert best.desirability == pytest.approx(1)
    # The line of such settings runs from (-0.5, 1) to (1, -0.5).
    assert best.point.tolist() == pytest.approx([0.25, 0.25], abs=0.25)


@pytest.mark.parametrize("term", ["log(B)", "factor(B)"])
def test_a_factor_that_is_a_covariate_of_another_fit_must_be_held(term):
    runs = lk.doe.factorial({"A": (0, 10), "B": (1, 9)}, levels=3, randomize=False)
    noise = 0.004 * (runs.A - 5) * (runs.B - 5)
    runs = runs.assign(total=runs.A + runs.B + noise, cost=runs.A + np.log(runs.B) + noise)
    cost = lk.rsm(f"cost ~ FO(A) + {term}", runs)
    goals = [lk.maximize(lk.rsm("total ~ FO(A, B)", runs), 0, 20), lk.minimize(cost, 0, 10)]
    with pytest.raises(lk.LinkfitError, match="B is a factor of one fit"):
        lk.desirability(goals)
    best = lk.desirability(goals, at={"B": 9})
    assert best.predicted["cost"] == pytest.approx(best.point["A"] + np.log(9))


@pytest.fixture
def cut():
    """A sheet whose best corner is ruled out, with a response that is each factor."""
    runs = lk.doe.optimal({"A": (0, 10), "B": (0, 10)}, runs=8, constraints=["A + B <= 17"], starts=1, seed=1)
    noise = np.random.default_rng(0).normal(0, 0.001, len(runs))
    return runs.assign(y=runs.A + noise, z=runs.B - noise, total=runs.A + runs.B + noise)


def test_a_sheets_constraint_holds_however_the_formula_spells_its_factors(cut):
    assert lk.rsm("total ~ FO(a, b)", cut).optimize().point.sum() == pytest.approx(17)


def test_a_sheets_constraint_holds_where_only_the_fits_together_have_its_factors(cut, tmp_path):
    lk.rsm("y ~ FO(A)", cut).save(tmp_path / "y.json")
    lk.rsm("z ~ FO(B)", cut).save(tmp_path / "z.json")
    fits = [lk.load(tmp_path / name) for name in ("y.json", "z.json")]
    assert_allclose(lk.desirability([lk.maximize(fit, 0, 20) for fit in fits]).point, 8.5, atol=0.01)
    assert fits[0].optimize().point["A"] == 10


def test_a_factor_that_two_fits_spell_differently_is_refused(cut):
    goals = [lk.maximize(lk.rsm("y ~ FO(A)", cut), 0, 20), lk.minimize(lk.rsm("total ~ FO(a, B)", cut), 0, 20)]
    with pytest.raises(lk.LinkfitError, match="Spell it alike"):
        lk.desirability(goals)


def test_new_units_of_a_constrained_factor_draw_a_warning(cut):
    tenths = cut.assign(A=cut.A / 10)
    with pytest.warns(lk.DataWarning, match="units or the range of A changed"):
        fit = lk.rsm("total ~ FO(A, B)", tenths)
    best = fit.optimize(region="box", constraints=["10 * A + B <= 17"])
    assert best.predicted == pytest.approx(17, abs=0.01)
