"""Name single points, so that no reader can take a name for another point's."""

from collections.abc import Mapping
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from linkfit.arrays import Floats
from linkfit.plots import style

_MOST_OBSTACLES = 3000
_HEIGHT = style.SMALL + 2
_REACHES = (7, 14, 24, 38)
"""The distances tried from a point to its label, in points."""
# None is level, as a level line before a number reads as a minus sign.
_ANGLES = np.radians([45, 135, -45, -135, 90, -90])
_LINE = {"arrowstyle": "-", "color": style.INK, "linewidth": 0.6, "shrinkA": 0, "shrinkB": 1.5, "patchA": None}


def name_points(ax: Axes, x: Floats, y: Floats, names: Mapping[int, str]) -> None:
    """Put each name in the emptiest place near its point, with a line to it. Call this once all else is drawn."""
    ax.autoscale_view()
    size = style.extent(ax)
    places = ax.transLimits.transform(np.column_stack([x, y])) * size
    crowd = places[:: len(places) // _MOST_OBSTACLES + 1]
    taken = [Bbox([places[row] - 3, places[row] + 3]) for row in names]
    for row, name in names.items():
        text = style.shortened(name, 24)
        box = _best_box(places[row], len(text) * style.LETTER, size, taken, crowd)
        if box is None:
            continue
        # The line ends at the corner or side that is nearest to the point.
        anchor = places[row].clip(*box.get_points())
        end = (anchor - box.p0) / box.size
        taken += [box.padded(1), _line_box(places[row], anchor)]
        ax.annotate(
            style.escaped(text),
            (x[row], y[row]),
            tuple(anchor - places[row]),
            textcoords="offset points",
            ha=("left", "center", "right")[round(2 * end[0])],
            va=("bottom", "center", "top")[round(2 * end[1])],
            fontsize=style.SMALL,
            color=style.INK,
            bbox={"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0.3},
            arrowprops={**_LINE, "relpos": tuple(end)},
            in_layout=False,
            zorder=5,
            gid="label",
        )


def _line_box(point: Floats, end: Floats) -> Bbox:
    """A box around the line from a point to its label."""
    return Bbox([np.minimum(point, end), np.maximum(point, end)]).padded(0.5)


def _best_box(point: Floats, width: float, size: Floats, taken: list[Bbox], crowd: Floats) -> Bbox | None:
    """The free place within the axes that is near the point and clear of the others, if there is one."""
    half = np.array([width, _HEIGHT]) / 2
    costs = {}
    for reach, angle in product(_REACHES, _ANGLES):
        way = np.array([np.cos(angle), np.sin(angle)])
        centre = point + reach * way + half * np.sign(way.round(1))
        box = Bbox([centre - half, centre + half])
        if (centre >= half).all() and (centre + half <= size + _HEIGHT / 2).all() and not box.count_overlaps(taken):
            covered = box.padded(2).count_contains(crowd)
            beside = box.padded(8).count_contains(crowd)
            crossed = _line_box(point, point + reach * way).count_overlaps(taken)
            costs[box] = 40 * crossed + 20 * covered + 4 * beside + reach / 3
    return min(costs, key=costs.__getitem__, default=None)
