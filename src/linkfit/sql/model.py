"""Write a fit's predictions in SQL."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import and_
from typing import TYPE_CHECKING

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.columns import Column, label
from linkfit.data.source import match_names
from linkfit.errors import LinkfitError, check_choice, listing, suggestion
from linkfit.fitting.estimate import Estimate
from linkfit.formula.contrasts import CONTRASTS
from linkfit.formula.encoder import CodedTerm, Encoder
from linkfit.formula.groups import CrossedGroups, grouping
from linkfit.formula.syntax import Node, names_in, title
from linkfit.linalg.cone import essential, signs
from linkfit.solvers.separation import without_rounding
from linkfit.sql.code import NULL, ZERO, Sql, any_of, case, cast, literal, total
from linkfit.sql.curves import Columns
from linkfit.sql.dialects import DIALECTS
from linkfit.sql.expressions import Translator
from linkfit.sql.functions import inverse_link
from linkfit.sql.levels import Levels, are_distinct

if TYPE_CHECKING:
    from linkfit.fitting.mixed.estimate import MixedEstimate

_ROUNDING = 1e-9


@dataclass(frozen=True)
class _TermWriter:
    """Writes the sum of a model's terms for any coefficients. A level that is not known may be the `reference`."""

    encoder: Encoder
    translator: Translator
    reference: bool

    @cached_property
    def _translated(self) -> dict[int, Levels | Columns]:
        return {}

    def _variable(self, at: int) -> Levels | Columns:
        """Only those with an effect are translated, as a lasso may have very many others."""
        if at not in self._translated:
            variable = self.encoder.variables[at]
            translate = self.translator.factor if variable.levels else self.translator.columns
            self._translated[at] = translate(variable.expression)
        return self._translated[at]

    def predictor(self, coef: Floats, offsets: Sequence[Sql] = ()) -> Sql:
        """The linear predictor, with a line for each term."""
        parts = [literal(float(coef[0]))] if self.encoder.formula.intercept else []
        own = ((term, coef[term.columns.start : term.columns.stop]) for term in self.encoder.terms)
        parts += [self._term(term, slopes) for term, slopes in own if slopes.any()]
        return total([*parts, *offsets], "\n  + ")

    def _term(self, term: CodedTerm, coef: Floats) -> Sql:
        variables = [self.encoder.variables[at] for at in term.variables]
        sizes = [len(each.column_names(full=full)) for each, full in zip(variables, term.full, strict=True)]
        table = coef.reshape(sizes, order="F")
        for axis, (variable, full) in enumerate(zip(variables, term.full, strict=True)):
            if variable.levels and not full:
                table = np.moveaxis(_by_level(np.moveaxis(table, axis, -1), variable.contrast), -1, axis)
        # Factors go outside, so that a spline is written once for each of their cells.
        order = sorted(range(len(sizes)), key=lambda axis: (not variables[axis].levels, sizes[axis]))
        return self._product([term.variables[axis] for axis in order], table.transpose(order))

    def _product(self, variables: Sequence[int], table: Floats) -> Sql:
        """The sum over a table of coefficients, which has an axis for each variable."""
        if not variables:
            return literal(float(table))
        if not table.any():
            return ZERO
        first, rest = self._variable(variables[0]), variables[1:]
        if isinstance(first, Columns):
            if not rest:
                return first.combined(table)
            parts = zip(first.each, table, strict=True)
            return total(column * self._product(rest, each) for column, each in parts if each.any())
        values = [self._product(rest, each) for each in table]
        sharing: dict[Sql, list[str]] = {}
        for level, value in zip(self.encoder.variables[variables[0]].levels, values, strict=True):
            sharing.setdefault(value, []).append(level)
        branches = [(first.has(levels), value) for value, levels in sharing.items()]
        return case([*branches[1:], (first.missing, NULL)], values[0]) if self.reference else case(branches)


def _by_level(coef: Floats, contrast: str) -> Floats:
    """The effect of each level, from the coefficients of a contrast along the last axis."""
    if contrast == "treatment":
        return np.concatenate([np.zeros_like(coef[..., :1]), coef], axis=-1)
    return np.asarray(coef @ CONTRASTS[contrast].matrix(coef.shape[-1] + 1))


def to_sql(
    estimate: Estimate, dialect: str, scale: str, outcome: object, unseen: str, columns: Mapping[str, str] | None
) -> str:
    """The expression for the mean, for one outcome's probability, or for the linear predictor."""
    dialect = {"postgres": "postgresql"}.get(lowered := str(dialect).lower(), lowered)
    check_choice("dialect", dialect, list(DIALECTS))
    likelihood, encoder = estimate.likelihood, estimate.design.encoder
    check_choice("scale", scale, ("response", "link") if likelihood.has_family else ("response",))
    check_choice("value of unseen", unseen, ("missing", "reference"))
    place = _outcome_place(likelihood.outcomes, outcome)
    known = frozenset(level for variable in encoder.variables for level in variable.levels)
    translator = Translator(DIALECTS[dialect], _names(estimate, columns or {}), _kinds(estimate), known)
    terms = _TermWriter(encoder, translator, unseen == "reference")
    linear, free = estimate.index.split(estimate.solution.finite)
    offsets = [translator.number(node) for node in encoder.offsets]
    offsets += _group_effects(estimate.mixed, terms) if estimate.mixed else []
    # PostgreSQL would otherwise work in exact decimals wherever no column is a double.
    etas = [cast(terms.predictor(coef, () if at else offsets)) for at, coef in enumerate(linear)]
    etas += [cast(literal(each)) for each in free.tolist()]
    if scale == "link":
        value = etas[0]
    else:
        value = likelihood.closed_form(etas, partial(inverse_link, translator.dialect), place)
    return str(_with_limits(estimate, terms, value, scale) if estimate.solution.limit else value)


def _group_effects(estimate: "MixedEstimate", fixed: _TermWriter) -> list[Sql]:
    """What each factor adds, which for a new group is nothing."""
    added = []
    for factor, found in zip(estimate.factors, estimate.groups, strict=True):
        writers = [replace(fixed, encoder=encoder) for encoder in factor.encoders]
        ends = np.cumsum([encoder.width for encoder in factor.encoders])[:-1]
        groups = _groups(fixed.translator, factor.key, factor.levels)
        values = (total(map(_TermWriter.predictor, writers, np.split(each, ends))) for each in found.effects.T)
        branches = zip((groups.has([level]) for level in factor.levels), values, strict=True)
        added.append(case([*branches, (groups.missing, NULL)], 0.0))
    return added


def _groups(translator: Translator, node: Node, labels: Sequence[str]) -> Levels:
    """The groups that an expression marks, of which the fit has some `labels`."""
    if not isinstance(marks := grouping(node), CrossedGroups):
        if not are_distinct(labels):
            raise LinkfitError(f"SQL cannot tell apart the closest values of {title(marks)}. Number the groups.")
        return translator.factor(marks)
    own = zip(*map(marks.split, labels), strict=True)
    parts = [_groups(translator, part, each) for part, each in zip(marks.parts, own, strict=True)]

    def is_group(label: str) -> Sql:
        return reduce(and_, (part.has([each]) for part, each in zip(parts, marks.split(label), strict=True)))

    return Levels(lambda wanted: any_of(map(is_group, wanted)), any_of(part.absent for part in parts))


def _outcome_place(outcomes: Sequence[str], outcome: object) -> int:
    if not outcomes and outcome is not None:
        raise LinkfitError("outcome= is for a model with several outcomes. Leave it out.")
    if outcomes and outcome is None:
        raise LinkfitError(f"Each outcome has its own expression. Give outcome= as one of {listing(outcomes)}.")
    if outcomes:
        check_choice("outcome", label(outcome), outcomes)
    return outcomes.index(label(outcome)) if outcomes else 0


def _names(estimate: Estimate, given: Mapping[str, str]) -> dict[str, str]:
    """A formula may spell a column in another case than the data did, which a database may not forgive."""
    inputs = list({name.name: None for node in estimate.predicting.expressions for name in names_in(node)})
    for name in given.keys() - inputs:
        raise LinkfitError(f"columns= names {name!r}, which the model does not read. {suggestion(name, inputs)}")
    own = match_names(inputs, estimate.data.request.source.names) if estimate.has_rows else {}
    return {**own, **{name: str(column) for name, column in given.items()}}


def _kinds(estimate: Estimate) -> dict[str, Column]:
    if estimate.has_rows:
        return dict(estimate.data.sample.example.columns)
    if estimate.mixed:
        raise LinkfitError("The SQL of random effects needs the kinds of their columns. Use lk.load(path, data=...).")
    return {**{name: each.spread.values for name, each in estimate.inputs.items()}, **estimate.design.times}


def _with_limits(estimate: Estimate, terms: _TermWriter, finite: Sql, scale: str) -> Sql:
    """Put the rows that separation settles at their limit, as those of a level with no events."""
    limit, index = estimate.solution.limit, estimate.index
    assert limit
    normals = _faces(limit.normals) if estimate.likelihood.has_family and scale == "response" else None
    if normals is None or len(normals) != len(limit.directions):
        raise LinkfitError(
            "Some estimates are infinite, in a way that SQL cannot follow. Fit the simpler model that the summary "
            "names, merge rare levels with lump(), or use firth=True or a penalty."
        )
    # The edges of the cone of directions. A row is settled if they all move it one way.
    edges = np.asarray(np.linalg.inv(normals).T, dtype=np.float64)
    edges = without_rounding(edges, np.abs(edges).max(axis=1, keepdims=True))
    rays = without_rounding(edges @ index.to_model(limit.directions), np.abs(edges) @ index.sizes(limit.directions))
    moves = [terms.predictor(ray / np.abs(ray).max()) for ray in rays]
    falls = any_of(move.test("<", -_ROUNDING) for move in moves)
    rises = any_of(move.test(">", _ROUNDING) for move in moves)
    with np.errstate(all="ignore"):
        ends = estimate.likelihood.link.inverse(np.array([-np.inf, np.inf]))
    low, high = np.where(np.isfinite(ends), ends, np.nan).tolist()
    unknown = any_of(each.is_("NULL") for each in (finite, *moves))
    return case([(unknown | (falls & rises), NULL), (falls, low), (rises, high)], finite)


def _faces(normals: Floats) -> Floats | None:
    """The normals of a cone that the others do not imply, unless they are many more than its dimensions."""
    if (kept := essential(normals, 4 * normals.shape[1])) is None:
        return None
    for at in reversed(range(len(kept))):
        others = np.delete(kept, at, axis=0)
        if len(others) >= normals.shape[1] and signs(others, kept[at : at + 1])[0] == 1:
            kept = others
    return kept
