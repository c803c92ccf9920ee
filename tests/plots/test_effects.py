import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk


def test_a_curve_and_its_band_are_predictions(frame, draw, drawn):
    fit = lk.glm("k ~ log(x) + z + g + offset(log(n))", frame, "poisson")
    figure = draw(fit, "effect", x="x", at={"g": ["c", "a"], "n": 1}, level=0.9)
    for level, line, band in zip("ca", drawn(figure, "curve"), drawn(figure, "band"), strict=True):
        new = pd.DataFrame({"x": line.get_xdata(), "z": frame.z.mean(), "g": level, "n": 1})
        expected, edge = fit.predict(new, interval="confidence", level=0.9), band.get_paths()[0].vertices[:, 1]
        assert_allclose(line.get_ydata(), expected.fit)
        assert_allclose([edge.min(), edge.max()], [expected.lower.min(), expected.upper.max()])
    assert f"At z = {frame.z.mean():.4g}, n = 1." in drawn(figure, "caption")[0].get_text()


def test_a_dose_response_plot_shows_the_observed_shares(draw, spots):
    data = lk.datasets.load("menarche")
    fit = lk.glm("cbind(Menarche, Total - Menarche) ~ Age", data, "binomial")
    assert_allclose(spots(draw(fit, "effect")), [data.Age, data.Menarche / data.Total])


def test_data_beside_a_held_variable_are_partial_residuals(frame, draw, spots):
    fit = lk.lm("y ~ x + z", frame)
    assert_allclose(spots(draw(fit, "effect", x="x", at={"z": 1}))[1], frame.y + fit.coef["z"] * (1 - frame.z))


def test_an_interacting_factor_splits_the_curve_and_the_rows(frame, draw, drawn):
    figure = draw(lk.lm("y ~ x * g", frame), "effect", x="x")
    for level, points in zip("abc", drawn(figure, "rows"), strict=True):
        assert_allclose(points.get_offsets(), frame.loc[frame.g == level, ["x", "y"]])


def test_a_multinomial_fit_has_a_curve_for_each_outcome(frame, draw, drawn):
    fit = lk.multinom("g ~ x", frame)
    lines = drawn(draw(fit), "curve")
    assert_allclose([line.get_ydata() for line in lines], fit.predict({"x": lines[0].get_xdata()}).T)


def test_the_forest_shows_the_table(frame, draw, drawn):
    fit = lk.glm("hit ~ x + g", frame, "binomial")
    figure, table = draw(fit, "forest", exponentiate=True), fit.tidy(exponentiate=True, interval="profile")[1:]
    assert_allclose(drawn(figure, "estimates")[0].get_xdata(), table.estimate)
    assert_allclose(np.array(drawn(figure, "intervals")[0].get_segments())[:, :, 0], table[["lower", "upper"]])
    assert figure.axes[0].get_xlabel() == "Odds ratio"


def test_tiles_have_the_counts_as_areas_and_the_residuals_as_shades(draw, drawn):
    fit = lk.loglin("Freq ~ Hair + Eye + Sex", lk.datasets.load("HairEyeColor"))
    tiles = drawn(draw(fit, "mosaic"), "tiles")[0]
    assert_allclose(tiles.get_array(), fit.cells().pearson)
    areas = [np.ptp(path.vertices, axis=0).prod() for path in tiles.get_paths()]
    assert np.corrcoef(areas, fit.cells().observed)[0, 1] == pytest.approx(1, abs=1e-3)
    assert len(drawn(draw(fit, "mosaic", x=["Sex", "Eye"]), "tiles")[0].get_paths()) == 8
