from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk


@pytest.fixture
def counts(frame):
    return lk.glm("k ~ x + g", frame, "poisson", weights="n")


def test_each_plot_shows_the_numbers_of_the_fit(counts, frame, draw, spots):
    rows, eta, places = counts.influence(), counts.linear_predictor, np.arange(60)
    for kind, options, expected in [
        ("residuals", {}, [eta, counts.residuals("pearson")]),
        ("residuals", {"x": "fitted", "y": "working"}, [counts.fitted, counts.residuals("working")]),
        ("residuals", {"x": "z"}, [frame.z, counts.residuals("pearson")]),
        ("scale", {}, [eta, np.sqrt(abs(rows.standardized))]),
        ("predicted", {}, [counts.residuals(), rows.predicted]),
        ("williams", {}, [rows.leverage, rows.studentized]),
        ("cooks", {}, [places, rows.cooks_d]),
        ("atkinson", {}, [places, rows.atkinson]),
        ("fit", {}, [eta, frame.k]),
        ("pairs", {"x": "z"}, [frame.z, frame.k]),
    ]:
        assert_allclose(spots(draw(counts, kind, **options)), expected, err_msg=kind)
    normal, values = spots(draw(counts, "qq"))
    assert_allclose(values, counts.residuals("quantile"))
    assert (np.argsort(normal) == np.argsort(values)).all()


def test_points_and_contours_agree_on_cooks_distance(counts, draw, drawn, spots):
    figure = draw(counts, "leverage")
    contour = drawn(figure, "cook 0.5")[0].get_data()
    for (hat, residual), expected in [(spots(figure), counts.influence().cooks_d), (contour, 0.5)]:
        assert_allclose(residual**2 * hat / (1 - hat) / 4, expected)


def test_bins_and_boxes_summarize_their_groups(frame, draw, drawn, spots):
    fit = lk.lm("y ~ x", frame, freq="n")
    repeated = frame.assign(e=fit.residuals("response")).loc[frame.index.repeat(frame.n)].groupby("g").e
    assert_allclose(spots(draw(fit, "binned", x="g"), "bins")[1], repeated.mean())
    medians = drawn(draw(fit, "box", x="g", y="response"), "median")
    assert_allclose([line.get_ydata()[0] for line in medians], repeated.median())


def test_the_smoother_follows_the_mean_of_rare_events(draw, drawn):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=20_000)
    fit = lk.glm("y ~ x", {"x": x, "y": rng.random(len(x)) < 0.05 + 0.05 * x}, "binomial")
    assert abs(drawn(draw(fit, "residuals"), "smooth")[0].get_ydata()).max() < 0.1


def test_each_repeat_of_a_binary_row_has_its_own_quantile_residual(draw, spots):
    fit = lk.glm("y ~ x", {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [300, 100, 200, 400]}, "binomial", freq="n")
    normal, values = spots(draw(fit, "qq"))
    assert len(values) == 1000
    assert abs(normal - values).mean() < 0.1


def test_flagged_rows_are_labelled_apart_although_labels_repeat(frame, draw, drawn, spots):
    frame.loc[[7, 8, 9], ["x", "y"]] = 3.0, 20.0
    fit = lk.lm("y ~ x", frame.set_axis([f"row {at % 5}" for at in range(60)]))
    figure = draw(fit, "residuals", y="studentized")
    figure.draw_without_rendering()
    labels = drawn(figure, "label")
    assert [text.get_text() for text in labels] == list(fit.outliers().index)
    assert_allclose(spots(figure, "flagged")[1], fit.outliers().studentized)
    assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in combinations(labels, 2))


def test_many_rows_are_thinned_but_keep_their_extremes(draw, drawn, spots):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(100_000, 2)), columns=["x", "y"])
    data.loc[[5, 6], "y"] = 9, -9
    fit = lk.lm("y ~ x", data)
    figure = draw(fit, "residuals")
    values = spots(figure)[1]
    assert len(values) < 10_000
    assert drawn(figure, "rows")[0].get_rasterized()
    assert_allclose([values.min(), values.max()], fit.residuals()[[6, 5]])


def test_a_row_of_leverage_one_is_named(frame, draw, drawn):
    frame.loc[4, "g"] = "alone"
    assert "Leverage is 1 in row 4." in drawn(draw(lk.lm("y ~ g", frame), "leverage"), "caption")[0].get_text()


@pytest.mark.parametrize(("response", "family", "title"), [("y", "gamma", "Scale"), ("hit", "binomial", "Binned")])
def test_the_panel_suits_the_response(frame, draw, response, family, title):
    assert draw(lk.glm(f"{response} ~ x", frame, family)).axes[2].get_title("left").startswith(title)
