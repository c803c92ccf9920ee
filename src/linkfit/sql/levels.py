"""Factors in SQL. A factor is known by the conditions under which a row has each level, so no label is computed."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from linkfit.data.columns import FLAG_LEVELS, exact_label, label
from linkfit.formula.factors import OTHER
from linkfit.formula.labels import NA_LEVEL
from linkfit.sql.code import NEVER, Rank, Sql, any_of, call, case, cast
from linkfit.sql.dialects import Dialect

# A label has 15 digits.
_ROUNDING = 5e-15
_SPELLINGS = {"FALSE": ("false", "f", "0", "0.0"), "TRUE": ("true", "t", "1", "1.0")}


@dataclass(frozen=True)
class Levels:
    """A factor.

    Attributes
    ----------
    has
        Gives the condition that a row has one of some levels. Where it does not hold, it may be NULL.
    missing
        The condition that a row lacks a value.
    listed
        All the levels, if a row can have a value and yet none of them.
    """

    has: Callable[[Sequence[str]], Sql]
    missing: Sql
    listed: tuple[str, ...] | None = None

    @property
    def absent(self) -> Sql:
        """The condition that a row has no level."""
        return self.missing if self.listed is None else self.has(self.listed).is_("NOT TRUE")


def _among(value: Sql, choices: Sequence[Sql]) -> Sql:
    if len(choices) < 2:
        return value.test("=", choices[0]) if choices else NEVER
    return Sql(f"{value} IN ({', '.join(each.text for each in choices)})", Rank.TEST)


def _number(level: str) -> float | None:
    """The number whose label this is."""
    try:
        value = float(level)
    except ValueError:
        return None
    return value if level in (label(value), exact_label(value)) and abs(value) < 1e308 else None


def are_distinct(levels: Iterable[str]) -> bool:
    """Whether no number would pass for two of some levels."""
    numbers = np.unique([number for level in levels if (number := _number(level))])
    close = np.diff(numbers) <= 2 * _ROUNDING * np.abs(numbers[1:])
    whole = numbers == np.rint(numbers)
    return not (close & ~(whole[1:] & whole[:-1])).any()


def of_text(column: Sql, dialect: Dialect, known: Collection[str], *, numbered: bool) -> Levels:
    """A column of labels. If they may be `numbered`, the database may spell them otherwise than the `known` levels."""

    def has(levels: Sequence[str]) -> Sql:
        others = [other for level in levels if numbered and (other := _respelled(level)) and other not in known]
        return _among(cast(column, "TEXT"), [dialect.text(each) for each in (*levels, *others)])

    return Levels(has, column.is_("NULL"))


def _respelled(level: str) -> str | None:
    """A whole number as a double, or a single-precision number with only its own digits."""
    if level.removeprefix("-").isdecimal():
        return f"{level}.0"
    number = _number(level)
    if number is None or number.is_integer():
        return None
    return str(single) if label(single := np.float32(number)) == level != str(single) else None


def of_number(value: Sql, column: Sql | None = None, known: Collection[str] = ()) -> Levels:
    """Numbers as levels. The `column` itself tells apart integers that doubles would not.

    As in `predict`, a single-precision 0.1 is the level "0.1", unless its own digits are another `known` level.
    """

    def near(number: float) -> Sql:
        single = np.float32(number)
        values = {number, float(single)} if float(str(single)) == number and label(single) not in known else {number}
        return any_of(call("ABS", value - each).test("<=", _ROUNDING * abs(each)) for each in sorted(values))

    def has(levels: Sequence[str]) -> Sql:
        whole = [level for level in levels if level.removeprefix("-").isdecimal() and str(int(level)) == level]
        others = [number for level in levels if (number := _number(level)) and not number.is_integer()]
        integers = _among(column or value, [Sql(f"({each})" if "-" in each else each) for each in whole])
        return any_of([integers, *map(near, others)])

    return Levels(has, value.is_("NULL"))


def as_truth(column: Sql, dialect: Dialect) -> Sql:
    """A column of booleans, which a database may hold as such, as numbers or as words."""
    text = call("LOWER", cast(column, "TEXT"))
    return case((_among(text, [*map(dialect.text, words)]), Sql(truth)) for truth, words in _SPELLINGS.items())


def of_truth(test: Sql, names: Sequence[str] = FLAG_LEVELS) -> Levels:
    """A condition, with names for false and true."""
    tests = dict(zip(names, (test.is_("FALSE"), test), strict=True))
    return Levels(lambda levels: any_of(tests[each] for each in levels if each in tests), test.is_("NULL"))


def of_constant(level: str | None) -> Levels:
    """One level in every row, or NA."""
    always = Sql("TRUE")
    return Levels(lambda levels: always if level in levels else NEVER, always if level is None else NEVER)


def of_bands(x: Sql, ends: Sequence[Sql | None], names: Sequence[str], *, right: bool, closed: bool) -> Levels:
    """The intervals between some ends, of which None is infinite. If `closed`, both outer ends belong to them."""
    tests = []
    for at, (low, high) in enumerate(pairwise(ends)):
        from_low = not right or (closed and at == 0)
        to_high = right or (closed and at == len(names) - 1)
        sides = [x.test(">=" if from_low else ">", low)] if low else []
        sides += [x.test("<=" if to_high else "<", high)] if high else []
        tests.append(sides[0] & sides[1] if len(sides) == 2 else sides[0] if sides else x.is_("NOT NULL"))
    bands = list(zip(names, tests, strict=True))
    return Levels(lambda levels: any_of(test for name, test in bands if name in levels), any_of(tests).is_("NOT TRUE"))


def relabelled(x: Levels, levels: Sequence[str], labels: Sequence[str]) -> Levels:
    """Only some levels, under other names. As in `predict`, a row may have the name, unless that could mislead."""
    pairs = list(zip(levels, labels, strict=True))
    if not any(name in levels and labels[levels.index(name)] != name for name in labels):
        pairs += [(name, name) for name in dict.fromkeys(labels) if name not in levels]
    sources: dict[str, list[str]] = {}
    for level, name in pairs:
        sources.setdefault(name, []).append(level)
    return replace(
        x, has=lambda wanted: x.has([each for name in wanted for each in sources.get(name, ())]), listed=(*sources,)
    )


def with_na(x: Levels) -> Levels:
    """A missing value as a level."""
    return Levels(lambda levels: x.has(levels) | (x.absent if NA_LEVEL in levels else NEVER), NEVER)


def lumped(x: Levels, kept: Sequence[str]) -> Levels:
    """Some levels, and one for all others."""
    other = x.absent.is_("FALSE") & x.has([each for each in kept if each != OTHER]).is_("NOT TRUE")
    known = set(kept)
    return Levels(
        lambda levels: x.has([each for each in levels if each in known]) | (other if OTHER in levels else NEVER),
        x.missing,
    )


def chosen(test: Sql, yes: Levels, no: Levels) -> Levels:
    """One of two factors in each row."""

    def either(one: Sql, other: Sql) -> Sql:
        return (test & one) | (test.is_("FALSE") & other)

    return Levels(
        lambda levels: either(yes.has(levels), no.has(levels)), test.is_("NULL") | either(yes.absent, no.absent)
    )


def joined(parts: Sequence[Levels], separator: str) -> Levels:
    """The labels of several factors, with a separator between them."""

    def readings(level: str, rest: Sequence[Levels]) -> Iterator[Sql]:
        if len(rest) == 1:
            yield rest[0].has([level])
            return
        for at in range(len(level) + 1):
            if level.startswith(separator, at) and (first := rest[0].has([level[:at]])) != NEVER:
                yield first & any_of(readings(level[at + len(separator) :], rest[1:]))

    return Levels(
        lambda levels: any_of(test for level in levels for test in readings(level, parts)),
        any_of(part.absent for part in parts),
    )
