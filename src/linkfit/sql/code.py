"""Pieces of SQL that every dialect reads alike, and that Python's operators combine."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

from linkfit.errors import LinkfitError

MOST_CHARACTERS = 20_000_000
# Databases limit the depth of an expression, and each operand of a chain is one level deeper.
_LONGEST_CHAIN = 50


class Rank(IntEnum):
    """How loosely an expression is bound."""

    ATOM = 0
    PRODUCT = 1
    SUM = 2
    TEST = 3


@dataclass(frozen=True, slots=True)
class Sql:
    """An expression. `&` and `|` are AND and OR."""

    text: str
    rank: Rank = Rank.ATOM

    def __post_init__(self) -> None:
        if len(self.text) > MOST_CHARACTERS:
            raise LinkfitError(f"The SQL would pass the limit of {MOST_CHARACTERS:,} characters. Use fewer terms.")

    def __str__(self) -> str:
        return self.within(Rank.ATOM)

    def within(self, rank: Rank) -> str:
        """The text, in brackets if it is looser than a rank."""
        return self.text if self.rank <= rank else f"({self.text})"

    def __add__(self, other: "Sql | float") -> "Sql":
        return _arithmetic(self, "+", other, Rank.SUM)

    def __sub__(self, other: "Sql | float") -> "Sql":
        return _arithmetic(self, "-", other, Rank.SUM)

    def __mul__(self, other: "Sql | float") -> "Sql":
        return _arithmetic(self, "*", other, Rank.PRODUCT)

    def __truediv__(self, other: "Sql | float") -> "Sql":
        return _arithmetic(self, "/", other, Rank.PRODUCT)

    def __radd__(self, other: float) -> "Sql":
        return literal(other) + self

    def __rsub__(self, other: float) -> "Sql":
        return literal(other) - self

    def __rmul__(self, other: float) -> "Sql":
        return literal(other) * self

    def __rtruediv__(self, other: float) -> "Sql":
        return literal(other) / self

    def __pow__(self, other: "Sql | float") -> "Sql":
        return call("POWER", self, other)

    def __neg__(self) -> "Sql":
        # The brackets keep two minus signs from making a comment.
        return Sql(f"(-{self})")

    def __and__(self, other: "Sql") -> "Sql":
        return NEVER if NEVER in (self, other) else Sql(f"{self} AND {other}", Rank.TEST)

    def __or__(self, other: "Sql") -> "Sql":
        return any_of([self, other])

    def test(self, operator: str, other: "Sql | float") -> "Sql":
        """A comparison."""
        return Sql(f"{self.within(Rank.SUM)} {operator} {literal(other).within(Rank.SUM)}", Rank.TEST)

    def is_(self, word: str) -> "Sql":
        """A test that is never NULL, such as IS NOT TRUE."""
        return Sql(f"{self} IS {word}", Rank.TEST)


NULL = Sql("CAST(NULL AS DOUBLE PRECISION)")
NEVER = Sql("FALSE")
ZERO = Sql("0e0")


def literal(value: Sql | float) -> Sql:
    """A number with all its digits. Without an exponent, DuckDB would take it for a decimal, and others as whole."""
    if isinstance(value, Sql):
        return value
    if math.isnan(value):
        return NULL
    text = repr(min(abs(float(value)), 1e308)).removesuffix(".0")
    size = Sql(text if "e" in text else f"{text}e0")
    return -size if value < 0 else size


def _arithmetic(left: Sql, operator: str, right: Sql | float, rank: Rank) -> Sql:
    if rank == Rank.SUM and not isinstance(right, Sql) and right <= 0:
        return _arithmetic(left, "-" if operator == "+" else "+", -right, rank) if right else left
    return Sql(f"{left.within(rank)} {operator} {literal(right).within(Rank(rank - 1))}", rank)


def call(function: str, *arguments: Sql | float) -> Sql:
    """A function of some arguments."""
    return Sql(f"{function}({', '.join(literal(each).text for each in arguments)})")


def cast(value: Sql, kind: str = "DOUBLE PRECISION") -> Sql:
    """A value as another type."""
    return Sql(f"CAST({value.text} AS {kind})")


def case(branches: Iterable[tuple[Sql, Sql | float]], otherwise: Sql | float | None = None) -> Sql:
    """The value of the first condition that holds, which without one is NULL."""
    parts = [f"WHEN {test.text} THEN {literal(value).text}" for test, value in branches if test != NEVER]
    if not parts:
        return NULL if otherwise is None else literal(otherwise)
    parts += [] if otherwise is None else [f"ELSE {literal(otherwise).text}"]
    return Sql(f"CASE {' '.join(parts)} END")


def total(parts: Iterable[Sql], joint: str = " + ") -> Sql:
    """A sum."""
    return _chain([part for part in parts if part != ZERO], joint, Rank.SUM) or ZERO


def any_of(tests: Iterable[Sql]) -> Sql:
    """Whether one of some conditions holds."""
    return _chain([test for test in tests if test != NEVER], " OR ", Rank.TEST) or NEVER


def _chain(parts: Sequence[Sql], joint: str, rank: Rank) -> Sql | None:
    if len(parts) < 2:
        return parts[0] if parts else None
    if len(parts) <= _LONGEST_CHAIN:
        return Sql(joint.join(part.within(Rank(rank - 1)) for part in parts), rank)
    runs = (_chain(parts[at : at + _LONGEST_CHAIN], joint, rank) for at in range(0, len(parts), _LONGEST_CHAIN))
    return _chain([run for run in runs if run], joint, rank)


def polynomial(x: Sql, coef: Sequence[float]) -> Sql:
    """By Horner's rule, with the constant first in `coef`. Its brackets open on the left, which spares a parser."""
    value = literal(coef[-1])
    for each in coef[-2::-1]:
        value = value * x + each
    return value
