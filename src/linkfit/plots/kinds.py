"""Find the plot that a user asks for.

A plot is a function of a fit's `Cases` and the user's `ax`, whose keyword arguments are its options. To add one, write
it and enter it in the `KINDS` of the same module.
"""

import inspect

import numpy as np
from matplotlib.figure import Figure

from linkfit.errors import LinkfitError, check_choice, listing
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.excerpt import excerpt
from linkfit.plots import (
    effect,
    estimates,
    forest,
    influence,
    mosaic,
    pairs,
    panel,
    parts,
    probability,
    residuals,
    response,
    rootogram,
    style,
)
from linkfit.plots.cases import Cases, Kinds

# These need one mean for each row.
_OF_ROWS: Kinds = {
    **panel.KINDS,
    **residuals.KINDS,
    **influence.KINDS,
    **response.KINDS,
    **probability.KINDS,
    **mosaic.KINDS,
    **rootogram.KINDS,
}
_OF_ANY: Kinds = {**effect.KINDS, **forest.KINDS, **pairs.KINDS, **estimates.KINDS}
KINDS: Kinds = {**_OF_ROWS, **_OF_ANY}


def plot(estimate: Estimate, kind: str | None = None, *, ax: object = None, **options: object) -> Figure:
    """Draw one kind of plot. An option that is None counts as not given."""
    likelihood = estimate.likelihood
    kinds = KINDS if likelihood.has_family else {**parts.KINDS, **_OF_ANY} if likelihood.distributional else _OF_ANY
    if kind is None:
        kind = "diagnostics" if "diagnostics" in kinds else "effect"
    check_choice("kind of plot", kind, list(KINDS))
    if kind not in kinds:
        raise LinkfitError(f"This kind of model has no {kind!r} plot. Choose from {listing(map(repr, kinds), 20)}.")
    given = {name: value for name, value in options.items() if value is not None}
    for name in given:
        _check_option(kind, name)
    # Separation and a leverage of 1 give values that are not finite, which each plot leaves out and counts.
    with np.errstate(all="ignore"):
        shown = estimate if kind in forest.KINDS or kind in estimates.KINDS else excerpt(estimate)
        figure = kinds[kind]((parts.PartCases if likelihood.distributional else Cases)(shown), ax, **given)
    if shown is not estimate and shown.rows.size < estimate.rows.size:
        remark = f"A random {shown.rows.size:,} of the {estimate.rows.size:,} rows are drawn."
        place = figure.supxlabel if figure.get_suptitle() else figure.suptitle
        place(remark, x=0.99, ha="right", fontsize=style.SMALL, color=style.GREY)
    return figure


def _options(kind: str) -> list[str]:
    return list(inspect.signature(KINDS[kind]).parameters)[1:]


def _check_option(kind: str, name: str) -> None:
    if name not in _options(kind):
        own = listing(f"{option}=" for option in _options(kind))
        others = listing(repr(other) for other in KINDS if name in _options(other))
        hint = f" The kinds that take {name}= are {others}." if others else ""
        raise LinkfitError(f"The {kind!r} plot has no option {name}=. It takes {own}.{hint}")
