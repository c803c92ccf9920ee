"""What kind of study a fit describes, which decides what its residuals can show."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from linkfit.fitting.estimate import Estimate, fit_model
from linkfit.fitting.spec import has_fractional_weights
from linkfit.formula.products import products_of, surface_factors
from linkfit.inference.goodness import is_binary
from linkfit.inference.replicates import pure_error
from linkfit.linalg.rows import Block

Outcome = Literal["measurement", "count", "grouped", "binary", "person-time", "table", "category"]


@dataclass(frozen=True)
class Study:
    """The facts about a fit that its family alone does not give.

    Attributes
    ----------
    outcome
        What a row records. It is "binary" for a 0/1 response under any family, and "person-time" if such a row has
        an exposure. It is "table" for the cells of a contingency table, whichever function fitted them.
    robust
        Whether its errors allow for any variance, and perhaps for clusters or sampling weights.
    factors
        The factors of a response surface.
    """

    outcome: Outcome
    robust: bool
    factors: tuple[str, ...]

    @property
    def single_events(self) -> bool:
        """Whether each row has at most one event, so that its variance follows from its mean."""
        return self.outcome in ("binary", "person-time")


def study_of(estimate: Estimate) -> Study:
    """Classify a fit."""

    def classify() -> Study:
        factors = surface_factors(estimate.design.encoder, estimate.design.arguments.coding)
        return Study(_outcome(estimate), estimate.spec.sandwich is not None, tuple(factors))

    return estimate.remembered("study", classify)


def is_saturated_screen(estimate: Estimate) -> bool:
    """Whether a surface has a coefficient for each run, and only products of distinct factors, as a two-level one has.

    Such a fit is no mistake: its smaller effects stand in for the error.
    """
    formula, coding = estimate.design.encoder.formula, estimate.design.arguments.coding
    if estimate.df_residual or not (coding and estimate.linear and formula.intercept) or estimate.design.nobs < 4:
        return False
    products = [each for node in formula.variables for each in products_of(node) or ()]
    return all(len(set(each)) == len(each) for each in products)


def _outcome(estimate: Estimate) -> Outcome:
    if estimate.likelihood.outcomes:
        return "category"
    if estimate.spec.tabulated:
        return "table"
    response = estimate.likelihood.response_type.kind
    if response == "proportion":
        return "binary" if is_binary(estimate) else "grouped"
    beyond_one, totals_beyond_one = estimate.rows.sum(_beyond_one)
    if response == "continuous":
        return "measurement" if beyond_one else "binary"
    if not beyond_one:
        return "person-time" if estimate.design.encoder.offsets else "binary"
    if not totals_beyond_one:
        return "person-time"
    return "table" if _is_table(estimate) else "count"


def _is_table(estimate: Estimate) -> bool:
    """Whether this is a log-linear model of one count for each cell of crossed factors, or for most of them."""
    design = estimate.design
    plain = not (design.encoder.offsets or estimate.spec.sandwich) and design.arguments.weights is None
    log_linear = (
        estimate.likelihood.has_family and estimate.family.name == "poisson" and estimate.likelihood.link.name == "log"
    )
    if not (plain and log_linear and estimate.data.sample.in_memory):
        return False
    sizes = [len(variable.levels or ()) for variable in design.encoder.variables]
    cells = math.prod(sizes)
    return len(sizes) > 1 and cells / 2 < design.nobs <= cells and not pure_error(estimate)[2]


def as_occurrences(estimate: Estimate) -> Estimate:
    """The same fit with `freq` for its weights, if those count the cases that had each row's 0 or 1."""
    request = estimate.data.request
    counted = request.weights is not None and request.freq is None and not estimate.spec.surveyed
    binomial = estimate.likelihood.response_type.name == "binomial"
    if not (counted and binomial and is_binary(estimate)) or has_fractional_weights(estimate.data):
        return estimate
    formula = str(estimate.design.encoder.formula)
    return fit_model(replace(request, formula=formula, weights=None, freq=request.weights), estimate.spec)


def _beyond_one(block: Block) -> tuple[int, int]:
    """How many responses are neither 0 nor 1, as they are and times their weights."""
    totals = block.y * block.prior()
    return int((block.y * (1 - block.y) != 0).sum()), int((np.abs(totals * (1 - totals)) > 1e-7).sum())
