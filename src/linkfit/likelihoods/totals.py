"""Merge rows that are alike, so that a search for a shape or a dispersion needs no more sweeps."""

import numpy as np
import pandas as pd

from linkfit.arrays import Floats


def totals_by(keys: Floats, *amounts: Floats | None) -> Floats:
    """A row of the distinct keys in order, and a row of totals for each of some amounts. The first are positive."""
    low = keys.min()
    steps = keys - low
    # Counting is far quicker than sorting.
    if steps.max() < len(keys) and np.array_equal(which := steps.astype(np.intp), steps):
        distinct = low + np.arange(which.max() + 1)
    else:
        which, distinct = pd.factorize(keys, sort=True)
    totals = np.array([distinct, *(np.bincount(which, each) for each in amounts)])
    return totals[:, totals[1] > 0]
