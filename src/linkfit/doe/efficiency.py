"""A design's efficiency: how it compares, run for run, with the best possible design in a region."""

from dataclasses import dataclass

import numpy as np

from linkfit.arrays import Floats

_MOST_STEPS = 600
_GAP = 2e-4


@dataclass(frozen=True)
class Criterion:
    """A measure of an information matrix that doubles when the runs do.

    Attributes
    ----------
    weights
        The matrix that weights the coefficients' covariances: the identity for A, and the region's moments for I.
        D has none.
    """

    weights: Floats | None = None

    def value(self, information: Floats) -> float:
        """The measure, which is larger for a better design."""
        if self.weights is None:
            return float(np.exp(np.linalg.slogdet(information)[1] / len(information)))
        return 1 / float(np.trace(np.linalg.solve(information, self.weights)))

    def best(self, rows: Floats) -> float:
        """The largest value when runs may be shared among some rows in any proportions.

        The multiplicative algorithm moves the shares towards the rows at which the criterion rises fastest. By the
        equivalence theorem it is done when no row is above the average.
        """
        shares = np.full(len(rows), 1 / len(rows))
        for _ in range(_MOST_STEPS):
            information = rows.T * shares @ rows
            solved = rows @ np.linalg.inv(information)
            slopes = np.vecdot(solved, rows) if self.weights is None else np.vecdot(solved @ self.weights, solved)
            slopes /= shares @ slopes
            if slopes.max() < 1 + _GAP:
                break
            # A full step can oscillate for A and I.
            shares *= np.maximum(slopes, 0) ** (1.0 if self.weights is None else 0.8)
            alive = shares > 1e-4 / len(shares)
            rows = rows[alive]
            shares = shares[alive] / shares[alive].sum()
        return self.value(information)
