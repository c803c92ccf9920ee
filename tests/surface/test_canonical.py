from functools import cache

import numpy as np
import pytest

import linkfit as lk


@cache
def composite(size):
    return lk.doe.ccd(size, blocks=1, center=5, seed=1)


def found(truth, size=2, noise=1e-3, seed=0, model="SO({0})"):
    runs = composite(size)
    names = [f"x{at + 1}" for at in range(size)]
    y = truth(*runs[names].to_numpy().T) + np.random.default_rng(seed).normal(0, noise, len(runs))
    return lk.rsm(f"y ~ {model.format(', '.join(names))}", runs.assign(y=y)).canonical()


@pytest.mark.parametrize(
    ("truth", "size", "kind", "words"),
    [
        (lambda a, b: -(a**2) - b**2, 2, "maximum", "is a maximum, inside"),
        (lambda a, b: (a - 3) ** 2 + b**2, 2, "minimum", "is a minimum, outside"),
        (lambda a, b, c: a**2 - b**2 + c**2 / 50, 3, "saddle", "is a saddle"),
        (lambda a, b: -(a**2) - b**2 / 50, 2, "ridge", "near-flat ridge, inside"),
        (lambda a, b: a**2 + b**2 / 50, 2, "ridge", "canonical_path(descent=True)"),
        (lambda a, b: -(a**2) - b**2 / 50 + b, 2, "ridge", "rising ridge"),
        (lambda a, b: a**2 + b**2 / 50 + b, 2, "ridge", "falling valley"),
    ],
)
def test_each_shape_gets_its_own_words(truth, size, kind, words):
    result = found(truth, size)
    assert (result.kind, result.established) == (kind, True)
    assert words in result.verdict
    assert ("about the same" in result.verdict) == (kind == "ridge" and result.inside)


def test_a_model_without_squares_is_a_saddle_and_says_why():
    result = found(lambda a, b, c: 9 * a * b + c / 100, 3, model="FO({0}) + TWI({0})")
    assert result.kind == "saddle"
    assert "without squares" in result.verdict
    assert "flat" not in result.verdict


def test_the_kind_does_not_depend_on_the_units(sheet):
    with pytest.warns(lk.DataWarning, match="no coding"):
        fit = lk.rsm("y ~ SO(A, B)", {"A": sheet.A * 100, "B": sheet.B, "y": sheet.y})
    assert fit.canonical().kind == "maximum"


@pytest.mark.parametrize(
    ("truth", "size", "kinds"),
    [
        (lambda a, b, c: a + b, 3, []),
        (lambda a, b: -3 * a**2, 2, ["ridge"]),
        (lambda a, b, c, d: -3 * a**2, 4, ["ridge"]),
        (lambda a, b: -3 * a**2 - b**2, 2, ["maximum"]),
        (lambda a, b: 3 * a**2 - b**2, 2, ["saddle"]),
    ],
)
def test_a_false_kind_is_seldom_established(truth, size, kinds):
    results = [found(truth, size, noise=1, seed=seed) for seed in range(100)]
    assert np.mean([each.established and each.kind not in kinds for each in results]) <= 0.05
    assert all(each.established != ("too uncertain" in each.verdict) for each in results)
