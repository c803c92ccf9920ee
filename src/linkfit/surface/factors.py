"""Which of a formula's columns are the factors of its surface, and how each is coded."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from linkfit.data.columns import Column, Numbers
from linkfit.data.source import Batched, Source, match_names, must_stream
from linkfit.data.stated import stated_in
from linkfit.errors import DataError, DataWarning, FormulaError, LinkfitError, check_choice, listing, warn
from linkfit.fitting.estimate import Estimate
from linkfit.formula.encoder import Encoder
from linkfit.formula.parser import parse_formula
from linkfit.formula.products import grouped_names, polynomial_names, surface_factors
from linkfit.formula.syntax import Name, spell
from linkfit.formula.terms import is_group
from linkfit.matrices.request import Request, resolve_formula
from linkfit.surface.coding import AS_IS, Coding, as_coding, recover_coding
from linkfit.surface.runs import is_block, read_ahead
from linkfit.surface.surface import Surface, factors_of

Given = Mapping[str, object] | None
# Days and weeks may be meant as a trend.
_NUMBERED = re.compile("bl|rep", re.IGNORECASE)


def with_codings(request: Request, given: Given) -> Request:
    """The request with a coding for each factor: the one given, the one that a run sheet shows, or else none at all.

    The factors are the columns in FO, TWI and PQ, and the plain numbers that have a coding. In a formula without such
    groups, on data that is no run sheet, all plain numbers are factors but blocks.
    """
    coded = _coded(_without_dot(request), given, covariates=())
    if not coded.coding:
        raise FormulaError(
            "A response surface needs factors that are plain columns, as in 'y ~ SO(a, b)' or 'y ~ a * b'."
        )
    return coded


def _without_dot(request: Request) -> Request:
    """On a run sheet, `.` is the factors, and not the run's number, the coded columns or another response."""
    names = request.source.names
    apart = [name for name in names if not _has_coded(name, names)]
    if len(apart) == len(names) or all(each.name != "." for each in parse_formula(request.formula).names):
        return request
    return replace(request, formula=str(resolve_formula(request, apart)))


def warn_if_uncentred(surface: Surface, given: Collection[str]) -> None:
    """Warn of factors that have no coding, not even one `given` as (-1, 1), and look to be in natural units."""
    low, high = surface.box
    far = np.abs(low + high) / 2 > (high - low) / 4
    if far.any() and surface.explored.name == "simplex":
        far &= ~surface.explored.limits.rows.any(axis=0)
    coded = {*surface.coded, *given}
    if places := {name: at for at, name in enumerate(surface.factors) if far[at] and name not in coded}:
        example = ", ".join(f"{name!r}: ({low[at]:g}, {high[at]:g})" for name, at in places.items())
        warn(
            DataWarning(
                f"Not centred near 0, and with no coding: {listing(places)}. Directions and eigenvalues depend on "
                f"the units. Give the cube's corners, as in coding={{{example}}}."
            )
        )


def warn_if_blocks_are_numbers(estimate: Estimate) -> None:
    """Warn of a block that is numbered 1, 2, 3, ..., and so is fitted as a straight line in its number."""
    encoder = estimate.design.encoder
    factors = factors_of(estimate)
    for variable, node in zip(encoder.variables, encoder.formula.variables, strict=True):
        if isinstance(node, Name) and not variable.levels and _NUMBERED.match(node.name) and is_block(node.name):
            low, high = estimate.ranges[node.name]
            if node.name not in factors and high - low > 1:
                message = f"{node.name} is fitted as a straight line in its number. For a shift in each, write "
                warn(DataWarning(f"{message}factor({spell(node)})."))


def with_updated_codings(request: Request, given: Given, old: Encoder, *, new_data: bool) -> Request:
    """The same for a refit. A factor keeps its coding, unless another is given or a new run sheet has its own."""
    names = request.source.names
    factors = surface_factors(old, request.coding)
    kept = {name: (low, high) for name, low, high in request.coding if not (new_data and _has_coded(name, names))}
    kept = {name: pair for name, pair in kept.items() if match_names([name], names)}
    unchanged = (
        old.formula.predictor_names if not grouped_names(old.formula) else resolve_formula(request).predictor_names
    )
    covariates = [name for name in unchanged if name not in factors]
    return _coded(request, {**kept, **given} if isinstance(given, Mapping) else given or kept, covariates)


def _coded(request: Request, given: Given, covariates: Collection[str]) -> Request:
    source = request.source
    formula = resolve_formula(request)
    for argument in (each for node in formula.variables if is_group(node) for each in node.arguments):
        if not isinstance(argument, Name):
            raise argument.place.error("The factors of a surface are plain columns. Make a column of this.")
    if not isinstance(given, Mapping | None):
        raise LinkfitError("coding= is a dict of (low, high) by factor, as in {'Time': (80, 90)}.")
    read_ahead(request)
    grouped = grouped_names(formula)
    for name in given or {}:
        check_choice(
            "factor in coding=", name, list(dict.fromkeys([*grouped, *formula.predictor_names, *source.names]))
        )
    plain = _numbers(source, [name for name in polynomial_names(formula) if name not in grouped])
    on_sheet = any(_has_coded(name, source.names) for name in plain)
    codings = {}
    for name in (*grouped, *plain):
        if given and name in given:
            codings[name] = as_coding(f"The coding of {name}", given[name])
        elif _has_coded(name, source.names):
            codings[name] = _from_sheet(source, name)
        elif name in grouped or not (grouped or on_sheet or name in covariates or is_block(name)):
            codings[name] = AS_IS
    # An experiment in text alone has no surface to code, but is to be analysed as an experiment.
    text = [name for name in polynomial_names(formula) if name not in plain and not is_block(name)]
    codings = codings or dict.fromkeys(text, AS_IS)
    return replace(request, coding=tuple((name, *coding) for name, coding in codings.items()))


def _has_coded(name: str, columns: Sequence[str]) -> bool:
    return len(match_names([name, f"{name}_coded"], columns)) == 2


def _numbers(source: Source, names: Sequence[str]) -> list[str]:
    """Those of some columns that are numbers. One that the data lacks is left for the fit to report."""
    if not (found := match_names(names, source.names)):
        return []
    wanted = list(found.values())
    streamed = must_stream(source, len(wanted))
    columns: list[Column] = next(cast(Batched, source).batches(wanted), []) if streamed else source.fetch(wanted)
    return [name for name, column in zip(found, columns, strict=False) if type(column) is Numbers]


def _from_sheet(source: Source, name: str) -> Coding:
    natural, coded = source.fetch(list(match_names([name, f"{name}_coded"], source.names).values()))
    if not isinstance(coded, Numbers):
        raise DataError(
            f"{name}_coded is not all numbers, so it does not tell the coding. Correct it, or pass coding=."
        )
    if not isinstance(natural, Numbers):
        raise FormulaError(
            f"{name} is not all numbers, which FO, TWI, PQ and SO need. If it holds categories, "
            "write it outside them, as in 'y ~ Supplier * FO(a, b)'. Otherwise correct the sheet."
        )
    return recover_coding(natural.floats(), coded.floats(), name, stated_in(source))
