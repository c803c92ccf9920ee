"""The penalty of the lasso and the elastic net, as the rest of a model knows it."""

from dataclasses import dataclass

from linkfit.arrays import Ints
from linkfit.errors import LinkfitError
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.sweep import Point
from linkfit.linalg.parameters import ParameterIndex
from linkfit.linalg.rows import Rows
from linkfit.penalties.base import Penalty


@dataclass(frozen=True)
class ElasticPenalty(Penalty):
    """Lambda, and the lasso's share in it. It has no gradient at zero, so only `regularization.lasso` minimizes it."""

    lam: float
    alpha: float

    name = "elastic"
    title = "a lasso penalty"
    shrinks = True
    selects = True

    @property
    def label(self) -> str:
        """What its estimates are called."""
        return "Lasso" if self.alpha == 1 else "Elastic net"

    def added_to(
        self, point: Point, rows: Rows, likelihood: Likelihood, index: ParameterIndex, spanning: Ints
    ) -> Point:
        """Refuse, as the ordinary solver needs a smooth objective."""
        raise LinkfitError("This needs a fit with a smooth penalty or none. Use lk.glm or lk.ridge.")
