"""Find the plot that a user asks for. Every fit's `plot` comes here, and gets its labels and title here.

A plot is a function of a fit's `Cases` and the user's `ax`, whose keyword arguments are its options. It takes its
names from `cases.naming`. To add one, enter it in the `KINDS` of its module, and those in one of the groups below.
"""

import inspect
from collections.abc import Callable, Iterator

import numpy as np
from matplotlib.figure import Figure

from linkfit.effects.integrated import group_notes
from linkfit.errors import LinkfitError, check_choice, listing
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.excerpt import excerpt
from linkfit.plots import (
    box_cox,
    effect,
    estimates,
    experience,
    forest,
    influence,
    lift,
    lorenz,
    mixed,
    mosaic,
    pairs,
    panel,
    parts,
    probability,
    ratio,
    relativity,
    residuals,
    response,
    rootogram,
    subgroups,
    titles,
)
from linkfit.plots.cases import Cases, Kinds
from linkfit.reporting.naming import Naming
from linkfit.reporting.terms import Labels

# For every fit, ridge and the lasso among them.
_OF_ANY: Kinds = {**effect.KINDS, **estimates.KINDS, **experience.KINDS}
# For every fit that has one mean for each row.
_OF_MEAN: Kinds = {**lift.KINDS, **lorenz.KINDS, **relativity.KINDS}
# For fits by maximum likelihood.
_OF_UNSHRUNK: Kinds = {**forest.KINDS, **estimates.CONTRASTS, **subgroups.KINDS, **ratio.KINDS, **pairs.KINDS}
# For those of them that have one mean for each row.
_OF_ROWS: Kinds = {
    **panel.KINDS,
    **residuals.KINDS,
    **influence.KINDS,
    **response.KINDS,
    **probability.KINDS,
    **mosaic.KINDS,
    **rootogram.KINDS,
}
KINDS: Kinds = {**_OF_ROWS, **_OF_ANY, **_OF_UNSHRUNK, **_OF_MEAN}
# These draw single rows, and so get a sample of any that are not in memory. The others get the whole fit.
_SAMPLED = {*_OF_ROWS, *effect.KINDS, *pairs.KINDS}
# With random effects, these show a typical group and do not say so themselves.
_TYPICAL = {*effect.KINDS, *ratio.KINDS, *subgroups.KINDS, *forest.KINDS}


def plot(
    estimate: Estimate,
    kind: str | None = None,
    own: Kinds | None = None,
    default: Callable[..., Figure] | None = None,
    /,
    *,
    labels: Labels = None,
    title: str | None = None,
    ax: object = None,
    **options: object,
) -> Figure:
    """Draw one kind of plot. A model may have kinds of its `own`, and a `default`. An option of None is not given."""
    kinds = {**(own or {}), **_suited(estimate)}
    if kind is None and default is None:
        kind = "diagnostics" if "diagnostics" in kinds else "effect"
    draw = default if kind is None else _find(kind, kinds)
    assert draw is not None
    given = {name: value for name, value in options.items() if value is not None}
    for name in given:
        _check_option(kind, draw, name, kinds)
    naming = Naming.checked(estimate, labels)
    # Separation and a leverage of 1 give values that are not finite, which each plot leaves out and counts.
    with np.errstate(all="ignore"):
        shown = excerpt(estimate) if kind in _SAMPLED else estimate
        figure = draw(_cases(shown, naming), ax, **given)
    if title is not None:
        titles.entitle(figure, ax, str(title))
    remarks = list(_of_groups(estimate, kind, held_out="data" in given))
    if shown is not estimate and shown.rows.size < estimate.rows.size:
        remarks.append(f"A random {shown.rows.size:,} of the {estimate.rows.size:,} rows are drawn.")
    if remarks:
        titles.remark(figure, " ".join(remarks))
    return figure


def _of_groups(estimate: Estimate, kind: str | None, *, held_out: bool) -> Iterator[str]:
    """How random effects bear on reading a plot."""
    if kind in _TYPICAL and any(group_notes(estimate)):
        yield "For a typical group, whose random effects are 0."
    elif estimate.mixed and kind in {*lift.KINDS, *lorenz.KINDS, "calibration"} and not held_out:
        yield "The groups' effects were fitted to these same rows."


def _cases(estimate: Estimate, naming: Naming) -> Cases:
    if estimate.mixed:
        return mixed.MixedCases(estimate.mixed, naming)
    return (parts.PartCases if estimate.likelihood.distributional else Cases)(estimate, naming)


def _suited(estimate: Estimate) -> Kinds:
    """The kinds that a fit has."""
    of_mean = {} if estimate.likelihood.outcomes else _OF_MEAN
    if estimate.shrunk:
        return {**_OF_ANY, **of_mean}
    if estimate.mixed:
        return {**mixed.KINDS, **_OF_ANY, **_OF_UNSHRUNK, **lift.KINDS, **lorenz.KINDS}
    if estimate.likelihood.has_family:
        return {**KINDS, **box_cox.KINDS} if estimate.linear and not estimate.smooth else KINDS
    return {**(parts.KINDS if estimate.likelihood.distributional else {}), **_OF_ANY, **_OF_UNSHRUNK, **of_mean}


def _find(kind: str, kinds: Kinds) -> Callable[..., Figure]:
    if kind in [*KINDS, *mixed.KINDS, *box_cox.KINDS] and kind not in kinds:
        raise LinkfitError(f"This kind of model has no {kind!r} plot. Choose from {listing(map(repr, kinds), 30)}.")
    check_choice("kind of plot", kind, list(kinds))
    return kinds[kind]


def _options(draw: Callable[..., Figure]) -> list[str]:
    return [*list(inspect.signature(draw).parameters)[1:], "labels", "title"]


def _check_option(kind: str | None, draw: Callable[..., Figure], name: str, kinds: Kinds) -> None:
    if name not in _options(draw):
        own = listing((f"{option}=" for option in _options(draw)), 12)
        others = listing(repr(other) for other in kinds if name in _options(kinds[other]))
        hint = f" The kinds that take {name}= are {others}." if others else ""
        raise LinkfitError(f"The {repr(kind) if kind else 'default'} plot has no option {name}=. It takes {own}.{hint}")
