"""What differs between databases: quoting, types, and naming a value."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from linkfit.errors import LinkfitError
from linkfit.sql.code import Sql, literal


@dataclass(frozen=True)
class Dialect:
    """Templates in which `{}` stands for an expression.

    Attributes
    ----------
    quote
        What encloses a name. SQLite would take an unknown name in double quotes for text.
    number, date, duration
        A column as a double, and times as days. What the database has in place of NULL, such as NaN, becomes NULL.
    parsed
        Text as a number.
    exponential
        PostgreSQL's own ends the query if its result is out of range.
    binding
        Evaluates `{body}` with `{name}` standing for `{value}`.
    escapes
        Whether a setting of the server decides what a backslash means in plain quotes.
    exact
        Whether it reads every number of 17 digits as the nearest double.
    """

    quote: str
    number: str
    date: str
    duration: str
    parsed: str
    binding: str
    exponential: str = "EXP({})"
    escapes: bool = False
    exact: bool = True

    def name(self, name: str) -> Sql:
        """A column."""
        return Sql(_enclosed(name, self.quote))

    def text(self, text: str) -> Sql:
        """A string."""
        if self.escapes and "\\" in text:
            return Sql("E" + _enclosed(text.replace("\\", "\\\\"), "'"))
        return Sql(_enclosed(text, "'"))

    def threshold(self, value: float) -> Sql:
        """A number that rows may equal, so that its last bit matters."""
        if self.exact or not math.isfinite(value) or float(f"{value:.12g}") == value:
            return literal(value)
        fraction, power = math.frexp(value)
        return Sql(f"({int(fraction * 2**53)} * POWER(2e0, {power - 53}))")

    def exp(self, value: Sql) -> Sql:
        """The exponential."""
        return Sql(self.exponential.format(value.text))

    def let(self, value: Sql, body: Callable[[Sql], Sql]) -> Sql:
        """An expression that uses a long one many times."""
        name = "linkfit_value"
        return Sql(self.binding.format(name=name, value=value.text, body=body(Sql(name)).text))


def _enclosed(text: str, quote: str) -> str:
    if "\0" in text:
        raise LinkfitError(f"SQL cannot hold the zero character in {text!r:.60}. Remove it from the data, and refit.")
    return quote + text.replace(quote, 2 * quote) + quote


# A bare CAST would make 0 of text such as "NA", which any of SQLite's columns may hold.
_SQLITE_NUMBER = "CASE WHEN {0} = CAST({0} AS NUMERIC) THEN CAST({0} AS REAL) END"

DIALECTS = {
    "duckdb": Dialect(
        quote='"',
        number="NULLIF(CAST({} AS DOUBLE), 'NaN')",
        date="(epoch({}) / 86400e0)",
        duration="(epoch({}) / 86400e0)",
        parsed="TRY_CAST({} AS DOUBLE)",
        binding="list_transform([{value}], lambda {name}: {body})[1]",
    ),
    "postgresql": Dialect(
        quote='"',
        number="NULLIF(CAST({} AS DOUBLE PRECISION), 'NaN')",
        date="(CAST(EXTRACT(EPOCH FROM {}) AS DOUBLE PRECISION) / 86400)",
        duration="(CAST(EXTRACT(EPOCH FROM {}) AS DOUBLE PRECISION) / 86400)",
        binding="(SELECT {body} FROM (SELECT {value} AS {name} OFFSET 0) AS bound)",
        parsed="CAST({} AS DOUBLE PRECISION)",
        # GREATEST would skip a NULL, and keeps a NaN.
        exponential="EXP(NULLIF(-GREATEST(-GREATEST(COALESCE({}, 'NaN'), -700), -700), 'NaN'))",
        escapes=True,
    ),
    "sqlite": Dialect(
        quote="`",
        number=_SQLITE_NUMBER,
        date="(ROUND((julianday({}) - 2440587.5) * 864e5) / 864e5)",
        duration="",
        binding="(SELECT {body} FROM (SELECT {value} AS {name}))",
        parsed=_SQLITE_NUMBER,
        exact=False,
    ),
}
