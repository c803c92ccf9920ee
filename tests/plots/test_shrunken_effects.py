from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit.plots import kinds


def test_the_curve_is_the_prediction_and_has_no_band(frame):
    fit = lk.ridge("k ~ x + z + g", frame, family="poisson", lambdas=[30])
    figure = fit.plot("effect", x="x", at={"z": 1, "g": "b"})
    x, y = next(line for line in figure.axes[0].lines if line.get_gid() == "curve").get_data()
    assert_allclose(y, fit.predict(pd.DataFrame({"x": x, "z": 1, "g": "b"})))
    assert not figure.findobj(lambda artist: artist.get_gid() == "band")
    assert figure.findobj(lambda artist: hasattr(artist, "get_text") and "biases" in artist.get_text())


def test_of_many_variables_those_with_the_largest_standardized_slopes_are_drawn():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(200, 70))).add_prefix("x")
    data = data.assign(y=5 * data.x17 + 3 * data.x19 + rng.normal(size=200), x17=1e6 * data.x17)
    estimate = lk.ridge("y ~ .", data)._estimate
    coef = np.where(np.isin(estimate.names, ["x17", "x19"]), estimate.solution.coef, 0.0)
    sparse = replace(
        estimate, solution=replace(estimate.solution, coef=coef), training=replace(estimate.training, optimum=None)
    )
    assert [axes.get_xlabel().split()[0] for axes in kinds.plot(sparse, "effect").axes] == ["x17", "x19"]
    with pytest.raises(lk.LinkfitError, match="every predictor is zero"):
        kinds.plot(replace(sparse, solution=replace(sparse.solution, coef=0 * coef)), "effect")


def test_the_report_has_the_effects_and_the_checks(frame, tmp_path):
    lk.ridge("y ~ x + z", frame).report(tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text("utf-8")
    assert ">Effects<" in page
    assert "remote values" in page
