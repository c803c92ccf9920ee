"""The Tweedie likelihood whose power is estimated. With a known power it is an ordinary GLM."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import BoundaryWarning, DataWarning, LinkfitWarning
from linkfit.families import Tweedie, get_link
from linkfit.families.builtin import is_whole
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.glm import Glm
from linkfit.likelihoods.optional import IntervalSearch
from linkfit.likelihoods.tweedie_dispersion import Saturated, summarize
from linkfit.linalg.rows import Block, Rows

_LEAST_POWER = 1.01
_MOST_POWER = 1.999
# The rough profile takes about so many of the positive rows, and as many zeros.
_SAMPLE = 30_000
_FEW_POSITIVE = 10
# A power that fits as well at so many standard errors from the estimate belies that error.
_FAR = 3.0


@dataclass(frozen=True)
class TweedieGlm(Glm):
    """A GLM whose family has no power until it is estimated, and then has that estimate.

    Attributes
    ----------
    rival
        A power that the likelihood does not rule out, though the standard error does.
    """

    name = "tweedie"
    family: Tweedie
    power_se: float = math.nan
    rival: float | None = None

    def shape_search(self, rows: Rows) -> IntervalSearch | None:
        return None if self.shape_estimated else _PowerSearch(self, rows.size, _count_positive(rows))

    @property
    def shape_estimated(self) -> bool:
        return self.family.power is not None

    @property
    def shape_error(self) -> float:
        return self.power_se

    @property
    def kind(self) -> Hashable:
        """Without the power, which each of two nested fits estimates for itself."""
        return self.name, self.link.name

    def nests(self, other: Likelihood) -> bool:
        """A fixed power is a special case too, unless it is at an end of the range."""
        if other.kind == self.kind:
            return True
        family = other.family if isinstance(other, Glm) else None
        return isinstance(family, Tweedie) and 1 < (family.power or 0) < 2 and other.link == self.link

    def warnings(self, rows: Rows) -> Iterator[LinkfitWarning]:
        power = self.family.power
        if self.rival:
            yield DataWarning(
                f"The power is less certain than its standard error says: {self.rival:.2f} fits about as well as "
                f"{power:.2f}. See whether the conclusions hold at that fixed power too."
            )
        if power is None or math.isfinite(self.power_se):
            return
        if power == 2:
            yield BoundaryWarning(
                "The response has no zeros and the likelihood rises all the way to a power of 2, so this is the gamma "
                f"fit. Use family='gamma' with link='{self.link.name}', or try a fixed power over 2."
            )
        elif power == _MOST_POWER:
            yield BoundaryWarning(
                f"The likelihood rises as the power nears 2, so it was stopped at {power} and has no standard error. "
                "The zeros say next to nothing here: consider family='gamma' for the positive rows."
            )
        elif power == _LEAST_POWER:
            yield BoundaryWarning(
                f"The likelihood rises as the power nears 1, so it was stopped at {power}. It has no standard error, "
                f"and the likelihood and AIC compare with no other fit's. {self._cause_near_one(rows)}"
            )
        else:
            cause = "the likelihood has no clear maximum" if _count_positive(rows) else "every response is zero"
            yield DataWarning(
                f"The power cannot be estimated, as {cause}. It was left at {power:g}. Give it a fixed one."
            )

    def _cause_near_one(self, rows: Rows) -> str:
        if all(rows.each(lambda block: is_whole(block.y))):
            return (
                "On whole numbers the density grows without bound there. "
                "For counts, use family='quasipoisson' or 'negbin'."
            )
        if (count := _count_positive(rows)) < _FEW_POSITIVE:
            return f"The positive responses ({count}) are too few to estimate it. Give it a fixed one."
        return "The variance grows no faster than the mean, or the amounts share a unit. Try family='quasipoisson'."

    @property
    def title(self) -> str:
        return f"Generalized linear model: {self.family.name} family, {self.link.name} link"

    def describe(self) -> dict[str, Any]:
        shape = {"power": self.family.power, "power_se": self.power_se, "rival": self.rival}
        return {"link": super().describe()["link"], **shape}

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        return cls(
            Tweedie(saved["power"]), get_link(saved["link"]), power_se=float(saved["power_se"]), rival=saved["rival"]
        )


def _count_positive(rows: Rows) -> int:
    return rows.sum(lambda block: int(np.count_nonzero(block.y)))


def _position(power: float) -> float:
    return math.log((power - 1) / (2 - power))


def _power(position: float) -> float:
    # Rounded, so that the ends of the scan come back as they were written.
    return round(2 - 1 / (1 + math.exp(position)), 14)


@dataclass(frozen=True)
class _PowerSearch(IntervalSearch):
    """A position is the logit of the power less 1. Of `size` rows, so many are `positive`."""

    likelihood: TweedieGlm
    size: int
    positive: int

    @property
    def scan(self) -> list[float]:
        inner = [-4.0, -3.4, -2.8, -2.2, -1.6, -1.1, -0.55, 0.0, 0.7, 1.5, 2.5, 4.0]
        return [_position(_LEAST_POWER), *inner, _position(_MOST_POWER)] if self.positive else []

    @property
    def reaches_limit(self) -> bool:
        return self.positive == self.size

    def at(self, position: float, information: float = math.nan, plausible: Sequence[float] = ()) -> TweedieGlm:
        power = _power(position)
        error = (power - 1) * (2 - power) / math.sqrt(information) if information > 0 else math.nan
        farthest = max(map(_power, plausible), key=lambda other: abs(other - power), default=power)
        rival = farthest if abs(farthest - power) > _FAR * error else None
        return replace(self.likelihood, family=Tweedie(power), power_se=error, rival=rival)

    def logliks(self, rows: Rows, positions: Sequence[float], deviances: Sequence[float]) -> list[float]:
        first, *others = summarize(rows, [_power(position) for position in positions])
        best = first.maximum(deviances[0])
        near = [each.maximum(deviance, best.position) for each, deviance in zip(others, deviances[1:], strict=True)]
        return [point.value for point in (best, *near)]

    def held(self, rows: Rows, coef: Floats) -> Callable[[float], float]:
        """From a sample, which takes zeros and positive rows apart as either can be rare."""
        y, eta, weights, counts = rows.join(lambda block: self._sample(coef, block))
        positive = y > 0
        log_y, log_weights = np.log(y[positive]), np.log(weights[positive])
        log_responses = float(counts[positive] @ log_y)

        def loglik(position: float) -> float:
            power = _power(position)
            deviance = float((counts * weights) @ self.at(position).unit_terms(y, eta)[0])
            if not deviance > 0:
                return -math.inf
            saturated = Saturated(power, (2 - power) * log_y + log_weights, counts[positive], log_responses)
            return saturated.peaks(deviance)[0].value

        return loglik

    def _sample(self, coef: Floats, block: Block) -> Floats:
        """Rows of the responses, the predictors, the weights, and how many rows each stands for."""
        zeros, zero_share = _thinned(np.flatnonzero((block.y == 0) & ~block.has_settled()), self.size - self.positive)
        others, other_share = _thinned(np.flatnonzero(block.y), self.positive)
        taken = block.take(np.concatenate([zeros, others]))
        counts = taken.counts() * np.where(taken.y > 0, other_share, zero_share)
        return np.array([taken.y, taken.predictor(coef), taken.prior(), counts])


def _thinned(rows: Ints, total: int) -> tuple[Ints, float]:
    """A block's part of the sample of so many rows in all, and how many rows each stands for."""
    if total <= _SAMPLE or not len(rows):
        return rows, 1.0
    wanted = math.ceil(len(rows) * _SAMPLE / total)
    # At random, as even strides can fall in step with a design.
    return np.random.default_rng(len(rows)).choice(rows, wanted, replace=False), len(rows) / wanted
