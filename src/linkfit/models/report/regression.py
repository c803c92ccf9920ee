"""A report's findings, estimates, tests and plots."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from linkfit import effects
from linkfit.errors import LinkfitError
from linkfit.inference.comparison import outermost
from linkfit.inference.effects import term_inputs
from linkfit.models.report import cost
from linkfit.models.report.pieces import NO_ROWS, panels, picture, sheet
from linkfit.render.page import Part, Text
from linkfit.render.results import Explanation

if TYPE_CHECKING:
    from linkfit.reporting.naming import Naming


# About what the profile of one variance costs, in ordinary refits for each variance of the model.
_PROFILE_REFITS = 2000
_MOST_SPELLED = 60
_MOST_EFFECTS = 12
# The parts of a surface's residuals. Either alone is all of them.
_SPLIT = ["Lack of fit", "Pure error"]
_MOST_FLAGGED = 20


def _as_ratios(fit: Any) -> bool:
    return fit._subject().ratio is not None and not fit._estimate.linear


def if_short(fit: Any) -> Any:
    """The fit, unless it has too many coefficients to spell out."""
    subject = fit._subject()
    width = int(subject.kept.sum()) * len(subject.outputs) if subject.selects else cost.width(fit)
    if width > _MOST_SPELLED:
        raise LinkfitError(f"Too long to read, with {width:,} coefficients. Use equation() and explain().")
    return fit


def if_testable(fit: Any) -> Any:
    """The fit, unless none of its tests hold."""
    if fit._subject().perfect:
        raise LinkfitError("The fit is perfect but for rounding, so it has no meaningful tests.")
    if not fit._subject().testable:
        raise LinkfitError(f"On the boundary of the valid range, Wald tests do not hold. {NO_ROWS}")
    return fit


def quick_findings(fit: Any) -> Iterator[Part]:
    """What was noticed in fitting."""
    notes = fit.summary().notes
    yield from (Text(note, "finding") for note in notes)
    if not notes:
        yield "The quick checks found no problems."
    if not fit._estimate.has_rows:
        yield "This fit does not hold its rows, so it has only the quick checks that were made when it was fitted."


def checked_findings(fit: Any) -> list[Part]:
    """What `check` finds, and what it looked for."""
    checked = fit.check()
    return [*(Text(str(each), "finding") for each in checked), *checked.notes, *checked.coverage()]


def estimates(interval: str, reason: str, fit: Any, naming: "Naming") -> Iterator[Part]:
    """The table, as ratios where the link gives them."""
    ratios = _as_ratios(fit)
    counts = ratios and fit._estimate.has_rows and any(each.levels for each in fit._estimate.design.encoder.variables)
    yield fit.table(ratios, interval, counts=counts, labels=naming.given, intercept=not (ratios and fit.terms))
    if reason:
        yield Text(f"These are Wald intervals. {reason}", "caution")


def measures(fit: Any) -> Iterator[Part]:
    """The measures of fit that the summary has."""
    lines = [" ".join(line.split()) for line in fit.summary().measures]
    # The F test is among the tests, unless it takes rows that the fit lacks.
    tested = fit._estimate.has_rows or fit._estimate.spec.sandwich or len(fit.terms) == 1
    yield from (line for line in lines if not (tested and "F-statistic" in line))


def forest(fit: Any, naming: "Naming") -> Iterator[Part]:
    """The forest plot, with the table's intervals."""
    interval, _ = cost.choose_interval(fit)
    yield picture(fit.plot("forest", exponentiate=_as_ratios(fit), interval=interval, labels=naming.given))


def stepwise_path(fit: Any, naming: "Naming") -> Iterator[Part]:
    """The steps that chose the terms, if any did."""
    if (steps := fit.steps) is not None:
        path = steps.set_index("change").rename(index=lambda change: change[:2] + naming.term(change[2:]) or "Start")
        yield sheet(path.drop(columns="df_residual"), naming, "Stepwise path", "Change")


def equation(fit: Any, naming: "Naming") -> Iterator[Part]:
    """The fitted equation."""
    # The page breaks the lines, to suit its width.
    yield Text(re.sub(r"\n +", " ", if_short(fit).equation(labels=naming.given)), "equation")


def term_tests(fit: Any, kind: int, naming: "Naming") -> Iterator[Part]:
    """The tests of `anova` of one kind, or Wald's if those cost too much."""
    if not if_testable(fit).terms:
        return
    # On the boundary, Wald's tests are no stand-in.
    if cost.affordable(fit, len(fit.terms)) or fit._estimate.solution.on_boundary:
        table = fit.anova(kind)
        after = "the earlier ones" if kind == 1 else "all others that do not contain it"
        note = f"{table.attrs['test']} of each term, after {after}."
        # With a known dispersion the change in deviance is the statistic itself, and a Wald test does not use it.
        if "deviance" in table and (fit._estimate.likelihood.dispersion == 1 or fit._estimate.spec.sandwich):
            table = table.drop(columns="deviance")
        if set(_SPLIT) <= set(table.index) and not table.loc[_SPLIT, "df"].all():
            table = table.drop(_SPLIT)
        yield sheet(table, naming, "Tests of terms", "Term", note)
        return
    terms = [fit.terms[at] for at in outermost(fit._estimate.design.encoder.formula.reaches)]
    tests = [(test.df, test.statistic, test.p_value) for test in map(fit.wald_test, terms)]
    note = f"Wald test of each term that lies within no other. {cost.why_wald(fit, 'Tests that refit the model')}"
    yield sheet(pd.DataFrame(tests, terms, ["df", "statistic", "p_value"]), naming, "Tests of terms", "Term", note)


def effect_plots(fit: Any, naming: "Naming") -> Iterator[Part]:
    """A plot for each of the first predictors."""
    if fit._subject().mixture:
        raise LinkfitError("The components of a mixture sum to a constant, so none can change by itself.")
    names = list(dict.fromkeys(name for names in term_inputs(fit._estimate) for name in names))
    shown, remark = effects.selection.drawn_predictors(fit._estimate, names, _MOST_EFFECTS)
    for name in shown:
        yield picture(fit.plot("effect", x=[name], labels=naming.given, ax=panels(1)))
    if remark:
        yield f"These are the {remark}."


def residual_plots(fit: Any, naming: "Naming") -> list[Part]:
    """The panels of the diagnostics."""
    from linkfit.plots.mixed import panel_count  # Here, as matplotlib takes long to import.

    axes = panels(panel_count(mixed) if (mixed := fit._estimate.mixed) else 4)
    fit.plot("diagnostics", labels=naming.given, ax=axes)
    return [picture(panel.figure) for panel in axes]


def variances(fit: Any, naming: "Naming") -> Iterator[Part]:
    """The variances of the random effects, with their intervals."""
    fit._estimate.require_rows()
    if not cost.affordable(fit, _PROFILE_REFITS * len(fit.variances(None)) ** 2):
        raise LinkfitError("Their profiles would take too long for a model of this size. Use variances().")
    table = fit.variances()
    table.index = pd.Index([naming.reworded(f"{group}: {name}") for group, name in table.index])
    note = "95% profile intervals, of the full likelihood." + ("" if fit._estimate.linear else " On the link scale.")
    yield sheet(table, naming, "Random effects", "Parameter", note)


def flagged_rows(fit: Any) -> Iterator[Part]:
    """The worst of `outliers`."""
    rows = fit.outliers(limit=_MOST_FLAGGED)
    if rows.empty:
        yield "No row is flagged as odd or influential."
        return
    labels = (", ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in rows.index)
    count = rows.attrs["flagged"]
    note = f"Flagged: {count:,} of {fit._estimate.design.size:,} rows, worst first"
    note += f". These are the first {len(rows)}." if count > len(rows) else "."
    notes = [note, "These cut-offs are milder than those of the findings, and a sound model often has such rows."]
    if not fit._estimate.linear:
        notes.append("A standardized residual here is the deviance residual's, not Pearson's.")
    yield Explanation.of([f"Row {label}: {why}." for label, why in zip(labels, rows["reason"], strict=True)], notes)
