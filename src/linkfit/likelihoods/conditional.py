"""The exact likelihood of a logistic model, given the number of events in each stratum."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from linkfit.arrays import Floats, Ints

_MOST_CELLS = 2_000_000
_MOST_HALVINGS = 60


class Strata(NamedTuple):
    """Strata of one size with so many `events`, as the rows at each place in them. Events come first."""

    rows: Ints
    events: int


def alike_strata(codes: Ints, y: Floats) -> Iterator[Strata]:
    """The strata that have both outcomes, in lots of the same size and number of events."""
    sizes, events = np.bincount(codes), np.bincount(codes, y).astype(np.intp)
    order = np.lexsort([-y, codes])
    starts = np.cumsum(sizes) - sizes
    informative = np.flatnonzero((events > 0) & (events < sizes))
    shapes, which = np.unique(np.column_stack([sizes, events])[informative], axis=0, return_inverse=True)
    for at, (size, count) in enumerate(shapes.tolist()):
        chosen = starts[informative[which == at]]
        for some in np.array_split(chosen, -(-len(chosen) * size * (count + 1) // _MOST_CELLS)):
            yield from [Strata(order[some + np.arange(size)[:, None]], count)] if len(some) else []


@dataclass(frozen=True)
class StratifiedLikelihood:
    """The likelihood of some strata's rows."""

    strata: Sequence[Strata]

    def __call__(self, eta: Floats) -> tuple[float, Floats]:
        """Minus twice its log, and each row's residual: its outcome less its chance of being among the events."""
        deviance = 0.0
        residuals = np.zeros(len(eta))
        for rows, events in self.strata:
            # The rarer outcome is the quicker to count.
            sign = 1 if 2 * events <= len(rows) else -1
            count = events if sign > 0 else len(rows) - events
            own, residuals[rows[::sign]] = _of_strata(sign * eta[rows[::sign]], count)
            residuals[rows] *= sign
            deviance += own
        return deviance, residuals


def _of_strata(eta: Floats, events: int) -> tuple[float, Floats]:
    """As independent trials given their total, under an intercept that makes that total a likely one."""
    low, high = -eta.max(axis=0) - np.log(len(eta)) - 1, -eta.min(axis=0) + np.log(len(eta)) + 1
    for _ in range(int(np.fmin(np.log2((high - low).max() * len(eta) ** 0.5), _MOST_HALVINGS)) + 1):
        middle = (low + high) / 2
        over = expit(eta + middle).sum(axis=0) > events
        low, high = np.where(over, low, middle), np.where(over, middle, high)
    eta = eta + high
    chance, rest = expit(eta), expit(-eta)
    # The chance of each count among the rows before each one.
    before = np.zeros((len(eta) + 1, events + 1, eta.shape[1]))
    before[0, 0] = 1.0
    for at in range(len(eta)):
        _add_trial(before[at], chance[at], rest[at], before[at + 1])
    total = before[-1, events]
    after = before[0].copy()
    residuals = np.empty_like(eta)
    for at in reversed(range(len(eta))):
        # The chance of the other outcome, which keeps its digits where this one is nearly certain.
        left = events - (at >= events)
        others = (before[at, : left + 1] * after[left::-1]).sum(axis=0) / total
        residuals[at] = rest[at] * others if at < events else -chance[at] * others
        after = _add_trial(after, chance[at], rest[at], np.empty_like(after))
    logs = log_expit(eta[:events]).sum() + log_expit(-eta[events:]).sum() - np.log(total).sum()
    return -2 * float(logs), residuals


def _add_trial(counts: Floats, chance: Floats, rest: Floats, out: Floats) -> Floats:
    np.multiply(counts, rest, out=out)
    out[1:] += counts[:-1] * chance
    return out
