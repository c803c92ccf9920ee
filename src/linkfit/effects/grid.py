"""The rows of the model matrix for a grid, with all other factors averaged equally and numbers at their mean."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from linkfit.arrays import Floats, Ints, Mask
from linkfit.data.table import Table
from linkfit.effects.averages import require_room
from linkfit.effects.integrated import EffectDistribution
from linkfit.effects.scale import is_rate
from linkfit.effects.selection import kept_terms
from linkfit.effects.terms import Terms, columns_read, table_of
from linkfit.effects.variables import Settings, averaged_levels, require_one_coding
from linkfit.errors import LinkfitError, listing
from linkfit.fitting.estimate import Estimate
from linkfit.formula.encoder import CodedTerm
from linkfit.inference.effects import term_inputs
from linkfit.linalg.matrix import Matrix
from linkfit.matrices.grid import Setting, combinations
from linkfit.matrices.layout import read_offset


def grid_rows(estimate: Estimate, settings: Settings) -> tuple[Floats, Mask]:
    """A row for each combination of some settings, and which of them need a level that the fit lacks.

    Each term is averaged over its own factors alone, so the cost does not multiply with the number of factors.
    A term that a penalty has dropped adds nothing to any mean, and its columns are left at zero.
    """
    rows, lacking = _averaged(estimate, settings, kept_terms(estimate).values(), None)
    rows[:, : estimate.design.encoder.formula.intercept] = 1.0
    return rows, lacking


def grid_changes(estimate: Estimate, settings: Settings, name: str, start: Setting) -> tuple[Floats, Mask]:
    """The same as changes from a `start` for each value of one column, with that of the offset as a last column."""
    before = {**settings, name: start}
    reads = term_inputs(estimate)
    moved = [term for at, term in kept_terms(estimate).items() if name in reads[at]]
    rows, lacking = _averaged(estimate, settings, moved, before)
    offsets = np.zeros(len(rows))
    if name in columns_read(estimate.design.encoder.offsets) and not is_rate(estimate, [name]):
        offsets = grid_offsets(estimate, settings) - grid_offsets(estimate, before)
    return np.column_stack([rows, offsets]), lacking


def _averaged(
    estimate: Estimate, settings: Settings, chosen: Iterable[CodedTerm], before: Settings | None
) -> tuple[Floats, Mask]:
    """The columns of some terms, less their values under any settings `before`."""
    layout = estimate.design.layout
    count = math.prod(map(len, settings.values()))
    require_room(estimate, count)
    rows = np.zeros((count, layout.encoder.width))
    lacking = np.zeros(count, dtype=bool)
    for term in chosen:
        terms = Terms.of(layout, [term])
        table, cells, places = _own_grid(estimate, settings, terms.inputs)
        x, unknown = terms.encode(table)
        if before:
            # Differences first, so that what the two share cancels exactly.
            require_room(estimate, len(table))
            earlier, unknown_before = terms.encode(_own_grid(estimate, before, terms.inputs)[0])
            means = (terms.rows(x) - terms.rows(earlier)).reshape(cells, -1, len(terms.columns)).mean(axis=1)
            unknown |= unknown_before
        else:
            means = _cell_means(terms, x, cells)
        rows[:, terms.columns] = means[places]
        lacking |= np.take(unknown.reshape(cells, -1).any(axis=1), places)
    return rows, lacking


def _cell_means(terms: Terms, x: Matrix, cells: int) -> Floats:
    """By products, so that a factor of many levels is not stored in full."""
    if (size := len(x) // cells) == 1:
        return terms.rows(x)
    shares = np.full(size, 1 / size)
    return np.array([terms.back(x.take(slice(at, at + size)), shares) for at in range(0, len(x), size)])


def grid_offsets(estimate: Estimate, settings: Settings) -> Floats:
    """The offset of each of those rows."""
    encoder = estimate.design.encoder
    table, cells, places = _own_grid(estimate, settings, columns_read(encoder.offsets))
    offset = read_offset(encoder, table)
    return np.zeros(len(places)) if offset is None else offset.reshape(cells, -1).mean(axis=1)[places]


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
