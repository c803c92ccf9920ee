"""What the pictures of ridge and lasso paths share."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError
from linkfit.plots import style

_NAMED_LINES = 10


def penalty_axis(lambdas: Floats, chosen: float, ax: object, title: str, y: str, span: float) -> Axes:
    """Axes along some penalties, on a log scale if the greatest is over `span` times the least."""
    if not np.ptp(lambdas):
        raise LinkfitError("This plot needs several lambdas. Give more, or leave out lambdas=.")
    axes = style.axes(ax)
    least = lambdas[lambdas > 0].min()
    if lambdas.max() > span * least:
        if lambdas.all():
            axes.set_xscale("log")
        else:
            axes.set_xscale("symlog", linthresh=least)
    # Before the dashed line, which alone would leave the axis no width.
    axes.set_xlim(min(lambdas.min(), chosen or least), max(lambdas.max(), chosen))
    axes.axvline(chosen, color=style.GREY, linestyle="--", linewidth=1)
    style.name_axes(axes, title, f"Lambda (dashed: {chosen:.4g})", y)
    return axes


def draw_slopes(axes: Axes, lambdas: Floats, slopes: Floats, chosen: Floats, names: Sequence[str]) -> None:
    """A line for each column of slopes at ascending penalties. Those that are largest in the `chosen` fit are named."""
    largest = np.lexsort([-np.abs(slopes[0]), -np.abs(chosen)])
    count, title = len(largest), None
    if count > _NAMED_LINES:
        # A slope that is zero in the chosen fit is not among its largest.
        count = min(int(np.count_nonzero(chosen)) or count, _NAMED_LINES)
        title = f"Largest {count} {'of this fit' if chosen.any() else 'at the least lambda'}"
    axes.axhline(0, color=style.GREY, linewidth=0.8)
    axes.plot(lambdas, slopes[:, largest[count:]], color="#C8C8C8", linewidth=0.7, rasterized=len(largest) > 200)
    for rank, at in enumerate(sorted(largest[:count], key=lambda at: -slopes[0, at])):
        axes.plot(lambdas, slopes[:, at], label=style.literal(names[at], 24), **style.series(rank))
    if len(largest):
        style.legend(axes, title, outside=True)
