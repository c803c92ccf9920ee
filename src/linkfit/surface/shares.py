"""Whether some factors are the shares of a mixture, as far as the runs show."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.data.columns import Numbers
from linkfit.formula.values import numeric_column
from linkfit.matrices.design import Dataset
from linkfit.surface.region import Limits
from linkfit.surface.runs import other_columns

# Shares typed to two places, such as 0.33, miss their total by less than this much of their range.
_ROUNDED_SHARES = 0.05
_WHOLES = (1, 100)
# A design in a box has its mean within this much of each range from the middle.
_BALANCED = 0.02


def _constant_sums(runs: Floats) -> list[Mask]:
    """The sets of columns whose sum is the same in every run."""
    spans = np.ptp(runs, axis=0)
    scaled = (runs - runs.mean(axis=0)) / np.where(spans > 0, spans, 1.0)
    found: list[Mask] = []
    for at in np.argsort(-spans)[: np.count_nonzero(spans)]:
        if any(members[at] for members in found):
            continue
        # Regressed on the other columns, a component has a slope of -1 on each of its fellows.
        others = (np.arange(len(spans)) != at) & (spans > 0)
        slopes = np.linalg.lstsq(scaled[:, others], scaled[:, at], rcond=1e-9)[0] * spans[at] / spans[others]
        members = np.arange(len(spans)) == at
        members[others] = np.abs(slopes + 1) < 0.25
        if np.ptp(runs[:, members].sum(axis=1)) <= _ROUNDED_SHARES * spans[at] and (runs[:, members] >= 0).all():
            found.append(members)
    return found


def is_chance(amounts: Floats) -> bool:
    """Whether runs with a constant sum are too few to show a mixture, and have no other sign of one.

    Such signs are a total of 1 or 100, and components that are each absent from some run.
    """
    few = len(np.unique(amounts, axis=0)) < 2 * amounts.shape[1]
    whole = np.isclose(np.median(amounts.sum(axis=1)), _WHOLES, rtol=_ROUNDED_SHARES, atol=0).any()
    return bool(few and not whole and amounts.min(axis=0).any())


def totals(runs: Floats) -> Iterator[Limits]:
    """The equation of each mixture among the factors."""
    for members in _constant_sums(runs):
        sums = runs[:, members].sum(axis=1)
        roundings = (float(f"{np.median(sums):.{digits}g}") for digits in range(1, 18))
        total = next(x for x in roundings if sums.min() * (1 - 1e-12) <= x <= sums.max() * (1 + 1e-12))
        yield Limits(members[None].astype(np.float64), np.array([total]), np.array([total]))


def fitted_totals(data: Dataset, runs: Floats) -> list[Limits]:
    """Those among a fit's factors. A formula without an intercept says that a constant sum is no chance."""
    intercept = data.design.encoder.formula.intercept
    return [each for each in totals(runs) if not (intercept and is_chance(runs[:, each.rows[0] != 0]))]


def remainders(data: Dataset, factors: Sequence[str], runs: Floats) -> Iterator[Limits]:
    """The limits on a sum of factors, where the formula leaves out the component that makes up the rest."""
    members = next(_completed(data, factors), np.full(len(factors), _fill_a_whole(runs)))
    if members.sum() > 1:
        sums = runs[:, members].sum(axis=1)
        yield Limits(members[None].astype(np.float64), sums.min(keepdims=True), sums.max(keepdims=True))


def _completed(data: Dataset, factors: Sequence[str]) -> Iterator[Mask]:
    """The sets of factors that have a constant sum with one of the data's other columns."""
    for column in other_columns(data).values():
        if isinstance(column, Numbers):
            rows = np.column_stack([*(numeric_column(data.sample.table[name]) for name in factors), column.floats()])
            yield from (each[:-1] for each in _constant_sums(rows) if not is_chance(rows[:, each]))


def _fill_a_whole(runs: Floats) -> bool:
    """Whether several runs sum to a whole, and none to more. Those of a balanced design do so only by chance."""
    sums = runs.sum(axis=1)
    full = any(math.isclose(sums.max(), whole) and np.isclose(sums, whole).sum() > 1 for whole in _WHOLES)
    middle = (runs.min(axis=0) + runs.max(axis=0)) / 2
    balanced = (np.abs(runs.mean(axis=0) - middle) <= _BALANCED * np.ptp(runs, axis=0)).all()
    return bool(full and not balanced and (runs >= 0).all())
