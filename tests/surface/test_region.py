import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk


def second_order(names):
    return f"y ~ SO({', '.join(names)})"


def pulled_in(points, radius):
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True) / radius, 1)


SPHERICAL = {
    "rotatable": lambda: lk.doe.ccd(3, seed=1),
    "short axes": lambda: lk.doe.ccd(4, alpha=1.3, seed=1),
    "Box-Behnken 3": lambda: lk.doe.box_behnken(3, seed=1),
    "Box-Behnken 5": lambda: lk.doe.box_behnken(5, seed=1),
}


@pytest.mark.parametrize("design", SPHERICAL)
def test_no_point_of_the_explored_sphere_beats_the_optimum(design):
    rng, runs = np.random.default_rng(0), SPHERICAL[design]()
    names = list(runs.filter(regex=r"^x\d$"))
    side, radius = runs.x1.max(), np.linalg.norm(runs[names], axis=1).max()
    trials = pulled_in((rng.normal(size=(40_000, len(names))) * rng.uniform(0, 2, (40_000, 1))), 2.5)
    trials = pd.DataFrame(pulled_in(trials.clip(-side, side), radius), columns=names)
    for _ in range(12):
        fit = lk.rsm(second_order(names), runs.assign(y=rng.normal(size=len(runs))))
        values, top, bottom = fit.predict(trials), fit.optimize(), fit.optimize("min")
        assert bottom.predicted - 1e-9 <= values.min() <= values.max() <= top.predicted + 1e-9
        aimed = fit.optimize(aim := 0.95 * top.predicted + 0.05 * bottom.predicted)
        assert aimed.predicted == pytest.approx(aim)
        for each in (top, bottom, aimed):
            assert each.region == "sphere"
            assert np.linalg.norm(each.point) <= radius + 1e-8
            assert each.point.abs().max() <= side


def test_a_bound_can_make_the_lesser_peak_of_the_sphere_the_best():
    runs = lk.doe.ccd(2, seed=1)
    fit = lk.rsm("y ~ SO(x1, x2)", runs.assign(y=runs.x1**2 + 0.3 * runs.x1 + 0.1 * runs.x2 + runs.run / 1e6))
    angles = np.linspace(np.pi / 2, 3 * np.pi / 2, 100_000)
    left = fit.predict({"x1": np.sqrt(2) * np.cos(angles), "x2": np.sqrt(2) * np.sin(angles)})
    assert fit.optimize().point.x1 > 1.4
    assert fit.optimize(bounds={"x1": (-1.414, 0.5)}).predicted == pytest.approx(left.max(), abs=1e-3)


@pytest.mark.parametrize(
    "runs", [lk.doe.factorial(3, levels=3), lk.doe.ccd(3, alpha="face"), lk.doe.fractional(3, runs=4, center=2)]
)
def test_designs_that_reach_corners_explore_their_box(runs):
    best = lk.rsm("y ~ FO(x1, x2, x3)", runs.assign(y=runs.x1 - runs.x2 + runs.x3 + runs.run / 1e3)).optimize()
    assert (best.region, best.point.tolist()) == ("box", [1, -1, 1])
    assert "in the box, on its edge" in str(best)


def test_the_sphere_survives_odd_units_and_a_lost_run():
    runs = lk.doe.ccd({"Time": (100, 300), "Dose": (0.1, 0.2)}, blocks=1, step=0, seed=1)
    runs["y"] = runs.Time_coded + runs.Dose_coded + runs.run / 1e6
    with pytest.warns(lk.DataWarning, match="no coding"):
        plain = lk.rsm("y ~ SO(Time, Dose)", runs[["Time", "Dose", "y"]])
    lost = lk.rsm("y ~ SO(Time, Dose)", runs[(runs.Time_coded > -1.2) & (runs.Dose_coded > -1.2)])
    for fit in (plain, lost):
        assert_allclose(fit.optimize().point, [300, 0.2], rtol=1e-3)


def test_factors_that_moved_together_stay_together():
    rng = np.random.default_rng(0)
    a = rng.uniform(-1, 1, 40)
    b = a + rng.uniform(-0.2, 0.2, 40)
    best = lk.rsm("y ~ FO(a, b)", {"a": a, "b": b, "y": a - b + rng.normal(0, 0.01, 40)}).optimize()
    assert (a - b).max() <= best.point.a - best.point.b < np.ptp(a - b)
    assert "band" in str(best)


def test_what_is_asked_beyond_the_runs_is_searched_as_a_box(sheet):
    fit = lk.rsm("y ~ FO(A, B)", sheet)
    best = fit.optimize(bounds={"A": (80, 94)})
    assert (best.region, best.point.A) == ("box", 94)
    assert fit.optimize(at={"A": 92, "B": 3.4}).region == "box"
    assert pytest.approx(3) == fit.optimize(at={"A": 90}).point.B
    assert not fit.optimize(at={"A": 90, "B": 2}).on_boundary


def test_the_default_compromise_is_the_best_in_the_explored_sphere():
    rng, runs, names = np.random.default_rng(1), lk.doe.box_behnken(3, seed=1), ["x1", "x2", "x3"]
    trials = pd.DataFrame(pulled_in(rng.normal(size=(40_000, 3)).clip(-1, 1), np.sqrt(2)), columns=names)
    for _ in range(6):
        one, other = (lk.rsm(second_order(names), runs.assign(y=rng.normal(size=len(runs)))) for _ in range(2))
        best = lk.desirability([lk.maximize(one, -1, 4), lk.minimize(other, -4, 1)])
        worth = np.clip((one.predict(trials) + 1) / 5, 0, 1) * np.clip((1 - other.predict(trials)) / 5, 0, 1)
        assert best.desirability >= np.sqrt(worth.max()) - 1e-9
        assert best.region == "sphere"
        assert np.linalg.norm(best.point) <= np.sqrt(2) + 1e-8


def test_many_factors_that_do_not_interact():
    runs = lk.doe.plackett_burman(23, runs=28, seed=1)
    names = [f"x{at + 1}" for at in range(23)]
    fit = lk.rsm(f"y ~ FO({', '.join(names)})", runs.assign(y=np.sin(runs.run)))
    assert_allclose(fit.optimize().point, np.sign(fit.coef[names]))


def test_a_region_is_found_in_streamed_rows(tmp_path):
    runs = pd.DataFrame([p for p in itertools.product([-1, 0, 1], repeat=2) if 0 in p] * 400, columns=["a", "b"])
    runs.assign(y=runs.a + runs.b + np.sin(runs.index) / 1e3).to_csv(tmp_path / "runs.csv", index=False)
    with lk.options(memory=10_000):
        best = lk.rsm("y ~ FO(a, b)", tmp_path / "runs.csv").optimize()
    assert_allclose(best.point, np.sqrt(0.5), rtol=1e-3)
