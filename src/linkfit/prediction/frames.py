"""Lay predictions out as frames: at once for rows in memory, and lazily for others."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.columns import Column
from linkfit.data.lazy import lazily
from linkfit.data.table import Table
from linkfit.errors import LinkfitError, warn
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.predict import Prediction, predict
from linkfit.formula.evaluate import evaluate, freeze
from linkfit.formula.syntax import Constant, Node, Place
from linkfit.matrices.grouping import positive, read_column
from linkfit.matrices.new_rows import check_unseen, open_new, usable_rows
from linkfit.matrices.request import Unheld, argument_node, array_name, open_tables, per_row
from linkfit.matrices.response import read_response
from linkfit.parallel.spread import Local
from linkfit.prediction.doubts import doubts

_NO_ROWS = Table({}, pd.RangeIndex(0), range(0))


@dataclass(frozen=True)
class PredictionFrames:
    """What to make of predictions.

    Attributes
    ----------
    columns
        Gives the frame's columns from a prediction and the rows' prior weights.
    finish
        Makes the result of that frame.
    variance, weighted
        Whether `columns` needs the variance of the linear predictor, and whether it needs the weights.
    """

    estimate: Estimate
    columns: Callable[[Prediction, Floats], Mapping[Any, Floats]]
    finish: Callable[[pd.DataFrame], Any] = lambda frame: frame
    variance: bool = False
    weighted: bool = False
    _warned: set[type] = field(default_factory=set)

    def run(self, data: object, unseen: str = "error", weights: object = None) -> Any:
        """Predict some data, or else the fit's own rows."""
        check_unseen(unseen)
        # Now, so that a mistake shows at once and no piece has to work out the covariance.
        empty = self._of_rows(_NO_ROWS, np.empty(0), placed=False)
        if self.variance:
            _ = self.estimate.covariance, self.estimate.dispersion
        return self._own(weights, empty) if data is None else self._new(data, unseen, weights, empty)

    def _own(self, weights: object, empty: Any) -> Any:
        data = self.estimate.data
        if weights is None and not data.sample.in_memory and len(data.sample.parts):
            return lazily(
                data.sample.parts, lambda table: self._of_rows(table, self._prior(table), placed=False), empty
            )
        table = data.sample.table
        if weights is None:
            return self._of_rows(table, self._prior(table), placed=False)
        given = weights if _is_number(weights) else read_column(data.request.source, table, "weights", weights)
        return self._of_rows(table, positive("weights", given, len(table)), placed=False)

    def _prior(self, table: Table) -> Floats:
        prior = table.attached.get("weights", np.ones(len(table)))
        response = self.estimate.design.response
        if self.estimate.spec.surveyed:
            prior = np.ones(len(table))
        trials = read_response(response, table, self.estimate.likelihood.response_type)[1] if response.grouped else None
        return prior if trials is None else prior * trials

    def _new(self, data: object, unseen: str, weights: object, empty: Any) -> Any:
        design = self.estimate.design
        source = open_new(design.encoder, data)
        # Now, while the rows are at hand, as a lazy result is worked out elsewhere.
        _ = self.estimate.ranges
        if weights is None and self.estimate.spec.surveyed:
            weights = 1.0
        if self.weighted and weights is None and (weights := design.arguments.weights) is Unheld.ARRAY:
            raise LinkfitError("The fit is weighted, so a prediction interval needs weights= for the new rows.")
        node: Node | None = Constant(float(weights) if _is_number(weights) else 1.0, Place("", 0, 0))  # type: ignore[arg-type]
        arrays = {}
        if self.weighted and weights is not None and not _is_number(weights):
            node = argument_node("weights", given := per_row("weights", weights, source), source)
            arrays = {array_name("weights"): given} if isinstance(given, Column) else {}
        assert node is not None
        tables, _ = open_tables(source, [*self.estimate.expressions, node], arrays)
        of_table = partial(self._of_new, unseen, node)
        return tables.first(of_table) if isinstance(tables, Local) else lazily(tables, of_table, empty)

    def _of_new(self, unseen: str, weights: Node, table: Table) -> Any:
        design = self.estimate.design
        table = self.estimate.predictable(usable_rows(design.encoder, design.times, table, unseen), unseen)
        prior = positive("weights", evaluate(freeze(weights, table), table), len(table)) if len(table) else np.empty(0)
        return self._of_rows(table, prior, placed=True, unseen=unseen)

    def _of_rows(self, table: Table, prior: Floats, *, placed: bool, unseen: str = "error") -> Any:
        """The result for some rows. New ones are `placed` among all rows of their table, and may draw warnings."""
        prediction = predict(self.estimate, table, variance=self.variance, unseen=unseen)
        columns = self.columns(prediction, prior)
        if not placed:
            return self.finish(pd.DataFrame(dict(columns), index=table.labels))
        for doubt in doubts(self.estimate, table, prediction) if len(table) else ():
            if type(doubt) not in self._warned:
                self._warned.add(type(doubt))
                warn(doubt)
        spread = {name: table.spread(values) for name, values in columns.items()}
        return self.finish(pd.DataFrame(spread, index=table.source_labels.copy(), copy=False))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | np.number)


def beside(data: pd.DataFrame, added: "list[pd.Series[float] | pd.Series[str] | pd.DataFrame]") -> pd.DataFrame:
    """Set results beside the data's columns. A result whose name the data has gets a leading dot."""
    results = pd.concat([part.set_axis(data.index) for part in added], axis=1)
    return pd.concat([data, results.rename(columns=lambda name: f".{name}" if name in data else name)], axis=1)
