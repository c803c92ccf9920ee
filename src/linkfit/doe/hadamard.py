"""Plackett-Burman designs, from Paley's and Sylvester's Hadamard matrices."""

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.doe.arguments import MOST_FACTORS, Factors, as_codings, whole
from linkfit.doe.sheet import run_sheet, with_center
from linkfit.errors import LinkfitError


def plackett_burman(
    factors: Factors, *, runs: int | None = None, center: int = 0, seed: int | None = None, randomize: bool = True
) -> pd.DataFrame:
    """Plan a screening design whose main effects are orthogonal, in a multiple of four runs.

    Parameters
    ----------
    factors
        A count, or the (low, high) of each factor by name. There may be up to 47.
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
    return run_sheet(codings, [with_center(_columns(size)[:, : len(codings)], center)], seed, randomize)


def _columns(runs: int) -> Floats:
    """The columns of a Hadamard matrix other than its column of ones."""
    if _is_prime(runs - 1):
        # Plackett and Burman's own cyclic form, ending with the run that has every factor low.
        return np.vstack([_residues(runs - 1) + np.eye(runs - 1), -np.ones(runs - 1)])
    if runs % 8 == 0:
        # The folded columns come first, as by themselves they are clear of two-factor interactions.
        half = _columns(runs // 2)
        ones = np.ones((runs // 2, 1))
        return np.block([[half, ones, half], [-half, -ones, half]])
    core = np.pad(_residues(runs // 2 - 1), (1, 0), constant_values=1) * (1 - np.eye(runs // 2))
    matrix = np.kron(core, [[1, 1], [1, -1]]) + np.kron(np.eye(runs // 2), [[1, -1], [-1, -1]])
    return np.asarray(matrix[:, 1:] * matrix[:, :1])


def _residues(prime: int) -> Floats:
    """Whether each column less each row is a square modulo a prime: 1 or -1, and 0 on the diagonal."""
    at = np.arange(prime)
    return np.asarray(np.where(np.isin(at, at**2 % prime), 1.0, -1.0)[at - at[:, None]] - np.eye(prime))


def _is_prime(number: int) -> bool:
    return all(number % divisor for divisor in range(2, number))
