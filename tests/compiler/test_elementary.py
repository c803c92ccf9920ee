"""Each word of a row term means the same for one row as for an array."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from linkfit.compiler import elementary, rowwise  # noqa: F401 (it gives the words their meaning)

RANDOM = np.random.default_rng(0)
SIZES = np.concatenate([10 ** RANDOM.uniform(-320, 308, 20_000), RANDOM.uniform(0, 3, 20_000), np.arange(0, 760, 0.03)])
POSITIVE = np.append(SIZES, [0.0, 1.0, 5e-324, 1.7e308, np.inf, np.nan])
EVERY = np.concatenate([POSITIVE, -POSITIVE, 1 + SIZES[SIZES < 1], 1 - SIZES[SIZES < 1]])


def row_by_row(word, values, *constants):
    @numba.njit(error_model="numpy")
    def loop(values):
        out = np.empty_like(values)
        for row in rowwise.each(len(values)):
            out[row] = word(values[row], *constants)
        return out

    return loop(values)


@pytest.mark.parametrize(
    ("word", "values", "units"),
    [
        (rowwise.exp, EVERY, 2),
        (rowwise.expm1, EVERY, 3),
        (rowwise.log, EVERY, 2),
        (rowwise.log1p, EVERY, 3),
        (rowwise.arccot, EVERY, 16),
        (rowwise.erfcx, POSITIVE[~(POSITIVE > 1e300)], 16),
    ],
)
def test_a_function_is_right_to_its_last_digits(word, values, units):
    with np.errstate(all="ignore"):
        expected = word(values)
    assert_allclose(row_by_row(word, values), expected, rtol=units * 2.0**-52, atol=1e-323)


@pytest.mark.parametrize("exponent", [-0.5, 0.3, 1.7])
def test_a_power_loses_only_the_digits_of_its_logarithm(exponent):
    values = np.append(10 ** RANDOM.uniform(-20, 20, 1000), [0.0, np.inf])
    with np.errstate(all="ignore"):
        assert_allclose(row_by_row(rowwise.raised, values, exponent), values**exponent, rtol=3e-14)


@pytest.mark.parametrize("word", [rowwise.maximum, rowwise.minimum])
def test_a_bound_keeps_nan(word):
    assert_allclose(row_by_row(word, EVERY, 1.0), word(EVERY, 1.0), rtol=0)
