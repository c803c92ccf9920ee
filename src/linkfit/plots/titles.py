"""The user's title, and remarks on a whole figure."""

import textwrap

import numpy as np
from matplotlib.figure import Figure, FigureBase
from matplotlib.text import Text

from linkfit.plots import style

_LETTERS_PER_INCH = 11


def entitle(figure: Figure, ax: object, title: str) -> None:
    """Replace a lone panel's title. Panels that are several, or whose title says what is held, get one above."""
    panels = figure.axes if ax is None else list(np.ravel(np.asarray(ax, dtype=object)))
    own = [text for panel in panels for text in panel.get_children() if text.get_gid() in ("title", "held")]
    room = int(figure.get_figwidth() * _LETTERS_PER_INCH)
    text = style.escaped("\n".join(textwrap.fill(line, room) for line in title.splitlines()))
    if len(own) == 1 and isinstance(own[0], Text) and own[0].get_gid() == "title":
        own[0].set_text(text)
    elif text:
        holder = panels[0].figure
        if ax is None and (earlier := holder.get_suptitle()):
            _footnote(holder, earlier)
        holder.suptitle(text, x=0.01, ha="left", fontsize=style.LARGE + 1, color=style.INK)


def remark(figure: Figure, text: str) -> None:
    """Set a sentence in small print above a figure, or below it if it has a title."""
    if figure.get_suptitle():
        _footnote(figure, text)
    else:
        figure.suptitle(text, x=0.99, ha="right", fontsize=style.SMALL, color=style.GREY)


def _footnote(figure: FigureBase, text: str) -> None:
    whole = f"{figure.get_supxlabel()} {text}".strip()
    figure.supxlabel(whole, x=0.99, ha="right", fontsize=style.SMALL, color=style.GREY)
