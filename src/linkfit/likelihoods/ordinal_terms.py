"""The row terms of an ordinal model. Where an array has a row for each of a row's two cuts, the lower comes first."""

from collections.abc import Callable
from typing import NamedTuple

from linkfit.arrays import Floats, Ints, Mask
from linkfit.compiler.rowwise import each, expm1, log, maximum, minimum, numbered, position, where
from linkfit.families.links import Tails

OUT_OF_REACH = 1e30
"""A cut this far out has a probability of exactly 0 or 1 under every link, and unlike infinity it makes no NaN."""
_BETWEEN = 4
SCRATCH = _BETWEEN + 5
"""Rows for the scores and slopes of `Between`, which first hold the cuts, and then for the parts of `by_pair`."""


def _logistic_slope(cut: Floats, tails: Tails) -> Floats:
    return tails.event_slope - tails.rest_slope


def _normal_slope(cut: Floats, tails: Tails) -> Floats:
    return -cut


def _extreme_slope(cut: Floats, tails: Tails) -> Floats:
    return 1 - tails.rest_slope


DENSITY_SLOPES = {"logit": _logistic_slope, "probit": _normal_slope, "cloglog": _extreme_slope}
"""The derivative of each link's log density."""


class Between(NamedTuple):
    """Each row's log probability, its derivative in each cut, and the derivative of the log density there."""

    log_probability: Floats
    lower_score: Floats
    upper_score: Floats
    lower_slope: Floats
    upper_slope: Floats


def between(
    tails_at: Callable[[Floats], Tails], density_slope: Callable[[Floats, Tails], Floats]
) -> Callable[[Floats, Floats], Between]:
    """F(u) - F(l) as F(u) (1 - F(l)) (1 - r), with r the odds at l over those at u, which cancels in no tail."""

    def terms(lower: Floats, upper: Floats) -> Between:
        low, high = tails_at(lower), tails_at(upper)
        width = -expm1((low.log_event - low.log_rest) - (high.log_event - high.log_rest))
        excess = 1 / width - 1
        return Between(
            low.log_rest + high.log_event + log(width),
            -((low.event_slope + low.rest_slope) * excess + low.rest_slope),
            (high.event_slope + high.rest_slope) * excess + high.event_slope,
            density_slope(lower, low),
            density_slope(upper, high),
        )

    return terms


def own_curvature(score: Floats, density_slope: Floats) -> Floats:
    """Minus the second derivative in a cut."""
    return maximum(score * (score - density_slope), 0.0)


def thresholds_around(y: Floats, count: int) -> tuple[Ints, Ints]:
    """Which of so many predictors are a row's two thresholds. Where it lacks one, the other stands in."""
    return position(maximum(y, 1.0)), position(minimum(y + 1, count - 1.0))


def reached_cuts(y: Floats, settled: Mask, eta: Floats, out: Floats) -> None:
    """Fill `out` with each row's cuts. Those that it lacks or that are settled are out of reach."""
    for row in numbered(len(y)):
        lower, upper = thresholds_around(y[row], len(eta))
        out[0, row] = eta[lower, row]
        out[1, row] = eta[upper, row]
    for row in each(len(y)):
        out[0, row] = where(y[row] > 0, out[0, row] - eta[0, row], -OUT_OF_REACH)
        out[1, row] = where(y[row] < len(eta) - 1, out[1, row] - eta[0, row], OUT_OF_REACH)
    if len(settled):
        for row in each(len(y)):
            out[0, row] = where(settled[0, row], -OUT_OF_REACH, out[0, row])
            out[1, row] = where(settled[1, row], OUT_OF_REACH, out[1, row])


def by_threshold(y: Floats, by_cut: Floats, out: Floats) -> None:
    """Spread a value for each of a row's cuts over a row for each threshold."""
    for at in range(len(out)):
        for row in each(len(y)):
            out[at, row] = where(y[row] == at, by_cut[1, row], where(y[row] == at + 1, by_cut[0, row], 0.0))


def by_pair(y: Floats, parts: Floats, count: int, out: Floats) -> None:
    """Spread the curvature in each cut, between each and the linear predictor, and between the two, over the pairs."""
    for row in each(len(y)):
        out[0, row] = maximum(-(parts[2, row] + parts[3, row]), 0.0)
    by_threshold(y, parts[0:2], out[1:count])
    by_threshold(y, parts[2:4], out[count : 2 * count - 1])
    for at in range(1, count - 1):
        for row in each(len(y)):
            out[2 * count - 2 + at, row] = where(y[row] == at, parts[4, row], 0.0)


def filling(
    terms_between: Callable[[Floats, Floats], Between],
) -> Callable[[Floats, Floats, Mask, Floats, Floats, Floats, bool], None]:
    """The function of `RowTerms`."""

    def fill(
        parameters: Floats, y: Floats, settled: Mask, eta: Floats, out: Floats, scratch: Floats, curved: bool
    ) -> None:
        count = len(eta)
        reached_cuts(y, settled, eta, scratch)
        for row in each(len(y)):
            out[0, row], scratch[0, row], scratch[1, row], scratch[2, row], scratch[3, row] = terms_between(
                scratch[0, row], scratch[1, row]
            )
        for row in each(len(y)):
            out[0, row] *= -2
            out[1, row] = -(scratch[0, row] + scratch[1, row])
        by_threshold(y, scratch[0:2], out[2 : count + 1])
        if curved:
            _curvature_parts(scratch, len(y), scratch[_BETWEEN:])
            by_pair(y, scratch[_BETWEEN:], count, out[count + 1 :])

    return fill


def _curvature_parts(found: Floats, rows: int, out: Floats) -> None:
    for row in each(rows):
        lower, upper, lower_slope, upper_slope = found[0, row], found[1, row], found[2, row], found[3, row]
        out[0, row] = own_curvature(lower, lower_slope)
        out[1, row] = own_curvature(upper, upper_slope)
        out[2, row] = lower * (lower_slope - (lower + upper))
        out[3, row] = upper * (upper_slope - (lower + upper))
        out[4, row] = lower * upper
