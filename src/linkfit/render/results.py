"""What `table`, `describe`, `compare`, `equation` and `explain` return."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from linkfit.data.write import PathLike, write_table, write_text
from linkfit.errors import check_choice
from linkfit.render import html
from linkfit.render.latex import to_latex
from linkfit.render.markdown import to_markdown
from linkfit.render.sheet import WIDTH, Sheet, one_line, to_text
from linkfit.render.workbook import write_workbook

_AVERAGED = "On average over the rows:"


@dataclass(frozen=True, eq=False, repr=False)
class ResultTable:
    """A table that is ready to publish. It prints as text, and a notebook shows it as HTML."""

    _sheet: Sheet
    _frame: pd.DataFrame

    @property
    def notes(self) -> list[str]:
        """The footnotes."""
        return list(self._sheet.notes)

    def to_text(self) -> str:
        """The table in aligned columns."""
        return to_text(self._sheet)

    def to_html(self) -> str:
        """A fragment of HTML, which takes its font and colours from the page."""
        return html.to_html(self._sheet)

    def to_markdown(self) -> str:
        """A pipe table, with the footnotes as paragraphs."""
        return to_markdown(self._sheet)

    def to_latex(self) -> str:
        """A `table` environment, which needs the package `booktabs`."""
        return to_latex(self._sheet)

    def to_frame(self) -> pd.DataFrame:
        """The unrounded numbers, a row for each estimate and each reference level."""
        return self._frame.copy()

    def save(self, path: PathLike) -> None:
        """Write the table, whole or not at all.

        Parameters
        ----------
        path : str or path
            Its suffix chooses the format: .docx, .xlsx, .html, .md, .tex or .txt, or .csv or .tsv for `to_frame`.
        """
        texts: dict[str, Callable[[], str]] = {
            ".html": lambda: html.page(self._sheet.title, self.to_html()),
            ".md": self.to_markdown,
            ".tex": self.to_latex,
            ".txt": lambda: self.to_text() + "\n",
        }
        suffix = Path(path).suffix.lower()
        check_choice("suffix", suffix, [".docx", ".xlsx", *texts, ".csv", ".tsv"])
        if suffix in texts:
            write_text(path, texts[suffix]())
        elif suffix == ".docx":
            from linkfit.render.word import write_word  # Here, so that a fit does not wait for python-docx.

            write_word(self._sheet, path)
        elif suffix == ".xlsx":
            write_workbook(self._sheet, self._frame, path)
        else:
            write_table(self._frame, path)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()


class Equation(str):
    """A fitted equation. It is plain text, and a notebook typesets it."""

    _latex: str

    @classmethod
    def of(cls, text: str, latex: str) -> Self:
        """The equation from its two spellings."""
        equation = cls(text)
        equation._latex = latex
        return equation

    def to_latex(self) -> str:
        """An `aligned` environment, for use in display mathematics with the package `amsmath`."""
        return self._latex

    def __repr__(self) -> str:
        return str(self)

    def _repr_latex_(self) -> str:
        return f"$${self._latex}$$"


class Explanation(str):
    """A fit's effects in words. It is plain text, and a notebook shows it as a list.

    Attributes
    ----------
    sentences, averages, notes : tuple of str
        A sentence for each effect; one for each average effect on the response's scale, where that is something
        else; and what to keep in mind about all of them.
    """

    sentences: tuple[str, ...]
    averages: tuple[str, ...]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, sentences: Sequence[str], notes: Sequence[str], averages: Sequence[str] = ()) -> Self:
        """The explanation that lists some sentences above some notes."""
        wrapper = textwrap.TextWrapper(WIDTH, "- ", "  ", break_long_words=False, break_on_hyphens=False)
        items = "\n".join(wrapper.fill(one_line(sentence)) for sentence in sentences)
        if averages:
            items += "\n".join([f"\n\n{_AVERAGED}", *(wrapper.fill(one_line(sentence)) for sentence in averages)])
        explanation = cls(f"{items}\n\n{textwrap.fill(one_line(' '.join(notes)), WIDTH)}".strip())
        explanation.sentences = tuple(sentences)
        explanation.averages = tuple(averages)
        explanation.notes = tuple(notes)
        return explanation

    def to_html(self) -> str:
        """A fragment of HTML."""
        averages = [html.paragraph(_AVERAGED), _html_list(self.averages)] if self.averages else []
        return html.fragment([_html_list(self.sentences), *averages, html.paragraph(" ".join(self.notes))])

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.to_html()


def _html_list(sentences: Sequence[str]) -> str:
    items = "".join(f"<li>{html.escape(sentence)}</li>" for sentence in sentences)
    return f'<ul style="max-width:50em">{items}</ul>'
