"""The likelihood of an ordered response, by cumulative links: P(y <= j) = F(threshold_j - eta).

A row at some level lies between two *cuts*, each a threshold less the linear predictor. The lowest level has no lower
cut and the highest no upper one. Separation can settle each cut by itself, by taking it out of reach.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from string import ascii_lowercase
from typing import Any, Self

import numpy as np

from linkfit.arrays import Floats, Ints, Mask
from linkfit.data.columns import Factor, label
from linkfit.errors import DataError, FormulaError, check_choice, listing, suggestion
from linkfit.families import LINKS, Link
from linkfit.likelihoods.base import Likelihood, Predictor, RatioKind, RowTerms, Wording
from linkfit.likelihoods.optional import Separable
from linkfit.likelihoods.ordinal_terms import (
    DENSITY_SLOPES,
    OUT_OF_REACH,
    SCRATCH,
    Between,
    between,
    by_pair,
    by_threshold,
    filling,
    own_curvature,
    reached_cuts,
    thresholds_around,
)
from linkfit.linalg.parameters import Pair
from linkfit.linalg.rows import Block
from linkfit.matrices.design import Design
from linkfit.matrices.response import ResponseType

_OUTWARD = np.array([[-1.0], [1.0]])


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
        check_choice("link of an ordinal model", name, list(DENSITY_SLOPES))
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
        targets[0] = self._working_responses[block.y.astype(np.intp)] - block.known()
        return block.weights, block.weighted(targets)

    def _has_cuts(self, block: Block) -> Mask:
        return np.array([block.y > 0, block.y < len(self.levels) - 1])

    def _own_cuts(self, block: Block, eta: Floats) -> Floats:
        """Each row's lower and upper cut, along the last axis but one. Where it lacks one, the value means nothing."""
        rows = np.arange(len(block.y))
        return np.asarray(eta[..., np.array(thresholds_around(block.y, eta.shape[-2])), rows] - eta[..., :1, :])

    @property
    def _between(self) -> Callable[[Floats, Floats], Between]:
        return between(self.link.tails_at, DENSITY_SLOPES[self.link.name])

    def _terms(self, block: Block, eta: Floats) -> Between:
        cuts = np.empty((2, len(block.y)))
        reached_cuts(block.y, block.settled_rows, eta, cuts)
        return self._between(*cuts)

    @cached_property
    def _pairs(self) -> tuple[Pair, ...]:
        count = len(self.levels)
        own = [(at, at) for at in range(count)]
        return *own, *((0, at) for at in range(1, count)), *pairwise(range(1, count))

    @cached_property
    def row_terms(self) -> RowTerms:
        return RowTerms(filling(self._between), np.empty(0), self._pairs, SCRATCH)

    def curvature_roots(self, block: Block, eta: Floats) -> Floats:
        """The columns of the Cholesky factor of the curvature in a row's two cuts."""
        terms = self._terms(block, eta)
        lower = block.weighted(own_curvature(terms.lower_score, terms.lower_slope))
        upper = block.weighted(own_curvature(terms.upper_score, terms.upper_slope))
        shared = block.weighted(terms.lower_score * terms.upper_score) / np.sqrt(np.where(lower > 0, lower, np.inf))
        roots = np.array([[np.sqrt(lower), shared], [0 * lower, np.sqrt(np.maximum(upper - shared**2, 0.0))]])
        out = np.empty((2, *eta.shape))
        for root, own in zip(roots, out, strict=True):
            own[0] = -root.sum(axis=0)
            by_threshold(block.y, root, own[1:])
        return out

    def cuts(self, eta: Floats, signs: Floats | None = None) -> Floats:
        """All of each row's cuts, with those that separation settles out of reach."""
        cuts = eta[1:] - eta[0]
        return cuts if signs is None else np.where(signs != 0, signs * OUT_OF_REACH, cuts)

    def mean(self, eta: Floats, signs: Floats | None = None) -> Floats:
        ends = np.full((1, eta.shape[1]), OUT_OF_REACH)
        cuts = np.concatenate([-ends, self.cuts(eta, signs), ends])
        with np.errstate(all="ignore"):
            return np.exp(self._between(cuts[:-1], cuts[1:]).log_probability)

    def closed_form(self, eta: Sequence[Any], inverse: Callable[[Link, Any], Any], outcome: int) -> Any:
        ends = [0.0, *(inverse(self.link, threshold - eta[0]) for threshold in eta[1:]), 1.0]
        return ends[outcome + 1] - ends[outcome] if outcome else ends[1]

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
        score = np.array([terms.lower_score, terms.upper_score])
        # The share of its score that a cut would lose in the step, which is all of it at full speed.
        lost = self._own_cuts(block, move) * (score - np.array([terms.lower_slope, terms.upper_slope]))
        return np.asarray(self._has_cuts(block) & ((lost > 0.2) | (np.abs(score) < 1e-6)))

    def holding(self, block: Block, released: Mask) -> dict[Pair, Floats]:
        held = np.asarray(self._has_cuts(block) & ~released, dtype=np.float64)
        out = np.empty((len(self._pairs), len(block.y)))
        by_pair(block.y, np.concatenate([held, -held, np.zeros_like(held[:1])]), len(self.levels), out)
        return dict(zip(self._pairs, out, strict=True))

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
