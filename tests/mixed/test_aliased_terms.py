"""A term is tested on what it adds to the others, whichever of some dependent columns the fit left out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linkfit as lk

pytestmark = pytest.mark.filterwarnings("ignore::linkfit.LinkfitWarning")
BESIDE = ["(1 | g)", "s(z, k = 5)", "s(z, k = 5) + (1 | g)"]
TESTS = ["df", "statistic", "p_value"]


@pytest.fixture(scope="module")
def wards():
    random = np.random.default_rng(0)
    g, ward = np.arange(120) // 10, random.integers(0, 6, 120)
    x, z = random.normal(size=(2, 120))
    y = random.normal(size=12)[g] + 0.5 * ward + x + np.sin(2 * z) + random.normal(size=120)
    labels = np.array(list("abcdef"))
    return pd.DataFrame(
        {"y": y, "x": x, "z": z, "g": g, "ward": labels[ward], "site": labels[ward // 2], "beds": ward**2 + 1e9}
    )


@pytest.mark.parametrize("beside", BESIDE)
@pytest.mark.parametrize("coarse", ["site", "beds"])
def test_the_order_of_dependent_terms_does_not_change_their_tests(wards, beside, coarse):
    first, last = (lk.lm(f"y ~ {terms} + {beside}", wards) for terms in (f"{coarse} + ward", f"ward + {coarse}"))
    for table_of in (lambda fit: fit.anova(2), lambda fit: fit.drop1()):
        one, other = (table_of(fit).loc[[coarse, "ward"]] for fit in (first, last))
        assert one.df.tolist() == [0, 3 if coarse == "site" else 4]
        assert np.isnan(one.p_value[coarse])
        assert_allclose(one.statistic, other.statistic, rtol=1e-4)


def test_a_term_is_tested_without_its_interaction_and_after_what_it_repeats(wards):
    first, last = (lk.lm(f"y ~ {terms} + x + x:ward + (1 | g)", wards) for terms in ("site + ward", "ward + site"))
    assert_allclose(first.anova(2).statistic.sort_index(), last.anova(2).statistic.sort_index(), rtol=1e-4)


@pytest.mark.parametrize("beside", BESIDE[1:])
def test_fits_that_span_the_same_have_nothing_to_test(wards, beside):
    table = lk.anova(lk.lm(f"y ~ ward + {beside}", wards), lk.lm(f"y ~ site + ward + {beside}", wards))
    assert table.df.iloc[1] == 0
    assert np.isnan(table.p_value.iloc[1])


def test_a_line_adds_nothing_to_its_curve(wards):
    first, last = (lk.lm(f"y ~ {terms}", wards).drop1()[TESTS] for terms in ("z + s(z)", "s(z) + z"))
    assert first.df["z"] == 0
    assert_allclose(first.sort_index(), last.sort_index(), rtol=1e-4)
