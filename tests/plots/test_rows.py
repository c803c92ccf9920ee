from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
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
    assert not any(a.overlaps(b) for a, b in combinations(map(Text.get_window_extent, labels), 2))


def test_each_label_has_a_line_to_its_own_row(draw, drawn):
    fit = lk.lm("stack.loss ~ .", lk.datasets.load("stackloss"))
    figure = draw(fit, "residuals")
    figure.draw_without_rendering()
    labels = drawn(figure, "label")
    assert {int(label.get_text()) for label in labels} == set(fit.residuals().abs().nlargest(3).index)
    for label in labels:
        row = int(label.get_text())
        point = figure.axes[0].transData.transform([fit.fitted[row], fit.residuals()[row]])
        start, *_, end = label.arrow_patch.get_path().vertices
        assert np.hypot(*(end - point)) < 4
        assert Text.get_window_extent(label).padded(1).contains(*start)
        assert abs(end - start)[1] > 2, "A level line reads as a minus sign."


@pytest.mark.parametrize("kind", ["residuals", "qq", "scale", "leverage", "williams", "cooks", "atkinson", "box"])
def test_leverage_alone_makes_no_row_red(draw, drawn, spots, kind):
    x = np.arange(20.0)
    near = lk.lm("y ~ x", {"x": x, "y": x + np.tile([1, -1, -1, 1], 5)})
    fit = near.update(data={"x": [*x, 60], "y": [*(near.fitted + near.residuals()), 60]})
    assert fit.influence().leverage[20] > 0.5
    figure = draw(fit, kind)
    assert not spots(figure, "flagged").size
    if kind in ("leverage", "williams"):
        assert [label.get_text() for label in drawn(figure, "label")] == ["20"]


def test_bins_of_a_right_model_with_sampling_weights_stay_in_their_range(draw, drawn, spots):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=2000)
    data = {"x": x, "y": 1.0 * (rng.random(len(x)) < 0.2 + 0.2 * x), "w": rng.uniform(100, 900, len(x))}
    figure = draw(lk.glm("y ~ x", data, "quasipoisson", weights="w").robust(), "binned")
    gaps = spots(figure, "bins")[1]
    half = abs(drawn(figure, "band")[0].get_paths()[0].vertices[:, 1]).mean()
    assert half == pytest.approx(1.96 * gaps.std(), rel=0.25)


def test_bins_that_are_zero_by_construction_say_so(frame, draw, drawn):
    fit = lk.glm("hit ~ g", frame, "binomial")
    for x, fitted in [("g", True), ("fitted", True), ("z", False)]:
        assert ("The model fits each" in drawn(draw(fit, "binned", x=x), "caption")[0].get_text()) == fitted


def test_the_smoother_does_not_cross_a_wide_gap_to_one_row(frame, draw, drawn):
    frame.loc[0, "z"] = 999
    assert drawn(draw(lk.lm("y ~ x", frame), "residuals", x="z"), "smooth")[0].get_xdata().max() < 5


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


@pytest.mark.parametrize(
    ("formula", "weights"), [("y ~ arm + x + offset(log(t))", None), ("y / t ~ arm + x", "t")], ids=["offset", "rate"]
)
def test_a_true_cohort_looks_right(formula, weights, draw, drawn):
    rng = np.random.default_rng(0)
    arm, x, end = rng.integers(0, 2, 2000), rng.normal(size=2000), rng.uniform(5, 10, 2000)
    time = rng.exponential(10 * np.exp(-0.4 * arm - 0.3 * x))
    data = {"arm": arm, "x": x, "y": 1 * (time < end), "t": np.minimum(time, end)}
    fit = lk.glm(formula, data, "poisson", weights=weights)
    figure = draw(fit)
    assert np.abs(drawn(figure, "smooth")[0].get_ydata()).max() < 0.3
    _, shares = np.unique(drawn(figure, "bins")[0].get_facecolors(), axis=0, return_counts=True)
    assert shares.max() >= 35
    assert not any(len(marks.get_offsets()) for marks in drawn(figure, "flagged"))
    assert not fit.outliers()["reason"].str.contains("outlier").any()
    assert "±" not in drawn(draw(fit, "williams"), "caption")[0].get_text()
