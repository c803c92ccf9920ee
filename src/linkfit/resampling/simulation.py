"""New responses from a fitted model."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from linkfit.arrays import Floats
from linkfit.data.columns import Column, Factor, Numbers
from linkfit.data.convert import to_pandas
from linkfit.errors import LinkfitError
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.predict import predict
from linkfit.formula.evaluate import evaluate
from linkfit.linalg.rows import Block
from linkfit.resampling.draws import Draws, Lot, checked_count, frequencies, generator, in_lots

_MOST_VALUES = 500_000_000


@dataclass(frozen=True)
class Simulator:
    """What each response is drawn from: its mean, or in a model of parts its predictors, and its weight.

    A row has as many responses as `repeats` says.
    """

    estimate: Estimate
    repeats: Floats
    given: Floats
    weights: Floats

    @classmethod
    def of(cls, estimate: Estimate) -> "Simulator":
        """The simulator of an estimate whose rows are in memory."""
        table = estimate.data.sample.table
        if estimate.spec.surveyed:
            raise LinkfitError("A fit with sampling weights has no distribution to draw from. Bootstrap the rows.")
        if not 0 < estimate.dispersion < math.inf:
            raise LinkfitError(
                "The fit leaves no residuals by which to judge the spread. Use fewer terms or more rows."
            )
        parts = estimate.likelihood.distributional
        weights = estimate.rows.join(Block.sizes if parts else Block.prior)
        repeats = frequencies(estimate)
        if estimate.likelihood.outcomes:
            # One outcome cannot be the mean of several.
            repeats, weights = repeats * np.rint(weights), np.ones_like(weights)
        _require_room(repeats.sum())
        rows = np.arange(len(table)).repeat(repeats.astype(np.intp))
        prediction = predict(estimate, table)
        return cls(estimate, repeats, (prediction.predictors if parts else prediction.mean)[..., rows], weights[rows])

    def lots(self, count: int, random: Generator) -> list[Lot]:
        """So many sets of responses."""
        return in_lots(self._draw, count, len(self.weights), random)

    def _draw(self, random: Generator, numbers: range) -> Draws:
        likelihood, dispersion = self.estimate.likelihood, self.estimate.dispersion
        if mixed := self.estimate.mixed:
            means = mixed.drawn_means(random, len(numbers)).repeat(self.repeats.astype(np.intp), axis=1)
            return Draws(likelihood.draw(random, len(numbers), means, self.weights, dispersion), of_response=True)
        if parts := likelihood.distributional:
            return Draws(parts.sample(random, len(numbers), self.given, self.weights), of_response=True)
        return Draws(likelihood.draw(random, len(numbers), self.given, self.weights, dispersion), of_response=True)


def _require_room(values: float) -> None:
    if values > _MOST_VALUES:
        raise LinkfitError(f"That is {values:,.0f} responses, over the limit of {_MOST_VALUES:,}. Draw fewer at once.")


def simulate(estimate: Estimate, n: object, seed: object) -> pd.DataFrame:
    """A column for each set of responses, in the form in which the formula has them."""
    count = checked_count(n, 1)
    simulator = Simulator.of(estimate)
    _require_room(count * len(simulator.weights))
    values = np.concatenate([lot().values for lot in simulator.lots(count, generator(seed))])
    repeats = simulator.repeats.astype(np.intp)
    response = estimate.design.response
    columns: Any = values
    if response.grouped:
        columns = values * estimate.rows.join(lambda block: block.trials).repeat(repeats)
    if estimate.likelihood.response_type.kind != "continuous" and np.allclose(columns, np.rint(columns), 0, 1e-9):
        columns = np.rint(columns).astype(np.int64)
        if len(response.levels) > 1:
            outcomes = _outcomes(estimate)
            columns = [to_pandas(outcomes.take(codes)) for codes in columns]
    named = {f"sim_{at}": column for at, column in enumerate(columns, 1)}
    return pd.DataFrame(named, index=estimate.data.sample.table.labels.repeat(repeats))


def _outcomes(estimate: Estimate) -> Column:
    """A value for each level of the response: the data's own numbers or booleans, or else its label."""
    response = estimate.design.response
    column = evaluate(response.expression, estimate.data.sample.table)
    present, rows = np.unique(estimate.rows.join(lambda block: block.y), return_index=True)
    if isinstance(column, Numbers) and len(present) == len(response.levels):
        return column.take(rows)
    return Factor(np.arange(len(response.levels)), response.levels)
