"""The member that writes a report, and what it gathers from the fit's other members."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from linkfit import progress
from linkfit.data.write import PathLike, atomically
from linkfit.errors import ConvergenceError, DataError, LinkfitError, collecting
from linkfit.inference.comparison import outermost
from linkfit.inference.effects import term_inputs
from linkfit.inference.goodness import is_binary
from linkfit.inference.result import TestResult
from linkfit.models.presenting import Presenting
from linkfit.parallel.spread import NoRows
from linkfit.render import rounding
from linkfit.render.numbers import number
from linkfit.render.page import Page, Part, Picture, Text
from linkfit.render.results import Explanation
from linkfit.render.sheet import Sheet, frame_sheet
from linkfit.reporting.intervals import choose_method, coefficient_intervals
from linkfit.surface.conditions import spell_levels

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
    interval, why_wald = _choose_interval(fit)
    yield "Findings", "Findings", _findings
    yield "Estimates", "Table of estimates", partial(_table, interval, why_wald)
    yield "Estimates", "Measures of fit", _measures
    yield "Estimates", "Stepwise path", _steps
    yield "What the model says", "Equation", _equation
    yield "What the model says", "Effects in words", lambda fit: [_if_short(fit).explain(interval=interval)]
    if shrunk:
        yield "Choice of penalty", "Ridge plots", lambda fit: _plots(fit, "trace", "criterion", "tradeoff")
        return
    if hasattr(fit, "canonical"):
        yield "Response surface", "Canonical analysis", _canonical
        yield "Response surface", "Best settings", _best_settings
        yield "Response surface", "Steepest ascent", _steepest
        yield "Response surface", "Plots of the surface", lambda fit: _plots(fit, "contour", "surface", "path")
    # The test of a single term is that against the null model.
    if len(fit.terms) != 1:
        yield "Tests", "Test against the null model", lambda fit: [_test(_if_testable(fit).global_test())]
    yield "Tests", "Tests of terms", _term_tests
    if diagnosed and estimate.family.dispersion == 1:
        method = fit.hosmer_lemeshow if _has_rows(fit) and is_binary(estimate) else fit.goodness_of_fit
        yield "Tests", "Goodness of fit", lambda _: [_test(method())]
    yield "Effects", "Forest plot", partial(_forest, interval)
    yield "Effects", "Effect plots", (lambda fit: _plots(fit, "mosaic")) if hasattr(fit, "cells") else _effects
    if diagnosed:
        yield "Diagnostics", "Residual plots", _residual_plots
        if len(fit.terms) > 1:
            yield "Diagnostics", "Variance inflation", lambda fit: [_sheet(fit.vif(), "Variance inflation", "Term")]
        yield "Flagged rows", "Flagged rows", _flagged


def _with_cautions(piece: Piece, fit: Any) -> list[Part]:
    """A piece, followed by its warnings: those are for the report's reader, who never sees the console."""
    with collecting() as caught:
        parts = list(piece(fit))
    return [*parts, *(Text(text, "caution") for text in dict.fromkeys(map(str, caught)))]


def _has_rows(fit: Any) -> bool:
    return bool(fit._subject().has_rows)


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


def _if_testable(fit: Any) -> Any:
    if fit._subject().perfect:
        raise LinkfitError("The fit is perfect but for rounding, so it has no meaningful tests.")
    if not fit._subject().testable:
        raise LinkfitError(f"On the boundary of the valid range, Wald tests do not hold. {_NO_ROWS}")
    return fit


def _findings(fit: Any) -> Iterator[Part]:
    checked = fit.check() if hasattr(fit, "check") and _has_rows(fit) else None
    found = fit.summary().notes if checked is None else checked
    yield from (Text(str(each), "finding") for each in found)
    if checked is not None:
        yield from (*checked.notes, *checked.coverage())
    elif not found:
        yield "The quick checks found no problems."
    if not hasattr(fit, "outliers"):
        yield "This kind of model has no diagnostic plots and no flagged rows."
    if not _has_rows(fit):
        yield "This fit does not hold its rows, so it has only the quick checks that were made when it was fitted."


def _choose_interval(fit: Any) -> tuple[str, str]:
    """The kind of interval for the table, the sentences and the forest plot, and why if profiles are given up."""
    subject, estimate = fit._subject(), fit._estimate
    # Least squares needs no refits for its limits, and these others have only one kind of interval, or none.
    if estimate.linear or estimate.model.sandwich or estimate.solution.on_boundary or not subject.testable:
        return "profile", ""
    if not _affordable(fit, 2 * _width(fit)):
        return "wald", _why_wald(fit, "Profile-likelihood intervals")
    try:
        coefficient_intervals(subject, choose_method(subject, "profile"), 0.95)
    except ConvergenceError as error:
        return "wald", str(error)
    return "profile", ""


def _table(interval: str, why_wald: str, fit: Any) -> Iterator[Part]:
    ratios = _as_ratios(fit)
    counts = ratios and _has_rows(fit) and any(each.levels for each in fit._estimate.design.encoder.variables)
    yield fit.table(ratios, interval, counts=counts, intercept=not (ratios and fit.terms))
    if why_wald:
        yield Text(f"These are Wald intervals. {why_wald}", "caution")


def _measures(fit: Any) -> Iterator[Part]:
    lines = [" ".join(line.split()) for line in fit.summary().measures]
    # The F test is among the tests, unless it takes rows that the fit lacks.
    tested = _has_rows(fit) or fit._estimate.model.sandwich or len(fit.terms) == 1
    yield from (line for line in lines if not (tested and "F-statistic" in line))


def _forest(interval: str, fit: Any) -> Iterator[Part]:
    yield Picture.of(fit.plot("forest", exponentiate=_as_ratios(fit), interval=interval))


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
    if not _if_testable(fit).terms:
        return
    # On the boundary, Wald's tests are no stand-in.
    if _affordable(fit, len(fit.terms)) or fit._estimate.solution.on_boundary:
        sequential = hasattr(fit, "canonical")
        table = fit.anova(1 if sequential else 2)
        after = "the earlier ones" if sequential else "all others that do not contain it"
        note = f"{table.attrs['test']} of each term, after {after}."
        # With a known dispersion the change in deviance is the statistic itself, and a Wald test does not use it.
        if "deviance" in table and (fit._estimate.family.dispersion == 1 or fit._estimate.model.sandwich):
            table = table.drop(columns="deviance")
        yield _sheet(table, "Tests of terms", "Term", note)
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
    if fit._subject().mixture:
        raise LinkfitError("The components of a mixture sum to a constant, so none can change by itself.")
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
    notes = [f"The search kept to the region explored: {best['highest']._searched}."]
    for name, each in best.items():
        value, low, high = rounding.estimates([each.predicted, *each.confidence])
        at = f" at {spell_levels(each.levels)}" if each.levels else ""
        edge = ", on the edge of the region" if each.on_boundary else ""
        interval = "" if fit._subject().perfect else f" (95% CI {low} to {high})"
        notes.append(f"{name.capitalize()} response{at}{edge}: {value}{interval}.")
    notes += dict.fromkeys(note for each in best.values() for note in each.notes)
    points = pd.DataFrame({name: each.point for name, each in best.items()})
    yield _sheet(points, "Settings for the extreme responses", "Factor", *notes)


def _steepest(fit: Any) -> Iterator[Part]:
    path = fit.steepest([0, 0.5, 1, 1.5, 2])
    levels = path.drop(columns=[*fit.coding, *(f"{name}_coded" for name in fit.coding), "predicted"])
    notes = [f"At {spell_levels(levels.iloc[0].to_dict())}."] if levels.size else []
    notes += path.attrs["notes"]
    sheet = _sheet(path[[*fit.coding, "predicted"]], "Path of steepest ascent", "Coded distance", *notes)
    yield replace(sheet, header=[sheet.header[0], *fit.coding, "Predicted"])


def _sheet(frame: pd.DataFrame, title: str, label: str, *notes: str) -> Sheet:
    header = [label, *(_HEADINGS.get(name, name.capitalize()) for name in frame.columns)]
    return replace(frame_sheet(frame), header=header, title=title, notes=notes)
