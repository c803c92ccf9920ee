"""Effects of two-level factors, Lenth's test, the test for curvature, and their plots."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk

# Filtration rates in standard order: Montgomery, Design and Analysis of Experiments, examples 6.2, 6.7 and 8.1.
RATES = [45, 71, 48, 65, 68, 60, 80, 65, 43, 100, 45, 104, 75, 86, 70, 96]
CENTRE = [73, 75, 66, 69]
RANGES = {"A": (24, 35), "B": (10, 15), "C": (2, 4), "D": (15, 30)}
EFFECTS = {"A": 21.625, "B": 3.125, "C": 9.875, "D": 14.625, "A:C": -18.125, "A:D": 16.625, "A:B:C:D": 1.375}


@pytest.fixture
def runs():
    return lk.doe.factorial(RANGES, randomize=False).assign(y=RATES)


def test_an_unreplicated_factorial_has_the_textbooks_effects_and_lenths_margin(runs):
    fit = lk.rsm("y ~ A * B * C * D", runs)
    table = fit.effects()
    assert_allclose(table.effect[list(EFFECTS)], list(EFFECTS.values()))
    assert_allclose(table.std_error, 2.625)
    assert set(table.index[table.p_value < 0.05]) == {"A", "C", "D", "A:C", "A:D"}
    (margin,) = (line for line in fit.plot("pareto").axes[0].lines if line.get_gid() == "guide")
    assert margin.get_xdata()[0] == pytest.approx(6.75, abs=0.005)


def test_a_saturated_fit_prints_its_effects_and_a_step_that_runs(runs, tmp_path):
    fit = lk.rsm("y ~ A * B * C * D", runs)
    text = str(fit)
    assert "Lenth" in text
    assert "NaN" not in text
    assert eval(text.splitlines()[-1]).terms == ["A", "C", "D", "A:C", "A:D"]
    assert {each.get_text() for each in fit.plot().axes[0].texts} >= {"A", "C", "D", "A:C", "A:D"}
    fit.save(tmp_path / "fit.json")
    assert str(lk.load(tmp_path / "fit.json")) == text


def test_effects_do_not_depend_on_units_text_or_the_sheet(runs):
    wanted = lk.rsm("y ~ A * B * C * D", runs).effects()
    plain = runs[[*RANGES, "y"]].assign(D=np.where(runs.D_coded > 0, "high", "low"))
    with pytest.warns(lk.DataWarning, match="no coding"):
        found = lk.rsm("y ~ A * B * C * D", plain.sample(frac=1, random_state=0)).effects()
    assert_allclose(found[["effect", "p_value"]], wanted[["effect", "p_value"]], rtol=1e-6)
    assert "D = high" in " ".join(found.attrs["notes"])


def test_with_residuals_an_effect_is_twice_its_coefficient(runs):
    fit = lk.rsm("y ~ A * C + A * D", runs, weights=1 + np.arange(16) % 3)
    table, tidy = fit.effects(), fit.tidy().iloc[1:]
    assert_allclose(table[["effect", "std_error", "p_value"]], tidy[["estimate", "std_error", "p_value"]] * [2, 2, 1])


def test_a_half_fraction_names_its_aliases():
    half = lk.doe.fractional(RANGES, generators=["D = ABC"], randomize=False).assign(
        y=[45, 100, 45, 65, 75, 60, 80, 96]
    )
    with pytest.warns(lk.AliasWarning):
        table = lk.rsm("y ~ A * B * C * D", half).effects()
    assert table.effect.tolist() == pytest.approx([19, 1.5, 14, 16.5, -1, -18.5, 19])
    assert table.aliases.tolist() == ["B:C:D", "A:C:D", "A:B:D", "A:B:C", "C:D", "B:D", "A:D"]


def test_a_block_that_the_model_leaves_out_is_an_alias(runs):
    runs["Block"] = np.where(runs.filter(like="_coded").prod(axis=1) > 0, "B1", "B2")
    aliases = lk.rsm("y ~ A * B * C * D", runs).effects().aliases
    assert aliases[aliases != ""].to_dict() == {"A:B:C:D": "Block"}


@pytest.mark.parametrize("factors", [3, 4])
def test_lenths_test_holds_its_level_also_after_a_lost_run(factors):
    random, sheet = np.random.default_rng(factors), lk.doe.factorial(factors, seed=1).filter(regex=r"^x\d$")
    formula = f"y ~ ({' + '.join(f'x{at + 1}' for at in range(factors))})^{factors - 1}"
    fits = (lk.rsm(formula, sheet[1:].assign(y=random.normal(size=len(sheet) - 1))) for _ in range(150))
    assert np.mean([fit.effects().p_value < 0.05 for fit in fits]) < 0.05


def test_effects_without_noise_have_no_tests(runs):
    table = lk.rsm("y ~ A * B * C * D", runs.assign(y=3 * runs.A)).effects()
    assert table.effect.tolist() == pytest.approx([33] + [0] * 14)
    assert table.p_value.isna().all()


def test_the_test_for_curvature_is_the_textbooks(tmp_path):
    sheet = lk.doe.factorial(RANGES, center=4, randomize=False).assign(y=RATES + CENTRE)
    for formula in ("y ~ A * B * C * D", "y ~ FO(A, C)"):
        test = (fit := lk.rsm(formula, sheet)).curvature_test()
        assert (test.statistic, test.df_residual) == pytest.approx((1.5125 / 16.25, 3))
    fit.save(tmp_path / "fit.json")
    assert lk.load(tmp_path / "fit.json").curvature_test() == test


def test_curvature_allows_for_blocks_and_for_the_settings_that_were_reached():
    random = np.random.default_rng(0)
    one = lk.doe.factorial({"A": (0, 10), "B": (0, 10)}, center=3, seed=1)
    sheet = pd.concat([one.assign(Block="B1"), one.assign(Block="B2")[1:]], ignore_index=True)[["A", "B", "Block"]]
    p_values = []
    for _ in range(200):
        typed = sheet.assign(A=sheet.A + random.uniform(-0.3, 0.3, len(sheet)))
        typed["y"] = 5 * typed.A + 9 * (typed.Block == "B2") + random.normal(size=len(sheet))
        fit = lk.rsm("y ~ Block + A + B", typed, coding={"A": (0, 10), "B": (0, 10)})
        p_values.append(fit.curvature_test().p_value)
    assert 0.01 < np.mean(np.array(p_values) < 0.05) < 0.1


def test_refusals_name_what_the_runs_lack(runs):
    with pytest.raises(lk.LinkfitError, match="runs at the centre"):
        lk.rsm("y ~ A + B", runs).curvature_test()
    with pytest.raises(lk.LinkfitError, match="no pure error"):
        lk.rsm("y ~ A + B", lk.doe.factorial(RANGES, center=1).assign(y=[*RATES, 70])).curvature_test()
    with pytest.raises(lk.LinkfitError, match="no residual"):
        lk.rsm("y ~ A * B * C * D", runs).effects("residual")
    with pytest.raises(lk.LinkfitError, match="no such interaction"):
        lk.rsm("y ~ A + B", runs).plot("interaction")


def test_an_interaction_plot_of_a_full_model_joins_the_cell_means(runs):
    ax = lk.rsm("y ~ A * B * C * D", runs).plot("interaction", x="A", y="C").axes[0]
    drawn = [line.get_ydata() for line in ax.lines if line.get_gid() == "means"]
    assert_allclose(drawn, runs.pivot_table("y", "C", "A"))


def test_lenths_error_takes_in_the_effects_that_the_model_leaves_out(runs, tmp_path):
    fit = lk.rsm("y ~ A * C + A * D", runs)
    fit.save(tmp_path / "fit.json")
    for each in (fit, lk.load(tmp_path / "fit.json")):
        assert_allclose(each.effects("lenth").std_error, 2.625)
        assert each.effects("lenth").attrs["df"][0] == 5

    def points(fit):
        found = np.vstack([each.get_offsets() for each in fit.plot("half_normal").axes[0].collections])
        return np.sort(found, axis=0)

    assert_allclose(points(fit), points(lk.rsm("y ~ .^4", runs)))


def test_the_scatter_of_reached_settings_does_not_separate_aliases():
    random = np.random.default_rng(1)
    plan = lk.doe.fractional(dict.fromkeys("ABCDEF", (10, 20)), runs=16, seed=1)
    sheet = plan.assign(**{name: plan[name] + random.normal(0, 0.1, 16) for name in "ABCDEF"})
    sheet["y"] = sheet.A + 0.2 * (sheet.A - 15) * (sheet.B - 15) + random.normal(0, 0.3, 16)
    with pytest.warns(lk.AliasWarning):
        found, planned = (lk.rsm("y ~ .^2", each).effects() for each in (sheet, plan.assign(y=sheet.y)))
    assert found.aliases.to_dict() == planned.aliases.to_dict()
    alone = lk.rsm(f"y ~ {' + '.join(found.index)}", sheet)
    assert_allclose(found.effect, 2 * alone.coef[found.index])


def test_where_text_interacts_the_summary_has_effects_and_their_aliases():
    half = lk.doe.fractional({**RANGES, "B": ["old", "new"]}, generators=["D = ABC"], randomize=False)
    fit = lk.rsm("y ~ A * B", half.assign(y=[45, 100, 45, 65, 75, 60, 80, 96]))
    # The coefficient of A:B[old] has the other sign, so the sentence must not name it.
    assert fit.aliases() == ["A:B is aliased. It estimates A:B + C:D."]
    assert "\nEffects:\n" in str(fit)
    assert "\nEffects:\n" not in str(fit.update(". ~ A * C + B"))


def test_the_dot_of_a_run_sheet_is_its_factors(runs):
    assert lk.rsm("y ~ .", runs.assign(other=RATES[::-1])).terms == list(RANGES)


def test_text_in_a_group_and_numbered_blocks_are_told_the_way(runs):
    with pytest.raises(lk.FormulaError, match="write it outside"):
        lk.rsm("y ~ FO(A, B)", runs.assign(B=np.where(runs.B_coded > 0, "new", "old")))
    numbered = runs.assign(block=[1, 2, 3, 4, 4, 3, 2, 1, 2, 1, 4, 3, 3, 4, 1, 2])
    with pytest.warns(lk.DataWarning, match=r"write factor\(block\)"):
        lk.rsm("y ~ block + A", numbered)
    assert lk.rsm("y ~ factor(block) + A", numbered).df_residual == 11


def test_a_lack_of_fit_that_no_term_mends_points_to_the_scale(runs):
    # Advance rates of a drill: Daniel (1976), Applications of Statistics to Industrial Experimentation.
    rates = [1.68, 1.98, 3.28, 3.44, 4.98, 5.70, 9.97, 9.07, 2.07, 2.44, 4.09, 4.53, 7.77, 9.43, 11.75, 16.3]
    fit = lk.rsm("y ~ B + C + D", runs.assign(y=rates))
    assert "box_cox()" in str(fit.check())
    assert "log(y)" in str(fit.box_cox())


def test_an_experiment_in_text_alone_has_the_same_effects(runs, tmp_path):
    text = pd.DataFrame({name: np.where(runs[f"{name}_coded"] > 0, "+", "-") for name in RANGES}).assign(y=RATES)
    fit = lk.rsm("y ~ A * B * C * D", text)
    assert_allclose(fit.effects().effect[list(EFFECTS)], list(EFFECTS.values()))
    smaller = eval(str(fit).splitlines()[-1])
    assert smaller.step().effects().effect["A:C"] == pytest.approx(-18.125)
    assert [fit.plot(kind).axes for kind in ("pareto", "interaction")]
    smaller.report(tmp_path / "report.html")
    smaller.save(tmp_path / "fit.json")
    assert str(lk.load(tmp_path / "fit.json")) == str(smaller)
    for ask in (smaller.optimize, smaller.canonical, smaller.steepest, lambda: smaller.plot("contour")):
        with pytest.raises(lk.LinkfitError, match="no numeric factor"):
            ask()
    with pytest.raises(lk.LinkfitError, match="no numeric factor"):
        lk.desirability([lk.maximize(smaller, 50, 100)])


@pytest.mark.parametrize("other", [["u", "v", "w"], [1.0, 2.0, 3.0, 4.0, 6.0, 20.0]], ids=["levels", "covariate"])
def test_an_effect_is_the_mean_over_a_variable_that_it_interacts_with(runs, other):
    runs = pd.concat([runs.assign(M=each) for each in other], ignore_index=True)
    runs["y"] += np.repeat(np.arange(len(other)) ** 2, 16) * runs.A_coded * (1 + runs.C_coded) + np.sin(runs.index)
    effects = lk.rsm("y ~ M * A * C", runs).effects().effect
    signs = {"A": runs.A_coded, "C": runs.C_coded, "A:C": runs.A_coded * runs.C_coded}
    assert effects.to_dict() == pytest.approx({name: 2 * (runs.y * sign).mean() for name, sign in signs.items()})


@pytest.mark.filterwarnings("ignore::linkfit.AliasWarning")
def test_an_interaction_that_is_lost_to_blocks_has_a_step_that_gives_the_optimum():
    sheet = lk.doe.factorial(3, blocks=2, seed=1)
    fit = lk.rsm("y ~ Block + x1 * x2 * x3", sheet.assign(y=sheet.x1 - sheet.x2 + sheet.x3 + 9 * (sheet.Block == "B2")))
    with pytest.raises(lk.LinkfitError, match="cannot estimate") as refusal:
        fit.optimize()
    assert eval(str(refusal.value).partition("without: ")[2]).optimize().point.tolist() == [1, -1, 1]


@pytest.mark.parametrize(("levels", "term"), [(["old", "new"], "S"), ((3, 4), "factor(S)")])
def test_effects_follow_a_category_that_the_lab_changed(levels, term):
    runs = lk.doe.factorial({"A": (10, 20), "B": (1, 2), "S": levels}, replicates=2, randomize=False)
    runs.loc[0, "S"] = levels[1]
    side = np.where(runs["S"] == levels[1], 1, -1)
    runs["y"] = 2 * runs.A_coded + 3 * side + runs.A_coded * side
    runs.loc[[7, 15], "y"] += [0.1, -0.1]  # two runs at the same settings
    table = lk.rsm(f"y ~ A * {term} + B", runs).effects()
    assert_allclose(table.effect[["A", "B", "S", "A:S"]], [4, 0, 6, 2], atol=1e-10)


@pytest.mark.parametrize(("levels", "term"), [(["q", "p", "r"], "S"), ([1, 2, 3], "factor(S)")])
def test_the_two_categories_that_are_left_of_three_are_low_and_high(levels, term):
    runs = lk.doe.factorial({"A": (10, 20), "B": (1, 2), "S": levels}, randomize=False)
    side = np.where(runs["S"] == levels[1], 1, -1)
    runs["y"] = np.where(runs["S"] == levels[2], np.nan, 2 * runs.A_coded + 3 * side + runs.A_coded * side)
    runs["y"] += 0.1 * runs.A_coded * runs.B_coded
    fit = lk.rsm(f"y ~ A * {term} + B", runs)
    assert_allclose(fit.effects().effect[["A", "B", "S", "A:S"]], [4, 0, 6, 2], atol=1e-10)
    assert not fit.aliases()


def test_a_sheets_factor_has_its_effect_although_it_is_named_as_a_block_is():
    runs = lk.doe.factorial({"A": (10, 20), "B": (1, 2), "Plate": ["steel", "glass"]}, randomize=False)
    runs["y"] = 2 * runs.A_coded + 3 * runs.Plate_coded + runs.A_coded * runs.Plate_coded
    runs["y"] += 0.1 * runs.A_coded * runs.B_coded
    table = lk.rsm("y ~ A * Plate + B", runs).effects()
    assert_allclose(table.effect[["A", "Plate", "A:Plate"]], [4, 6, 2])


@pytest.mark.parametrize(
    ("levels", "formula"), [([1, 2, 3, 4], "A * B + C"), ([100, 120, 400], "A * B + C"), (["p", "q", "r"], "A * B")]
)
def test_the_pure_error_for_curvature_is_among_runs_at_the_same_level(levels, formula):
    runs = lk.doe.factorial({"A": (10, 20), "B": (1, 2), "C": levels}, center=3, randomize=False)
    runs["y"] = 3 * runs.C_coded**2 + np.random.default_rng(0).normal(0, 0.1, len(runs))
    repeats = len(runs) - len(runs.drop_duplicates(["A", "B", "C"]))
    assert lk.rsm(f"y ~ {formula}", runs).curvature_test().df_residual == repeats


def test_an_infinite_coded_value_of_a_factor_that_is_left_out_does_not_stop_the_effects(runs):
    runs.loc[0, "B_coded"] = np.inf
    assert_allclose(lk.rsm("y ~ A * C", runs).effects().effect, [EFFECTS[name] for name in ("A", "C", "A:C")])
