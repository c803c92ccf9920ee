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
    sizes = used["count"].groupby(used["strata"]).sum()
    drawn = _drawn(data, roles).reindex(sizes.index).fillna(sizes).to_numpy()
    if (lonely := int((drawn < 2).sum())) and "strata" in roles:
        raise DataError(
            f"{lonely:,} of the {len(drawn):,} strata hold only one {'cluster' if clustering else 'row'}, so the "
            "variation within them cannot be measured. Merge each with a similar stratum."
        )
    factors = drawn / np.maximum(drawn - 1, 1)
    if "strata" not in roles:
        return Survey(meat.scaled(factors[0]), int(sizes.sum()), 1)
    keys = sizes.index.to_numpy()
    if clustering:
        strata = np.searchsorted(keys, used.sort_values("unit")["strata"].to_numpy())
        means = sum_by_key(strata, meat.dense)[1] / drawn[:, None]
        spread = one_root((meat.dense - means[strata]) * np.sqrt(factors[strata, None]))
    else:
        means = whitening.sum(rows, partial(_stratum_totals, whitening, keys)).merged()[1] / drawn[:, None]
        spread = whitening.sum(rows, partial(_centred_rows, whitening, keys, means, factors))
    left_out = one_root(means * np.sqrt((drawn - sizes.to_numpy()) * factors)[:, None])
    root = (spread + left_out).merged()[1]
    return Survey(dense_meat(whitening, root, meat.unmeasured), int(sizes.sum()), len(sizes))


def _units(sample: Sample, roles: list[str]) -> pd.DataFrame:
    """The `count` of units in each stratum: a row for each cluster with its key as `unit`, or else for the stratum."""

    def of_table(table: Table) -> pd.DataFrame:
        groups = {"strata": np.zeros(len(table), dtype=np.uint64), **table.attached}
        if "cluster" in roles:
            return pd.DataFrame({"strata": groups["strata"], "unit": joint_keys(groups, roles)}).drop_duplicates()
        strata, counts = sum_by_key(groups["strata"], np.ones(len(table)) if table.freq is None else table.freq)
        return pd.DataFrame({"strata": strata, "count": counts})

    found = pd.concat(sample.parts.each(of_table), ignore_index=True)
    return found.drop_duplicates().assign(count=1.0) if "cluster" in roles else found


def _drawn(data: Dataset, roles: list[str]) -> "pd.Series[float]":
    """The number of units in each stratum of the whole sample, before any subset or missing value."""
    request, sample = data.request, data.sample
    if request.subset is not None or sample.dropped:
        nodes = [node for role in ("weights", *roles) if (node := request.node(role))]
        sample = select_sample(replace(request, subset=None, complete=()), [], nodes)
    units = _units(sample, roles)
    return units["count"].groupby(units["strata"]).sum()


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
