"""Conditional logistic regression: the slopes within strata, each of which has an intercept that is never estimated."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, NoReturn, Self

import numpy as np
from scipy.linalg import solve_triangular

from linkfit.arrays import Floats, Ints
from linkfit.errors import ConvergenceError, DataError, LinkfitError, listing
from linkfit.families import LINKS
from linkfit.fitting.covariance import Covariance
from linkfit.fitting.estimate import Estimate, Training, known_or_computed
from linkfit.fitting.spec import ModelSpec, has_fractional_weights
from linkfit.formula.evaluate import freeze
from linkfit.formula.groups import groups_of
from linkfit.formula.labels import crossed
from linkfit.likelihoods.glm import as_glm
from linkfit.linalg.rows import joined
from linkfit.matrices.design import Dataset
from linkfit.solvers.mixed.search import Probe, minimize
from linkfit.solvers.solution import Attained, Solution

_MOST_CELLS = 200_000_000
_MOST_PAIRS = 20_000_000
_STEP = 1e-4
NO_INTERCEPTS = "A conditional model has no intercepts, and so no probabilities. Use tidy(), table() or contrast()."


@dataclass(frozen=True, kw_only=True)
class ConditionalEstimate(Estimate):
    """The deviance is minus twice the conditional log-likelihood. Only the `informative` strata have both outcomes."""

    strata: int
    informative: int

    @property
    def stratified(self) -> Self:
        """Itself."""
        return self

    @property
    def optimum(self) -> NoReturn:
        """Refused, as leverages and the like need each row's probability."""
        raise LinkfitError(NO_INTERCEPTS)

    problem = optimum

    @property
    def guess(self) -> None:
        """Each search starts from zero."""
        return None

    @property
    def df_residual(self) -> int:
        """The rows less the strata and the slopes."""
        return self.design.nobs - self.strata - self.solution.rank

    def loglik_at(self, deviance: float) -> float:
        """The conditional log-likelihood of a fit to these rows."""
        return -deviance / 2

    @known_or_computed
    def null_deviance(self) -> float:
        """That of no slopes."""
        return self.attained_by(np.empty(0, dtype=np.intp)).deviance

    def attained_by(self, columns: Ints, within: Ints | None = None) -> Attained:
        """How well other columns fit."""
        return self.refit(columns=columns).solution.attained


class _Strata(NamedTuple):
    """The strata that have both outcomes: their rows in turn, their sizes, and how many have the `rarer` outcome.

    That one is the quicker to count, so it stands first and is taken as the event. Where it is not, `signs` is -1.
    """

    rows: Ints
    sizes: Ints
    rarer: Ints
    signs: Floats

    @classmethod
    def of(cls, codes: Ints, y: Floats) -> Self:
        """From each trial's stratum and outcome."""
        sizes, events = np.bincount(codes), np.bincount(codes, y).astype(np.intp)
        rarer = np.minimum(events, sizes - events)
        if not rarer.any():
            raise DataError("No stratum has both outcomes, so nothing can be compared within one. Check strata().")
        if (sizes * rarer).max() > _MOST_PAIRS:
            raise DataError("Some strata are too large for the exact likelihood, and do not need it. Use factor().")
        signs = np.where(rarer == events, 1.0, -1.0)[codes]
        rows = np.lexsort([-signs * y, codes])
        rows = rows[rarer[codes[rows]] > 0]
        return cls(rows, sizes[rarer > 0], rarer[rarer > 0], signs[rows])


def solve_conditional(data: Dataset, spec: ModelSpec, columns: Ints | None) -> ConditionalEstimate:
    """Fit some of the columns, by default all."""
    _require_suited(data, spec)
    design = data.design
    chosen = np.arange(design.encoder.width) if columns is None else columns
    x, y, offset, codes = _trials(data, chosen)
    strata = _Strata.of(codes, y)
    differences = _within(x[strata.rows], strata.sizes)
    kept, triangle, within = _independent(differences)
    function = partial(_probe, strata, within * strata.signs[:, None], offset[strata.rows] * strata.signs)
    names = np.array(design.encoder.column_names)[chosen[kept]]
    try:
        best = minimize(function, np.zeros(len(kept)), np.ones(len(kept)), np.eye(len(kept)) / 2, tolerance=1e-12)
    except ConvergenceError:
        # The likelihood is concave, so only a maximum at infinity defeats the search.
        raise _separation(names) from None
    axes = solve_triangular(triangle, np.eye(len(kept))) if len(kept) else triangle
    root = _error_root(function, best.point.x, triangle, names)
    index = spec.likelihood.index(design.basis)
    positions = design.basis.positions[chosen[kept]]
    coef, whole_root = np.zeros(index.size), np.zeros((len(kept), index.size))
    coef[positions], whole_root[:, positions] = axes @ best.point.x, root @ axes.T
    null = None
    if len(kept) < len(chosen):
        null = np.zeros(index.size)
        null[design.basis.positions[chosen]] = _unseen_direction(x, differences, kept, axes @ within.T)
    solution = Solution(
        index,
        columns=chosen[kept],
        places=index.places(chosen[kept]),
        null=null,
        coef=coef,
        finite=index.to_model(coef),
        limit=None,
        deviance=best.point.value,
        objective=best.point.value,
        noise=0.0,
        steps=best.steps,
        on_boundary=0,
    )
    return ConditionalEstimate(
        spec,
        design,
        spec.likelihood.prepared(design),
        solution,
        Training(data, None),
        {"covariance": Covariance(whole_root, np.zeros(index.size))},
        strata=int(np.count_nonzero(np.bincount(codes))),
        informative=len(strata.sizes),
    )


def _require_suited(data: Dataset, spec: ModelSpec) -> None:
    likelihood, formula = spec.likelihood, data.design.encoder.formula
    logistic = likelihood.has_family and as_glm(likelihood).family.name == "binomial" and likelihood.dispersion == 1
    if not (logistic and likelihood.link == LINKS["logit"]):
        raise LinkfitError("strata() is for family='binomial' with the logit link. Otherwise use factor() of them.")
    if spec.penalty or spec.sandwich or formula.random or formula.smooths or has_fractional_weights(data):
        raise LinkfitError("strata() does not go with firth=, sampling weights, random effects or smooths.")
    if not data.sample.in_memory:
        raise LinkfitError("strata() needs the rows in memory. Allow more with lk.options(memory=...).")


def _trials(data: Dataset, columns: Ints) -> tuple[Floats, Floats, Floats, Ints]:
    """The columns, the outcome, the offset and the stratum of each single trial."""
    block, table = joined(data.rows.each(lambda own: own)), data.sample.table
    keys = [groups_of(freeze(node, table), table) for node in data.design.encoder.formula.strata]
    trials = block.weighted(np.ones(len(block.y)))
    times = np.concatenate([trials * block.y, trials * (1 - block.y)])
    if not np.allclose(times, np.rint(times), rtol=0, atol=1e-6):
        raise DataError("strata() needs whole numbers of events. Give a 0/1 response, or cbind(events, others).")
    if times.sum() * (len(columns) + 5) > _MOST_CELLS:
        raise DataError(f"The trials times the columns pass the limit of {_MOST_CELLS:,} for strata(). Use fewer.")
    places = np.arange(len(times)).repeat(np.rint(times).astype(np.intp))
    rows = places % len(trials)
    x = block.x.to_sparse(data.design.basis.positions[columns]).toarray()[rows]
    offset: Floats = np.zeros(len(trials)) + block.known()
    return (
        x,
        (places < len(trials)).astype(np.float64),
        offset[rows],
        crossed(keys, ":", first_fastest=False).codes[rows],
    )


def _within(x: Floats, sizes: Ints) -> Floats:
    """Each row less the first of its stratum, so that a column that is the same all through it is exactly zero."""
    return np.asarray(x - x[np.cumsum(sizes) - sizes].repeat(sizes, axis=0))


def _independent(x: Floats) -> tuple[Ints, Floats, Floats]:
    """The columns that earlier ones do not span, and those as a triangle and orthonormal columns."""
    square = np.pad(np.linalg.qr(x, "r"), ((0, x.shape[1]), (0, 0)))
    kept: list[int] = []
    for at in range(x.shape[1]):
        left = np.asarray(np.linalg.qr(square[:, [*kept, at]], "r"))[-1, -1]
        kept += [at] if abs(left) > 1e-9 * np.linalg.norm(square[:, at]) else []
    basis, triangle = np.linalg.qr(x[:, kept])
    return np.array(kept, dtype=np.intp), triangle, basis


def _unseen_direction(x: Floats, differences: Floats, kept: Ints, regression: Floats) -> Floats:
    """Coefficients that change no difference within a stratum, and involve every aliased column."""
    sizes = np.linalg.norm(x, axis=0)
    # Unrelated multiples, so that two aliased columns do not cancel.
    direction = np.sqrt(np.arange(len(sizes)) + np.pi) / np.where(sizes > 0, sizes, 1)
    direction[kept] = 0
    spanned = regression @ (differences @ direction)
    direction[kept] = -spanned * (np.abs(spanned) * sizes[kept] > 1e-9)
    return np.asarray(direction)


def _probe(strata: _Strata, x: Floats, offset: Floats, coef: Floats) -> Probe[None] | None:
    from linkfit.likelihoods.conditional import conditional_deviance

    residuals = np.empty(len(x))
    deviance = conditional_deviance(x @ coef + offset, strata.sizes, strata.rarer, residuals)
    return Probe(coef, deviance, -2 * (residuals @ x), None) if math.isfinite(deviance) else None


def _error_root(function: "partial[Probe[None] | None]", coef: Floats, triangle: Floats, names: np.ndarray) -> Floats:
    """Rows whose products are the covariance. A direction in which the information has faded is one of separation."""

    def gradient(at: Floats) -> Floats:
        found = function(at)
        return np.full(len(at), np.nan) if found is None else found.gradient

    steps = _STEP * np.eye(len(coef))
    information = np.array([gradient(coef + each) - gradient(coef - each) for each in steps]).reshape(steps.shape)
    values, vectors = np.linalg.eigh(np.nan_to_num(information + information.T) / (8 * _STEP))
    if (faded := values < 1e-8).any():
        moves = np.abs(solve_triangular(triangle, vectors[:, faded])).max(axis=1) * np.linalg.norm(triangle, axis=0)
        raise _separation(names[moves > 0.01 * moves.max()])
    return np.asarray((vectors / np.sqrt(values)).T)


def _separation(names: np.ndarray) -> DataError:
    return DataError(
        f"Separation: within the strata the outcomes go against {listing(names)} never, or too slightly beside the "
        "extreme values to fix an estimate. Merge rare levels, take the log of a skewed column, or leave the term out."
    )
