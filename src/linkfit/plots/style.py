"""The one look of every plot. It is set on each figure, so matplotlib's global state is never touched.

Importing this module imports matplotlib, so the layers above import `plots` only when a plot is asked for.
"""

import io
import math
from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError
from linkfit.reporting.naming import Unabridged

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, RED, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
INK, GREY, FAINT = "#222222", "#767676", "#E8E8E8"
PALETTE = (BLUE, RED, GREEN, PURPLE, ORANGE, SKY, INK)
SEQUENTIAL = "viridis"
SMALL = 8
NORMAL = 9.5
LARGE = 10.5
"""Font sizes: for ticks and notes, for axis labels, and for titles."""
LETTER = 0.6 * SMALL
"""About the width of a small letter, in points."""

_MOST_IN_LEGEND = 14
_DASHES = ("-", "--", ":", "-.")
_SINGLE = (6.4, 4.4)
_PANEL = (4.4, 3.4)


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()


def new_figure(size: tuple[float, float] = _SINGLE) -> Figure:
    """An empty figure, of a width and height in inches, that a notebook can show without pyplot."""
    figure = Figure(figsize=size, dpi=110, layout="constrained", facecolor="white")
    vars(figure)["_repr_png_"] = partial(_png, figure)
    return figure


def axes(ax: object = None, *, size: tuple[float, float] = _SINGLE, three_d: bool = False) -> Axes:
    """The user's axes, or those of a new figure, styled."""
    if ax is None:
        ax = new_figure(size).add_subplot(projection="3d" if three_d else None)
    if not isinstance(ax, Axes):
        raise LinkfitError(f"ax= takes one matplotlib Axes for this plot, not {type(ax).__name__}.")
    if three_d != (ax.name == "3d"):
        raise LinkfitError(f"This plot needs axes made {'with' if three_d else 'without'} projection='3d'.")
    return _styled(ax)


def panels(
    count: int, ax: Any = None, *, columns: int | None = None, size: tuple[float, float] = _PANEL, three_d: bool = False
) -> list[Axes]:
    """Styled axes for some panels, row by row: the user's, or a new grid in which each has the given size."""
    if ax is not None:
        given = np.ravel(np.asarray(ax, dtype=object))
        if len(given) != count:
            raise LinkfitError(f"This plot has {count} panel(s), but ax= has {len(given)}. Give one Axes for each.")
        return [axes(each, three_d=three_d) for each in given]
    if count == 1:
        return [axes(three_d=three_d)]
    columns = columns or (2 if count in (2, 4) else 3)
    rows = math.ceil(count / columns)
    figure = new_figure((size[0] * columns, size[1] * rows))
    projection = "3d" if three_d else None
    return [_styled(figure.add_subplot(rows, columns, at + 1, projection=projection)) for at in range(count)]


def _styled(ax: Axes) -> Axes:
    ax.tick_params(labelsize=SMALL, color=GREY, labelcolor=INK, length=3)
    if ax.name != "3d":
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color(GREY)
        ax.grid(color=FAINT, linewidth=0.6)
        ax.set_axisbelow(True)
        for axis in (ax.xaxis, ax.yaxis):
            axis.get_offset_text().set_fontsize(SMALL)
        # Over the ticks, where it is clear of the title.
        ax.yaxis.get_offset_text().set(horizontalalignment="right", x=-0.02)
    return ax


def figure_of(ax: Axes) -> Figure:
    """The whole figure that holds some axes, also if they are in a subfigure."""
    figure = ax.figure.figure
    assert isinstance(figure, Figure)
    return figure


def extent(ax: Axes) -> Floats:
    """The width and height of some axes in points, near enough before the layout is final."""
    return np.array([side * 72 / ax.figure.dpi for side in ax.bbox.size])


def width(text: str, *, bold: bool = False) -> float:
    """The width of some small print in points."""
    # Measuring a letter that the font lacks would draw a warning, so wide ones stand in for other scripts.
    letters = "".join(letter if ord(letter) < 0x180 else "W" for letter in text)
    font = FontProperties(size=SMALL, weight="bold" if bold else "normal")
    return 1.03 * text_to_path.get_text_width_height_descent(letters, font, False)[0]


def set_title(ax: Axes, title: str, *, held: bool = False, clearance: float = 0) -> Text:
    """Set a title, which may say what is `held`, some points higher than usual."""
    # Matplotlib's search for the height lays out the ticks anew, and only a second axis at the top needs that.
    y = None if ax.child_axes and not clearance else 1
    role = "held" if held else "title"
    return ax.set_title(title, loc="left", pad=6 + clearance, y=y, fontsize=LARGE, color=INK, gid=role)


def name_axes(ax: Axes, title: str, x: str = "", y: str = "", *, held: bool = False) -> None:
    """Set the title, which may say what is `held`, and the axis labels. Users' text must be `literal`."""
    set_title(ax, title, held=held)
    ax.set_xlabel(x, fontsize=NORMAL, color=INK)
    ax.set_ylabel(y, fontsize=NORMAL, color=INK)


def legend(ax: Axes, title: str | None = None, *, outside: bool = False) -> None:
    """Add a legend of the labelled artists, in the emptiest corner or to the right of the axes."""
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if outside else {"loc": "best"}
    # A longer one would cover the next panel.
    handles, labels = ax.get_legend_handles_labels()
    step = -(-len(labels) // _MOST_IN_LEGEND) or 1
    title = f"{title or ''} (one in {step})" if step > 1 else title
    ax.legend(
        handles[::step],
        labels[::step],
        title=title,
        fontsize=SMALL,
        title_fontsize=SMALL,
        edgecolor="none",
        alignment="left",
        **place,
    )


def colour_bar(colours: ScalarMappable, beside: Axes | list[Axes], name: str, **look: Any) -> None:
    """Add the key of some colours."""
    first = beside[0] if isinstance(beside, list) else beside
    bar = first.figure.colorbar(colours, ax=beside, **look)
    bar.set_label(name, fontsize=NORMAL, color=INK)
    bar.ax.tick_params(labelsize=SMALL)


def series(at: int) -> dict[str, Any]:
    """The colour and dashes of one of several lines. The dashes change when the colours run out."""
    lap, place = divmod(at, len(PALETTE))
    return {"color": PALETTE[place], "linestyle": _DASHES[lap % len(_DASHES)]}


def shortened(text: object, most: int = 40) -> str:
    """Text on one line of at most `most` characters. The middle goes, as names often differ only at their ends."""
    if isinstance(text, Unabridged):
        return text
    line = " ".join(str(text).split())
    head = most * 3 // 5
    return line if len(line) <= most else f"{line[:head]}…{line[len(line) - (most - head - 1) :]}"


def escaped(text: str) -> str:
    """Text in which matplotlib finds no mathematics, and which a legend does not hide."""
    text = text.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else text
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


def literal(text: object, most: int = 40) -> str:
    """A user's name or level, shortened if it is long, and otherwise drawn just as it is written."""
    return escaped(shortened(text, most))
