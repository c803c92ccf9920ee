"""The likelihood of a linear mixed model, or its restricted form, from cross-products alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linkfit.arrays import Floats
from linkfit.linalg import stacked
from linkfit.solvers.mixed.criterion import Marginal
from linkfit.solvers.mixed.elimination import Elimination
from linkfit.solvers.mixed.rows import GroupSums


@dataclass(frozen=True)
class LinearCriterion:
    """The last column of `sums` is the response. Roots are in units of the residual standard deviation.

    The only other parameter is the log of the residual variance. Left out, it takes its best value.

    Attributes
    ----------
    counts, nobs
        The numbers of each factor's groups, and of the rows.
    constant
        Minus twice the log-likelihood of an exact fit with a variance of 1.
    """

    sums: GroupSums
    counts: Sequence[int]
    nobs: int
    constant: float
    reml: bool

    def __call__(self, roots: Sequence[Floats], others: Floats) -> Marginal:
        """Its value and derivatives."""
        sums = self.sums
        system = Elimination(sums, roots, self.counts, len(sums.rest) - 1)
        solved = system.solved(system.curvature[:-1, -1])
        squares = system.curvature[-1, -1] - system.curvature[:-1, -1] @ solved
        residual = system.rooted(np.append(-solved, 1.0))
        pull = sums.times(residual)
        modes = [stacked.applied(system.lead_inverse, roots[0].T @ pull), *system.by_factor(solved)]
        scores = [pull - stacked.applied(sums.own, roots[0] @ modes[0]), *system.by_factor(system.reduced @ residual)]

        integrated = system.size if self.reml else system.random
        fixed = integrated - system.random
        df = self.nobs - fixed
        variance = float(np.exp(others[0]) if len(others) else squares / df)
        value = system.log_determinant(integrated) + df * np.log(variance) + squares / variance
        expected = system.uncertainty(integrated).slopes()
        return Marginal(
            value=float(value + self.constant - fixed * math.log(math.tau)),
            slopes=[due - 2 * own @ u.T / variance for due, own, u in zip(expected, scores, modes, strict=True)],
            gradient=np.full(len(others), df - squares / variance),
            expected=expected,
            modes=modes,
            coef=solved[system.random :],
            dispersion=variance,
            elimination=system,
        )


def fixed_covariance(found: Marginal) -> Floats:
    """The covariance of the fixed coefficients, given the variances."""
    return found.dispersion * fixed_inverse(found.elimination)


def fixed_inverse(system: Elimination) -> Floats:
    """The fixed coefficients' part of the inverse curvature."""
    inverse = np.linalg.inv(system.lower[system.random :, system.random :])
    return np.asarray(inverse.T @ inverse)
