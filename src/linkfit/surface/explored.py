"""The region that the runs explored: a box, a sphere, or the simplex of a mixture."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.columns import Numbers
from linkfit.data.stated import stated_constraints, stated_in
from linkfit.formula.values import numeric_column
from linkfit.matrices.design import Dataset
from linkfit.surface.coding import REACHED, Coding
from linkfit.surface.constraints import applicable, in_coded_units
from linkfit.surface.region import MOST_COUPLED, Limits, SearchRegion, joined
from linkfit.surface.runs import distinct_runs, other_columns
from linkfit.surface.shares import fitted_totals, remainders

# Settings as they were reached, and not as planned, still count as corners.
_NEAR_CORNER = 0.97
# Two factors whose correlation is over 0.6 have an eigenvalue below this.
_THIN = 0.4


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
    if sums := fitted_totals(data, natural) or [*remainders(data, list(codings), natural)]:
        return simplex(box, joined(len(codings), *sums), codings)
    runs = _encoded(natural, codings)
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
    """Those that a run sheet states, if the runs have not left them since. Some may be on factors that a fit lacks."""
    if not (codings and (texts := stated_constraints(stated_in(data.request.source)))):
        return []
    if data.sample.in_memory:
        table = data.sample.table
        columns = other_columns(data) | {name: table[name] for name in data.design.encoder.inputs}
        numbers = {name: column.floats() for name, column in columns.items() if type(column) is Numbers}
        spans = {name: Coding(x.min(), x.max()) for name, x in numbers.items() if 0 < np.ptp(x) < np.inf}
        codings = {**spans, **codings}
        natural = np.column_stack([numeric_column(columns[name]) for name in codings])
    else:
        natural = distinct_runs(data, list(codings))
    runs = _encoded(natural, codings)
    return [each.text for each in applicable(texts, codings) if each.limits.normalised().room(runs).min() > -REACHED]


def _encoded(natural: Floats, codings: Mapping[str, Coding]) -> Floats:
    return np.column_stack([coding.encode(x) for coding, x in zip(codings.values(), natural.T, strict=True)])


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
