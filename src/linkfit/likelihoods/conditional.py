"""The exact likelihood of a logistic model, given the number of events in each stratum.

It is worked out as that of independent trials given their total. Any intercept gives the same, so each stratum takes
one that makes its total likely, and no chance underflows.
"""

import math

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.compiler.jit import compiled, inlined

_MOST_HALVINGS = 100


@compiled
def conditional_deviance(eta: Floats, sizes: Ints, events: Ints, residuals: Floats) -> float:
    """Minus twice its log, for strata whose rows follow one another with the `events` first.

    It fills `residuals` with each row's outcome less its chance of being among the events.
    """
    chances = np.empty((2, sizes.max()))
    counts = np.empty(((sizes + 2) * (events + 1)).max())
    loglik, start = 0.0, 0
    for stratum in range(len(sizes)):
        size, count = sizes[stratum], events[stratum]
        table = counts[: (size + 2) * (count + 1)].reshape(size + 2, count + 1)
        loglik += _as_independent(eta[start : start + size], count, chances)
        loglik -= _chance_of_total(chances, table, residuals[start : start + size])
        start += size
    return -2 * loglik


@inlined
def _as_independent(eta: Floats, events: int, chances: Floats) -> float:
    """Fill in the chances of no event and of one, and give the log-likelihood of the outcomes under them."""
    size = len(eta)
    low, high = -eta.max() - math.log(size) - 1, -eta.min() + math.log(size) + 1
    intercept = math.log(events / (size - events)) - eta.mean()
    for _ in range(_MOST_HALVINGS):
        excess = -float(events)
        for row in range(size):
            z = eta[row] + intercept
            odds = math.exp(-abs(z))
            chances[int(z > 0), row], chances[int(z <= 0), row] = 1 / (1 + odds), odds / (1 + odds)
            excess += chances[1, row]
        if not abs(excess) > 0.5:
            break
        low, high = (low, intercept) if excess > 0 else (intercept, high)
        intercept = (low + high) / 2
    loglik = 0.0
    for row in range(size):
        z = (eta[row] + intercept) * (1 if row < events else -1)
        loglik += min(z, 0.0) + math.log(max(chances[0, row], chances[1, row]))
    return loglik


@inlined
def _chance_of_total(chances: Floats, table: Floats, residuals: Floats) -> float:
    """The log of the chance of the stratum's number of events. `table` is room for that of each count."""
    size, events = len(residuals), table.shape[1] - 1
    before, after = table[:-1], table[-1]
    for count in range(events + 1):
        before[0, count] = after[count] = count == 0
    for row in range(size):
        _add_trial(before[row], chances[0, row], chances[1, row], before[row + 1])
    total = before[size, events]
    for row in range(size - 1, -1, -1):
        # The chance of the other outcome, which keeps its digits where this one is nearly certain.
        left = events - (row >= events)
        others = 0.0
        for count in range(left + 1):
            others += before[row, count] * after[left - count]
        residuals[row] = (chances[0, row] if row < events else -chances[1, row]) * others / total
        _add_trial(after, chances[0, row], chances[1, row], after)
    return float(np.log(total))


@inlined
def _add_trial(counts: Floats, none: float, one: float, out: Floats) -> None:
    for count in range(len(counts) - 1, 0, -1):
        out[count] = counts[count] * none + counts[count - 1] * one
    out[0] = counts[0] * none
