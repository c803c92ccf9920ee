"""The products and factors of coded matrices, against those of the same matrices in full."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from linkfit.linalg.basis import Basis, exact_origin
from linkfit.linalg.gram import factorize, square
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.parameters import ParameterIndex

seeds = st.integers(0, 10_000)


def coded_matrix(random, rows, dense, *, lead=True, scaled=False):
    """Factors of four and three levels, and some dense columns."""
    codes = np.array([np.resize(np.arange(4), rows), 4 + random.integers(0, 3, rows)], dtype=np.uint32)
    values = random.uniform(1, 2, codes.shape) if scaled else np.empty((0, rows))
    return Matrix(random.normal(size=(dense, rows)), codes, values, 7, 4 * lead, compiled=True)


@given(
    seeds,
    st.sampled_from([(30, 2), (400, 40), (3000, 5)]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([-2, -0.5, 0]),
)
def test_products(seed, shape, lead, scaled, least_weight):
    random = np.random.default_rng(seed)
    x = coded_matrix(random, *shape, lead=lead, scaled=scaled)
    full, coef = x.to_array(), random.normal(size=(2, x.width))
    weights = least_weight + random.random(len(x))
    assert_allclose(x.times(coef), coef @ full, atol=1e-12)
    assert_allclose(x.times(coef, slice(5, 20)), coef @ full[:, 5:20], atol=1e-12)
    assert_allclose(x.back(weights), full @ weights, atol=1e-10)
    assert_allclose(x.gram(weights).to_array(), full * weights @ full.T, atol=1e-9)
    assert_allclose(x.gram(weights).times(coef), coef @ (full * weights @ full.T), atol=1e-8)


@given(seeds, st.sampled_from([(30, 0), (700, 1), (300, 9), (300, 40)]), st.booleans(), st.booleans())
def test_quadratic_forms(seed, shape, lead, scaled):
    random = np.random.default_rng(seed)
    x = coded_matrix(random, *shape, lead=lead, scaled=scaled)
    root, full = random.normal(size=(3, x.width)), x.to_array()
    assert_allclose(x.quadratic(square(root, np.zeros(x.width), x.lead)), np.square(root @ full).sum(axis=0), atol=1e-9)
    assert_allclose(x.gram(None).to_array(), full @ full.T, atol=1e-9)


@given(seeds, st.booleans())
def test_a_factor_inverts_on_its_positions(seed, lead):
    random = np.random.default_rng(seed)
    x = coded_matrix(random, 60, 3, lead=lead)
    gram, positions = x.gram(random.uniform(1, 2, 60)), np.array([0, 1, 3, 5, 6, 7, 9])
    corner, inverse = gram.to_array()[np.ix_(positions, positions)], np.zeros((10, 10))
    inverse[np.ix_(positions, positions)] = np.linalg.inv(corner)
    factor = factorize(gram, positions)
    root, extra = factor.root()
    assert_allclose(factor.solve(np.eye(10)), inverse, atol=1e-12)
    assert_allclose(root.T @ root + np.diag(extra), inverse, atol=1e-12)
    assert factor.log_determinant() == pytest.approx(np.linalg.slogdet(corner)[1])
    assert_allclose(x.quadratic(factor.inverse()), np.einsum("in,ij,jn->n", x.to_array(), inverse, x.to_array()))


def test_dependent_columns_have_no_clearance():
    x = coded_matrix(np.random.default_rng(0), 60, 1)
    assert not factorize(x.gram(None), np.arange(8)).clearance > 1e-12


@given(seeds, st.integers(1, 3), st.integers(0, 2), st.booleans())
def test_the_curvature_of_several_predictors_sums_each_rows_forms(seed, linear, free, lead):
    random = np.random.default_rng(seed)
    x = coded_matrix(random, 40, 2, lead=lead)
    index = ParameterIndex(Basis(np.arange(x.width), x.width), linear, (0.0,) * free)
    amounts, signs = random.normal(size=(index.count, 40)), random.choice([-1.0, 1.0], 40)
    forms, coef = index.row_forms(x, amounts), random.normal(size=index.size)
    pairs = {(a, b): signs * amounts[a] * amounts[b] for b in range(index.count) for a in range(b + 1)}
    assert_allclose(index.gram(x, pairs).to_array(), forms.T * signs @ forms, atol=1e-10)
    assert_allclose(index.back(x, amounts), forms.sum(axis=0), atol=1e-10)
    assert_allclose((amounts * index.times(x, coef)).sum(axis=0), forms @ coef, atol=1e-10)


@given(seeds, st.sampled_from([(1, ()), (2, ()), (1, (-1.0, -1.0)), (2, (0.0,))]))
def test_a_form_has_one_value_in_the_models_and_the_working_columns(seed, shape):
    random = np.random.default_rng(seed)
    basis = Basis(np.array([1, 0, 2, 3]), 4, 1, np.array([0, 0, 2000.0, -7.0]), (random.normal(size=(1, 4)),))
    index = ParameterIndex(basis, *shape)
    coef, forms = random.normal(size=index.size), random.normal(size=(3, len(index.positions)))
    assert_allclose(index.lift(forms) @ coef, forms @ index.to_model(coef), rtol=1e-9)
    assert_allclose(index.to_model(index.uncentred(coef)), index.to_model(coef), rtol=1e-9)


@given(st.lists(st.floats(-1e15, 1e15), min_size=1, max_size=6))
def test_centring_loses_no_bit(values):
    values = np.array(values)
    origin = exact_origin(values.min(keepdims=True), values.max(keepdims=True))
    assert ((values - origin) + origin == values).all()
