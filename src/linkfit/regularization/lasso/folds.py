"""Give each row its fold of the cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.errors import LinkfitError
from linkfit.linalg.rows import Block, Rows
from linkfit.matrices.design import Dataset

ROLE = "folds"
MOST_FOLDS = 1_000
WHOLE = -1
"""Stands for a fold where a fit leaves out none."""


@dataclass(frozen=True, slots=True)
class Folded:
    """Rows whose blocks have their folds, from 0 to one less than `count`, as the group `ROLE`."""

    rows: Rows
    count: int


def fold_of(block: Block) -> Ints:
    """The fold of each row."""
    assert block.groups
    return block.groups[ROLE]


def by_fold(block: Block) -> Iterator[tuple[int, Block]]:
    """Each fold that a block has rows of, with those rows."""
    folds = fold_of(block)
    for fold in np.flatnonzero(np.bincount(folds)).tolist():
        yield fold, block.take(np.flatnonzero(folds == fold))


def others(sums: Floats, fold: int) -> Floats:
    """The total of the sums of all folds but one. Subtraction would leave rounding where there should be zeros."""
    return np.tensordot(np.arange(len(sums)) != fold, sums, axes=1)


def unfolded(rows: Rows) -> Folded:
    """The rows as one fold."""
    return Folded(rows.map(lambda block: _in_folds(block, np.zeros(len(block.y), dtype=np.intp))), 1)


def given_folds(data: Dataset) -> Folded:
    """The folds that the request's grouping marks."""
    keys = np.unique(data.rows.join(lambda block: np.unique(fold_of(block))[: MOST_FOLDS + 1]))
    if not 2 <= len(keys) <= MOST_FOLDS:
        found = "one value" if len(keys) < 2 else f"over {MOST_FOLDS:,} values"
        raise LinkfitError(f"folds= has {found}. Give from 2 to {MOST_FOLDS:,} folds, as in folds=10.")
    return Folded(data.rows.map(lambda block: _in_folds(block, np.searchsorted(keys, fold_of(block)))), len(keys))


def random_folds(data: Dataset, count: int, seed: int, *, stratified: bool) -> Folded:
    """Deal the rows out at random. With fewer rows than folds, each row is a fold."""
    design = data.design
    count = min(count, design.nobs)
    if design.nobs > design.size:
        return Folded(data.rows.map(partial(_by_occurrence, count, seed)), count)
    if not data.sample.in_memory:
        return Folded(data.rows.map(partial(_by_chance, count, seed)), count)
    order = np.random.default_rng(seed).permutation(design.size)
    if stratified:
        order = order[np.argsort(data.rows.join(lambda block: block.y)[order], kind="stable")]
    table = data.sample.table
    folds = np.zeros(len(table.source_labels), dtype=np.intp)
    folds[table.positions[order]] = np.arange(design.size) % count

    def marked(block: Block) -> Block:
        assert block.places is not None
        return _in_folds(block, folds[block.places.positions])

    return Folded(data.rows.map(marked), count)


def _in_folds(block: Block, folds: Ints) -> Block:
    return replace(block, groups={ROLE: folds})


def _generator(seed: int, block: Block) -> np.random.Generator:
    """The same draws at every reading of a block. Partitions may share their labels, so the responses count too."""
    labels = pd.util.hash_pandas_object(block.labels[:64], index=False).to_numpy()
    return np.random.default_rng([seed, *labels.tolist(), *pd.util.hash_array(block.y[:64]).tolist()])


def _by_chance(count: int, seed: int, block: Block) -> Block:
    random = _generator(seed, block)
    return _in_folds(block, (random.permutation(len(block.y)) + random.integers(count)) % count)


def _by_occurrence(count: int, seed: int, block: Block) -> Block:
    """A row for each fold that has some of a row's occurrences, as if they had been separate rows."""
    times = _generator(seed, block).multinomial(block.counts().astype(np.int64), np.full(count, 1 / count))
    rows, folds = np.nonzero(times)
    split = block.take(rows)
    freq = times[rows, folds].astype(np.float64)
    return _in_folds(replace(split, weights=split.prior() * freq, freq=freq), folds)
