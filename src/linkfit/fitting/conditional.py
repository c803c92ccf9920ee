"""Conditional logistic regression: the slopes within strata, each of which has an intercept that is never estimated."""

from dataclasses import dataclass
from typing import NoReturn, Self

import numpy as np

from linkfit.arrays import Floats, Ints
from linkfit.errors import DataError, LinkfitError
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
from linkfit.solvers.conditional import MatchedSets, find_separation, independent, maximize
from linkfit.solvers.separation import Limit
from linkfit.solvers.solution import Attained, Solution

_MOST_CELLS = 200_000_000
_MOST_PAIRS = 20_000_000
NO_INTERCEPTS = "A conditional model has no intercepts, and so no probabilities. Use tidy(), table() or contrast()."


@dataclass(frozen=True, kw_only=True)
class ConditionalEstimate(Estimate):
    """The deviance is minus twice the conditional log-likelihood. Only the `informative` strata have both outcomes.

    `events` counts those of all strata. The `flat` columns are so nearly separated that rounding hides their maximum.
    """

    strata: int
    informative: int
    events: int
    flat: tuple[int, ...] = ()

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

    @property
    def df_unsettled(self) -> int:
        """The same, as no dispersion rests on it."""
        return self.df_residual

    def loglik_at(self, deviance: float) -> float:
        """The conditional log-likelihood of a fit to these rows."""
        return 0.0 - deviance / 2

    @known_or_computed
    def null_deviance(self) -> float:
        """That of no slopes."""
        return self.attained_by(np.empty(0, dtype=np.intp)).deviance

    def attained_by(self, columns: Ints, within: Ints | None = None) -> Attained:
        """How well other columns fit."""
        return self.refit(columns=columns).solution.attained


def solve_conditional(data: Dataset, spec: ModelSpec, columns: Ints | None) -> ConditionalEstimate:
    """Fit some of the columns, by default all."""
    _require_suited(data, spec)
    design = data.design
    chosen = np.arange(design.encoder.width) if columns is None else columns
    x, y, offset, codes = _trials(data, chosen)
    sets = _informative(x, y, offset, codes)
    kept, triangle = independent(sets.differences)
    sets = sets.on(kept)
    limit, undecided = find_separation(sets)
    best = maximize(sets.take(undecided) if limit else sets)
    index = spec.likelihood.index(design.basis)

    def placed(vectors: Floats, among: Ints) -> Floats:
        whole = np.zeros((*vectors.shape[:-1], index.size))
        whole[..., design.basis.positions[among]] = vectors
        return whole

    fitted = chosen[kept]
    coef = placed(best.coef, fitted[best.columns])
    solution = Solution(
        index,
        columns=fitted,
        places=index.places(fitted),
        null=placed(_unseen_direction(x, kept, triangle), chosen) if len(kept) < len(chosen) else None,
        coef=coef,
        finite=index.to_model(coef),
        limit=limit and Limit(placed(limit.directions, fitted), limit.normals),
        deviance=best.deviance,
        objective=best.deviance,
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
        {"covariance": Covariance(placed(best.root, fitted[best.columns]), np.zeros(index.size))},
        strata=int(np.count_nonzero(np.bincount(codes))),
        informative=len(sets.sizes),
        events=int(y.sum()),
        flat=tuple(fitted[best.flat].tolist()),
    )


def _require_suited(data: Dataset, spec: ModelSpec) -> None:
    likelihood = spec.likelihood
    formula = data.design.encoder.formula
    logistic = likelihood.has_family and as_glm(likelihood).family.name == "binomial" and likelihood.dispersion == 1
    if not (logistic and likelihood.link == LINKS["logit"]):
        raise LinkfitError("strata() is for family='binomial' with the logit link. Otherwise use factor() of them.")
    if spec.penalty or spec.sandwich or formula.random or formula.smooths or has_fractional_weights(data):
        raise LinkfitError("strata() does not go with firth=, sampling weights, random effects or smooths.")
    if not data.sample.in_memory:
        raise LinkfitError("strata() needs the rows in memory. Allow more with lk.options(memory=...).")


def _trials(data: Dataset, columns: Ints) -> tuple[Floats, Floats, Floats, Ints]:
    """The columns, the outcome, the offset and the stratum of each single trial."""
    block = joined(data.rows.each(lambda own: own))
    table = data.sample.table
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


def _informative(x: Floats, y: Floats, offset: Floats, codes: Ints) -> MatchedSets:
    """The strata that have both outcomes. The rarer is quicker to count, and with the signs changed it is the event."""
    sizes = np.bincount(codes)
    events = np.bincount(codes, y).astype(np.intp)
    rarer = np.minimum(events, sizes - events)
    if not rarer.any():
        raise DataError("No stratum has both outcomes, so nothing can be compared within one. Check strata().")
    if (sizes * rarer).max() > _MOST_PAIRS or rarer.max() * x.shape[1] ** 2 > _MOST_CELLS:
        raise DataError("Some strata are too large for the exact likelihood, and do not need it. Use factor().")
    signs = np.where(rarer == events, 1.0, -1.0)[codes]
    event = y == (signs > 0)
    rows = np.lexsort([~event, codes])
    return MatchedSets(x * signs[:, None], offset * signs, codes, event).take(rows[rarer[codes[rows]] > 0])


def _unseen_direction(x: Floats, kept: Ints, triangle: Floats) -> Floats:
    """Coefficients that change no difference within a stratum, and involve every aliased column."""
    sizes = np.linalg.norm(x, axis=0)
    # Unrelated multiples, so that two aliased columns do not cancel.
    direction = np.sqrt(np.arange(len(sizes)) + np.pi) / np.where(sizes > 0, sizes, 1)
    direction[kept] = 0
    spanned = np.linalg.solve(triangle[:, kept], triangle @ direction)
    direction[kept] = -spanned * (np.abs(spanned) * sizes[kept] > 1e-9)
    return np.asarray(direction)
