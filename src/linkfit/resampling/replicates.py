"""The value of a statistic in the fit to each draw."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Mask
from linkfit.errors import DataError, LinkfitError, collecting
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.spec import ModelSpec
from linkfit.inference.coefficients import coefficient_index
from linkfit.linalg.matrix import Matrix
from linkfit.linalg.rows import Block, joined
from linkfit.matrices.request import Request
from linkfit.parallel.threads import ordered_map
from linkfit.resampling.draws import Draws, Lot
from linkfit.resampling.requests import Refit, Requests
from linkfit.solvers.batch import Batch, solve_batch, suits

_MOST_BATCH_CELLS = 4_000_000
# The decrements from which a last step, of Newton's method or of Fisher scoring, ends within 1e-5 standard errors.
_NEWTON_PRECISION = 1e-5
_SCORING_PRECISION = 1e-10


class Replicates(NamedTuple):
    """A row of `values` for each draw, whether its fit was separated, and why each fit that failed did so."""

    values: Floats
    separated: Mask
    failures: list[str]

    @classmethod
    def blank(cls, count: int, width: int) -> "Replicates":
        """Replicates to be filled in."""
        return cls(np.full((count, width), np.nan), np.zeros(count, dtype=bool), [])

    @classmethod
    def joined(cls, parts: Iterable["Replicates"]) -> "Replicates":
        """Those of several lots."""
        values, separated, failures = zip(*parts, strict=True)
        return cls(np.concatenate(values), np.concatenate(separated), [each for lot in failures for each in lot])


@dataclass(frozen=True)
class Coefficients:
    """The coefficients, of the columns that the fit learned."""

    estimate: Estimate

    @property
    def observed(self) -> "pd.Series[float]":
        """Their value in the fit itself."""
        estimate = self.estimate
        return pd.Series(estimate.solution.estimates[estimate.index.coefficients], coefficient_index(estimate))

    def of_lots(self, lots: list[Lot]) -> Iterable[Replicates]:
        """Their replicates, lot by lot."""
        _ = self._block
        return ordered_map(lambda lot: self._of(lot()), lots)

    @cached_property
    def _block(self) -> Block | None:
        """All rows in one block without codes, if their replicates can be solved together."""
        estimate = self.estimate
        plain = not estimate.spec.penalty and not estimate.solution.limit and suits(estimate.likelihood, estimate.index)
        small = estimate.design.size * estimate.index.basis.width <= _MOST_BATCH_CELLS
        return joined(estimate.rows.each(Block.without_codes)) if plain and small else None

    def _of(self, draws: Draws) -> Replicates:
        index = self.estimate.index
        found = Replicates.blank(len(draws.values), len(index.coefficients))
        left = np.ones(len(draws.values), dtype=bool)
        if self._block is not None:
            start = np.tile(self.estimate.solution.coef, (len(left), 1))
            precision = _NEWTON_PRECISION if self.estimate.likelihood.exact else _SCORING_PRECISION
            settled, coef, _ = solve_batch(self._batch(self._block, draws), start, precision)
            model = np.where(self.estimate.solution.fitted, index.to_model(coef[settled]), np.nan)
            found.values[settled] = model[:, index.coefficients]
            left = ~settled
        for at in np.flatnonzero(left):
            try:
                again = self._refit(draws.values[at], of_response=draws.of_response)
            except LinkfitError as error:
                found.failures.append(str(error))
                continue
            found.values[at] = self._determined(again)[index.coefficients]
            found.separated[at] = _is_separated(again)
        return found

    def _batch(self, block: Block, draws: Draws) -> Batch:
        estimate = self.estimate
        if draws.of_response:
            y, weights = draws.values, block.prior()[None]
        else:
            y, weights = block.y[None], block.prior() * draws.values
        spans = np.tile([0, len(block.y)], (len(draws.values), 1))
        return Batch(estimate.likelihood, estimate.index, estimate.optimum.objective.spanning, block, y, weights, spans)

    def _refit(self, values: Floats, *, of_response: bool) -> Estimate:
        by_row = self.estimate.data.sample.table.spread(values)

        def of_block(block: Block) -> Floats:
            assert block.places is not None
            return by_row[block.places.positions]

        if of_response:
            return self.estimate.refit(y=of_block, hold_shape=False)
        return self.estimate.refit(counts=of_block, hold_shape=False)

    def _determined(self, again: Estimate) -> Floats:
        """A draw that lacks a reference level changes what the other levels are compared with, so those are NaN."""
        solution = again.solution
        if solution.null is None:
            return solution.estimates
        units = Matrix.of(solution.basis.lift(np.eye(solution.index.columns)).T)
        broken = solution.inestimable(units)
        free = np.full(len(solution.index.absorbs), broken[0])
        return np.where(np.append(np.tile(broken, solution.index.linear), free), np.nan, solution.estimates)


@dataclass(frozen=True)
class OfFit:
    """A user's function of a fit. It runs on the caller's thread, and each draw gets a whole new fit."""

    function: Callable[[Any], object]
    refit: Refit
    requests: Requests
    observed: "pd.Series[float]"

    def of_lots(self, lots: list[Lot]) -> Iterable[Replicates]:
        """Its replicates, one by one."""
        for lot in lots:
            draws = lot()
            ask = self.requests.with_response if draws.of_response else self.requests.counted
            yield from (self.at(*ask(values)) for values in draws.values)

    def at(self, request: Request, spec: ModelSpec) -> Replicates:
        """Its value in one fit."""
        found = Replicates.blank(1, len(self.observed))
        try:
            with collecting():
                fit = self.refit(request, spec)
                _require_same_coefficients(self.requests.estimate, fit._estimate)
                value = self.function(fit)
        except KeyError as error:
            raise _unlike(f"asks for {error}, which the fit to some draw lacks") from error
        except LinkfitError as error:
            found.failures.append(str(error))
            return found
        found.values[0] = self._aligned(as_series(value))
        found.separated[0] = _is_separated(fit._estimate)
        return found

    def _aligned(self, values: "pd.Series[float]") -> Floats:
        labels = self.observed.index
        if not values.index.equals(labels):
            named = labels.is_unique and values.index.is_unique and not isinstance(labels, pd.RangeIndex)
            if not (named and labels.isin(values.index).all()):
                raise _unlike("does not give the same labels for every draw")
            values = values.reindex(labels)
        return np.asarray(values, dtype=np.float64)


def _is_separated(estimate: Estimate) -> bool:
    """Whether a coefficient has no finite estimate. An edge of another part than the mean leaves those as they are."""
    solution = estimate.solution
    if solution.limit is None or not estimate.likelihood.distributional:
        return solution.limit is not None
    return not np.isfinite(solution.estimates[np.intersect1d(solution.places, estimate.index.coefficients)]).all()


def _unlike(how: str) -> LinkfitError:
    """To leave such draws out would keep only those in which a term was strong enough to be chosen."""
    return LinkfitError(
        f"The statistic {how}. If step() may leave a term out, count it as zero, as in "
        "f.coef.reindex(names, fill_value=0). For a value in each row, predict fixed rows, as in f.predict(data). "
        "For effects at a number's quartiles, fix the values with at=. "
        "For a lasso's effects, name the variables, as in f.marginal(['x', 'z'])."
    )


def _require_same_coefficients(original: Estimate, again: Estimate) -> None:
    """Without some level or column, coefficients of the same name can mean something else."""
    counts = {variable.name: len(variable.levels) for variable in original.design.encoder.variables}
    for variable in again.design.encoder.variables:
        if len(variable.levels) < counts.get(variable.name, 0):
            raise DataError(f"The rows drawn lack a level of {variable.name}.")
    if len(again.likelihood.outcomes) < len(original.likelihood.outcomes):
        raise DataError(f"The rows drawn lack a level of {original.design.response.name}.")
    if again.aliased and not original.aliased:
        raise DataError("The rows drawn leave a coefficient aliased.")


def as_series(value: object) -> "pd.Series[float]":
    """The numbers that a user's statistic gave. Of a table of estimates, those."""
    if isinstance(value, pd.DataFrame):
        value = value["estimate"] if "estimate" in value.columns else value.T.stack()
    try:
        if isinstance(value, pd.Series | Mapping):
            series = pd.Series(value, dtype=np.float64)
        else:
            numbers = np.asarray(value if value is not None else [], dtype=np.float64)
            series = pd.Series(numbers.ravel(), ["statistic"] if not numbers.ndim else None)
    except (TypeError, ValueError):
        series = pd.Series(dtype=np.float64)
    if series.empty:
        raise LinkfitError(f"statistic must return a number or several, as in lambda f: f.coef, not {value!r:.60}.")
    return series
