"""The likelihood of a linear mixed model, or its restricted form, from cross-products alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import DataError
from linkfit.linalg import stacked
from linkfit.solvers.mixed.criterion import Marginal
from linkfit.solvers.mixed.elimination import Elimination
from linkfit.solvers.mixed.rows import GroupSums

# A group's variance over that of its mean's error. Beyond this, rounding moves degrees of freedom by several percent.
_MOST_RATIO = 5e10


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
    """The covariance of the fixed coefficients, given the variances, unless it is lost to rounding."""
    system = found.elimination
    # The random columns have a mean square of 1, so this is the number of rows.
    nobs = system.sums.own[0, 0].sum()
    spread, count = max(
        ((float(np.linalg.norm(root)), count) for root, count in zip(system.roots, system.counts, strict=True)),
        key=lambda each: each[0] ** 2 / each[1],
    )
    if spread**2 * nobs / count > _MOST_RATIO:
        raise DataError(
            f"The groups differ by about {spread:,.0f} residual standard deviations, so rounding spoils the tests. "
            "Make the grouping a fixed term, as in y ~ x * factor(g), or fit one row for each group."
        )
    inverse = np.linalg.inv(system.lower[system.random :, system.random :])
    return np.asarray(found.dispersion * inverse.T @ inverse)
