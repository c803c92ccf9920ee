"""Sweeps that serve several fits at once, each of which leaves out its own fold."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.likelihoods.base import Likelihood
from linkfit.linalg.basis import Basis
from linkfit.linalg.parameters import ParameterIndex
from linkfit.linalg.rows import Block
from linkfit.linalg.subset import Subset
from linkfit.matrices.design import Design
from linkfit.regularization.lasso.descent import Answer, Ask
from linkfit.regularization.lasso.folds import Folded, by_fold, fold_of

# So many rows' terms stay in a core's own cache.
_RUN = 8_192
_MOST_PREDICTORS = 1_000_000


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

    def subset(self, positions: Ints) -> Subset:
        """The columns at some stored positions."""
        return Subset.of(self.design.basis, self.design.layout.coded, positions)

    def answers(self, asks: Mapping[int, Ask]) -> list[Answer]:
        """One sweep for the fits that leave out some folds."""
        coef = np.array([ask.coef for ask in asks.values()]).reshape(len(asks), -1, self.design.basis.stored)
        used = np.flatnonzero(coef.any(axis=(0, 1)))
        # A copy of the columns in use pays only if they are few.
        used = used if 3 * len(used) < coef.shape[-1] else np.arange(coef.shape[-1])
        curved = {at: self.subset(ask.positions) for at, ask in enumerate(asks.values()) if ask.positions is not None}
        sweep = partial(_sweep, self.likelihood, np.array(list(asks)), self.subset(used), coef[..., used], curved)
        deviances, scores, *grams = self.folded.rows.sum(sweep)
        found = dict(zip(curved, grams, strict=True))
        return [Answer(float(deviances[at]), scores[at], found.get(at)) for at in range(len(asks))]

    def held_out(self, fits: Mapping[int, Slopes]) -> Floats:
        """By fold and penalty, the deviance of a fold's rows under the fit that left them out."""
        columns = {fold: (self.subset(fit.positions), fit.working.coef) for fold, fit in fits.items()}
        return self.folded.rows.sum(partial(_held_out, self.likelihood, columns, self.folded.count))

    def with_predictions(self, fits: Mapping[int, Slopes]) -> Folded:
        """The rows with each offset replaced by the predictor of the fit at one penalty that left that row out."""
        columns = {fold: (self.subset(fit.positions), fit.coef[0, 0]) for fold, fit in fits.items()}

        def predicted(block: Block) -> Block:
            offset = np.zeros(len(block.y)) + block.known()
            for fold, part in by_fold(block):
                offset[fold_of(block) == fold] += columns[fold][0].times(part.x, columns[fold][1])
            return replace(block, offset=offset)

        return replace(self.folded, rows=self.folded.rows.map(predicted))


def _row_terms(likelihood: Likelihood, block: Block, eta: Floats, *, curved: bool) -> Floats:
    """By term, fit and row, at unit weight, given the predictors by fit, predictor and row without the offset."""
    function, parameters, pairs, spare, _, _ = likelihood.row_terms
    fits, count, rows = eta.shape
    if block.offset is not None:
        eta += block.offset
    flat, y = eta.swapaxes(0, 1).reshape(count, -1), np.tile(block.y, fits)
    out = np.empty((1 + count + (len(pairs) if curved else 1), len(y)))
    with np.errstate(all="ignore"):
        for start in range(0, len(y), _RUN):
            run = slice(start, start + _RUN)
            scratch = np.empty((spare, len(y[run])))
            function(parameters, y[run], block.settled_rows, flat[:, run], out[:, run], scratch, curved)
    return out.reshape(-1, fits, rows)


def _sweep(
    likelihood: Likelihood, folds: Ints, used: Subset, coef: Floats, curved: Mapping[int, Subset], block: Block
) -> tuple[Floats, ...]:
    fits, count, _ = coef.shape
    terms = _row_terms(likelihood, block, used.times(block.x, coef), curved=bool(curved))
    terms = terms if curved else terms[: 1 + count]
    # A row that is left out may have no valid mean, so a weight of zero would not do.
    np.copyto(terms, 0.0, where=fold_of(block) == folds[:, None])
    with np.errstate(all="ignore"):
        terms = block.weighted(terms)
        scores = block.x.back(terms[1 : 1 + count].swapaxes(0, 1).reshape(fits * count, -1)).reshape(fits, -1)
        grams = [_information(likelihood, block, subset, terms[1 + count :, at]) for at, subset in curved.items()]
        return terms[0].sum(axis=1), scores, *grams


def _information(likelihood: Likelihood, block: Block, subset: Subset, curvature: Floats) -> Floats:
    index = ParameterIndex(Basis(subset.inner, subset.width), len(likelihood.predictors))
    gram = index.gram(subset(block.x), dict(zip(likelihood.row_terms.pairs, curvature, strict=True))).to_array()
    return gram if len(subset.inner) == subset.width else gram[np.ix_(index.positions, index.positions)]


def _held_out(likelihood: Likelihood, fits: Mapping[int, tuple[Subset, Floats]], count: int, block: Block) -> Floats:
    out = np.zeros((count, max(len(coef) for _, coef in fits.values())))
    for fold, part in by_fold(block):
        subset, coef = fits[fold]
        step = max(_MOST_PREDICTORS // (len(part.y) * coef.shape[1]), 1)
        for start in range(0, len(coef), step):
            eta = subset.times(part.x, coef[start : start + step])
            out[fold, start : start + step] = part.weighted(_row_terms(likelihood, part, eta, curved=False)[0]).sum(
                axis=1
            )
    return out
