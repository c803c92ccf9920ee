from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from linkfit import DataWarning, LinkfitError, doe


def words(x, length):
    """How many products of this many columns are constant."""
    return sum(abs(x[:, word].prod(axis=1).sum()) == len(x) for word in combinations(range(x.shape[1]), length))


def test_factorial_has_every_combination_equally_often():
    sheet = doe.factorial({"a": (0, 1), "b": (10, 40)}, levels={"b": 4}, replicates=2, center=1, seed=1)
    expected = dict.fromkeys(product([0, 1], [10, 20, 30, 40]), 2) | {(0.5, 25): 1}
    assert sheet.value_counts(["a", "b"]).to_dict() == expected


def test_standard_order_is_that_of_yates(coded):
    for sheet in (doe.factorial(2, randomize=False), doe.fractional(2, runs=4, randomize=False)):
        assert coded(sheet).tolist() == [[-1, -1], [1, -1], [-1, 1], [1, 1]]


@pytest.mark.parametrize(
    ("factors", "resolution", "runs"),
    [(3, 3, 4), (7, 3, 8), (8, 3, 16), (8, 4, 16), (9, 4, 32), (32, 4, 64), (5, 5, 16), (6, 5, 32), (8, 5, 64),
     (9, 5, 128), (11, 5, 128), (17, 5, 256), (6, 6, 32), (12, 6, 256), (12, 9, 2048), (4, 5, 16)],
)  # fmt: skip
def test_smallest_fraction_of_a_resolution(coded, factors, resolution, runs):
    x = coded(doe.fractional(factors, resolution=resolution, seed=1))
    assert len(np.unique(x, axis=0)) == len(x) == runs
    assert not any(words(x, length) for length in range(1, resolution))


@pytest.mark.parametrize(("factors", "base"), [(5, 3), (6, 4), (7, 4), (9, 4), (12, 4), (7, 5), (8, 5)])
def test_no_fraction_has_less_aberration(coded, factors, base):
    cube = np.array(list(product([-1, 1], repeat=base)))
    spare = [cube[:, word].prod(axis=1) for size in range(2, base + 1) for word in combinations(range(base), size)]
    x = coded(doe.fractional(factors, runs=2**base, seed=1))
    rivals = [np.column_stack([cube, *added]) for added in combinations(spare, factors - base)]
    for length in (3, 4, 5):
        counts = [words(rival, length) for rival in rivals]
        least = min(counts)
        assert words(x, length) == least
        rivals = [rival for rival, count in zip(rivals, counts, strict=True) if count == least]


@pytest.mark.parametrize("generators", [["D = AB", "E = -AC"], "x4=x1*x2, x5=-x1:x3"])
def test_generators_and_their_aliases(generators):
    sheet = doe.fractional(5, generators=generators, center=2, seed=1)
    assert (sheet.x4 == sheet.x1 * sheet.x2).all()
    assert (sheet.x5 == -sheet.x1 * sheet.x3).all()
    found = doe.aliases(sheet)
    assert (found.resolution, found.word_lengths) == (3, {3: 2, 4: 1})
    assert found.generators == ("x4 = x1*x2", "x5 = -x1*x3")
    assert "x1 = x2:x4 = -x3:x5" in repr(found)
    assert ("(Intercept)", "x1:x2:x4", "-x1:x3:x5") in doe.aliases(sheet, order=3).chains


def test_a_name_wins_over_a_position():
    sheet = doe.fractional(dict.fromkeys("CTAP", (-1, 1)), generators="C = TAP", seed=1)
    assert (sheet["C"] == sheet["T"] * sheet["A"] * sheet["P"]).all()


def test_full_fold_over_frees_the_main_effects(coded):
    sheet = doe.fold_over(doe.fractional(7, resolution=3, seed=1), seed=2)
    assert [words(coded(sheet), length) for length in (3, 4)] == [0, 7]
    assert any(chain[0] == "x1:x2:x4" and chain[-1] == "Block" for chain in doe.aliases(sheet, order=3).chains)


def test_folding_one_factor_frees_its_interactions():
    sheet = doe.fold_over(doe.fractional(7, resolution=3, seed=1), "x4", seed=2)
    assert not any("x4" in effect for chain in doe.aliases(sheet).chains for effect in chain)


def test_a_useless_fold_over_warns():
    with pytest.warns(DataWarning, match="only repeats"):
        doe.fold_over(doe.fractional(4, resolution=4, seed=1), seed=1)


@pytest.mark.parametrize("runs", range(4, 49, 4))
def test_plackett_burman_is_a_hadamard_matrix(coded, runs):
    x = np.column_stack([np.ones(runs), coded(doe.plackett_burman(runs - 1, seed=1))])
    assert_array_equal(np.abs(x), 1)
    assert_array_equal(x.T @ x, runs * np.eye(runs))


def test_twelve_runs_alias_partly():
    found = doe.aliases(doe.plackett_burman(11, seed=1))
    assert (found.resolution, found.chains) == (None, ())
    assert abs(found.correlation.loc["x1", "x2:x3"]) == pytest.approx(1 / 3)
    assert "0.333" in repr(found)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: doe.factorial(40), "limit is 10,000"),
        (lambda: doe.factorial(2, levels={"x3": 3}), "Unknown factor 'x3'"),
        (lambda: doe.fractional(5), "Say which fraction"),
        (lambda: doe.fractional(5, runs=12), "power of 2 from 8 to 32"),
        (lambda: doe.fractional(6, runs=16, resolution=5), "resolution is 4, not 5"),
        (lambda: doe.fractional(32, resolution=5), "stops at 512"),
        (lambda: doe.fractional(30, resolution=30), "limit is 10,000"),
        (lambda: doe.fractional(4, generators="D=A"), "same as another"),
        (lambda: doe.fractional(5, generators="D=AB,E=AD"), "both sides"),
        (lambda: doe.fractional(4, generators="D=ABZ"), "Unknown factor"),
        (lambda: doe.fractional(4, generators="ABC"), "Cannot read"),
        (lambda: doe.plackett_burman(5, runs=10), "multiple of 4"),
        (lambda: doe.fold_over(doe.ccd(2, seed=1)), "two-level"),
        (lambda: doe.aliases(doe.box_behnken(3, seed=1)), "no runs at corners"),
    ],
)
def test_impossible_requests(request_, message):
    with pytest.raises(LinkfitError, match=message):
        request_()


def test_the_search_finds_the_largest_fraction_of_resolution_five():
    x = doe.fractional(23, resolution=5, seed=1).filter(like="_coded").to_numpy()
    effects = np.column_stack([x, *(a * b for a, b in combinations(x.T, 2))])
    assert (effects.T @ effects == 512 * np.eye(276)).all()
