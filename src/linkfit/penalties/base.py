"""What every penalty has."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

from linkfit.arrays import Floats, Ints
from linkfit.likelihoods.base import Likelihood
from linkfit.likelihoods.sweep import Point
from linkfit.linalg.parameters import ParameterIndex
from linkfit.linalg.rows import Rows


class Penalty(ABC):
    """A term that is added to the deviance, and that keeps the estimates finite. Subclasses are frozen records."""

    name: ClassVar[str]
    title: ClassVar[str]
    """What a saved file calls it, and what a summary does."""
    shrinks: ClassVar[bool]
    """Whether it pulls the slopes toward zero, which determines them however collinear the columns are."""
    selects: ClassVar[bool] = False
    """Whether it makes slopes exactly zero, so that reports leave those out."""
    adds_curvature: ClassVar[bool] = True
    """Whether it adds its own curvature to a point's."""
    needs_curvature: ClassVar[bool] = False
    """Whether its value depends on the information."""
    least_unit: ClassVar[float] = 0.0
    """A floor under the objective's fall over one standard error, if the penalty can cancel the deviance."""

    @property
    def label(self) -> str:
        """What the estimates are called, if it shrinks them."""
        return "Ridge"

    def check(self, likelihood: Likelihood) -> None:  # noqa: B027 (most suit any likelihood)
        """Refuse a likelihood that it does not suit."""

    def within(self, positions: Ints) -> Self:
        """The penalty of the model with these working columns, under which smaller models are tested against it."""
        return self

    def value(self, coef: Floats, index: ParameterIndex) -> float | None:
        """The penalty at some working coefficients, unless that depends on the rows."""
        return None

    @abstractmethod
    def added_to(
        self, point: Point, rows: Rows, likelihood: Likelihood, index: ParameterIndex, spanning: Ints
    ) -> Point:
        """A point of the deviance with the penalty added. The model has the coefficients at `spanning`."""
