import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk


def test_rows_are_marked_by_outcome_under_lines_of_equal_probability(frame, draw, drawn):
    fit = lk.glm("I(y > 3) ~ g + x * z", frame, "binomial")
    figure = draw(fit, "probability", at={"g": "b"})
    for event, points in zip([False, True], drawn(figure, "rows"), strict=True):
        assert points.get_label() == str(event)
        assert_allclose(points.get_offsets(), frame.loc[((frame.y > 3) == event) & (frame.g == "b"), ["x", "z"]])
    (lines,) = drawn(figure, "contours")
    assert 0.5 in lines.levels
    for level, path in zip(lines.levels, lines.get_paths(), strict=True):
        assert_allclose(fit.predict(pd.DataFrame(path.vertices, columns=["x", "z"]).assign(g="b")), level, atol=2e-3)


def test_grouped_rows_at_one_place_are_pooled(draw, drawn):
    data = {"a": [0, 0, 1, 2, 2], "b": [1, 1, 3, 0, 5], "hits": [1, 9, 4, 3, 8], "n": [10, 30, 10, 10, 10]}
    (points,) = drawn(draw(lk.glm("cbind(hits, n - hits) ~ a + b", data, "binomial"), "probability"), "rows")
    assert_allclose(points.get_array(), [10 / 40, 0.4, 0.3, 0.8])


def test_a_rare_outcome_gets_lines_within_its_range(draw, drawn):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(size=(5000, 2)), columns=["x", "z"])
    fit = lk.glm("y ~ x + z", data.assign(y=rng.random(5000) < 0.01 + 0.03 * data.x), "binomial")
    levels = drawn(draw(fit, "probability"), "contours")[0].levels
    assert len(levels) >= 3
    assert levels.max() < 0.1


def test_separated_rows_are_marked_without_lines(frame, draw, drawn):
    with pytest.warns(lk.SeparationWarning):
        figure = draw(lk.glm("I(x > 3) ~ x + z", frame, "binomial"), "probability")
    assert len(drawn(figure, "rows")) == 2
    assert not drawn(figure, "contours")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "x"}, "two numeric"),
        ({"x": ["x", "g"]}, "two numeric"),
        ({"at": {"g": ["a", "b"]}}, "one value"),
        ({"x": ["x", "z"], "at": {"x": 2}}, "must vary"),
    ],
)
def test_mistakes_are_named(frame, draw, options, message):
    with pytest.raises(lk.LinkfitError, match=message):
        draw(lk.glm("hit ~ x + z + g", frame, "binomial"), "probability", **options)
