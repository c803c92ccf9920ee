"""Plackett-Burman designs, from Paley's and Sylvester's Hadamard matrices, and the conference matrices behind them."""

import math
from itertools import product

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.doe.arguments import MOST_FACTORS, Factors, as_codings, whole
from linkfit.doe.levels import check_levels
from linkfit.doe.sheet import run_sheet, with_center
from linkfit.errors import LinkfitError


def plackett_burman(
    factors: Factors, *, runs: int | None = None, center: int = 0, seed: int | None = None, randomize: bool = True
) -> pd.DataFrame:
    """Plan a screening design whose main effects are orthogonal, in a multiple of four runs.

    Parameters
    ----------
    factors
        A count, or by name the (low, high) or the two categories of each factor. There may be up to 47.
    runs
        The number of corners, up to 48. The default is the least multiple of 4 over the number of factors.
    center, seed, randomize
        As for `factorial`.

    Returns
    -------
    DataFrame
        The run sheet.
    """
    codings = as_codings(factors)
    least = len(codings) // 4 * 4 + 4
    size = least if runs is None else whole(f"For {len(codings)} factors, runs", runs, least, MOST_FACTORS + 1)
    if size % 4:
        raise LinkfitError(f"A Plackett-Burman design has a multiple of 4 runs, such as {size // 4 * 4}, not {size}.")
    points = _columns(size)[:, : len(codings)]
    check_levels(codings, points)
    return run_sheet(codings, [with_center(points, center, codings)], seed, randomize)


def _columns(runs: int) -> Floats:
    """The columns of a Hadamard matrix other than its column of ones."""
    if _least_prime(runs - 1) == runs - 1:
        # Plackett and Burman's own cyclic form, ending with the run that has every factor low.
        return np.vstack([_residues(runs - 1) + np.eye(runs - 1), -np.ones(runs - 1)])
    if runs % 8 == 0:
        # The folded columns come first, as by themselves they are clear of two-factor interactions.
        half = _columns(runs // 2)
        ones = np.ones((runs // 2, 1))
        return np.block([[half, ones, half], [-half, -ones, half]])
    core = _paley(runs // 2)
    matrix = np.kron(core, [[1, 1], [1, -1]]) + np.kron(np.eye(runs // 2), [[1, -1], [-1, -1]])
    return np.asarray(matrix[:, 1:] * matrix[:, :1])


def conference(order: int) -> Floats | None:
    """A matrix of orthogonal columns, zero on its diagonal and otherwise 1 or -1, if one can be built of this order."""
    if order % 2 == 0 and _power(order - 1):
        return _paley(order)
    if order % 8 == 0 and (half := conference(order // 2)) is not None:
        # Where 4 divides the order the matrix is skew, which lets it be doubled.
        unit = np.eye(order // 2)
        return np.block([[half, half + unit], [half - unit, -half]])
    return None


def _paley(order: int) -> Floats:
    """The conference matrix whose order is one more than a power of an odd prime."""
    matrix = np.pad(_residues(order - 1), (1, 0), constant_values=1) * (1 - np.eye(order))
    matrix[1:, 0] = 1 if order % 4 else -1
    return matrix


def _residues(size: int) -> Floats:
    """Whether each column less each row is a square in the field of a size: 1 or -1, and 0 on the diagonal."""
    prime = _least_prime(size)
    # An element is a polynomial in x, held as its coefficients modulo the prime.
    elements = list(product(range(prime), repeat=_power(size)))
    # The right rule for x's highest power makes its powers run through all elements but zero.
    cycles = (_powers_of_x(rule, prime) for rule in elements if rule[-1])
    powers = next(cycle for cycle in cycles if len(set(cycle)) == size - 1)
    differences = (np.array(elements) - np.array(elements)[:, None]) % prime
    squares = (differences[:, :, None] == np.array(powers[::2])).all(axis=3).any(axis=2)
    return np.asarray(np.where(squares, 1.0, -1.0) + np.eye(size))


def _powers_of_x(rule: tuple[int, ...], prime: int) -> list[tuple[int, ...]]:
    powers = [(*[0] * (len(rule) - 1), 1)]
    while len(powers) < prime ** len(rule) - 1:
        top, *rest = powers[-1]
        powers.append(tuple((low + top * each) % prime for low, each in zip([*rest, 0], rule, strict=True)))
    return powers


def _least_prime(number: int) -> int:
    return next(divisor for divisor in range(2, number + 1) if number % divisor == 0)


def _power(number: int) -> int:
    """Which power of a prime a number is, or 0 if it is none."""
    prime = _least_prime(number)
    power = round(math.log(number, prime))
    return power if prime**power == number else 0
