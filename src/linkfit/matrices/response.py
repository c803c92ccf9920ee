"""Read a response as the numbers that its likelihood describes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from linkfit.arrays import Floats
from linkfit.data.columns import Column, Factor, Flags, Numbers, label
from linkfit.data.source import fold_name
from linkfit.data.table import Table, Tables
from linkfit.data.text import warn_of_lookalikes
from linkfit.errors import DataError, LinkfitError, listing, suggestion
from linkfit.formula.encoder import used_levels
from linkfit.formula.evaluate import check_finite, evaluate, freeze, level_key
from linkfit.formula.syntax import Node, spell, title
from linkfit.formula.values import ColumnSet, Value, categorical, describe

MOST_OUTCOMES = 100
_EVIDENT_PAIRS = (
    ("no", "yes"),
    ("n", "y"),
    ("false", "true"),
    ("failure", "success"),
    ("negative", "positive"),
    ("control", "case"),
    ("absent", "present"),
    ("0", "1"),
)


class Moments(NamedTuple):
    """Weighted sums of the response's powers."""

    weight: float
    first: float
    second: float


Arrange = Callable[[str, Factor, tuple[str, ...], object], tuple[str, ...]]
"""Orders the levels that a response has in use, given its name, its column and the user's choice."""


class ResponseType(NamedTuple):
    """What a likelihood takes as a response.

    Attributes
    ----------
    kind, name
        The kind of values, and what messages call the likelihood.
    means, closed
        The range of a number, and whether it may lie at a finite end.
    arrange
        Orders the levels of a category.
    """

    kind: Literal["continuous", "count", "proportion", "category"]
    name: str
    means: tuple[float, float] = (-math.inf, math.inf)
    closed: bool = False
    arrange: Arrange | None = None

    def admits(self, y: Floats, levels: int = 0) -> bool:
        """Whether all of some numbers can be responses, or positions among so many levels."""
        if self.kind == "category":
            return bool(np.isin(y, np.arange(levels)).all())
        low, high = self.means
        least = y.min()
        most = y.max()
        inside = low <= least and most <= high if self.closed else low < least and most < high
        return bool(inside and math.isfinite(least + most))


@dataclass(frozen=True, slots=True)
class Response:
    """A frozen response expression.

    Attributes
    ----------
    name
        The expression as written.
    levels
        The labels of a categorical response, which is read as its position among them. A binary one has
        the event last, and only the event if no row had another label.
    event
        In words, what a binomial model gives the probability of.
    grouped
        Whether it counts successes and failures.
    """

    expression: Node
    name: str
    levels: tuple[str, ...] = ()
    event: str | None = None
    grouped: bool = False


def learn_response(node: Node, tables: Tables, wanted: ResponseType, event: object) -> Response:
    """Freeze a response, and for a categorical one settle the order of its outcomes."""
    frozen = freeze(node, tables)
    name = title(node)
    if wanted.kind not in ("proportion", "category"):
        if event is not None:
            raise LinkfitError(f"event= applies to binomial models, not to the {wanted.name} family. Remove it.")
        return Response(frozen, name)
    value = evaluate(frozen, tables.example)
    if wanted.kind == "category":
        table = tables.digests([level_key(frozen)])[0] if isinstance(value, Column) else tables.example
        return Response(frozen, name, _categories(node, evaluate(frozen, table), table, wanted, event))
    if isinstance(value, ColumnSet):
        if event is not None:
            raise LinkfitError("event= does not apply to cbind(), whose first column counts the events. Remove it.")
        successes = getattr(node, "arguments", [node])[0]
        return Response(frozen, name, event=f"an outcome counted in {title(successes)}", grouped=True)
    if not isinstance(value, Factor | Flags) and event is None:
        return Response(frozen, name, event=f"{name} = 1")
    (table,) = tables.digests([level_key(frozen)])
    factor = categorical(evaluate(frozen, table))
    used = used_levels(node, factor, table)
    levels = _binary_levels(node, factor, factor.levels if len(factor.levels) == 2 else used, event)
    return Response(frozen, name, levels, f"{name} = {levels[-1]}")


def _categories(node: Node, value: Value, table: Table, wanted: ResponseType, choice: object) -> tuple[str, ...]:
    name = title(node)
    if not isinstance(value, Column):
        raise DataError(
            f"The {wanted.name} model needs one column of labels, but {name} is {describe(value)}. "
            "Give counts as freq=."
        )
    factor = categorical(value)
    levels = used_levels(node, factor, table)
    if not 2 <= len(levels) <= MOST_OUTCOMES:
        raise DataError(
            f"{name} has {len(levels):,} distinct value{'s' * (len(levels) > 1)} in the rows used, and the "
            f"{wanted.name} model needs from 2 to {MOST_OUTCOMES}. For a measurement, use lk.lm or lk.glm."
        )
    warn_of_lookalikes(name, levels)
    return wanted.arrange(name, factor, levels, choice) if wanted.arrange else levels


def _binary_levels(node: Node, factor: Factor, levels: tuple[str, ...], event: object) -> tuple[str, ...]:
    """The two outcomes, the event last. Spellings that differ only in case or spacing are one outcome."""
    outcomes = list(levels if len(levels) == 2 else {fold_name(level): level for level in reversed(levels)}.values())
    folded = [fold_name(level) for level in outcomes]
    if len(outcomes) > 2:
        raise DataError(
            f"A binomial response has two outcomes, but {title(node)} has {listing(map(repr, levels))}. "
            f'Single one out, as in I({spell(node)} == "{levels[-1]}"), or use lk.multinom.'
        )
    pair = next((pair for pair in _EVIDENT_PAIRS if set(folded) <= set(pair)), None)
    if event is not None:
        chosen = label(event)
        if pair == ("false", "true") and chosen in ("0", "1"):
            chosen = pair[int(chosen)]
        if fold_name(chosen) not in folded:
            raise DataError(f"{title(node)} has no outcome {chosen!r} to be the event. {suggestion(chosen, levels)}")
        chosen = chosen if chosen in outcomes else outcomes[folded.index(fold_name(chosen))]
    elif not factor.is_text and len(levels) == 2:
        chosen = levels[1]
    elif pair and len(set(folded)) == len(folded):
        chosen = outcomes[folded.index(pair[1])] if pair[1] in folded else pair[1]
    else:
        raise DataError(
            f"{title(node)} is {' or '.join(map(repr, levels))}. Say which is the event, as in event={levels[-1]!r}."
        )
    return (*(outcome for outcome in outcomes if outcome != chosen), chosen)


def read_response(response: Response, table: Table, wanted: ResponseType) -> tuple[Floats, Floats | None]:
    """The response of each row, and its number of trials if `cbind` gives that."""
    value = evaluate(response.expression, table)
    node = response.expression
    if response.levels:
        codes = level_codes(response, value, table)
        return codes if wanted.kind == "category" else (codes == len(response.levels) - 1).astype(np.float64), None
    if isinstance(value, ColumnSet) and wanted.kind == "proportion" and len(value.values) == 2:
        check_finite(value.values, node, table)
        if (negative := (value.values < 0).any(axis=0)).any():
            raise DataError(
                f"{response.name} has a negative count in row {table.label(int(negative.argmax()))}. "
                "Its columns are successes and failures: cbind(events, trials - events)."
            )
        trials = value.values.sum(axis=0)
        return value.values[0] / np.where(trials > 0, trials, 1.0), trials
    if isinstance(value, ColumnSet) and wanted.kind == "proportion":
        raise DataError(f"{response.name} has {len(value.values)} columns. Give two: cbind(successes, failures).")
    if not isinstance(value, Numbers):
        raise DataError(
            f"The {wanted.name} family needs a column of numbers, but {response.name} is {describe(value)}. "
            "For two outcomes or cbind(successes, failures) use family='binomial', and for more use lk.multinom."
        )
    y = value.floats()
    _check_range(y, response, table, wanted)
    return y, None


def level_codes(response: Response, value: Value, table: Table) -> Floats:
    """Each row's position among the levels of a categorical response."""
    factor = categorical(value)
    places = {fold_name(level): at for at, level in enumerate(response.levels)}
    places |= {level: at for at, level in enumerate(response.levels)}
    codes = np.array([*(places.get(level, places.get(fold_name(level), -1)) for level in factor.levels), -1.0])
    if (found := codes[factor.codes]).min() < 0:
        row = int(found.argmin())
        raise DataError(
            f"{response.name} is {factor.levels[factor.codes[row]]!r} in row {table.label(row)}, "
            f"but the model's outcomes are {listing(map(repr, response.levels))}."
        )
    return np.asarray(found)


def _check_range(y: Floats, response: Response, table: Table, wanted: ResponseType) -> None:
    if wanted.admits(y):
        return
    check_finite(y, response.expression, table)
    low, high = wanted.means
    least = y.min()
    row = int(y.argmax() if least > low or (wanted.closed and least == low) else y.argmin())
    if wanted.kind == "proportion":
        need = (
            "lie between 0 and 1. For counts, give the trials: cbind(successes, failures). For two codes, pass event="
        )
    elif (low, high) != (0, math.inf):
        need = f"lie between {low:g} and {high:g}"
    elif wanted.closed:
        need = "not be negative. Correct the value, or choose another family"
    else:
        need = "be positive, not zero or negative. For amounts that can be zero, use family='tweedie'"
    raise DataError(
        f"{response.name} is {y[row]:g} in row {table.label(row)}, but a {wanted.name} response must {need}."
    )
