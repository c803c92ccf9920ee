"""The exact likelihood of a logistic model, given the number of events in each stratum.

Any other placing of a stratum's events takes some from their rows, and gives as many to other rows. The rows are read
in turn, and the placings so far are grouped by the number of events taken and not yet given. Each group keeps the log
of its odds against the observed placing, and the mean and covariance of its change in the events' column sums. As the
observed placing is exactly zero in all three, a nearly certain outcome costs no digits.
"""

import math

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.compiler.jit import compiled, inlined


@compiled
def conditional_terms(x: Floats, eta: Floats, sizes: Ints, events: Ints) -> tuple[float, Floats, Floats]:
    """The deviance, score and information of strata whose rows follow one another, with the `events` first."""
    groups = events.max() + 1
    width = x.shape[1]
    log_odds = np.empty(groups)
    means = np.zeros((groups, width))
    covariances = np.zeros((groups, width, width))
    loglik = 0.0
    score = np.zeros(width)
    information = np.zeros((width, width))
    gap = np.empty(width)
    end = 0
    for stratum in range(len(sizes)):
        start, end, count = end, end + sizes[stratum], events[stratum]
        log_odds[0] = 0.0
        log_odds[1 : count + 1] = -np.inf
        for row in range(start, start + count):
            for taken in range(row - start + 1, 0, -1):
                _merge(log_odds, means, covariances, taken, -1, x[row], eta[row], gap)
        for row in range(start + count, end):
            for taken in range(min(count, end - row)):
                _merge(log_odds, means, covariances, taken, 1, x[row], eta[row], gap)
        loglik -= log_odds[0]
        for one in range(width):
            score[one] -= means[0, one]
            means[0, one] = 0.0
            for other in range(one + 1):
                information[one, other] += covariances[0, one, other]
                covariances[0, one, other] = 0.0
    for one in range(width):
        for other in range(one):
            information[other, one] = information[one, other]
    return -2 * loglik, score, information


@inlined
def _merge(
    log_odds: Floats, means: Floats, covariances: Floats, group: int, sign: int, x: Floats, eta: float, gap: Floats
) -> None:
    """Add to a group the placings that reach it by giving a row an event, or with a `sign` of -1 by taking one."""
    source = group + sign
    own, added = log_odds[group], log_odds[source] + sign * eta
    odds = math.exp(-abs(added - own))
    larger, smaller = 1 / (1 + odds), odds / (1 + odds)
    old, new = (larger, smaller) if own > added else (smaller, larger)
    log_odds[group] = max(own, added) + math.log1p(odds)
    for one in range(len(x)):
        mean = means[source, one] + sign * x[one]
        gap[one] = mean - means[group, one]
        means[group, one] = old * means[group, one] + new * mean
        spread = old * new * gap[one]
        for other in range(one + 1):
            within = old * covariances[group, one, other] + new * covariances[source, one, other]
            covariances[group, one, other] = within + spread * gap[other]
