"""The random terms of a formula, gathered by the factor that groups the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.linalg import block_diag

from linkfit.arrays import Mask
from linkfit.data.columns import Factor
from linkfit.data.table import Table, Tables
from linkfit.errors import DataError, FormulaError
from linkfit.formula.encoder import Encoder, learn_encoder
from linkfit.formula.evaluate import describe_row, freeze
from linkfit.formula.groups import groups_of
from linkfit.formula.syntax import Call, Chain, Node, names_in, spell, title
from linkfit.formula.terms import Formula, expand, grouping_parts
from linkfit.formula.values import present_levels

MOST_COLUMNS = 30


@dataclass(frozen=True)
class RandomFactor:
    """A factor whose levels have effects of their own.

    Attributes
    ----------
    name, key, levels
        What it is called, the frozen expression that gives a row's group, and the groups.
    encoders, correlated
        For each of its terms, the columns whose coefficients vary, and whether those may be correlated.
    """

    name: str
    key: Node
    levels: tuple[str, ...]
    encoders: tuple[Encoder, ...]
    correlated: tuple[bool, ...]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns of all its terms."""
        return tuple(name for each in self.encoders for name in each.column_names)

    @property
    def mask(self) -> Mask:
        """Which pairs of columns may be correlated."""
        pairs = zip(self.encoders, self.correlated, strict=True)
        return np.asarray(block_diag(*(np.eye(each.width) + free for each, free in pairs)) > 0)

    @property
    def expressions(self) -> list[Node]:
        """All that it reads of a row."""
        return [self.key, *(node for each in self.encoders for node in each.expressions)]

    def groups(self, table: Table) -> Factor:
        """Each row's group. One that is new has the code -1."""
        return groups_of(self.key, table).recoded(self.levels)


def varying(term: Chain) -> Formula:
    """What varies by group in a random term."""
    inner = expand(f"~ {spell(term.operands[0])}")
    if inner.offsets or inner.random or inner.parts or not (inner.intercept or inner.terms):
        raise term.place.error("Before the bar go the terms that vary by group, as in (1 | g) or (x | g).")
    return inner


def random_expressions(formula: Formula) -> tuple[list[Node], list[Node]]:
    """The variables that vary by group, and the expressions that mark the groups and any strata."""
    variables = [node for term in formula.random for node in varying(term).variables]
    return variables, [*(node for term in formula.random for node in grouping_parts(term.operands[1])), *formula.strata]


def learn_random(formula: Formula, tables: Tables, size: int) -> tuple[RandomFactor, ...]:
    """Learn the groups and the columns from the rows to be fitted."""
    by_group: dict[frozenset[str], list[Chain]] = {}
    for term in formula.random:
        by_group.setdefault(frozenset(map(spell, grouping_parts(term.operands[1]))), []).append(term)
    return tuple(_learned(terms, tables, size) for terms in by_group.values())


def _learned(terms: Sequence[Chain], tables: Tables, size: int) -> RandomFactor:
    written = terms[0].operands[1]
    parts = tuple(Call("factor", (each,), (), each.place) for each in grouping_parts(written))
    key = freeze(Chain((":",) * (len(parts) - 1), parts, written.place) if parts[1:] else parts[0], tables)
    (table,) = tables.digests([([name.name for name in names_in(key)], partial(groups_of, key))])
    groups = groups_of(key, table)
    if groups.codes.min() < 0:
        raise DataError(f"{title(written)} has no level for {describe_row(key, table, int(groups.codes.argmin()))}.")
    levels = present_levels(groups)
    encoders = tuple(learn_encoder(varying(term), tables, size=size) for term in terms)
    factor = RandomFactor(title(written), key, levels, encoders, tuple(term.operators == ("|",) for term in terms))
    if len(set(factor.columns)) < len(factor.columns):
        raise FormulaError(
            f"Two terms for {factor.name} have the same column. A slope alone is written (0 + x | {factor.name})."
        )
    if len(factor.columns) > MOST_COLUMNS:
        raise FormulaError(
            f"{len(factor.columns)} columns vary by {factor.name}, and the limit is {MOST_COLUMNS}. "
            f"For a factor f, use (1 | {factor.name}) + (1 | {factor.name}:f)."
        )
    return factor
