"""Log-likelihoods, as that of a perfect fit less half the scaled deviance, which is exact under separation too."""

import math
from typing import Literal

import numpy as np

from linkfit.families import Family, NegativeBinomial
from linkfit.families.builtin import is_whole
from linkfit.linalg.rows import Block, Rows

Counted = Literal["responses", "totals"] | None


def find_counts(rows: Rows, family: Family) -> Counted:
    """For a discrete family with fractional responses, whether their totals with the weights are whole numbers."""
    tolerance = 1e-3 if family.response == "proportion" else 1e-7

    def fractional(block: Block) -> int:
        return not is_whole(block.y * (block.prior() if block.trials is None else block.trials), tolerance)

    return None if isinstance(family, NegativeBinomial) or rows.sum(fractional) else "totals"


def saturated_loglik(rows: Rows, family: Family, counted: Counted, dispersion: float) -> float:
    """The log-likelihood when every mean is its response."""
    if family.response == "nominal":
        return 0.0
    density, poisson = family.log_density, family.response == "count" and not isinstance(family, NegativeBinomial)
    if density is None or (poisson and not counted):
        return math.nan

    def total(block: Block) -> float:
        y, weights, repeats = block.y, block.prior(), np.ones(1)
        if poisson and counted == "totals":
            # A rate has the likelihood of the count that its exposure makes of it.
            y, weights = np.rint(y * weights), np.ones_like(y)
        elif block.trials is not None:
            weights, repeats = block.trials, weights / block.trials
        mu = np.clip(y, family.means[0] + 1e-300, np.nextafter(family.means[1], 0))
        return block.counted(repeats * density(y, mu, weights, dispersion))

    return rows.sum(total)
