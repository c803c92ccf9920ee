from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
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
    assert figure.axes[0].get_xlabel() == "Odds ratio (log scale)"


def test_tiles_have_the_counts_as_areas_and_the_residuals_as_shades(draw, drawn):
    fit = lk.loglin("Freq ~ Hair + Eye + Sex", lk.datasets.load("HairEyeColor"))
    tiles = drawn(draw(fit, "mosaic"), "tiles")[0]
    assert_allclose(tiles.get_array(), fit.cells().pearson)
    areas = [np.ptp(path.vertices, axis=0).prod() for path in tiles.get_paths()]
    assert np.corrcoef(areas, fit.cells().observed)[0, 1] == pytest.approx(1, abs=1e-3)
    assert len(drawn(draw(fit, "mosaic", x=["Sex", "Eye"]), "tiles")[0].get_paths()) == 8


def caption(drawn, where):
    return " ".join(drawn(where, "caption")[0].get_text().split())


def test_a_mosaic_names_the_tiles_that_can_be_seen(draw, drawn):
    # The bottom strip, a = q with c = v, is empty.
    table = pd.DataFrame(product("pq", "rs", "uv", "ny"), columns=list("abcd"))
    table["n"] = np.where((table.a == "q") & (table.c == "v"), 0, np.where(table.d == "n", 40, 10))
    figure = draw(lk.loglin("~ a + b + c + d", table, freq="n"), "mosaic")
    tiles = drawn(figure, "tiles")[0].get_paths()
    centres = [tiles[at].vertices[:4, 0].mean() for at in np.flatnonzero((table.a == "q") & (table.c == "u"))]
    assert_allclose(figure.axes[0].get_xticks(), centres)


@pytest.mark.parametrize(("offset", "unit"), [("log(n)", "n"), ("log(n / 100)", "n/100"), ("logged", "exp(logged)")])
def test_a_rate_is_drawn_for_one_unit_of_exposure(frame, draw, drawn, spots, offset, unit):
    data = frame.assign(logged=np.log(frame.n))
    fit, one = lk.glm(f"k ~ x + offset({offset})", data, "poisson"), 100 if "100" in unit else 1
    figure = draw(fit, "effect")
    x, rates = drawn(figure, "curve")[0].get_data()
    expected = fit.predict(pd.DataFrame({"x": x, "n": one, "logged": 0}), interval="confidence")
    edge = drawn(figure, "band")[0].get_paths()[0].vertices[:, 1]
    assert_allclose(rates, expected.fit)
    assert_allclose([edge.min(), edge.max()], [expected.lower.min(), expected.upper.max()])
    assert_allclose(spots(figure), [frame.x, frame.k / frame.n * one])
    assert figure.axes[0].get_ylabel() == f"k per unit of {unit}"


def test_a_ring_of_sparse_counts_is_their_total_over_their_exposure(frame, draw, spots):
    totals = frame.groupby("n")[["hit", "x"]].sum()
    fit = lk.glm("hit ~ n + offset(log(x))", frame, "poisson", freq=np.full(60, 9))
    assert_allclose(spots(draw(fit, "effect"))[1], totals.hit / totals.x)


def test_rings_are_drawn_only_where_they_could_differ_from_the_fit(frame, draw, drawn, spots):
    additive = lk.glm("hit ~ g + big", frame.assign(big=1.0 * (frame.x > 3)), "binomial")
    assert not drawn(draw(additive, "effect"), "rows")
    assert not drawn(draw(additive.update(". ~ g * big"), "effect"), "rows")
    split = draw(additive, "effect", x="g", at={"big": [0, 1]})
    assert_allclose(spots(split)[1], frame[frame.x <= 3].groupby("g").hit.mean())


def test_a_number_that_is_mostly_zero_gets_its_whole_curve(frame, draw, drawn):
    days = np.where(frame.index < 12, frame.index + 1, 0)
    x = drawn(draw(lk.lm("y ~ days", frame.assign(days=days)), "effect"), "curve")[0].get_xdata()
    assert (x.min(), x.max()) == (0, 12)


def test_one_wide_interval_runs_off_the_chart_and_flattens_nothing(draw, drawn):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(size=4000), "g": np.where(np.arange(4000) < 1, "rare", "common")})
    data["k"] = np.where(data.g == "rare", 1, rng.poisson(np.exp(data.x - 0.5)))
    along, levels = draw(lk.glm("k ~ x + g", data, "poisson"), "effect").axes
    low, high = along.get_ylim()
    assert levels.get_ylim() == (low, high)
    assert np.ptp(drawn(along, "curve")[0].get_ydata()) > (high - low) / 3
    assert drawn(levels, "band")[0].get_segments()[1][1, 1] > high
    assert "off the chart" in caption(drawn, levels)
    assert "off the chart" not in caption(drawn, along)


def test_one_steep_curve_gets_a_scale_of_its_own(draw, drawn):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(size=(4000, 3)), columns=list("xuv"))
    data["k"] = rng.poisson(np.exp(8 * data.x + data.u + data.v / 2))
    steep, *others = draw(lk.glm("k ~ x + u + v", data, "poisson"), "effect").axes
    assert others[0].get_ylim() == others[1].get_ylim()
    assert others[0].get_ylim()[1] < steep.get_ylim()[1] / 8
    assert "scales differ" in caption(drawn, steep)


def test_a_fit_on_the_boundary_gets_no_wald_band_and_no_mean_beyond_it(draw, drawn):
    with pytest.warns(lk.BoundaryWarning):
        fit = lk.glm("y ~ x", {"x": np.arange(8), "y": [0, 0, 1, 0, 1, 1, 1, 1]}, "binomial", link="log")
    figure = draw(fit, "effect")
    assert not drawn(figure, "band")
    assert "boundary" in caption(drawn, figure)
    assert np.isfinite(drawn(figure, "curve")[0].get_ydata()).all()
    x, means = drawn(draw(fit, "effect", at={"x": [0, 12]}), "curve")[0].get_data()
    assert (np.isnan(means) == (x > 7)).all()


def test_two_fits_on_the_same_axes_both_stay_in_view(frame, draw):
    ax = Figure().subplots()
    for shift in (0, 100):
        draw(lk.lm("y ~ x", frame.assign(y=frame.y + shift)), "effect", ax=ax)
    low, high = ax.get_ylim()
    assert low < frame.y.min() < frame.y.max() + 100 < high


def test_a_few_huge_amounts_are_counted_off_the_chart(draw, drawn):
    rng = np.random.default_rng(0)
    cost = np.append(rng.gamma(2, 500, 497), [4e4, 5e4, 6e4])
    fit = lk.glm("cost ~ g", {"cost": cost, "g": np.tile(["a", "b"], 250)}, "gamma", link="log")
    (ax,) = draw(fit, "effect").axes
    assert np.quantile(cost, 0.98) < ax.get_ylim()[1] < 1e4
    assert f"Off the chart: {(cost > ax.get_ylim()[1]).sum()} points." in caption(drawn, ax)
