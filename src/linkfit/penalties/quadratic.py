"""The ridge penalty: a weighted sum of squared coefficients."""

from dataclasses import dataclass

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.sweep import Point
from linkfit.linalg.parameters import ParameterIndex
from linkfit.linalg.rows import Rows
from linkfit.penalties.base import Penalty


@dataclass(frozen=True, eq=False)
class QuadraticPenalty(Penalty):
    """A strength for each of some of the model's columns, in every linear predictor. The intercept has none."""

    name = "quadratic"
    title = "a ridge penalty"
    shrinks = True
    columns: Ints
    strengths: Floats

    def by_position(self, index: ParameterIndex) -> Floats:
        """The strength on each working coefficient."""
        strengths = np.zeros(index.size)
        strengths[index.positions[index.places(self.columns)]] = np.tile(self.strengths, index.linear)
        return strengths

    def value(self, coef: Floats, index: ParameterIndex) -> float:
        return float(self.by_position(index) @ np.square(coef))

    def added_to(
        self, point: Point, rows: Rows, likelihood: Likelihood, index: ParameterIndex, spanning: Ints
    ) -> Point:
        strengths = self.by_position(index)
        pull = strengths * point.coef
        gram = point.gram and point.gram.plus_diagonal(strengths)
        return Point(point.coef, point.value + float(pull @ point.coef), point.score - pull, gram)
