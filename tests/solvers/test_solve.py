import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info

import linkfit as lk

seeds = st.integers(0, 10**6)
models = st.sampled_from(
    [
        ("amount", "gaussian", None),
        ("amount", "gamma", "log"),
        ("binary", "binomial", None),
        ("binary", "binomial", "probit"),
        ("count", "poisson", None),
        ("count", lk.Tweedie(1.4), None),
    ]
)


def fit(model, terms, data, **options):
    response, family, link = model
    return lk.glm(f"{response} ~ {terms}", data, family, link=link, **options)


def assert_same(one, other, names=slice(None), scale=1.0):
    assert_allclose(one.coef[names] * scale, other.coef[names], rtol=1e-7, atol=1e-7)
    assert_allclose(one.se[names] * scale, other.se[names], rtol=1e-7)
    assert one.deviance == pytest.approx(other.deviance, rel=1e-9)


@given(
    seed=seeds,
    model=models,
    terms=st.sampled_from(
        ["g*h + a", "g*b + h", "0 + g:h + a", "h/poly(b, 2) + C(g, contr.sum)", "a:b:g + offset(b/9)"]
    ),
    block_rows=st.sampled_from([20, 150, 1_000]),
    lead=st.sampled_from([2, 99]),
)
def test_storage_and_block_size_change_nothing(simulate, storage, seed, model, terms, block_rows, lead):
    data = simulate(seed, 1_000)
    plain = fit(model, terms, data)
    with storage(block_rows, lead):
        coded = fit(model, terms, data)
    assert_same(coded, plain)
    assert_allclose(coded.model_matrix(), plain.model_matrix(), atol=1e-14)
    assert_allclose(coded.vcov, plain.vcov, atol=1e-8)


@given(seed=seeds, model=models)
def test_threads_and_memory_change_no_bit(simulate, storage, seed, model):
    data, fits = simulate(seed, 600).assign(year=np.resize([2001, 2004, 2009], 600)), []
    for options in ({"threads": 1}, {"threads": 3}, {"memory": 5_000}):
        with storage(50), lk.options(**options):
            fits.append(fit(model, "g + b + year", data).tidy())
    assert_array_equal(fits[1], fits[0])
    assert_array_equal(fits[2], fits[0])


def test_blas_threads_are_restored(simulate, storage):
    before = threadpool_info()
    with storage():
        lk.lm("amount ~ g", simulate(0, 100))
    after = threadpool_info()
    assert all(library in after for library in before)


@given(seed=seeds, model=models)
def test_the_order_of_rows_and_levels_changes_nothing(simulate, seed, model):
    data = simulate(seed, 400)
    shuffled = fit(model, "relevel(g, 'r') + a + b", data.sample(frac=1, random_state=seed))
    assert_same(shuffled, fit(model, "g + a + b", data), ["a", "b"])


@given(seed=seeds, model=models, unit=st.sampled_from([1e-30, 2**-20, 1, 1e30]), origin=st.sampled_from([0, 1e3, 1e12]))
def test_units_and_origin_change_nothing(simulate, seed, model, unit, origin):
    data = simulate(seed, 400)
    moved = data.assign(a=(data.a + (origin if unit in (1, 2**-20) else 0)) * unit)
    assert_same(fit(model, "g + a", moved), fit(model, "g + a", data), ["a"], unit)


def test_integers_never_overflow(simulate):
    data = simulate(9, 100).assign(k=np.arange(100, dtype=np.int8), big=np.arange(100) % 7 * 10**18)
    terms = "I(k^2) + k:big"
    assert_same(lk.lm(f"amount ~ {terms}", data), lk.lm(f"amount ~ {terms}", data.astype({"k": float, "big": float})))


@given(seed=seeds, link=st.sampled_from(["logit", "cloglog"]))
def test_grouping_binary_rows_changes_no_coefficient(simulate, seed, link):
    data = simulate(seed, 500)
    groups = data.groupby(["g", "a"], as_index=False).binary.agg(["sum", "size"])
    grouped = lk.glm("cbind(sum, size - sum) ~ g + a", groups, "binomial", link=link)
    assert_allclose(grouped.tidy(), lk.glm("binary ~ g + a", data, "binomial", link=link).tidy(), rtol=1e-5, atol=1e-7)


def test_a_misleading_sample_of_blocks_changes_nothing(simulate, storage):
    data = simulate(10, 6_000).sort_values(["binary", "a"])
    plain = lk.glm("binary ~ a + b", data, "binomial")
    with storage(100):
        assert_same(lk.glm("binary ~ a + b", data, "binomial"), plain)
