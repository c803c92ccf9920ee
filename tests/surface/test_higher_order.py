from itertools import product

import numpy as np
import pandas as pd
import pytest

import linkfit as lk

CODING = {"a": (10, 20), "b": (-3, 1), "c": (0.1, 0.7)}
CUBIC = "SO(a, b, c) + a:b:c + I(a^3) + I(b^3) + I(a^2 * c) + I(b * c^2) + I(a^4)"
SPECIAL = "0 + FO(a, b, c) + TWI(a, b, c) + a:b:c"
FULL = f"{SPECIAL} + a:b:I(a - b) + I(a * c * (a - c)) + b:c:I(b - c)"


def cube(steps):
    return pd.DataFrame(product(*(np.linspace(*ends, steps) for ends in CODING.values())), columns=[*CODING])


def lattice(steps):
    shares = [(a, b, steps - a - b) for a in range(steps + 1) for b in range(steps + 1 - a)]
    return pd.DataFrame(shares, columns=[*CODING]) / steps


def radius(table):
    return np.sqrt(sum(((2 * table[name] - low - high) / (high - low)) ** 2 for name, (low, high) in CODING.items()))


def noise(formula, runs, seed, **options):
    return lk.rsm(formula, runs.assign(y=np.random.default_rng(seed).lognormal(3, 0.3, len(runs))), **options)


def problem(kind, seed):
    """A fit to noise, the options of a search, a dense grid of its region, and the way back to the units of y."""
    grid = cube(31)
    runs = cube(5)
    cut = {"constraints": ["a + 2*b <= 11", "a - 10*c >= 8"]}
    within_cut = "a + 2*b <= 11 and a - 10*c >= 8"
    if kind.startswith("simplex"):
        fit = noise(f"y ~ {SPECIAL if kind == 'simplex' else FULL}", lattice(4), seed)
        if kind == "simplex cut":
            return fit, {"constraints": ["a + 2*b <= 0.7"]}, lattice(150).query("a + 2*b <= 0.7"), float
        return fit, {}, lattice(150), float
    if kind.startswith("sphere"):
        fit = noise(f"y ~ {CUBIC}", runs[radius(runs) < 1.23], seed, coding=CODING)
        grid = grid[radius(grid) <= 1.5**0.5]
        return (fit, cut, grid.query(within_cut), float) if kind == "sphere cut" else (fit, {}, grid, float)
    if kind == "multilinear":
        return noise("y ~ a * b * c", runs, seed, coding=CODING), {}, grid, float
    if kind == "levels":
        levels = pd.DataFrame({"g": ["u", "v"]})
        fit = noise("y ~ g * (a * b * c + I(a^2))", runs.merge(levels, "cross"), seed, coding=CODING)
        return fit, {}, grid.merge(levels, "cross"), float
    response, back = {"log": ("log(y)", np.exp), "inverse": ("1/y", np.reciprocal)}.get(kind, ("y", float))
    fit = noise(f"{response} ~ {CUBIC}", runs, seed, coding=CODING)
    if kind == "held":
        return fit, {"at": {"b": -1}, "bounds": {"a": (12, 19)}}, grid.assign(b=-1).query("12 <= a <= 19"), back
    return (fit, cut, grid.query(within_cut), back) if kind == "cut" else (fit, {}, grid, back)


KINDS = ["cut", "held", "sphere cut", "simplex", "simplex cut", "levels", "log", "inverse"]


@pytest.mark.parametrize(("seed", "kind"), [*enumerate(KINDS)])
def test_no_point_of_a_dense_grid_is_better(seed, kind):
    fit, options, grid, back = problem(kind, seed)
    fitted = fit.predict(grid)
    low, high = sorted([back(fitted.min()), back(fitted.max())])
    aim = 0.15 * low + 0.85 * high
    found = [fit.optimize(goal, **options) for goal in ("min", aim, "max")]
    assert found[0].predicted <= low + 1e-9
    assert found[1].predicted == pytest.approx(aim, abs=1e-9)
    assert found[2].predicted >= high - 1e-9
    compromise = lk.desirability([lk.maximize(fit, low, 2 * high)], **options)
    assert compromise.predicted.iloc[0] == pytest.approx(found[2].predicted, rel=1e-6)
    for each in found:
        point = pd.DataFrame([each.settings])
        assert back(fit.predict(point).iloc[0]) == pytest.approx(each.predicted)
        assert all(
            point.eval(f"{text} {'+' if '<' in text else '-'} 1e-8")[0] for text in options.get("constraints", [])
        )
        if kind.startswith("simplex"):
            assert each.point.min() >= 0
            assert each.point.sum() == pytest.approx(1)
        else:
            assert each.point_coded.abs().max() <= 1 + 1e-12
            assert not kind.startswith("sphere") or radius(point)[0] <= 1.5**0.5 + 1e-8


@pytest.mark.parametrize("size", [3, 4, 6])
def test_a_multilinear_optimum_is_exactly_the_best_corner(size):
    names = "ABCDEF"[:size]
    runs = lk.doe.factorial(dict.fromkeys(names, (2, 7)), seed=1)
    runs["y"] = np.random.default_rng(size).normal(size=len(runs))
    fit = lk.rsm(f"y ~ {' * '.join(names)}", runs)
    for goal, row in [("max", runs["y"].idxmax()), ("min", runs["y"].idxmin())]:
        assert fit.optimize(goal).point.tolist() == runs.loc[row, [*names]].tolist()


@pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
def test_a_product_of_factors_far_from_zero_is_not_taken_for_a_quadratic():
    runs = pd.DataFrame(product([1000.0, 1010.0], repeat=3), columns=[*"abc"]).assign(y=[1, 5, 6, 2, 7, 3, 2, 6.5])
    assert lk.rsm("y ~ a * b * c", runs).optimize().point.tolist() == [1010, 1000, 1000]


@pytest.mark.filterwarnings("ignore:The fit is perfect")
def test_known_peak_and_most_central_target():
    runs = lattice(4).assign(y=lambda t: 1e6 + 27 * t.a * t.b * t.c)
    best = lk.rsm(f"y ~ {SPECIAL}", runs).optimize()
    assert best.point.tolist() == pytest.approx([1 / 3] * 3, abs=1e-6)
    assert not best.on_boundary
    runs = pd.DataFrame(product([-1, 0, 1], repeat=3), columns=[*"abc"]).assign(y=lambda t: t.a * t.b * t.c)
    fit = lk.rsm("y ~ a * b * c", runs)
    assert fit.optimize(0.125).point.abs().tolist() == pytest.approx([0.5] * 3, abs=1e-6)
    with pytest.warns(lk.LinkfitWarning, match="No point of the region reaches 2"):
        assert fit.optimize(2).predicted == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:Aliased")
@pytest.mark.parametrize("terms", ["poly(a, 3)", "poly(a, degree = 3)", "I(-(a - b)^3 / 2)", "offset(a^3 * b)"])
def test_any_spelling_of_a_polynomial(terms):
    fit = noise(f"y ~ FO(a, b, c) + {terms}", cube(5), 1, coding=CODING)
    assert fit.optimize().predicted >= fit.predict(cube(21)).max() - 1e-9
    held = {"a": 12, "b": 0, "c": 0.2}
    assert fit.optimize(at=held).point.to_dict() == pytest.approx(held)


@pytest.mark.parametrize("term", ["exp(a)", "I(b / (a + 30))", "I(a^11)"])
def test_what_is_no_polynomial_is_refused(term):
    with pytest.raises(lk.LinkfitError, match="not a polynomial"):
        noise(f"y ~ FO(a, b) + {term}", cube(5), 0, coding=CODING).optimize()


def test_a_design_that_cannot_estimate_the_surface_is_refused():
    with pytest.warns(lk.LinkfitWarning):
        fit = noise(f"y ~ {SPECIAL}", pd.concat([lattice(2)] * 2, ignore_index=True), 0)
    for call in (fit.optimize, lambda: fit.plot("ternary"), lambda: lk.desirability([lk.maximize(fit, 0, 50)])):
        with pytest.raises(lk.LinkfitError, match=r"cannot estimate the whole surface, as .?a:b:c"):
            call()
    assert "cannot estimate" in fit.summary().sections["The surface"][0]


def test_analyses_of_a_quadratic_point_to_optimize():
    fit = noise("y ~ a * b * c", cube(3), 0, coding=CODING)
    for call in (fit.canonical, fit.stationary_region, fit.steepest, fit.canonical_path, lambda: fit.plot("path")):
        with pytest.raises(lk.LinkfitError, match=r"need a quadratic.*optimize\(\)"):
            call()
    assert fit.summary().sections["The surface"][0].startswith("It has terms of third or higher order. Use optimize()")


@pytest.mark.parametrize(("kind", "plot"), [("sphere", "contour"), ("multilinear", "surface"), ("simplex", "ternary")])
def test_a_loaded_fit_has_the_same_optimum_and_plots(kind, plot, tmp_path):
    fit, *_ = problem(kind, 2)
    fit.save(tmp_path / "fit.json")
    loaded = lk.load(tmp_path / "fit.json")
    assert loaded.optimize().point.tolist() == pytest.approx(fit.optimize().point.tolist(), abs=1e-5)
    assert "Highest in the region explored" in fit.plot(plot).axes[0].get_legend_handles_labels()[1]
    assert lk.desirability([lk.maximize(loaded, 0, 99)]).predicted.iloc[0] == pytest.approx(fit.optimize().predicted)
