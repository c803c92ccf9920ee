import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk


def exact(formula, data):
    with pytest.warns(lk.DataWarning, match="perfect"):
        return lk.rsm(formula, data)


def test_a_process_is_screened_climbed_and_optimised(tmp_path):
    rng = np.random.default_rng(0)

    def run(sheet):
        time, temp = (sheet.Time - 88) / 10, (sheet.Temp - 176) / 10
        return sheet.assign(Yield=90 - 2 * time**2 - 3 * temp**2 + time * temp + rng.normal(0, 0.1, len(sheet)))

    factors = {"Time": (55, 65), "Temp": (150, 160), "Stir": (1, 2), "Feed": (3, 4), "Vent": (0, 1)}
    screen = lk.rsm("Yield ~ FO(Time, Temp, Stir, Feed, Vent)", run(lk.doe.fractional(factors, resolution=5, seed=1)))
    assert screen.tidy().query("p_value < 0.001").index.tolist() == ["(Intercept)", "Time", "Temp"]

    climb = run(screen.update(". ~ FO(Time, Temp)").steepest(np.arange(1, 12)))
    top = climb.loc[climb.Yield.idxmax()]
    cube = lk.doe.factorial({name: (top[name] - 8, top[name] + 8) for name in ("Time", "Temp")}, center=4, seed=2)
    lk.doe.save(cube := run(cube), tmp_path / "cube.xlsx")
    assert lk.rsm("Yield ~ FO(Time, Temp)", tmp_path / "cube.xlsx").anova().p_value["Lack of fit"] < 0.01

    whole = lk.doe.augment(tmp_path / "cube.xlsx", seed=3)
    lk.doe.save(whole.assign(Yield=whole.Yield.fillna(run(whole).Yield + 1)), tmp_path / "whole.csv")
    fit = lk.rsm("Yield ~ Block + SO(Time, Temp)", tmp_path / "whole.csv")
    best = fit.optimize()
    assert fit.canonical().kind == "maximum"
    assert_allclose(best.point, [88, 176], atol=0.5)
    assert best.confidence[0] < 90.5 < best.confidence[1]
    assert {"Time": 88, "Temp": 176} in fit.stationary_region()


def test_the_stationary_region_has_its_coverage(sheet):
    rng = np.random.default_rng(0)
    fits = (lk.rsm("y ~ SO(A, B)", sheet.assign(y=rng.normal(sheet.hill, 2))) for _ in range(250))
    covered = np.mean([{"A": 86, "B": 2.3} in fit.stationary_region(0.8) for fit in fits])
    assert covered == pytest.approx(0.8, abs=3 * np.sqrt(0.8 * 0.2 / 250))


def test_the_drawn_region_is_where_the_test_is_at_its_level(sheet):
    fit = lk.rsm("y ~ Block + SO(A, B)", sheet)
    (outline,) = fit.plot("contour", x="B").findobj(lambda artist: artist.get_gid() == "region")
    for b, a in outline.get_paths()[0].vertices[:-1:15]:
        assert fit.stationary_region().test({"A": a, "B": b}).p_value == pytest.approx(0.05, abs=0.002)


def test_canonical_analysis_of_a_known_hill(sheet):
    found = exact("hill ~ SO(A, B)", sheet).canonical()
    assert_allclose([*found.point, found.predicted], [86, 2.3, 80])
    assert_allclose(found.eigenvalues, np.linalg.eigvalsh([[-2, 0.25], [0.25, -1]])[::-1])
    assert (found.kind, found.inside) == ("maximum", True)
    assert exact("hill ~ SO(A, B)", sheet.assign(hill=-sheet.hill)).canonical().kind == "minimum"
    assert lk.rsm("saddle ~ SO(A, B)", sheet).canonical().kind == "saddle"


def test_singular_forms(sheet):
    a, b = (sheet.A - 85) / 5, sheet.B - 2
    flat = exact("y ~ SO(A, B)", sheet.assign(y=5 - (a - b - 1) ** 2))
    assert flat.canonical().kind == "ridge"
    assert_allclose(flat.canonical().point_coded, [0.5, -0.5])
    assert_allclose(flat.canonical_path().predicted, 5)
    rising = exact("y ~ SO(A, B)", sheet.assign(y=b - a**2))
    assert rising.canonical().point.isna().all()
    assert "rising ridge" in str(rising)
    assert_allclose(rising.optimize().point_coded, [0, b.max()], atol=1e-6)


def test_paths_are_the_best_points_at_each_distance(sheet):
    angles = np.linspace(0, 2 * np.pi, 5_000)
    circle = pd.DataFrame({"A": 85 + 5 * np.cos(angles), "B": 2 + np.sin(angles)})
    for formula in ("y ~ FO(A, B)", "saddle ~ SO(A, B)"):
        fit = lk.rsm(formula, sheet)
        assert fit.steepest(1).predicted.item() == pytest.approx(fit.predict(circle).max(), abs=1e-5)
        assert fit.steepest(1, descent=True).predicted.item() == pytest.approx(fit.predict(circle).min(), abs=1e-5)


def test_pure_error_is_the_spread_of_replicates(sheet):
    table, groups = lk.rsm("y ~ Block + SO(A, B)", sheet).anova(), sheet.groupby(["Block", "A", "B"]).y
    assert table.df[["Lack of fit", "Pure error"]].tolist() == [3, 4]
    assert table.sum_sq["Pure error"] == pytest.approx(np.square(sheet.y - groups.transform("mean")).sum())


def test_a_poor_design_gives_what_it_can(sheet):
    assert "no run is replicated" in str(lk.rsm("y ~ SO(A, B)", sheet.drop_duplicates(["A", "B"])))
    with pytest.warns(lk.AliasWarning):
        cube = lk.rsm("y ~ SO(A, B)", sheet[sheet.Block == "B1"])
    assert_allclose(cube.direction, cube.update(". ~ FO(A, B)").direction)
    with pytest.raises(lk.LinkfitError, match=r"B\^2 cannot be told.*lk.doe.augment"):
        cube.optimize()


def test_update_keeps_each_coding_with_its_factor(sheet):
    fit = lk.rsm("y ~ FO(A)", sheet)
    assert fit.update(". ~ SO(A, B)").coding == {"A": (80, 90), "B": (1, 3)}
    assert fit.update(data=sheet[["y", "A"]]).coding == {"A": (80, 90)}
    assert fit.update(data=sheet.assign(A=sheet.A + 20)).coding == {"A": (100, 110)}
    assert fit.update(coding={"A": (75, 95)}).coef["A"] == pytest.approx(2 * fit.coef["A"])
    assert_allclose(fit.update(". ~ A").coef, lk.lm("y ~ A_coded", sheet).coef)
    assert lk.rsm("y ~ run + SO(A, B)", sheet).step().canonical().kind == "maximum"


@pytest.mark.parametrize("kind", ["contour", "surface", "path"])
def test_plots_of_three_factors(kind):
    runs = lk.doe.box_behnken(3, seed=1)
    figure = lk.rsm("run ~ SO(x1, x2, x3)", runs).plot(kind)
    assert len(figure.axes) == (2 if kind == "path" else 4)


def test_another_family_gives_a_glm_that_can_be_saved(sheet, tmp_path):
    fit = lk.rsm("y ~ SO(A, B)", sheet).update(family="gamma")
    direct = lk.glm("y ~ A * B + I(A^2) + I(B^2)", sheet, family="gamma")
    assert type(fit) is type(direct)
    fit.save(tmp_path / "fit.json")
    assert_allclose(lk.load(tmp_path / "fit.json").predict(sheet), direct.predict(sheet), rtol=1e-8)
