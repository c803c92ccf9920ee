"""The rows of the model matrix for a grid, with all other factors averaged equally and numbers at their mean."""

import math
from collections.abc import Sequence

import numpy as np

from linkfit.arrays import Floats, Ints, Mask
from linkfit.data.table import Table
from linkfit.effects.integrated import EffectDistribution
from linkfit.effects.selection import kept_terms
from linkfit.effects.terms import Terms, columns_read, table_of
from linkfit.effects.variables import Settings, averaged_levels, require_one_coding
from linkfit.errors import LinkfitError, listing
from linkfit.fitting.estimate import Estimate
from linkfit.matrices.grid import combinations
from linkfit.matrices.layout import read_offset


def grid_rows(estimate: Estimate, settings: Settings) -> tuple[Floats, Mask]:
    """A row for each combination of some settings, and which of them need a level that the fit lacks.

    Each term is averaged over its own factors alone, so the cost does not multiply with the number of factors.
    A term that a penalty has dropped adds nothing to any mean, and its columns are left at zero.
    """
    layout = estimate.design.layout
    count = math.prod(map(len, settings.values()))
    rows = np.zeros((count, layout.encoder.width))
    rows[:, : layout.encoder.formula.intercept] = 1.0
    lacking = np.zeros(count, dtype=bool)
    for term in kept_terms(estimate).values():
        terms = Terms.of(layout, [term])
        table, cells, places = _own_grid(estimate, settings, terms.inputs)
        x, unknown = terms.encode(table)
        size = len(table) // cells
        if size == 1:
            means = terms.rows(x)
        else:
            shares = np.full(size, 1 / size)
            means = np.array([terms.back(x.take(slice(at, at + size)), shares) for at in range(0, len(table), size)])
        rows[:, terms.columns] = means[places]
        lacking |= np.take(unknown.reshape(cells, size).any(axis=1), places)
    return rows, lacking


def grid_offsets(estimate: Estimate, settings: Settings) -> Floats | None:
    """The offset of each of those rows."""
    encoder = estimate.design.encoder
    table, cells, places = _own_grid(estimate, settings, columns_read(encoder.offsets))
    offset = read_offset(encoder, table)
    return None if offset is None else offset.reshape(cells, -1).mean(axis=1)[places]


def grid_variances(estimate: Estimate, settings: Settings, random: EffectDistribution) -> Floats:
    """The variance that random effects add to the predictor of each of those rows."""
    if lacking := [name for name in random.inputs if name not in estimate.inputs]:
        raise LinkfitError(f"{listing(lacking)} is only in a random term, so the grid lacks it. Use over='rows'.")
    table, cells, places = _own_grid(estimate, settings, random.inputs)
    return random.variances(table, cells)[places]


def _own_grid(estimate: Estimate, settings: Settings, names: Sequence[str]) -> tuple[Table, int, Ints]:
    """A grid of some columns with the averaged ones changing fastest, its cells, and the whole grid's cells in it."""
    own = {name: setting for name, setting in settings.items() if name in names}
    others = [estimate.inputs[name] for name in names if name not in settings]
    for each in others:
        require_one_coding(estimate, each)
    held = {each.name: averaged_levels(estimate, each) or each.typical for each in others}
    sizes = [len(setting) if name in own else 1 for name, setting in settings.items()]
    cells = int(np.prod(sizes))
    places = np.broadcast_to(np.arange(cells).reshape(sizes), [len(setting) for setting in settings.values()])
    return table_of(*combinations({**own, **held})), cells, places.ravel()
