"""The pieces that a report is made of."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from linkfit.inference.result import TestResult
from linkfit.render.page import Part, Picture
from linkfit.render.sheet import Sheet, frame_sheet

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from linkfit.reporting.naming import Naming


_HEADINGS = {"p_value": "p-value", "sum_sq": "Sum of squares", "df": "df", "gvif": "GVIF"}
_HEADINGS |= {"mean_sq": "Mean square", "std_error": "Standard error"}
_HEADINGS |= {name: name.upper() for name in ("aic", "bic", "qaic", "qbic")}
NO_ROWS = "This saved or copied fit does not hold its rows. Use lk.load(path, data=...)."


class Piece(NamedTuple):
    """A part of a report: its section, its name and what makes it from the labels. It replaces any of that name."""

    section: str
    name: str
    make: Callable[["Naming"], Iterable[Part]]


def plots(fit: Any, section: str, name: str, *kinds: str) -> Piece:
    """The piece of some of a fit's plots."""
    return Piece(section, name, lambda naming: [picture(fit.plot(kind, labels=naming.given)) for kind in kinds])


def frame(section: str, name: str, label: str, make: Callable[[], pd.DataFrame], note: str) -> Piece:
    """The piece of one frame, whose index is headed by a label."""
    return Piece(section, name, lambda naming: [sheet(make(), naming, name, label, note)])


def picture(figure: "Figure") -> Picture:
    """A figure as a part of the page."""
    from linkfit.plots.picture import picture_of  # Here, as matplotlib takes long to import.

    return picture_of(figure)


def panels(count: int) -> list[Any]:
    """Axes on a figure each, so that the page can set them side by side or, on a phone, one below another."""
    from linkfit.plots import style  # Here, as matplotlib takes long to import.

    return [style.axes(size=(4.8, 3.8)) for _ in range(count)]


def test_sentence(result: TestResult) -> str:
    """A test on one line."""
    name, *rest = repr(result).splitlines()
    return f"{name}: {'. '.join(rest).rstrip('.')}."


def sheet(frame: pd.DataFrame, naming: "Naming", title: str, label: str, *notes: str) -> Sheet:
    """A frame as a table, with labels for the terms in its index."""
    header = [label, *(_HEADINGS.get(name, name.replace("_", " ").capitalize()) for name in frame.columns)]
    named = frame.rename(index=lambda name: naming.term(name) if isinstance(name, str) else name)
    return replace(frame_sheet(named), header=header, title=title, notes=[*map(naming.reworded, notes)])
