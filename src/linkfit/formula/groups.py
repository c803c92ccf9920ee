"""The groups of random effects and of strata. Unlike a factor's levels, no two different values share one."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.columns import Dates, Durations, Factor, Flags, Numbers, exact_label
from linkfit.data.table import Table
from linkfit.errors import DataError
from linkfit.formula.evaluate import constant_arguments, evaluate
from linkfit.formula.labels import crossed
from linkfit.formula.syntax import Call, Chain, Node, title
from linkfit.formula.values import categorical, describe

_SAME_GROUPS = ("factor", "as.factor", "ordered", "as.ordered", "I", "(")
_PART = r'("(?:[^"\\]|\\.)*"|[^"]*?)'
_MICROSECONDS_IN_DAY = 86_400e6


class CrossedGroups(NamedTuple):
    """Expressions whose combinations are the groups, and how their labels are joined."""

    parts: Sequence[Node]
    separator: str
    first_fastest: bool = False

    def quoted(self, label: str) -> str:
        """A part's label, in quotes if it could otherwise be read in two ways."""
        plain = self.separator and '"' not in label and set(self.separator).isdisjoint(label)
        return label if plain else json.dumps(label, ensure_ascii=False)

    def split(self, label: str) -> list[str]:
        """The parts' own labels."""
        found = re.fullmatch(re.escape(self.separator).join([_PART] * len(self.parts)), label)
        assert found
        return [json.loads(each) if each.startswith('"') else each for each in found.groups()]


def grouping(node: Node) -> Node | CrossedGroups:
    """What marks the groups in a frozen expression, without the calls that only say that it is a factor."""
    match node:
        case Call(function, (inner,), ()) if function in _SAME_GROUPS:
            return grouping(inner)
        case Call("interaction", parts) if parts:
            how = constant_arguments(node)
            return CrossedGroups(parts, how.get("sep", "."), not how.get("lex_order", False))
        case Chain(operators, parts) if set(operators) == {":"}:
            return CrossedGroups(parts, ":")
    return node


def groups_of(node: Node, table: Table) -> Factor:
    """Each row's group. A value has the same label in every table."""
    if isinstance(marks := grouping(node), CrossedGroups):
        parts = [groups_of(part, table) for part in marks.parts]
        quoted = [replace(part, levels=tuple(map(marks.quoted, part.levels))) for part in parts]
        return crossed(quoted, marks.separator, first_fastest=marks.first_fastest)
    column = evaluate(marks, table)
    if not isinstance(column, Numbers | Factor):
        raise marks.place.error(f"Groups need a value for each row, but {title(marks)} is {describe(column)}.")
    if column.rounded:
        raise _indistinct(marks, column)
    if isinstance(column, Factor | Flags) or column.values.dtype.kind != "f":
        return categorical(column)
    # The whole number after this one is rounded to it.
    if (np.abs(column.floats()) >= 2**53).any():
        raise _indistinct(marks, column)
    if column.values.itemsize < 8:
        return categorical(column)
    codes, distinct = pd.factorize(column.values, sort=True)
    if isinstance(column, Dates | Durations):
        distinct = _in_whole_microseconds(distinct)
    if len(set(labels := tuple(map(exact_label, distinct.tolist())))) < len(labels):
        raise _indistinct(marks, column)
    return Factor(codes, labels)


def _in_whole_microseconds(days: Floats) -> Floats:
    """The last bit of a time in days depends on the unit or the text that it was read from."""
    fractions, whole = np.modf(days)
    return np.asarray(whole + np.rint(fractions * _MICROSECONDS_IN_DAY) / _MICROSECONDS_IN_DAY)


def _indistinct(node: Node, column: Numbers | Factor) -> DataError:
    if isinstance(column, Dates | Durations):
        cause = "times too fine"
        step = "Round them to milliseconds, or number the groups"
    elif isinstance(column, Factor):
        cause = "categories whose labels are too inexact"
        step = "Store them as valid text, or number the groups"
    else:
        cause = "values that are infinite, or too large"
        step = "Store them as text"
    return DataError(f"{title(node)} has {cause} to tell its groups apart. {step}.")
