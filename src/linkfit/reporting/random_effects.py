"""The variances of random effects, as rows of a table and in words."""

import math
from collections.abc import Iterator

from linkfit.inference.variances import components
from linkfit.render.numbers import number
from linkfit.render.sheet import Row
from linkfit.reporting.subject import Subject
from linkfit.reporting.terms import Names


def random_heading(subject: Subject) -> str:
    """What stands over them. Beside ratios it must say that they are none."""
    return "Random effects" if subject.estimate.linear else "Random effects (link scale)"


def random_values(subject: Subject, names: Names, digits: int, *, residual: bool = True) -> dict[str, str]:
    """Each standard deviation and correlation by its label."""
    if not (mixed := subject.estimate.mixed):
        return {}
    found: dict[str, str] = {}
    for each in components(mixed):
        value = each.value(mixed)
        if each.factor is None:
            found |= {"Residual SD": number(value, digits)} if residual else {}
            continue
        factor = mixed.factors[each.factor]
        columns = [names.of(factor.columns[at]).replace("(Intercept)", "intercept") for at in each.columns]
        if len(columns) == 1:
            found[f"{names.of(factor.name)}: SD of {columns[0]}"] = number(value, digits)
        else:
            label = f"{names.of(factor.name)}: correlation of {' and '.join(columns)}"
            found[label] = "undetermined" if math.isnan(value) else f"{value:z.2f}"
    return found


def random_rows(subject: Subject, names: Names, digits: int, column: int) -> Iterator[Row]:
    """The section of a table whose estimates are in some column."""
    if values := random_values(subject, names, digits + 1):
        yield Row(random_heading(subject), bold=True, ruled=True)
        yield from (Row(label, [*[""] * column, text], indented=True) for label, text in values.items())


def random_symbols(subject: Subject, names: Names) -> Iterator[tuple[str, ...]]:
    """The factors of each random summand of the equation."""
    for factor in subject.encoder.random:
        group = names.of(factor.name)
        for column in factor.columns:
            yield (f"u[{group}]",) if column == "(Intercept)" else (f"u[{group}, {names.of(column)}]", names.of(column))


def random_legend(subject: Subject, names: Names, digits: int) -> Iterator[str]:
    """What those symbols stand for."""
    if values := random_values(subject, names, digits):
        yield "The mean is given each u, an effect of the row's group, which is normal with mean 0."
        yield from (f"{label} = {text}" for label, text in values.items())


def grouping_notes(subject: Subject, names: Names) -> Iterator[str]:
    """What a model allows to differ between groups."""
    for factor in subject.encoder.random:
        varying = [
            "the intercept" if each == "(Intercept)" else f"the effect of {names.of(each)}" for each in factor.columns
        ]
        groups = f"{len(factor.levels):,} groups of {names.of(factor.name)}"
        yield f"The model lets {' and '.join(varying)} vary over the {groups}."
