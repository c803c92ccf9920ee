"""The likelihood of a nominal response, with a linear predictor for each outcome but the first."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.compiler.rowwise import each, exp, log, maximum, numbered, position, where
from linkfit.data.columns import Factor, label
from linkfit.errors import DataError, FormulaError, suggestion
from linkfit.families import LINKS, Link
from linkfit.likelihoods.base import Likelihood, Predictor, RatioKind, RowTerms, Wording
from linkfit.likelihoods.optional import Separable
from linkfit.linalg.rows import Block
from linkfit.matrices.design import Design
from linkfit.matrices.response import ResponseType


def _with_baseline(eta: Floats) -> Floats:
    """The linear predictors of all outcomes, the first of which is zero."""
    return np.concatenate([np.zeros((*eta.shape[:-2], 1, eta.shape[-1])), eta], axis=-2)


def _all_predictors(eta: Floats, excluded: Mask, rows: int, out: Floats) -> None:
    """Fill `out` with the predictor of each outcome: 0 for the first, and minus infinity where it is excluded."""
    for at in range(len(out)):
        for row in each(rows):
            out[at, row] = eta[at - 1, row] if at else 0.0
    for at in range(len(excluded)):
        for row in each(rows):
            out[at, row] = where(excluded[at, row], -np.inf, out[at, row])


def _parts(scratch: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Room for each outcome's probability and its predictor less the highest, for that highest, and for the divisor."""
    count = len(scratch) // 2 - 1
    return scratch[:count], scratch[count : 2 * count], scratch[2 * count], scratch[2 * count + 1]


def _softmax(eta: Floats, excluded: Mask, rows: int, scratch: Floats) -> None:
    """Fill the `_parts` of `scratch`."""
    shares, logs, highest, total = _parts(scratch)
    count = len(shares)
    _all_predictors(eta, excluded, rows, logs)
    for row in each(rows):
        total[row] = 0.0
        highest[row] = -np.inf
    for at in range(count):
        for row in each(rows):
            highest[row] = maximum(logs[at, row], highest[row])
    for at in range(count):
        for row in each(rows):
            logs[at, row] -= highest[row]
            shares[at, row] = exp(logs[at, row])
            total[row] += shares[at, row]
    for at in range(count):
        for row in each(rows):
            shares[at, row] /= total[row]


def _shares(eta: Floats, excluded: Mask | None) -> Floats:
    """The probabilities of all outcomes."""
    count = len(eta) + 1
    rows = eta.shape[1]
    out = np.empty((2 * count + 2, rows))
    _softmax(eta, np.empty((0, 0), dtype=bool) if excluded is None else excluded, rows, out)
    return out[:count]


def _row_terms(
    parameters: Floats, y: Floats, settled: Mask, eta: Floats, out: Floats, scratch: Floats, curved: bool
) -> None:
    count = len(eta) + 1
    rows = len(y)
    _softmax(eta, settled, rows, scratch)
    shares, logs, _, total = _parts(scratch)
    for row in each(rows):
        out[0, row] = 2 * log(total[row])
    for row in numbered(rows):
        out[0, row] -= 2 * logs[position(y[row]), row]
    for at in range(1, count):
        for row in each(rows):
            out[at, row] = (y[row] == at) - shares[at, row]
    if curved:
        _curvature(shares, rows, out[count:])


def _curvature(shares: Floats, rows: int, out: Floats) -> None:
    """An outcome's own curvature is a sum over the others, so that it keeps its digits when that outcome is sure."""
    count = len(shares) - 1
    for at in range(count):
        for row in each(rows):
            out[at, row] = shares[at + 1, row] * shares[0, row]
    at = count
    for one in range(count):
        for other in range(one + 1, count):
            for row in each(rows):
                product = shares[one + 1, row] * shares[other + 1, row]
                out[at, row] = -product
                out[one, row] += product
                out[other, row] += product
            at += 1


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
        levels = design.response.levels
        if design.encoder.offsets:
            raise FormulaError("A multinomial model has no offset, as it would be alike for every outcome. Remove it.")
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

    @cached_property
    def row_terms(self) -> RowTerms:
        count = len(self.predictors)
        pairs = *((at, at) for at in range(count)), *combinations(range(count), 2)
        return RowTerms(_row_terms, np.empty(0), pairs, 2 * len(self.levels) + 2)

    def curvature_roots(self, block: Block, eta: Floats) -> Floats:
        """The score that each outcome would give, times the root of its probability."""
        shares = _shares(eta, block.settled)
        return np.asarray(_scores(shares) * np.sqrt(block.weighted(shares))[:, None])

    def mean(self, eta: Floats, signs: Floats | None = None) -> Floats:
        """Under separation an outcome is out if another beats it without bound, and the rest share by their odds."""
        if signs is None:
            return _shares(eta, None)
        count = len(self.levels)
        one, other = np.triu_indices(count, 1)
        leads = np.zeros((count, count, eta.shape[1]))
        leads[one, other] = signs
        leads[other, one] = -signs
        out = np.asarray((leads < 0).any(axis=1))
        undecided = (np.isnan(leads) & ~out & ~out[:, None]).any(axis=(0, 1))
        return np.where(undecided & ~out, np.nan, _shares(eta, out))

    def closed_form(self, eta: Sequence[Any], inverse: Callable[[Link, Any], Any], outcome: int) -> Any:
        odds = [1.0, *(inverse(LINKS["log"], each) for each in eta)]
        return odds[outcome] / sum(odds[1:], 1.0)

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
        shares = _shares(eta, block.settled)
        full = _with_baseline(move)
        falling = full - (shares * full).sum(axis=0) < -0.2
        return np.asarray(~self._observed(block) & (falling | (shares < 1e-7)))

    def holding(self, block: Block, released: Mask) -> dict[tuple[int, int], Floats]:
        held = np.asarray(~released, dtype=np.float64)
        pairs = self.row_terms.pairs
        out = np.empty((len(pairs), len(block.y)))
        _curvature(held / np.sqrt(held.sum(axis=0)), len(block.y), out)
        return dict(zip(pairs, out, strict=True))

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
