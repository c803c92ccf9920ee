"""The negative binomial likelihood whose theta is estimated. With a known theta it is an ordinary GLM."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from linkfit.arrays import Floats
from linkfit.errors import BoundaryWarning, LinkfitWarning
from linkfit.families import NegativeBinomial, get_link
from linkfit.families.builtin import log_quotient
from linkfit.families.stirling import remainder
from linkfit.likelihoods.base import OVERDISPERSION, Ancestry
from linkfit.likelihoods.glm import Glm
from linkfit.likelihoods.glm_terms import MOST_LOG
from linkfit.likelihoods.optional import ShapeSearch
from linkfit.likelihoods.totals import totals_by
from linkfit.linalg.rows import Block, Rows

# Once theta is this many times the responses, the extra variance is lost in rounding.
_POISSON_RATIO = 1e8
_LEAST_THETA = 1e-10
_BINS_PER_UNIT = 64


@dataclass(frozen=True)
class Negbin(Glm):
    """A GLM whose family has no theta until it is estimated, and then has that estimate."""

    name = "negbin"
    family: NegativeBinomial
    theta_se: float = math.nan

    def shape_search(self, rows: Rows) -> ShapeSearch | None:
        return None if self.shape_estimated else _ThetaSearch.of(self, rows)

    @property
    def shape_estimated(self) -> bool:
        return self.family.theta is not None

    @property
    def shape_error(self) -> float:
        return self.theta_se

    @property
    def kind(self) -> Hashable:
        """Without theta, which each of two nested fits estimates for itself."""
        return self.name, self.link.name

    @property
    def ancestry(self) -> Ancestry:
        return Ancestry(("poisson", self.link.name, False), frozenset([OVERDISPERSION]))

    def warnings(self, rows: Rows) -> Iterator[LinkfitWarning]:
        if self.family.theta == math.inf:
            yield BoundaryWarning(
                "The counts show no overdispersion, so theta is infinite and this is the Poisson fit. "
                "Use family='poisson'."
            )
        yield from super().warnings(rows)

    def describe(self) -> dict[str, Any]:
        return {"link": super().describe()["link"], "theta": self.family.theta, "theta_se": self.theta_se}

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        family = NegativeBinomial(None if saved["theta"] is None else float(saved["theta"]))
        return cls(family, get_link(saved["link"]), theta_se=float(saved["theta_se"]))


@dataclass(frozen=True)
class _ThetaSearch(ShapeSearch):
    """The distinct responses and their weights, on which alone the costly gamma functions depend."""

    likelihood: Negbin
    values: Floats
    weights: Floats

    @classmethod
    def of(cls, likelihood: Negbin, rows: Rows) -> "_ThetaSearch":
        return cls(likelihood, *totals_by(*rows.join(lambda block: totals_by(block.y, block.weights))))

    @property
    def scan(self) -> list[float]:
        top = math.log(10 * max(self.values[-1], 1.0))
        return np.arange(top, math.log(_LEAST_THETA), -1.0).tolist() if self.values[-1] else []

    @property
    def ceiling(self) -> float:
        return math.log(_POISSON_RATIO * self.values[-1])

    def at(self, position: float, information: float = math.nan) -> Negbin:
        theta = math.exp(position)
        error = theta / math.sqrt(information) if information > 0 else math.nan
        return replace(self.likelihood, family=NegativeBinomial(theta), theta_se=error)

    def saturated(self, position: float) -> float:
        density = NegativeBinomial(math.exp(position)).log_density
        assert density is not None
        return float(density(self.values, np.maximum(self.values, 1e-300), self.weights, 1.0).sum())

    def _means(self, coef: Floats, block: Block) -> Floats:
        mu = np.minimum(self.likelihood.link.inverse(block.predictor(coef)), math.exp(MOST_LOG))
        return mu if block.settled is None else np.where(block.settled, 0.0, mu)

    def derivatives(self, rows: Rows, coef: Floats, position: float) -> tuple[float, float]:
        theta = math.exp(position)

        def of_means(block: Block) -> tuple[float, float]:
            mu = self._means(coef, block)
            gap = block.y - mu
            ratio = gap / (mu + theta)
            first = log_quotient(block.y + theta, mu + theta, gap) - ratio
            return block.total(first), block.total(ratio * ratio / (block.y + theta))

        # Each part is a remainder of second order, so nothing cancels when theta is large.
        first, second = rows.sum(of_means)
        _, excess, slope = remainder(np.append(0.0, self.values) + theta)
        score = theta * (first + float(self.weights @ (excess[1:] - excess[0])))
        return score, -(score + theta * theta * (second + float(self.weights @ (slope[1:] - slope[0]))))

    def moment_estimate(self, rows: Rows, coef: Floats) -> float | None:
        """From the score for 1 / theta at the Poisson limit, and its information."""

        def sums(block: Block) -> tuple[float, float]:
            mu = self._means(coef, block)
            return block.total(np.square(block.y - mu) - block.y), block.total(mu * mu)

        excess, spread = rows.sum(sums)
        return math.log(spread / excess) if excess > 1e-9 * spread else None

    def held(self, rows: Rows, coef: Floats) -> Callable[[float], float]:
        """But for terms in the counts alone it is linear in them, so rows of nearly equal means can be merged."""

        def totals(block: Block) -> Floats:
            mu = np.maximum(self._means(coef, block), math.exp(-MOST_LOG))
            bands = np.floor(np.log(mu) * _BINS_PER_UNIT)
            return totals_by(bands, block.weights, block.weighted(block.y), block.weighted(mu))

        _, weights, y, mu = totals_by(*rows.join(totals))

        def loglik(position: float) -> float:
            theta = math.exp(position)
            values = self.values
            perfect = values * np.log(np.maximum(values, 1e-300) / (values + theta)) - theta * np.log1p(values / theta)
            fitted = -y * np.log1p(theta * weights / mu) - weights * theta * np.log1p(mu / (weights * theta))
            return self.saturated(position) + float(fitted.sum() - self.weights @ perfect)

        return loglik
