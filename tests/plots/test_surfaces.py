import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose

import linkfit as lk


@pytest.fixture
def runs():
    runs = lk.doe.ccd({"A": (80, 90), "B": (1, 3)}, center=3, seed=1)
    noise = np.random.default_rng(0).normal(0, 0.1, (2, len(runs)))
    return runs.assign(y=((runs.A - 86) / 5) ** 2 - (runs.B - 2.3) ** 2 + noise[0], z=runs.A / 5 + runs.B + noise[1])


def mixture(names, floor=0.0, most=1.0):
    counts = [each for each in itertools.product(range(5), repeat=len(names)) if sum(each) == 4]
    blends = pd.DataFrame(floor + (1 - floor * len(names)) * np.array(counts) / 4, columns=list(names))
    blends = blends[blends.a <= most]
    noise = np.random.default_rng(0).normal(0, 0.01, len(blends))
    y = 10 - 20 * ((blends.a - 0.4) ** 2 + (blends.b - 0.3) ** 2 + (blends.c - 0.2) ** 2) + noise
    return lk.rsm(f"y ~ 0 + FO({', '.join(names)}) + TWI({', '.join(names)})", blends.assign(y=y))


def shares(xy, floor):
    """The blends at some places in a triangle of side 1, with a at the top and c on the right."""
    x, y = np.transpose(xy)
    a = y / np.sqrt(0.75)
    return floor + (1 - 3 * floor) * pd.DataFrame({"a": a, "b": 1 - x - a / 2, "c": x - a / 2})


def covered(area, points):
    """Whether each point is inside an odd number of the outlines of a filled contour."""
    outlines = area.get_paths()[0].to_polygons()
    return sum(Path(outline).contains_points(points) for outline in outlines) % 2 == 1


def trials():
    return pd.DataFrame(np.random.default_rng(0).uniform([78, 0.6], [92, 3.4], (200, 2)), columns=["A", "B"])


def test_contours_mark_the_saddle_and_shade_what_is_unexplored_or_ruled_out(runs, drawn):
    fit = lk.rsm("y ~ SO(A, B)", runs)
    rule = ["A + 5 * B >= 93"]
    figure = fit.plot("contour", constraints=rule)
    points = trials()
    assert_allclose(drawn(figure, "stationary")[0].get_xydata()[0], fit.canonical().point)
    assert_allclose(drawn(figure, "best")[0].get_xydata()[0], fit.optimize(constraints=rule).point)
    assert (covered(drawn(figure, "ruled out")[0], points) == (points.A + 5 * points.B < 93)).all()
    # The ellipse through the axial runs, which the sheet has rounded.
    beyond = np.hypot((points.A - 85) / (runs.A.max() - 85), (points.B - 2) / (runs.B.max() - 2)) > 1
    assert (covered(drawn(figure, "unexplored")[0], points) == beyond).all()


def test_a_stationary_point_out_of_view_is_not_marked(runs, drawn):
    assert not drawn(lk.rsm("y ~ SO(A, B)", runs.assign(y=runs.y + runs.A)).plot("contour"), "stationary")


def test_a_slice_beyond_the_runs_is_all_shaded(drawn):
    figure = lk.rsm("run ~ SO(x1, x2, x3)", lk.doe.box_behnken(3, seed=1)).plot("contour", at={"x3": 1.2})
    assert covered(drawn(figure, "unexplored")[0], [(0, 0), (0.9, -0.9)]).all()


@pytest.mark.parametrize(("kind", "floor"), [(None, 0), ("contour", 0.1), ("ternary", 0.15)])
def test_a_triangle_has_the_fits_contours_and_optimum(drawn, kind, floor):
    fit = mixture("abc", floor)
    figure = fit.plot(kind)
    assert_allclose(shares(drawn(figure, "best")[0].get_xydata(), floor).iloc[0], fit.optimize().point)
    assert len(drawn(figure, "runs")[0].get_xdata()) == 15
    assert not drawn(figure, "unexplored")
    lines = next(each for each in figure.axes[0].collections if not each.filled)
    for level, path in list(zip(lines.levels, lines.get_paths(), strict=True))[1:-1]:
        assert_allclose(fit.predict(shares(path.vertices, floor)), level, atol=0.005)


def test_a_triangle_shades_the_blends_beyond_an_upper_bound(drawn):
    (area,) = drawn(mixture("abc", most=0.5).plot(), "unexplored")
    assert covered(area, [(0.5, 0.42), (0.5, 0.45)]).tolist() == [False, True]


def test_more_components_are_held(drawn):
    fit = mixture("abcd")
    assert len(drawn(fit.plot(), "best")) == 4
    figure = fit.plot(at={"d": 0.25})
    assert figure.axes[0].get_title("left") == "d = 0.25"
    assert len(drawn(figure, "runs")[0].get_xdata()) == 10
    assert fit.plot(x=["d", "a", "b"]).axes[0].get_title("left").startswith("c = 0.2")


def test_a_cubic_mixture_has_the_ternary_plot_as_its_default(drawn):
    assert drawn(mixture("abc").update(". ~ . + a:b:c").plot(), "best")
    assert len(mixture("abc").update(". ~ . + exp(a)").plot().axes) == 4


def test_a_triangle_needs_three_free_components(runs):
    with pytest.raises(lk.LinkfitError, match="three components"):
        lk.rsm("y ~ SO(A, B)", runs).plot("ternary")
    with pytest.raises(lk.LinkfitError, match="three components"):
        mixture("abc").plot(at={"a": 0.2})


def test_the_overlay_tints_what_misses_each_limit(runs, drawn):
    saddle, plane = lk.rsm("y ~ SO(A, B)", runs), lk.rsm("log(z) ~ FO(A, B)", runs)
    best = lk.desirability([lk.target(saddle, -0.5, 0, 0.5), lk.within(plane, None, 19.5)])
    figure = best.plot(labels={"z": "Cost"})
    points = trials()
    y, z = saddle.predict(points), np.exp(plane.predict(points))
    for name, missed in {"y under -0.5": y < -0.5, "y over 0.5": y > 0.5, "median z over 19.5": z > 19.5}.items():
        assert (covered(drawn(best.plot(), name)[0], points) == missed).all()
    assert_allclose(drawn(figure, "best")[0].get_xydata()[0], best.point)
    assert any("Cost over 19.5" in text.get_text() for text in figure.legends[0].texts)


def test_the_profile_has_the_predictions_and_peaks_at_the_compromise(runs, drawn):
    fit = lk.rsm("z ~ FO(A, B)", runs)
    best = lk.desirability([lk.target(fit, 17, 19, 20)])
    figure = best.plot("profile")
    x, y = drawn(figure.axes[1], "response")[0].get_data()
    expected = fit.predict(pd.DataFrame({"A": best.point["A"], "B": x}), interval="confidence")
    assert_allclose(y, expected.iloc[:, 0])
    band = figure.axes[1].collections[0].get_paths()[0].vertices[:, 1]
    assert_allclose([band.min(), band.max()], [expected.lower.min(), expected.upper.max()])
    assert_allclose(
        drawn(figure.axes[3], "desirability")[0].get_ydata(), np.interp(y, [17, 19, 20], [0, 1, 0]), atol=1e-9
    )


def test_the_profile_of_a_mixture_keeps_the_total(drawn):
    fit = mixture("abc", 0.1)
    best = lk.desirability([lk.maximize(fit, 5, 11)])
    a, y = drawn(best.plot("profile").axes[0], "response")[0].get_data()
    b = 0.1 + (0.8 - a) * (best.point["b"] - 0.1) / (0.8 - best.point["a"])
    assert_allclose([a[0], a[-1]], [0.1, 0.8])
    assert_allclose(y, fit.predict(pd.DataFrame({"a": a, "b": b, "c": 1 - a - b})))
    assert_allclose(shares(drawn(best.plot(), "best")[0].get_xydata(), 0.1).iloc[0], best.point)


def test_one_free_factor_has_only_a_profile(runs, drawn):
    best = lk.desirability([lk.maximize(lk.rsm("y ~ SO(A, B)", runs), -2, 3)], at={"A": 84})
    assert len(drawn(best.plot(), "desirability")) == 1
    with pytest.raises(lk.LinkfitError, match="two different factors"):
        best.plot("overlay")


def test_an_interaction_plot_rises_along_a_factor_of_text_whose_effect_is_positive(drawn):
    runs = {"rate": ["Low", "High"] * 4, "load": ["Low"] * 4 + ["High"] * 4, "y": [1, 3, 2, 4, 2, 7, 3, 8]}
    figure = lk.rsm("y ~ rate * load", runs).plot("interaction", x="rate")
    assert_allclose([line.get_ydata() for line in drawn(figure, "means")], [[1.5, 3.5], [2.5, 7.5]])
