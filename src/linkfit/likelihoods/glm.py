"""The likelihood of a family and a link."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from linkfit.arrays import Floats, Mask
from linkfit.errors import LinkfitError
from linkfit.families import Family, Link
from linkfit.families.builtin import is_binomial
from linkfit.linalg.gram import Gram
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.rows import Block

# Beyond this a log link's mean would under- or overflow when squared. The deviance goes on as a straight line.
_MOST_LOG = 300.0
_SHARES = 1 / (1 + np.exp(np.arange(12.0, -13.0, -1.0)))


class Moments(NamedTuple):
    """Weighted sums of the response's powers."""

    weight: float
    first: float
    second: float


class Ends(NamedTuple):
    """The ends of the mean's range on the link scale.

    Attributes
    ----------
    low, high
        The valid linear predictors lie between these.
    walls
        The responses at the edge of the valid range that a finite linear predictor fits, each with that predictor.
    limits
        The responses that only an infinite one fits, each with its sign.
    """

    low: float
    high: float
    walls: tuple[tuple[float, float], ...]
    limits: tuple[tuple[float, float], ...]


@lru_cache(maxsize=64)
def _ends(means: tuple[float, float], closed: bool, link: Link) -> Ends:
    ends = max(means[0], link.means[0]), min(means[1], link.means[1])
    if ends == (-math.inf, math.inf):
        return Ends(*ends, (), ())
    with np.errstate(all="ignore"):
        etas = link.link(np.array(ends, dtype=np.float64)).tolist()
    if not (etas[0] < etas[1] or etas[0] > etas[1]):
        raise LinkfitError(
            f"The link {link.name!r} is not defined on all means from {ends[0]} to {ends[1]}. Set its means=."
        )
    reached = [(y, eta) for y, eta in zip(ends, etas, strict=True) if math.isfinite(y) and (closed or y not in means)]
    walls = tuple((y, eta) for y, eta in reached if math.isfinite(eta))
    return Ends(
        min(etas),
        max(etas),
        walls,
        tuple((y, math.copysign(1, eta)) for y, eta in reached if math.isinf(eta)),
    )


def _reach(values: Floats) -> float:
    return float(max(values.max(initial=0), -values.min(initial=0)))


def _is_concave(family: Family, link: Link) -> bool:
    """Judge by trial, so that it serves users' own families and links: responses and means across their range."""
    low, high = max(family.means[0], link.means[0]), min(family.means[1], link.means[1])
    if math.isfinite(low) and math.isfinite(high):
        means = low + (high - low) * _SHARES
    else:
        means = low + _SHARES / (1 - _SHARES) if math.isfinite(low) else min(high, 0.0) - _SHARES / (1 - _SHARES)
    eta = np.sort(link.link(means))
    mu = link.inverse(eta)
    scores = (means[:: len(means) - 1, None] - mu) * link.derivative(eta) / family.variance(mu)
    return bool((np.diff(scores) <= 1e-9 * np.abs(scores[:, 1:])).all())


@dataclass(frozen=True)
class Glm:
    """A `Likelihood` with one linear predictor.

    Attributes
    ----------
    barrier
        The strength of a logarithmic barrier that keeps rows off the walls. If there is one, even of strength
        zero, the weights are the observed curvature, as the expected one is infinite at a wall.
    observed
        Whether the weights are the observed curvature, as far as that is positive.
    """

    family: Family
    link: Link
    moments: Moments
    barrier: float | None = None
    observed: bool = False

    @cached_property
    def ends(self) -> Ends:
        """The ends of the mean's range on the link scale."""
        return _ends(tuple(self.family.means), self.family.closed, self.link)

    @cached_property
    def centre(self) -> float:
        """The mean response, or where that is not a valid mean, one of the responses' size."""
        weight, first, second = self.moments
        low, high = (
            max(self.family.means[0], self.link.means[0]),
            min(self.family.means[1], self.link.means[1]),
        )
        choices = (first / weight, math.sqrt(second / weight), 0.5, low / 2 + high / 2, low + 1, high - 1)
        return next(mean for mean in choices if low < mean < high and mean)

    @cached_property
    def linear(self) -> bool:
        """Whether this is least squares, whose weights never change."""
        return self.family.variance is np.ones_like and self.link.derivative is np.ones_like

    @property
    def exact(self) -> bool:
        """Whether the weights are the true curvature."""
        return self.link.name == self.family.canonical or self.barrier is not None or (self.observed and self.concave)

    @cached_property
    def concave(self) -> bool:
        """Whether no row's score can rise with its linear predictor."""
        return self.link.name == self.family.canonical or _is_concave(self.family, self.link)

    @property
    def separable(self) -> bool:
        """Whether a response can lie at a limit of the link."""
        return bool(self.ends.limits)

    @property
    def energy(self) -> float:
        """The responses' sum of squares over a typical variance."""
        return self.moments.second / float(self.family.variance(np.array([self.centre]))[0])

    def row_terms(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's deviance, score and expected information on the link scale, at unit prior weight."""
        if is_binomial(self.family):
            return self._proportion_terms(y, eta)
        exponential = self.link.derivative is self.link.inverse
        held = np.clip(eta, -_MOST_LOG, _MOST_LOG) if exponential and _reach(eta) > _MOST_LOG else eta
        mu = self.link.inverse(held)
        slope = mu if exponential else self.link.derivative(held)
        variance, deviance, score = self.family.variance(mu), self.family.deviance(y, mu), y - mu
        weight = slope
        if variance is not slope:
            weight = slope / variance
            score *= weight
            weight *= slope
        return deviance if held is eta else deviance - 2 * score * (eta - held), score, weight

    def _proportion_terms(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        tails, rest = self.link.tails_at(eta), 1 - y
        half = y * tails.log_event
        half += rest * tails.log_rest
        if y @ rest:
            half -= xlogy(y, y) + xlogy(rest, rest)
        half *= -2
        score = y * tails.event_slope
        rest *= tails.rest_slope
        score -= rest
        return half, score, tails.event_slope * tails.rest_slope

    def terms(self, block: Block, eta: Floats) -> tuple[float, Floats, Floats | None]:
        """The deviance, and each row's score and weight on the link scale."""
        if self.linear:
            residuals = block.y - eta
            score = block.weighted(residuals)
            return float(score @ residuals), score, block.weights
        deviance, score, weight = (self.row_terms if self.barrier is None else self._barred_terms)(block.y, eta)
        if self.observed:
            weight = np.maximum(-self.slopes(block.y, eta)[0], 1e-10 * weight)
        if self.ends.low > -math.inf or self.ends.high < math.inf:
            deviance[(eta <= self.ends.low) | (eta >= self.ends.high)] = np.nan
        if block.settled is not None:
            deviance, score, weight = (np.where(block.settled, 0.0, part) for part in (deviance, score, weight))
        return block.total(deviance), block.weighted(score), block.weighted(weight)

    def gaps(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """How far each row is from its wall, as a share of the way from there to the centre, and that way.

        A row whose response is on no wall has NaN.
        """
        wall = np.select([y == response for response, _ in self.ends.walls], [at for _, at in self.ends.walls], np.nan)
        way = self.link.link(np.array([self.centre])) - wall
        return (eta - wall) / way, way

    def _barred_terms(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        deviance, score, expected = self.row_terms(y, eta)
        gap, way = self.gaps(y, eta)
        on, strength = ~np.isnan(gap), self.barrier or 0.0
        # The curvature of such a row is smooth up to its wall, so take it where differences keep their digits.
        observed = -self.slopes(y, np.where(on & (gap < 1e-4), eta + 1e-4 * way, eta))[0]
        weight = np.maximum(observed, 1e-4 * np.where(on, 1 / np.square(way), expected))
        push = np.where(on, strength / (gap * way), 0.0)
        extra = np.where(on, push / (gap * way), 0.0)
        return deviance - np.where(on, 2 * strength * np.log(gap), 0.0), score + push, weight + extra

    def slopes(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The derivatives of the score and of the weight, by differences, so that no link need supply its own."""
        room = np.minimum(eta - self.ends.low, self.ends.high - eta)
        step = 1e-5 * np.where(np.isfinite(room), room, 1.0)
        above, below = self.row_terms(y, eta + step), self.row_terms(y, eta - step)
        return (above[1] - below[1]) / (2 * step), (above[2] - below[2]) / (2 * step)

    def information(self, x: Matrix, weight: Floats | None) -> Gram:
        """X'WX."""
        return x.gram(weight)

    def curvature_roots(self, block: Block, eta: Floats) -> Floats:
        """The roots of the weights."""
        weight = self.terms(block, eta)[2]
        return np.ones((1, 1, len(eta))) if weight is None else np.sqrt(weight)[None, None]

    def opening(self, block: Block) -> tuple[Floats | None, Floats]:
        """The first step of iteratively reweighted least squares, from means close to the responses."""
        if self.linear:
            return block.weights, block.weighted(block.y - block.known())
        y = block.y
        if self.family.closed or self.family.means[0] != 0:
            y = (y + self.centre) / 2
        eta = self.link.link(y)
        if not self.ends.low < eta.min() <= eta.max() < self.ends.high:
            eta = np.where((self.ends.low < eta) & (eta < self.ends.high), eta, self.link.link(np.array([self.centre])))
        _, score, weight = self.row_terms(block.y, eta)
        score += weight * (eta - block.known())
        return block.weighted(weight), block.weighted(score)

    def sides(self, y: Floats) -> Floats:
        """The sign of the infinite linear predictor that fits each response, or 0 if a finite one does."""
        return sum((side * (y == limit) for limit, side in self.ends.limits), np.zeros(len(y)))

    def margins(self, block: Block, move: Floats) -> tuple[Floats, Mask]:
        """How far a move of the predictor takes each row toward its limit, and which rows have one."""
        sides = self.sides(block.y)
        return np.where(sides < 0, -move, move), sides != 0

    def receding(self, block: Block, eta: Floats, move: Floats) -> Mask:
        """The rows that are at their limit, or that a Newton step drives toward it at full speed."""
        y, sides = block.y, self.sides(block.y)
        _, score, weight = self.row_terms(y, eta)
        distant = np.abs(self.link.inverse(eta) - y) > 1e-6 * np.abs(self.centre - y)
        return np.asarray((sides != 0) & ~(distant & (sides * move * weight < 0.2 * np.abs(score))))

    def holding(self, block: Block, released: Mask) -> Floats:
        """Unit weights on the rows that are not released."""
        return np.asarray(~released, dtype=np.float64)
