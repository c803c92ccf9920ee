import warnings
from functools import reduce
from itertools import combinations

import numpy as np
import pytest

from linkfit import AliasWarning, LinkfitError, doe


def confounded(x, blocks, order):
    """How many effects of an order change between blocks only."""
    firsts = np.unique(blocks, return_index=True, return_inverse=True)
    columns = (x[:, effect].prod(axis=1) for effect in combinations(range(x.shape[1]), order))
    return sum(np.ptp(column) > 0 and (column == column[firsts[1][firsts[2]]]).all() for column in columns)


def quietly(plan, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AliasWarning)
        return plan(*arguments, seed=1, **options)


def test_blocks_are_whole_replicates_where_possible():
    sheet = doe.factorial({"a": (0, 1), "b": list("PQR")}, replicates=6, blocks=3, seed=1)
    assert sheet.value_counts(["Block", "a", "b"]).tolist() == [2] * 18


def test_replicates_are_split_no_more_than_is_needed():
    sheet = doe.factorial(3, replicates=3, blocks=6, center=2, seed=1)
    assert sheet.Block.value_counts().tolist() == [6] * 6
    assert sheet.query("x1 == 0").Block.value_counts().tolist() == [2] * 6
    found = doe.aliases(sheet)
    assert found.blocks == ("x1:x2:x3",)
    assert "Confounded with blocks: x1:x2:x3" in repr(found)


@pytest.mark.parametrize("factors", range(2, 10))
def test_a_factorial_loses_the_fewest_two_factor_interactions(coded, factors):
    for halvings in range(1, factors):
        sheet = quietly(doe.factorial, factors, blocks=2**halvings)
        # Within a block the factors share its columns, and two that have the same one lose their interaction.
        shares = np.bincount(np.arange(factors) % (2 ** (factors - halvings) - 1))
        lost = [confounded(coded(sheet), sheet.Block, order) for order in (1, 2)]
        assert lost == [0, (shares * (shares - 1) // 2).sum()]
        assert len(doe.aliases(sheet).blocks) == 2**halvings - 1


@pytest.mark.parametrize(("factors", "runs", "halvings"), [(5, 16, 1), (6, 16, 2), (8, 16, 3), (7, 32, 2), (6, 64, 2)])
def test_no_other_blocks_confound_less(coded, factors, runs, halvings):
    sheet = quietly(doe.fractional, factors, runs=runs, blocks=2**halvings)
    x = coded(sheet)
    effects = [effect for size in range(1, factors + 1) for effect in combinations(range(factors), size)]
    orders = {}
    for effect in effects:
        column = x[:, effect].prod(axis=1)
        orders.setdefault(int.from_bytes(np.packbits(column != column[0]).tobytes()), []).append(len(effect))
    spans = (
        reduce(lambda span, word: span | {word ^ each for each in span}, words, {0}) - {0}
        for words in combinations(orders, halvings)
    )
    best = min(
        [sum(orders[word].count(order) for word in span) for order in range(1, 5)]
        for span in spans
        if len(span) == 2**halvings - 1
    )
    assert [confounded(x, sheet.Block, order) for order in range(1, 5)] == best


def test_a_lost_interaction_is_named():
    with pytest.warns(AliasWarning, match="x1:x2, x1:x3, x2:x3"):
        sheet = doe.factorial(3, blocks=4, seed=1)
    assert doe.aliases(sheet).blocks == ("x1:x2", "x1:x3", "x2:x3")


def test_three_levels_in_three_blocks():
    sheet = doe.factorial(3, levels=3, blocks=3, seed=1)
    for pair in combinations(["x1", "x2", "x3"], 2):
        assert sheet.value_counts(["Block", *pair]).tolist() == [1] * 27
    with pytest.warns(AliasWarning, match="x1:x2"):
        doe.factorial(2, levels=3, blocks=3, seed=1)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: doe.factorial(4, blocks=3), "16 runs do not divide into 3"),
        (lambda: doe.factorial(3, blocks=8), "8 blocks of 1"),
        (lambda: doe.fractional(7, runs=8, blocks=2), "2 blocks of 4"),
        (lambda: doe.factorial(2, levels={"x1": 3}, blocks=2), "2 blocks of 3"),
        (lambda: doe.factorial(3, blocks=0), "whole number"),
    ],
)
def test_impossible_blocks(request_, message):
    with pytest.raises(LinkfitError, match=message):
        request_()
