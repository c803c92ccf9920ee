"""The equations of a mixed model, with the lead eliminated group by group and the rest factored densely.

A factor's effects are ``root @ u``, where `u` has a penalty of its sum of squares. So a variance of 0 needs no care.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from linkfit.arrays import Floats
from linkfit.linalg import stacked
from linkfit.linalg.gram import lower_factor
from linkfit.linalg.matrix import mirrored
from linkfit.solvers.mixed.rows import GroupedRows, GroupSums


@dataclass(frozen=True)
class Elimination:
    """Some cross-products, each factor's root and number of groups, and how many columns of the rest are unknown.

    Any after those is the response.
    """

    sums: GroupSums
    roots: Sequence[Floats]
    counts: Sequence[int]
    size: int

    # The lead.

    @cached_property
    def _lead(self) -> tuple[Floats, Floats]:
        root = self.roots[0]
        curvature = stacked.after(root.T, stacked.before(self.sums.own, root))
        curvature[np.diag_indices(len(root))] += 1.0
        return stacked.inverted(curvature)

    @property
    def lead_inverse(self) -> Floats:
        """The inverse curvature of each of the lead's groups, in `u`."""
        return self._lead[0]

    @cached_property
    def gain(self) -> Floats:
        """What turns a group's score in `u` into its effects."""
        return stacked.after(self.roots[0], self.lead_inverse)

    @cached_property
    def spread(self) -> Floats:
        """The inverse curvature of each group in its effects."""
        return stacked.before(self.gain, self.roots[0].T)

    # The rest.

    @cached_property
    def places(self) -> list[slice]:
        """Where each other factor's effects are in the rest."""
        ends = np.cumsum([0, *(len(root) * count for root, count in zip(self.roots[1:], self.counts[1:], strict=True))])
        return list(map(slice, ends[:-1].tolist(), ends[1:].tolist()))

    @property
    def random(self) -> int:
        """The number of random effects in the rest."""
        return self.places[-1].stop if self.places else 0

    def _others(self) -> Iterator[tuple[slice, Floats]]:
        return zip(self.places, self.roots[1:], strict=True)

    def by_factor(self, vector: Floats) -> list[Floats]:
        """The other factors' parts of a vector over the rest, by column and group."""
        return [vector[place].reshape(len(root), -1) for place, root in self._others()]

    def rooted(self, rows: Floats, *, transposed: bool = False) -> Floats:
        """The roots times a vector or matrix over the rest. Fixed columns stay as they are."""
        out = rows.copy()
        for place, root in self._others():
            own = out[place].reshape(len(root), -1)
            if len(root) == 1:
                own *= root[0, 0]
            else:
                own[:] = (root.T if transposed else root) @ own
        return out

    @cached_property
    def reduced(self) -> Floats:
        """The rest's cross-products, less what the lead's effects explain."""
        sums = self.sums
        split = self.sums.split
        out = sums.rest.copy()
        pushed = stacked.times(self.spread, sums.dense)
        out[split:, split:] -= sum(one @ other.T for one, other in zip(pushed, sums.dense, strict=True))
        if sums.coded:
            from linkfit.linalg.sparse_forms import subtract_outer

            for left, own, spreads in zip(sums.coded, pushed, self.spread, strict=True):
                out[split:, :split] -= own @ left
                for right, weights in zip(sums.coded, spreads, strict=True):
                    subtract_outer(out, left, right, weights)
            out[:split, split:] = out[split:, :split].T
        return out

    @cached_property
    def half_rooted(self) -> Floats:
        """`reduced` times the roots."""
        return self.rooted(self.reduced, transposed=True).T

    @cached_property
    def curvature(self) -> Floats:
        """That of the rest in `u` and the fixed coefficients."""
        out = self.rooted(self.half_rooted, transposed=True)
        out[np.diag_indices(self.random)] += 1.0
        return out

    @cached_property
    def lower(self) -> Floats:
        """Its Cholesky factor."""
        return lower_factor(self.curvature[: self.size, : self.size])

    def solved(self, right: Floats) -> Floats:
        """The inverse curvature of the rest's unknowns times a vector."""
        return np.asarray(lapack.dpotrs(self.lower, right, lower=True)[0]) if self.size else right

    def inverse(self, size: int) -> Floats:
        """The inverse curvature of the first columns of the rest."""
        return mirrored(lapack.dpotri(self.lower[:size, :size], lower=True)[0].T) if size else np.empty((0, 0))

    # Both.

    def log_determinant(self, size: int) -> float:
        """That of the curvature of the lead and the first columns of the rest."""
        return float(self._lead[1].sum() + 2 * np.log(self.lower.diagonal()[:size]).sum())

    def solve(self, lead: Floats, rest: Floats) -> tuple[Floats, Floats]:
        """The inverse curvature times a vector, in its two parts. There must be no response among the sums."""
        rest = self.solved(rest - self.rooted(self.sums.back(stacked.applied(self.gain, lead)), transposed=True))
        return stacked.applied(self.lead_inverse, lead - self.roots[0].T @ self.sums.times(self.rooted(rest))), rest

    def uncertainty(self, size: int) -> "Uncertainty":
        """The inverse curvature, with the first columns of the rest unknown and any others held."""
        return Uncertainty(self, self.inverse(size))


@dataclass(frozen=True)
class Uncertainty:
    """The parts of an elimination's inverse that gradients and errors need. `inverse` is that of the rest, in `u`."""

    of: Elimination
    inverse: Floats

    @cached_property
    def _of_rest(self) -> Floats:
        """The same in the effects, with zeros for what is held."""
        padded = np.zeros_like(self.of.reduced)
        padded[: len(self.inverse), : len(self.inverse)] = self.inverse
        return self.of.rooted(self.of.rooted(padded).T)

    @cached_property
    def _passed(self) -> Floats:
        """For each of the lead's groups, the variance that the rest passes on to its score."""
        sums = self.of.sums
        split = self.of.sums.split
        if not len(self.inverse):
            return np.zeros_like(sums.own)
        pulled = self._of_rest[split:, split:] @ sums.dense
        for own, coded in zip(pulled, sums.coded, strict=False):
            own += 2 * (coded @ self._of_rest[:split, split:]).T
        out = stacked.times(pulled, sums.dense.swapaxes(0, 1))
        if sums.coded:
            from linkfit.linalg.sparse_forms import bilinear

            out += [[bilinear(left, self._of_rest, right) for right in sums.coded] for left in sums.coded]
        return np.asarray(out + out.swapaxes(0, 1)) / 2

    def slopes(self, shares: Floats | float = 1.0) -> list[Floats]:
        """The derivative of the log-determinant in each root. Each of the lead's groups may count for some share."""
        of = self.of
        own = of.sums.own
        if len(self.inverse):
            own = own - self._passed + stacked.times(own, stacked.times(of.spread, self._passed))
        slopes = [2 * stacked.summed_product(own, of.gain * shares)]
        for place, root in zip(of.places, of.roots[1:], strict=True):
            left, right = (each[place, : len(self.inverse)] for each in (of.half_rooted, self.inverse))
            slopes.append(2 * left.reshape(len(root), -1) @ right.reshape(len(root), -1).T)
        return slopes

    @cached_property
    def _of_lead(self) -> Floats:
        spread = self.of.spread
        return spread + stacked.times(spread, stacked.times(self._passed, spread)) if len(self.inverse) else spread

    def variances(self, transforms: Sequence[Floats]) -> list[Floats]:
        """For each factor, those of some combinations of its effects, by combination and group."""
        blocks = [self._of_lead]
        for place, root in zip(self.of.places, self.of.roots[1:], strict=True):
            own = self._of_rest[place, place]
            blocks.append(own.reshape(2 * (len(root), len(own) // len(root))).diagonal(axis1=1, axis2=3))
        return [
            (stacked.after(one, each) * one[..., None]).sum(axis=1)
            for one, each in zip(transforms, blocks, strict=True)
        ]

    def of_rows(self, rows: GroupedRows) -> Floats:
        """The variance of the sum of each row's effects. The rest must hold no fixed column."""
        lead = rows.factors[0]
        out = np.einsum("an,abn,bn->n", lead.z, self._of_lead.take(lead.codes, axis=-1), lead.z)
        if (rest := rows.sparse_rest) is not None:
            from linkfit.linalg.sparse_forms import bilinear

            out += bilinear(rest, self._of_rest, rest)
            pushed = stacked.applied(self.of.spread.take(lead.codes, axis=-1), lead.z)
            for own, coded in zip(pushed, self.of.sums.coded, strict=True):
                out -= 2 * own * bilinear(coded, self._of_rest, rest, lead.codes)
        return np.asarray(out)
