"""What kind of model is fitted to a design."""

import math
from dataclasses import dataclass, replace

import numpy as np

from linkfit.errors import DataError, FormulaError, LinkfitError
from linkfit.families import Family, Link, NegativeBinomial
from linkfit.families.builtin import is_whole
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.glm import Glm
from linkfit.likelihoods.multinomial import Multinomial
from linkfit.matrices.build import Design
from linkfit.matrices.layout import MOST_COLUMNS
from linkfit.matrices.request import PerRow
from linkfit.solvers.problem import Problem


@dataclass(frozen=True)
class Sandwich:
    """A kind of robust covariance.

    Attributes
    ----------
    kind
        "HC0" to "HC3", "CR2" or "survey".
    clusters, strata
        The columns or values that mark each way of clustering, and a survey's strata.
    implied
        Whether it follows from sampling weights, and was not asked for.
    """

    kind: str
    clusters: tuple[PerRow, ...] = ()
    strata: PerRow = None
    implied: bool = False

    @property
    def groupings(self) -> tuple[tuple[str, PerRow], ...]:
        """The clusters and strata, each under a name of its own."""
        roles = ["cluster", *(f"cluster[{at}]" for at in range(1, len(self.clusters)))]
        strata = () if self.strata is None else (("strata", self.strata),)
        return *zip(roles, self.clusters, strict=False), *strata


@dataclass(frozen=True)
class ModelSpec:
    """A family and link, whether the likelihood is penalized, and how the covariance is estimated.

    It is `tabulated` if its rows are the cells of a contingency table, and `surveyed` if its weights are sampling
    weights, under which there is no likelihood.
    """

    family: Family
    link: Link
    firth: bool = False
    sandwich: Sandwich | None = None
    tabulated: bool = False
    surveyed: bool = False

    @property
    def estimates_theta(self) -> bool:
        """Whether this is a negative binomial of unknown shape."""
        return isinstance(self.family, NegativeBinomial) and self.family.theta is None

    @property
    def nominal(self) -> bool:
        """Whether this is a multinomial model."""
        return self.family.response == "nominal"

    def suited_to(self, design: Design) -> "ModelSpec":
        """The model with a survey's errors if single outcomes have weights that are not whole, so cannot be counts."""
        chosen = self.sandwich if self.sandwich and not self.sandwich.implied else None
        kept = chosen is not None and self.surveyed and design.request.weights is not None
        surveyed = (chosen is not None and chosen.kind == "survey") or kept or self._has_sampling_weights(design)
        implied = Sandwich("survey", implied=True) if surveyed else None
        return replace(self, sandwich=chosen or implied, surveyed=surveyed)

    def _has_sampling_weights(self, design: Design) -> bool:
        moments, response = design.moments, self.family.response
        if response == "count":
            # A Poisson model of risk ratios.
            single = (
                design.whole
                and math.isclose(moments.first, moments.second, rel_tol=1e-12)
                and not design.encoder.offsets
            )
        else:
            single = response != "continuous" and design.whole and not design.response.grouped
        return single and has_fractional_weights(design)

    def problem(self, design: Design) -> Problem:
        """The problem of fitting all of a design's columns."""
        columns = np.arange(design.encoder.width)
        return Problem(design.rows, design.basis, columns, self._likelihood(design), columns if self.firth else None)

    def _likelihood(self, design: Design) -> Likelihood:
        if self.nominal:
            return _multinomial(design)
        glm = Glm(self.family, self.link, design.moments)
        if not isinstance(self.firth, bool | np.bool_):
            raise LinkfitError(f"firth must be True or False, not {self.firth!r}.")
        if self.firth and (self.family.name not in ("binomial", "poisson") or glm.ends.walls):
            raise LinkfitError(
                "firth=True applies to binomial models with the logit, probit, cloglog or cauchit link and to Poisson "
                f"models with the log link, not to the {self.family.name} family with the {self.link.name} link."
            )
        return glm


def has_fractional_weights(design: Design) -> bool:
    """Whether some row's prior weight is not a whole number."""
    weighted = design.request.weights is not None
    return weighted and bool(design.rows.sum(lambda block: int(not is_whole(block.prior()))))


def _multinomial(design: Design) -> Multinomial:
    outcomes = len(design.response.levels)
    if design.encoder.offsets:
        raise FormulaError("A multinomial model has no offset, as it would be the same for every outcome. Remove it.")
    if (outcomes - 1) * design.encoder.width > MOST_COLUMNS:
        raise DataError(
            f"{outcomes:,} outcomes of {design.response.name} and {design.encoder.width:,} columns make more than the "
            f"limit of {MOST_COLUMNS:,} coefficients. Group the outcomes, or use fewer terms."
        )
    return Multinomial(outcomes, design.moments.weight)
