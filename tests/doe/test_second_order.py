from itertools import combinations_with_replacement

import numpy as np
import pytest
from numpy.testing import assert_allclose

from linkfit import AliasWarning, LinkfitError, doe


def is_rotatable(x):
    """Whether the moments up to the fourth are those of a spherical distribution."""
    second, fourth = np.mean(x[:, 0] ** 2), np.mean(x[:, 0] ** 4)
    spherical = {(2,): second, (4,): fourth, (2, 2): fourth / 3}
    return all(
        np.isclose(x[:, at].prod(axis=1).mean(), spherical.get(tuple(np.unique(at, return_counts=True)[1]), 0))
        for order in range(1, 5)
        for at in combinations_with_replacement(range(x.shape[1]), order)
    )


@pytest.mark.parametrize(("factors", "options"), [(2, {}), (3, {"inscribed": True}), (5, {"resolution": 5})])
def test_rotatable_composite(coded, factors, options):
    assert is_rotatable(coded(doe.ccd(factors, seed=1, **options)))


@pytest.mark.parametrize(
    ("factors", "options", "alpha"),
    [
        (3, {"center": (4, 2)}, 1.632993162),
        (3, {"center": 2, "blocks": 3}, 1.632993162),
        (5, {"center": (3, 1), "generators": "E=ABCD"}, 2.152110347),
        (5, {"center": 1, "blocks": 5}, np.sqrt(32 / 36 * 11 / 2)),
    ],
)
def test_orthogonal_blocks(orthogonally_blocked, factors, options, alpha):
    sheet = doe.ccd(factors, alpha="orthogonal", seed=1, **options)
    assert sheet.Block.nunique() == options.get("blocks", 2)
    assert orthogonally_blocked(sheet)
    assert sheet.x1.max() == pytest.approx(alpha)


def test_other_axial_distances(coded):
    radii = np.linalg.norm(coded(doe.ccd(3, alpha="spherical", seed=1)), axis=1)
    assert_allclose(radii[radii > 0], np.sqrt(3))
    assert set(coded(doe.ccd(3, alpha="face", seed=1)).flat) == {-1, 0, 1}
    sheet = doe.ccd({"a": (0, 8), "b": (0, 1)}, alpha=2, inscribed=True, blocks=1, seed=1)
    assert set(sheet.a) == {0, 2, 4, 6, 8}
    assert "Block" not in sheet


def test_a_cube_that_aliases_interactions_warns():
    with pytest.warns(AliasWarning, match="x1:x2"):
        doe.ccd(4, resolution=4, seed=1)


@pytest.mark.parametrize(("factors", "runs", "blocks"), [(3, 12, 1), (4, 24, 3), (5, 40, 2), (6, 48, 2), (7, 56, 2)])
def test_box_behnken(coded, quadratic, orthogonally_blocked, factors, runs, blocks):
    x = coded(doe.box_behnken(factors, center=0, seed=1))
    assert len(np.unique(x, axis=0)) == len(x) == runs
    assert set(np.abs(x).sum(axis=1)) == {2 if factors < 6 else 3}
    assert is_rotatable(x) == (factors in (4, 7))
    sheet = doe.box_behnken(factors, center=1, blocks=blocks, seed=1)
    assert np.linalg.matrix_rank(quadratic(sheet)) == (factors + 1) * (factors + 2) // 2
    assert blocks == 1 or orthogonally_blocked(sheet)


def test_augmenting_gives_the_composite(coded, orthogonally_blocked):
    first = doe.factorial(3, replicates=2, center=3, seed=1)
    assert orthogonally_blocked(doe.augment(first, center=1, seed=2))
    assert is_rotatable(coded(doe.augment(first, alpha="rotatable", seed=2)))
    added = doe.augment(first, ["x1", "x3"], center=0, seed=2).query("Block == 'B2'")
    assert (coded(added) != 0).sum(axis=0).tolist() == [2, 0, 2]


def test_d_optimum_reaches_the_hadamard_bound(coded):
    x = np.column_stack([np.ones(8), coded(doe.optimal(7, "~ .", runs=8, seed=1))])
    assert_allclose(x.T @ x, 8 * np.eye(8))


def test_d_optimum_of_a_cubic_is_at_the_legendre_points():
    sheet = doe.optimal(1, "y ~ poly(x1, 3)", runs=4, levels=201, seed=1)
    assert_allclose(sorted(sheet.x1), [-1, -(5**-0.5), 5**-0.5, 1], atol=0.006)


def test_d_optimum_in_six_runs_leaves_the_three_level_grid(quadratic):
    a, b = 0.1315, 0.3944  # Box and Draper's design
    x1, x2 = np.array([(-1, -1), (1, -1), (-1, 1), (-a, -a), (1, b), (b, 1)]).T
    best = abs(np.linalg.det([x1**0, x1, x2, x1**2, x1 * x2, x2**2]))
    assert abs(np.linalg.det(quadratic(doe.optimal(2, runs=6, seed=1)))) == pytest.approx(best, rel=2e-3)


def test_i_optimum_of_a_quadratic_has_half_its_runs_at_the_centre():
    for center in (0, 2):
        sheet = doe.optimal(1, runs=12, criterion="I", center=center, seed=1)
        assert sheet.x1.value_counts().to_dict() == {-1: 3, 0: 6, 1: 3}


@pytest.mark.parametrize("criterion", ["D", "I"])
def test_optimum_equals_an_exhaustive_search(quadratic, criterion):
    rows = quadratic(doe.factorial(2, levels=3, seed=1))
    powers = np.array([(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)])
    summed = powers[:, None] + powers
    moments = np.where(summed % 2, 0, 1 / (summed + 1)).prod(axis=2)

    def loss(x):
        information = x.mT @ x + 1e-9 * np.eye(6)
        if criterion == "D":
            return -np.linalg.det(information)
        return np.linalg.trace(np.linalg.inv(information) @ moments)

    best = loss(rows[np.array(list(combinations_with_replacement(range(9), 7)))]).min()
    assert loss(quadratic(doe.optimal(2, runs=7, levels=3, criterion=criterion, seed=1))) == pytest.approx(best)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: doe.ccd(3, alpha="rotate"), "Did you mean 'rotatable'"),
        (lambda: doe.ccd(3, alpha=-1), "over 0"),
        (lambda: doe.ccd(2, blocks=3), "cannot be split"),
        (lambda: doe.ccd(3, center=(1, 2, 3)), "center takes"),
        (lambda: doe.box_behnken(8), "from 3 to 7"),
        (lambda: doe.box_behnken(3, blocks=2), "no orthogonal blocks"),
        (lambda: doe.augment(doe.ccd(2, seed=1)), "two-level"),
        (lambda: doe.optimal(3, runs=9), "at least 10 runs"),
        (lambda: doe.optimal(2, runs=7, center=3), "at least 8 runs"),
        (lambda: doe.optimal(2, runs=9, levels=2), "No design with 2 levels"),
        (lambda: doe.optimal(2, "~ x1", runs=9), "leaves out x2"),
        (lambda: doe.optimal(2, "~ x1 + x3", runs=9), "not a factor"),
        (lambda: doe.optimal(1, "~ log(x1)", runs=9), "coded units"),
        (lambda: doe.optimal(1, "~ factor(x1)", runs=9), "list the levels"),
        (lambda: doe.optimal(30, runs=500), "limit is 300"),
    ],
)
def test_impossible_requests(request_, message):
    with pytest.raises(LinkfitError, match=message):
        request_()
