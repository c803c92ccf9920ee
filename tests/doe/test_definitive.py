from itertools import combinations_with_replacement

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from linkfit import LinkfitError, doe


def second_order(x):
    return np.column_stack([a * b for a, b in combinations_with_replacement(x.T, 2)])


@pytest.mark.parametrize("factors", range(3, 48))
def test_main_effects_are_clear_of_each_other_and_of_the_second_order(coded, factors):
    x = coded(doe.definitive_screening(factors, seed=1))
    even = factors + factors % 2
    order = {22: 24, 34: 38, 36: 38, 46: 48}.get(even, even)
    assert len(x) == 2 * order + 1
    assert_array_equal(x.T @ x, 2 * (order - 1) * np.eye(factors))
    assert not (x.T @ second_order(x)).any()
    assert np.linalg.matrix_rank(np.column_stack([np.ones(len(x)), x, x**2])) == 2 * factors + 1


def test_extra_runs(coded):
    x = coded(doe.definitive_screening(6, extra_runs=4, center=3, seed=1))
    assert len(x) == 19
    assert_array_equal(x.T @ x, 14 * np.eye(6))


@pytest.mark.parametrize("categories", [1, 2, 3])
def test_categories_stay_clear_of_the_second_order(coded, categories):
    factors = dict.fromkeys("ABCDEF", (0, 1)) | {name: ["old", "new"] for name in "DEF"[-categories:]}
    x = coded(doe.definitive_screening(factors, seed=1))
    assert len(x) == 14
    assert_array_equal(np.abs(x[:, -categories:]), 1)
    assert not x.sum(axis=0).any()
    assert not (x.T @ second_order(x)).any()
    assert np.abs(np.triu(x.T @ x, 1)).max() == 2


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: doe.definitive_screening(2), "from 3 to 47"),
        (lambda: doe.definitive_screening(6, extra_runs=2), "multiple of 4"),
        (lambda: doe.definitive_screening(dict.fromkeys("abc", ("P", "Q"))), "needs a numeric factor"),
        (lambda: doe.definitive_screening({"a": (0, 1), "b": (0, 1), "c": list("PQR")}), "at 2 levels"),
        (lambda: doe.aliases(doe.definitive_screening(5)), "over two levels"),
    ],
)
def test_impossible_requests(request_, message):
    with pytest.raises(LinkfitError, match=message):
        request_()
