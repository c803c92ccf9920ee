"""What each estimate of a surface also holds of the effects that its model leaves out: the alias matrix.

The effects are those of all the design's factors, also of the ones that the formula does not name.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.columns import Column, Factor, Numbers
from linkfit.data.source import fold_name
from linkfit.formula.encoder import Encoder, Variable
from linkfit.formula.syntax import Call, Name, Node, names_in
from linkfit.formula.terms import GROUP_PRODUCTS
from linkfit.matrices.grid import model_rows
from linkfit.surface.runs import MOST_RUNS, is_block, other_columns
from linkfit.surface.surface import Surface

Effect = tuple[str, ...]
"""The factors that are multiplied, in alphabetical order."""

_MOST_FACTORS = 47
_MOST_LEVELS = 5
_LEAST_WEIGHT = 0.05
_HIGH_LABELS = ("+", "high", "hi", "h")


class Alias(NamedTuple):
    """A coefficient, and the weight with which its estimate takes in each omitted effect, the greatest first."""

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


def _aliases(surface: Surface) -> Iterator[Alias]:
    design, kept = surface.estimate.design, surface.estimate.solution.columns
    if not (factors := _design_factors(surface)):
        return
    table, encoder = surface.estimate.data.sample.table, design.encoder
    effects = _column_effects(encoder)
    x = model_rows(design, table)[0].copy()
    for at, effect in enumerate(effects):
        if effect and set(effect) <= set(factors):
            x[:, at] = _product(factors, effect)
    squares = [(name, name) for name in factors] if any(len(set(each)) < len(each) for each in effects) else []
    fitted = {effects[at] for at in kept}
    candidates = [*((name,) for name in factors), *combinations(factors, 2), *squares]
    omitted = [effect for effect in candidates if tuple(sorted(effect)) not in fitted]
    if not omitted:
        return
    roots = np.ones((len(table), 1))
    for amounts in (surface.estimate.data.sample.weights, surface.estimate.data.sample.freq):
        roots = roots if amounts is None else roots * np.sqrt(amounts)[:, None]
    z = np.column_stack([_product(factors, effect) for effect in omitted])
    matrix = np.linalg.lstsq(roots * x[:, kept], roots * z)[0].round(9)
    # Any square is partly like the others. Only one that the design cannot separate is news.
    is_square = np.array([effect in squares for effect in omitted])
    matrix[(np.abs(matrix) < _LEAST_WEIGHT) | (is_square & (np.abs(matrix) != 1))] = 0
    for at, row in zip(kept, matrix, strict=True):
        if row.any() and not (encoder.formula.intercept and at == 0):
            order = np.lexsort((-np.abs(row), np.abs(row) != 1))[: np.count_nonzero(row)]
            yield Alias(encoder.column_names[at], {_name(omitted[each]): float(row[each]) for each in order})


def _product(factors: Mapping[str, Floats], effect: Effect) -> Floats:
    return np.asarray(np.prod([factors[name] for name in effect], axis=0))


def _name(effect: Effect) -> str:
    return ":".join(effect) if len(set(effect)) == len(effect) else f"{effect[0]}^2"


def _column_effects(encoder: Encoder) -> list[Effect]:
    """The effect of each column of the model matrix. One that is no plain product has a name that no factor has."""
    effects: list[Effect] = [()] if encoder.formula.intercept else []
    for term in encoder.terms:
        parts = [
            _variable_effects(encoder.formula.variables[at], encoder.variables[at], full=full)
            for at, full in zip(term.variables, term.full, strict=True)
        ]
        effects += (tuple(sorted(name for part in cell for name in part)) for cell in product(*parts[::-1]))
    return effects


def _variable_effects(written: Node, variable: Variable, *, full: bool) -> list[Effect]:
    names = [name.name for name in names_in(written)]
    width = len(variable.column_names(full=full))
    match written:
        case Call(group) if group in GROUP_PRODUCTS:
            return GROUP_PRODUCTS[group](names)
        case Name() | Call("factor" | "as.factor") if width == 1:
            return [tuple(names)]
    return [("",)] * width


def _design_factors(surface: Surface) -> dict[str, Floats]:
    """The coded settings of every factor of the design, in the order of the data's columns."""
    design = surface.estimate.design
    if not surface.estimate.data.sample.in_memory or design.size > MOST_RUNS or surface.explored.name == "simplex":
        return {}
    table = surface.estimate.data.sample.table
    others = other_columns(surface.estimate.data)
    order = [fold_name(name) for name in surface.estimate.data.request.source.names]
    sheet = any(f"{name}_coded" in order for name in order)
    read = {name: table[name] for name in design.encoder.inputs if not is_block(name)}
    factors = {name: coded for name, column in read.items() if (coded := _as_factor(column)) is not None}
    if not (sheet or set(surface.factors) <= set(factors)):
        return {}
    for name, coding in surface.codings.items():
        if isinstance(column := table[name], Numbers) and (name in surface.coded or name not in factors):
            factors[name] = coding.encode(column.floats())
    named = {fold_name(name).removesuffix("_coded") for name in factors}
    used = np.array(list(factors.values()))
    for name, column in others.items():
        stem = name.removesuffix("_coded")
        if fold_name(stem) in named or is_block(name):
            continue
        if sheet and stem != name and isinstance(column, Numbers):
            factors[stem] = column.floats()
        # A second response may have two values too, but it would hardly be balanced against the factors.
        elif not sheet and (coded := _as_factor(column)) is not None and np.abs(used @ coded).max() < 0.35 * len(coded):
            factors[name] = coded
    places = {name: at for at, name in enumerate(order)}
    varied = [name for name, coded in factors.items() if np.ptp(coded)]
    ordered = sorted(varied, key=lambda name: places.get(fold_name(name), 0))
    return {name: factors[name] for name in ordered} if len(ordered) <= _MOST_FACTORS else {}


def _as_factor(column: Column) -> Floats | None:
    """A column in coded units, if it has a few levels that are balanced about their middle, as a design's are."""
    if isinstance(column, Factor):
        levels, places = np.unique(column.codes, return_inverse=True)
        if len(levels) != 2:
            return None
        coded = (2.0 * places - 1) * (-1 if fold_name(column.levels[levels[0]]) in _HIGH_LABELS else 1)
    else:
        values = column.floats()
        levels = np.unique(values)
        if not (1 < len(levels) <= min(_MOST_LEVELS, len(values) // 2) and np.isfinite(levels).all()):
            return None
        # Of five levels, the outer two are axial.
        low, high = levels[[1, 3]] if len(levels) == 5 else levels[[0, -1]]
        coded = (2 * values - low - high) / (high - low)
    return np.asarray(coded) if abs(coded.mean()) <= 0.35 else None
