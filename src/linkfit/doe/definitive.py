"""The definitive screening designs of Jones and Nachtsheim, from conference matrices."""

from itertools import count

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Mask
from linkfit.doe.arguments import Factors, as_codings, whole
from linkfit.doe.hadamard import conference
from linkfit.doe.levels import categorical, check_levels
from linkfit.doe.sheet import run_sheet
from linkfit.errors import LinkfitError

_MOST_EXTRA = 48


def definitive_screening(
    factors: Factors, *, extra_runs: int = 0, center: int = 1, seed: int | None = None, randomize: bool = True
) -> pd.DataFrame:
    """Plan a three-level screening design, whose main effects are clear of squares and two-factor interactions.

    An even number k of factors takes 2k + 1 runs, and an odd number takes the design for one more.

    Parameters
    ----------
    factors
        A count from 3 to 47, or by name the (low, high) of each factor, or the two levels of a categorical one.
    extra_runs
        A multiple of 4. These runs estimate the error, and help to find the second-order terms that matter.
    center
        The number of runs at the centre. With categorical factors, each is a pair with opposite levels.
    seed, randomize
        As for `factorial`.

    Returns
    -------
    DataFrame
        The run sheet.
    """
    codings = as_codings(factors, 3)
    text = categorical(codings)
    if text.all():
        raise LinkfitError("A definitive screening design needs a numeric factor. Use a Plackett-Burman design.")
    if whole("extra_runs", extra_runs, 0, _MOST_EXTRA) % 4:
        raise LinkfitError(f"extra_runs must be a multiple of 4, such as {extra_runs // 4 * 4 + 4}, not {extra_runs}.")
    center = whole("center", center, 1)
    matrices = map(conference, count(len(codings) + extra_runs // 2))
    matrix = next(each for each in matrices if each is not None)
    half = _with_categories(np.pad(matrix[:, : len(codings)], ((0, 1), (0, 0))), text)
    pairs = np.stack([half, -half], axis=1).reshape(-1, len(codings))
    middle = pairs[-2:] if text.any() else pairs[-1:]
    points = np.vstack([pairs[:-2], np.tile(middle, (center, 1))])
    check_levels(codings, points)
    return run_sheet(codings, [points], seed, randomize)


def _with_categories(half: Floats, text: Mask) -> Floats:
    """Give categories a level in place of each zero, changing one at a time while that raises the determinant."""
    free = (half == 0) & text
    half = np.where(free, 1.0, half)
    while free.any():
        rivals = np.repeat(half[None], free.sum() + 1, axis=0)
        rivals[np.arange(1, len(rivals)), *np.nonzero(free)] *= -1
        if not (best := np.linalg.slogdet(rivals.mT @ rivals).logabsdet.round(9).argmax()):
            break
        half = rivals[best]
    return half
