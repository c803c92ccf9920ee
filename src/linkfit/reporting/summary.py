"""Arrange a fit's coefficients as its summary shows them."""

from dataclasses import replace

import pandas as pd

from linkfit.fitting.estimate import Estimate
from linkfit.render.summary import Summary


def arranged(estimate: Estimate, summary: Summary) -> Summary:
    """A summary with a row for each place, as one with each part under a heading and any free parameters apart."""
    index, table = estimate.index, summary.coefficients
    # The measures of a model in parts have its free parameter, on its own scale.
    if len(index.free_places) and not (summary.measures and estimate.likelihood.distributional):
        free = table.iloc[index.free_places, :2].set_axis(["Estimate", "Std. Error"], axis=1)
        summary = replace(summary, sections={estimate.likelihood.free_name: [free], **summary.sections})
    encoder = estimate.design.encoder
    if not encoder.formula.parts:
        return replace(summary, coefficients=table.iloc[index.coefficients]) if len(index.free_places) else summary
    frames: list[pd.DataFrame] = []
    headings = {}
    for at, (name, _) in enumerate(encoder.formula.parts):
        headings[sum(map(len, frames))] = estimate.likelihood.wording(at, "", "").heading
        frames.append(table.iloc[index.places_of(at)].set_axis(list(encoder.part(name).column_names)))
    return replace(summary, coefficients=pd.concat(frames), headings=headings)
