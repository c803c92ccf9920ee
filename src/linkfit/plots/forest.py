"""The estimates of `table`, with their intervals."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from linkfit.errors import LinkfitError, listing
from linkfit.inference.coefficients import wald_table
from linkfit.plots import style
from linkfit.plots.cases import Cases, Kinds
from linkfit.plots.choice import TermNames, chosen_terms
from linkfit.plots.ladder import Rung, draw_ladder
from linkfit.plots.scales import effect_scale
from linkfit.render.rounding import percent
from linkfit.reporting.footnotes import about_part, interaction_notes
from linkfit.reporting.intervals import IntervalEstimate, choose_method, coefficient_intervals, method_name
from linkfit.reporting.subject import Subject
from linkfit.reporting.terms import Group, Names, has_curve

_MOST = 40
_MOST_CHOSEN = 200


def forest(
    cases: Cases,
    ax: object,
    *,
    terms: TermNames = None,
    level: float = 0.95,
    exponentiate: bool = False,
    interval: str | None = "profile",
) -> Figure:
    """A row for each coefficient but the intercept. Of very many, those with the clearest effects are shown."""
    estimate = cases.estimate
    encoder = estimate.design.encoder
    wanted = chosen_terms(estimate, terms)
    if not wanted:
        raise LinkfitError("The model has no predictors, so no coefficients to compare. Use tidy() for its intercept.")
    curved = [at for at in wanted if has_curve(encoder, encoder.terms[at])]
    left_out = listing(cases.naming.term(encoder.formula.term_labels[at]) for at in curved)
    if not (wanted := [at for at in wanted if at not in curved]):
        raise LinkfitError(f"The coefficients of {left_out} mean nothing singly. Use the kind 'ratio' or 'effect'.")
    slopes = estimate.index.places(np.array([column for at in wanted for column in encoder.terms[at].columns]))
    strength = np.nan_to_num(np.abs(wald_table(estimate)["statistic"].to_numpy()[slopes]))
    shown = slopes[np.argsort(-strength, kind="stable")[: _MOST if terms is None else _MOST_CHOSEN]]
    subject = Subject(estimate, "", {})
    method = choose_method(subject, interval)
    places = set(shown.tolist())
    rows = _Forest(coefficient_intervals(subject, method, level, places), places, wanted)
    rungs = [rung for part in subject.parts for rung in rows.of_part(part, cases, exponentiate=exponentiate)]

    response = cases.naming.of(estimate.design.response.name)
    notes = (
        f"Lines: {percent(level)} {method_name(subject, method)} intervals." if method else "",
        "An arrow is an interval without end." if any(map(_is_open, rungs)) else "",
        f"Event: {cases.event}." if cases.event else "",
        cases.naming.reworded(estimate.likelihood.reading_note),
        *(note for part in subject.parts for note in rows.conditions(part, cases)),
        f"Not shown, as the coefficients of a curve mean nothing singly: {left_out}." if curved else "",
        f"The {len(shown)} of {len(slopes):,} coefficients that are furthest from 0 in standard errors."
        if len(shown) < len(slopes)
        else "",
    )
    title = "Estimates" if subject.tabulated else f"Estimates for {style.literal(response)}"
    return draw_ladder(ax, rungs, effect_scale(estimate, bool(exponentiate), "Coefficient"), level, title, notes)


@dataclass(frozen=True)
class _Forest:
    """The estimate at each place, the places that are shown, and the model's terms in the order to show them."""

    found: Sequence[IntervalEstimate]
    shown: Collection[int]
    terms: Sequence[int]

    def of_part(self, part: Subject, cases: Cases, *, exponentiate: bool) -> Iterator[Rung]:
        """The rows of each of a part's linear predictors, under its heading if it has one."""
        names = Names(part.encoder, cases.naming.given)
        groups = self._groups(part, names)
        for output in part.shown_outputs:
            rungs = [rung for group in groups for rung in self._of_term(part, output, group)]
            if rungs and (heading := part.heading_of(output, names, exponentiate=exponentiate)):
                yield Rung(heading, bold=True)
                yield from (rung if rung.indented else _plain(rung) for rung in rungs)
            else:
                yield from rungs

    def conditions(self, part: Subject, cases: Cases) -> Iterator[str]:
        """A warning not to read a main effect as an overall one, above all if its interaction is not drawn."""
        names = Names(part.encoder, cases.naming.given)
        return about_part(part, names, interaction_notes(part, names, self._groups(part, names)))

    def _groups(self, part: Subject, names: Names) -> list[Group]:
        formula = part.estimate.design.encoder.formula
        numbers = [at for at, term in enumerate(formula.terms) if formula.owner(term[0]) == part.part]
        groups = {numbers[each.term]: each for each in part.groups(names, intercept=False) if each.term is not None}
        return [groups[at] for at in self.terms if at in groups]

    def _of_term(self, part: Subject, output: int, group: Group) -> list[Rung]:
        rungs = []
        for line in group.lines:
            label = line.label or group.label
            if line.column is None:
                rungs.append(Rung(label, reference=True, indented=True))
            elif (place := part.place(output, line.column)) in self.shown:
                text = "" if part.estimate.solution.fitted[place] else "aliased"
                rungs.append(Rung(label, self.found[place], bold=not line.label, indented=bool(line.label), text=text))
        if all(rung.reference for rung in rungs):
            return []
        return [Rung(group.label, bold=True), *rungs] if rungs[0].indented else rungs


def _plain(rung: Rung) -> Rung:
    """A variable's row under a heading, which alone is bold."""
    return Rung(rung.label, rung.found, text=rung.text)


def _is_open(rung: Rung) -> bool:
    return rung.found is not None and bool(np.isinf([rung.found.lower, rung.found.upper]).any())


KINDS: Kinds = {"forest": forest}
