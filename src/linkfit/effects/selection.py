"""What a penalty that makes slopes exactly zero has kept of a model. Any other fit keeps all."""

from collections.abc import Sequence

import numpy as np

from linkfit.arrays import Mask
from linkfit.effects.terms import columns_read
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.formula.encoder import CodedTerm
from linkfit.inference.leading import leading_inputs

ALL_ZERO = "The penalty shrinks every slope to zero"


def selects(estimate: Estimate) -> bool:
    """Whether its penalty makes slopes exactly zero."""
    return bool(estimate.spec.penalty and estimate.spec.penalty.selects)


def kept_columns(estimate: Estimate) -> Mask:
    """Which columns the penalty leaves in some linear predictor."""
    if not selects(estimate):
        return np.ones(estimate.design.encoder.width, dtype=bool)
    return np.asarray(estimate.index.split(estimate.solution.estimates)[0].any(axis=0))


def kept_terms(estimate: Estimate) -> dict[int, CodedTerm]:
    """The terms that have such a column, by their numbers."""
    terms = dict(enumerate(estimate.design.encoder.terms))
    if not selects(estimate):
        return terms
    kept = kept_columns(estimate).tolist()
    return {at: term for at, term in terms.items() if any(kept[term.columns.start : term.columns.stop])}


def kept_predictors(estimate: Estimate) -> list[str]:
    """The columns of data that those terms read, in the formula's order."""
    used = sorted({at for term in kept_terms(estimate).values() for at in term.variables})
    return columns_read(estimate.design.encoder.variables[at].expression for at in used)


def drawn_predictors(estimate: Estimate, names: Sequence[str], most: int) -> tuple[list[str], str]:
    """At most so many of some variables that have an effect, and if that is not all, words to follow "the"."""
    kept = set(kept_predictors(estimate))
    shown = [name for name in names if name in kept]
    if names and not shown:
        raise LinkfitError(f"{ALL_ZERO}, so there is no effect to draw. Use at() with a smaller lambda.")
    if len(shown) > most or len(shown) == len(names):
        return leading_inputs(estimate, names, most)
    return shown, f"{len(shown)} of {len(names):,} predictors that the penalty keeps"
