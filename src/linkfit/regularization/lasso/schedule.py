"""The penalties of a path, and how closely each must be solved."""

from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Mask

_ROUGH = 1e-2


class Schedule(NamedTuple):
    """Descending penalties, the lasso's share in them, the least that zeroes all slopes, and a relative tolerance."""

    lambdas: Floats
    alpha: float
    top: float
    tolerance: float

    def strengths(self) -> Floats:
        """For each lambda: the multiples of the groups' lengths and of half their squares, and a slope's slack."""
        return self._strengths(self.lambdas, self.tolerance)

    def stages(self) -> tuple[Floats, Mask]:
        """Strengths, and which are wanted. Others are put in long gaps, to keep the working set small."""
        stages = []
        reached = self.top
        for lam in self.lambdas.tolist():
            while (reached := reached / 2) > max(1.5 * lam, 1e-5 * self.top):
                stages.append((reached, False))
            reached = min(lam, self.top)
            stages.append((lam, True))
        lambdas, wanted = np.reshape(stages, (-1, 2)).T
        return self._strengths(lambdas, np.where(wanted, self.tolerance, _ROUGH)), wanted > 0

    def _strengths(self, lambdas: Floats, tolerance: Floats | float) -> Floats:
        slack = tolerance * max(self.alpha, 1e-3) * np.clip(lambdas, 1e-4 * self.top, self.top)
        return np.column_stack([lambdas * self.alpha, lambdas * (1 - self.alpha), slack])
