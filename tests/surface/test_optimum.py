import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk


def random_fits(size, count):
    """Surfaces of all shapes on a face-centred design, whose sphere reaches beyond its box."""
    rng, runs = np.random.default_rng(size), lk.doe.ccd(max(size, 2), alpha="face", seed=1)
    formula = f"y ~ SO({', '.join(f'x{at + 1}' for at in range(size))})"
    return [lk.rsm(formula, runs.assign(y=rng.normal(size=len(runs)))) for _ in range(count)]


def trial_points(size, region):
    points = np.random.default_rng(0).uniform(-1.5, 1.5, (20_000, size)) * np.sqrt(size)
    if region == "sphere":
        points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True) / np.sqrt(size), 1)
    return pd.DataFrame(points.clip(-1, 1) if region == "box" else points, columns=[f"x{at + 1}" for at in range(size)])


def reach(point, region):
    return np.abs(point).max() if region == "box" else np.sqrt(np.square(point).mean())


@pytest.mark.filterwarnings("ignore::linkfit.ExtrapolationWarning")
@pytest.mark.parametrize("region", ["box", "sphere"])
@pytest.mark.parametrize("size", [1, 2, 3, 6])
def test_no_trial_point_beats_the_optimum(size, region):
    for fit in random_fits(size, 3):
        values, top, bottom = (
            fit.predict(trial_points(size, region)),
            *(fit.optimize(g, region) for g in ("max", "min")),
        )
        assert bottom.predicted - 1e-9 <= values.min() <= values.max() <= top.predicted + 1e-9
        aim = 0.3 * top.predicted + 0.7 * bottom.predicted
        aimed = fit.optimize(aim, region)
        assert aimed.predicted == pytest.approx(aim)
        assert max(reach(each.point, region) for each in (top, bottom, aimed)) <= 1 + 1e-9


@pytest.mark.filterwarnings("ignore::linkfit.ExtrapolationWarning")
@pytest.mark.parametrize("region", ["box", "sphere"])
@pytest.mark.parametrize("size", [2, 4])
def test_no_trial_point_is_more_desirable(size, region):
    fits = random_fits(size, 3)

    def worth(points):
        high, low, near = (fit.predict(points) for fit in fits)
        parts = np.clip([(high + 2) / 8, (2 - low) / 8, np.minimum((near + 3) / 3, (4 - near) / 4)], 0, 1)
        return (parts[0] ** 2 * parts[1] * parts[2]) ** 0.25

    goals = [lk.maximize(fits[0], -2, 6, importance=2), lk.minimize(fits[1], -6, 2), lk.target(fits[2], -3, 0, 4)]
    best = lk.desirability(goals, region)
    assert best.desirability == pytest.approx(worth(best.point.to_frame().T).item())
    assert best.desirability >= worth(trial_points(size, region)).max() - 1e-9
    assert reach(best.point, region) <= 1 + 1e-6


@pytest.mark.filterwarnings("ignore::linkfit.ExtrapolationWarning")
def test_one_goal_has_the_optimum_of_its_fit_also_beyond_the_box():
    runs = lk.doe.factorial(2, center=2, seed=1)
    fit = lk.rsm("y ~ FO(x1, x2)", runs.assign(y=runs.x1 + runs.run / 100))
    best = lk.desirability([lk.maximize(fit, 0, 9)], "sphere")
    assert_allclose(best.point, np.sqrt(2) * fit.direction, atol=1e-5)


def test_held_values_bounds_and_intervals(sheet):
    fit = lk.rsm("y ~ Block + run + SO(A, B)", sheet)
    held = {"A": 83, "Block": "B2", "run": 4}
    best = fit.optimize(at=held, bounds={"B": (1, 1.5)})
    assert best.on_boundary
    assert_allclose(best.point, [83, 1.5])
    expected = fit.predict(pd.DataFrame([held | {"B": 1.5}]), interval="prediction")
    assert_allclose([best.predicted, *best.prediction], expected[["fit", "lower", "upper"]].iloc[0])
    best = fit.optimize()
    blocks = pd.DataFrame({"Block": ["B1", "B2"], "run": sheet.run.mean(), **best.point})
    assert best.predicted == pytest.approx(fit.predict(blocks).mean())


def test_goals_out_of_reach_warn(sheet):
    fit = lk.rsm("y ~ SO(A, B)", sheet)
    with pytest.warns(lk.LinkfitWarning, match="No point"):
        assert_allclose(fit.optimize(99).point, fit.optimize().point)
    with pytest.warns(lk.LinkfitWarning, match="Relax a limit"):
        assert lk.desirability([lk.maximize(fit, 99, 100)]).desirability == 0


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.optimize("best"), "or a number"),
        (lambda fit: fit.optimize(bounds=[(1, 2)]), "bounds= is a dict"),
        (lambda fit: fit.optimize(bounds={"A": (2, 1)}), "low under high"),
        (lambda fit: fit.steepest([[1], [1, 2]]), "distances must be"),
        (lambda fit: fit.stationary_region().test({"A": "x", "B": 2}), "a number for each factor"),
        (lambda fit: lk.desirability([lk.maximize(fit, 1, 2)], bounds=[1]), "bounds= is a dict"),
        (lambda fit: lk.desirability([lk.maximize(fit, 1, 2)], at=3), "at= takes"),
    ],
)
def test_mistakes_are_explained(sheet, ask, message):
    with pytest.raises(lk.LinkfitError, match=message):
        ask(lk.rsm("y ~ SO(A, B)", sheet))
