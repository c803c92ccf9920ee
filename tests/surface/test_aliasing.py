import numpy as np
import pytest

import linkfit as lk


def fraction(*generators, **options):
    factors = {name: (10 * at, 11 * at + 2) for at, name in enumerate("ABCDE"[: 3 + len(generators)])}
    runs = lk.doe.fractional(factors, generators=generators, seed=1, **options)
    return runs.assign(y=np.sin(runs.run))


def test_aliases_take_in_the_factors_that_the_formula_leaves_out(tmp_path):
    fit = lk.rsm("y ~ FO(A, C, D) + A:C", fraction("D = -ABC", center=2))
    assert fit.aliases() == ["A:C is aliased. It estimates A:C - B:D."]
    fit.save(tmp_path / "fit.json")
    assert all("A:C - B:D" in str(each) for each in (fit, fit.robust(), lk.load(tmp_path / "fit.json")))


def test_an_effect_that_the_fit_dropped_is_named_with_the_one_that_holds_it():
    with pytest.warns(lk.AliasWarning):
        fit = lk.rsm("y ~ SO(A, B, C, D)", fraction("D = ABC", center=3))
    assert "A:B is aliased. It estimates A:B + C:D." in fit.aliases()
    assert "A^2 is aliased. It estimates A^2 + B^2 + C^2 + D^2." in fit.aliases()


def test_a_typed_table_needs_no_coded_columns():
    runs = fraction("D = AB", "E = AC").filter(regex="^([A-E]|y|run)$")
    runs = runs.assign(E=np.where(runs.E > 40, "high", "low"), ok=runs.y > 0.9, note="x")
    with pytest.warns(lk.DataWarning, match="no coding"):
        fit = lk.rsm("y ~ FO(A, B)", runs)
    assert fit.aliases() == ["A is aliased. It estimates A + B:D + C:E.", "B is aliased. It estimates B + A:D."]


@pytest.mark.parametrize("name", ["runs.csv", "runs.xlsx"])
def test_a_sheet_may_be_edited_after_the_fit(tmp_path, name):
    lk.doe.save(fraction("D = ABC"), path := tmp_path / name)
    fit = lk.rsm("y ~ FO(A, C) + A:C", path)
    path.unlink()
    assert "B:D" in str(fit)


def test_partial_aliases_are_the_bias_that_an_omitted_effect_causes():
    runs = lk.doe.plackett_burman(4, runs=12, seed=1)
    fit = lk.rsm("y ~ FO(x1, x2)", runs.assign(y=runs.x3 * runs.x4))
    assert fit.aliases()[0].startswith("x1 is partly aliased")
    assert f"{'+' if fit.coef['x1'] > 0 else '-'} {abs(fit.coef['x1']):.2f} x3:x4" in fit.aliases()[0]


def test_sound_designs_and_observed_data_have_none(sheet):
    full = lk.doe.factorial(4, seed=1)
    full = full.assign(y=np.sin(full.run), Tool=np.where(full.x4 > 0, "new", "old"))
    fits = [
        lk.rsm("y ~ Block + SO(A, B)", sheet),
        lk.rsm("y ~ FO(x1, x2) + x2:x1", full),
        lk.rsm("y ~ Tool * FO(x1, x2)", full.drop(columns=["x4", "x4_coded"])),
        lk.rsm("y ~ FO(x1_coded, x2_coded)", full),
        lk.rsm("stack.loss ~ FO(Air.Flow)", lk.datasets.load("stackloss"), coding={"Air.Flow": (50, 80)}),
    ]
    assert [fit.aliases() for fit in fits] == [[]] * len(fits)
