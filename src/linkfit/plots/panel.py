"""The four plots to look at first."""

from matplotlib.figure import Figure

from linkfit.plots import influence, residuals, style
from linkfit.plots.cases import Cases, Kinds


def diagnostics(cases: Cases, ax: object) -> Figure:
    """Check the mean, the distribution, the spread and the influence of single rows."""
    panels = style.panels(4, ax, size=(4.8, 3.7))
    # The residuals of binary data and of sparse counts change size with the mean, even if the model is right.
    third = residuals.binned if cases.coarse or cases.study.single_events else residuals.scale
    for draw, panel in zip((residuals.residuals, residuals.qq, third, influence.leverage), panels, strict=True):
        draw(cases, panel)
    return style.figure_of(panels[0])


KINDS: Kinds = {"diagnostics": diagnostics}
