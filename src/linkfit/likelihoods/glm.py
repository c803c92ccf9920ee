"""The likelihood of a generalized linear model: a family, a link and one linear predictor."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from linkfit.arrays import Floats, Mask
from linkfit.errors import DataWarning, LinkfitError, LinkfitWarning
from linkfit.families import FAMILIES, LINKS, Family, Link, NegativeBinomial, Tweedie, get_family, get_link
from linkfit.families.builtin import BINOMIAL, GAUSSIAN, POISSON, base_family, is_binomial, is_gaussian, is_whole, quasi
from linkfit.likelihoods.base import Ancestry, Derivatives, Likelihood, Predictor, RatioKind, RowTerms, Wording
from linkfit.likelihoods.glm_terms import Terms, terms_of, within_range
from linkfit.likelihoods.limits import at_limits
from linkfit.likelihoods.optional import Bounded, Separable
from linkfit.likelihoods.tweedie_dispersion import summarize
from linkfit.linalg.rows import Block, Rows
from linkfit.matrices.design import Design
from linkfit.matrices.response import Moments, ResponseType

_SHARES = 1 / (1 + np.exp(np.arange(12.0, -13.0, -1.0)))
_EQUATIONS = {"identity": "{}", "inverse": "1 / {}", "inverse_squared": "1 / {}^2"}
_SCALE_NOTES = {
    **dict.fromkeys(["inverse", "inverse_squared"], "On this scale, a positive difference means a lower mean."),
    "probit": "A probit is a standard normal z-score. For probabilities, use predict().",
    "cloglog": "Hazard ratios assume an event that can happen at any time in a period, with proportional hazards.",
}
_LOG_RATIOS: dict[str, RatioKind] = {"count": "rate", "proportion": "risk", "continuous": "mean"}
_ONE = (Predictor(),)
_ONE_PAIR = ((0, 0),)
Counted = Literal["responses", "totals"] | None


class Ends(NamedTuple):
    """The ends of the mean's range on the link scale.

    Attributes
    ----------
    low, high
        The valid linear predictors lie between these.
    boundaries
        The responses at the edge of the valid range that a finite linear predictor fits, each with that predictor.
    limits
        The responses that only an infinite one fits, each with its sign.
    """

    low: float
    high: float
    boundaries: tuple[tuple[float, float], ...]
    limits: tuple[tuple[float, float], ...]


def _valid_means(means: tuple[float, float], link: Link) -> tuple[float, float]:
    """The part of a family's range that the link reaches."""
    return max(means[0], link.means[0]), min(means[1], link.means[1])


@lru_cache(maxsize=64)
def _ends(means: tuple[float, float], closed: bool, link: Link) -> Ends:
    ends = _valid_means(means, link)
    if ends == (-math.inf, math.inf):
        return Ends(*ends, (), ())
    with np.errstate(all="ignore"):
        etas = link.link(np.array(ends, dtype=np.float64)).tolist()
    if not (etas[0] < etas[1] or etas[0] > etas[1]):
        raise LinkfitError(
            f"The link {link.name!r} is not defined on all means from {ends[0]} to {ends[1]}. Set its means=."
        )
    reached = [(y, eta) for y, eta in zip(ends, etas, strict=True) if math.isfinite(y) and (closed or y not in means)]
    boundaries = tuple((y, eta) for y, eta in reached if math.isfinite(eta))
    return Ends(
        min(etas),
        max(etas),
        boundaries,
        tuple((y, math.copysign(1, eta)) for y, eta in reached if math.isinf(eta)),
    )


def _is_concave(family: Family, link: Link) -> bool:
    """Judge by trial, so that it serves users' own families and links: responses and means across their range."""
    low, high = _valid_means(family.means, link)
    if math.isfinite(low) and math.isfinite(high):
        means = low + (high - low) * _SHARES
    else:
        means = low + _SHARES / (1 - _SHARES) if math.isfinite(low) else min(high, 0.0) - _SHARES / (1 - _SHARES)
    eta = np.sort(link.link(means))
    mu = link.inverse(eta)
    scores = (means[:: len(means) - 1, None] - mu) * link.derivative(eta) / family.variance(mu)
    return bool((np.diff(scores) <= 1e-9 * np.abs(scores[:, 1:])).all())


@dataclass(frozen=True)
class Glm(Likelihood, Separable, Bounded):
    """A family and a link. An outcome is a row's own response, which may lie at a limit of the link.

    Attributes
    ----------
    moments, whole
        The sums of the response's powers, and whether the responses of a discrete family are all whole numbers.
    barrier
        The strength of a logarithmic barrier that keeps rows off their boundary. If there is one, even of strength
        zero, the weights are the observed curvature, as the expected one is infinite at a boundary.
    observed
        Whether the weights are the observed curvature, as far as that is positive.
    """

    name = "glm"
    has_family = True
    family: Family
    link: Link
    moments: Moments = Moments(1.0, 0.5, 0.5)  # noqa: RUF009 (a named tuple is immutable)
    whole: bool = False
    barrier: float | None = None
    observed: bool = False

    @property
    def response_type(self) -> ResponseType:
        return ResponseType(self.family.response, self.family.name, self.family.means, self.family.closed)

    def prepared(self, design: Design) -> Self:
        return replace(self, moments=design.moments, whole=design.whole)

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return _ONE

    @cached_property
    def ends(self) -> Ends:
        """The ends of the mean's range on the link scale."""
        return _ends(tuple(self.family.means), self.family.closed, self.link)

    @cached_property
    def centre(self) -> float:
        """The mean response, or where that is not a valid mean, one of the responses' size."""
        weight, first, second = self.moments
        low, high = _valid_means(self.family.means, self.link)
        choices = (first / weight, math.sqrt(second / weight), 0.5, low / 2 + high / 2, low + 1, high - 1)
        valid = (mean for mean in choices if low < mean < high and mean)
        # A search takes its scale from the way between this and a boundary, which must be well over rounding.
        boundaries = [y for y, _ in self.ends.boundaries]
        return next(mean for mean in valid if not any(math.isclose(mean, y, rel_tol=1e-5) for y in boundaries))

    @property
    def has_valid_mean(self) -> bool:
        """Whether `centre` is the mean response, which is then the estimate of a constant under any link."""
        return self.centre == self.moments.first / self.moments.weight

    @property
    def constant(self) -> Floats:
        return self.link.link(np.array([self.centre]))

    @property
    def valid_range(self) -> tuple[float, float]:
        return self.ends.low, self.ends.high

    @cached_property
    def quadratic(self) -> bool:
        return is_gaussian(self.family) and self.link == LINKS["identity"]

    @property
    def exact(self) -> bool:
        return self.link.name == self.family.canonical or self.barrier is not None or (self.observed and self.concave)

    @cached_property
    def concave(self) -> bool:
        return self.link.name == self.family.canonical or _is_concave(self.family, self.link)

    @property
    def heavy_tailed(self) -> bool:
        return len(self.ends.limits) == 2

    @cached_property
    def energy(self) -> float:
        """The responses' sum of squares over a typical variance."""
        return self.moments.second / float(self.family.variance(np.array([self.centre]))[0])

    def unit_terms(self, y: Floats, eta: Floats) -> Terms:
        """Each row's deviance, score and expected information on the link scale, at unit prior weight."""
        terms, shape = terms_of(self.family, self.link, binary=is_binomial(self.family) and not y @ (1 - y))
        return terms(shape, y, eta)

    @cached_property
    def row_terms(self) -> RowTerms:
        terms, shape = terms_of(self.family, self.link, self.whole and self.moments.first == self.moments.second)
        if self.observed or self.barrier is not None:
            terms = self._varied_terms
        return RowTerms(within_range(terms), np.array([shape, self.ends.low, self.ends.high]), _ONE_PAIR)

    def derivatives(self, block: Block, eta: Floats, order: int) -> Derivatives:
        if not self.quadratic:
            return super().derivatives(block, eta, order)
        # Least squares needs no weights of its own, and X'X is quicker without any.
        residuals = block.y - eta[0]
        score = block.weighted(residuals)
        return Derivatives(float(score @ residuals), score[None], {(0, 0): block.weights})

    def terms(self, block: Block, eta: Floats) -> tuple[float, Floats, Floats | None]:
        """The deviance, and each row's score and weight on the link scale."""
        found = self.derivatives(block, eta[None], 2)
        return found.deviance, found.score[0], found.curvature[0, 0]

    def _varied_terms(self, shape: float, y: Floats, eta: Floats) -> Terms:
        deviance, score, weight = (self.unit_terms if self.barrier is None else self._barred_terms)(y, eta)
        return deviance, score, np.maximum(-self.slopes(y, eta)[0], 1e-10 * weight) if self.observed else weight

    def _barred_terms(self, y: Floats, eta: Floats) -> Terms:
        deviance, score, expected = self.unit_terms(y, eta)
        gap, way = self._gaps(y, eta)
        on = ~np.isnan(gap)
        strength = self.barrier or 0.0
        # The curvature of such a row is smooth up to its boundary, so take it where differences keep their digits.
        observed = -self.slopes(y, np.where(on & (gap < 1e-4), eta + 1e-4 * way, eta))[0]
        weight = np.maximum(observed, 1e-4 * np.where(on, 1 / np.square(way), expected))
        push = np.where(on, strength / (gap * way), 0.0)
        extra = np.where(on, push / (gap * way), 0.0)
        return deviance - np.where(on, 2 * strength * np.log(gap), 0.0), score + push, weight + extra

    def slopes(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The derivatives of the score and of the weight, by differences, so that no link need supply its own."""
        room = np.minimum(eta - self.ends.low, self.ends.high - eta)
        step = 1e-5 * np.where(np.isfinite(room), room, 1.0)
        above, below = self.unit_terms(y, eta + step), self.unit_terms(y, eta - step)
        return (above[1] - below[1]) / (2 * step), (above[2] - below[2]) / (2 * step)

    def curvature_roots(self, block: Block, eta: Floats) -> Floats:
        weight = self.terms(block, eta[0])[2]
        return np.ones((1, *eta.shape)) if weight is None else np.sqrt(weight)[None, None]

    def with_observed_curvature(self) -> Self:
        return replace(self, observed=True)

    def start(self, block: Block) -> tuple[Floats | None, Floats]:
        """The first step of iteratively reweighted least squares, from means close to the responses."""
        if self.quadratic:
            return block.weights, block.weighted(block.y - block.known())[None]
        y = block.y
        if self.family.closed or self.family.means[0] != 0:
            y = (y + self.centre) / 2
        eta = self.link.link(y)
        if not self.ends.low < eta.min() <= eta.max() < self.ends.high:
            eta = np.where((self.ends.low < eta) & (eta < self.ends.high), eta, self.constant)
        _, score, weight = self.unit_terms(block.y, eta)
        score += weight * (eta - block.known())
        return block.weighted(weight), block.weighted(score)[None]

    def obstacle(self, design: Design) -> str | None:
        low, high = self.link.means
        mean = design.moments.first / design.moments.weight
        if low <= mean <= high:
            return None
        return (
            f"the {self.link.name} link gives means from {low:g} to {high:g}, "
            f"but {design.response.name} averages {mean:g}. Choose another link."
        )

    def mean(self, eta: Floats, signs: Floats | None = None) -> Floats:
        return self.link.inverse(eta[0] if signs is None else at_limits(eta[0], signs[0]))

    def jacobian(self, eta: Floats, signs: Floats | None = None) -> Floats:
        slopes = self.link.derivative(eta)
        return (slopes if signs is None else np.where(signs != 0, 0.0, slopes))[None]

    def draw(self, random: np.random.Generator, count: int, mean: Floats, weights: Floats, dispersion: float) -> Floats:
        if self.family.draw is None:
            raise LinkfitError(
                f"The {self.family.name} family has a variance but no distribution to draw from. "
                "Bootstrap the rows, or use a family such as 'negbin'."
            )
        if self.family.response == "count" and (mean * weights).max() > 1e15:
            raise LinkfitError("Counts over 1e15 are too large to draw. Rescale the response, or use family='gamma'.")
        return self.family.draw(random, np.broadcast_to(mean, (count, mean.shape[-1])), weights, dispersion)

    @property
    def separable(self) -> Self | None:
        return self if self.ends.limits else None

    @property
    def contrasts(self) -> Floats:
        return np.ones((1, 1))

    def sides(self, y: Floats) -> Floats:
        """The sign of the infinite linear predictor that fits each response, or 0 if a finite one does."""
        return sum((side * (y == limit) for limit, side in self.ends.limits), np.zeros(len(y)))

    def margins(self, block: Block, move: Floats) -> tuple[Floats, Mask]:
        sides = self.sides(block.y)
        return np.where(sides < 0, -move[..., 0, :], move[..., 0, :]), sides != 0

    def receding(self, block: Block, eta: Floats, move: Floats) -> Mask:
        y = block.y
        sides = self.sides(block.y)
        _, score, weight = self.unit_terms(y, eta[0])
        distant = np.abs(self.mean(eta) - y) > 1e-6 * np.abs(self.centre - y)
        return np.asarray((sides != 0) & ~(distant & (sides * move[0] * weight < 0.2 * np.abs(score))))

    def holding(self, block: Block, released: Mask) -> dict[tuple[int, int], Floats]:
        return {(0, 0): np.asarray(~released, dtype=np.float64)}

    def separation_words(self) -> tuple[str, str]:
        usual = "binomial" if self.family.response == "proportion" else "poisson"
        remedy = "or use firth=True" if self.family.name == usual else f"or use family='{usual}' with firth=True"
        return "predicted perfectly", "or leave their rows out" if self.family.response == "continuous" else remedy

    @property
    def bounded(self) -> Self | None:
        return self if self.ends.boundaries else None

    @property
    def total_weight(self) -> float:
        return self.moments.weight

    def gaps(self, block: Block, eta: Floats) -> Floats:
        return self._gaps(block.y, eta[0])[0]

    def _gaps(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """The gaps, and the way from each row's boundary to the centre."""
        responses, edges = zip(*self.ends.boundaries, strict=True)
        edge = np.select([y == response for response in responses], list(edges), np.nan)
        way = self.constant - edge
        return (eta - edge) / way, way

    def with_barrier(self, strength: float) -> Self:
        return replace(self, barrier=strength)

    @property
    def dispersion(self) -> float | None:
        return self.family.dispersion

    def rescaled(self, dispersion: float | None) -> "Glm":
        """The same variance function with another dispersion: known, or else to be estimated."""
        return Glm(quasi(self.family, dispersion), self.link, self.moments, self.whole)

    @property
    def has_density(self) -> bool:
        return self.family.log_density is not None

    def counted(self, rows: Rows) -> Counted:
        """For a discrete family, whether the responses are whole numbers, or else their totals with the weights."""
        if self.whole:
            return "responses"
        tolerance = 1e-3 if self.family.response == "proportion" else 1e-7

        def fractional(block: Block) -> int:
            return not is_whole(block.y * (block.prior() if block.trials is None else block.trials), tolerance)

        return None if isinstance(self.family, NegativeBinomial) or rows.sum(fractional) else "totals"

    def saturated(self, rows: Rows, dispersion: float) -> float:
        family = self.family
        density = self.family.log_density
        poisson = family.response == "count" and not isinstance(family, NegativeBinomial)
        counted = self.counted(rows) if poisson else "responses"
        if density is None or not counted:
            return math.nan

        def total(block: Block) -> float:
            y = block.y
            weights = block.prior()
            repeats = np.ones(1)
            if counted == "totals":
                # A rate has the likelihood of the count that its exposure makes of it.
                y, weights = np.rint(y * weights), np.ones_like(y)
            elif block.trials is not None:
                weights, repeats = block.trials, weights / block.trials
            mu = np.clip(y, family.means[0] + 1e-300, np.nextafter(family.means[1], 0))
            return block.counted(repeats * density(y, mu, weights, dispersion))

        return rows.sum(total)

    def loglik_by_deviance(self, rows: Rows) -> Callable[[float], float] | None:
        base = base_family(self.family)
        if not (isinstance(base, Tweedie) and base.power and self.has_density):
            return None
        return partial(summarize(rows, [base.power])[0].loglik, self.dispersion)

    def loglik(self, deviance: float, nobs: int, saturated: Callable[[float], float]) -> float:
        """As in R, an unknown dispersion is the deviance over the rows."""
        dispersion = self.dispersion or deviance / nobs
        if not (self.has_density and dispersion > 0):
            return math.inf if self.has_density and dispersion == 0 else math.nan
        # The Gaussian's needs no sweep for each dispersion.
        perfect = (
            saturated(1.0) - nobs * math.log(dispersion) / 2 if is_gaussian(self.family) else saturated(dispersion)
        )
        return perfect - deviance / (2 * dispersion)

    @property
    def kind(self) -> Hashable:
        return repr(self.family), self.dispersion, self.link.name

    @property
    def ancestry(self) -> Ancestry | None:
        """Not for the gamma family, whose log-likelihood is not at the likeliest dispersion."""
        known = self.family in (GAUSSIAN, BINOMIAL, POISSON)
        return Ancestry((self.family.name, self.link.name, False)) if known else None

    def warnings(self, rows: Rows) -> Iterator[LinkfitWarning]:
        family = self.family
        if family.response == "continuous" or self.dispersion is None or not self.has_density or self.counted(rows):
            return
        if family.response == "proportion":
            advice = "Give the number of trials as weights=, or use family='quasibinomial'"
        else:
            advice = "For a rate, model the count with offset(log(exposure)). Otherwise use family='quasipoisson'"
        yield DataWarning(
            f"The response gives non-integer counts, but the standard errors of the {family.name} family hold only for "
            f"whole numbers. {advice}."
        )

    @property
    def title(self) -> str:
        base = base_family(self.family)
        power = f" (power {base.power:g})" if isinstance(base, Tweedie) else ""
        return f"Generalized linear model: {self.family.name} family{power}, {self.link.name} link"

    @property
    def scale_notes(self) -> tuple[str, ...]:
        return (note,) if (note := _SCALE_NOTES.get(self.link.name)) else ()

    @property
    def ratio(self) -> RatioKind | None:
        by_link: dict[str, RatioKind] = {"logit": "odds", "cloglog": "hazard", "log": _LOG_RATIOS[self.family.response]}
        return by_link.get(self.link.name)

    def wording(self, predictor: int, response: str, mean: str) -> Wording:
        template = _EQUATIONS.get(self.link.name)
        return Wording("", None, (template, mean) if template else ("{}({})", self.link.name, mean))

    def tally(self, block: Block) -> Floats:
        if self.family.response == "continuous":
            return super().tally(block)
        rows = block.weighted(np.ones(len(block.y))) if self.family.response == "proportion" else block.counts()
        return np.array([rows, block.weighted(block.y)])

    def describe(self) -> dict[str, Any]:
        base = base_family(self.family)
        known = isinstance(base, NegativeBinomial | Tweedie) or base == FAMILIES.get(base.name)
        if not known or self.link != LINKS.get(self.link.name):
            raise LinkfitError(
                "A family or link of your own is code, which a saved fit cannot hold. Use pickle for this fit."
            )
        shape = {name: getattr(base, name, None) for name in ("theta", "power")}
        return {"family": base.name, **shape, "dispersion": self.dispersion, "link": self.link.name}

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        match saved["family"]:
            case "negbin":
                base: Family = NegativeBinomial(float(saved["theta"]))
            case "tweedie":
                base = Tweedie(saved["power"])
            case name:
                base = get_family(name)
        return cls(quasi(base, saved["dispersion"]), get_link(saved["link"]))


def as_glm(likelihood: Likelihood) -> Glm:
    """The likelihood, for what needs a family's one mean and variance in each row."""
    if not isinstance(likelihood, Glm):
        raise LinkfitError(f"This needs one mean for each row, which the {likelihood.name} model does not have.")
    return likelihood
