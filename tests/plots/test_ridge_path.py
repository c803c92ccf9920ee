import numpy as np
import pytest
from numpy.testing import assert_allclose

import linkfit as lk


@pytest.fixture(scope="module")
def longley():
    return lk.ridge("Employed ~ .", lk.datasets.load("longley"))


@pytest.mark.parametrize("kind", [None, "trace", "criterion", "tradeoff"])
def test_plots_mark_the_penalty(longley, kind):
    assert all(ax.lines[0].get_xdata()[0] == longley.lam for ax in longley.plot(kind).axes)


@pytest.mark.parametrize("units", ["penalized", "data"])
def test_the_trace_is_the_path(longley, units):
    slopes = longley.path.iloc[:, 1:] * (1 if units == "data" else longley.model_matrix().std(ddof=0)[1:])
    lines = {line.get_label(): line.get_ydata() for line in longley.plot("trace", units=units).axes[0].lines}
    assert_allclose([lines[name] for name in slopes], slopes.T)


def test_each_criterion_reads_on_its_axis_as_it_is_printed(longley, drawn):
    figure = longley.plot("criterion")
    figure.draw_without_rendering()
    left = figure.axes[0]
    for name, ax in [("loocv", left), ("gcv", left.child_axes[0])]:
        (line,) = drawn(figure, name)
        pixels = line.get_transform().transform(line.get_xydata())
        assert_allclose(ax.transData.inverted().transform(pixels)[:, 1], longley.criteria[name], rtol=1e-6)


def test_the_tradeoff_shows_least_squares(longley, drawn):
    figure = longley.plot("tradeoff")
    plain = lk.lm("Employed ~ .", lk.datasets.load("longley"))
    variance = np.square(plain.se * plain.model_matrix().std(ddof=0)).sum()
    assert drawn(figure, "unpenalized")[0].get_ydata()[0] == pytest.approx(variance)
    low, high = figure.axes[0].get_ylim()
    assert all(low < value < high for value in [variance, *drawn(figure, "error")[0].get_ydata()])
