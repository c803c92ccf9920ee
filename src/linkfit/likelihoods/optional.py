"""What only some likelihoods can do. The code above asks a likelihood for one of these, and gets None if it cannot."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.errors import LinkfitWarning
from linkfit.families import Link
from linkfit.linalg.rows import Block, Rows

if TYPE_CHECKING:
    from linkfit.likelihoods.base import Likelihood


class Edge(NamedTuple):
    """For one predictor: the rows in which it is minus and plus infinity, and its parameters that are not finite."""

    below: int
    above: int
    lacking: tuple[str, ...]


class Separable(ABC):
    """A likelihood whose rows have *outcomes* that an infinite predictor can settle, such as an event that is certain.

    `Block.settled` marks them, and they then add nothing to `derivatives`.
    """

    @property
    @abstractmethod
    def contrasts(self) -> Floats:
        """The combinations of a row's predictors whose limits decide its means."""

    @abstractmethod
    def margins(self, block: Block, move: Floats) -> tuple[Floats, Mask]:
        """How far a move of the predictors takes each outcome toward its limit, and which outcomes have one."""

    @abstractmethod
    def receding(self, block: Block, eta: Floats, move: Floats) -> Mask:
        """The outcomes that are at their limit, or that a Newton step drives toward it at full speed."""

    @abstractmethod
    def holding(self, block: Block, released: Mask) -> Mapping[tuple[int, int], Floats]:
        """A curvature that is singular just where no outcome but the released ones moves."""

    @abstractmethod
    def separation_words(self) -> tuple[str, str]:
        """What separated rows are, and a remedy besides merging rare levels."""


class Bounded(ABC):
    """A likelihood whose maximum can lie where a row's mean is on the edge of its valid range."""

    @property
    @abstractmethod
    def total_weight(self) -> float:
        """The sum of the rows' weights."""

    @abstractmethod
    def gaps(self, block: Block, eta: Floats) -> Floats:
        """How far each row is from its boundary, as a share of the way to a typical row, or NaN if it has none."""

    @abstractmethod
    def with_barrier(self, strength: float) -> "Likelihood":
        """The likelihood with a logarithmic barrier that keeps rows off their boundary."""


class Distributional(ABC):
    """A likelihood whose predictors give a row's whole distribution.

    It can have several maxima, and a supremum where some predictors are infinite although no row is fitted perfectly.
    The solver takes such predictors so far out that no row feels them, so `eta` is always finite. `sizes` are those of
    `Block.sizes`.
    """

    @property
    @abstractmethod
    def units(self) -> Floats:
        """For each predictor, a change that matters to a typical row."""

    @property
    @abstractmethod
    def mixing(self) -> int | None:
        """The predictor of the log odds between two sources of a response, if it has one."""

    @abstractmethod
    def has_two_sources(self, y: Floats) -> Mask:
        """The responses that the second source can give too."""

    @property
    @abstractmethod
    def combinations(self) -> Floats:
        """The combinations of a row's predictors that can run off, of which the first are the predictors themselves."""

    @abstractmethod
    def sides(self, block: Block, eta: Floats) -> Floats:
        """For each combination and row: 0 if the row feels it, its sign if it is too far out, and otherwise NaN."""

    @abstractmethod
    def taken_out(self, eta: Floats, signs: Floats | None) -> Floats:
        """The predictors, with those that run off far out. The solver has done that only for the fitted rows."""

    @abstractmethod
    def is_unbounded(self, edges: tuple[Edge, ...]) -> bool:
        """Whether the likelihood is infinite with its predictors at some edges."""

    @abstractmethod
    def edge_warnings(self, edges: tuple[Edge, ...], rows: int) -> Iterator[LinkfitWarning]:
        """What those edges mean, in a fit to so many rows."""

    @abstractmethod
    def part_link(self, part: str) -> Link:
        """The link from what a part gives to its predictor."""

    @abstractmethod
    def variance(self, eta: Floats, sizes: Floats) -> Floats:
        """The variance of each row's response."""

    @abstractmethod
    def above(self, y: Floats, eta: Floats, sizes: Floats) -> Floats:
        """The chance of a response greater than y."""

    @abstractmethod
    def step(self, sizes: Floats) -> Floats:
        """The distance between a row's possible responses, which is 0 for a measurement."""

    @abstractmethod
    def sample(self, random: np.random.Generator, count: int, eta: Floats, sizes: Floats) -> Floats:
        """Some sets of responses, a row for each."""

    @abstractmethod
    def losses(self, y: Floats, eta: Floats, sizes: Floats) -> Floats:
        """Each row's deviance for one unit of its weight."""


class IntervalSearch(ABC):
    """A parameter in an interval that is estimated on its profile, with the dispersion, and then held.

    A *position* is its logit in the interval. The likelihood may grow without bound toward the lower end.
    """

    @property
    @abstractmethod
    def scan(self) -> list[float]:
        """The positions to try, from the least allowed to the greatest. There are none if the rows say nothing."""

    @property
    @abstractmethod
    def reaches_limit(self) -> bool:
        """Whether the infinite position is a valid model for the rows."""

    @abstractmethod
    def at(self, position: float, information: float = math.nan, plausible: Sequence[float] = ()) -> "Likelihood":
        """The likelihood with the shape at a position, given the curvature there and positions that fit as well."""

    @abstractmethod
    def logliks(self, rows: Rows, positions: Sequence[float], deviances: Sequence[float]) -> list[float]:
        """The log-likelihood at a position and at others so close that differences give its derivatives."""

    @abstractmethod
    def held(self, rows: Rows, coef: Floats) -> Callable[[float], float]:
        """A quick approximation of the log-likelihood at any position, with the coefficients held."""


class ShapeSearch(ABC):
    """A positive parameter that is estimated on its profile and then held, and whose infinite limit is a valid model.

    A *position* is its logarithm. `rows` are in the working columns of `coef`.
    """

    @property
    @abstractmethod
    def scan(self) -> list[float]:
        """The positions to try, from near the limit downward. There are none if the rows say nothing of it."""

    @property
    @abstractmethod
    def ceiling(self) -> float:
        """The position beyond which it cannot be told from the limit."""

    @abstractmethod
    def at(self, position: float, information: float = math.nan) -> "Likelihood":
        """The likelihood with the shape estimated at a position, where the profile has some curvature."""

    @abstractmethod
    def saturated(self, position: float) -> float:
        """The log-likelihood at which the deviance is 0. It rises with the position, and bounds the profile."""

    @abstractmethod
    def derivatives(self, rows: Rows, coef: Floats, position: float) -> tuple[float, float]:
        """The slope of the log-likelihood in the position, and minus its curvature, with the coefficients held."""

    @abstractmethod
    def moment_estimate(self, rows: Rows, coef: Floats) -> float | None:
        """From the fit at the limit: a rough position, if the likelihood rises on leaving the limit."""

    @abstractmethod
    def held(self, rows: Rows, coef: Floats) -> Callable[[float], float]:
        """A quick approximation of the log-likelihood at any position, with the coefficients held."""
