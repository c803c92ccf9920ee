"""Summaries with rows for each group, which add up across blocks wherever a group's rows lie."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from linkfit import progress
from linkfit.arrays import Floats, Ints

Keyed = tuple[Ints, Floats]
"""Rows of values, and the group of each."""
# Merging sorts, so it waits until there is this much to merge.
_PENDING_CELLS = 2_000_000


@dataclass(frozen=True, slots=True)
class Grouped:
    """Keyed rows in parts, which `merge` shortens now and then."""

    merge: Callable[[Ints, Floats], Keyed]
    parts: tuple[Keyed, ...]

    def __add__(self, other: "Grouped") -> "Grouped":
        both = Grouped(self.merge, self.parts + other.parts)
        first, *later = (values.size for _, values in both.parts)
        return both if sum(later) < max(first, _PENDING_CELLS) else Grouped(self.merge, (both.merged(),))

    def merged(self) -> Keyed:
        """The result, in order of the keys."""
        keys, values = zip(*self.parts, strict=True)
        return self.merge(np.concatenate(keys), np.concatenate(values))


def totals(keys: Ints, values: Floats) -> Grouped:
    """The sum of each group's rows."""
    return Grouped(sum_by_key, (sum_by_key(keys, values),))


def roots(keys: Ints, values: Floats) -> Grouped:
    """For each group, no more rows than columns that have the same cross-products as its own."""
    return Grouped(partial(each_group, triangle), ((keys, values),))


def sum_by_key(keys: Ints, values: Floats) -> Keyed:
    """The distinct keys in order, and the sum of each one's rows."""
    distinct, adding = adding_by_key(keys)
    return distinct, np.asarray(adding @ values)


def adding_by_key(keys: Ints) -> tuple[Ints, sparse.csc_array]:
    """The distinct keys in order, and the matrix that adds up each one's rows."""
    which, distinct = pd.factorize(keys, sort=True)
    count = len(keys)
    return distinct, sparse.csc_array((np.ones(count), which, np.arange(count + 1)), shape=(len(distinct), count))


def rows_by_size(keys: Ints) -> Iterator[Ints]:
    """For each size of group, the positions of the rows of each group of that size."""
    order = np.argsort(keys, kind="stable")
    _, starts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
    return (order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes).tolist())


def each_group(function: Callable[[Floats], Floats], keys: Ints, values: Floats) -> Keyed:
    """New rows for each group, in order of the keys. The function takes and gives a stack of groups of one size."""
    owners = [keys[:0]]
    found = [function(values[None, :0])[0]]
    for rows in rows_by_size(keys):
        progress.tick()
        stack = function(values[rows])
        owners.append(keys[rows[:, 0]].repeat(stack.shape[1]))
        found.append(stack.reshape(len(owners[-1]), stack.shape[2]))
    keys = np.concatenate(owners)
    order = np.argsort(keys, kind="stable")
    return keys[order], np.concatenate(found)[order]


def triangle(values: Floats) -> Floats:
    """No more rows than columns that have the same cross-products. By QR, so that small ones keep their digits."""
    return np.asarray(np.linalg.qr(values, mode="r")) if values.shape[-2] > values.shape[-1] > 0 else values
