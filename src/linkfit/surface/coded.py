"""An experiment's runs with every factor coded from -1 to +1, also text and those that the formula leaves out."""

from collections.abc import Iterator, Mapping
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.data.columns import Column, Factor, Numbers
from linkfit.data.source import fold_name
from linkfit.formula.encoder import Encoder, Variable
from linkfit.formula.products import Product, products_of
from linkfit.formula.syntax import Call, Node, names_in
from linkfit.formula.values import numeric_column
from linkfit.linalg.rank import independent_columns
from linkfit.matrices.grid import model_rows
from linkfit.matrices.grouping import distinct
from linkfit.matrices.layout import read_variable
from linkfit.surface.coding import REACHED
from linkfit.surface.runs import MOST_RUNS, is_block, other_columns
from linkfit.surface.surface import Surface

_MOST_FACTORS = 47
_MOST_LEVELS = 5
_HIGH_LABELS = ("+", "high", "hi", "h")
_PLAIN_SETTINGS = np.array([-1.0, 0.0, 1.0])


class CodedRuns(NamedTuple):
    """The rows of a fit to a design.

    Attributes
    ----------
    factors, planned
        The coded settings of each of the design's factors, in the order of the data's columns. And the same as a run
        sheet planned them, where they were nearly reached.
    products, kept
        For each of the model's columns, the factors that are multiplied in it, if it is such a product. And which
        columns are not aliased in the plan. The scatter of the settings may part others, but far too little.
    own, x, x_planned
        The model matrix, and the same with those products in coded units, as they were run and as planned.
    y, roots, counts
        The response less any offset, a column of the roots of the weights, and how often each row occurred.
    aims
        Rows that are equal for the runs that were planned alike, and are at the same levels of the model's blocks.
    """

    factors: Mapping[str, Floats]
    planned: Mapping[str, Floats]
    products: list[Product | None]
    kept: Ints
    own: Floats
    x: Floats
    x_planned: Floats
    y: Floats
    roots: Floats
    counts: Floats
    aims: Floats


def coded_runs(surface: Surface) -> CodedRuns | None:
    """Those of a surface, unless its data is no design."""
    return surface.estimate.remembered("coded runs", lambda: _coded_runs(surface))


def _coded_runs(surface: Surface) -> CodedRuns | None:
    if not (factors := _design_factors(surface)):
        return None
    estimate = surface.estimate
    table = estimate.data.sample.table
    encoder = estimate.design.encoder
    written = _column_products(encoder)
    products = [each if each and set(each) <= set(factors) else None for each in written]
    own = model_rows(estimate.design, table)[0]
    stated = _planned(surface)
    planned = {name: _as_planned(coded, stated.get(name, coded)) for name, coded in factors.items()}
    x, x_planned = (_in_coded_units(own, products, each) for each in (factors, planned))
    kept = estimate.solution.columns if np.allclose(x, x_planned) else independent_columns(x_planned)
    y, weights, counts = estimate.rows.join(
        lambda block: np.array([block.y - block.known(), block.weighted(np.ones(len(block.y))), block.counts()])
    )
    settings = [_aimed_at(coded, stated.get(name, _PLAIN_SETTINGS)) for name, coded in planned.items()]
    levels = [read_variable(each, table) for each in encoder.variables if each.levels]
    categories = [natural.codes for _, natural, _ in _on_sheet(surface) if isinstance(natural, Factor)]
    aims = np.column_stack([*settings, *levels, *categories])
    roots = np.sqrt(weights)[:, None]
    x = _with_centred_crossings(x, roots, written, set(factors))
    return CodedRuns(factors, planned, products, kept, own, x, x_planned, y, roots, counts, aims)


def _with_centred_crossings(x: Floats, roots: Floats, written: list[Product], factors: set[str]) -> Floats:
    """The same model, in which an effect is the mean over a variable that it interacts with and that is no factor.

    As written, it would be the effect where a covariate is 0, or at the first of several levels.
    """
    centred = x.copy()
    names = list(map(set, written))
    for at, own in enumerate(names):
        if own & factors and own - factors:
            within = x[:, [each <= own & factors or not each & factors for each in names]]
            centred[:, at] -= within @ np.linalg.lstsq(roots * within, roots[:, 0] * x[:, at])[0]
    return centred


def _as_planned(reached: Floats, planned: Floats) -> Floats:
    return np.where(np.abs(reached - planned) < REACHED, planned, reached)


def _aimed_at(reached: Floats, settings: Floats) -> Floats:
    """The nearest of a factor's planned settings, where one is near."""
    levels = np.unique(settings)
    return _as_planned(reached, levels[np.searchsorted((levels[:-1] + levels[1:]) / 2, reached)])


def _in_coded_units(own: Floats, products: list[Product | None], factors: Mapping[str, Floats]) -> Floats:
    return np.column_stack([multiplied(factors, each) if each else own[:, at] for at, each in enumerate(products)])


def multiplied(factors: Mapping[str, Floats], names: Product) -> Floats:
    """The column of a product."""
    return np.asarray(np.prod([factors[name] for name in names], axis=0))


def _column_products(encoder: Encoder) -> list[Product]:
    """That of each column of the model matrix. One that is no plain product has a name that no factor has."""
    products: list[Product] = [()] if encoder.formula.intercept else []
    for term in encoder.terms:
        parts = [
            _variable_products(encoder.formula.variables[at], encoder.variables[at], full=full)
            for at, full in zip(term.variables, term.full, strict=True)
        ]
        products += (tuple(chain(*cell[::-1])) for cell in product(*parts[::-1]))
    return products


def _variable_products(written: Node, variable: Variable, *, full: bool) -> list[Product]:
    width = len(variable.column_names(full=full))
    found = products_of(written)
    if isinstance(written, Call) and written.function in ("factor", "as.factor"):
        found = [tuple(name.name for name in names_in(written))]
    return found if found and len(found) == width else [("",)] * width


def _design_factors(surface: Surface) -> dict[str, Floats]:
    """The coded settings of every factor of the design, in the order of the data's columns."""
    design = surface.estimate.design
    data = surface.estimate.data
    if not data.sample.in_memory or design.size > MOST_RUNS or surface.explored.name == "simplex":
        return {}
    order = [fold_name(name) for name in data.request.source.names]
    read = {name: data.sample.table[name] for name in design.encoder.inputs if not is_block(name)}
    others = {name: column for name, column in other_columns(data).items() if not is_block(name)}
    guessed = {name: coded for name, column in read.items() if (coded := _as_factor(column)) is not None}
    numbers = {name: coding.encode(numeric_column(data.sample.table[name])) for name, coding in surface.codings.items()}
    if any(f"{name}_coded" in order for name in order):
        factors = guessed | _planned(surface) | numbers
    elif set(surface.factors) <= {*guessed, *surface.coded}:
        factors = numbers | guessed | {name: numbers[name] for name in surface.coded}
        factors |= _balanced(others, np.array(list(factors.values())))
    else:
        return {}
    places = {name: at for at, name in enumerate(order)}
    varied = [name for name, coded in factors.items() if np.ptp(coded)]
    ordered = sorted(varied, key=lambda name: places.get(fold_name(name), 0))
    return {name: factors[name] for name in ordered} if len(ordered) <= _MOST_FACTORS else {}


def _on_sheet(surface: Surface) -> Iterator[tuple[str, Column, Floats]]:
    """Each factor of a run sheet, by the name that a formula has for it, with its natural and its coded column."""
    data = surface.estimate.data
    others = other_columns(data)
    read = {name: data.sample.table[name] for name in surface.estimate.design.encoder.inputs}
    columns = {fold_name(name): (name, column) for name, column in (others | read).items()}
    for name, coded in others.items():
        own, natural = columns.get(fold_name(name).removesuffix("_coded"), (name, coded))
        if own != name and isinstance(coded, Numbers):
            yield own, natural, coded.floats()


def _planned(surface: Surface) -> dict[str, Floats]:
    """The coded settings that a run sheet has. Categories are a scale only if the rows have just two."""
    found = {}
    for name, natural, coded in _on_sheet(surface):
        if not (isinstance(natural, Factor) or (name in surface.others and surface.others[name].categorical)):
            found[name] = coded
            continue
        places, levels = distinct(natural)
        if len(levels) == 2:
            # The coded column tells only which is high, as a run may have had the other, or a third may be gone.
            rises = coded[places == 1].mean() >= coded[places == 0].mean()
            found[name] = (2.0 * places - 1) * (1 if rises else -1)
        elif not isinstance(natural, Factor):
            found[name] = coded
    return found


def _balanced(others: Mapping[str, Column], used: Floats) -> dict[str, Floats]:
    """The columns that look like factors. A second response may have two values too, but would hardly be balanced."""
    found = {name: coded for name, column in others.items() if (coded := _as_factor(column)) is not None}
    return {name: coded for name, coded in found.items() if np.abs(used @ coded).max() < 0.35 * len(coded)}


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
