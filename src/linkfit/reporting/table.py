"""A fit's estimates as the cells and records of a table."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, partial
from numbers import Integral

import numpy as np
import pandas as pd

from linkfit.errors import LinkfitError, check_choice
from linkfit.inference.tidy import tidy
from linkfit.render import rounding
from linkfit.reporting.curves import collapsed, joint_p_value, shown_singly
from linkfit.reporting.intervals import IntervalEstimate, choose_method, coefficient_intervals
from linkfit.reporting.subject import Subject
from linkfit.reporting.terms import Group, Line, Names


@dataclass(frozen=True)
class Style:
    """How estimates are shown. The attributes are the arguments of `table`."""

    exponentiate: bool
    interval: str | None
    test: str | None
    level: float
    intercept: bool
    digits: int

    def __post_init__(self) -> None:
        if self.test is not None:
            check_choice("test", self.test, ("wald", "lrt"))
        check_digits(self.digits)

    def groups(self, part: Subject, names: Names) -> list[Group]:
        """The terms of a part with the lines that a table gives them."""
        groups = part.groups(names, intercept=self.intercept, exponentiate=self.exponentiate)
        return [collapsed(names, group) for group in groups]


def check_digits(digits: object) -> None:
    """Refuse a number of digits that cannot be shown."""
    if not (isinstance(digits, Integral) and 1 <= int(digits) <= 17):
        raise LinkfitError(f"digits must be a whole number from 1 to 17, not {digits!r}.")


@dataclass(frozen=True)
class Results:
    """A fit's estimates in one style, on the link scale, with the kinds of `interval` and `test` that it has.

    `joint` gives the p-value of the coefficients at several places together.
    """

    subject: Subject
    style: Style
    heading: str
    estimates: list[IntervalEstimate]
    p_values: list[float]
    fitted: list[bool]
    interval: str | None
    test: str | None
    joint: Callable[[tuple[int, ...]], float]

    @classmethod
    def of(cls, subject: Subject, style: Style, places: Collection[int] | None = None) -> "Results":
        """Find the intervals and tests, or at least those of some `places`."""
        if style.test:
            subject.require_tests("test")
        heading = subject.heading(style.exponentiate)
        interval = choose_method(subject, style.interval)
        places = shown_singly(subject.estimate, places)
        estimates = coefficient_intervals(subject, interval, style.level, places)
        p_values, test = _tests(subject, style, interval, places)
        fitted = subject.estimate.solution.fitted.tolist()
        joint = cache(partial(joint_p_value, subject.estimate, test))
        return cls(subject, style, heading, estimates, p_values, fitted, interval, test, joint)

    @property
    def headings(self) -> dict[str, str]:
        """The heading of each kind of cell that this fit has."""
        interval = {"interval": f"{rounding.percent(self.style.level)} CI"} if self.interval else {}
        return {"estimate": self.heading} | interval | ({"p_value": "p-value"} if self.test else {})

    def cells(self, part: Subject, output: int, line: Line) -> dict[str, str]:
        """A line's `estimate`, and any `interval` and `p_value`, as text."""
        if line.column is None:
            return {"estimate": "Ref."}
        if not (places := self._places(part, output, line)):
            return {"estimate": "aliased"}
        style = self.style
        p_value = rounding.p_value(self._p_value(line, places), 1 - style.level)
        if line.curve:
            return {"estimate": "curve", "p_value": p_value}
        found = self._shown(places[0])
        point, *limits = found.spelled(ratio=style.exponentiate, digits=style.digits)
        return {
            "estimate": "undetermined" if math.isnan(found.value) else point,
            "interval": ", ".join(limits),
            "p_value": p_value,
        }

    def record(self, part: Subject, output: int, group: Group, line: Line) -> dict[str, object]:
        """A line's row in a frame."""
        return {
            **part.label(output),
            "variable": group.label,
            "level": line.label,
            "reference": line.column is None,
            **self.numbers(part, output, line),
        }

    def numbers(self, part: Subject, output: int, line: Line) -> dict[str, float]:
        """The numbers in that row, of which a reference level has none."""
        if line.column is None:
            return {}
        places = self._places(part, output, line)
        found = self._shown(places[0]) if places and not line.curve else IntervalEstimate(math.nan)
        numbers = {"estimate": found.value} | ({"lower": found.lower, "upper": found.upper} if self.interval else {})
        if self.style.exponentiate:
            with np.errstate(over="ignore"):
                numbers = {name: np.exp(value) for name, value in numbers.items()}
        return numbers | ({"p_value": self._p_value(line, places) if places else math.nan} if self.test else {})

    def _places(self, part: Subject, output: int, line: Line) -> tuple[int, ...]:
        """Those of a line's coefficients that are not aliased."""
        columns = [] if line.column is None else line.curve or [line.column]
        return tuple(place for column in columns if self.fitted[place := part.place(output, column)])

    def _shown(self, place: int) -> IntervalEstimate:
        return self.estimates[place].times(self.subject.multiple(place))

    def _p_value(self, line: Line, places: tuple[int, ...]) -> float:
        return self.joint(places) if line.curve else self.p_values[places[0]]


def _tests(
    subject: Subject, style: Style, interval: str | None, places: Collection[int] | None
) -> tuple[list[float], str | None]:
    """Each coefficient's p-value, and the kind of test."""
    estimate = subject.estimate
    if not subject.testable:
        return [math.nan] * estimate.solution.finite.size, None
    test = "lrt" if estimate.solution.on_boundary else style.test
    frame = tidy(estimate, False, interval, test, style.level, places)
    return frame["p_value"].tolist(), frame.attrs["test"]


def to_frame(records: list[dict[str, object]]) -> pd.DataFrame:
    """The rows of a frame, with its columns in the same order whichever row comes first."""
    numbers = ["estimate", "lower", "upper", "p_value"]
    leading = ["model", "outcome", "part", "variable", "level", "reference", "n", "events", "exposure"]
    return pd.DataFrame(records).filter([*leading, *(f"crude_{name}" for name in numbers), *numbers, "term_p_value"])
