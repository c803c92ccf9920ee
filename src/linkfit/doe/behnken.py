"""The designs of Box and Behnken (1960), Technometrics 2, 455-475."""

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.doe.arguments import Factors, as_codings, whole
from linkfit.doe.composite import numeric_factors, repeated
from linkfit.doe.region import grid
from linkfit.doe.sheet import run_sheet, with_center
from linkfit.errors import LinkfitError

# The factors that vary together, while the others stay at the centre.
_GROUPS = {
    3: "12 13 23",
    4: "12 34 14 23 13 24",
    5: "12 34 25 13 45 23 14 35 15 24",
    6: "124 235 346 145 256 136",
    7: "456 167 257 124 347 135 236",
}
_BLOCKS = {3: 1, 4: 3, 5: 2, 6: 2, 7: 2}


def box_behnken(
    factors: Factors, *, center: int = 3, blocks: int = 1, seed: int | None = None, randomize: bool = True
) -> pd.DataFrame:
    """Plan a three-level design for a second-order model that avoids the corners.

    Parameters
    ----------
    factors
        A count from 3 to 7, or the (low, high) of each factor by name. The design is repeated at each
        combination of any further factors that are categorical.
    center
        The number of runs at the centre, in each block. A second-order model needs at least one.
    blocks
        1, or the number of orthogonal blocks: 3 for four factors, and 2 for five to seven.
    seed, randomize
        As for `factorial`.

    Returns
    -------
    DataFrame
        The run sheet.
    """
    codings = as_codings(factors)
    count = len(numeric_factors(codings, min(_GROUPS), max(_GROUPS)))
    if whole("blocks", blocks, 1) not in (1, _BLOCKS[count]):
        offer = f"splits only into {_BLOCKS[count]}" if _BLOCKS[count] > 1 else "has no"
        raise LinkfitError(f"The Box-Behnken design for {count} factors {offer} orthogonal blocks. Change blocks=.")
    points = np.vstack([_varying(group, count) for group in _GROUPS[count].split()])
    if count > 5 and blocks > 1:
        # Triples are halved by their three-factor interaction. Pairs stay whole.
        points = points[np.argsort(np.prod(points, axis=1, where=points != 0), kind="stable")]
    parts = repeated([with_center(part, center) for part in np.split(points, blocks)], codings)
    return run_sheet(codings, parts, seed, randomize)


def _varying(group: str, count: int) -> Floats:
    return grid([np.array([-1.0, 1.0] if str(at + 1) in group else [0.0]) for at in range(count)])
