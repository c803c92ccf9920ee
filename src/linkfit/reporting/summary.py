"""Arrange a fit's coefficients as its summary shows them."""

from collections.abc import Sequence

import pandas as pd

from linkfit.render.summary import Summary
from linkfit.reporting.subject import Subject
from linkfit.reporting.terms import Names


def build_summary(
    subject: Subject, table: pd.DataFrame, statistic: str, measures: Sequence[str], notes: Sequence[str]
) -> Summary:
    """The summary of a frame with a row for each place: each part under a heading, and any free parameters apart."""
    estimate = subject.estimate
    index = estimate.index
    sections = {}
    # The measures of a model in parts have its free parameter, on its own scale.
    if len(index.free_places) and not (measures and estimate.likelihood.distributional):
        free = table.iloc[index.free_places, :2].set_axis(["Estimate", "Std. Error"], axis=1)
        sections = {estimate.likelihood.free_name: [free]}
    headings: dict[int, str] = {}
    if len(subject.parts) == 1:
        shown = table.iloc[index.coefficients] if len(index.free_places) else table
    else:
        frames: list[pd.DataFrame] = []
        for part in subject.parts:
            output, names = part.outputs[0], part.encoder.column_names
            headings[sum(map(len, frames))] = part.wording(output, Names(part.encoder, {})).heading
            frames.append(table.iloc[[part.place(output, at) for at in range(len(names))]].set_axis(list(names)))
        shown = pd.concat(frames)
    return Summary(subject.title, subject.facts, shown, statistic, measures, notes, sections, headings)
