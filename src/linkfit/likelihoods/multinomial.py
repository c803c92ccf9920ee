"""The likelihood of a nominal response, with a linear predictor for each outcome but the first."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.data.columns import Factor, label
from linkfit.errors import DataError, FormulaError, suggestion
from linkfit.families import LINKS, Link
from linkfit.likelihoods.base import Derivatives, Likelihood, Predictor, RatioKind, Separable, Wording
from linkfit.linalg.rows import Block
from linkfit.matrices.design import Design
from linkfit.matrices.layout import MOST_COLUMNS
from linkfit.matrices.response import ResponseType


def _with_baseline(eta: Floats) -> Floats:
    """The linear predictors of all outcomes, the first of which is zero."""
    return np.concatenate([np.zeros((*eta.shape[:-2], 1, eta.shape[-1])), eta], axis=-2)


def _softmax(eta: Floats, excluded: Mask | None) -> tuple[Floats, Floats, Floats]:
    """The probabilities of all outcomes, and their logs as a difference: an array, less a number for each row."""
    full = _with_baseline(eta)
    if excluded is not None:
        full[excluded] = -np.inf
    full -= full.max(axis=0)
    shares = np.exp(full)
    total = shares.sum(axis=0)
    shares /= total
    return shares, full, np.log(total)


def _baseline_first(name: str, factor: Factor, levels: tuple[str, ...], baseline: object) -> tuple[str, ...]:
    first = levels[0] if baseline is None else label(baseline)
    if first not in levels:
        raise DataError(f"{name} has no outcome {first!r} to be the baseline. {suggestion(first, levels)}")
    return (first, *(level for level in levels if level != first))


@dataclass(frozen=True)
class Multinomial(Likelihood, Separable):
    """The multinomial logit. What separation can settle is that a row does not have some other outcome."""

    name = "multinomial"
    link: Link = LINKS["logit"]
    levels: tuple[str, ...] = ()
    weight: float = 0.0

    @property
    def response_type(self) -> ResponseType:
        return ResponseType("category", "multinomial", arrange=_baseline_first)

    def prepared(self, design: Design) -> Self:
        levels, width = design.response.levels, design.encoder.width
        if design.encoder.offsets:
            raise FormulaError("A multinomial model has no offset, as it would be alike for every outcome. Remove it.")
        if (len(levels) - 1) * width > MOST_COLUMNS:
            raise DataError(
                f"{len(levels):,} outcomes of {design.response.name} and {width:,} columns make more than the "
                f"limit of {MOST_COLUMNS:,} coefficients. Group the outcomes, or use fewer terms."
            )
        return replace(self, levels=levels, weight=design.moments.weight)

    @cached_property
    def predictors(self) -> tuple[Predictor, ...]:
        return tuple(map(Predictor, self.levels[1:]))

    @property
    def outcomes(self) -> tuple[str, ...]:
        return self.levels

    @property
    def energy(self) -> float:
        return self.weight

    @property
    def constant(self) -> Floats:
        return np.zeros(len(self.predictors))

    def _observed(self, block: Block) -> Mask:
        return np.asarray(block.y == np.arange(len(self.levels))[:, None])

    def start(self, block: Block) -> tuple[Floats | None, Floats]:
        """A Newton step from equal probabilities, shortened to suit unequal ones."""
        observed = self._observed(block)
        return block.weights, block.weighted(min(len(self.levels), 4.0) * (observed[1:] - 1.0 * observed[0]))

    def derivatives(self, block: Block, eta: Floats, order: int) -> Derivatives:
        shares, logs, log_total = _softmax(eta, block.settled)
        log_total -= logs.take(block.y.astype(np.intp) * len(block.y) + np.arange(len(block.y)))
        score = block.weighted(self._observed(block)[1:] - shares[1:])
        curvature = _curvature(shares, block.weighted(shares)) if order > 1 else {}
        return Derivatives(2 * block.total(log_total), score, curvature)

    def curvature_roots(self, block: Block, eta: Floats) -> Floats:
        """The score that each outcome would give, times the root of its probability."""
        shares = _softmax(eta, block.settled)[0]
        return np.asarray(_scores(shares) * np.sqrt(block.weighted(shares))[:, None])

    def mean(self, eta: Floats, signs: Floats | None = None) -> Floats:
        """Under separation an outcome is out if another beats it without bound, and the rest share by their odds."""
        if signs is None:
            return _softmax(eta, None)[0]
        count = len(self.levels)
        one, other = np.triu_indices(count, 1)
        leads = np.zeros((count, count, eta.shape[1]))
        leads[one, other] = signs
        leads[other, one] = -signs
        out = np.asarray((leads < 0).any(axis=1))
        undecided = (np.isnan(leads) & ~out & ~out[:, None]).any(axis=(0, 1))
        return np.where(undecided & ~out, np.nan, _softmax(eta, out)[0])

    def jacobian(self, eta: Floats, signs: Floats | None = None) -> Floats:
        shares = self.mean(eta, signs)
        return np.asarray(shares[:, None] * _scores(shares))

    @property
    def separable(self) -> Self:
        return self

    @property
    def contrasts(self) -> Floats:
        """The log odds of each pair of outcomes."""
        units = np.eye(len(self.levels))[:, 1:]
        one, other = np.triu_indices(len(units), 1)
        return np.asarray(units[one] - units[other])

    def margins(self, block: Block, move: Floats) -> tuple[Floats, Mask]:
        """How far a move favours each row's own outcome over each other one."""
        full = _with_baseline(move)
        observed = self._observed(block)
        return (full * observed).sum(axis=-2, keepdims=True) - full, ~observed

    def receding(self, block: Block, eta: Floats, move: Floats) -> Mask:
        shares = _softmax(eta, block.settled)[0]
        full = _with_baseline(move)
        falling = full - (shares * full).sum(axis=0) < -0.2
        return np.asarray(~self._observed(block) & (falling | (shares < 1e-7)))

    def holding(self, block: Block, released: Mask) -> dict[tuple[int, int], Floats]:
        held = np.asarray(~released, dtype=np.float64)
        return _curvature(held / held.sum(axis=0), held)

    def separation_words(self) -> tuple[str, str]:
        return "certain not to have some outcome", "or rare outcomes"

    @property
    def title(self) -> str:
        return f"Multinomial logistic model: log odds of each outcome against {self.levels[0]}"

    @property
    def reading_note(self) -> str:
        return f"Each outcome is against {self.levels[0]}."

    @property
    def ratio(self) -> RatioKind:
        return "odds"

    def wording(self, predictor: int, response: str, mean: str) -> Wording:
        outcome = self.levels[predictor + 1]
        baseline = self.levels[0]
        return Wording(
            f"{outcome} vs {baseline}",
            f"the odds of {response} = {outcome} against {baseline}",
            ("{}({} / {})", "log", f"P({response} = {outcome})", f"P({response} = {baseline})"),
        )

    def tally(self, block: Block) -> Floats:
        return np.asarray(block.counts() * np.vstack([np.ones(len(block.y)), self._observed(block)[1:]]))

    def describe(self) -> dict[str, Any]:
        return {}

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        return cls()


def _scores(shares: Floats) -> Floats:
    """By outcome, predictor and row: the score that the outcome would give."""
    return np.asarray(np.eye(len(shares))[:, 1:, None] - shares[1:])


def _curvature(shares: Floats, weighted: Floats) -> dict[tuple[int, int], Floats]:
    """An outcome's own curvature is a sum over the others, so that it keeps its digits when that outcome is sure."""
    others = (1 - np.eye(len(shares))) @ shares
    count = len(shares) - 1
    own = {(at, at): weighted[at + 1] * others[at + 1] for at in range(count)}
    return own | {(one, other): -weighted[one + 1] * shares[other + 1] for one, other in combinations(range(count), 2)}
