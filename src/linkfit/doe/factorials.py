"""Full and fractional factorial designs, and the fold-over."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd

from linkfit.doe.arguments import Factors, as_codings, check_runs, chosen, whole
from linkfit.doe.blocking import in_blocks, split_cube, split_grid
from linkfit.doe.cube import Generators, choose_cube
from linkfit.doe.levels import check_levels
from linkfit.doe.reading import SheetLike, read_sheet
from linkfit.doe.region import even_levels
from linkfit.doe.settings import Step
from linkfit.doe.sheet import add_block, run_sheet, with_center, with_old_constraints
from linkfit.errors import DataWarning, LinkfitError, warn
from linkfit.surface.coding import Coding

_MOST_IN_FRACTION = 32


def factorial(
    factors: Factors,
    *,
    levels: int | Mapping[str, int] = 2,
    replicates: int = 1,
    center: int = 0,
    blocks: int = 1,
    step: Step = None,
    seed: int | None = None,
    randomize: bool = True,
) -> pd.DataFrame:
    """Plan every combination of the factors' levels.

    Parameters
    ----------
    factors
        A count, or by name the (low, high) of each factor, or a list of its levels: text, or over two numbers.
    levels
        How many evenly spaced levels each (low, high) has. In a dict, a factor that is not named has two.
    replicates
        How often each combination is run.
    center
        The number of extra runs at the centre, in each block and at each combination of the categories.
    blocks
        The number of equal blocks. Each is made of whole replicates if that is possible. Otherwise the blocks are
        confounded with the highest interactions, and never with a main effect.
    step
        What settings other than low, centre and high are rounded to: a number, or a dict by factor. The default is
        a power of ten, at most a hundredth of the range, and 0 leaves them exact.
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
    settings = [
        even_levels(whole("levels", given.get(name, 2), 2)) if isinstance(coding, Coding) else coding.settings
        for name, coding in codings.items()
    ]
    names = list(codings)
    for name, each in zip(names, settings, strict=True):
        if isinstance(levels, Mapping) and levels.get(name, len(each)) != len(each):
            raise LinkfitError(f"{name} lists {len(each)} levels, not {levels[name]!r}. Leave it out of levels=.")
    check_runs(runs := math.prod(map(len, settings)))
    if runs == 2 ** len(names):
        split = partial(split_cube, choose_cube(names, None, None, None), names)
    else:
        split = partial(split_grid, settings, names)
    parts = [with_center(part, center, codings) for part in in_blocks(runs, split, replicates, blocks)]
    return run_sheet(codings, parts, seed, randomize, step=step)


def fractional(
    factors: Factors,
    *,
    resolution: int | None = None,
    runs: int | None = None,
    generators: Generators | None = None,
    replicates: int = 1,
    center: int = 0,
    blocks: int = 1,
    seed: int | None = None,
    randomize: bool = True,
) -> pd.DataFrame:
    """Plan a regular fraction of a two-level factorial. `aliases` says what it confounds.

    Parameters
    ----------
    factors
        A count, or by name the (low, high) or the two categories of each factor. There may be up to 32.
    resolution
        Choose the smallest fraction of at least this resolution, and of those the one of least aberration.
    runs
        Choose the fraction of least aberration with this many corners, a power of 2.
    generators
        Define the fraction, as in `["D = AB", "E = -AC"]` or `"Feed = Time*Temp*Speed"`. The letters stand for
        the factors in order, without I.
    replicates, center, blocks, seed, randomize
        As for `factorial`.

    Returns
    -------
    DataFrame
        The run sheet.
    """
    codings = as_codings(factors, 2, _MOST_IN_FRACTION)
    if resolution is None and runs is None and generators is None:
        raise LinkfitError("Say which fraction is wanted, with resolution=, runs= or generators=.")
    cube = choose_cube(list(codings), generators, resolution, runs)
    check_levels(codings, cube.points)
    parts = in_blocks(2**cube.base, partial(split_cube, cube, list(codings)), replicates, blocks)
    return run_sheet(codings, [with_center(part, center, codings) for part in parts], seed, randomize)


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
    old.check_two_categories("A fold-over")
    if not old.two_level:
        raise LinkfitError("A fold-over needs a two-level design, with all of its runs at corners or at the centre.")
    points = old.planned[old.standard_order].round()
    mirror = points.copy()
    mirror[:, chosen(factors, list(old.codings))] *= -1
    if set(map(tuple, mirror)) == set(map(tuple, points)):
        warn(DataWarning("This fold-over only repeats the runs, so it separates no effects. Reverse other factors."))
    return with_old_constraints(add_block(old, mirror, seed, randomize), old)
