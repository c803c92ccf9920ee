"""Central composite designs, planned at once or built on a first-order design that was already run."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.doe.arguments import MOST_FACTORS, Codings, Factors, as_codings, check_runs, chosen, positive, whole
from linkfit.doe.cube import Generators, choose_cube
from linkfit.doe.information import inform
from linkfit.doe.levels import Categories, categorical, check_levels
from linkfit.doe.model import compile_model, polynomial
from linkfit.doe.reading import SheetLike, read_sheet
from linkfit.doe.region import grid
from linkfit.doe.settings import Step
from linkfit.doe.sheet import add_block, at_categories, run_sheet, with_center, with_old_constraints
from linkfit.errors import AliasWarning, DataWarning, LinkfitError, check_choice, listing, warn
from linkfit.surface.coding import Coding

_MOST_FACTORS = 20
_BLOCKS = (1, 2, 3, 5, 9)


def ccd(
    factors: Factors,
    *,
    alpha: str | float = "rotatable",
    center: int | tuple[int, int] = 3,
    blocks: int = 2,
    inscribed: bool = False,
    resolution: int | None = None,
    generators: Generators | None = None,
    step: Step = None,
    seed: int | None = None,
    randomize: bool = True,
) -> pd.DataFrame:
    """Plan a central composite design: a two-level cube, two runs on each axis, and runs at the centre.

    Parameters
    ----------
    factors
        A count from 2 to 20, or the (low, high) of each factor by name. The design is repeated at each
        combination of any further factors that are categorical.
    alpha : {"rotatable", "orthogonal", "spherical", "face"} or float
        How far out the axial runs are, where the cube's faces are at 1. "orthogonal" makes the blocks orthogonal.
    center
        The number of runs at the centre in each cube block and in the axial block, or one number for both.
    blocks : {1, 2, 3, 5, 9}
        With 2, the cube is one block and the axial runs another. With more, the cube is split.
    inscribed
        Shrink the design so that no run goes beyond a factor's low or high.
    resolution, generators
        Use a fraction of the numeric factors' cube, as in `fractional`. Resolution 5 keeps all second-order
        terms apart.
    step, seed, randomize
        As for `factorial`.

    Returns
    -------
    DataFrame
        The run sheet.
    """
    codings = as_codings(factors)
    names = numeric_factors(codings, 2, _MOST_FACTORS)
    pair = tuple(center) if isinstance(center, tuple | list) else (center, center)
    if len(pair) != 2:
        raise LinkfitError(f"center takes one count, or two for the cube and axial blocks, not {center!r}.")
    if whole("blocks", blocks, 1) not in _BLOCKS:
        raise LinkfitError(f"blocks must be one of {listing(_BLOCKS)}: the axial block and equal parts of the cube.")
    cube = choose_cube(names, generators, resolution, None)
    split = cube.split(count := max(int(blocks) - 1, 1))
    if split is None or split[1]:
        raise LinkfitError(
            f"A cube of {2**cube.base} runs cannot be split into {count} blocks without confusing them with "
            "main effects or two-factor interactions. Ask for fewer blocks."
        )
    parts = [with_center(part, pair[0]) for part in split[0]]
    parts.append(_axial_block(alpha, len(names), 2**cube.base, sum(map(len, parts)), pair[1]))
    reach = max(parts[-1].max(), 1.0) if inscribed else 1.0
    parts = [part / reach for part in (parts if blocks > 1 else [np.vstack(parts)])]
    frame = run_sheet(codings, repeated(parts, codings), seed, randomize, step=step)
    return _checked(frame, names, "inscribed=True")


def numeric_factors(codings: Codings, least: int, most: int) -> list[str]:
    """The factors that are not categories, of which a second-order design takes only so many."""
    names = [name for name, coding in codings.items() if not isinstance(coding, Categories)]
    if not least <= len(names) <= most:
        raise LinkfitError(
            f"This design takes from {least} to {most} numeric factors, not {len(names)}. Use an optimal design."
        )
    return names


def repeated(blocks: Sequence[Floats], codings: Codings) -> list[Floats]:
    """Blocks of the numeric factors' settings, each repeated at every combination of the categories."""
    settings = [coding.settings for coding in codings.values() if isinstance(coding, Categories)]
    check_runs(sum(map(len, blocks)) * math.prod(map(len, settings)))
    parts = [at_categories(block, codings, grid(settings)) if settings else block for block in blocks]
    check_levels(codings, np.vstack(parts))
    return parts


def augment(
    sheet: SheetLike,
    factors: str | Sequence[str] | None = None,
    *,
    alpha: str | float = "orthogonal",
    center: int = 3,
    step: Step = None,
    seed: int | None = None,
    randomize: bool = True,
) -> pd.DataFrame:
    """Add a block of axial runs to a two-level design, so that it supports a second-order model.

    Parameters
    ----------
    sheet
        A run sheet or its file. Results that it holds are kept.
    factors
        The factors that get axial runs, by default all numeric ones. The others stay at their centres.
        The new runs are repeated at each combination of the categories that the sheet has.
    alpha
        As for `ccd`. The default keeps a shift between the old and new runs out of the coefficients.
    center
        The number of new runs at the centre.
    step, seed, randomize
        As for `factorial`, for the new runs.

    Returns
    -------
    DataFrame
        The old runs, then the new ones.
    """
    old = read_sheet(sheet)
    if not old.two_level:
        raise LinkfitError("Axial runs are added to a two-level design, with all runs at corners or at the centre.")
    names = numeric_factors(old.codings, 1, MOST_FACTORS)
    active = chosen(factors, names)
    levels = np.unique(old.planned[:, categorical(old.codings)], axis=0)
    star = _axial_block(alpha, len(active), old.corners.sum() / len(levels), len(old.frame) / len(levels), center)
    star = star @ np.eye(len(names))[active]
    check_levels({name: old.codings[name] for name in names}, np.vstack([old.numeric, star]).round(9))
    frame = add_block(old, at_categories(star, old.codings, levels), seed, randomize, step=step)
    return _checked(with_old_constraints(frame, old), [names[at] for at in active], "alpha='face'")


def _axial_block(alpha: str | float, factors: int, corners: float, cube_runs: float, center: int) -> Floats:
    star = with_center(np.vstack([side * axis for axis in np.eye(factors) for side in (-1, 1)]), center)
    if not isinstance(alpha, str):
        return star * positive("alpha", alpha, under=100)
    distances = {
        # Pure fourth moments must be three times the mixed ones.
        "rotatable": corners**0.25,
        # A factor's mean square must be the same in both blocks.
        "orthogonal": math.sqrt(corners / cube_runs * len(star) / 2),
        "spherical": math.sqrt(factors),
        "face": 1.0,
    }
    check_choice("alpha", alpha, list(distances))
    return np.asarray(star * distances[alpha])


def _checked(frame: pd.DataFrame, names: Sequence[str], remedy: str) -> pd.DataFrame:
    """Warn of negative settings, and of second-order terms that the runs cannot tell apart."""
    sheet = read_sheet(frame)
    codings = {name: sheet.codings[name] for name in names}
    for name, coding in codings.items():
        if isinstance(coding, Coding) and (least := pd.to_numeric(frame[name]).min()) < 0 <= coding.low:
            most = math.floor(100 * (1 + coding.low / coding.half)) / 100
            warn(
                DataWarning(
                    f"An axial run sets {name} to {least:g}, although its range is ({coding.low:g}, {coding.high:g}). "
                    f"If it cannot be negative, pass {remedy}, or an alpha of at most {most:g}."
                )
            )
    model = compile_model(polynomial("SO", codings), codings)
    estimable = inform(model.matrix(sheet.settings(model.names)), sheet.blocks).estimable
    if lost := model.lost(estimable):
        advice = "Use a cube of resolution 5, with runs at the centre, or fit a smaller model."
        warn(AliasWarning(f"This design cannot separate the second-order terms {listing(lost)}. {advice}"))
    return frame
