"""A report as one HTML page, with its pictures inside it and no script."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata, resources
from typing import Literal, NamedTuple

from linkfit.render import html
from linkfit.render.results import Explanation, ResultTable
from linkfit.render.sheet import Sheet


class Text(NamedTuple):
    """Plain text that stands out from a paragraph."""

    text: str
    role: Literal["finding", "caution", "equation"]


class Picture(NamedTuple):
    """A plot as a data address, with its width in inches and the words that stand in for it."""

    address: str
    inches: float
    description: str


Part = str | Text | Picture | Sheet | ResultTable | Explanation


@dataclass(frozen=True)
class Page:
    """What a report holds. None of its text is markup.

    Attributes
    ----------
    title, facts
        The heading, and what was fitted to which rows.
    sections
        The parts under each heading.
    omitted
        For each reason, what it kept out of the report.
    """

    title: str
    facts: Mapping[str, str]
    sections: Mapping[str, Sequence[Part]]
    omitted: Mapping[str, Sequence[str]]

    def to_html(self) -> str:
        """The whole document."""
        import jinja2  # Here, so that importing linkfit stays quick.

        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters.update(kind=_kind, fragment=_fragment)
        source = resources.files(__package__).joinpath("page.html").read_text("utf-8")
        return environment.from_string(source).render(page=self, version=metadata.version("linkfit"))


def _kind(part: Part) -> str:
    return type(part).__name__


def _fragment(part: Sheet | ResultTable | Explanation) -> str:
    """Markup from the renderers that escape their own text, which alone the template trusts."""
    return html.to_html(part) if isinstance(part, Sheet) else part.to_html()
