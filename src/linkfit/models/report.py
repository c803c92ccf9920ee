"""The report of a fit. It is made of pieces, each of which calls the fit's public members as a user would."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from linkfit import effects, progress, reporting, surface
from linkfit.data.write import PathLike, atomically
from linkfit.errors import ConvergenceError, DataError, LinkfitError, collecting
from linkfit.inference.comparison import outermost
from linkfit.inference.effects import term_inputs
from linkfit.inference.goodness import is_binary
from linkfit.inference.result import TestResult
from linkfit.parallel.spread import NoRows
from linkfit.render import rounding
from linkfit.render.numbers import number
from linkfit.render.page import Page, Part, Picture, Text
from linkfit.render.results import Explanation
from linkfit.render.sheet import Sheet, frame_sheet

if TYPE_CHECKING:
    from linkfit.plots.naming import Naming

# So many refits cost a small multiple of the fit, and so much work (refits by rows by coefficients) a few seconds.
_FEW_REFITS = 10
_LITTLE_WORK = 1e8
# About what the profile of one variance costs, in ordinary refits for each variance of the model.
_PROFILE_REFITS = 2000
_MOST_SPELLED = 60
_MOST_EFFECTS = 12
_MOST_FLAGGED = 20
_HEADINGS = {"p_value": "p-value", "sum_sq": "Sum of squares", "df": "df", "gvif": "GVIF"}
_HEADINGS |= {name: name.upper() for name in ("aic", "bic", "qaic", "qbic")}
_NO_ROWS = "This saved or copied fit does not hold its rows. Use lk.load(path, data=...)."
_NO_DIAGNOSTICS = "This kind of model has no diagnostic plots and no flagged rows."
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


class Piece(NamedTuple):
    """A part of a report: its section, its name and what makes it from the labels. It replaces any of that name."""

    section: str
    name: str
    make: Callable[["Naming"], Iterable[Part]]


def write_report(
    fit: Any, pieces: Iterable[Piece], path: PathLike, title: str | None, labels: Mapping[str, str] | None
) -> None:
    """Make the pieces and write them as one page."""
    from linkfit.plots.naming import Naming  # Here, as matplotlib takes long to import.

    naming = Naming.checked(fit._estimate, labels)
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


def of_any_fit(fit: Any) -> Iterator[Piece]:
    """The pieces that every report has."""
    interval, why_wald = _choose_interval(fit)
    yield Piece("Findings", "Findings", lambda _: _quick_findings(fit))
    yield Piece("Findings", "Further checks", lambda _: [_NO_DIAGNOSTICS])
    yield Piece("Estimates", "Table of estimates", partial(_table, interval, why_wald, fit))
    yield Piece("Estimates", "Measures of fit", lambda _: _measures(fit))
    yield Piece("What the model says", "Equation", partial(_equation, fit))
    yield Piece(
        "What the model says",
        "Effects in words",
        lambda naming: [_if_short(fit).explain(labels=naming.given, interval=interval)],
    )


def of_likelihood_fit(fit: Any) -> Iterator[Piece]:
    """The checks, tests and effects of a fit by maximum likelihood."""
    if _has_rows(fit):
        yield Piece("Findings", "Findings", lambda _: _checked_findings(fit))
    yield Piece("Estimates", "Stepwise path", partial(_steps, fit))
    # The test of a single term is that against the null model.
    if len(fit.terms) != 1:
        yield Piece("Tests", "Test against the null model", lambda _: [_test(_if_testable(fit).global_test())])
    yield Piece("Tests", "Tests of terms", partial(_term_tests, fit, 2))
    yield Piece("Effects", "Forest plot", partial(_forest, fit))
    yield Piece("Effects", "Effect plots", partial(_effects, fit))


def of_shrunken_fit(fit: Any) -> Iterator[Piece]:
    """The checks and effects of a fit whose penalty shrinks."""
    if _has_rows(fit):
        yield Piece("Findings", "Findings", lambda _: _checked_findings(fit))
    yield Piece("Effects", "Effect plots", partial(_effects, fit))


def of_residuals(fit: Any) -> Iterator[Piece]:
    """The diagnostics of a fit with one mean for each row."""
    yield Piece("Findings", "Further checks", lambda _: [])
    yield Piece("Diagnostics", "Residual plots", partial(_residual_plots, fit))
    if len(fit.terms) > 1:
        yield Piece(
            "Diagnostics",
            "Variance inflation",
            lambda naming: [_sheet(fit.vif(), naming, "Variance inflation", "Term")],
        )
    yield Piece("Flagged rows", "Flagged rows", lambda _: _flagged(fit))


def of_parts(fit: Any) -> Iterator[Piece]:
    """The diagnostics of a model in parts or with smooths."""
    yield Piece("Findings", "Further checks", lambda _: [])
    yield Piece("Diagnostics", "Residual plots", partial(_residual_plots, fit))


def of_mixed(fit: Any) -> Iterator[Piece]:
    """The variances, groups and diagnostics of a fit with random effects."""
    yield Piece("Findings", "Further checks", lambda _: [])
    yield Piece("Estimates", "Intervals of the random effects", partial(_variances, fit))
    yield plots(fit, "Effects", "Effects of the groups", "groups")
    yield Piece("Diagnostics", "Residual plots", partial(_residual_plots, fit))


def of_known_dispersion(fit: Any) -> Iterator[Piece]:
    """The test of fit of a GLM, if its family has one."""
    if fit.family.dispersion == 1:
        method = fit.hosmer_lemeshow if _has_rows(fit) and is_binary(fit._estimate) else fit.goodness_of_fit
        yield Piece("Tests", "Goodness of fit", lambda _: [_test(method())])


def of_surface(fit: Any) -> Iterator[Piece]:
    """The analysis of a response surface."""
    if not surface.screening.has_squares(fit._surface) and not fit._surface.mixture:
        yield Piece("Estimates", "Effects of two-level factors", partial(_two_level_effects, fit))
        yield plots(fit, "Estimates", "Plots of the effects", "half_normal", "pareto")
        yield plots(fit, "Effects", "Interaction plots", "interaction")
        yield Piece("Tests", "Test for curvature", lambda _: [_test(fit.curvature_test())])
    quadratic = not fit._surface.higher_order
    if quadratic:
        yield Piece("Response surface", "Canonical analysis", partial(_canonical, fit))
    yield Piece("Response surface", "Best settings", partial(_best_settings, fit))
    if quadratic:
        yield Piece("Response surface", "Steepest ascent", partial(_steepest, fit))
    kinds = ["contour"] if fit._surface.mixture else ["contour", "surface", *["path"] * quadratic]
    yield plots(fit, "Response surface", "Plots of the surface", *kinds)
    yield Piece("Tests", "Tests of terms", partial(_term_tests, fit, 1))


def plots(fit: Any, section: str, name: str, *kinds: str) -> Piece:
    """The piece of some of a fit's plots."""
    return Piece(section, name, lambda naming: [Picture.of(fit.plot(kind, labels=naming.given)) for kind in kinds])


def frame(section: str, name: str, label: str, make: Callable[[], pd.DataFrame], note: str) -> Piece:
    """The piece of one frame, whose index is headed by a label."""
    return Piece(section, name, lambda naming: [_sheet(make(), naming, name, label, note)])


def _with_cautions(make: Callable[[], Iterable[Part]]) -> list[Part]:
    """A piece, followed by its warnings: those are for the report's reader, who never sees the console."""
    with collecting() as caught:
        parts = list(make())
    return [*parts, *(Text(text, "caution") for text in dict.fromkeys(map(str, caught)))]


def _has_rows(fit: Any) -> bool:
    return bool(fit._estimate.has_rows)


def _width(fit: Any) -> int:
    return len(fit._estimate.index.shown) if fit._estimate.likelihood.distributional else int(fit.coef.size)


def _affordable(fit: Any, refits: int) -> bool:
    """Whether to refit so often. The size decides and not the clock, so a fit gets the same report anywhere."""
    rows = max(fit._estimate.design.size, _width(fit) ** 2 / 10)
    return _has_rows(fit) and (refits <= _FEW_REFITS or refits * rows * _width(fit) <= _LITTLE_WORK)


def _why_wald(fit: Any, instead: str) -> str:
    return f"{instead} {'would take too long for a model of this size' if _has_rows(fit) else 'need the rows'}."


def _as_ratios(fit: Any) -> bool:
    return fit._subject().ratio is not None and not fit._estimate.linear


def _if_short(fit: Any) -> Any:
    subject = fit._subject()
    width = int(subject.kept.sum()) * len(subject.outputs) if subject.selects else _width(fit)
    if width > _MOST_SPELLED:
        raise LinkfitError(f"Too long to read, with {width:,} coefficients. Use equation() and explain().")
    return fit


def _if_testable(fit: Any) -> Any:
    if fit._subject().perfect:
        raise LinkfitError("The fit is perfect but for rounding, so it has no meaningful tests.")
    if not fit._subject().testable:
        raise LinkfitError(f"On the boundary of the valid range, Wald tests do not hold. {_NO_ROWS}")
    return fit


def _quick_findings(fit: Any) -> Iterator[Part]:
    notes = fit.summary().notes
    yield from (Text(note, "finding") for note in notes)
    if not notes:
        yield "The quick checks found no problems."
    if not _has_rows(fit):
        yield "This fit does not hold its rows, so it has only the quick checks that were made when it was fitted."


def _checked_findings(fit: Any) -> list[Part]:
    checked = fit.check()
    return [*(Text(str(each), "finding") for each in checked), *checked.notes, *checked.coverage()]


def _choose_interval(fit: Any) -> tuple[str, str]:
    """The kind of interval for the table, the sentences and the forest plot, and why if profiles are given up."""
    subject = fit._subject()
    estimate = fit._estimate
    # Least squares needs no refits for its limits, and these others have only one kind of interval, or none.
    if estimate.mixed:
        return "wald", ""
    if estimate.linear or estimate.spec.sandwich or estimate.solution.on_boundary or not subject.testable:
        return "profile", ""
    if not _affordable(fit, 2 * _width(fit)):
        return "wald", _why_wald(fit, "Profile-likelihood intervals")
    try:
        reporting.intervals.coefficient_intervals(subject, reporting.intervals.choose_method(subject, "profile"), 0.95)
    except ConvergenceError as error:
        return "wald", str(error)
    return "profile", ""


def _table(interval: str, why_wald: str, fit: Any, naming: "Naming") -> Iterator[Part]:
    ratios = _as_ratios(fit)
    counts = ratios and _has_rows(fit) and any(each.levels for each in fit._estimate.design.encoder.variables)
    yield fit.table(ratios, interval, counts=counts, labels=naming.given, intercept=not (ratios and fit.terms))
    if why_wald:
        yield Text(f"These are Wald intervals. {why_wald}", "caution")


def _measures(fit: Any) -> Iterator[Part]:
    lines = [" ".join(line.split()) for line in fit.summary().measures]
    # The F test is among the tests, unless it takes rows that the fit lacks.
    tested = _has_rows(fit) or fit._estimate.spec.sandwich or len(fit.terms) == 1
    yield from (line for line in lines if not (tested and "F-statistic" in line))


def _forest(fit: Any, naming: "Naming") -> Iterator[Part]:
    interval, _ = _choose_interval(fit)
    yield Picture.of(fit.plot("forest", exponentiate=_as_ratios(fit), interval=interval, labels=naming.given))


def _steps(fit: Any, naming: "Naming") -> Iterator[Part]:
    if (steps := fit.steps) is not None:
        path = steps.set_index("change").rename(index=lambda change: change[:2] + naming.term(change[2:]) or "Start")
        yield _sheet(path.drop(columns="df_residual"), naming, "Stepwise path", "Change")


def _equation(fit: Any, naming: "Naming") -> Iterator[Part]:
    # The page breaks the lines, to suit its width.
    yield Text(re.sub(r"\n +", " ", _if_short(fit).equation(labels=naming.given)), "equation")


def _test(result: TestResult) -> str:
    name, *rest = repr(result).splitlines()
    return f"{name}: {'. '.join(rest).rstrip('.')}."


def _term_tests(fit: Any, kind: int, naming: "Naming") -> Iterator[Part]:
    if not _if_testable(fit).terms:
        return
    # On the boundary, Wald's tests are no stand-in.
    if _affordable(fit, len(fit.terms)) or fit._estimate.solution.on_boundary:
        table = fit.anova(kind)
        after = "the earlier ones" if kind == 1 else "all others that do not contain it"
        note = f"{table.attrs['test']} of each term, after {after}."
        # With a known dispersion the change in deviance is the statistic itself, and a Wald test does not use it.
        if "deviance" in table and (fit._estimate.likelihood.dispersion == 1 or fit._estimate.spec.sandwich):
            table = table.drop(columns="deviance")
        yield _sheet(table, naming, "Tests of terms", "Term", note)
        return
    terms = [fit.terms[at] for at in outermost(fit._estimate.design.encoder.formula.reaches)]
    tests = [(test.df, test.statistic, test.p_value) for test in map(fit.wald_test, terms)]
    note = f"Wald test of each term that lies within no other. {_why_wald(fit, 'Tests that refit the model')}"
    yield _sheet(pd.DataFrame(tests, terms, ["df", "statistic", "p_value"]), naming, "Tests of terms", "Term", note)


def _panels(count: int) -> list[Any]:
    """Axes on a figure each, so that the page can set them side by side or, on a phone, one below another."""
    from linkfit.plots import style  # Here, as matplotlib takes long to import.

    return [style.axes(size=(4.8, 3.8)) for _ in range(count)]


def _effects(fit: Any, naming: "Naming") -> Iterator[Part]:
    if fit._subject().mixture:
        raise LinkfitError("The components of a mixture sum to a constant, so none can change by itself.")
    names = list(dict.fromkeys(name for names in term_inputs(fit._estimate) for name in names))
    shown, remark = effects.selection.drawn_predictors(fit._estimate, names, _MOST_EFFECTS)
    for name in shown:
        yield Picture.of(fit.plot("effect", x=[name], labels=naming.given, ax=_panels(1)))
    if remark:
        yield f"These are the {remark}."


def _residual_plots(fit: Any, naming: "Naming") -> list[Part]:
    from linkfit.plots.mixed import panel_count  # Here, as matplotlib takes long to import.

    panels = _panels(panel_count(mixed) if (mixed := fit._estimate.mixed) else 4)
    fit.plot("diagnostics", labels=naming.given, ax=panels)
    return [Picture.of(panel.figure) for panel in panels]


def _variances(fit: Any, naming: "Naming") -> Iterator[Part]:
    fit._estimate.require_rows()
    if not _affordable(fit, _PROFILE_REFITS * len(fit.variances(None)) ** 2):
        raise LinkfitError("Their profiles would take too long for a model of this size. Use variances().")
    table = fit.variances()
    table.index = pd.Index([naming.reworded(f"{group}: {name}") for group, name in table.index])
    note = "95% profile intervals, of the full likelihood." + ("" if fit._estimate.linear else " On the link scale.")
    yield _sheet(table, naming, "Random effects", "Parameter", note)


def _flagged(fit: Any) -> Iterator[Part]:
    rows = fit.outliers(limit=_MOST_FLAGGED)
    if rows.empty:
        yield "No row is flagged as odd or influential."
        return
    labels = (", ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in rows.index)
    count = rows.attrs["flagged"]
    note = f"Flagged: {count:,} of {fit._estimate.design.size:,} rows, worst first"
    note += f". These are the first {len(rows)}." if count > len(rows) else "."
    yield Explanation.of([f"Row {label}: {why}." for label, why in zip(labels, rows["reason"], strict=True)], [note])


def _two_level_effects(fit: Any, naming: "Naming") -> Iterator[Part]:
    table = fit.effects()
    aliases = [f"{term} also holds {held}." for term, held in table["aliases"].items() if held]
    yield _sheet(table.drop(columns="aliases"), naming, "Effects", "Term", *table.attrs["notes"], *aliases)


def _canonical(fit: Any, naming: "Naming") -> Iterator[Part]:
    found = fit.canonical()
    yield naming.reworded(found.verdict)
    if found.point.notna().all():
        point = pd.DataFrame({"natural": found.point, "coded": found.point_coded})
        yield _sheet(point, naming, "Stationary point", "Factor", f"Predicted response: {number(found.predicted)}.")
    axes = pd.concat([found.eigenvalues.to_frame("Eigenvalue").T, found.eigenvectors])
    yield _sheet(axes.add_prefix("axis "), naming, "Principal axes, in coded units", "")


def _best_settings(fit: Any, naming: "Naming") -> Iterator[Part]:
    best = {"highest": fit.optimize("max"), "lowest": fit.optimize("min")}
    notes = [f"The search kept to the region explored: {best['highest']._searched}."]
    for name, each in best.items():
        value, low, high = rounding.estimates([each.predicted, *each.confidence])
        at = f" at {surface.conditions.spell_levels(each.levels)}" if each.levels else ""
        edge = ", on the edge of the region" if each.on_boundary else ""
        interval = "" if fit._subject().perfect else f" (95% CI {low} to {high})"
        notes.append(f"{name.capitalize()} response{at}{edge}: {value}{interval}.")
    notes += dict.fromkeys(note for each in best.values() for note in each.notes)
    points = pd.DataFrame({name: each.point for name, each in best.items()})
    yield _sheet(points, naming, "Settings for the extreme responses", "Factor", *notes)


def _steepest(fit: Any, naming: "Naming") -> Iterator[Part]:
    path = fit.steepest([0, 0.5, 1, 1.5, 2])
    levels = path.drop(columns=[*fit.coding, *(f"{name}_coded" for name in fit.coding), "predicted"])
    notes = [f"At {surface.conditions.spell_levels(levels.iloc[0].to_dict())}."] if levels.size else []
    notes += path.attrs["notes"]
    sheet = _sheet(path[[*fit.coding, "predicted"]], naming, "Path of steepest ascent", "Coded distance", *notes)
    yield replace(sheet, header=[sheet.header[0], *map(naming.of, fit.coding), "Predicted"])


def _sheet(frame: pd.DataFrame, naming: "Naming", title: str, label: str, *notes: str) -> Sheet:
    header = [label, *(_HEADINGS.get(name, name.capitalize()) for name in frame.columns)]
    named = frame.rename(index=lambda name: naming.term(name) if isinstance(name, str) else name)
    return replace(frame_sheet(named), header=header, title=title, notes=[*map(naming.reworded, notes)])
