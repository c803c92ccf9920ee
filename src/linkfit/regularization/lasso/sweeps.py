"""Sweeps that serve several fits at once, each of which leaves out its own fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.compiler import cost
from linkfit.compiler.jit import compiled
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.evaluator import RowEvaluator
from linkfit.linalg.basis import Basis
from linkfit.linalg.matrix import read_only
from linkfit.linalg.parameters import ParameterIndex
from linkfit.linalg.rows import Block
from linkfit.linalg.subset import Subset
from linkfit.matrices.design import Design
from linkfit.regularization.lasso.descent import Answer, Ask
from linkfit.regularization.lasso.folds import Folded, by_fold, fold_of

_FEW_COLUMNS = 30
_MOST_PREDICTORS = 200_000
# Rough nanoseconds that compiled terms save on one row, in all the sweeps of one fit.
_SAVED = 4_000


class Slopes(NamedTuple):
    """By penalty, set or predictor, and column: the coefficients at some stored positions. All others are zero."""

    positions: Ints
    coef: Floats

    @property
    def working(self) -> "Slopes":
        """Those of the linear predictors, which compare each outcome with the first if there are several."""
        return self if self.coef.shape[1] == 1 else self._replace(coef=self.coef[:, 1:] - self.coef[:, :1])

    def stored(self, width: int) -> Floats:
        """With every stored column."""
        full = np.zeros((*self.coef.shape[:-1], width))
        full[..., self.positions] = self.coef
        return full

    def at(self, rows: slice) -> "Slopes":
        """Those at some of the penalties."""
        return self._replace(coef=self.coef[rows])


@dataclass(frozen=True)
class Sweeper:
    """A likelihood on rows in folds."""

    folded: Folded
    design: Design
    likelihood: Likelihood

    @cached_property
    def _terms(self) -> RowEvaluator:
        folded, likelihood = self.folded, self.likelihood
        saved = _SAVED * folded.rows.size * (folded.count + 1) * len(likelihood.predictors)
        return RowEvaluator(likelihood, not likelihood.quadratic and cost.pays(saved))

    @cached_property
    def is_wide(self) -> bool:
        """Whether there are more columns than rows."""
        return self.design.basis.stored > self.design.size

    def subset(self, positions: Ints) -> Subset:
        """The columns at some stored positions, in rising order."""
        if len(positions) == self.design.basis.stored:
            return self._every
        return Subset.of(self.design.basis, self.design.layout.coded, positions)

    @cached_property
    def _every(self) -> Subset:
        return Subset.of(self.design.basis, self.design.layout.coded, np.arange(self.design.basis.stored))

    def answers(self, folds: Sequence[int], asks: Sequence[Ask]) -> list[Answer]:
        """One sweep for some asks, each of which leaves out a fold."""
        coef = np.array([ask.coef for ask in asks]).reshape(len(asks), -1, self.design.basis.stored)
        used = None
        # A copy of the columns in use pays only if they are few among many.
        if coef.shape[-1] > _FEW_COLUMNS and 3 * len(nonzero := np.flatnonzero(coef.any(axis=(0, 1)))) < coef.shape[-1]:
            used = self.subset(nonzero)
            coef = coef[..., nonzero]
        curved = {at: self.subset(ask.positions) for at, ask in enumerate(asks) if ask.positions is not None}
        scored = any(ask.scored for ask in asks)
        sweep = partial(_sweep, self._terms, np.array(folds), used, coef, curved, scored)
        deviances, scores, *grams = self.folded.rows.sum(sweep)
        found = dict(zip(curved, grams, strict=True))
        return list(map(Answer, deviances.tolist(), scores, map(found.get, range(len(asks)))))

    def held_out(self, fits: Mapping[int, Slopes]) -> Floats:
        """By fold and penalty, the deviance of a fold's rows under the fit that left them out."""
        columns = {fold: (self.subset(fit.positions), fit.working.coef) for fold, fit in fits.items()}
        return self.folded.rows.sum(partial(_held_out, self._terms, columns, self.folded.count))

    def with_predictions(self, fits: Mapping[int, Slopes]) -> Folded:
        """The rows with each offset replaced by the predictor of the fit at one penalty that left that row out."""
        columns = {fold: (self.subset(fit.positions), fit.coef[0, 0]) for fold, fit in fits.items()}

        def predicted(block: Block) -> Block:
            offset = np.zeros(len(block.y)) + block.known()
            for fold, part in by_fold(block):
                offset[fold_of(block) == fold] += columns[fold][0].times(part.x, columns[fold][1])
            return replace(block, offset=offset)

        return replace(self.folded, rows=self.folded.rows.map(predicted))


def _sweep(
    row_terms: RowEvaluator,
    folds: Ints,
    used: Subset | None,
    coef: Floats,
    curved: Mapping[int, Subset],
    scored: bool,
    block: Block,
) -> tuple[Floats, ...]:
    fits, count, _ = coef.shape
    eta = used.times(block.x, coef) if used else block.x.times(coef.reshape(fits * count, -1)).reshape(fits, count, -1)
    terms = row_terms(block, eta, curved=bool(curved))
    terms = terms if curved else terms[:, : 1 + count]
    _weigh(terms, folds, read_only(fold_of(block)), read_only(np.empty(0) if block.weights is None else block.weights))
    with np.errstate(all="ignore"):
        slopes = terms[:, 1 : 1 + count].reshape(fits * count, -1)
        scores = block.x.back(slopes).reshape(fits, -1) if scored else np.empty((fits, 0))
        likelihood = row_terms.likelihood
        grams = [_information(likelihood, block, subset, terms[at, 1 + count :]) for at, subset in curved.items()]
        return terms[:, 0].sum(axis=1), scores, *grams


@compiled
def _weigh(terms: Floats, left_out: Ints, folds: Ints, weights: Floats) -> None:
    """Apply any weights in place. A row that a fit leaves out may have no valid mean, so its terms are overwritten."""
    for fit, fold in enumerate(left_out):
        for term in terms[fit]:
            for row in range(len(term)):
                term[row] = 0.0 if folds[row] == fold else term[row]
            for row in range(len(weights)):
                term[row] *= weights[row]


def _information(likelihood: Likelihood, block: Block, subset: Subset, curvature: Floats) -> Floats:
    index = ParameterIndex(Basis(subset.inner, subset.width), len(likelihood.predictors))
    gram = index.gram(subset(block.x), dict(zip(likelihood.row_terms.pairs, curvature, strict=True))).to_array()
    return gram if len(subset.inner) == subset.width else gram[np.ix_(index.positions, index.positions)]


def _held_out(row_terms: RowEvaluator, fits: Mapping[int, tuple[Subset, Floats]], count: int, block: Block) -> Floats:
    out = np.zeros((count, max(len(coef) for _, coef in fits.values())))
    for fold, part in by_fold(block):
        subset, coef = fits[fold]
        step = max(_MOST_PREDICTORS // (len(part.y) * coef.shape[1]), 1)
        for start in range(0, len(coef), step):
            eta = subset.times(part.x, coef[start : start + step])
            out[fold, start : start + step] = part.weighted(row_terms(part, eta, curved=False)[:, 0]).sum(axis=1)
    return out
