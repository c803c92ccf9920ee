"""What every likelihood has.

A likelihood sees a row only through its response, weight and predictors. It knows no formula, matrix or solver.
The code above it asks what it can do and what it calls things, and never which one it is.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from linkfit.arrays import Floats, Ints, Mask
from linkfit.compiler.closure import spelled
from linkfit.errors import LinkfitWarning
from linkfit.families import Link
from linkfit.formula.terms import MEAN
from linkfit.likelihoods.optional import Bounded, Distributional, IntervalSearch, Separable, ShapeSearch
from linkfit.linalg.basis import Basis
from linkfit.linalg.parameters import Curvature, Pair, ParameterIndex
from linkfit.linalg.rows import Block, Rows
from linkfit.matrices.design import Design
from linkfit.matrices.response import ResponseType

RatioKind = Literal["odds", "hazard", "risk", "rate", "mean"]


class Predictor(NamedTuple):
    """One argument of a likelihood: a linear predictor, or a free parameter. The linear ones come first.

    Attributes
    ----------
    name
        What it is called. The only linear predictor of a model needs no name.
    free
        Whether it is one number for all rows.
    absorbs
        For a free parameter, the multiple of the first linear predictor's intercept that it takes over.
    columns
        For a linear predictor, the model's columns that it has, if not all of those being fitted.
    part
        The part of the formula that it belongs to, if the model has parts.
    """

    name: str = ""
    free: bool = False
    absorbs: float = 0.0
    columns: Ints | None = None
    part: str = MEAN


class Derivatives(NamedTuple):
    """A block's deviance, and with the prior weights each row's score and curvature in each predictor."""

    deviance: float
    score: Floats
    curvature: Curvature


class RowTerms(NamedTuple):
    """Each row's deviance, score and curvature at unit weight, in the words of `compiler.rowwise`.

    Attributes
    ----------
    function
        ``function(parameters, y, settled, eta, out, scratch, curved)`` fills a row of `out` with the deviance, one for
        each predictor with the score, and if `curved` one for each pair with the curvature. There is always room for
        the first pair. `settled` is empty if no outcome is. Rows of `eta`, `out` and `scratch` may be longer than `y`.
    parameters
        Numbers that are the same in every row, such as theta. Other values do not need the function compiled again.
    pairs, scratch
        The pairs of predictors that have a curvature, the earlier first, and how many rows of `scratch` it needs.
    sized
        Whether the first row of `scratch` is to hold `Block.sizes`.
    cost
        Roughly how many times the time of a GLM's terms they take on arrays.
    """

    function: Callable[[Floats, Floats, Mask, Floats, Floats, Floats, bool], None]
    parameters: Floats
    pairs: tuple[Pair, ...]
    scratch: int = 0
    sized: bool = False
    cost: float = 1.0


class Wording(NamedTuple):
    """How to speak of one linear predictor.

    Attributes
    ----------
    heading
        Over its rows in a table, if the model has several.
    quantity
        What its coefficients add to or multiply, unless that follows from the link and the mean.
    equation
        The left side of its equation: a template, and the names that fill it.
    ratio
        What its exponentiated coefficients are ratios of, if that is not as for the mean.
    """

    heading: str
    quantity: str | None
    equation: tuple[str, ...]
    ratio: RatioKind | None = None


class Extra(NamedTuple):
    """What a model can add to a family by parameters that vanish at an edge of their range, and the part with those."""

    name: str
    part: str


OVERDISPERSION = Extra("overdispersion", "dispersion")
INFLATION = Extra("zero inflation", "zero")


class Ancestry(NamedTuple):
    """A family and link, and what a model adds to them."""

    root: Hashable
    extras: frozenset[Extra] = frozenset()


class Likelihood(ABC):
    """The distribution of a row's response, given its predictors. Subclasses are frozen records.

    One is made from a user's arguments, and learns the rest from a design in `prepared`.
    """

    name: ClassVar[str]
    """What a saved file calls it."""
    has_family: ClassVar[bool] = False
    """Whether a row has one mean with a family's variance, which residuals, leverages and their checks need."""
    deviance_floor: ClassVar[float] = 0.0
    """The least that its deviance can be."""
    link: Link

    def __getstate__(self) -> dict[str, Any]:
        # Row terms can be closures, which do not pickle. They are made again when needed.
        return {name: value for name, value in vars(self).items() if name != "row_terms"}

    @property
    @abstractmethod
    def response_type(self) -> ResponseType:
        """How to read the response."""

    @abstractmethod
    def prepared(self, design: Design) -> Self:
        """The likelihood for one design. It refuses a design that it cannot take."""

    @property
    @abstractmethod
    def predictors(self) -> tuple[Predictor, ...]:
        """Its arguments, in the order of the rows of `eta`."""

    @property
    def predictor_names(self) -> tuple[str, ...]:
        """The names of its linear predictors, unless it has one without a name."""
        return tuple(each.name for each in self.predictors if each.name and not each.free)

    def index(self, basis: Basis) -> ParameterIndex:
        """Where its coefficients lie, on some columns."""
        absorbs = tuple(each.absorbs for each in self.predictors if each.free)
        linear = self.predictors[: len(self.predictors) - len(absorbs)]
        if not self.distributional:
            return ParameterIndex(basis, len(linear), absorbs)
        owned = [np.isin(np.arange(len(basis.positions)), np.asarray(each.columns)) for each in linear]
        return ParameterIndex(basis, len(linear), absorbs, np.array(owned))

    @property
    def responses(self) -> int:
        """How many observations a row counts for in the degrees of freedom."""
        return len(self.predictor_names) or 1

    # What the solver needs.

    @property
    @abstractmethod
    def energy(self) -> float:
        """The size of the responses, in the units of the deviance. Rounding errors are relative to it."""

    @property
    def exact(self) -> bool:
        """Whether the curvature of `derivatives` is the observed one, and not only its expectation."""
        return True

    @property
    def concave(self) -> bool:
        """Whether every maximum is the highest."""
        return True

    @property
    def heavy_tailed(self) -> bool:
        """Whether, if it is not concave, any few rows can be given up cheaply to separate the others."""
        return False

    @property
    def quadratic(self) -> bool:
        """Whether this is least squares, whose curvature never changes."""
        return False

    @property
    def valid_range(self) -> tuple[float, float]:
        """The values of the first predictor that give a valid mean."""
        return -math.inf, math.inf

    @property
    @abstractmethod
    def constant(self) -> Floats:
        """Valid predictors that suit a typical row."""

    @abstractmethod
    def start(self, block: Block) -> tuple[Floats | None, Floats]:
        """Weights, and for each predictor a weighted working response whose regression is a start."""

    @property
    @abstractmethod
    def row_terms(self) -> RowTerms:
        """What each row adds. Its deviance is NaN where its predictors are invalid."""

    @cached_property
    def compiled_name(self) -> str | None:
        """What tells its compiled row terms from all others, unless they hold code that runs only on arrays."""
        return spelled(self.row_terms.function)

    def derivatives(self, block: Block, eta: Floats, order: int) -> Derivatives:
        """The row terms on whole arrays: the deviance and the score, and at `order` 2 the curvature too."""
        function, parameters, pairs, spare, sized, _ = self.row_terms
        count, rows = eta.shape
        pairs = pairs if order > 1 else ()
        out = np.empty((1 + count + max(len(pairs), 1), rows))
        scratch = np.empty((spare, rows))
        if sized:
            scratch[0] = block.sizes()
        function(parameters, block.y, block.settled_rows, eta, out, scratch, order > 1)
        weighted = block.weighted(out[1 : 1 + count + len(pairs)])
        return Derivatives(block.total(out[0]), weighted[:count], dict(zip(pairs, weighted[count:], strict=True)))

    @abstractmethod
    def curvature_roots(self, block: Block, eta: Floats) -> Floats:
        """By vector, predictor and row: vectors whose outer products add up to each row's curvature."""

    def with_observed_curvature(self) -> Self:
        """The likelihood with the observed curvature, as far as that is positive."""
        return self

    @property
    def separable(self) -> Separable | None:
        """Its part in separation, if an outcome can be fitted better and better without end."""
        return None

    @property
    def bounded(self) -> Bounded | None:
        """Its part at a boundary, if a finite predictor can put a mean on the edge of its range."""
        return None

    @property
    def distributional(self) -> Distributional | None:
        """Its part as a whole distribution, if each of its parameters is a predictor with columns of its own."""
        return None

    def shape_search(self, rows: Rows) -> ShapeSearch | IntervalSearch | None:
        """The search for its shape on some rows, if it has one that is still to be estimated."""
        return None

    def obstacle(self, design: Design) -> str | None:
        """After a search has failed: the cause and the next step, if the design shows them."""
        return None

    # What prediction needs.

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The names of a row's means, which are then probabilities, if it has more than one."""
        return ()

    @abstractmethod
    def mean(self, eta: Floats, signs: Floats | None = None) -> Floats:
        """Each row's mean, or a row for each of the `outcomes`. `signs` has the limits of `Separable.contrasts`."""

    def closed_form(self, eta: Sequence[Any], inverse: Callable[[Link, Any], Any], outcome: int) -> Any:
        """The mean, or one outcome's probability, by arithmetic operators and inverse links alone.

        It serves values that are not arrays, such as SQL, and needs no care for the last digits.
        """
        return inverse(self.link, eta[0])

    @abstractmethod
    def jacobian(self, eta: Floats, signs: Floats | None = None) -> Floats:
        """By mean, predictor and row: the derivative of `mean`."""

    @property
    def scales_with_exposure(self) -> bool:
        """Whether an offset is the log of an exposure, to which the mean is in proportion."""
        return self.link.name == "log"

    def draw(self, random: np.random.Generator, count: int, mean: Floats, weights: Floats, dispersion: float) -> Floats:
        """Some sets of responses, a row for each. By default a response is the position of one of the `outcomes`."""
        chance = random.random((count, mean.shape[1]))
        return np.asarray(sum(chance > reached for reached in np.cumsum(mean[:-1], axis=0)), dtype=np.float64)

    # What inference needs.

    @property
    def dispersion(self) -> float | None:
        """The dispersion, unless it is to be estimated from the residuals."""
        return 1.0

    @property
    def has_density(self) -> bool:
        """Whether it is a whole distribution, and not only a mean and a variance."""
        return True

    @property
    def shape_estimated(self) -> bool:
        """Whether it has a shape that was estimated, and that tests hold."""
        return False

    @property
    def shape_error(self) -> float | None:
        """The standard error of that shape."""
        return None

    def saturated(self, rows: Rows, dispersion: float) -> float:
        """The log-likelihood at which the deviance is 0."""
        return 0.0

    def loglik_by_deviance(self, rows: Rows) -> Callable[[float], float] | None:
        """In place of `loglik`, if the dispersion takes a search: the log-likelihood of some rows at any deviance."""
        return None

    def loglik(self, deviance: float, nobs: int, saturated: Callable[[float], float]) -> float:
        """The log-likelihood at a deviance, given `saturated` on the rows as a function of the dispersion."""
        return saturated(1.0) - deviance / 2

    @property
    def kind(self) -> Hashable:
        """What two fits must share to be nested."""
        return self.name, self.link.name

    def nests(self, other: "Likelihood") -> bool:
        """Whether a fit of another likelihood can be nested in a fit of this one."""
        return other.kind == self.kind

    @property
    def ancestry(self) -> Ancestry | None:
        """Its place among the models of other kinds that are nested with it, if there are any."""
        return None

    def warnings(self, rows: Rows) -> Iterator[LinkfitWarning]:
        """What the reader of any fit of it to these rows should know."""
        return iter(())

    # What reports need.

    @property
    @abstractmethod
    def title(self) -> str:
        """The heading of its summary."""

    @property
    def facts(self) -> Mapping[str, str]:
        """Further lines for the head of a summary."""
        return {}

    @property
    def reading_note(self) -> str:
        """A short sentence on how to read its coefficients, for a plot that has no room for the title."""
        return ""

    @property
    def scale_notes(self) -> tuple[str, ...]:
        """Sentences on a scale that is easily mistaken, for tables and explanations."""
        return ()

    @property
    def free_name(self) -> str:
        """What its free parameters are called together."""
        return "Other parameters"

    @property
    @abstractmethod
    def ratio(self) -> RatioKind | None:
        """What an exponentiated coefficient is a ratio of, if anything."""

    @abstractmethod
    def wording(self, predictor: int, response: str, mean: str) -> Wording:
        """How to speak of a linear predictor, given what the response and its mean are called."""

    def tally(self, block: Block) -> Floats:
        """What each row counts for in a table, and then any events that it has for each linear predictor."""
        return block.counts()[None]

    # What saving needs.

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Its arguments and any estimated shape, as plain values."""

    @classmethod
    @abstractmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        """The likelihood that `describe` described."""
