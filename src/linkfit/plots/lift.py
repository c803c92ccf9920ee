"""Actual against predicted rates in bands of the prediction: lift, double lift and calibration."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.plots import exposure, marks, style
from linkfit.plots.cases import Cases, Kinds
from linkfit.plots.experience import draw_rates, exposure_bars
from linkfit.prediction.calibration import calibration_table
from linkfit.prediction.expected import BANDS, actual_expected, lift_table
from linkfit.prediction.observed import observe
from linkfit.render.rounding import percent


def lift(
    cases: Cases, ax: object, *, against: object = None, data: object = None, bands: int = BANDS, unseen: str = "error"
) -> Figure:
    """Both rates, from the lowest predictions to the highest. With another fit, the double lift."""
    if against is not None:
        return double_lift(cases, ax, against=against, data=data, bands=bands, unseen=unseen)
    table = lift_table(observe(cases.estimate, data, unseen), bands)
    return _chart(cases, ax, table, data, {"expected": "Predicted"}, "Lift", "Prediction")


def double_lift(
    cases: Cases, ax: object, *, against: object = None, data: object = None, bands: int = BANDS, unseen: str = "error"
) -> Figure:
    """The actual rate and those of two fits, from where this one predicts less than the other to where it is more."""
    rival = getattr(against, "_estimate", None)
    if not isinstance(rival, Estimate):
        raise LinkfitError("The 'double_lift' plot compares two fits. Give the other one as against=.")
    table = actual_expected(cases.estimate, data, unseen, rival, bands)
    names = {"expected": "This fit", "other": "The other fit"}
    return _chart(cases, ax, table, data, names, "Double lift", "This fit's prediction over the other's")


def _chart(
    cases: Cases, ax: object, table: pd.DataFrame, data: object, names: dict[str, str], title: str, across: str
) -> Figure:
    ax = style.axes(ax)
    draw_rates(ax, table, {"actual": "Actual", **names}, table.index.notna())
    exposure_bars(ax, table)
    exposure.name_groups(ax, exposure.band_names(table.index))
    style.legend(ax)
    banded = "The bands have equal exposure, as far as ties allow." * isinstance(table.index, pd.IntervalIndex)
    return marks.finish(
        ax, title, across, exposure.rate_name(cases), exposure.rows_note(data, table["n"].sum()), banded
    )


def calibration(
    cases: Cases, ax: object, *, data: object = None, bands: int = BANDS, level: float = 0.95, unseen: str = "error"
) -> Figure:
    """The observed rate of each band, with its interval, against the predicted one."""
    table = calibration_table(observe(cases.estimate, data, unseen), bands, level)
    ax = style.axes(ax, size=(5.4, 5.2))
    ax.vlines(table["predicted"], table["lower"], table["upper"], style.BLUE, linewidth=1.2, gid="intervals")
    ax.plot(table["predicted"], table["observed"], "o", color=style.BLUE, markersize=5, gid="actual")
    # One range for both axes, fixed before the diagonal can draw the origin into it.
    ends = np.array([ax.get_xlim(), ax.get_ylim()])
    ax.set(xlim=(ends.min(), ends.max()), ylim=(ends.min(), ends.max()))
    marks.diagonal(ax)
    bars = f"Bars: {percent(level)} intervals for the observed, which take the rows as independent."
    bars += " A band with too few rows has none." * bool(table["upper"].isna().any())
    across, up = (f"{exposure.rate_name(cases)}, {which}" for which in ("predicted", "observed"))
    return marks.finish(ax, "Calibration", across, up, exposure.rows_note(data, table["n"].sum()), bars)


KINDS: Kinds = {"lift": lift, "double_lift": double_lift, "calibration": calibration}
