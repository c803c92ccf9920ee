"""A fit as it is presented: its parts and terms, and what its coefficients measure."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from linkfit.arrays import Mask
from linkfit.data.order import natural_order
from linkfit.effects import selection
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.formula.encoder import CodedTerm, Encoder
from linkfit.formula.syntax import Call, Name
from linkfit.formula.terms import MEAN, part_name
from linkfit.likelihoods.base import Wording
from linkfit.reporting.labels import labelled_likelihood
from linkfit.reporting.terms import Group, Line, Names
from linkfit.surface.surface import Surface


class Ratio(NamedTuple):
    """What an exponentiated coefficient is: for short, in words, and the quantity that it multiplies."""

    short: str
    name: str
    quantity: str


_ODDS = Ratio("OR", "odds ratio", "odds")
_RISK = Ratio("RR", "risk ratio", "probability")
_HAZARD = Ratio("HR", "hazard ratio", "hazard")
_RATE = Ratio("IRR", "incidence rate ratio", "rate")
_MEANS = Ratio("Ratio", "ratio of means", "mean")
_SHAPES = Ratio("Ratio", "ratio", "dispersion")
_CELLS = Ratio("Ratio", "ratio of expected counts", "expected count")
_GEOMETRIC = Ratio("GMR", "ratio of geometric means", "geometric mean")


@dataclass(frozen=True)
class Subject:
    """An estimate, with the title and facts of its summary.

    Attributes
    ----------
    stepwise
        The criterion by which `step` chose it, if it did.
    surface
        Its response surface, if it is a fit of one.
    part
        The part of the model that is being presented.
    """

    estimate: Estimate
    title: str
    facts: Mapping[str, str]
    stepwise: str | None = None
    surface: Surface | None = None
    part: str = MEAN

    @cached_property
    def encoder(self) -> Encoder:
        """The part's frozen formula."""
        return self.estimate.design.encoder.part(self.part)

    @cached_property
    def columns(self) -> tuple[int, ...]:
        """Where the part's columns are among the model's."""
        return self.estimate.design.encoder.part_columns(self.part)

    @cached_property
    def parts(self) -> list["Subject"]:
        """The subject for each part that has a formula."""
        names = self.estimate.design.encoder.formula.intercepts
        return [self if name == self.part else replace(self, part=name) for name in names]

    @property
    def outputs(self) -> list[int]:
        """The part's linear predictors."""
        predictors = self.estimate.likelihood.predictors
        return [at for at, each in enumerate(predictors) if each.part == self.part and not each.free]

    @property
    def shown_outputs(self) -> list[int]:
        """The same in the order that a reader expects of their outcomes."""
        return natural_order(self.estimate.likelihood.predictor_names) or self.outputs

    def place(self, output: int, column: int) -> int:
        """The place of one of the part's columns in a linear predictor, or beyond those of a free parameter."""
        index = self.estimate.index
        beyond = column - len(self.columns)
        return output * index.columns + self.columns[column] if beyond < 0 else int(index.free_places[beyond])

    @property
    def shrunk(self) -> bool:
        """Whether a penalty biases its estimates, so that it has no tests or intervals."""
        return self.estimate.shrunk

    @property
    def selects(self) -> bool:
        """Whether a penalty makes slopes exactly zero, so that those are left out."""
        return selection.selects(self.estimate)

    @cached_property
    def kept(self) -> Mask:
        """Which of the part's columns no penalty has dropped."""
        return selection.kept_columns(self.estimate)[list(self.columns)]

    @cached_property
    def terms(self) -> dict[int, CodedTerm]:
        """The part's terms that are presented, by their numbers."""
        return selection.kept_terms(self.estimate) if self.selects else dict(enumerate(self.encoder.terms))

    @cached_property
    def variables(self) -> list[int]:
        """The variables that are presented."""
        if not self.selects:
            return list(range(len(self.encoder.variables)))
        return sorted({at for term in self.terms.values() for at in term.variables})

    def require_tests(self, option: str) -> None:
        """Refuse an option that asks for tests, if a penalty leaves none valid."""
        if (penalty := self.estimate.spec.penalty) and self.shrunk:
            raise LinkfitError(
                f"{penalty.label} estimates are biased, so they have no valid tests. Leave out {option}=."
            )

    @property
    def tabulated(self) -> bool:
        """Whether its rows are the cells of a contingency table."""
        return self.estimate.spec.tabulated

    @property
    def binary(self) -> bool:
        """For counts or shares, whether each is 0 or 1."""
        return self.estimate.design.binary

    @property
    def mixture(self) -> bool:
        """Whether it is a surface whose factors sum to a constant."""
        return self.surface is not None and self.surface.explored.name == "simplex"

    @property
    def has_rows(self) -> bool:
        """Whether it can be fitted again, as profiles and likelihood-ratio tests need."""
        return self.estimate.has_rows

    @property
    def perfect(self) -> bool:
        """Whether no residuals are left from which to estimate its dispersion."""
        solution = self.estimate.solution
        estimated = self.estimate.likelihood.dispersion is None and not self.shrunk
        return estimated and solution.perfect

    @property
    def testable(self) -> bool:
        """Whether any intervals and tests hold for it. On the boundary, only those that fit it again do."""
        return not (self.shrunk or self.perfect) and (self.has_rows or not self.estimate.solution.on_boundary)

    @property
    def coding(self) -> dict[str, tuple[float, float]]:
        """The values that are coded -1 and +1, for each column that enters in coded units."""
        return {
            name: (low, high) for name, low, high in self.estimate.design.arguments.coding if (low, high) != (-1, 1)
        }

    def label(self, output: int) -> dict[str, str]:
        """The column of a frame that tells a linear predictor from any others."""
        if names := self.estimate.likelihood.predictor_names:
            return {"outcome": names[output]}
        return {"part": part_name(self.part)} if len(self.parts) > 1 else {}

    @property
    def kind(self) -> str:
        """The kind of its response."""
        return self.estimate.likelihood.response_type.kind

    def free_names(self, names: Names) -> list[str]:
        """What the free parameters, such as thresholds, are called."""
        return [each.name for each in labelled_likelihood(self.estimate, names.labels).predictors if each.free]

    def wording(self, output: int, names: Names) -> Wording:
        """How to speak of one linear predictor."""
        response = self.estimate.design.response
        name = names.of(response.name)
        mean = f"P({self.event(names)})" if response.event else f"E[{name}]"
        return labelled_likelihood(self.estimate, names.labels).wording(output, name, mean)

    def heading_of(self, output: int, names: Names, *, exponentiate: bool) -> str:
        """The heading of a linear predictor's rows in a table. That of a part says what its estimates are."""
        heading = self.wording(output, names).heading
        if len(self.parts) == 1 or self.ratio is None:
            return heading
        return f"{heading} ({'' if exponentiate else 'log '}{self.ratio.name})"

    def groups(self, names: Names, *, intercept: bool, exponentiate: bool = False) -> list[Group]:
        """The terms, with the intercept and any free parameters if those are wanted or there is nothing else."""
        estimate = self.estimate
        groups = names.groups(self.terms, intercept=intercept)
        if estimate.index.absorbs_intercept:
            groups = [group for group in groups if group.term is not None]
        if (groups and not intercept) or self.part != self.parts[-1].part:
            return groups
        free = enumerate(zip(estimate.index.free_places, self.free_names(names), strict=True), len(self.columns))
        lines = [Line(frozenset([estimate.names[place]]), label, column) for column, (place, label) in free]
        name = estimate.likelihood.free_name
        if lines and estimate.likelihood.distributional:
            # It is the logarithm of what its name says.
            label = name if exponentiate else lines[0].label
            return [*groups, Group(frozenset([name]), label, [lines[0]._replace(label="")], None, apart=True)]
        return [*groups, Group(frozenset([name]), name, lines, None)] if lines else groups

    @property
    def logged(self) -> str | None:
        """The column whose natural logarithm is the response of a least-squares fit."""
        match self.estimate.design.response.expression:
            case Call("log", (Name(name),), ()) if self.estimate.linear:
                return name
        return None

    @cached_property
    def ratio(self) -> Ratio | None:
        """What the exponentiated coefficients are, if they are anything."""
        kind = (
            self.wording(self.outputs[0], Names(self.encoder, {})).ratio
            if self.part
            else self.estimate.likelihood.ratio
        )
        if self.part and kind == "mean":
            return _SHAPES
        if kind is None:
            return _GEOMETRIC if self.logged else None
        if self.tabulated:
            return _CELLS
        # A robust Poisson fit to zeros and ones is the usual way to risk ratios.
        if kind == "rate" and self.estimate.spec.sandwich and self.binary and not self.encoder.offsets:
            return _RISK
        return {"odds": _ODDS, "hazard": _HAZARD, "risk": _RISK, "rate": _RATE, "mean": _MEANS}[kind]

    @property
    def in_points(self) -> bool:
        """Whether its coefficients are risk differences, which are shown in percentage points."""
        likelihood = self.estimate.likelihood
        return self.kind == "proportion" and likelihood.link.name == "identity" and len(self.parts) == 1

    def multiple(self, place: int) -> float:
        """What a parameter is multiplied by to be shown."""
        return 100.0 if self.in_points and place < self.estimate.index.columns else 1.0

    def event(self, names: Names) -> str:
        """The event of a binomial model, with any labels for the response and its value."""
        response = self.estimate.design.response
        event = response.event or ""
        value = event.removeprefix(f"{response.name} = ")
        return event if value == event else f"{names.of(response.name)} = {names.level(response.name, value)}"

    def heading(self, exponentiate: bool) -> str:
        """The heading of the estimates."""
        mixed = len(self.parts) > 1
        if not exponentiate and self.in_points:
            return "Risk difference (pp)"
        if not exponentiate and mixed:
            return "Beta"
        if not exponentiate:
            return f"log({self.ratio.short})" if self.ratio in (_ODDS, _RISK, _HAZARD, _RATE) and self.ratio else "Beta"
        if self.ratio is None:
            raise LinkfitError(
                f"With the {self.estimate.likelihood.link.name} link, this model's exponentiated coefficients are no "
                "ratios of odds, rates or means. Leave out exponentiate=, or fit with a link that gives them."
            )
        return "Ratio" if mixed else self.ratio.short
