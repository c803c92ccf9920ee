"""Full and fractional factorial designs, and the fold-over."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.doe.arguments import Factors, as_codings, check_runs, chosen, whole
from linkfit.doe.cube import Generators, choose_cube
from linkfit.doe.region import even_levels, grid
from linkfit.doe.sheet import SheetLike, add_block, read_sheet, run_sheet, with_center
from linkfit.errors import DataWarning, LinkfitError, warn

_MOST_IN_FRACTION = 32


def factorial(
    factors: Factors,
    *,
    levels: int | Mapping[str, int] = 2,
    replicates: int = 1,
    center: int = 0,
    seed: int | None = None,
    randomize: bool = True,
) -> pd.DataFrame:
    """Plan every combination of the factors' levels.

    Parameters
    ----------
    factors
        A count, or the (low, high) of each factor by name.
    levels
        How many evenly spaced levels each factor has. In a dict, a factor that is not named has two.
    replicates
        How often each combination is run.
    center
        The number of extra runs at the centre.
    seed, randomize
        The order of the runs is random, and repeatable by its seed, unless `randomize` is false.

    Returns
    -------
    DataFrame
        The run sheet.
    """
    codings = as_codings(factors)
    given = levels if isinstance(levels, Mapping) else dict.fromkeys(codings, levels)
    chosen(list(given) or None, list(codings))
    counts = [whole("levels", given.get(name, 2), 2) for name in codings]
    check_runs(math.prod(counts))
    points = _replicated(grid([even_levels(count) for count in counts]), replicates)
    return run_sheet(codings, [with_center(points, center)], seed, randomize)


def fractional(
    factors: Factors,
    *,
    resolution: int | None = None,
    runs: int | None = None,
    generators: Generators | None = None,
    replicates: int = 1,
    center: int = 0,
    seed: int | None = None,
    randomize: bool = True,
) -> pd.DataFrame:
    """Plan a regular fraction of a two-level factorial. `aliases` says what it confounds.

    Parameters
    ----------
    factors
        A count, or the (low, high) of each factor by name. There may be up to 32.
    resolution
        Choose the smallest fraction of at least this resolution, and of those the one of least aberration.
    runs
        Choose the fraction of least aberration with this many corners, a power of 2.
    generators
        Define the fraction, as in `["D = AB", "E = -AC"]` or `"Feed = Time*Temp*Speed"`. The letters stand for
        the factors in order, without I.
    replicates, center, seed, randomize
        As for `factorial`.

    Returns
    -------
    DataFrame
        The run sheet.
    """
    codings = as_codings(factors, 2, _MOST_IN_FRACTION)
    if resolution is None and runs is None and generators is None:
        raise LinkfitError("Say which fraction is wanted, with resolution=, runs= or generators=.")
    points = _replicated(choose_cube(list(codings), generators, resolution, runs).points, replicates)
    return run_sheet(codings, [with_center(points, center)], seed, randomize)


def _replicated(points: Floats, replicates: int) -> Floats:
    check_runs(len(points) * whole("replicates", replicates, 1))
    return np.tile(points, (replicates, 1))


def fold_over(
    sheet: SheetLike, factors: str | Sequence[str] | None = None, *, seed: int | None = None, randomize: bool = True
) -> pd.DataFrame:
    """Add the mirror image of a two-level design, as a new block.

    Parameters
    ----------
    sheet
        A run sheet or its file. Results that it holds are kept.
    factors
        The factors whose signs are reversed. Reversing all, the default, frees the main effects from two-factor
        interactions. Reversing one frees that factor and its two-factor interactions.
    seed, randomize
        As for `factorial`, for the new runs.

    Returns
    -------
    DataFrame
        The old runs, then the new ones.
    """
    old = read_sheet(sheet)
    if not old.two_level:
        raise LinkfitError("A fold-over needs a two-level design, with all of its runs at corners or at the centre.")
    points = old.planned[old.standard_order].round()
    mirror = points.copy()
    mirror[:, chosen(factors, list(old.codings))] *= -1
    if set(map(tuple, mirror)) == set(map(tuple, points)):
        warn(DataWarning("This fold-over only repeats the runs, so it separates no effects. Reverse other factors."))
    return add_block(old, mirror, seed, randomize)
