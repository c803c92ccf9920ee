"""Random terms are nested by what their columns span, however a factor is coded."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linkfit as lk

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.BoundaryWarning")


def compared(*terms):
    d = lk.datasets.load("sleepstudy").assign(f=lambda d: np.where(d.Days > 4, "late", "early"))
    return lk.anova(*(lk.lm(f"Reaction ~ Days + f + ({term} Subject)", d) for term in terms))


@pytest.mark.parametrize(
    ("terms", "with_intercepts"),
    [
        (("1 |", "0 + f |"), ("1 |", "f |")),
        (("Days |", "0 + f + Days |"), ("Days |", "f + Days |")),
        (("0 + f |", "f + Days |"), ("f |", "f + Days |")),
    ],
)
def test_all_levels_of_a_factor_are_its_contrasts_and_the_intercept(terms, with_intercepts):
    assert_allclose(compared(*terms), compared(*with_intercepts), rtol=1e-4)


@pytest.mark.parametrize("larger", ["0 + f ||", "0 + f:Days |", "0 + Days |"])
def test_uncorrelated_levels_and_slopes_do_not_make_an_intercept(larger):
    with pytest.raises(lk.LinkfitError, match="not nested"):
        compared("1 |", larger)


def test_a_random_slope_that_update_adds_is_of_the_number_beside_its_factor(grouped):
    d = grouped(slope=0.5).assign(week=lambda d: d.t % 3)
    changed = lk.lm("y ~ factor(week) + (1 | g)", d).update(". ~ . - (1 | g) + (1 + week | g)")
    assert list(changed.random_cov["g"]) == ["(Intercept)", "week"]


def test_degrees_of_freedom_do_not_depend_on_the_origin_of_a_year(frame, tmp_path):
    site = np.arange(len(frame)) % 7
    data = frame.assign(site=site, t=np.arange(len(frame)) % 8, y=frame.y + 2 * np.sin(site))
    far, near = (lk.lm("y ~ g + t + I(t^2) + I(t^3) + (1 | site)", data.assign(t=data.t + at)) for at in (2015, 0))
    far.save(tmp_path / "fit.json")
    for fit in (far, lk.load(tmp_path / "fit.json")):
        assert_allclose(fit.means("g"), near.means("g"), rtol=1e-4)
