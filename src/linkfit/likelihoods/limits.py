"""Predictors that have no finite estimate."""

import numpy as np

from linkfit.arrays import Floats


def at_limits(eta: Floats, signs: Floats) -> Floats:
    """The predictors, each infinite where its sign is 1 or -1, and NaN where that is NaN as the data leave it open."""
    return np.multiply(signs, np.inf, out=np.array(eta, dtype=np.float64), where=signs != 0)
