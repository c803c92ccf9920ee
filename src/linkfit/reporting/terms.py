"""Name the columns of a model for a reader: by variable and level, with the reference levels among them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

from linkfit.data.order import natural_order
from linkfit.errors import LinkfitError, suggestion
from linkfit.formula.encoder import INTERCEPT, CodedTerm, Encoder
from linkfit.formula.syntax import Call, names_in, title

Labels = Mapping[str, str] | None
CROSS = " \N{MULTIPLICATION SIGN} "
SURFACE_GROUPS = {"FO": "First order", "TWI": "Two-way interactions", "PQ": "Pure quadratic"}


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


def crossed(parts: list[list[str]]) -> list[tuple[str, ...]]:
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

    def variable(self, at: int) -> str:
        """The label of a variable."""
        stem = self.stems[at]
        spelled = title(self.encoder.formula.variables[at])
        usual = SURFACE_GROUPS.get(function_of(self.encoder, at), stem)
        return self.labels.get(spelled, self.labels.get(stem, usual))

    def levels(self, at: int) -> list[str]:
        """The labels of a factor's levels."""
        variable = self.encoder.variables[at]
        return [self.labels.get(f"{variable.name}[{level}]", level) for level in variable.levels]

    def by_level(self, at: int, full: bool) -> bool:
        """Whether each of a variable's columns marks one level."""
        variable = self.encoder.variables[at]
        return bool(variable.levels) and (full or variable.contrast == "treatment")

    def is_curve(self, at: int) -> bool:
        """Whether a variable is a spline or an orthogonal polynomial, whose columns mean nothing singly."""
        function, frozen = function_of(self.encoder, at), self.encoder.variables[at].expression
        orthogonal = function == "poly" and isinstance(frozen, Call) and "recurrence" in dict(frozen.keywords)
        return orthogonal or function in ("ns", "bs", "rcs")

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
        label = self.labels.get(encoder.formula.term_labels[number], CROSS.join(map(self._heading, term.variables)))
        key = frozenset(self.stems[at] + "[]" * bool(encoder.variables[at].levels) for at in term.variables)
        return Group(key, label, lines, number)

    def _column_ranks(self, at: int, full: bool) -> Sequence[int]:
        if self.by_level(at, full):
            return self.ranks(at)[not full :]
        return range(len(self.encoder.variables[at].column_names(full=full)))

    def _heading(self, at: int) -> str:
        """A curve without a label of its own takes that of its column."""
        label = self.variable(at)
        if not self.is_curve(at) or label != self.stems[at]:
            return label
        name, *others = {node.name for node in names_in(self.encoder.variables[at].expression)}
        return label if others else self.labels.get(name, label)


def joined(items: list[str]) -> str:
    """Items as in a sentence: a, b and c."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def checked_labels(labels: Labels, encoders: Iterable[Encoder]) -> dict[str, str]:
    """The user's labels, each of which must name something in one of the models."""
    return labels_among(labels, (name for encoder in encoders for name in _nameable(encoder)))


def labels_among(labels: Labels, names: Iterable[str]) -> dict[str, str]:
    """The user's labels, each of which must be for one of some names."""
    if not isinstance(labels, Mapping | None):
        raise LinkfitError(f"labels= takes a label for each name, as in {{'age': 'Age (years)'}}, not {labels!r}.")
    known = dict.fromkeys(names) if labels else {}
    for name in labels or {}:
        if name not in known:
            raise LinkfitError(f"There is no {name!r} to label. {suggestion(name, list(known))}")
    return {name: str(label) for name, label in (labels or {}).items()}


def _nameable(encoder: Encoder) -> Iterator[str]:
    formula = encoder.formula
    yield from (*formula.term_labels, *encoder.column_names, *map(title, formula.variables))
    yield from [title(formula.response)] if formula.response else []
    yield from encoder.inputs
    for variable in encoder.variables:
        yield from (variable.name, *variable.column_names(full=True))
