"""Parse formulas and expressions, with R's operator ranks."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from linkfit.errors import FormulaError
from linkfit.formula.calls import as_word, with_words_read
from linkfit.formula.syntax import NAME, WORDS, Call, Chain, Constant, Name, Node, Place, names_in, with_children

MOST_CHARACTERS = 5_000_000
MOST_DEPTH = 100

_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<name>{NAME.pattern})
    |(?P<quoted>`(?:[^`\\]|\\.)+`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>%in%|%%|%/%|:::?|\*\*|[<>=!]=|&&|\|\||[-+*/:^()~,=<>!&|$])
    |(?P<stray>\S)""",
    re.VERBOSE | re.DOTALL,
)
_SYNONYMS = {"**": "^", "&&": "&"}
_LEVELS = ("| ||", "&", "== != < <= > >=", "+ -", "* /", "%in% %% %/%", ":", "^")
_RANK = {operator: rank for rank, operators in enumerate(_LEVELS) for operator in operators.split()}
_PREFIX_RANK = {"!": _RANK["=="], "-": _RANK["^"], "+": _RANK["^"]}
# Only these are taken for packages, so that a slip for 'a:log(b)' does not lose its 'a'.
_PACKAGES = "base stats splines rsm rms Hmisc MASS car boot mgcv survival lme4 dplyr forcats".split()  # noqa: SIM905


@dataclass(frozen=True)
class Parsed:
    """The two sides of a formula. A one-sided formula has no `left`."""

    left: Node | None
    right: Node

    @cached_property
    def names(self) -> list[Name]:
        """Every mention of a column."""
        return [name for side in (self.left, self.right) if side for name in names_in(side)]


def parse_formula(text: object) -> Parsed:
    """Parse ``response ~ terms`` or ``~ terms``."""
    if not isinstance(text, str):
        raise FormulaError(
            f"A formula is text, such as 'y ~ x + z', not a {type(text).__name__}. It comes before the data."
        )
    return _parse_formula(text)


@lru_cache(maxsize=256)
def _parse_formula(text: str) -> Parsed:
    parser = _Parser(text)
    left = None if parser.next.text == "~" else _with_single_bars(parser.expression())
    parser.expect("~", "A formula has the form 'response ~ predictors'.")
    right = parser.expression()
    parser.finish()
    return Parsed(left, right)


@lru_cache(maxsize=256)
def parse_expression(text: str) -> Node:
    """Parse one expression, such as ``age > 40 & sex == "f"``."""
    parser = _Parser(text)
    node = parser.expression()
    parser.finish()
    return _with_single_bars(node)


def _with_single_bars(node: Node) -> Node:
    """In a calculation `||` is `|`. Only in a random term do they differ."""
    if isinstance(node, Call) and node.function not in ("(", "!", "-", "+"):
        return node
    node = with_children(node, _with_single_bars)
    if isinstance(node, Chain) and "||" in node.operators:
        return replace(node, operators=("|",) * len(node.operators))
    return node


class _Token(NamedTuple):
    kind: str
    text: str
    place: Place


class _Parser:
    """Precedence climbing over a list of tokens."""

    def __init__(self, text: str) -> None:
        if len(text) > MOST_CHARACTERS:
            raise FormulaError(f"A formula may have {MOST_CHARACTERS:,} characters. Use '.' for all other columns.")
        self._text = text
        self._tokens = [
            _Token(str(match.lastgroup), _SYNONYMS.get(match[0], match[0]), Place(text, *match.span()))
            for match in _TOKEN.finditer(text)
        ]
        self._tokens.append(_Token("end", "", Place(text, len(text), len(text))))
        self._at = 0
        self._frame: str | None = None

    @property
    def next(self) -> _Token:
        return self._tokens[self._at]

    def expect(self, symbol: str, advice: str) -> None:
        if self.next.text != symbol:
            raise self._unexpected(repr(symbol), advice)
        self._at += 1

    def finish(self) -> None:
        if self.next.kind != "end":
            raise self._unexpected("an operator or the end", "Join terms with '+'.")

    def expression(self, least_rank: int = 0, depth: int = 0) -> Node:
        if depth > MOST_DEPTH:
            raise self.next.place.error(f"This is nested over {MOST_DEPTH} levels deep. Make a column of a part of it.")
        start = self.next.place
        node = self._operand(depth + 1)
        while (rank := _RANK.get(self.next.text, -1)) >= least_rank:
            depth += 1
            operators = []
            operands = [node]
            while _RANK.get(self.next.text) == rank:
                operators.append(self._take().text)
                # Only the power groups from the right.
                operands.append(self.expression(rank + (operators[-1] != "^"), depth))
            if operators[0] in ("==", "!="):
                operands[1:] = map(as_word, operands[1:])
            node = Chain(tuple(operators), tuple(operands), self._since(start))
        return node

    def _operand(self, depth: int) -> Node:
        kind, text, place = self.next
        if kind in ("end", "stray") or (kind == "symbol" and text != "(" and text not in _PREFIX_RANK):
            raise self._unexpected("a name, a number or '('", "Complete the formula or remove the operator.")
        self._at += 1
        if kind == "number":
            return Constant(float(text.removesuffix("L")), place)
        if kind != "symbol" and self.next.text in ("$", "::", ":::"):
            return self._qualified(text, place, depth)
        if kind in ("string", "quoted"):
            inner = re.sub(r"\\([\\`'\"])", r"\1", text[1:-1])
            return Constant(inner, place) if kind == "string" else Name(inner, place)
        if kind == "name":
            if self.next.text == "(":
                return self._call(text, place, depth)
            return Constant(WORDS[text], place) if text in WORDS else Name(text, place)
        operand = self.expression(_PREFIX_RANK.get(text, 0), depth)
        if text == "(":
            self.expect(")", "Close the bracket.")
        return Call(text, (operand,), (), self._since(place))

    def _qualified(self, owner: str, start: Place, depth: int) -> Node:
        """What follows `package::` or `frame$`, which say nothing here."""
        if self._take().text != "$":
            if owner not in _PACKAGES:
                raise start.error(f"{owner!r} is not a package that formulas know. For an interaction, write one ':'.")
        elif self._frame not in (None, owner):
            raise start.error(f"This reads both {self._frame} and {owner}. Put all columns in one table.")
        else:
            self._frame = owner
        if self.next.kind not in ("name", "quoted"):
            raise self._unexpected("a name", "Complete the formula.")
        if self._tokens[self._at + 1].text in ("$", "::", ":::"):
            raise start.error("A name has at most one '$' or '::' before it. Name the column alone.")
        return replace(self._operand(depth), place=self._since(start))

    def _argument(self, depth: int) -> Node:
        if self.next.text != "~":
            return _with_single_bars(self.expression(0, depth))
        start = self._take().place
        return Call("~", (self.expression(0, depth),), (), self._since(start))

    def _call(self, function: str, start: Place, depth: int) -> Call:
        self._at += 1
        arguments = []
        keywords = []
        while self.next.text != ")":
            if self.next.kind == "name" and self._tokens[self._at + 1].text == "=":
                key = self._take().text
                self._at += 1
                keywords.append((key, self._argument(depth)))
            else:
                arguments.append(self._argument(depth))
            if self.next.text != ",":
                break
            self._at += 1
        self.expect(")", f"Close the bracket of {function}(, and put commas between its arguments.")
        return with_words_read(Call(function, tuple(arguments), tuple(keywords), self._since(start)))

    def _take(self) -> _Token:
        self._at += 1
        return self._tokens[self._at - 1]

    def _since(self, start: Place) -> Place:
        return Place(self._text, start.start, self._tokens[self._at - 1].place.stop)

    def _unexpected(self, wanted: str, advice: str) -> FormulaError:
        kind, text, place = self.next
        if text == "[":
            advice = "Formulas cannot index. Name the column, choose rows with subset=, or put backticks around a name."
        elif kind == "stray" or text == "$":
            advice = "Close the quote." if text in "`'\"" else "Put backticks around a name with such characters."
        elif text == "=" and wanted != "'~'":
            advice = "Compare with '=='."
        elif kind in ("name", "number"):
            advice += " A name with spaces, or one that starts with a digit, needs backticks: `dose mg`."
        return place.error(f"Expected {wanted}, but found {repr(text) if text else 'the end'}. {advice}")
