"""The compiled values of cubic splines that share their knots."""

import numpy as np

from linkfit.arrays import Floats
from linkfit.compiler.jit import compiled

_RUN = 512


@compiled
def evaluate_cubics(knots: Floats, table: Floats, x: Floats, out: Floats) -> None:
    """Fill a row of `out` for each spline.

    `table` is by spline, piece and power, from the third down. It has a piece before the knots and one after them.
    """
    pieces = np.empty(_RUN, dtype=np.uint64)
    t = np.empty(_RUN)
    for start in range(0, len(x), _RUN):
        own = x[start : start + _RUN]
        for row in range(len(own)):
            pieces[row] = own[row] > knots[-1]
        for knot in knots[:-1]:
            for row in range(len(own)):
                pieces[row] += np.uint64(own[row] >= knot)
        for row in range(len(own)):
            t[row] = own[row] - knots[pieces[row] - np.uint64(pieces[row] > 0)]
        for spline in range(len(table)):
            powers = table[spline]
            into = out[spline, start : start + _RUN]
            for row in range(len(own)):
                at = pieces[row]
                u = t[row]
                into[row] = ((powers[at, 0] * u + powers[at, 1]) * u + powers[at, 2]) * u + powers[at, 3]
