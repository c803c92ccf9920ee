"""The residual plots of a model in parts, all of which show its quantile residuals."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from matplotlib.figure import Figure

from linkfit.arrays import Floats
from linkfit.diagnostics.quantiles import chances_beyond, part_residuals
from linkfit.fitting.predict import Prediction, predict
from linkfit.plots import marks, residuals, rootogram, style
from linkfit.plots.cases import Axis, Cases, Kinds


@dataclass(frozen=True)
class PartCases(Cases):
    """The rows of a model in parts, which has no leverages."""

    @cached_property
    def _prediction(self) -> Prediction:
        return predict(self.estimate, self.estimate.data.sample.table)

    @cached_property
    def eta(self) -> Floats:
        """The linear predictor of the mean's part."""
        return self._prediction.eta

    @cached_property
    def fitted(self) -> Floats:
        """The overall mean."""
        return self._prediction.mean

    @cached_property
    def flagged(self) -> dict[int, str]:
        """No row is flagged."""
        return {}

    def residual(self, kind: str) -> Axis:
        """The residuals of one kind."""
        return Axis(f"{kind.capitalize()} residual", part_residuals(self.estimate, kind, 0).to_numpy())

    def centred_residual(self) -> Axis:
        """The quantile residuals."""
        return self.residual("quantile")

    def tail_areas(self) -> Floats:
        """The chance of a response below each row's own, and of one at most equal to it."""
        return np.asarray(1 - self.estimate.rows.join(lambda block: np.array(chances_beyond(self.estimate, block))))

    def along(self, name: str | None) -> Axis:
        """By default the overall mean."""
        return Axis("Fitted mean", self.fitted) if name in (None, "fitted") else super().along(name)


def qq(cases: Cases, ax: object, *, y: str = "quantile") -> Figure:
    """The residuals against normal quantiles."""
    return residuals.qq(cases, ax, y=y)


def scale(cases: Cases, ax: object, *, x: str | None = None) -> Figure:
    """The size of the residuals, which should have no trend."""
    up = Axis("√|Quantile residual|", np.sqrt(np.abs(cases.residual("quantile").values)))
    return residuals.draw_scale(cases, ax, cases.along(x), up)


def observed(cases: Cases, ax: object) -> Figure:
    """The responses against their overall means."""
    across, up = cases.along(None), Axis(cases.response_name, cases.y)
    ax = style.axes(ax)
    marks.diagonal(ax)
    marks.smooth(ax, cases, across, up)
    return marks.draw_rows(
        ax, cases, "Observed against fitted", across, up, interest=np.abs(cases.residual("quantile").values)
    )


def diagnostics(cases: Cases, ax: object) -> Figure:
    """Check the mean, the distribution and the spread."""
    panels = style.panels(4, ax, size=(4.8, 3.7))
    last = "rootogram" if rootogram.has_counts(cases.estimate) else "fit"
    for kind, panel in zip(("residuals", "qq", "scale", last), panels, strict=True):
        KINDS[kind](cases, panel)
    return style.figure_of(panels[0])


KINDS: Kinds = {
    "diagnostics": diagnostics,
    "residuals": residuals.residuals,
    "qq": qq,
    "scale": scale,
    "box": partial(residuals.box, y="quantile"),
    "fit": observed,
    **rootogram.KINDS,
}
