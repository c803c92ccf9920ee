"""The model in which an exposure's effect differs between subgroups, and the one in which it does not."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from linkfit.data.columns import is_numeric
from linkfit.data.source import match_names
from linkfit.effects.terms import columns_read
from linkfit.effects.variables import Grouping, grouping, readers
from linkfit.errors import LinkfitError, suggestion
from linkfit.fitting.estimate import Estimate, fit_model, prepare_model
from linkfit.formula.encoder import Variable
from linkfit.formula.evaluate import level_key
from linkfit.formula.parser import parse_expression
from linkfit.formula.syntax import Name, Node, Place, spell
from linkfit.formula.terms import expand
from linkfit.formula.update import term_keys
from linkfit.inference.effects import find_input, term_inputs
from linkfit.matrices.grid import Setting, describe_input
from linkfit.matrices.layout import read_variable

_MOST_LEVELS = 50


@dataclass(frozen=True)
class Crossing:
    """A fit in which an exposure interacts with a subgroup variable.

    Attributes
    ----------
    name
        The column, or the expression that bands it.
    added
        The terms that the user's model lacked.
    """

    name: str
    estimate: Estimate
    groups: Grouping
    added: tuple[str, ...]


def cross(estimate: Estimate, x: str, by: str) -> Crossing:
    """The fit itself if it has the interaction, and otherwise a new one with it, under the same covariance."""
    node = _parsed(estimate, by)
    (column,) = columns_read([node])
    if column == x or column in columns_read([estimate.design.response.expression]):
        raise LinkfitError(f"Subgroups cannot be of {column}, which is the exposure or the response. Give another by=.")
    formula = estimate.design.encoder.formula
    for name in (x, column):
        if mixed := [each.name for each in readers(estimate, name) if len(columns_read([each.expression])) > 1]:
            raise LinkfitError(f"{name} is part of {mixed[0]}, so it has no terms of its own to cross. Use contrast().")
    banded = not isinstance(node, Name)
    crossed = crossed_terms(estimate, x, [column])
    if banded and crossed:
        raise LinkfitError(f"{x} already interacts with {column}. Give by={column!r}, or use contrast(by={column!r}).")
    if crossed:
        # A test of an interaction needs its main effects.
        used = {at for term in crossed for at in formula.terms[term]}
        wanted = [spell(formula.variables[at]) for at in sorted(used) if _reads(estimate, at) in ([x], [column])]
    else:
        marker = _marker(estimate, node, column)
        exposures = [spell(each) for at, each in enumerate(formula.variables) if _reads(estimate, at) == [x]]
        wanted = [*exposures, marker, *(f"{each}:{marker}" for each in exposures)]
    wider = expand(" + ".join([str(formula), *wanted]))
    known = set(term_keys(formula))
    added = tuple(name for name, key in zip(wider.term_labels, term_keys(wider), strict=True) if key not in known)
    larger = _refit(estimate, str(wider)) if added else estimate
    factor = banding(larger, x, column)
    if factor is None or (not banded and grouping(larger, column)):
        return Crossing(column, larger, _levels(larger, column), added)
    return Crossing(by if banded else factor.name, larger, _bands(larger, column, factor), added)


def banding(estimate: Estimate, x: str, column: str) -> Variable | None:
    """The factor through which a column interacts with the exposure, if it does so in no other way."""
    encoder = estimate.design.encoder
    terms = (encoder.terms[at] for at in crossed_terms(estimate, x, [column]))
    own = [
        encoder.variables[at]
        for at in {at for term in terms for at in term.variables}
        if column in _reads(estimate, at)
    ]
    return own[0] if len(own) == 1 and own[0].levels else None


def crossed_terms(estimate: Estimate, x: str, columns: Iterable[str]) -> list[int]:
    """The terms that read the exposure and any of some columns."""
    others = set(columns)
    return [at for at, names in enumerate(term_inputs(estimate)) if x in names and others & set(names)]


def uncrossed(estimate: Estimate, x: str, columns: Iterable[str]) -> Estimate:
    """The fit with main effects in place of those terms, or itself if it has none."""
    formula = estimate.design.encoder.formula
    if not (crossed := crossed_terms(estimate, x, columns)):
        return estimate
    kept = [term for at, term in enumerate(formula.terms) if at not in crossed]
    mains = [(at,) for term in crossed for at in formula.terms[term]]
    return _refit(estimate, str(formula.with_terms(dict.fromkeys([*kept, *mains]))))


def _refit(estimate: Estimate, formula: str) -> Estimate:
    # Every variable stays, so no row comes back that the fit left out.
    return fit_model(replace(estimate.data.request, formula=formula), estimate.spec)


def _reads(estimate: Estimate, variable: int) -> list[str]:
    return columns_read([estimate.design.encoder.variables[variable].expression])


def _parsed(estimate: Estimate, by: str) -> Node:
    """A column of the data, or an expression in one."""
    names = estimate.data.request.source.names
    found = find_input(estimate, match_names([by], list(estimate.inputs)).get(by, by))
    if found or match_names([by], names):
        name = found.name if found else by
        return Name(name, Place(name, 0, len(name)))
    node = parse_expression(by)
    if isinstance(node, Name) and not match_names([node.name], names):
        raise LinkfitError(f"The data has no column {node.name!r}. {suggestion(node.name, names)}")
    if len(columns_read([node])) != 1:
        raise LinkfitError(f"Subgroups are of one column, and {by} is not. Put them in a column of their own.")
    return node


def _marker(estimate: Estimate, node: Node, column: str) -> str:
    """The variable that marks the subgroups, as a formula has it."""
    known = estimate.inputs.get(column) if readers(estimate, column) else None
    if not isinstance(node, Name) and known and known.categorical:
        raise LinkfitError(
            f"{column} is a factor of the model. Give by={column!r}, or merge its levels in a new column."
        )
    written = spell(node) if isinstance(node, Name) else f"factor({spell(node)})"
    if known and isinstance(node, Name):
        formula = estimate.design.encoder.formula
        own = next(spell(each) for at, each in enumerate(formula.variables) if _reads(estimate, at) == [column])
        levels = _levels(estimate, column).setting
        return own if known.categorical or len(levels) == 2 else f"factor({written})"
    # Before the fit, which a column of many values would make huge.
    left = spell(estimate.design.response.expression)
    data, _ = prepare_model(replace(estimate.data.request, formula=f"{left} ~ {written}"), estimate.spec)
    found = describe_input(data, column)
    if found.categorical:
        _require_few(column, len(found.spread))
        return written
    if tuple(found.spread.labels[[0, -1]]) != data.ranges[column]:
        raise _no_levels(column, found.spread)
    return f"factor({written})"


def _levels(estimate: Estimate, column: str) -> Grouping:
    if (groups := grouping(estimate, column)) is None:
        raise _no_levels(column, estimate.inputs[column].spread)
    _require_few(column, len(groups.setting))
    return groups


def _require_few(column: str, count: int) -> None:
    if count > _MOST_LEVELS:
        raise LinkfitError(f"{column} has {count:,} levels, too many for subgroups. Merge some in a new column.")


def _no_levels(column: str, spread: Setting) -> LinkfitError:
    middle = spread.labels[len(spread) // 2]
    return LinkfitError(
        f"{column} is a number with many values, so it has no subgroups. "
        f"Band it, as in by='{column} > {middle:g}' or with cut()."
    )


def _bands(estimate: Estimate, column: str, factor: Variable) -> Grouping:
    """The levels of the factor that bands a column, each with one of its values."""
    _require_few(column, len(factor.levels))
    if estimate.inputs[column].categorical and not is_numeric(estimate.data.sample.example[column]):
        raise LinkfitError(
            f"{column} is not a number to band. Give by={column!r}, or merge its levels in a new column."
        )
    (table,) = estimate.data.sample.tables.digests([level_key(factor.expression)])
    rows = np.unique(read_variable(factor, table), return_index=True)[1]
    return Grouping(column, Setting(table[column].take(rows), pd.Index(factor.levels)), factor)
