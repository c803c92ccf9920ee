from decimal import Decimal
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

import linkfit as lk
from linkfit import doe
from linkfit.doe.reading import read_sheet
from linkfit.doe.sheet import with_constraints

TWO = {"Time": (80, 90), "Temp": (170, 180)}
SHARES = dict.fromkeys("abc", (0, 1))


def optimal(*arguments, starts=3, **options):
    return doe.optimal(*arguments, starts=starts, seed=1, **options)


def printed(sheet, names):
    """The settings as exact decimals."""
    return sheet[list(names)].map(lambda value: Decimal(repr(value)))


def test_main_effects_of_categories_form_a_latin_square():
    sheet = optimal(dict.fromkeys("RST", ("x", "y", "z")), "~ R + S + T", runs=9)
    for pair in ("RS", "RT", "ST"):
        assert not sheet.duplicated(list(pair)).any()


def test_listed_levels_are_the_only_ones_used():
    assert optimal({"V": [100, 200, 400, 450]}, runs=6).V.value_counts().drop([100, 450]).sum() == 2
    assert set(optimal({"V": [100, 200, 400]}, runs=6).V) == {100, 200, 400}


def test_blocks_of_three_form_the_balanced_incomplete_block_design():
    sheet = optimal({"Variety": list("abcdefg")}, runs=21, blocks=7)
    incidence = pd.crosstab(sheet.Variety, sheet.Block).to_numpy()
    assert_allclose(incidence @ incidence.T, 2 * np.eye(7) + 1)


def test_two_blocks_confound_the_highest_interaction():
    sheet = optimal(3, "~ .^2", runs=8, blocks=2)
    assert (sheet.x1 * sheet.x2 * sheet.x3).groupby(sheet.Block).sum().abs().tolist() == [4, 4]


@pytest.mark.parametrize("criterion", ["D", "I"])
def test_unequal_blocks_equal_an_exhaustive_search(criterion):
    moments = np.pad([[1, 0, 1 / 3], [0, 1 / 3, 0], [1 / 3, 0, 1 / 5]], (0, 1))

    def loss(settings):
        x = np.column_stack([np.vander(settings, 3, increasing=True), np.repeat([5, -2], [2, 5])])
        information = x.T @ x + 1e-9 * np.eye(4)
        return -np.linalg.det(information) if criterion == "D" else np.trace(np.linalg.solve(information, moments))

    small, large = (list(combinations_with_replacement([-1.0, 0.0, 1.0], size)) for size in (2, 5))
    sheet = optimal(1, runs=7, blocks=[2, 5], levels=3, criterion=criterion)
    assert loss(sheet.x1) == pytest.approx(min(loss(first + second) for first in small for second in large))


def test_each_block_has_its_centre_runs():
    sheet = optimal(TWO | {"S": ["p", "q"]}, "~ Time + Temp + S", runs=12, blocks=2, center=2)
    assert (
        pd.crosstab(*(sheet.query("Time == 85 and Temp == 175")[name] for name in ("Block", "S"))).eq(1).all(axis=None)
    )


def test_vertices_off_the_grid_are_reached():
    sheet = optimal(TWO, "~ Time + Temp", runs=3, constraints="Time + Temp <= 257.37")
    assert sorted(zip(sheet.Time, sheet.Temp, strict=True)) == [(80, 170), (80, 177.37), (87.37, 170)]


@pytest.mark.parametrize("seed", range(4))
def test_printed_runs_meet_the_constraints_in_few_digits(seed):
    weights = np.random.default_rng(seed).integers(1, 9, 3).tolist()
    limit = Decimal(sum(weights)) * Decimal("4.37")
    text = f"{weights[0]} * A + {weights[1]} * B + {weights[2]} * C <= {limit}"
    factors = {"A": (0, 10), "B": (1, 8), "C": [0, 2, 5]}
    runs = printed(optimal(factors, runs=12, constraints=[text, "A >= B / 3"], starts=1), "ABC")
    assert (runs.to_numpy() @ weights <= limit).all()
    assert (3 * runs.A >= runs.B).all()
    assert runs.map(lambda value: value == round(value, 3)).all(axis=None)


def test_a_vertex_at_thirds_is_rounded_into_the_region():
    factors = {"a": (12, 59), "b": (13, 63), "c": (17, 34), "d": (11, 19)}
    sheet = optimal(factors, runs=12, constraints=["a + b + c + d = 114", "3 * (b + c - d) <= 91.1 + 2 * a"], starts=1)
    runs = printed(sheet, "abcd")
    assert (runs.sum(axis=1) == 114).all()
    assert (runs.to_numpy() @ [-2, 3, 3, -3] <= Decimal("91.1")).all()
    assert runs.map(lambda value: value == round(value, 3)).all(axis=None)


def test_a_thin_region_has_the_design_of_a_wide_one():
    # In the sum and in Time this is a square, whose best nine runs are the three-level factorial.
    band = "199.99 <= Time + Temp <= 200.01"
    sheet = optimal({"Time": (80, 90), "Temp": (100, 130)}, runs=9, constraints=band)
    runs = set(zip(sheet.Time, (sheet.Time + sheet.Temp).round(8), strict=True))
    assert runs == {(time, total) for time in (80, 85, 90) for total in (199.99, 200, 200.01)}


def test_i_criterion_averages_over_the_constrained_region():
    sheet = optimal({"A": (0, 10)}, runs=8, criterion="I", constraints="A <= 4")
    assert_allclose(sorted(sheet.A), [0, 0, 2, 2, 2, 2, 4, 4], atol=0.05)


def test_a_step_is_kept_with_and_without_constraints():
    for constraints in (None, "Time + Temp <= 263.37"):
        sheet = optimal(TWO, runs=7, step=2, constraints=constraints)
        assert (sheet[list(TWO)] % 2 == 0).all(axis=None)
    assert (sheet.Time + sheet.Temp).max() == 262


@pytest.mark.parametrize("names", ["ab", "abcd"])
def test_the_best_mixture_is_the_simplex_lattice(names):
    # Kiefer's result for Scheffe's quadratic.
    lattice = doe.mixture(list(names), seed=1)[list(names)]
    sheet = optimal(dict.fromkeys(names, (0, 1)), runs=len(lattice), constraints=f"{' + '.join(names)} = 1")
    assert sorted(sheet[list(names)].to_numpy().tolist()) == sorted(lattice.to_numpy().tolist())


def test_a_bounded_mixture_keeps_its_total_and_is_fitted_in_pseudocomponents():
    factors = {"a": (40, 60), "b": (10, 47), "c": (10, 33)}
    sheet = optimal(factors, runs=10, criterion="I", center=1, constraints="a + b + c = 100")
    assert (printed(sheet, "abc").sum(axis=1) == 100).all()
    assert all(sheet[name].between(*ends).all() for name, ends in factors.items())
    a, b, c = ((sheet[name] - low) / 40 for name, (low, _) in factors.items())
    sheet["y"] = a + 2 * b + 3 * c + 4 * a * c + 1e-6 * np.sin(sheet.run)
    assert_allclose(lk.rsm("y ~ 0 + FO(a, b, c) + TWI(a, b, c)", sheet).coef, [1, 2, 3, 0, 4, 0], atol=1e-3)


def test_runs_that_nearly_repeat_are_replicates():
    factors = {"a": (10, 40), "b": (20, 60), "c": (20, 50)}
    sheet = optimal(factors, runs=10, criterion="I", constraints="a + b + c = 100")
    assert pdist(sheet[list(factors)].drop_duplicates()).min() > 1


def test_a_mixture_with_other_factors():
    sheet = optimal(SHARES | {"T": (20, 30), "S": ["p", "q"]}, runs=16, constraints="a + b + c = 1", starts=1)
    assert doe.evaluate(sheet).measures.estimable.all()


def test_augmenting_a_half_fraction_gives_the_other_half(tmp_path):
    half = doe.fractional(dict.fromkeys("ABC", (0, 10)), runs=4, seed=1).assign(y=[1.5, 2.5, 3.5, 4.5])
    doe.save(half, tmp_path / "half.csv")
    sheet = optimal(model="~ .^2", augment=tmp_path / "half.csv", runs=8)
    pd.testing.assert_frame_equal(sheet.loc[:3, half.columns], half, check_dtype=False)
    assert sheet.Block.tolist() == ["B1"] * 4 + ["B2"] * 4
    assert not sheet.duplicated(list("ABC")).any()


def test_plain_runs_are_kept_as_they_were_reached():
    old = pd.DataFrame({"Time": [80.2, 91.3, 85], "Temp": [171, 179, 170.4], "y": [1, 2, 3]})
    sheet = optimal(TWO, augment=old, runs=11, blocks=2)
    assert_allclose(sheet.loc[:2, old.columns], old)
    assert_allclose(sheet.Time_coded, (sheet.Time - 85) / 5)
    assert sheet.Block.value_counts().to_dict() == {"B1": 3, "B2": 4, "B3": 4}
    assert sheet.run.tolist() == list(range(1, 12))


def test_a_wider_range_recodes_the_earlier_runs():
    sheet = optimal(TWO | {"Time": (80, 100)}, augment=doe.factorial(TWO, seed=1), runs=10)
    assert_allclose(sheet.Time_coded, (sheet.Time - 90) / 10)


def test_an_augmented_mixture_keeps_its_total():
    old = doe.mixture(list("abc"), 1, total=100, lower={"a": 20}, seed=1)
    sheet = optimal(augment=old, runs=8)
    assert (printed(sheet, "abc").sum(axis=1) == 100).all()
    assert_allclose(sheet.a_coded, (sheet.a - 20) / 80)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blocks": [4, 4]}, r"sizes \[4, 4\] hold 8 runs, but there are 9"),
        ({"blocks": [8, 1]}, "a block would have 1"),
        ({"blocks": 4, "runs": 8}, "with 4 blocks it needs at least 9 runs"),
        ({"constraints": ["Time <= 88", "Time + Temp <= 255", "Temp >= 178"]}, "255', 'Temp >= 178' together"),
        ({"constraints": "Time + Temp <= 250"}, "Only one setting"),
        ({"constraints": "Time <= 80"}, "within the constraints can estimate"),
        ({"constraints": "Time + Temp = 261", "model": "~ Time", "step": 2}, "such steps"),
        ({"augment": doe.factorial(TWO, seed=1), "runs": 4}, "pass runs=8"),
        ({"augment": doe.factorial(TWO, seed=1), "runs": 6}, "at least 7 runs"),
        ({"augment": doe.factorial(TWO | {"P": (0, 1)}, seed=1)}, "also varies P"),
        ({"factors": SHARES, "constraints": "a + b + c = 1", "model": "~ a + b + c"}, "no intercept"),
        ({"factors": SHARES | {"c": [0, 0.1, 0.2]}, "constraints": "a + b + c = 1"}, "Give c a"),
        ({"factors": None}, "Give the factors"),
    ],
)
def test_impossible_requests(options, message):
    with pytest.raises(lk.LinkfitError, match=message):
        optimal(**{"factors": TWO, "runs": 9} | options)


def test_a_few_runs_that_share_a_sum_by_chance_are_no_mixture():
    made = pd.DataFrame({"Time": [80, 85, 90], "Temp": [180, 175, 170]})
    sheet = optimal(TWO, "~ Time * Temp", runs=8, augment=made)
    assert {(80, 170), (90, 180)} <= set(zip(sheet.Time, sheet.Temp, strict=True))


@pytest.mark.parametrize("total", [1, 40])
def test_the_pure_components_of_a_plain_table_are_a_mixture(total):
    made = pd.DataFrame(total * np.eye(3), columns=list("abc"))
    sheet = optimal(dict.fromkeys("abc", (0, total)), runs=9, augment=made)
    assert_allclose(sheet[list("abc")].sum(axis=1), total)


def test_a_search_that_stops_early_is_within_a_thousandth_of_the_face_centred_design(quadratic):
    found, classic = (
        quadratic(each) for each in (doe.optimal(3, runs=14, seed=1), doe.ccd(3, alpha="face", center=0, blocks=1))
    )
    assert (np.linalg.det(found.T @ found) / np.linalg.det(classic.T @ classic)) ** (1 / 10) > 0.999


def test_a_sheet_keeps_an_equation_that_is_no_mixtures(tmp_path):
    factors = {"A": (0, 10), "B": (0, 10), "C": (0, 12)}
    equation = ["A + 2 * B = C"]
    sheet = optimal(factors, "~ A * B", runs=6, constraints=equation)
    doe.save(sheet, path := tmp_path / "runs.csv")
    more = optimal(None, "~ A * B", augment=path, runs=10)
    assert_allclose(more.A + 2 * more.B, more.C, atol=1e-12)
    told = doe.evaluate(sheet, "~ A * B", constraints=equation)
    pd.testing.assert_frame_equal(doe.evaluate(path, "~ A * B").measures, told.measures)


@pytest.mark.parametrize("extend", [doe.fold_over, doe.augment])
def test_added_runs_that_break_a_sheets_constraint_draw_a_warning(extend):
    limits = ["A + B + C + D <= 30", "A - B <= 30"]
    sheet = doe.factorial(dict.fromkeys("ABCD", (0, 10)), randomize=False).iloc[:-1]
    sheet = with_constraints(sheet, limits)
    options = {"alpha": 4} if extend is doe.augment else {}
    with pytest.warns(lk.DataWarning) as caught:
        more = extend(sheet, **options)
    broken = (more[list("ABCD")].sum(axis=1) > 30).sum()
    assert any(f"{limits[0]!r}, which {broken} of" in str(each.message) for each in caught)
    assert read_sheet(more).constraints == limits[1:]
