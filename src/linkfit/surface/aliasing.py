"""What each estimate of a surface also holds of the effects that its model leaves out: the alias matrix.

The effects are those of all the design's factors, also of the ones that the formula does not name.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations
from numbers import Integral
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import LinkfitError
from linkfit.formula.products import product_name
from linkfit.matrices.grouping import distinct
from linkfit.surface.coded import CodedRuns, coded_runs, multiplied
from linkfit.surface.runs import is_block, other_columns
from linkfit.surface.surface import Surface

_LEAST_WEIGHT = 0.05


class Alias(NamedTuple):
    """An effect, and the weight with which its estimate takes in each omitted effect, the greatest first."""

    term: str
    weights: Mapping[str, float]

    def sentence(self, most: int) -> str:
        """In words, with every whole alias and up to `most` partial ones."""
        whole = sum(abs(weight) == 1 for weight in self.weights.values())
        shown = list(self.weights.items())[: whole + most]
        parts = [f"{'+' if weight > 0 else '-'} {_multiple(abs(weight), name)}" for name, weight in shown]
        rest = f", and parts of {more:,} more effects" if (more := len(self.weights) - len(shown)) else ""
        how = "aliased" if whole else "partly aliased"
        return f"{self.term} is {how}. It estimates {self.term} {' '.join(parts)}{rest}."


def _multiple(size: float, name: str) -> str:
    return name if size == 1 else f"{size:.2g} {name}"


def find_aliases(surface: Surface) -> list[Alias]:
    """The aliases of each estimated coefficient that has any. Data that is not a design has none."""
    return surface.estimate.remembered("aliases", lambda: list(_aliases(surface)))


def alias_sentences(surface: Surface, most: int) -> list[str]:
    """The same in words, with up to `most` partial aliases for each."""
    if not (isinstance(most, Integral) and most >= 1):
        raise LinkfitError(f"most must be a whole number of at least 1, not {most!r}.")
    return [alias.sentence(most) for alias in find_aliases(surface)]


def _aliases(surface: Surface) -> Iterator[Alias]:
    if (runs := coded_runs(surface)) is None:
        return
    encoder = surface.estimate.design.encoder
    factors = runs.planned
    modelled = [each for each in runs.products if each]
    squares = [(name, name) for name in factors] if any(len(set(each)) < len(each) for each in modelled) else []
    fitted = {tuple(sorted(runs.products[at] or ())) for at in runs.kept}
    candidates = [*((name,) for name in factors), *combinations(factors, 2), *squares]
    # Terms of higher order count if the model asked for them.
    candidates += [each for each in modelled if len(each) > 2]
    omitted = [each for each in candidates if tuple(sorted(each)) not in fitted]
    blocks = _block_columns(surface)
    names = [*map(product_name, omitted), *blocks]
    z = np.array([multiplied(factors, each) for each in omitted]).reshape(len(omitted), len(runs.y)).T
    matrix = np.linalg.lstsq(runs.roots * runs.x_planned[:, runs.kept], runs.roots * z)[0].round(9)
    # Any square is partly like the others. Only one that the design cannot separate is news.
    is_square = np.array([each in squares for each in omitted], dtype=bool)
    matrix[(np.abs(matrix) < _LEAST_WEIGHT) | (is_square & (np.abs(matrix) != 1))] = 0
    for at, weights in zip(runs.kept, matrix, strict=True):
        row = np.append(weights, [_is_constant_within(runs.x_planned[:, at], each) for each in blocks.values()])
        if row.any() and not (encoder.formula.intercept and at == 0):
            order = np.lexsort((-np.abs(row), np.abs(row) != 1))[: np.count_nonzero(row)]
            yield Alias(column_name(surface, runs, at), {names[each]: float(row[each]) for each in order})


def column_name(surface: Surface, runs: CodedRuns, at: int) -> str:
    """A column's name, or its product's if it has text, whose coefficient may have another sign and size."""
    own = runs.products[at] or ()
    has_text = any(each.categorical and name in own for name, each in surface.others.items())
    return product_name(own) if has_text else surface.estimate.design.encoder.column_names[at]


def _block_columns(surface: Surface) -> dict[str, Ints]:
    """The numbers of the blocks that the data has and the model leaves out."""
    found = {
        name: distinct(column)[0] for name, column in other_columns(surface.estimate.data).items() if is_block(name)
    }
    return {name: codes for name, codes in found.items() if 0 < codes.max() < len(codes) / 2}


def _is_constant_within(column: Floats, blocks: Ints) -> bool:
    """Whether the corners of each block are all at one sign of a term, so that a shift between blocks passes for it."""
    signs = np.sign(column.round())
    return bool(np.ptp(signs) == 2 and not set(blocks[signs > 0]) & set(blocks[signs < 0]))
