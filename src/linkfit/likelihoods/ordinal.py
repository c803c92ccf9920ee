"""The likelihood of an ordered response, by cumulative links: P(y <= j) = F(threshold_j - eta).

A row at some level lies between two *cuts*, each a threshold less the linear predictor. The lowest level has no lower
cut and the highest no upper one. Separation can settle each cut by itself, by taking it out of reach.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from string import ascii_lowercase
from typing import Any, NamedTuple, Self

import numpy as np

from linkfit.arrays import Floats, Ints, Mask
from linkfit.data.columns import Factor, label
from linkfit.errors import DataError, FormulaError, check_choice, listing, suggestion
from linkfit.families import LINKS, Link
from linkfit.families.links import Tails
from linkfit.likelihoods.base import Derivatives, Likelihood, Predictor, RatioKind, Separable, Wording
from linkfit.linalg.rows import Block
from linkfit.matrices.design import Design
from linkfit.matrices.response import ResponseType

# A cut this far out has a probability of exactly 0 or 1 under every link, and unlike infinity it makes no NaN.
_OUT_OF_REACH = 1e30
_OUTWARD = np.array([[-1.0], [1.0]])
# The derivative of each link's log density.
_DENSITY_SLOPES: dict[str, Callable[[Floats, Tails], Floats]] = {
    "logit": lambda cuts, tails: tails.event_slope - tails.rest_slope,
    "probit": lambda cuts, tails: -cuts,
    "cloglog": lambda cuts, tails: 1 - tails.rest_slope,
}


class _Terms(NamedTuple):
    """Each row's log probability, and by lower and upper cut: its derivative there and that of the log density."""

    log_probability: Floats
    score: Floats
    density_slope: Floats

    @property
    def own_curvature(self) -> Floats:
        """Minus the second derivative in each cut."""
        return np.asarray(np.maximum(self.score * (self.score - self.density_slope), 0.0))


def _in_order(name: str, factor: Factor, used: tuple[str, ...], chosen: object) -> tuple[str, ...]:
    """The levels that rows have, from the lowest to the highest."""
    if isinstance(chosen, tuple):
        order = [label(each) for each in chosen]
        if strangers := [level for level in used if level not in order]:
            raise DataError(
                f"{name} is {strangers[0]!r} in some rows, which levels= lacks. {suggestion(strangers[0], order)}"
            )
        return tuple(level for level in order if level in used)
    if factor.is_text and not factor.is_numbered:
        raise DataError(
            f"{name} is text, which has no order. Give its values from the lowest to the highest as levels=. "
            f"They are {listing(map(repr, used))}."
        )
    if (factor.is_unordered or factor.is_sorted) and list(used) == sorted(used) and not _rise_evidently(used):
        raise DataError(
            f"The levels of {name} are in alphabetical order, which may be an accident: {listing(map(repr, used))}. "
            "Give them from the lowest to the highest as levels=."
        )
    return used


def _rise_evidently(levels: tuple[str, ...]) -> bool:
    """Whether some labels hold rising numbers, or are successive letters, or say no and yes."""
    numbers = [float(found[0]) for level in levels if (found := re.search(r"-?\d+(\.\d+)?", level))]
    if len(numbers) == len(levels):
        return all(low < high for low, high in pairwise(numbers))
    folded = tuple(level.lower() for level in levels)
    return "".join(folded) == ascii_lowercase[: len(levels)] or folded in (("no", "yes"), ("false", "true"))


@dataclass(frozen=True)
class Ordinal(Likelihood, Separable):
    """A linear predictor without an intercept, and a threshold between each two levels."""

    name = "ordinal"
    link: Link
    levels: tuple[str, ...] = ()
    level_weights: tuple[float, ...] = ()

    @classmethod
    def of(cls, link: object) -> Self:
        """The likelihood with a link of some name."""
        name = str(link).lower()
        check_choice("link of an ordinal model", name, list(_DENSITY_SLOPES))
        return cls(LINKS[name])

    @property
    def response_type(self) -> ResponseType:
        return ResponseType("category", "ordinal", arrange=_in_order)

    def prepared(self, design: Design) -> Self:
        response = design.response
        if not design.encoder.formula.intercept:
            raise FormulaError("An ordinal model's thresholds are its intercepts. Remove the '- 1' or '0 +'.")
        if not all(design.level_weights):
            raise DataError(
                f"No row has {response.name} = {response.levels[design.level_weights.index(0)]}. Merge that level."
            )
        return replace(self, levels=response.levels, level_weights=design.level_weights)

    @cached_property
    def predictors(self) -> tuple[Predictor, ...]:
        thresholds = (Predictor(f"{low}|{high}", free=True, absorbs=-1.0) for low, high in pairwise(self.levels))
        return Predictor(), *thresholds

    @property
    def outcomes(self) -> tuple[str, ...]:
        return self.levels

    @property
    def energy(self) -> float:
        return sum(self.level_weights)

    @cached_property
    def constant(self) -> Floats:
        return np.append(0.0, self.link.link(np.cumsum(self.level_weights[:-1]) / self.energy))

    @cached_property
    def _working_responses(self) -> Floats:
        """For each level, the step of Fisher scoring from the constant."""
        shares = self.mean(self.constant[:, None])[:, 0]
        slopes = self.jacobian(self.constant[:, None])[:, 0, 0]
        return np.asarray(slopes / shares / (slopes @ (slopes / shares)))

    def start(self, block: Block) -> tuple[Floats | None, Floats]:
        targets = np.outer(self.constant, np.ones(len(block.y)))
        targets[0] = self._working_responses[_codes(block)] - block.known()
        return block.weights, block.weighted(targets)

    def _has_cuts(self, block: Block) -> Mask:
        return np.array([block.y > 0, block.y < len(self.levels) - 1])

    def _own_cuts(self, block: Block, eta: Floats) -> Floats:
        """Each row's lower and upper cut, along the last axis but one. Where it lacks one, the value means nothing."""
        count = len(block.y)
        own = _places(block, len(self.levels) - 1)
        return np.asarray(eta.reshape(*eta.shape[:-2], -1).take(own, axis=-1) - eta[..., :1, :count])

    def _terms(self, block: Block, eta: Floats) -> _Terms:
        reached = self._has_cuts(block) if block.settled is None else self._has_cuts(block) & ~block.settled
        return self._between(np.where(reached, self._own_cuts(block, eta), _OUTWARD * _OUT_OF_REACH))

    def _between(self, cuts: Floats) -> _Terms:
        """F(u) - F(l) as F(u) (1 - F(l)) (1 - r), with r the odds at l over those at u, which cancels in no tail."""
        tails = self.link.tails_at(cuts)
        log_odds = tails.log_event - tails.log_rest
        width = -np.expm1(log_odds[0] - log_odds[1])
        score = (tails.event_slope + tails.rest_slope) * (1 / width - 1)
        score[0] += tails.rest_slope[0]
        score[0] *= -1
        score[1] += tails.event_slope[1]
        log_probability = tails.log_rest[0] + tails.log_event[1] + np.log(width)
        return _Terms(log_probability, score, _DENSITY_SLOPES[self.link.name](cuts, tails))

    def _by_predictor(self, block: Block, first: Floats | float, by_cut: Floats) -> Floats:
        """A value for the linear predictor, and one for each of a row's cuts, with a row for each predictor."""
        count = len(self.levels)
        spread = np.zeros((count + 1, len(block.y)))
        spread.put(_places(block, count, 0), by_cut)
        spread[0] = first
        return spread[:count]

    def _curvature(
        self, block: Block, own: Floats, cross: Floats, shifts: Floats, whole: Floats
    ) -> dict[tuple[int, int], Floats]:
        """From that in each cut, between the two, between each and the linear predictor, and in that alone."""
        diagonal = self._by_predictor(block, whole, own)
        with_first = self._by_predictor(block, 0.0, shifts)
        count = len(self.levels)
        pairs = {(at, at): diagonal[at] for at in range(count)} | {(0, at): with_first[at] for at in range(1, count)}
        return pairs | {(at, at + 1): cross * (block.y == at) for at in range(1, count - 1)}

    def derivatives(self, block: Block, eta: Floats, order: int) -> Derivatives:
        terms = self._terms(block, eta)
        weighted = block.weighted(terms.score)
        score = self._by_predictor(block, -weighted.sum(axis=0), weighted)
        if order < 2:
            return Derivatives(-2 * block.total(terms.log_probability), score, {})
        shifts = weighted * (terms.density_slope - terms.score.sum(axis=0))
        own = block.weighted(terms.own_curvature)
        cross = weighted[0] * terms.score[1]
        curvature = self._curvature(block, own, cross, shifts, np.maximum(-shifts.sum(axis=0), 0.0))
        return Derivatives(-2 * block.total(terms.log_probability), score, curvature)

    def curvature_roots(self, block: Block, eta: Floats) -> Floats:
        """The columns of the Cholesky factor of the curvature in a row's two cuts."""
        terms = self._terms(block, eta)
        lower, upper = block.weighted(terms.own_curvature)
        shared = block.weighted(terms.score.prod(axis=0)) / np.sqrt(np.where(lower > 0, lower, np.inf))
        roots = np.array([[np.sqrt(lower), shared], [0 * lower, np.sqrt(np.maximum(upper - shared**2, 0.0))]])
        return np.array([self._by_predictor(block, -root.sum(axis=0), root) for root in roots])

    def cuts(self, eta: Floats, signs: Floats | None = None) -> Floats:
        """All of each row's cuts, with those that separation settles out of reach."""
        cuts = eta[1:] - eta[0]
        return cuts if signs is None else np.where(signs != 0, signs * _OUT_OF_REACH, cuts)

    def mean(self, eta: Floats, signs: Floats | None = None) -> Floats:
        ends = np.full((1, eta.shape[1]), _OUT_OF_REACH)
        cuts = np.concatenate([-ends, self.cuts(eta, signs), ends])
        with np.errstate(all="ignore"):
            return np.exp(self._between(np.array([cuts[:-1], cuts[1:]])).log_probability)

    def jacobian(self, eta: Floats, signs: Floats | None = None) -> Floats:
        densities = self.link.derivative(self.cuts(eta, signs))
        cumulative = densities[:, None] * self.contrasts[:, :, None]
        return np.diff(cumulative, axis=0, prepend=0.0, append=0.0)

    @property
    def separable(self) -> Self:
        return self

    @property
    def contrasts(self) -> Floats:
        """The cuts."""
        units = np.eye(len(self.levels))
        return np.asarray(units[1:] - units[0])

    def margins(self, block: Block, move: Floats) -> tuple[Floats, Mask]:
        has_cuts = self._has_cuts(block)
        return _OUTWARD * self._own_cuts(block, move) * has_cuts, np.ones_like(has_cuts)

    def receding(self, block: Block, eta: Floats, move: Floats) -> Mask:
        terms = self._terms(block, eta)
        # The share of its score that a cut would lose in the step, which is all of it at full speed.
        lost = self._own_cuts(block, move) * (terms.score - terms.density_slope)
        return np.asarray(self._has_cuts(block) & ((lost > 0.2) | (np.abs(terms.score) < 1e-6)))

    def holding(self, block: Block, released: Mask) -> dict[tuple[int, int], Floats]:
        held = np.asarray(self._has_cuts(block) & ~released, dtype=np.float64)
        return self._curvature(block, held, np.zeros(len(block.y)), -held, held.sum(axis=0))

    def separation_words(self) -> tuple[str, str]:
        return "certain to lie on one side of a threshold", "of the predictors or of the response"

    @property
    def title(self) -> str:
        return f"Ordinal model: cumulative {self.link.name} link"

    @property
    def facts(self) -> Mapping[str, str]:
        return {"Levels": " < ".join(self.levels)}

    @property
    def reading_note(self) -> str:
        return "To the right, higher levels are likelier."

    @property
    def scale_notes(self) -> tuple[str, ...]:
        order = f"A positive coefficient makes higher levels likelier, in the order {self.facts['Levels']}."
        hazard = "The hazard ratio of going no further than a level is the exponential of minus the coefficient."
        return (order, hazard) if self.link.name == "cloglog" else (order,)

    @property
    def free_name(self) -> str:
        return "Thresholds"

    @property
    def ratio(self) -> RatioKind | None:
        return "odds" if self.link.name == "logit" else None

    def wording(self, predictor: int, response: str, mean: str) -> Wording:
        scale = "the odds of a higher level of" if self.ratio else f"the latent {self.link.name} scale of"
        left = ("{} - {}({})", "threshold[j]", self.link.name, f"P({response} <= level j)")
        return Wording("", f"{scale} {response}", left)

    def describe(self) -> dict[str, Any]:
        return {"link": self.link.name}

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        return cls.of(saved["link"])


@dataclass(frozen=True, kw_only=True)
class PartlyParallel(Ordinal):
    """The model in which some columns have a coefficient for each threshold, and the `common` ones one for all."""

    common: Ints
    varying: Ints

    @cached_property
    def predictors(self) -> tuple[Predictor, ...]:
        thresholds = [Predictor(columns=np.append(0, self.varying))] * (len(self.levels) - 1)
        return Predictor(columns=self.common), *thresholds

    def start(self, block: Block) -> tuple[Floats | None, Floats]:
        """Constant thresholds, which cannot cross."""
        return block.weights, block.weighted(np.outer(self.constant, np.ones(len(block.y))))

    def smoothed(self, share: float, block: Block) -> Block:
        """Each row once at every level, with a share of its weight spread evenly over them."""
        count = len(self.levels)
        size = len(block.y)
        every = block.take(np.tile(np.arange(size), count))
        y = np.repeat(np.arange(count, dtype=np.float64), size)
        return replace(every, y=y, weights=every.weighted((y == every.y) + share / count))


def _codes(block: Block) -> Ints:
    return block.y.astype(np.intp)


def _places(block: Block, last: int, first: int = 1) -> Ints:
    """Where each row's lower and upper threshold lie in a flattened array with a row for each predictor."""
    count = len(block.y)
    rows = np.clip(_codes(block) + np.array([[0], [1]]), first, last)
    return np.asarray(rows * count + np.arange(count))
