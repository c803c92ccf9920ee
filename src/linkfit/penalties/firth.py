"""Firth's penalty: the Jeffreys prior, which keeps every estimate finite."""

import math
from dataclasses import dataclass, replace
from typing import Self

from linkfit.arrays import Floats, Ints
from linkfit.errors import LinkfitError
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.glm import as_glm
from linkfit.likelihoods.sweep import Point
from linkfit.linalg.gram import factorize
from linkfit.linalg.parameters import ParameterIndex
from linkfit.linalg.rows import Block, Rows
from linkfit.penalties.base import Penalty

_FAMILIES = ("binomial", "poisson")


@dataclass(frozen=True, eq=False)
class Firth(Penalty):
    """Minus the log determinant of the information: of the working columns at `positions`, or the model's own."""

    name = "firth"
    title = "Firth's penalty"
    shrinks = False
    adds_curvature = False
    needs_curvature = True
    least_unit = 1.0
    positions: Ints | None = None

    @classmethod
    def chosen(cls, firth: object) -> Self | None:
        """The penalty, if a user's `firth=` asks for it."""
        if firth not in (True, False):
            raise LinkfitError(f"firth must be True or False, not {firth!r}.")
        return cls() if firth else None

    @staticmethod
    def suits(likelihood: Likelihood) -> bool:
        """Whether the penalty applies to a likelihood."""
        return likelihood.has_family and not likelihood.bounded and likelihood.response_type.name in _FAMILIES

    def check(self, likelihood: Likelihood) -> None:
        if not self.suits(likelihood):
            raise LinkfitError(
                "firth=True applies to binomial models with the logit, probit, cloglog or cauchit link and to Poisson "
                f"models with the log link, not to the {likelihood.response_type.name} family with the "
                f"{likelihood.link.name} link."
            )

    def within(self, positions: Ints) -> Self:
        return replace(self, positions=positions)

    def added_to(
        self, point: Point, rows: Rows, likelihood: Likelihood, index: ParameterIndex, spanning: Ints
    ) -> Point:
        assert point.gram is not None
        factor = factorize(point.gram, spanning if self.positions is None else self.positions)
        if not (factor.clearance > 0 and math.isfinite(point.value)):
            return point._replace(value=math.nan)
        glm = as_glm(likelihood)
        inverse = factor.inverse()

        def pull(block: Block) -> Floats:
            weight_slope = glm.slopes(block.y, block.predictor(point.coef))[1]
            return block.x.back(block.weighted(weight_slope * block.x.quadratic(inverse)))

        return point._replace(value=point.value - factor.log_determinant(), score=point.score + rows.sum(pull) / 2)
