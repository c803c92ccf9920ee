"""The summary of a fit, laid out as R's."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from linkfit.render import html, numbers
from linkfit.render.numbers import number
from linkfit.render.sheet import WIDTH, Row, Sheet, bare_lines, frame_sheet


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
        Further analyses, as sentences and frames of numbers under a heading.
    headings
        For a model in parts, the heading that goes before each of some rows of `coefficients`.
    tabled
        Whether `coefficients` is shown. A section may take its place.
    """

    title: str
    facts: Mapping[str, str]
    coefficients: pd.DataFrame
    statistic: str
    measures: Sequence[str]
    notes: Sequence[str]
    sections: Mapping[str, Sequence[str | pd.DataFrame]] = field(default_factory=dict)
    headings: Mapping[int, str] = field(default_factory=dict)
    tabled: bool = True

    def __repr__(self) -> str:
        indent = max(9, *(len(name) + 2 for name in self.facts)) if self.facts else 0
        facts = [
            textwrap.fill(
                text, WIDTH, initial_indent=f"{name}:".ljust(indent), subsequent_indent=" " * indent, max_lines=12
            )
            for name, text in self.facts.items()
        ]
        sections = [[f"{name}:", *map(_part_text, parts)] for name, parts in self.sections.items()]
        notes = [[textwrap.fill(f"Note: {note}", WIDTH)] for note in self.notes]
        parts = [[self.title, *facts], self._table_lines() if self.tabled else [], self.measures, *sections, *notes]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _table_lines(self) -> list[str]:
        if not (sheet := self._sheet()).rows:
            return ["No coefficients"]
        lines = bare_lines(sheet, left=(0,) if sheet.header[-1] else (0, len(sheet.header) - 1))
        return [*lines, *(line for note in sheet.notes for line in ("---", note))]

    def _repr_html_(self) -> str:
        sheet = self._sheet()
        table = [html.table(sheet) if sheet.rows else html.paragraph("No coefficients")] if self.tabled else []
        tight = "margin:.1em 0"
        parts = [
            html.heading(self.title),
            *(html.paragraph(f"{name}: {text}", tight) for name, text in self.facts.items()),
            *table,
            *(html.paragraph(line.strip(), tight) for line in self.measures),
        ]
        for name, section in self.sections.items():
            parts += [html.heading(name), *map(_part_html, section)]
        marked = "border-left:3px solid #e69f00;padding-left:.6em"
        return html.fragment([*parts, *(html.paragraph(f"Note: {note}", marked) for note in self.notes)])

    def _sheet(self) -> Sheet:
        frame = self.coefficients
        # As lists, since each look at a frame costs more than writing a column.
        table = dict(zip(frame.columns.tolist(), frame.to_numpy().T.tolist(), strict=True))
        if "p_value" not in table:
            return frame_sheet(frame.rename(columns={"estimate": "Estimate", "std_error": "Std. Error"}))
        both = numbers.column([*table["estimate"], *table["std_error"]])
        marks = [numbers.stars(p) for p in table["p_value"]]
        statistics = [f"{z:.3f}" if abs(z) < 1e6 else number(z, 3) for z in table["statistic"]]
        p_values = [numbers.p_value(p) for p in table["p_value"]]
        columns = [both[: len(frame)], both[len(frame) :], statistics, p_values, marks]
        header = ["", "Estimate", "Std. Error", f"{self.statistic} value", f"Pr(>|{self.statistic}|)", ""]
        if "df" in table:
            header.insert(3, "df")
            columns.insert(2, [number(df, 3) for df in table["df"]])
        rows = []
        for at, (name, *cells) in enumerate(zip(frame.index.tolist(), *columns, strict=True)):
            rows += [Row(self.headings[at], bold=True)] if at in self.headings else []
            rows.append(Row(name, cells, indented=bool(self.headings)))
        return Sheet(header, rows, notes=[numbers.STAR_LEGEND] if any(marks) else [])


def _part_text(part: str | pd.DataFrame) -> str:
    if isinstance(part, pd.DataFrame):
        return "\n".join(frame_lines(part))
    return textwrap.fill(part, WIDTH) if ". " in part and "  " not in part else part


def _part_html(part: str | pd.DataFrame) -> str:
    if isinstance(part, pd.DataFrame):
        return html.table(frame_sheet(part))
    return html.paragraph(part, "font-family:monospace;white-space:pre;margin:0" if "  " in part else "")


def frame_lines(frame: pd.DataFrame) -> list[str]:
    """A frame of numbers as lines of text, blank where a number is lacking."""
    return bare_lines(frame_sheet(frame))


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


def likelihood_lines(statistics: Mapping[str, float]) -> list[str]:
    """The log-likelihood and the AIC, if there are any."""
    loglik, count = statistics["loglik"], statistics["nobs"] - statistics["df_residual"]
    if pd.isna(loglik):
        return []
    return [f"Log-likelihood: {_measure(loglik)} with {count} parameters", f"AIC: {_measure(statistics['aic'])}"]


def linear_lines(statistics: Mapping[str, float]) -> list[str]:
    """The residual standard error, R-squared and the F test."""
    s = statistics
    lines = [f"Residual standard error: {number(s['sigma'], 4)} on {s['df_residual']} degrees of freedom"]
    if s["df"]:
        lines.append(f"R-squared: {number(s['r_squared'], 4)}, adjusted R-squared: {number(s['adj_r_squared'], 4)}")
        if "df_denominator" not in s:
            lines.append(_f_line("F-statistic", s, s["df_residual"]))
        elif not pd.isna(s["statistic"]):
            lines.append(_f_line("Robust F-statistic", s, s["df_denominator"]))
    return lines


def _f_line(name: str, statistics: Mapping[str, float], df_denominator: float) -> str:
    degrees = f"{statistics['df']} and {round(df_denominator, 2):.15g} degrees of freedom"
    return (
        f"{name}: {number(statistics['statistic'], 4)} on {degrees}, p-value: {numbers.p_value(statistics['p_value'])}"
    )


def _measure(value: float) -> str:
    return f"{value:.2f}" if 100 <= abs(value) < 1e12 else number(value)
