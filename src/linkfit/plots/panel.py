"""The four plots to look at first."""

import numpy as np
from matplotlib.figure import Figure

from linkfit.plots import influence, residuals, style
from linkfit.plots.cases import Cases, Kinds


def diagnostics(cases: Cases, ax: object) -> Figure:
    """Check the mean, the distribution, the spread and the influence of single rows."""
    panels = style.panels(4, ax, size=(4.8, 3.7))
    family = cases.estimate.family
    # The residuals of binary data and of sparse counts change size with the mean, even if the model is right.
    coarse = family.closed and np.average(np.isin(cases.y, family.means), weights=cases.counts) > 1 / 3
    third = residuals.binned if coarse else residuals.scale
    for draw, panel in zip((residuals.residuals, residuals.qq, third, influence.leverage), panels, strict=True):
        draw(cases, panel)
    return style.figure_of(panels[0])


KINDS: Kinds = {"diagnostics": diagnostics}
