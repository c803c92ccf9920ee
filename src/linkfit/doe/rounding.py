"""Round the runs of a constrained design to settings that a lab can make, without breaking a constraint."""

import math

import numpy as np

from linkfit.arrays import Floats
from linkfit.doe.exchange import Exchange
from linkfit.doe.polytope import Polytope
from linkfit.errors import LinkfitError

_MOST_DIGITS = 6
# The shares of the efficiency that may be given up.
_MERGING_LOSS = 0.001
_ROUNDING_LOSS = 0.004
# In coded units.
_NEAR = 0.1


def settable(search: Exchange, points: Floats) -> Floats:
    """The new runs, of which the free ones come last, in the fewest digits that cost next to nothing."""
    moves = search.fine
    if not isinstance(polytope := moves.region.numeric, Polytope):
        return points
    numeric = moves.region.is_numeric
    ranges = moves.space.ranges
    zero = np.array([each.encode(np.zeros(())) for each in ranges.values()])
    given = np.array([moves.increments.get(name, np.nan) / each.half for name, each in ranges.items()])
    # A power of ten in natural units, of which the range holds at least 50.
    coarsest = np.array([10 ** math.floor(math.log10(each.half / 25) + 1e-9) / each.half for each in ranges.values()])
    points = _merged(search, np.where(np.abs(np.abs(points) - 1) < 1e-9, np.sign(points), points))
    allowed = search.loss(points[-search.runs :]) + _ROUNDING_LOSS
    distinct, copies = np.unique(points[:, numeric].round(12), axis=0, return_inverse=True)

    def nearest(point: Floats, least: int) -> Floats:
        # Fine steps may be too short to make up for the rounding of another factor.
        for digits in (*range(least, _MOST_DIGITS + 1), *reversed(range(least))):
            # A factor at its low or its high stays there.
            steps = np.where(np.isnan(given), coarsest / 10**digits, given) * moves.sliding[numeric] * (abs(point) < 1)
            if (found := polytope.nearest(point, zero, steps)) is not None:
                return found
        if (given[moves.sliding[numeric]] > 0).any():
            raise LinkfitError("The constraints cannot be met in such steps. Lower step=, or leave it out.")
        # An equation such as 3 * A = 1 has no solution in decimals.
        return point

    tried = []
    for least in range(_MOST_DIGITS + 1):
        rounded = points.copy()
        rounded[:, numeric] = np.array([nearest(point, least) for point in distinct])[copies]
        if (loss := search.loss(rounded[-search.runs :])) <= allowed:
            return rounded
        tried.append((loss, rounded))
    # The steps that were given cost more than is allowed, and further digits of other factors do not win that back.
    allowed = min(loss for loss, _ in tried) + _ROUNDING_LOSS
    return next(rounded for loss, rounded in tried if loss <= allowed)


def _merged(search: Exchange, points: Floats) -> Floats:
    """Runs that nearly repeat an earlier one made to repeat it, so that they measure pure error."""
    allowed = search.loss(points[-search.runs :]) + _MERGING_LOSS
    for at in range(max(len(points) - search.runs, 1), len(points)):
        distances = np.abs(points[:at] - points[at]).max(axis=1)
        if 0 < distances.min() < _NEAR:
            trial = points.copy()
            trial[at] = points[distances.argmin()]
            if search.loss(trial[-search.runs :]) <= allowed:
                points = trial
    return points
