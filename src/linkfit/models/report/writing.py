"""Make the pieces of a report, and write them as one page."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linkfit import progress, reporting
from linkfit.data.write import PathLike, atomically
from linkfit.errors import DataError, LinkfitError, collecting
from linkfit.models.report.pieces import NO_ROWS, Piece
from linkfit.parallel.spread import NoRows
from linkfit.render.page import Page, Part, Text

if TYPE_CHECKING:
    from linkfit.reporting.naming import Naming


_SECTIONS = (
    "Findings",
    "Estimates",
    "What the model says",
    "Choice of penalty",
    "Response surface",
    "Tests",
    "Effects",
    "Diagnostics",
    "Flagged rows",
)


def write_report(
    fit: Any, pieces: Iterable[Piece], path: PathLike, title: str | None, labels: Mapping[str, str] | None
) -> None:
    """Make the pieces and write them as one page."""
    if Path(path).suffix.lower() not in ("", ".html", ".htm"):
        raise LinkfitError(
            f"A report is an HTML file, so its name must end in .html, not {Path(path).suffix}. For a PDF, print it "
            "from a browser. For Word, Markdown or LaTeX, use table().save()."
        )
    naming = reporting.naming.Naming.checked(fit._estimate, labels)
    # The file is opened first, so that a bad path fails before the work is done.
    with atomically(path) as draft, progress.activity("Writing the report"):
        latest = {piece.name: piece for piece in pieces}
        page = _page(fit, sorted(latest.values(), key=lambda piece: _SECTIONS.index(piece.section)), title, naming)
        draft.write_text(page.to_html(), encoding="utf-8", errors="replace", newline="")


def _page(fit: Any, pieces: list[Piece], title: str | None, naming: "Naming") -> Page:
    sections: dict[str, list[Part]] = {}
    omitted: dict[str, list[str]] = {}
    for heading, name, make in pieces:
        try:
            parts = _with_cautions(partial(make, naming))
        except NoRows:
            omitted.setdefault(NO_ROWS, []).append(name)
        except DataError:
            raise  # A changed file or a full disk is no property of the fit.
        except LinkfitError as error:
            omitted.setdefault(str(error), []).append(name)
        else:
            sections.setdefault(heading, []).extend(parts)
        progress.tick()
    summary = fit.summary()
    facts = {**({"Model": summary.title} if title else {}), **summary.facts}
    return Page(str(title or summary.title), facts, {key: parts for key, parts in sections.items() if parts}, omitted)


def _with_cautions(make: Callable[[], Iterable[Part]]) -> list[Part]:
    """A piece, followed by its warnings: those are for the report's reader, who never sees the console."""
    with collecting() as caught:
        parts = list(make())
    return [*parts, *(Text(text, "caution") for text in dict.fromkeys(map(str, caught)))]
