import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk

CROSSED = "y ~ Block + Supplier * FO(A, B) + TWI(A, B) + PQ(A, B)"


@pytest.fixture
def suppliers(sheet):
    """P peaks at 80 where A is 82, and Q at 83 where A is 88."""
    runs = pd.concat([sheet.assign(Supplier=name) for name in "PQ"], ignore_index=True)
    q, noise = runs.Supplier == "Q", np.random.default_rng(0).normal(0, 0.01, len(runs))
    hill = np.where(q, 83, 80) - (runs.A - np.where(q, 88, 82)) ** 2 / 5 - (runs.B - 2) ** 2
    return runs.assign(y=hill + np.where(runs.Block == "B1", 1, -1) + noise)


def test_the_best_level_is_chosen_and_blocks_are_averaged(suppliers):
    fit = lk.rsm(CROSSED, suppliers)
    for best in (fit.optimize(), lk.desirability([lk.maximize(fit, 70, 90)])):
        assert best.levels == {"Supplier": "Q"}
        assert_allclose([*best.point, np.sum(best.predicted)], [88, 2, 83], atol=0.02)
        assert "Supplier = Q" in str(best)
        assert "averaged over Block" in str(best)
    assert fit.optimize("min").levels == {"Supplier": "P"}
    assert fit.optimize(82).levels == {"Supplier": "Q"}


def test_levels_can_be_held_or_averaged(suppliers):
    fit = lk.rsm(CROSSED, suppliers)
    held, mean = fit.optimize(at={"Supplier": "P", "Block": "B1"}), fit.optimize(at={"Supplier": ["P", "Q"]})
    assert_allclose([held.point.A, held.predicted, mean.point.A], [82, 81, 85], atol=0.02)
    assert held.levels == mean.levels == {}


@pytest.mark.parametrize(("name", "chosen"), [("block", 0), ("Day", 0), ("batch_no", 0), ("Blocker", 1), ("Tool", 1)])
def test_a_block_is_known_by_its_name(sheet, name, chosen):
    runs = sheet.rename(columns={"Block": name}).replace({"B1": "1", "B2": "2"}).astype({name: int})
    assert lk.rsm(f"y ~ factor({name}) + SO(A, B)", runs).optimize().levels == ({name: "2"} if chosen else {})


def test_a_combination_that_cannot_be_estimated_is_passed_over(suppliers):
    runs = suppliers.rename(columns={"Block": "Line"}).query("not (Line == 'B1' and Supplier == 'Q')")
    with pytest.warns(lk.AliasWarning):
        fit = lk.rsm("y ~ Line * Supplier + FO(A, B)", runs)
    assert fit.optimize().levels != {"Line": "B1", "Supplier": "Q"}


def test_different_shapes_are_never_averaged(suppliers):
    fit = lk.rsm(CROSSED, suppliers)
    for ask in (fit.canonical, fit.canonical_path, fit.stationary_region, lambda: fit.direction):
        with pytest.raises(lk.LinkfitError, match="each level of Supplier"):
            ask()
    assert_allclose(fit.canonical(at={"Supplier": "P"}).point, [82, 2], atol=0.02)
    assert {"A": 88, "B": 2} in fit.stationary_region(0.999, at={"Supplier": "Q"})
    assert all(f"Canonical analysis at Supplier = {name}" in str(fit) for name in "PQ")
    path = fit.steepest([0.6])
    assert (path.Supplier.item(), path.A.item()) == ("Q", pytest.approx(88, abs=0.02))
    for kind in ("contour", "surface", "path"):
        assert "Supplier = Q" in fit.plot(kind).axes[0].get_title("left")


def test_a_robust_fit_has_its_own_interval_at_the_optimum(suppliers):
    fit = lk.rsm("y ~ Supplier + SO(A, B)", suppliers).robust()
    best = fit.optimize()
    there = fit.predict(pd.DataFrame([{**best.point, **best.levels}]), interval="confidence")
    assert_allclose(best.confidence, there[["lower", "upper"]].iloc[0])


def test_a_clustered_fit_has_the_interval_of_its_few_clusters(sheet):
    fit = lk.rsm("y ~ SO(A, B)", pd.concat([sheet.assign(y=sheet.y + np.sin(sheet.run * g), g=g) for g in range(5)]))
    best = fit.robust(cluster="g").optimize(at={"A": 85, "B": 2})
    assert_allclose(best.confidence, fit.robust(cluster="g").confint().iloc[0])
