"""Name the columns of a model for a reader: by variable and level, with the reference levels among them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple, TypeVar

from linkfit.data.order import natural_order
from linkfit.formula.encoder import INTERCEPT, CodedTerm, Encoder, Variable
from linkfit.formula.syntax import NAME, Call, names_in, title, walk

Labels = Mapping[str, str] | None
CROSS = " \N{MULTIPLICATION SIGN} "
T = TypeVar("T")
SURFACE_GROUPS = {"FO": "First order", "TWI": "Two-way interactions", "PQ": "Pure quadratic"}
_SPLINES = ("ns", "bs", "rcs", "s", "te")
# Quoted text is matched whole, so that no word in it is taken for a column. Nor is a function or a keyword.
_WORD = re.compile(rf'"[^"]*"|`([^`]*)`|((?>{NAME.pattern}))(?!\(| = )')


class Line(NamedTuple):
    """A coefficient, or a reference level, which has no column. Its key is the same in any model that has it.

    A line that stands for a whole `curve` has all the columns of that.
    """

    key: frozenset[str]
    label: str
    column: int | None
    curve: range = range(0)


class Group(NamedTuple):
    """A term and its lines. One plain column has one line, without a label. A group `apart` is a family's shape."""

    key: frozenset[str]
    label: str
    lines: list[Line]
    term: int | None
    apart: bool = False


def function_of(encoder: Encoder, at: int) -> str:
    """The function that a variable is written with, if any."""
    written = encoder.formula.variables[at]
    return written.function if isinstance(written, Call) else ""


def is_curve(variable: Variable) -> bool:
    """Whether a variable is a spline or an orthogonal polynomial, whose columns mean nothing singly."""
    calls = (node for node in walk(variable.expression) if isinstance(node, Call))
    # Only an orthogonal polynomial has a recurrence.
    return not variable.levels and any(
        call.function in _SPLINES or "recurrence" in dict(call.keywords) for call in calls
    )


def has_curve(encoder: Encoder, term: CodedTerm) -> bool:
    """Whether a term is a curve, or an interaction with one."""
    return any(is_curve(encoder.variables[at]) for at in term.variables)


def crossed(parts: list[list[T]]) -> list[tuple[T, ...]]:
    """One part from each variable for each column of a term, the first changing fastest."""
    return [cell[::-1] for cell in product(*parts[::-1])]


@dataclass(frozen=True)
class Names:
    """The names of an encoder's variables and levels, or the user's labels for them."""

    encoder: Encoder
    labels: Mapping[str, str]

    @cached_property
    def stems(self) -> list[str]:
        """Each variable's short name, or its full spelling if another has the same."""
        variables, written = self.encoder.variables, self.encoder.formula.variables
        uses = Counter(variable.name for variable in variables)
        return [v.name if uses[v.name] == 1 else title(node) for v, node in zip(variables, written, strict=True)]

    def of(self, name: str) -> str:
        """The label of a column, term or coefficient."""
        return self.labels.get(name, name)

    def relabelled(self, expression: str) -> str:
        """An expression, or a list of them, with labels for the columns in it."""
        return _WORD.sub(lambda word: self.labels.get(word[1] or word[2], word[0]), expression)

    def variable(self, at: int) -> str:
        """The label of a variable."""
        stem = self.stems[at]
        spelled = title(self.encoder.formula.variables[at])
        usual = SURFACE_GROUPS.get(function_of(self.encoder, at), stem)
        return self.labels.get(spelled, self.labels.get(stem, usual))

    def level(self, name: str, value: str) -> str:
        """The label of one of a column's values."""
        return self.labels.get(f"{name}[{value}]", value)

    def levels(self, at: int) -> list[str]:
        """The labels of a factor's levels."""
        variable = self.encoder.variables[at]
        return [self.level(variable.name, level) for level in variable.levels]

    def by_level(self, at: int, full: bool) -> bool:
        """Whether each of a variable's columns marks one level."""
        variable = self.encoder.variables[at]
        return bool(variable.levels) and (full or variable.contrast == "treatment")

    def ranks(self, at: int) -> list[int]:
        """Where each of a factor's levels comes in the order that a reader expects."""
        order = natural_order(self.encoder.variables[at].levels)
        return sorted(range(len(order)), key=order.__getitem__)

    def parts(self, at: int, full: bool) -> list[str]:
        """The labels of a variable's columns."""
        variable = self.encoder.variables[at]
        if self.by_level(at, full):
            return self.levels(at)[not full :]
        columns = variable.column_names(full=full)
        function = function_of(self.encoder, at)
        if variable.levels:
            return [self.labels.get(name, name[len(variable.name) + 1 : -1]) for name in columns]
        if function in SURFACE_GROUPS:
            return [self.labels.get(name, self._product(name)) for name in columns]
        if len(columns) == 1:
            return [self.variable(at)]
        word = "degree" if function == "poly" else "basis"
        return [self.labels.get(name, f"{word} {k}") for k, name in enumerate(columns, 1)]

    def _crossed_parts(self, at: int, full: bool) -> list[str]:
        """The labels of a variable's columns in an interaction, where a level such as 1 would read as a multiplier."""
        if len(self.encoder.variables[at].columns) == 1 and function_of(self.encoder, at) not in SURFACE_GROUPS:
            return [self._heading(at)]
        parts = self.parts(at, full)
        bare = self.by_level(at, full) and all(part.isdecimal() or part in ("False", "True") for part in parts)
        return [f"{self.variable(at)} = {part}" for part in parts] if bare else parts

    def _product(self, name: str) -> str:
        return self.of(name[:-2]) + "^2" if name.endswith("^2") else CROSS.join(map(self.of, name.split(":")))

    def groups(self, terms: Mapping[int, CodedTerm], *, intercept: bool) -> list[Group]:
        """Some terms with their lines, after the intercept if that is wanted or there is nothing else."""
        encoder = self.encoder
        key = frozenset([INTERCEPT])
        shown = encoder.formula.intercept and (intercept or not terms)
        first = [Group(key, self.of(INTERCEPT), [Line(key, "", 0)], None)] if shown else []
        return first + [self._group(number, term) for number, term in terms.items()]

    def _group(self, number: int, term: CodedTerm) -> Group:
        encoder = self.encoder
        coded = list(zip(term.variables, term.full, strict=True))
        variables = [encoder.variables[at] for at in term.variables]
        keys = crossed([list(v.column_names(full=full)) for v, full in zip(variables, term.full, strict=True)])
        plain = len(term.columns) == 1 and all(v.columns == (v.name,) for v in variables)
        parts = self.parts if len(coded) == 1 else self._crossed_parts
        texts = [""] if plain else [CROSS.join(cell) for cell in crossed([parts(*pair) for pair in coded])]
        lines = [
            Line(frozenset(key), text and self.labels.get(encoder.column_names[column], text), column)
            for key, text, column in zip(keys, texts, term.columns, strict=True)
        ]
        ranks = list(product(*(self._column_ranks(*pair) for pair in coded[::-1])))
        if len(coded) == 1 and self.by_level(*coded[0]) and not term.full[0]:
            reference = frozenset(variables[0].column_names(full=True)[:1])
            lines.insert(0, Line(reference, self.levels(term.variables[0])[0], None))
            ranks = [(rank,) for rank in self.ranks(term.variables[0])]
        lines = [lines[at] for at in sorted(range(len(lines)), key=ranks.__getitem__)]
        label = CROSS.join(map(self._heading, term.variables))
        if len(coded) > 1:
            label = self.labels.get(encoder.formula.term_labels[number], label)
        key = frozenset(self.stems[at] + "[]" * bool(encoder.variables[at].levels) for at in term.variables)
        return Group(key, label, lines, number)

    def _column_ranks(self, at: int, full: bool) -> Sequence[int]:
        if self.by_level(at, full):
            return self.ranks(at)[not full :]
        return range(len(self.encoder.variables[at].column_names(full=full)))

    def _heading(self, at: int) -> str:
        """A variable's label. One without its own borrows those of its columns."""
        label, variable = self.variable(at), self.encoder.variables[at]
        if not variable.levels and (values := named_values(self.labels, variable.name)):
            return f"{label} ({values[1]} vs {values[0]})"
        columns = {node.name for node in names_in(variable.expression)}
        if label != self.stems[at] or columns.isdisjoint(self.labels):
            return label
        # A curve is marked as one, so its function need not be named.
        if len(columns) == 1 and is_curve(variable):
            return self.of(*columns)
        return self.relabelled(label.removeprefix("I(")[:-1] if label.startswith("I(") else label)


def named_values(labels: Mapping[str, str], name: str) -> tuple[str, str] | None:
    """The labels of a column's 0 and 1, if it has just those and they say more than no and yes."""
    keys = sorted(key for key in labels if key.startswith(f"{name}["))
    if keys != [f"{name}[0]", f"{name}[1]"] or labels[keys[1]].casefold() == "yes":
        return None
    return labels[keys[0]], labels[keys[1]]


def joined(items: list[str]) -> str:
    """Items as in a sentence: a, b and c."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
