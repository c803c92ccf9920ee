import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linkfit as lk
from linkfit import doe

NAMES = ["a", "b", "c"]


@pytest.mark.parametrize(("count", "degree"), [(2, 1), (3, 2), (3, 3), (5, 4)])
def test_the_lattice_has_every_blend_in_equal_steps(count, degree):
    parts = doe.mixture(count, degree, seed=1).filter(regex=r"^x\d$").to_numpy() * degree
    assert_allclose(parts, parts.round())
    assert_allclose(parts.sum(axis=1), degree)
    assert len(np.unique(parts, axis=0)) == len(parts) == math.comb(count + degree - 1, degree)


def test_the_centroid_design_has_equal_parts_of_every_subset(coded):
    x = coded(doe.mixture(4, "centroid", seed=1))
    assert len(np.unique(x > 0, axis=0)) == len(x) == 15
    assert_allclose(x, (x > 0) / (x > 0).sum(axis=1, keepdims=True))


@pytest.mark.parametrize("degree", [2, "centroid"])
def test_interior_blends_are_added_once(coded, degree):
    x = coded(doe.mixture(3, degree, interior=True, replicates=2, seed=1))
    assert len(x) == 20
    assert_allclose(sorted(x[x.all(axis=1)].max(axis=1)), [1 / 3] * 2 + [2 / 3] * 6)


@pytest.mark.parametrize("suffix", [None, "csv", "xlsx"])
@pytest.mark.parametrize(("total", "lower"), [(1, {}), (100, {}), (1, {"a": 0.1, "c": 0.2}), (250, {"b": 37.5})])
def test_a_fit_has_the_coefficients_of_scheffe(tmp_path, suffix, total, lower):
    sheet = doe.mixture(NAMES, 3, total=total, lower=lower, interior=True, replicates=2, randomize=False)
    least = np.array([lower.get(name, 0) for name in NAMES])
    assert_allclose(sheet[NAMES].sum(axis=1), total, rtol=1e-9)
    assert sheet[NAMES].min().tolist() == least.tolist()
    a, b, c = ((sheet[NAMES] - least) / (total - least.sum())).to_numpy().T
    error = np.repeat([-0.1, 0.1], len(sheet) // 2)
    data = sheet.assign(y=11 * a + 9 * b + 16 * c + 19 * a * b + 12 * a * c - 10 * b * c + error)
    if suffix:
        doe.save(data, data := tmp_path / f"blends.{suffix}")
    fit = lk.rsm("y ~ 0 + FO(a, b, c) + TWI(a, b, c)", data)
    assert_allclose(fit.coef, [11, 9, 16, 19, 12, -10], rtol=1e-7)
    # On the edge without b, 11 a + 16 c + 12 a c peaks where c is 17/24.
    assert_allclose(fit.optimize().point, least + (total - least.sum()) * np.array([7, 0, 17]) / 24, atol=1e-5 * total)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: doe.mixture(NAMES, lower={"a": 0.7, "b": 0.3}), "sum to 1, which leaves nothing"),
        (lambda: doe.mixture(NAMES, lower={"d": 0.1}), "Unknown factor 'd'"),
        (lambda: doe.mixture(NAMES, lower={"a": -0.1}), "lower bound of a"),
        (lambda: doe.mixture(dict.fromkeys(NAMES, (0, 1))), "Bounds go in lower="),
        (lambda: doe.mixture(["a", "a", "b"]), "cannot name"),
        (lambda: doe.mixture(3, "center"), "centroid"),
        (lambda: doe.mixture(40, "centroid"), "limit is 10,000"),
    ],
)
def test_impossible_requests(request_, message):
    with pytest.raises(lk.LinkfitError, match=message):
        request_()
