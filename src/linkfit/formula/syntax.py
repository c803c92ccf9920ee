"""The tree that a formula is parsed into, and its spelling as text."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from linkfit.errors import FormulaError

Scalar = float | bool | str
Literal = Scalar | tuple[Scalar, ...]

NAME = re.compile(r"(?:[^\W\d]|\.(?!\d))(?:[\w.]|[^\x00-\x7f\s“”‘’−–×])*")  # noqa: RUF001
WORDS: dict[str, Scalar] = {"TRUE": True, "True": True, "FALSE": False, "False": False, "Inf": math.inf}
WORDS |= dict.fromkeys(("NA_real_", "NA_integer_", "NA_character_"), math.nan)
DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TIGHT = {"^", ":", "/"}
_EXCERPT = 40


@dataclass(frozen=True, slots=True)
class Place:
    """A stretch of a formula's text."""

    text: str
    start: int
    stop: int

    def error(self, message: str) -> FormulaError:
        """An error that points at this place."""
        first, last = max(self.start - _EXCERPT, 0), min(self.stop, self.start + _EXCERPT)
        before = ("..." if first else "") + self.text[first : self.start]
        after = self.text[self.start : last + _EXCERPT] + ("..." if last + _EXCERPT < len(self.text) else "")
        line = re.sub(r"\s", " ", before + after)
        return FormulaError(f"{message}\n    {line}\n    {' ' * len(before)}{'^' * max(last - self.start, 1)}")


@dataclass(frozen=True, slots=True)
class Name:
    """A column. An `exact` name matches none that differs in case."""

    name: str
    place: Place = field(compare=False)
    exact: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True)
class Constant:
    """A number, a truth value, a string, or a vector of them. NaN is NA. A `word`, such as `T`, keeps its spelling."""

    value: Literal
    place: Place = field(compare=False)
    word: str | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Call:
    """A function call. As in R, brackets and the prefix operators are calls too, named `(`, `-`, `+`, `!` and `~`.

    A `frozen` call has all that it learned among its arguments.
    """

    function: str
    arguments: tuple["Node", ...]
    keywords: tuple[tuple[str, "Node"], ...]
    place: Place = field(compare=False)
    frozen: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True)
class Chain:
    """Operands joined from left to right by operators of one rank. It is flat, so a long sum is not deep."""

    operators: tuple[str, ...]
    operands: tuple["Node", ...]
    place: Place = field(compare=False)


Node = Name | Constant | Call | Chain


def children(node: Node) -> tuple[Node, ...]:
    """The nodes directly below a node."""
    if isinstance(node, Call):
        return node.arguments + tuple(value for _, value in node.keywords)
    return node.operands if isinstance(node, Chain) else ()


def with_children(node: Node, change: Callable[[Node], Node]) -> Node:
    """A node with each of the nodes directly below it changed."""
    if isinstance(node, Call):
        keywords = tuple((key, change(value)) for key, value in node.keywords)
        return replace(node, arguments=tuple(map(change, node.arguments)), keywords=keywords)
    return replace(node, operands=tuple(map(change, node.operands))) if isinstance(node, Chain) else node


def is_na(value: object) -> bool:
    """Whether a value is the constant NA."""
    return isinstance(value, float) and math.isnan(value)


def walk(node: Node) -> Iterator[Node]:
    """A node and all below it, in reading order."""
    yield node
    for child in children(node):
        yield from walk(child)


def names_in(node: Node) -> list[Name]:
    """The columns that an expression reads."""
    return [node] if isinstance(node, Name) else [part for part in walk(node) if isinstance(part, Name)]


def spell(node: Node) -> str:
    """Write a node as text that parses back to the same values, spaced as R would."""
    match node:
        case Name(name):
            return name if NAME.fullmatch(name) and name not in WORDS else _quoted(name, "`")
        case Constant(value):
            return node.word or _spell_literal(value)
        case Chain(operators, operands):
            joints = (operator if operator in _TIGHT else f" {operator} " for operator in operators)
            return spell(operands[0]) + "".join(j + spell(o) for j, o in zip(joints, operands[1:], strict=True))
        case Call("(", (inner,)):
            return f"({spell(inner)})"
        case Call("-" | "+" | "!" | "~", (inner,)):
            return node.function + spell(inner)
    parts = [*map(spell, node.arguments), *(f"{key} = {spell(value)}" for key, value in node.keywords)]
    return f"{node.function}({', '.join(parts)})"


def title(node: Node) -> str:
    """How an expression is named in results: its spelling, but a plain column needs no backticks."""
    return node.name if isinstance(node, Name) else spell(node)


def _spell_literal(value: Literal) -> str:
    if isinstance(value, tuple):
        return f"c({', '.join(map(_spell_literal, value))})"
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, str):
        return _quoted(value, '"')
    if is_na(value):
        return "NA_real_"
    number = repr(abs(float(value))).removesuffix(".0").replace("inf", "Inf")
    return f"(-{number})" if value < 0 else number


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote
