"""Rows with their groups, and the cross-products to which they reduce.

The *lead* is the factor with the most effects. The *rest* are the other factors' effects and then any fixed columns.
The rest has sparse columns first, and dense ones last.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from linkfit.arrays import Floats, Ints
from linkfit.parallel.threads import map_all

# Longer columns are summed one at a time, as turning them into rows would cost more than the sums.
_LONG = 30_000


@dataclass(frozen=True)
class FactorRows:
    """Each row's group among so many, and a row of `z` for each column whose coefficient varies by group."""

    codes: Ints
    z: Floats
    count: int

    @cached_property
    def _transposed(self) -> list[Any]:
        starts = np.arange(len(self.codes) + 1, dtype=np.int32)
        codes = self.codes.astype(np.int32, copy=False)
        return [sparse.csc_array((each, codes, starts), shape=(self.count, len(codes))) for each in self.z]

    @cached_property
    def _columns(self) -> list[Any]:
        return [each.T for each in self._transposed]

    def back(self, values: Floats) -> Floats:
        """Z' values, by column and group. The values may have a last axis."""
        return np.array([each @ values for each in self._transposed])

    @cached_property
    def _members(self) -> "FactorRows":
        return FactorRows(self.codes, np.ones((1, len(self.codes))), self.count)

    def totals(self, values: Floats) -> Floats:
        """Each group's sum in each row of some values."""
        return np.asarray(self._members.back(values.T)[0].T)

    def times(self, effects: Floats) -> Floats:
        """Z effects."""
        first, *others = (each @ own for each, own in zip(self._columns, effects, strict=True))
        return np.asarray(sum(others, first))

    def crossed(self, other: Any) -> tuple[Any, ...]:
        """Z' times a sparse matrix, for each column."""
        return tuple(each.tocsr() @ other for each in self._transposed)

    def to_sparse(self) -> Any:
        """Z, with all groups of one column before those of the next."""
        return sparse.hstack(self._columns, format="csr")


class GroupSums(NamedTuple):
    """Weighted cross-products. Those of the lead's columns have its groups along their last axis, or as sparse rows.

    Attributes
    ----------
    own, dense, coded
        Of the lead's columns with themselves, with the dense rest, and with the sparse rest.
    rest
        Of the rest with itself.
    """

    own: Floats
    dense: Floats
    coded: tuple[Any, ...]
    rest: Floats

    @property
    def split(self) -> int:
        """The number of sparse columns in the rest."""
        return len(self.rest) - int(self.dense.shape[1])

    def plus_diagonal(self, added: Floats) -> "GroupSums":
        """With more on the last columns' own squares."""
        if not added.any():
            return self
        rest = self.rest.copy()
        last = np.arange(len(rest) - len(added), len(rest))
        rest[last, last] += added
        return self._replace(rest=rest)

    def times(self, vector: Floats) -> Floats:
        """The lead's cross-products with a combination of the rest."""
        out: Floats = vector[self.split :] @ self.dense
        for row, coded in zip(out, self.coded, strict=False):
            row += coded @ vector[: self.split]
        return out

    def back(self, effects: Floats) -> Floats:
        """The rest's cross-products with a combination of the lead."""
        coded = sum((own @ each for each, own in zip(self.coded, effects, strict=False)), np.zeros(self.split))
        return np.concatenate([coded, sum(each @ own for each, own in zip(self.dense, effects, strict=True))])


@dataclass(frozen=True)
class GroupedRows:
    """The factors, the lead first, and the fixed columns: sparse ones as rows of `coded`, and a row for each other."""

    factors: Sequence[FactorRows]
    dense: Floats
    coded: Any | None

    @property
    def counts(self) -> list[int]:
        """The number of each factor's groups."""
        return [each.count for each in self.factors]

    @cached_property
    def sparse_rest(self) -> Any | None:
        """The other factors and any coded fixed columns."""
        parts = [*(each.to_sparse() for each in self.factors[1:]), *([] if self.coded is None else [self.coded])]
        return sparse.hstack(parts, format="csr") if parts else None

    def fixed(self, coef: Floats) -> Floats:
        """X coef."""
        split = len(coef) - len(self.dense)
        out: Floats = coef[split:] @ self.dense
        return out if self.coded is None else out + self.coded @ coef[:split]

    def fixed_back(self, values: Floats) -> Floats:
        """X' values."""
        return np.concatenate([[] if self.coded is None else values @ self.coded, self.dense @ values])

    def sums(self, weights: Floats | None) -> GroupSums:
        """The cross-products."""
        lead = self.factors[0]

        def weighted(columns: Floats) -> Floats:
            return columns if weights is None else columns * weights

        def with_lead(columns: Floats) -> Floats:
            if len(columns) and columns.shape[1] > _LONG:
                return np.stack(map_all(lead.back, list(columns)), axis=1)
            return np.ascontiguousarray(lead.back(columns.T).swapaxes(1, 2))

        dense = weighted(self.dense)
        own = with_lead(weighted(lead.z))
        across = with_lead(dense)
        corner = dense @ self.dense.T
        if (rest := self.sparse_rest) is None:
            return GroupSums(own, across, (), corner)
        scaled = rest if weights is None else sparse.diags_array(weights) @ rest
        side = dense @ rest
        whole = np.block([[(rest.T @ scaled).toarray(), side.T], [side, corner]])
        return GroupSums(own, across, lead.crossed(scaled), whole)
