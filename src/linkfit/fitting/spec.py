"""What kind of model is fitted to a design."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from linkfit.families.builtin import is_whole
from linkfit.likelihoods.base import Likelihood
from linkfit.matrices.design import Dataset
from linkfit.matrices.request import PerRow
from linkfit.penalties.base import Penalty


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


class Mixing(NamedTuple):
    """How any random effects are fitted: by REML if the model is linear, and otherwise with so many nodes."""

    reml: bool = True
    points: int | None = None


@dataclass(frozen=True)
class ModelSpec:
    """A likelihood, any penalty, and how the covariance is estimated.

    It is `tabulated` if its rows are the cells of a contingency table, and `surveyed` if its weights are sampling
    weights, under which there is no likelihood. Only with `mixing` may it have random terms
    or smooths.
    """

    likelihood: Likelihood
    penalty: Penalty | None = None
    sandwich: Sandwich | None = None
    tabulated: bool = False
    surveyed: bool = False
    mixing: Mixing | None = None

    def suited_to(self, data: Dataset) -> "ModelSpec":
        """The model with a survey's errors if single outcomes have weights that are not whole, so cannot be counts."""
        chosen = self.sandwich if self.sandwich and not self.sandwich.implied else None
        kept = chosen is not None and self.surveyed and data.request.weights is not None
        surveyed = (chosen is not None and chosen.kind == "survey") or kept or self._has_sampling_weights(data)
        if not (surveyed or self.sandwich or self.surveyed):
            return self
        implied = Sandwich("survey", implied=True) if surveyed else None
        return replace(self, sandwich=chosen or implied, surveyed=surveyed)

    def _has_sampling_weights(self, data: Dataset) -> bool:
        design = data.design
        single = design.whole and not design.response.grouped
        if self.likelihood.response_type.kind == "count":
            # A Poisson model of risk ratios.
            single = single and design.binary and not design.encoder.offsets
        return single and has_fractional_weights(data)


def has_fractional_weights(data: Dataset) -> bool:
    """Whether some row's prior weight is not a whole number."""
    weighted = data.request.weights is not None
    return weighted and bool(data.rows.sum(lambda block: int(not is_whole(block.prior()))))
