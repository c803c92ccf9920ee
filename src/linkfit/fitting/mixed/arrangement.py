"""Turn a model's blocks of rows into the rows that the search for variances reads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from linkfit.arrays import Floats, Ints
from linkfit.errors import DataError
from linkfit.fitting.estimate import Estimate
from linkfit.formula.random import RandomFactor
from linkfit.linalg.rows import Block
from linkfit.matrices.random import groups_in
from linkfit.solvers.mixed.criterion import Triangles
from linkfit.solvers.mixed.rows import FactorRows, GroupedRows

# So few columns of factors cost less in full than as a sparse matrix.
_FEW_CODED = 16


@dataclass(frozen=True)
class MixedArrangement:
    """How blocks become the solver's rows: the factors' order with the lead first, and the fixed columns used.

    Each factor's columns are multiplied by its whitening, so that their units and origins do not matter.
    """

    factors: Sequence[RandomFactor]
    order: Sequence[int]
    whitenings: Sequence[Floats]
    free: Ints

    @classmethod
    def of(cls, plain: Estimate) -> Self:
        """That for the fit without random effects."""
        factors = plain.design.encoder.random
        order = sorted(range(len(factors)), key=lambda at: -len(factors[at].levels) * len(factors[at].columns))
        triangles = plain.rows.sum(partial(_triangles, factors))
        weighted = [np.concatenate(each) / math.sqrt(plain.design.nobs) for each in triangles]
        whitenings = [_whitening(factors[at], weighted[at]) for at in order]
        return cls(factors, order, whitenings, np.sort(plain.optimum.objective.free))

    @property
    def layout(self) -> Triangles:
        """That of the parameters."""
        return Triangles([self.factors[at].mask for at in self.order])

    @property
    def counts(self) -> list[int]:
        """The number of each factor's groups."""
        return [len(self.factors[at].levels) for at in self.order]

    @property
    def may_be_absorbed(self) -> bool:
        """Whether there are enough fixed columns to give each group of some factor its own."""
        return min(self.counts) <= len(self.free)

    def rows(self, blocks: Sequence[Block], whole: Block, response: Floats | None = None) -> GroupedRows:
        """The rows of some blocks, which are `whole` when joined. A `response` is a last fixed column."""
        factors = []
        for at, whitening in zip(self.order, self.whitenings, strict=True):
            codes, z = groups_in([block.groups or {} for block in blocks], at, self.factors[at])
            factors.append(FactorRows(codes, whitening @ z, len(self.factors[at].levels)))
        x = whole.x
        coded, dense = np.split(self.free, [np.searchsorted(self.free, x.coded)])
        columns = [*(x.dense[at] for at in dense - x.coded), *([] if response is None else [response])]
        sparse = replace(x, dense=x.dense[:0]).to_sparse(coded) if len(coded) else None
        if sparse is not None and len(coded) <= _FEW_CODED:
            columns = [*sparse.T.toarray(), *columns]
            sparse = None
        return GroupedRows(factors, np.array(columns).reshape(len(columns), len(x)), sparse)


def _triangles(factors: Sequence[RandomFactor], block: Block) -> tuple[list[Floats], ...]:
    columns = (groups_in([block.groups or {}], at, factor)[1] for at, factor in enumerate(factors))
    return tuple([_triangle((z if block.freq is None else z * np.sqrt(block.freq)).T)] for z in columns)


def _triangle(columns: Floats) -> Floats:
    """R of their QR decomposition, which unlike their cross-products keeps the digits of a column such as a year."""
    return np.asarray(np.linalg.qr(columns, "r"))


def _whitening(factor: RandomFactor, columns: Floats) -> Floats:
    """Makes columns uncorrelated where their effects may be correlated, and gives all a mean square of 1."""
    whole = _triangle(np.pad(columns, ((0, columns.shape[1]), (0, 0))))
    if (dependent := np.abs(whole.diagonal()) <= 1e-10 * np.linalg.norm(whole, axis=0)).any():
        raise DataError(
            f"Among the columns that vary by {factor.name}, {factor.columns[dependent.argmax()]} is a combination of "
            "the earlier ones. Remove it."
        )
    out = np.zeros_like(whole)
    for block in np.unique(factor.mask, axis=0):
        own = _triangle(whole[:, block])
        out[np.ix_(block, block)] = solve_triangular(own * np.sign(own.diagonal())[:, None], np.eye(len(own))).T
    return out
