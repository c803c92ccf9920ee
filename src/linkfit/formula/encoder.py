"""The encoder: all that a formula has learned, and the columns of the model matrix that follow from it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import TYPE_CHECKING, Any

from linkfit.data.columns import Dates, Factor, Flags, Numbers, label
from linkfit.data.table import MOST_LEVELS, Table, Tables
from linkfit.errors import DataError
from linkfit.formula import factors
from linkfit.formula.calls import LABEL_FUNCTIONS, bind, numeric_ref
from linkfit.formula.contrasts import CONTRASTS
from linkfit.formula.evaluate import check_finite, describe_row, evaluate, freeze, level_key
from linkfit.formula.learned import exponents
from linkfit.formula.parser import parse_expression
from linkfit.formula.syntax import Call, Chain, Constant, Name, Node, names_in, spell, title, walk, with_children
from linkfit.formula.terms import Formula, expand, unwrapped, within
from linkfit.formula.values import ColumnSet, categorical, count, describe, numeric, present_levels

if TYPE_CHECKING:
    from linkfit.formula.random import RandomFactor

_ROWS_PER_LEVEL = 100
INTERCEPT = "(Intercept)"
_KEEP_CODING = ("C", "factor", "as.factor", "droplevels", "addNA", "relevel", "infreq", "lump", "I", "(")


@dataclass(frozen=True, slots=True)
class Variable:
    """One expression of a formula, frozen.

    Attributes
    ----------
    expression
        The expression, with what it learned as constants.
    name
        The stem of its coefficients' names: `rank` for `factor(rank)`.
    levels, contrast
        A factor's levels, the reference first, and the name of its coding. Numbers have no levels.
    columns
        The names of a numeric variable's columns, of which a spline has several.
    """

    expression: Node
    name: str
    levels: tuple[str, ...] = ()
    contrast: str = "treatment"
    columns: tuple[str, ...] = ()

    def column_names(self, *, full: bool) -> Sequence[str]:
        """The names of its columns in a term that codes it in full, or by contrasts."""
        if not self.levels:
            return self.columns
        return [
            f"{self.name}[{part}]" for part in (self.levels if full else CONTRASTS[self.contrast].names(self.levels))
        ]


@dataclass(frozen=True, slots=True)
class CodedTerm:
    """A term's variables, whether each has a column for every level, and where its columns are."""

    variables: tuple[int, ...]
    full: tuple[bool, ...]
    columns: range


@dataclass(frozen=True)
class Encoder:
    """Says how any row becomes a row of the model matrix. It holds no data, and converts to and from JSON.

    `zones` has the time zone of each column of dates that came with one. `random` has the groupings of any random
    terms, which take no part in the model matrix.
    """

    formula: Formula
    variables: tuple[Variable, ...]
    offsets: tuple[Node, ...]
    zones: tuple[tuple[str, str], ...] = ()
    random: tuple["RandomFactor", ...] = ()

    @cached_property
    def readers(self) -> dict[str, list[Variable]]:
        """For each column of the data, the variables that read it."""
        found: dict[str, list[Variable]] = {}
        for variable in self.variables:
            for name in {node.name for node in names_in(variable.expression)}:
                found.setdefault(name, []).append(variable)
        return found

    @cached_property
    def terms(self) -> tuple[CodedTerm, ...]:
        """The formula's terms, coded by R's rule.

        A factor gets contrasts if the rest of its term lies within an earlier term, and otherwise a column for
        every level. Without an intercept, the first factor gets every level too.
        """
        coded = []
        holders: list[set[int]] = [set() for _ in self.variables]
        start = int(self.formula.intercept)
        spanned = {part: has or bool(self.formula.strata) for part, has in self.formula.intercepts.items()}
        for number, term in enumerate(self.formula.terms):
            full = []
            width = 1
            part = self.formula.owner(term[0])
            for at in term:
                variable = self.variables[at]
                if variable.levels:
                    rest = [holders[other] for other in term if other != at]
                    full.append(not spanned[part] or (bool(rest) and not set.intersection(*rest)))
                    width *= len(variable.levels) - (not full[-1])
                    spanned[part] = True
                else:
                    full.append(False)
                    width *= len(variable.columns)
            for at in term:
                holders[at].add(number)
            coded.append(CodedTerm(term, tuple(full), range(start, start + width)))
            start += width
        return tuple(coded)

    @cached_property
    def width(self) -> int:
        """The number of columns in the model matrix."""
        return self.terms[-1].columns.stop if self.terms else int(self.formula.intercept)

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        """The name of each coefficient. Within a term, the first variable changes fastest."""
        names = [INTERCEPT] if self.formula.intercept else []
        for term in self.terms:
            parts = [
                self.variables[at].column_names(full=full) for at, full in zip(term.variables, term.full, strict=True)
            ]
            own = parts[0] if len(parts) == 1 else (":".join(cell[::-1]) for cell in product(*parts[::-1]))
            owner = self.formula.owner(term.variables[0])
            names += (within(owner, name) for name in own) if owner else own
        if len(set(names)) < len(names):
            seen: Counter[str] = Counter()
            for at, name in enumerate(names):
                seen[name] += 1
                if seen[name] > 1:
                    names[at] = f"{name}.{seen[name]}"
        return tuple(names)

    def part(self, name: str) -> "Encoder":
        """One part of the model by itself."""
        formula = self.formula
        if not formula.parts:
            return self
        variables = tuple(variable for at, variable in enumerate(self.variables) if formula.owner(at) == name)
        own = formula.part(name)
        return Encoder(own, variables, self.offsets if own.offsets else (), self.zones)

    def part_columns(self, name: str) -> tuple[int, ...]:
        """Where that part's columns are among all."""
        terms = (term for term in self.terms if self.formula.owner(term.variables[0]) == name)
        return *range(self.formula.intercepts[name]), *(column for term in terms for column in term.columns)

    @property
    def expressions(self) -> list[Node]:
        """The frozen variables and offsets."""
        return [*(variable.expression for variable in self.variables), *self.offsets]

    @property
    def numeric_expressions(self) -> list[Node]:
        """Those of them that are not factors."""
        return [*(variable.expression for variable in self.variables if not variable.levels), *self.offsets]

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The columns of data that encoding a row reads."""
        return tuple(dict.fromkeys(name.name for node in self.expressions for name in names_in(node)))

    def to_json(self) -> dict[str, Any]:
        """The encoder as plain values."""
        return {
            "formula": str(self.formula),
            "variables": {
                self.formula.written((at,)): {
                    "expression": spell(frozen.expression),
                    "name": frozen.name,
                    "levels": list(frozen.levels),
                    "contrast": frozen.contrast,
                    "columns": list(frozen.columns),
                }
                for at, frozen in enumerate(self.variables)
            },
            "terms": [list(term) for term in self.formula.terms],
            "offsets": [spell(offset) for offset in self.offsets],
            "zones": dict(self.zones),
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Encoder":
        """Rebuild an encoder from `to_json`'s values."""
        outline = expand(saved["formula"])
        terms = tuple(map(tuple, saved["terms"]))
        variables = tuple(
            Variable(
                as_frozen(parse_expression(v["expression"])),
                v["name"],
                tuple(v["levels"]),
                v["contrast"],
                tuple(v["columns"]),
            )
            for v in saved["variables"].values()
        )
        owned = [unwrapped(parse_expression(text)) for text in saved["variables"]]
        written = tuple(
            _with_refs_quoted(node, variable.expression) for (_, node), variable in zip(owned, variables, strict=True)
        )
        owners = tuple(owner for owner, _ in owned) if outline.parts else ()
        formula = replace(outline, variables=written, terms=terms, owners=owners)
        offsets = tuple(as_frozen(parse_expression(text)) for text in saved["offsets"])
        return cls(formula, variables, offsets, tuple(saved.get("zones", {}).items()))


def as_frozen(node: Node) -> Node:
    """A saved expression, which has nothing left to learn."""
    node = with_children(node, as_frozen)
    return replace(node, frozen=True) if isinstance(node, Call) else node


def _with_refs_quoted(written: Node, frozen: Node) -> Node:
    """Format version 1 took a number in `relevel` for a label. In quotes it stays one when the model is refitted."""
    if not any(map(numeric_ref, walk(frozen))):
        return written
    ref = numeric_ref(written)
    return with_children(
        written,
        lambda child: (
            Constant(label(ref.value), ref.place) if ref and child is ref else _with_refs_quoted(child, frozen)
        ),
    )


def learn_encoder(
    formula: Formula, rows: Tables | Table, coding: Iterable[tuple[str, float, float]] = (), size: int = 0
) -> Encoder:
    """Learn a formula's transforms and levels from the rows to be fitted, `size` of them if that is known.

    `coding` names the columns that enter in coded units, each with the values that are coded -1 and +1.
    """
    tables = Tables.of(rows) if isinstance(rows, Table) else rows
    coded = {name: ((low + high) / 2, (high - low) / 2) for name, low, high in coding if (low, high) != (-1, 1)}
    variables = [_learn_variable(node, _coded(node, coded), tables) for node in formula.variables]
    found = [at for at, variable in enumerate(variables) if not variable.columns and not variable.levels]
    for at, table in zip(found, tables.digests([level_key(variables[at].expression) for at in found]), strict=True):
        written = formula.variables[at]
        variable = variables[at]
        levels = used_levels(written, categorical(evaluate(variable.expression, table)), table, size)
        if len(levels) < 2:
            raise DataError(
                f"{title(written)} has only one level, {levels[0]!r}, in the rows used, after any "
                "subset and missing values. Remove it from the formula."
            )
        variables[at] = Variable(variable.expression, variable.name, levels, variable.contrast)
    offsets = tuple([freeze(offset, tables) for offset in formula.offsets])
    columns = tables.example.columns.items()
    zones = tuple([(name, column.zone) for name, column in columns if isinstance(column, Dates) and column.zone])
    return Encoder(formula, tuple(variables), offsets, zones)


def _coded(node: Node, coded: Mapping[str, tuple[float, float]]) -> Node:
    if not coded or isinstance(node, Constant) or (isinstance(node, Call) and node.function in LABEL_FUNCTIONS):
        return node
    if isinstance(node, Chain):
        return replace(node, operands=tuple(_coded(operand, coded) for operand in node.operands))
    if isinstance(node, Call):
        return replace(node, arguments=tuple(_coded(argument, coded) for argument in node.arguments))
    if node.name not in coded:
        return node
    return Call("scale", (node, *(Constant(value, node.place) for value in coded[node.name])), (), node.place)


def _learn_variable(written: Node, meant: Node, tables: Tables) -> Variable:
    """A frozen variable. That of a factor has no levels yet."""
    if meant is written and isinstance(written, Name) and type(tables.example.columns.get(written.name)) is Numbers:
        return Variable(written, written.name, columns=(written.name,))
    node = freeze(meant, tables)
    sample = evaluate(node, tables.example)
    name = title(written)
    if isinstance(sample, Flags):
        if not isinstance(node, Name):
            # A comparison with an undefined value is neither true nor false.
            tables.parts.sum(lambda table: check_finite(numeric(evaluate(node, table)), written, table))
        return Variable(node, name, categorical(sample).levels)
    if isinstance(sample, Numbers):
        return Variable(node, name, columns=(name,))
    if isinstance(sample, ColumnSet):
        return Variable(node, name, columns=_matrix_names(written, node, len(sample.values), tables.example))
    if not isinstance(sample, Factor):
        raise written.place.error(f"{name} is {describe(sample)}, the same for every row, so it cannot be a term.")
    return Variable(node, stem(written), contrast=_contrast(node, tables.example))


def used_levels(written: Node, factor: Factor, table: Table, size: int = 0) -> tuple[str, ...]:
    """The levels that some row has. Every row must have one."""
    if factor.codes.min() < 0:
        raise DataError(
            f"{title(written)} has no level for {describe_row(written, table, int(factor.codes.argmin()))}. "
            "Extend the levels or breaks, or leave such rows out."
        )
    # Some rows from all along a column nearly always show every level.
    stride = max(len(factor.codes) // (_ROWS_PER_LEVEL * len(factor.levels)), 1)
    levels = present_levels(factor.take(slice(None, None, stride)))
    if stride > 1 and len(levels) < len(factor.levels):
        levels = present_levels(factor)
    if len(levels) > MOST_LEVELS or len(levels) > max(1_000, 0.9 * (size or len(table))):
        raise DataError(
            f"{title(written)} has {len(levels):,} levels in {size or len(table):,} rows, so it looks like an "
            f"identifier. Remove it or group its levels. The limit is {MOST_LEVELS:,} levels, if most are repeated."
        )
    return levels


def stem(node: Node) -> str:
    """A factor is named after what it was made from."""
    if isinstance(node, Call) and node.function in factors.FUNCTIONS:
        return stem(bind(node).get("x") or node.arguments[0])
    return title(node)


def _contrast(node: Node, table: Table) -> str:
    """The coding that the outermost call to choose one chose."""
    if not isinstance(node, Call) or node.function not in _KEEP_CODING:
        return "poly" if isinstance(node, Call) and node.function in ("ordered", "as.ordered") else "treatment"
    bound = bind(node)
    if node.function != "C":
        return _contrast(bound["x"], table)
    return str(evaluate(bound["contrast"], table)) if "contrast" in bound else "treatment"


def _matrix_names(node: Node, frozen: Node, width: int, table: Table) -> tuple[str, ...]:
    if isinstance(node, Call) and node.function in ("FO", "TWI", "PQ"):
        names = [title(argument) for argument in node.arguments]
        pairs = [f"{a}:{b}" for a, b in combinations(names, 2)]
        return tuple({"FO": names, "TWI": pairs, "PQ": [f"{name}^2" for name in names]}[node.function])
    if isinstance(frozen, Call) and frozen.function == "poly":
        bound = bind(frozen)
        if isinstance(x := evaluate(bound["x"], table), ColumnSet) and len(x.values) > 1:
            terms = exponents(len(x.values), count(evaluate(bound["degree"], table)))
            return tuple(f"{title(node)}[{'.'.join(map(str, powers))}]" for powers in terms)
    return tuple(f"{title(node)}[{k}]" for k in range(1, width + 1)) if width > 1 else (title(node),)
