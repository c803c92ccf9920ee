"""The likelihood of a model in parts: a mean, perhaps a chance of a zero, and perhaps a shape."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, Literal, Self

import numpy as np
from scipy.special import expit

from linkfit.arrays import Floats, Mask
from linkfit.errors import DataError, DataWarning, FormulaError, LinkfitWarning
from linkfit.families import LINKS, Link
from linkfit.families.builtin import is_whole
from linkfit.formula.terms import MEAN
from linkfit.likelihoods.base import (
    INFLATION,
    OVERDISPERSION,
    Ancestry,
    Likelihood,
    Predictor,
    RatioKind,
    RowTerms,
    Wording,
)
from linkfit.likelihoods.optional import Distributional, Edge
from linkfit.likelihoods.parts import terms, wording
from linkfit.likelihoods.parts.families import PART_FAMILIES, PartFamily, positive_counts
from linkfit.linalg.parameters import Pair
from linkfit.linalg.rows import Block, Rows
from linkfit.matrices.design import Design
from linkfit.matrices.response import Moments, ResponseType

Zeros = Literal["zero", "hurdle"]
# A variance under this share of that of all responses counts as none.
_LEAST_VARIANCE = 1e-11
# A predictor that a row does not feel is at a limit if it is beyond this, and otherwise means nothing to that row.
_FAR = 4.0
_PROBE = 10.0
# A predictor of this size is at its limit, to rounding.
_OUT_OF_REACH = 100.0
# Beyond this theta, Poisson's chance of a zero is nearer the truth than the rounded power that SQL would work out.
_POISSON_THETA = 1e8
# The position of a zero part's predictor.
_ZERO = 1
# The curvature has a row for each column in each part.
_MOST_PLACES = 6_000


@dataclass(frozen=True)
class Parts(Likelihood, Distributional):
    """A family whose parameters are all predictors. Its deviance is minus twice the log-likelihood.

    Attributes
    ----------
    zeros
        The argument that asked for a zero part: "zero" for inflation, or "hurdle".
    theta
        A negative binomial's theta, if it is known.
    columns
        The model's columns in each part that has a formula. Without one, the shape is a free parameter.
    moments, rows
        The sums of the response's powers, and the number of rows.
    """

    name = "parts"
    deviance_floor = -math.inf
    family: PartFamily
    link: Link
    zeros: Zeros | None = None
    theta: float | None = None
    columns: tuple[tuple[str, tuple[int, ...]], ...] = ()
    moments: Moments = Moments(1.0, 0.5, 0.3)  # noqa: RUF009 (a named tuple is immutable)
    rows: float = 1.0

    @property
    def response_type(self) -> ResponseType:
        family = self.family
        low, high = family.means
        if self.zeros and family.kind == "continuous":
            high = math.nextafter(high, 0) if math.isfinite(high) else high
        closed = bool(self.zeros) or family.kind != "continuous"
        return ResponseType(family.kind, family.name, (low, high), closed, whole=family.kind == "count")

    def prepared(self, design: Design) -> Self:
        encoder = design.encoder
        columns = {name: encoder.part_columns(name) for name in encoder.formula.intercepts}
        wanted = {MEAN, *["zero"] * bool(self.zeros), *["dispersion"] * self._has_shape}
        if (extra := set(columns) - wanted) or (self.zeros and "zero" not in columns):
            raise FormulaError(wording.unfit_parts(self.family, extra))
        if len(columns) > 1 and len(columns) * encoder.width > _MOST_PLACES:
            raise FormulaError(
                f"A model in {len(columns)} parts can have {_MOST_PLACES // len(columns):,} columns in all, and this "
                f"has {encoder.width:,}. Use fewer terms, or group rare levels."
            )
        if obstacle := wording.uninformative(self.family, self.zeros, design):
            raise DataError(obstacle)
        return replace(self, columns=tuple(columns.items()), moments=design.moments, rows=design.nobs)

    @property
    def _has_shape(self) -> bool:
        return self.family.shape is not None and self.theta is None

    @property
    def _truncated(self) -> bool:
        return self.zeros == "hurdle" and self.family.at_zero is not None

    @property
    def _sized(self) -> bool:
        """Whether weights are trials or divide the dispersion. Otherwise they multiply the log-likelihood."""
        return self.family.kind == "proportion" or (self.family.shape == "dispersion" and not self.zeros)

    @cached_property
    def predictors(self) -> tuple[Predictor, ...]:
        linear = [Predictor(columns=np.array(own, dtype=np.intp), part=name) for name, own in self.columns]
        if self._has_shape and linear[-1].part != "dispersion":
            return *linear, Predictor(f"log({self.family.shape})", free=True, part="dispersion")
        return tuple(linear)

    # The solver.

    @property
    def energy(self) -> float:
        return self.rows if self._sized else self.moments.weight

    @property
    def concave(self) -> bool:
        return False

    @cached_property
    def _typical(self) -> tuple[float, float]:
        """The mean and the variance of all responses, made valid."""
        weight, first, second = self.moments
        mean = first / weight
        variance = max(second / weight - mean**2, 1e-14 * second / weight) or 1.0
        low, high = max(self.family.means[0], self.link.means[0]), self.family.means[1]
        if low < mean < high and (mean or self.link.name == "identity"):
            return mean, variance
        size = math.sqrt(second / weight) or 1.0
        return 0.5 if high == 1 else size, variance

    @cached_property
    def constant(self) -> Floats:
        mean, variance = self._typical
        shape = self.family.typical_shape(mean, variance * self.moments.weight / self.energy)
        return np.array(
            [*self.link.link(np.array([mean])), *[-1.0] * bool(self.zeros), *[math.log(shape)] * self._has_shape]
        )

    def start(self, block: Block) -> tuple[Floats | None, Floats]:
        y = block.y
        centre = self._typical[0]
        targets = np.outer(self.constant, np.ones(len(y)))
        if self.family.kind == "count":
            near = np.where(y > 0, y, centre / 2 if self.zeros else 0.0) + 0.4
        else:
            near = y if self.link.name == "identity" and not self.zeros else 0.9 * y + 0.1 * centre
        eta = self.link.link(np.where(y == 0, centre, near) if self.zeros and self.family.kind != "count" else near)
        targets[0] = np.where(np.isfinite(eta), eta, targets[0]) - block.known()
        if self.zeros:
            targets[_ZERO] = np.where(y == 0, 2.0, -2.0)
        return block.weights, block.weighted(targets)

    @property
    def _floor(self) -> float:
        """The log of the shape at which a continuous response has next to no variance."""
        return float(self.constant[-1]) + math.log(_LEAST_VARIANCE) * (-1 if self._inverted else 1)

    @property
    def _inverted(self) -> bool:
        """Whether the variance falls as the shape grows."""
        return self.family.shape != "dispersion"

    @property
    def _fixed_shape(self) -> float:
        return math.log(self.theta or math.inf)

    @cached_property
    def row_terms(self) -> RowTerms:
        letters = "m" + "z" * bool(self.zeros) + "t" * self._has_shape
        pairs: list[Pair] = [
            (one, other)
            for one, other in combinations_with_replacement(range(len(letters)), 2)
            # A hurdle's zeros share nothing with its other parts.
            if not (self.zeros == "hurdle" and (one == _ZERO) != (other == _ZERO))
        ]
        names = ["value", *letters, *(letters[one] + letters[other] for one, other in pairs)]
        parameters = np.array([self._fixed_shape, self._floor, *map(terms.RowLikelihood._fields.index, names)])
        function = terms.filling(self._terms(), self._has_shape, self._sized)
        return RowTerms(function, parameters, tuple(pairs), terms.SCRATCH, self._sized, cost=50.0)

    def _terms(self) -> terms.Terms:
        family = self.family
        density = family.density(self.link)
        if self.zeros == "zero":
            return terms.inflated(density)
        if family.kind == "continuous":
            held = terms.continuous(density, self._inverted)
        elif self.zeros and family.at_zero:
            held = terms.truncated(density, family.at_zero)
        else:
            held = terms.discrete(density)
        return terms.hurdle(held) if self.zeros else terms.plain(held)

    def curvature_roots(self, block: Block, eta: Floats) -> Floats:
        """The positive part of each row's observed curvature."""
        matrices = np.zeros((len(block.y), len(eta), len(eta)))
        for (one, other), values in self.derivatives(block, eta, 2).curvature.items():
            matrices[:, other, one] = values
        units = self.units
        values, vectors = np.linalg.eigh(matrices * np.outer(units, units))
        return np.asarray((vectors * np.sqrt(np.maximum(values, 0.0))[:, None]).T / units[:, None])

    def obstacle(self, design: Design) -> str | None:
        return wording.failure(design)

    @property
    def distributional(self) -> Self:
        return self

    @cached_property
    def units(self) -> Floats:
        mean, variance = self._typical
        low, high = self.family.means
        relative = mean * (1 - mean) if high == 1 else mean
        spread = math.sqrt(variance) if low < 0 else relative
        first = spread / abs(float(self.link.derivative(self.constant[:1])[0]))
        return np.array([first, *[1.0] * (len(self.constant) - 1)])

    @property
    def mixing(self) -> int | None:
        return _ZERO if self.zeros == "zero" else None

    def has_two_sources(self, y: Floats) -> Mask:
        return np.asarray(y == 0)

    @property
    def combinations(self) -> Floats:
        """Each predictor, and for a truncated negative binomial the log of the mean over theta."""
        units = np.eye(len(self.constant))
        return np.vstack([units, units[0] - units[-1]]) if self._truncated and self._has_shape else units

    def sides(self, block: Block, eta: Floats) -> Floats:
        _, score, curvature = self.derivatives(
            replace(block, weights=block.sizes() if self._sized else None, freq=None), eta, 2
        )
        own = np.array([curvature[at, at] for at in range(len(eta))])
        felt = np.maximum(np.abs(score) * self.units[:, None], np.abs(own) * self.units[:, None] ** 2) > terms.UNFELT
        moved = eta.copy()
        if self.family.kind == "continuous":
            moved[-1] -= self.constant[-1]
            # Only the rows that a hurdle takes do not feel their mean.
            moved[0] = 0.0
            felt[0] = (block.y != 0) | (not self.zeros)
        sides = np.where(felt, 0.0, np.where(np.abs(moved) > _FAR, np.sign(moved), np.nan))
        if self._has_shape and self.family.kind != "continuous":
            # A count that its mean alone makes certain is no sign that there is no overdispersion.
            sides[-1, (sides[-1] > 0) & (sides[0] != 0)] = np.nan
        if self.zeros == "hurdle":
            others = np.arange(len(eta))[:, None] != _ZERO
            sides[others & (block.y == 0)] = np.nan
        return self._with_logarithmic(block.y, eta, score, sides) if len(self.combinations) > len(eta) else sides

    def _with_logarithmic(self, y: Floats, eta: Floats, score: Floats, sides: Floats) -> Floats:
        """The sides, given that rows whose theta vanishes feel only the ratio of their mean to it."""
        vanishing = (y > 0) & (eta[-1] < -_FAR) & (np.abs(score[0] + score[-1]) < terms.UNFELT)
        vanishing &= (sides[0] == 0) | (sides[-1] < 0)
        ratio = np.where(vanishing, np.where(sides[0] == 0, 0.0, -1.0), np.nan)
        sides[0, vanishing] = np.nan
        sides[-1, vanishing] = -1.0
        return np.vstack([sides, ratio])

    # A row's distribution.

    def _parameters(self, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's mean in its family, the chance of a zero from the zero part, and the family's shape."""
        m, t = self._within_range(eta)
        return self.link.inverse(m), expit(eta[_ZERO]) if self.zeros else np.zeros_like(m), np.exp(t)

    def _within_range(self, eta: Floats) -> tuple[Floats, Floats]:
        t = eta[-1] if self._has_shape else np.full_like(eta[0], self._fixed_shape)
        if self.family.kind == "continuous":
            return eta[0], terms.floored(t, self._floor, self._inverted)[0]
        return terms.within_range(eta[0], t, self._truncated)

    def _scale(self, eta: Floats) -> Floats:
        """What multiplies the family's chance of each response above zero."""
        if not self.zeros:
            return np.ones(eta.shape[1:])
        if self._truncated and self.family.at_zero:
            return np.asarray(expit(-eta[_ZERO]) / -np.expm1(self.family.at_zero(*self._within_range(eta)).value))
        return np.asarray(expit(-eta[_ZERO]))

    def _mean(self, eta: Floats) -> Floats:
        return self._scale(eta) * self.link.inverse(self._within_range(eta)[0])

    def taken_out(self, eta: Floats, signs: Floats | None) -> Floats:
        if signs is None:
            return eta
        sides = np.nan_to_num(signs)
        if self._truncated and self._has_shape:
            # The ratio of the mean to theta may stay finite while both go to a limit.
            sides[[0, -1]] *= sides[0] != sides[-1]
        return np.where(sides != 0, sides * np.maximum(sides * eta, _OUT_OF_REACH), eta)

    def mean(self, eta: Floats, signs: Floats | None = None) -> Floats:
        eta = self.taken_out(eta, signs)
        mean = self._mean(eta)
        if signs is None:
            return mean
        for at, open_ in enumerate(np.isnan(signs)):
            # A predictor that has no limit leaves the mean open too, unless another decides it.
            low, high = (
                self._mean(np.where(np.arange(len(eta))[:, None] == at, end, eta)) for end in (-_PROBE, _PROBE)
            )
            mean = np.where(open_ & ~(np.abs(high - low) <= 1e-12 * abs(self._typical[0])), np.nan, mean)
        return np.where(signs.any(axis=0) & (np.abs(mean) < self._nothing), 0.0, mean)

    def closed_form(self, eta: Sequence[Any], inverse: Callable[[Link, Any], Any], outcome: int) -> Any:
        mean = inverse(self.link, eta[0])
        if not self.zeros:
            return mean
        scaled = mean * inverse(LINKS["logit"], -eta[_ZERO])
        if not self._truncated:
            return scaled
        if not self.family.shape or (self.theta or 0.0) > _POISSON_THETA:
            return scaled / (1 - inverse(LINKS["log"], -mean))
        theta = inverse(LINKS["log"], eta[-1]) if self._has_shape else self.theta
        return scaled / (1 - (1 + mean / theta) ** -theta)  # type: ignore[operator]

    def jacobian(self, eta: Floats, signs: Floats | None = None) -> Floats:
        eta = self.taken_out(eta, signs)
        m, t = self._within_range(eta)
        scale = self._scale(eta)
        mean = scale * self.link.inverse(m)
        slopes = np.zeros_like(eta)
        slopes[0] = scale * self.link.derivative(m)
        if self.zeros:
            slopes[_ZERO] = -mean * expit(eta[_ZERO])
        if self._truncated and self.family.at_zero:
            zero = self.family.at_zero(m, t)
            odds = 1 / np.expm1(-zero.value)
            slopes[0] += mean * (odds * zero.m)
            if self._has_shape:
                slopes[-1] += mean * (odds * zero.t)
        if signs is not None:
            slopes[np.abs(slopes) * self.units[:, None] < self._nothing] = 0.0
        return slopes[None]

    @property
    def _nothing(self) -> float:
        """A size under which a mean or its slope is only what a predictor that is out of reach leaves."""
        return 1e-20 * abs(self._typical[0])

    def variance(self, eta: Floats, sizes: Floats) -> Floats:
        mean, _, shape = self._parameters(eta)
        scale = self._scale(eta)
        own = self.family.variance(mean, shape, self._sizes(sizes))
        return np.asarray(np.maximum(scale * (own + (1 - scale) * mean * mean), 0.0))

    def above(self, y: Floats, eta: Floats, sizes: Floats) -> Floats:
        mean, _, shape = self._parameters(eta)
        low = self.family.means[0]
        chance = self._scale(eta) * self.family.above(np.maximum(y, low), mean, shape, self._sizes(sizes))
        return np.where(y < low, 1.0, np.clip(chance, 0.0, 1.0))

    def step(self, sizes: Floats) -> Floats:
        return np.asarray((self.family.kind != "continuous") / self._sizes(sizes))

    def _sizes(self, sizes: Floats) -> Floats:
        return sizes if self._sized else np.ones_like(sizes)

    def sample(self, random: np.random.Generator, count: int, eta: Floats, sizes: Floats) -> Floats:
        mean, zero, shape = (np.broadcast_to(each, (count, len(sizes))) for each in self._parameters(eta))
        if self._truncated:
            drawn = positive_counts(random, mean, shape)
        else:
            drawn = self.family.draw(random, mean, shape, self._sizes(sizes))
        return np.asarray(np.where(random.random(mean.shape) < zero, 0.0, drawn) if self.zeros else drawn)

    def losses(self, y: Floats, eta: Floats, sizes: Floats) -> Floats:
        function, parameters, *_ = self.row_terms
        out = np.empty((1 + len(eta), len(y)))
        scratch = np.empty((terms.SCRATCH, len(y)))
        scratch[0] = sizes
        function(parameters, y, np.empty((0, 0), dtype=bool), eta, out, scratch, False)
        return np.asarray(np.where(np.isnan(out[0]), np.inf, out[0]))

    @property
    def scales_with_exposure(self) -> bool:
        return self.link.name == "log" and not self._truncated

    # Inference and reports.

    @property
    def kind(self) -> Hashable:
        return self.family.name, self.link.name, self.zeros, self.theta

    @property
    def ancestry(self) -> Ancestry | None:
        if self.theta is not None:
            return None
        root = self.family.limit or self.family.name
        extras = [OVERDISPERSION] * bool(self.family.limit) + [INFLATION] * (self.zeros == "zero")
        return Ancestry((root, self.link.name, self.zeros == "hurdle"), frozenset(extras))

    def part_link(self, part: str) -> Link:
        return LINKS[{MEAN: "identity", "zero": "logit", "dispersion": "log"}[part]]

    def is_unbounded(self, edges: tuple[Edge, ...]) -> bool:
        return self.family.kind == "continuous" and bool(edges[-1].above if self._inverted else edges[-1].below)

    def edge_warnings(self, edges: tuple[Edge, ...], rows: int) -> Iterator[LinkfitWarning]:
        parts = dict(zip((each.part for each in self.predictors), edges, strict=True))
        return wording.edge_warnings(self.family, self.zeros, parts, rows)

    def warnings(self, rows: Rows) -> Iterator[LinkfitWarning]:
        def fractional(block: Block) -> int:
            return not (is_whole(block.sizes()) and is_whole(block.y * block.sizes(), 1e-3))

        if self.family.kind == "proportion" and rows.sum(fractional):
            yield DataWarning(
                "The response gives non-integer counts, but the beta-binomial holds only for whole numbers. "
                "Give the number of trials as weights=, or for shares that are not counted use family='beta'."
            )

    @property
    def title(self) -> str:
        model = {None: "{} regression", "zero": "Zero-inflated {} model", "hurdle": "Hurdle {} model"}[self.zeros]
        title = model.format(self.family.title)
        return f"{title[0].upper()}{title[1:]}: {self.link.name} link"

    @property
    def scale_notes(self) -> tuple[str, ...]:
        return wording.scale_notes(self.family, self.link, self.zeros, dict(self.columns))

    @property
    def free_name(self) -> str:
        return str(self.family.shape).capitalize()

    @property
    def ratio(self) -> RatioKind | None:
        kinds: dict[str, RatioKind] = {"logit": "odds", "log": "rate" if self.family.kind == "count" else "mean"}
        return kinds.get(self.link.name)

    def wording(self, predictor: int, response: str, mean: str) -> Wording:
        several = len(self.columns) > 1
        found = wording.of_part(self.family, self.link, self.zeros, self.predictors[predictor].part, response, mean)
        return found if several else found._replace(heading="")

    def tally(self, block: Block) -> Floats:
        """For the mean the events, and for a zero part the zeros."""
        if self.family.kind == "continuous" and not self.zeros:
            return super().tally(block)
        rows = block.weighted(np.ones(len(block.y))) if self.family.kind == "proportion" else block.counts()
        mean = block.weighted(block.y) if self.family.kind != "continuous" else rows * (block.y > 0)
        events = {MEAN: mean, "zero": rows * (block.y == 0), "dispersion": np.nan * rows}
        return np.array([rows, *(events[name] for name, _ in self.columns)])

    def describe(self) -> dict[str, Any]:
        return {"family": self.family.name, "link": self.link.name, "zeros": self.zeros, "theta": self.theta}

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        theta = None if saved["theta"] is None else float(saved["theta"])
        return cls(PART_FAMILIES[saved["family"]], LINKS[saved["link"]], saved["zeros"], theta)
