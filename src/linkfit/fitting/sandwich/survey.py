"""The meat of a sample survey whose units were drawn with replacement within strata, by linearization.

A unit is a cluster, or else a row. Units that the fit left out still belong to the design, with a score of zero.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Ints
from linkfit.data.table import Table
from linkfit.errors import DataError
from linkfit.fitting.sandwich.clusters import Clustering, cluster_meat, joint_keys
from linkfit.fitting.sandwich.grouped import Grouped, sum_by_key, totals
from linkfit.fitting.sandwich.independent import one_root, row_meat
from linkfit.fitting.sandwich.whitening import Meat, Whitening, dense_meat
from linkfit.linalg.rows import Block, Rows
from linkfit.matrices.design import Dataset
from linkfit.matrices.sample import Sample, select_sample


class Survey(NamedTuple):
    """A survey's meat, and the numbers of units and of strata in the rows used."""

    meat: Meat
    units: int
    strata: int


def survey_meat(data: Dataset, rows: Rows, whitening: Whitening) -> Survey:
    """The meat of the design that a request's groupings describe."""
    roles = [role for role, _ in data.request.groupings]
    clustering = Clustering.of(rows, whitening, roles) if "cluster" in roles else None
    meat = cluster_meat(clustering, reduce_bias=False).meat if clustering else row_meat(rows, whitening, 0)
    used = _units(data.sample, roles)
    keys, sizes = used.by_stratum()
    drawn = _drawn(data, roles, keys, sizes)
    if (lonely := int((drawn < 2).sum())) and "strata" in roles:
        raise DataError(
            f"{lonely:,} of the {len(drawn):,} strata hold only one {'cluster' if clustering else 'row'}, so the "
            "variation within them cannot be measured. Merge each with a similar stratum."
        )
    factors = drawn / np.maximum(drawn - 1, 1)
    if "strata" not in roles:
        return Survey(meat.scaled(factors[0]), int(sizes.sum()), 1)
    if clustering:
        strata = np.searchsorted(keys, used.strata)
        means = sum_by_key(strata, meat.dense)[1] / drawn[:, None]
        spread = one_root((meat.dense - means[strata]) * np.sqrt(factors[strata, None]))
    else:
        means = whitening.sum(rows, partial(_stratum_totals, whitening, keys)).merged()[1] / drawn[:, None]
        spread = whitening.sum(rows, partial(_centred_rows, whitening, keys, means, factors))
    left_out = one_root(means * np.sqrt((drawn - sizes) * factors)[:, None])
    root = (spread + left_out).merged()[1]
    return Survey(dense_meat(whitening, root, meat.unmeasured), int(sizes.sum()), len(sizes))


class _Units(NamedTuple):
    """The stratum of each cluster, in order of the clusters' keys, or else strata with their numbers of rows."""

    strata: np.ndarray
    counts: Floats

    def by_stratum(self) -> tuple[Ints, Floats]:
        return sum_by_key(self.strata, self.counts)


def _units(sample: Sample, roles: list[str]) -> _Units:
    def of_table(table: Table) -> tuple[np.ndarray, np.ndarray]:
        groups = {"strata": np.zeros(len(table), dtype=np.uint64), **table.attached}
        if "cluster" in roles:
            return _distinct(groups["strata"], joint_keys(groups, roles))
        return sum_by_key(groups["strata"], np.ones(len(table)) if table.freq is None else table.freq)

    strata, values = map(np.concatenate, zip(*sample.parts.each(of_table), strict=True))
    if "cluster" not in roles:
        return _Units(strata, values)
    strata, _ = _distinct(strata, values)
    return _Units(strata, np.ones(len(strata)))


def _distinct(strata: np.ndarray, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stratum of each distinct cluster, and those clusters in order."""
    which, distinct = pd.factorize(clusters, sort=True)
    found = np.empty(len(distinct), strata.dtype)
    found[which] = strata
    return found, distinct


def _drawn(data: Dataset, roles: list[str], keys: Ints, used: Floats) -> Floats:
    """The number of units in some strata of the whole sample, before any subset or missing value."""
    request = data.request
    if request.subset is None and not data.sample.dropped:
        return used
    nodes = [node for role in ("weights", *roles) if (node := request.node(role))]
    whole = select_sample(replace(request, subset=None, complete=()), [], nodes)
    strata, counts = _units(whole, roles).by_stratum()
    at = pd.Index(strata).get_indexer(pd.Index(keys))
    return np.where(at < 0, used, counts[at])


def _strata(keys: np.ndarray, block: Block) -> Ints:
    assert block.groups is not None
    return np.searchsorted(keys, block.groups["strata"])


def _stratum_totals(whitening: Whitening, keys: np.ndarray, block: Block) -> Grouped:
    return totals(_strata(keys, block), whitening.dense(block.x, whitening.row_scores(block)))


def _centred_rows(whitening: Whitening, keys: np.ndarray, means: Floats, factors: Floats, block: Block) -> Grouped:
    strata = _strata(keys, block)
    counts = block.counts()
    scores = whitening.dense(block.x, whitening.row_scores(block) / counts)
    return one_root((scores - means[strata]) * np.sqrt(counts * factors[strata])[:, None])
