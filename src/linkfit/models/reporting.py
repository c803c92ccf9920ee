"""The member that writes a report, and what it gathers from the fit's other members."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from linkfit import progress
from linkfit.data.write import PathLike, atomically
from linkfit.errors import DataError, LinkfitError, LinkfitWarning, listing
from linkfit.inference.comparison import outermost
from linkfit.inference.effects import term_inputs
from linkfit.inference.goodness import is_binary
from linkfit.inference.result import TestResult
from linkfit.models.presenting import Presenting
from linkfit.report.numbers import number
from linkfit.report.page import Page, Part, Picture, Text
from linkfit.report.results import Explanation
from linkfit.report.sheet import Sheet, frame_sheet
from linkfit.sweeps.spread import Absent, NoRows

# So many refits cost a small multiple of the fit, and so much work (refits by rows by coefficients) a few seconds.
_FEW_REFITS, _LITTLE_WORK = 10, 1e8
_MOST_SPELLED, _MOST_EFFECTS, _MOST_FLAGGED = 60, 12, 20
_HEADINGS = {"p_value": "p-value", "sum_sq": "Sum of squares", "df": "df", "gvif": "GVIF"}
_HEADINGS |= {name: name.upper() for name in ("aic", "bic", "qaic", "qbic")}
_NO_ROWS = "This saved or copied fit does not hold its rows. Use lk.load(path, data=...)."
Piece = Callable[[Any], Iterable[Part]]


class Reporting(Presenting):
    """The report of any fit."""

    def report(self, path: PathLike, title: str | None = None) -> None:
        """Write the fit, its checks, tests and plots as one HTML file, which needs no network and runs no script.

        Whatever this fit cannot give is listed at the end, with the reason. A model that is too large to refit for
        each coefficient or term gets Wald's intervals or tests, labelled so.

        Parameters
        ----------
        path : str or path
            The file, which is replaced whole or not at all.
        title : str, optional
            The heading. By default, the kind of model.

        Raises
        ------
        DataError
            If the file cannot be written, or the fit's data can no longer be read.
        """
        # The file is opened first, so that a bad path fails before the work is done.
        with atomically(path) as draft, progress.activity("Writing the report"):
            draft.write_text(_page(self, title).to_html(), encoding="utf-8", errors="replace", newline="")


def _page(fit: Any, title: str | None) -> Page:
    sections: dict[str, list[Part]] = {}
    omitted: dict[str, list[str]] = {}
    for heading, name, piece in _contents(fit):
        try:
            parts = _with_cautions(piece, fit)
        except NoRows:
            omitted.setdefault(_NO_ROWS, []).append(name)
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


def _contents(fit: Any) -> Iterator[tuple[str, str, Piece]]:
    """In order, each piece that this kind of fit has: its section, its name and what makes it."""
    shrunk, diagnosed, estimate = hasattr(type(fit), "lam"), hasattr(fit, "outliers"), fit._estimate
    yield "Findings", "Findings", _findings
    yield "Estimates", "Table of estimates", _table
    yield "Estimates", "Measures of fit", lambda fit: [" ".join(line.split()) for line in fit.summary().measures]
    yield "Estimates", "Stepwise path", _steps
    yield "What the model says", "Equation", _equation
    yield "What the model says", "Effects in words", lambda fit: [_if_short(fit).explain()]
    if shrunk:
        yield "Choice of penalty", "Ridge plots", lambda fit: _plots(fit, "trace", "criterion", "tradeoff")
        return
    if hasattr(fit, "canonical"):
        yield "Response surface", "Canonical analysis", _canonical
        yield "Response surface", "Best settings", _best_settings
        yield "Response surface", "Steepest ascent", _steepest
        yield "Response surface", "Plots of the surface", lambda fit: _plots(fit, "contour", "surface", "path")
    yield "Tests", "Test against the null model", lambda fit: [_test(fit.global_test())]
    yield "Tests", "Tests of terms", _term_tests
    if diagnosed and estimate.family.dispersion == 1:
        method = fit.hosmer_lemeshow if _has_rows(fit) and is_binary(estimate) else fit.goodness_of_fit
        yield "Tests", "Goodness of fit", lambda _: [_test(method())]
    yield "Effects", "Forest plot", lambda fit: [Picture.of(fit.plot("forest", exponentiate=_as_ratios(fit)))]
    yield "Effects", "Effect plots", (lambda fit: _plots(fit, "mosaic")) if hasattr(fit, "cells") else _effects
    if diagnosed:
        yield "Diagnostics", "Residual plots", _residual_plots
        if len(fit.terms) > 1:
            yield "Diagnostics", "Variance inflation", lambda fit: [_sheet(fit.vif(), "Variance inflation", "Term")]
        yield "Flagged rows", "Flagged rows", _flagged


def _with_cautions(piece: Piece, fit: Any) -> list[Part]:
    """A piece, followed by its warnings: those are for the report's reader, who never sees the console."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LinkfitWarning)
        warnings.filterwarnings("always", "Glyph .* missing")
        parts = list(piece(fit))
    lacking = "The plots' font lacks some letters of these names."
    texts = (lacking if str(each.message).startswith("Glyph") else str(each.message) for each in caught)
    return [*parts, *(Text(text, "caution") for text in dict.fromkeys(texts))]


def _has_rows(fit: Any) -> bool:
    return not isinstance(fit._estimate.rows.blocks, Absent)


def _width(fit: Any) -> int:
    return int(fit.coef.size)


def _affordable(fit: Any, refits: int) -> bool:
    """Whether to refit so often. The size decides and not the clock, so a fit gets the same report anywhere."""
    rows = max(fit._estimate.rows.size, _width(fit) ** 2 / 10)
    return _has_rows(fit) and (refits <= _FEW_REFITS or refits * rows * _width(fit) <= _LITTLE_WORK)


def _why_wald(fit: Any, instead: str) -> str:
    return f"{instead} {'would take too long for a model of this size' if _has_rows(fit) else 'need the rows'}."


def _as_ratios(fit: Any) -> bool:
    return fit._subject().ratio is not None and not fit._estimate.linear


def _if_short(fit: Any) -> Any:
    if _width(fit) > _MOST_SPELLED:
        raise LinkfitError(f"Too long to read, with {_width(fit):,} coefficients. Use equation() and explain().")
    return fit


def _findings(fit: Any) -> Iterator[Part]:
    checked = fit.check() if hasattr(fit, "check") and _has_rows(fit) else None
    found = fit.summary().notes if checked is None else checked
    yield from (Text(str(each), "finding") for each in found)
    if not found:
        yield "The checks found no problems."
    if checked is not None:
        yield f"Checked for: {listing(checked.looked, 20)}."
    if not hasattr(fit, "outliers"):
        yield "This kind of model has no checks of its residuals, no diagnostic plots and no flagged rows."
    if not _has_rows(fit):
        yield "This fit does not hold its rows, so it has only the quick checks that were made when it was fitted."


def _table(fit: Any) -> Iterator[Part]:
    estimate, ratios = fit._estimate, _as_ratios(fit)
    # Least squares needs no refits for its limits, and robust and ridge fits have no profile.
    free = estimate.linear or estimate.model.sandwich or fit._subject().shrunk
    profile = _has_rows(fit) if free else _affordable(fit, 2 * _width(fit))
    counts = ratios and _has_rows(fit) and any(each.levels for each in estimate.design.encoder.variables)
    yield fit.table(ratios, "profile" if profile else "wald", counts=counts, intercept=not (ratios and fit.terms))
    if not (profile or free):
        yield Text(f"These are Wald intervals. {_why_wald(fit, 'Profile-likelihood intervals')}", "caution")


def _steps(fit: Any) -> Iterator[Part]:
    if (steps := getattr(fit, "steps", None)) is not None:
        path = steps.set_index("change").rename(index={"": "Start"})
        yield _sheet(path.drop(columns="df_residual"), "Stepwise path", "Change")


def _equation(fit: Any) -> Iterator[Part]:
    # The page breaks the lines, to suit its width.
    yield Text(re.sub(r"\n +", " ", _if_short(fit).equation()), "equation")


def _test(result: TestResult) -> str:
    name, *rest = repr(result).splitlines()
    return f"{name}: {'. '.join(rest).rstrip('.')}."


def _term_tests(fit: Any) -> Iterator[Part]:
    if not fit.terms:
        return
    if _affordable(fit, len(fit.terms)):
        sequential = hasattr(fit, "canonical")
        table = fit.anova(1 if sequential else 2)
        after = "the earlier ones" if sequential else "all others that do not contain it"
        yield _sheet(table, "Tests of terms", "Term", f"{table.attrs['test']} of each term, after {after}.")
        return
    terms = [fit.terms[at] for at in outermost(fit._estimate.design.encoder.formula.reaches)]
    tests = [(test.df, test.statistic, test.p_value) for test in map(fit.wald_test, terms)]
    note = f"Wald test of each term that lies within no other. {_why_wald(fit, 'Tests that refit the model')}"
    yield _sheet(pd.DataFrame(tests, terms, ["df", "statistic", "p_value"]), "Tests of terms", "Term", note)


def _plots(fit: Any, *kinds: str) -> list[Part]:
    return [Picture.of(fit.plot(kind)) for kind in kinds]


def _panels(count: int) -> list[Any]:
    """Axes on a figure each, so that the page can set them side by side or, on a phone, one below another."""
    from linkfit.plots import style  # Here, as matplotlib takes long to import.

    return [style.axes(size=(4.8, 3.8)) for _ in range(count)]


def _effects(fit: Any) -> Iterator[Part]:
    names = list(dict.fromkeys(name for names in term_inputs(fit._estimate) for name in names))
    for name in names[:_MOST_EFFECTS]:
        yield Picture.of(fit.plot("effect", x=[name], ax=_panels(1)))
    if len(names) > _MOST_EFFECTS:
        yield f"These are the first {_MOST_EFFECTS} of {len(names):,} predictors."


def _residual_plots(fit: Any) -> list[Part]:
    fit.plot("diagnostics", ax=(panels := _panels(4)))
    return [Picture.of(panel.figure) for panel in panels]


def _flagged(fit: Any) -> Iterator[Part]:
    rows = fit.outliers(limit=_MOST_FLAGGED)
    if rows.empty:
        yield "No row is flagged as odd or influential."
        return
    labels = (", ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in rows.index)
    count = rows.attrs["flagged"]
    note = f"Flagged: {count:,} of {fit._estimate.rows.size:,} rows, worst first"
    note += f". These are the first {len(rows)}." if count > len(rows) else "."
    yield Explanation.of([f"Row {label}: {why}." for label, why in zip(labels, rows["reason"], strict=True)], [note])


def _canonical(fit: Any) -> Iterator[Part]:
    found = fit.canonical()
    yield found.verdict
    if found.point.notna().all():
        point = pd.DataFrame({"natural": found.point, "coded": found.point_coded})
        yield _sheet(point, "Stationary point", "Factor", f"Predicted response: {number(found.predicted)}.")
    axes = pd.concat([found.eigenvalues.to_frame("Eigenvalue").T, found.eigenvectors])
    yield _sheet(axes.add_prefix("axis "), "Principal axes, in coded units", "")


def _best_settings(fit: Any) -> Iterator[Part]:
    best = {"highest": fit.optimize("max"), "lowest": fit.optimize("min")}
    notes = [
        f"{name.capitalize()} response{', on the edge of the region' * each.on_boundary}: {number(each.predicted)} "
        f"(95% CI {' to '.join(map(number, each.confidence))})."
        for name, each in best.items()
    ]
    points = pd.DataFrame({name: each.point for name, each in best.items()})
    yield _sheet(points, "Settings for the extreme responses in the box explored", "Factor", *notes)


def _steepest(fit: Any) -> Iterator[Part]:
    path = fit.steepest([0, 0.5, 1, 1.5, 2])[[*fit.coding, "predicted"]]
    sheet = _sheet(path, "Path of steepest ascent", "Coded distance")
    yield replace(sheet, header=[sheet.header[0], *fit.coding, "Predicted"])


def _sheet(frame: pd.DataFrame, title: str, label: str, *notes: str) -> Sheet:
    header = [label, *(_HEADINGS.get(name, name.capitalize()) for name in frame.columns)]
    return replace(frame_sheet(frame), header=header, title=title, notes=notes)
