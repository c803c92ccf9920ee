"""The summary of a fit, laid out as R's."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

import pandas as pd

from linkfit.report import numbers
from linkfit.report.numbers import number

_WIDTH = 88


@dataclass(frozen=True, repr=False)
class Summary:
    """What `print(fit)` shows.

    Attributes
    ----------
    title, facts
        The kind of model, and what it was fitted to.
    coefficients, statistic
        A frame like `tidy`'s, and the letter of its test statistic.
    measures, notes
        Lines on the fit as a whole, and what the checks found.
    sections
        Further analyses, as lines under a heading.
    """

    title: str
    facts: Mapping[str, str]
    coefficients: pd.DataFrame
    statistic: str
    measures: Sequence[str]
    notes: Sequence[str]
    sections: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __repr__(self) -> str:
        facts = [
            textwrap.fill(text, _WIDTH, initial_indent=f"{name}:".ljust(9), subsequent_indent=" " * 9, max_lines=12)
            for name, text in self.facts.items()
        ]
        notes = [textwrap.fill(f"Note: {note}", _WIDTH) for note in self.notes]
        sections = [
            [f"{name}:", *(textwrap.fill(line, _WIDTH) if ". " in line else line for line in lines)]
            for name, lines in self.sections.items()
        ]
        parts = [[self.title, *facts], self._table(), self.measures, *sections, *([note] for note in notes)]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    def _table(self) -> list[str]:
        table = self.coefficients
        if table.empty:
            return ["No coefficients"]
        if "p_value" not in table:
            return frame_lines(table.rename(columns={"estimate": "Estimate", "std_error": "Std. Error"}))
        both = numbers.column([*table["estimate"], *table["std_error"]])
        marks = [numbers.stars(p) for p in table["p_value"]]
        columns = [
            ["", *table.index],
            ["Estimate", *both[: len(table)]],
            ["Std. Error", *both[len(table) :]],
            [
                f"{self.statistic} value",
                *(f"{z:.3f}" if abs(z) < 1e6 else number(z, 3) for z in table["statistic"]),
            ],
            [f"Pr(>|{self.statistic}|)", *map(numbers.p_value, table["p_value"])],
            ["", *marks],
        ]
        return [*numbers.grid(columns, left=(0, 5)), *(["---", numbers.STAR_LEGEND] if any(marks) else [])]


def frame_lines(frame: pd.DataFrame) -> list[str]:
    """A frame of numbers as lines of text, blank where a number is lacking."""

    def cells(name: object, values: "pd.Series[float]") -> list[str]:
        if name == "p_value":
            spelled = [*map(numbers.p_value, values)]
        else:
            spelled = [f"{value:.0f}" for value in values] if name == "df" else numbers.column(values)
        return [str(name), *("" if pd.isna(value) else text for value, text in zip(values, spelled, strict=True))]

    return numbers.grid([["", *map(str, frame.index)], *(cells(name, values) for name, values in frame.items())])


def deviance_lines(statistics: Mapping[str, float]) -> list[str]:
    """The null and residual deviance, and the AIC if there is one."""
    rows = (("Null", "null_deviance", "df_null"), ("Residual", "deviance", "df_residual"))
    columns = [
        [f"{name} deviance:" for name, _, _ in rows],
        [_measure(statistics[deviance]) for _, deviance, _ in rows],
        [f"on {statistics[df]} degrees of freedom" for _, _, df in rows],
    ]
    aic = statistics["aic"]
    return [*numbers.grid(columns, left=(2,)), *([] if pd.isna(aic) else [f"AIC: {_measure(aic)}"])]


def linear_lines(statistics: Mapping[str, float]) -> list[str]:
    """The residual standard error, R-squared and the F test."""
    s = statistics
    lines = [f"Residual standard error: {number(s['sigma'], 4)} on {s['df_residual']} degrees of freedom"]
    if s["df"]:
        lines.append(f"R-squared: {number(s['r_squared'], 4)}, adjusted R-squared: {number(s['adj_r_squared'], 4)}")
        lines.append(
            f"F-statistic: {number(s['statistic'], 4)} on {s['df']} and {s['df_residual']} degrees of freedom, "
            f"p-value: {numbers.p_value(s['p_value'])}"
        )
    return lines


def _measure(value: float) -> str:
    return f"{value:.2f}" if 100 <= abs(value) < 1e12 else number(value)
