"""Translate a frozen expression of a formula into SQL."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linkfit.data.columns import FLAG_LEVELS, Column, Dates, Durations, Factor, Flags, label
from linkfit.data.convert import iso_days
from linkfit.data.table import Table
from linkfit.errors import LinkfitError
from linkfit.formula.calls import bind, function_of
from linkfit.formula.evaluate import constant_arguments, evaluate
from linkfit.formula.factors import cut
from linkfit.formula.labels import NA_LEVEL
from linkfit.formula.operators import COMPARISONS
from linkfit.formula.smooths import margins_of
from linkfit.formula.syntax import Call, Chain, Literal, Name, Node, Scalar, is_na, names_in, title
from linkfit.formula.terms import is_smooth
from linkfit.formula.values import ColumnSet, vector
from linkfit.sql import curves, levels
from linkfit.sql.code import NEVER, Rank, Sql, case, cast
from linkfit.sql.curves import Columns
from linkfit.sql.dialects import Dialect
from linkfit.sql.functions import ARITHMETIC, divided, elementwise, extreme, ln, rounded
from linkfit.sql.levels import Levels

_NO_ROWS = Table({}, pd.RangeIndex(0), range(0))
_SAME_LEVELS = ("as.factor", "as.ordered", "droplevels", "relevel", "infreq", "C")
_TRUE_WORDS = ("TRUE", "True", "true", "T")
_FALSE_WORDS = ("FALSE", "False", "false", "F")


class Truth(NamedTuple):
    """A condition, which is NULL where R's is NA."""

    test: Sql


_Value = Sql | Truth | Levels | Columns | Literal


@dataclass(frozen=True)
class Translator:
    """A dialect, each column's name in the database and an example of its kind, and all the model's `known` levels."""

    dialect: Dialect
    names: Mapping[str, str]
    kinds: Mapping[str, Column]
    known: frozenset[str]

    def number(self, node: Node) -> Sql:
        """An expression that is a number."""
        return self._as_number(self._value(node))

    def columns(self, node: Node) -> Columns:
        """An expression that is one or more numbers."""
        value = self._value(node)
        return value if isinstance(value, Columns) else Columns.of([self._as_number(value)])

    def factor(self, node: Node) -> Levels:
        """Any expression as a factor."""
        value = self._value(node)
        if isinstance(node, Name) and isinstance(value, Sql) and not isinstance(kind := self.kinds[node.name], Factor):
            whole = kind.values.dtype.kind in "iu"
            return levels.of_number(value, self._column(node) if whole else None, self.known)
        return self._as_levels(value)

    def _column(self, node: Name) -> Sql:
        return self.dialect.name(self.names.get(node.name, node.name))

    def _value(self, node: Node) -> _Value:
        if not names_in(node):
            constant: Literal = evaluate(node, _NO_ROWS)  # type: ignore[assignment]
            return constant
        if isinstance(node, Name):
            return self._read(node)
        if isinstance(node, Call):
            return self._call(node)
        assert isinstance(node, Chain)
        first = node.operands[0]
        value = self.factor(first) if node.operators[0] == "%in%" and self._is_plain(first) else self._value(first)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            value = self._operate(node, operator, value, self._value(operand))
        return value

    def _is_plain(self, node: Node) -> bool:
        return isinstance(node, Name) and not isinstance(self.kinds[node.name], Flags | Dates)

    def _read(self, node: Name) -> _Value:
        kind, column, dialect = self.kinds[node.name], self._column(node), self.dialect
        if isinstance(kind, Factor) and sorted(kind.levels) == [*FLAG_LEVELS]:
            return levels.of_truth(levels.as_truth(column, dialect))
        if isinstance(kind, Factor):
            return levels.of_text(column, dialect, self.known, numbered=not kind.is_text)
        if isinstance(kind, Flags):
            return Truth(levels.as_truth(column, dialect))
        times = dialect.date if isinstance(kind, Dates) else dialect.duration
        if not (template := times if isinstance(kind, Dates | Durations) else dialect.number):
            raise LinkfitError(f"This database has no type for durations. Fit {node.name} as a number of days.")
        return Sql(template.format(column))

    # Conversions.

    def _as_number(self, value: _Value) -> Sql:
        if isinstance(value, Truth):
            return cast(cast(value.test, "INTEGER"))
        if isinstance(value, Columns):
            return value.each[0]
        if isinstance(value, str):
            return self.dialect.threshold(float(iso_days([value])[0]))
        if isinstance(value, float | bool):
            return self.dialect.threshold(float(value))
        assert isinstance(value, Sql)
        return value

    def _as_test(self, value: _Value) -> Sql:
        return value.test if isinstance(value, Truth) else self._as_number(value).test("<>", 0)

    def _as_levels(self, value: _Value, truths: Sequence[str] = FLAG_LEVELS) -> Levels:
        if isinstance(value, Levels):
            return value
        if isinstance(value, Truth):
            return levels.of_truth(value.test, truths)
        if isinstance(value, float | bool | str):
            return levels.of_constant(None if is_na(value) else label(value))
        return levels.of_number(self._as_number(value), known=self.known)

    def _as_text(self, node: Node) -> Levels:
        if isinstance(node, Name) and isinstance(self.kinds[node.name], Dates):
            raise _untranslatable(f"the date {node.name} as text")
        value = self._value(node)
        return self._as_levels(value, ("FALSE", "TRUE")) if isinstance(value, Truth) else self.factor(node)

    # Operators.

    def _operate(self, node: Chain, operator: str, left: _Value, right: _Value) -> _Value:
        if operator in ("%/%", "%%") and isinstance(right, float) and 0 < abs(right) < np.inf:
            quotient, remainder = divided(self.dialect, self._as_number(left), right)
            return quotient if operator == "%/%" else remainder
        if operator == "^" and isinstance(right, float) and right > 0 and right.is_integer():
            return self._as_number(left) ** right
        if operator in ARITHMETIC:
            return ARITHMETIC[operator](self._as_number(left), self._as_number(right))
        if operator == ":":
            return levels.joined([self._as_levels(left), self._as_levels(right)], ":")
        if operator == "%in%":
            return self._among(left, vector(right))  # type: ignore[arg-type]
        if operator not in COMPARISONS:
            one, other = self._as_test(left), self._as_test(right)
            return Truth(one & other if operator == "&" else one | other)
        if not isinstance(left, Levels) and not isinstance(right, Levels):
            written = {"==": "=", "!=": "<>"}.get(operator, operator)
            return Truth(self._as_number(left).test(written, self._as_number(right)))
        factor, constant = (left, right) if isinstance(left, Levels) else (right, left)
        if not isinstance(constant, float | bool | str):
            return self._same_text(node)
        assert isinstance(factor, Levels)
        same = factor.has([label(constant)]).is_("TRUE" if operator == "==" else "NOT TRUE")
        return Truth(case([(factor.absent.is_("FALSE"), same)]))

    def _same_text(self, node: Chain) -> Truth:
        if not all(isinstance(each, Name) and isinstance(self.kinds[each.name], Factor) for each in node.operands):
            raise _untranslatable(title(node))
        one, other = (cast(self._column(each), "TEXT") for each in names_in(node))
        return Truth(one.test("=" if node.operators[0] == "==" else "<>", other))

    def _among(self, value: _Value, choices: tuple[Scalar, ...]) -> Truth:
        present = [each for each in choices if not is_na(each)]
        if not isinstance(value, Levels):
            present = [float(iso_days([each])[0] if isinstance(each, str) else each) for each in present]
            value = levels.of_number(self._as_number(value))
        found = value.has([label(each) for each in present]).is_("TRUE")
        return Truth(found | (value.absent if len(present) < len(choices) else NEVER))

    # Functions.

    def _call(self, call: Call) -> _Value:
        if "*" in function_of(call).parameters:
            return self._of_several(call)
        bound = bind(call)
        if call.function == "ifelse":
            return self._ifelse(*(self._value(bound[key]) for key in ("test", "yes", "no")))
        if call.function == "log" and "base" in bound:
            return ln(self.number(bound["x"])) / ln(self.number(bound["base"]))
        x, constants = bound["x"], constant_arguments(call)
        if function := elementwise(self.dialect).get(call.function):
            return function(self.number(x))
        for translate in (self._conversion, self._factor_function, self._curve):
            if (value := translate(call, x, constants)) is not None:
                return value
        raise _untranslatable(f"{call.function}()")

    def _ifelse(self, test: _Value, yes: _Value, no: _Value) -> _Value:
        condition = self._as_test(test)
        if isinstance(yes, str | Levels) or isinstance(no, str | Levels):
            return levels.chosen(condition, self._as_levels(yes), self._as_levels(no))
        value = cast(case([(condition, self._as_number(yes)), (condition.is_("FALSE"), self._as_number(no))]))
        flags = all(isinstance(branch, bool | Truth) or is_na(branch) for branch in (yes, no))
        return Truth(self._as_test(value)) if flags else value

    def _of_several(self, call: Call) -> _Value:
        name, constants = call.function, constant_arguments(call)
        if name == "interaction":
            return levels.joined(list(map(self.factor, call.arguments)), constants.get("sep", "."))
        if name in ("paste", "paste0"):
            parts = [levels.with_na(self._as_text(each)) for each in call.arguments]
            return levels.joined(parts, constants.get("sep", " " if name == "paste" else ""))
        numbers = list(map(self.number, call.arguments))
        if name in ("pmin", "pmax"):
            skipping = constants.get("na_rm", False)
            return cast(reduce(partial(extreme, "<" if name == "pmin" else ">", skipping=skipping), numbers))
        if name == "TWI":
            return Columns.of([one * other for one, other in combinations(numbers, 2)])
        return Columns.of([each * each for each in numbers] if name == "PQ" else numbers)

    def _conversion(self, call: Call, x: Node, constants: Mapping[str, Any]) -> _Value | None:
        match call.function:
            case "I" | "(":
                return self._value(x)
            case "!":
                return Truth(Sql(f"NOT {self._as_test(self._value(x))}", Rank.TEST))
            case "is.na":
                return Truth(self.factor(x).absent)
            case "round":
                return rounded(self.number(x), constants.get("digits", 0))
            case "as.numeric" | "as.double":
                return self._parsed(x)
            case "as.integer":
                return elementwise(self.dialect)["trunc"](self._parsed(x))
            case "as.logical" if isinstance(value := self._value(x), Levels):
                return Truth(self._as_test(case([(value.has(_TRUE_WORDS), 1.0), (value.has(_FALSE_WORDS), 0.0)])))
            case "as.logical":
                return Truth(self._as_test(self._value(x)))
        return None

    def _parsed(self, x: Node) -> Sql:
        """A number, or text as one."""
        value = self._value(x)
        if not isinstance(value, Levels):
            return self._as_number(value)
        match x:
            case Call("as.character", (Name() as name,)) | (Name() as name) if isinstance(
                self.kinds[name.name], Factor
            ):
                return Sql(self.dialect.parsed.format(cast(self._column(name), "TEXT")))
        raise _untranslatable(f"{title(x)} as a number")

    def _factor_function(self, call: Call, x: Node, constants: Mapping[str, Any]) -> _Value | None:
        match call.function:
            case "factor" | "ordered":
                factor = levels.with_na(self.factor(x)) if constants.get("exclude") == () else self.factor(x)
                if "levels" not in constants:
                    return factor
                listed = [NA_LEVEL if is_na(each) else label(each) for each in constants["levels"]]
                return levels.relabelled(factor, listed, [label(each) for each in constants.get("labels", listed)])
            case "addNA":
                return levels.with_na(self.factor(x))
            case "lump":
                return levels.lumped(self.factor(x), [label(each) for each in constants["keep"]])
            case "as.character":
                return self._as_text(x)
            case "cut":
                return self._bands(self.number(x), constants)
        return self.factor(x) if call.function in _SAME_LEVELS else None

    def _bands(self, x: Sql, constants: Mapping[str, Any]) -> _Value:
        breaks, right = constants["breaks"], constants.get("right", True)
        each_band = cut(breaks[1:] if right else breaks[:-1], **constants)
        if isinstance(each_band, Factor):
            names = [each_band.levels[code] for code in each_band.codes]
        else:
            names = [label(each) for each in each_band.values]
        ends = [self.dialect.threshold(end) if np.isfinite(end) else None for end in breaks.tolist()]
        for at, is_open in zip((0, -1), constants.get("open", ()), strict=False):
            ends[at] = None if is_open else ends[at]
        bands = levels.of_bands(x, ends, names, right=right, closed=constants.get("include_lowest", False))
        if isinstance(each_band, Factor):
            return bands
        return cast(case((bands.has([name]), float(name)) for name in names))

    def _curve(self, call: Call, x: Node, constants: Mapping[str, Any]) -> _Value | None:
        if call.function == "scale":
            parts = self.columns(x).each
            centres, scales = (np.broadcast_to(constants[key], len(parts)).tolist() for key in ("center", "scale"))
            return Columns.of([(part - at) / size for part, at, size in zip(parts, centres, scales, strict=True)])
        if call.function == "poly":
            return curves.polynomials(self.columns(x).each, constants["degree"], constants.get("recurrence"))
        if is_smooth(call):
            margins = margins_of(*(constants[key] for key in ("k", "bs", "knots", "values")))
            return curves.smooth(self.columns(x).each, list(margins), constants["centre"])
        if call.function not in ("ns", "bs", "rcs"):
            return None

        def basis(points: np.ndarray) -> np.ndarray:
            columns = function_of(call).apply(points, **constants)
            assert isinstance(columns, ColumnSet)
            return columns.values

        knots = np.concatenate([constants.get(key, ()) for key in ("knots", "boundary_knots", "parms")])
        degree = constants.get("degree", 3)
        return curves.spline(self.number(x), basis, knots, degree, straight=call.function != "bs")


def _untranslatable(what: str) -> LinkfitError:
    return LinkfitError(f"There is no SQL for {what}. Make a column of it in the data and the database, and fit that.")
