"""Several fits side by side."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product, zip_longest

from linkfit.errors import LinkfitError, listing
from linkfit.inference.nested import same_rows
from linkfit.render.numbers import number
from linkfit.render.results import ResultTable
from linkfit.render.sheet import Row, Sheet, Spanner
from linkfit.reporting import footnotes
from linkfit.reporting.random_effects import random_heading, random_values
from linkfit.reporting.subject import Subject
from linkfit.reporting.table import Results, Style, to_frame
from linkfit.reporting.terms import Group, Line, Names

_LIKELIHOODS = {"loglik": "Log-likelihood", "aic": "AIC", "bic": "BIC"}
_STATISTICS = {
    "nobs": "N",
    "df_residual": "Residual df",
    "deviance": "Deviance",
    "r_squared": "R-squared",
    "adj_r_squared": "Adjusted R-squared",
    "sigma": "Residual SD",
    "theta": "Theta",
    "precision": "Precision",
    "power": "Power",
    "lambda": "Lambda",
    "loocv": "Leave-one-out error",
    "cv_deviance": "Held-out mean deviance",
    **_LIKELIHOODS,
}
Key = frozenset[str]
Cells = dict[int, list[str]]
"""The cells of one row, for each of the models that have it."""


def build_comparison(
    subjects: Mapping[str, Subject],
    statistics: Sequence[Mapping[str, float]],
    style: Style,
    labels: dict[str, str],
    title: str | None,
) -> ResultTable:
    """Match the fits' estimates by variable and level, above their statistics."""
    # By outcome, term and line, each in order of first mention.
    outline: dict[str, dict[Key, tuple[str, dict[Key, tuple[str, Cells]]]]] = {}
    header = ["Variable"]
    records = []
    remarks = []
    results = [Results.of(subject, style) for subject in subjects.values()]
    for model, (name, found) in enumerate(zip(subjects, results, strict=True)):
        subject = found.subject
        header += _paired(found.headings)
        for part, output, heading, group, line in _lines(subject, labels, style):
            _, lines = outline.setdefault(heading, {}).setdefault(group.key, (group.label, {}))
            lines.setdefault(line.key, (line.label, {}))[1][model] = _paired(found.cells(part, output, line))
            records.append({"model": name} | found.record(part, output, group, line))
        reading = footnotes.reading(subject, labels, intercept=style.intercept, exponentiate=style.exponentiate)
        about = [
            f"{_formula(subject)}. {footnotes.sample(subject, labels)}",
            footnotes.methods(subject, found.interval, found.test),
        ]
        about.append(footnotes.curves(subject, labels, found.test))
        if (mixed := subject.estimate.mixed) and mixed.reml and "loglik" in statistics[model]:
            about.append("Any log-likelihood, AIC and BIC are by maximum likelihood, as those of REML do not compare.")
        remarks.append([*filter(None, about), *reading])

    rows: list[Row] = []
    for outcome, terms in sorted(outline.items(), key=lambda item: bool(item[0])):
        rows += [Row(outcome, bold=True, ruled=bool(rows))] if outcome else []
        for label, lines in terms.values():
            grouped = len(lines) > 1 or any(text for text, _ in lines.values())
            rows += [Row(label)] * grouped
            rows += (
                Row(text if grouped else label, _spread(cells, len(subjects)), grouped)
                for text, cells in lines.values()
            )
    rows += _random_rows(list(subjects.values()), labels, style.digits)
    obstacle = _obstacle(list(subjects.values()))
    if len({each.estimate.likelihood.deviance_floor for each in subjects.values()}) > 1:
        # Only some are measured from a saturated model.
        statistics = [{**each, "deviance": math.nan} for each in statistics]
    rows += _statistics(statistics, likelihoods=not obstacle)
    interval = any("interval" in found.headings for found in results)
    notes = [
        footnotes.abbreviations(subjects.values(), exponentiate=style.exponentiate, interval=interval),
        *_merged(list(subjects), remarks),
        obstacle and f"Log-likelihood, AIC and BIC are left out, as {obstacle}.",
    ]
    sheet = Sheet(header, rows, str(title or ""), [*filter(None, notes)], [Spanner(name, 2) for name in subjects])
    return ResultTable(sheet, to_frame(records))


def _formula(subject: Subject) -> str:
    formula = subject.estimate.design.encoder.formula
    return str(formula) if formula.parts else subject.facts["Formula"]


def _lines(subject: Subject, labels: dict[str, str], style: Style) -> Iterator[tuple[Subject, int, str, Group, Line]]:
    """Each line with its part, its linear predictor and their heading."""
    for part in subject.parts:
        names = Names(part.encoder, labels)
        for output, group in product(part.shown_outputs, style.groups(part, names)):
            # The mean's part stands beside the coefficients of models that have no other.
            plain = len(subject.parts) > 1 and not part.part
            heading = "" if plain else part.heading_of(output, names, exponentiate=style.exponentiate)
            yield from ((part, output, "" if group.apart else heading, group, line) for line in group.lines)


def _random_rows(subjects: Sequence[Subject], labels: dict[str, str], digits: int) -> Iterator[Row]:
    """The variances of any random effects. The residual's is among the statistics."""
    sections: dict[str, dict[str, Cells]] = {}
    for model, each in enumerate(subjects):
        for label, text in random_values(each, Names(each.encoder, labels), digits + 1, residual=False).items():
            sections.setdefault(random_heading(each), {}).setdefault(label, {})[model] = [text, ""]
    for heading, lines in sections.items():
        yield Row(heading, bold=True, ruled=True)
        yield from (Row(label, _spread(cells, len(subjects)), indented=True) for label, cells in lines.items())


def _paired(cells: Mapping[str, str]) -> list[str]:
    interval = f" ({cells['interval']})" if cells.get("interval") else ""
    return [cells["estimate"] + interval, cells.get("p_value", "")]


def _spread(cells: Cells, count: int) -> list[str]:
    return [cell for model in range(count) for cell in cells.get(model, ["", ""])]


def _statistics(statistics: Sequence[Mapping[str, float]], *, likelihoods: bool) -> list[Row]:
    rows: list[Row] = []
    for key, label in _STATISTICS.items():
        values = [each.get(key, math.nan) for each in statistics]
        cells = {at: [_spelled(key, value), ""] for at, value in enumerate(values) if not math.isnan(value)}
        if cells and (likelihoods or key not in _LIKELIHOODS):
            rows.append(Row(label, _spread(cells, len(values)), ruled=not rows))
    return rows


def _spelled(key: str, value: float) -> str:
    if key in ("nobs", "df_residual"):
        return f"{value:,.0f}"
    if key.endswith("r_squared"):
        return f"{value:z.3f}"
    return f"{value:z.2f}" if key in _LIKELIHOODS or 10 <= value < 1e9 else number(value, 4)


def _obstacle(subjects: Sequence[Subject]) -> str:
    """Why the likelihoods of these fits do not compare, if they do not."""
    first, *others = (subject.estimate for subject in subjects)
    if len({frozenset(subject.estimate.design.encoder.formula.strata) for subject in subjects}) > 1:
        return "the models are not conditional on the same strata"
    try:
        if not all(
            each.design.nobs == first.design.nobs and each.design.size == first.design.size and same_rows(first, each)
            for each in others
        ):
            return "the models were fitted to different rows, responses or weights"
    except LinkfitError:
        return "the rows are not at hand to confirm that the models share them"
    scored = [each for each in subjects if each.estimate.likelihood.has_density and not each.shrunk]
    if len({each.kind == "continuous" for each in scored}) > 1:
        return "a density does not compare with the probability of a count"
    types = [each.estimate.likelihood.response_type for each in scored if each.kind == "continuous"]
    mixed = any(each.closed for each in types) and any(each.means[0] < 0 for each in types)
    if mixed and (not first.has_rows or any(first.rows.each(lambda block: not block.y.all()))):
        return "a density does not compare with the probability of a zero"
    return ""


def _merged(names: Sequence[str], remarks: Sequence[Sequence[str]]) -> Iterator[str]:
    """Each note once, after the names of its models unless it applies to all."""
    everyone = []
    for note in dict.fromkeys(note for notes in zip_longest(*remarks) for note in notes if note):
        owners = [name for name, notes in zip(names, remarks, strict=True) if note in notes]
        if len(owners) == len(names):
            everyone.append(note)
        else:
            yield f"{listing(owners)}: {note}"
    yield from everyone
