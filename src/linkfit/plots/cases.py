"""The values of each row that plots draw, gathered from the layers below when first needed."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from linkfit.arrays import Floats, Ints
from linkfit.data.columns import Column, Dates, is_numeric
from linkfit.diagnostics import influence, outliers
from linkfit.errors import LinkfitError, check_choice
from linkfit.fitting import per_row
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.predict import predict
from linkfit.inference.study import Study, study_of
from linkfit.matrices.grouping import distinct, read_column
from linkfit.plots.style import literal, shortened
from linkfit.reporting.naming import Naming
from linkfit.reporting.ordering import shown_order, shown_places

Kinds = Mapping[str, Callable[..., Figure]]
"""Plots by name."""

MOST_LABELS = 5
_RESIDUAL_NAMES = {"studentized": "Jack-knife residual", "predicted": "Predicted (PRESS) residual"}


@dataclass(frozen=True, slots=True)
class Axis:
    """A value for each row, and its name as drawn. With `levels`, the values are places among them."""

    name: str
    values: Floats
    levels: tuple[str, ...] = ()
    dates: bool = False


def level_axis(naming: Naming, name: str, codes: Floats, levels: Sequence[object]) -> Axis:
    """Each row's place among some levels, which are put in order and labelled. A negative code is missing."""
    places = np.append(shown_places(levels), np.nan)[codes.astype(np.intp)]
    return Axis(literal(naming.of(name)), places, tuple(naming.level(name, levels[at]) for at in shown_order(levels)))


def _column_axis(naming: Naming, name: str, column: Column, *, as_levels: bool = False) -> Axis:
    """A column of the data as an axis, with NaN where it is missing."""
    if is_numeric(column) and not as_levels:
        return Axis(literal(naming.of(name)), column.floats(), dates=isinstance(column, Dates))
    codes, labels = distinct(column)
    return level_axis(naming, name, codes.astype(np.float64), list(labels))


@dataclass(frozen=True)
class Cases:
    """The rows of a fit, and what to call things. It lives for one figure, whose panels share its sweeps."""

    estimate: Estimate
    naming: Naming

    @property
    def study(self) -> Study:
        """What kind of study the rows are from."""
        return study_of(self.estimate)

    @cached_property
    def y(self) -> Floats:
        """The response: a share if it is binomial, and the outcome's number if there are several."""
        return np.asarray(self.estimate.rows.join(lambda block: block.y))

    @cached_property
    def counts(self) -> Floats:
        """How often each row occurred."""
        return np.asarray(self.estimate.rows.join(lambda block: block.counts()))

    @cached_property
    def weights(self) -> Floats:
        """Each row's weight in a mean of responses."""
        return np.asarray(self.estimate.rows.join(lambda block: block.prior() * block.counts()))

    @cached_property
    def eta(self) -> Floats:
        """The linear predictor."""
        estimate = self.estimate
        return np.asarray(estimate.rows.join(partial(per_row.predictor, estimate.glm, estimate.solution.coef)))

    @cached_property
    def fitted(self) -> Floats:
        """The fitted mean, with a row for each outcome if those are several."""
        if self.estimate.likelihood.outcomes:
            return predict(self.estimate, self.estimate.data.sample.table).mean
        return self.estimate.likelihood.link.inverse(self.eta)

    @cached_property
    def coarse(self) -> bool:
        """Whether many responses lie at an end of their range, as binary ones and sparse counts do."""
        wanted = self.estimate.likelihood.response_type
        return wanted.closed and bool(np.average(np.isin(self.y, wanted.means), weights=self.counts) > 1 / 3)

    @cached_property
    def cutoffs(self) -> outliers.Cutoffs:
        """The values beyond which `outliers` flags a row."""
        return outliers.choose_cutoffs(self.estimate)

    @cached_property
    def flagged(self) -> dict[int, str]:
        """The labels of the worst few rows that `outliers` calls outlying or influential, by position."""
        if not self.estimate.df_residual:
            return {}
        # Leverage is no fault, and one row in twenty of a right model has a residual that merits a look.
        cutoffs = replace(self.cutoffs, leverage=math.inf, residual=math.inf, pearson=math.inf)
        if self.study.outcome == "person-time":
            # Atkinson's measure is a multiple of a residual, which says nothing here.
            cutoffs = replace(cutoffs, atkinson=math.inf)
        worst = outliers.outliers(self.estimate, cutoffs, MOST_LABELS)["studentized"]
        rows = []
        for at, value in enumerate(worst):
            # Labels can repeat, so the residual says which row is meant.
            places = self._influence.index.get_indexer_for(worst.index[at : at + 1])
            rows.append(places[np.nan_to_num(np.abs(self.measure("studentized")[places] - value)).argmin()])
        return self.labels(np.array(rows, dtype=np.intp))

    @cached_property
    def _influence(self) -> pd.DataFrame:
        self.require_residuals()
        return pd.DataFrame(influence.influence(self.estimate))

    def require_residuals(self) -> None:
        """Refuse a saturated fit, whose plots would show patterns in rounding errors."""
        if not self.estimate.df_residual:
            raise LinkfitError(
                "The model is saturated, so it has no residuals to plot. Remove a term, or use the kind 'effect', "
                "'forest' or, for a log-linear fit, 'mosaic'."
            )

    @property
    def response_name(self) -> str:
        """What the fitted mean is of."""
        response = self.estimate.design.response
        if self.estimate.likelihood.outcomes:
            return "Probability"
        if response.event is None:
            return literal(self.naming.of(response.name))
        counted = self.event.removeprefix("an outcome counted in ").removeprefix("the outcome whose share is ")
        return f"Probability of {literal(counted, 28 if self.event == shortened(response.event, 80) else 200)}"

    @property
    def event(self) -> str:
        """The event of a binomial response, if there is one."""
        response = self.estimate.design.response
        event, name = response.event or "", response.name
        if not event.startswith(f"{name} = "):
            called = self.naming.of(name)
            return shortened(self.naming.reworded(event), 80) if called == name or not event else called
        value = event.removeprefix(f"{name} = ")
        called, level = self.naming.of(name), self.naming.level(name, value)
        # A label such as "Low birth weight" names the event by itself.
        if called != name and level in ("1", "True"):
            return called
        return shortened(event, 80) if (called, level) == (name, value) else f"{called} = {level}"

    def labels(self, rows: Ints) -> dict[int, str]:
        """The labels of some rows, by position. A cell of a table goes by its levels."""
        names = self.estimate.data.sample.table.take(rows).labels
        spelled = (", ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in names)
        return dict(zip(rows.tolist(), spelled, strict=True))

    def highest(self, values: Floats, count: int = 3) -> dict[int, str]:
        """The labels of the few rows with the highest finite values, by position."""
        rows = np.flatnonzero(np.isfinite(values))
        if len(rows) > count:
            rows = rows[values[rows] >= np.partition(values[rows], -count)[-count]]
        return self.labels(rows[np.argsort(-values[rows], kind="stable")][:count])

    def measure(self, name: str) -> Floats:
        """One column of `influence`."""
        return self._influence[name].to_numpy()

    def residual(self, kind: str) -> Axis:
        """The residuals of one kind."""
        check_choice("kind of residual", kind, influence.RESIDUALS)
        self.require_residuals()
        values = (
            self.measure(kind) if kind in influence.MEASURES else influence.residuals(self.estimate, kind).to_numpy()
        )
        if self.estimate.linear and kind in ("pearson", "deviance"):
            return Axis("Residual" if self.estimate.data.sample.weights is None else "Weighted residual", values)
        return Axis(_RESIDUAL_NAMES.get(kind, f"{kind.capitalize()} residual"), values)

    def centred_residual(self) -> Axis:
        """Residuals whose mean is zero wherever the model holds.

        Those are Pearson's, but not in person-time, where they would be scaled by a follow-up that an event cuts short.
        """
        if self.study.outcome != "person-time":
            return self.residual("pearson")
        self.require_residuals()
        return Axis("Observed - expected events", (self.y - self.fitted) * self.weights / self.counts)

    def tail_areas(self) -> Floats:
        """The chance of a response below each row's own, and of one at most equal to it."""
        estimate = self.estimate
        return np.asarray(
            estimate.rows.join(lambda block: np.array(influence.tail_areas(estimate, block, estimate.dispersion)))
        )

    def along(self, name: str | None) -> Axis:
        """The linear predictor, the fitted value, or a column of the data or an expression in them."""
        if not isinstance(name, str | None):
            raise LinkfitError(f"x= takes 'linear_predictor', 'fitted' or the name of a column, not {name!r:.40}.")
        data = self.estimate.data
        if name is not None and name in data.design.encoder.inputs:
            return _column_axis(
                self.naming, name, data.sample.table[name], as_levels=self.estimate.inputs[name].categorical
            )
        if name is None or name in ("fitted", "linear_predictor"):
            eta = self.eta  # First, as it refuses a fit of several outcomes.
            if data.design.encoder.offsets and self.estimate.likelihood.link.name in ("log", "cloglog"):
                return self._rates(name)
            if name == "fitted" or self.estimate.likelihood.link.name == "identity":
                return Axis("Fitted value", self.fitted)
            return Axis("Linear predictor", eta)
        return _column_axis(self.naming, name, read_column(data.request.source, data.sample.table, "x", name))

    def _offset(self) -> Floats:
        return np.asarray(self.estimate.rows.join(lambda block: block.known() + np.zeros(len(block.y))))

    def _rates(self, name: str | None) -> Axis:
        """The fit for one unit of exposure. An exposure can depend on the outcome, so it must not order the rows."""
        # Rounded, or subtraction would leave a trace of the exposure to break ties by.
        eta = np.round(self.eta - self._offset(), 10)
        if name == "fitted":
            return Axis("Fitted rate", np.exp(eta))
        return Axis("Linear predictor less the offset", eta)
