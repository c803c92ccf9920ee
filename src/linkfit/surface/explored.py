"""The region that the runs explored: a box, a sphere, or the simplex of a mixture."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Mask
from linkfit.data.columns import Numbers
from linkfit.data.stated import stated_constraints, stated_in
from linkfit.data.table import Table
from linkfit.errors import LinkfitError
from linkfit.formula.values import numeric_column
from linkfit.matrices.design import Dataset
from linkfit.surface.coding import REACHED, Coding
from linkfit.surface.constraints import in_coded_units, read_constraints
from linkfit.surface.region import MOST_COUPLED, Limits, SearchRegion, joined
from linkfit.surface.runs import MOST_RUNS, other_columns

# Settings as they were reached, and not as planned, still count as corners.
_NEAR_CORNER = 0.97
# Shares typed to two places, such as 0.33, miss their total by less than this much of their range.
_ROUNDED_SHARES = 0.05
# Two factors whose correlation is over 0.6 have an eigenvalue below this.
_THIN = 0.4


def distinct_runs(data: Dataset, factors: Sequence[str]) -> Floats:
    """The distinct settings in natural units, thinned where there are more than any design has."""
    return np.vstack([*data.sample.parts.each(partial(_distinct, tuple(factors)))])


def _distinct(factors: Sequence[str], table: Table) -> Floats:
    columns = [numeric_column(table[name]) for name in factors]
    # One key for each run is far quicker to compare than all its settings. Adding zero makes -0 the same as 0.
    keys = reduce(
        lambda key, column: pd.util.hash_array(key) ^ column,
        (np.add(x, 0.0, dtype=np.float64).view(np.uint64) for x in columns),
    )
    firsts = np.flatnonzero(~pd.Index(keys).duplicated())
    return np.column_stack([x[firsts[:: math.ceil(len(firsts) / MOST_RUNS)]] for x in columns])


def plain_box(box: Floats) -> SearchRegion:
    """A box, whose steps are half of each side."""
    half = np.ptp(box, axis=0) / 2
    return SearchRegion("box", box, joined(len(half)), box.mean(axis=0), np.where(half > 0, half, 1.0))


def within_ball(region: SearchRegion, centre: Floats, unit: Floats, radius: float) -> SearchRegion:
    """The part of a box in a ball, which is the box itself if the ball reaches its corners."""
    corner = np.linalg.norm(np.abs(region.box - centre).max(axis=0) / unit)
    if radius >= _NEAR_CORNER * corner:
        return region
    return replace(region, name="sphere", centre=centre, unit=unit, radius=radius)


def simplex(box: Floats, sums: Limits, codings: Mapping[str, Coding]) -> SearchRegion:
    """The part of a box, in coded units, in which some sums of natural values keep to their limits."""
    return replace(plain_box(box), name="simplex", limits=in_coded_units(sums, codings))


def explore(data: Dataset, codings: Mapping[str, Coding], box: Floats) -> SearchRegion:
    """The region of a design's runs, in coded units. It never leaves the range of any factor."""
    if not codings:
        return plain_box(box)
    natural = distinct_runs(data, list(codings))
    if sums := [*totals(natural)] or [*_remainders(data, list(codings), natural)]:
        return simplex(box, joined(len(codings), *sums), codings)
    runs = _coded_runs(data, codings)
    region = plain_box(box)
    size = len(codings)
    # Coded units suit a design that lost a run, and the ranges suit one with no coding. The smaller ball is right.
    balls = [
        (centre, unit, float(np.linalg.norm((runs - centre) / unit, axis=1).max()))
        for centre, unit in [(region.centre, region.unit), (np.zeros(size), np.ones(size))]
    ]
    region = within_ball(region, *min(balls, key=lambda ball: np.prod(ball[1] * ball[2])))
    return replace(region, limits=_bands(runs))


def planned_constraints(data: Dataset, codings: Mapping[str, Coding]) -> list[str]:
    """Those that a run sheet states, if they concern only these factors, and the runs have not left them since."""
    kept = []
    for text in stated_constraints(stated_in(data.request.source)):
        with suppress(LinkfitError):
            (constraint,) = read_constraints([text], codings)
            if constraint.limits.normalised().room(_coded_runs(data, codings)).min() > -REACHED:
                kept.append(text)
    return kept


def _coded_runs(data: Dataset, codings: Mapping[str, Coding]) -> Floats:
    natural = distinct_runs(data, list(codings))
    return np.column_stack([coding.encode(x) for coding, x in zip(codings.values(), natural.T, strict=True)])


def _constant_sums(runs: Floats) -> list[Mask]:
    """The sets of columns whose sum is the same in every run."""
    spans = np.ptp(runs, axis=0)
    scaled = (runs - runs.mean(axis=0)) / np.where(spans > 0, spans, 1.0)
    found: list[Mask] = []
    for at in np.argsort(-spans)[: np.count_nonzero(spans)]:
        if any(members[at] for members in found):
            continue
        # Regressed on the other columns, a component has a slope of -1 on each of its fellows.
        others = (np.arange(len(spans)) != at) & (spans > 0)
        slopes = np.linalg.lstsq(scaled[:, others], scaled[:, at], rcond=1e-9)[0] * spans[at] / spans[others]
        members = np.arange(len(spans)) == at
        members[others] = np.abs(slopes + 1) < 0.25
        if np.ptp(runs[:, members].sum(axis=1)) <= _ROUNDED_SHARES * spans[at] and (runs[:, members] >= 0).all():
            found.append(members)
    return found


def totals(runs: Floats) -> Iterator[Limits]:
    """The equation of each mixture among the factors."""
    for members in _constant_sums(runs):
        sums = runs[:, members].sum(axis=1)
        roundings = (float(f"{np.median(sums):.{digits}g}") for digits in range(1, 18))
        total = next(x for x in roundings if sums.min() * (1 - 1e-12) <= x <= sums.max() * (1 + 1e-12))
        yield Limits(members[None].astype(np.float64), np.array([total]), np.array([total]))


def _remainders(data: Dataset, factors: Sequence[str], runs: Floats) -> Iterator[Limits]:
    """The limits on a sum of factors, where the formula leaves out the component that makes up the rest."""
    members = np.zeros(len(factors), dtype=bool)
    if rests := [column.floats() for column in other_columns(data).values() if isinstance(column, Numbers)]:
        rows = np.column_stack([numeric_column(data.sample.table[name]) for name in factors])
        found = (each[:-1] for rest in rests for each in _constant_sums(np.column_stack([rows, rest])))
        members = next(found, members)
    sums = runs.sum(axis=1)
    full = any(math.isclose(sums.max(), whole) and np.isclose(sums, whole).sum() > 1 for whole in (1, 100))
    if not members.any() and full and (runs >= 0).all():
        members = ~members
    if members.sum() > 1:
        sums = runs[:, members].sum(axis=1)
        yield Limits(members[None].astype(np.float64), sums.min(keepdims=True), sums.max(keepdims=True))


def _bands(runs: Floats) -> Limits:
    """Where factors moved together, the extent of the runs across their trend, the thinnest directions first."""
    size = runs.shape[1]
    spreads = runs.std(axis=0)
    spreads[spreads == 0] = np.inf
    scaled = (runs - runs.mean(axis=0)) / spreads
    values, vectors = np.linalg.eigh(scaled.T @ scaled / len(runs))
    # A direction in which the runs never moved is aliasing, for which the surface is refused.
    rows = (vectors.T / spreads)[(values > 1e-12) & (values < _THIN)][: max(MOST_COUPLED - size, 0)]
    levels = runs @ rows.T
    return Limits(rows, levels.min(axis=0), levels.max(axis=0))


def describe(region: SearchRegion) -> str:
    """A region in a few words."""
    banded = region.name != "simplex" and len(region.limits.rows) > region.constraints
    cuts = ["the band that the runs fill"] * banded + ["the constraints"] * bool(region.constraints)
    return f"the {region.name}, cut to {' and to '.join(cuts)}" if cuts else f"the {region.name}"
