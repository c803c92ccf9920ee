"""What every fit has."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.source import Source
from linkfit.data.table import Table
from linkfit.design.new_rows import open_new, read_new_rows
from linkfit.engine.rows import Block
from linkfit.errors import check_choice, listing
from linkfit.inference import coefficients, validation
from linkfit.inference.estimate import Estimate
from linkfit.inference.predict import Prediction, predict, warn_of_doubts
from linkfit.report.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """The members of every fit. A fit never changes, and each result is the caller's own copy."""

    _estimate: Estimate

    @property
    def formula(self) -> str:
        """The formula, with its operators and any `.` expanded."""
        return str(self._estimate.design.encoder.formula)

    @property
    def terms(self) -> list[str]:
        """The names of the terms."""
        return list(self._estimate.design.encoder.formula.term_labels)

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance of the coefficients."""
        index = coefficients.coefficient_index(self._estimate)
        return pd.DataFrame(coefficients.vcov(self._estimate), index=index, columns=index.copy())

    @property
    def deviance(self) -> float:
        """The residual deviance, which for a linear model is the residual sum of squares."""
        return self._estimate.solution.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the offset and, if the model has one, the intercept."""
        return self._estimate.null_deviance

    @property
    def dispersion(self) -> float:
        """The dispersion: known, or Pearson's chi-square over the residual degrees of freedom."""
        return self._estimate.dispersion

    @property
    def nobs(self) -> int:
        """The number of rows used, each counted as often as `freq` says."""
        return self._estimate.design.nobs

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for a missing value."""
        return self._estimate.design.sample.dropped

    def model_matrix(self) -> pd.DataFrame:
        """The model matrix of the rows used, with every column in full."""
        estimate = self._estimate
        values = estimate.design.rows.join(lambda block: estimate.design.basis.undo(block.x))
        columns = list(estimate.design.encoder.column_names)
        return pd.DataFrame(values.T, index=estimate.design.sample.table.labels, columns=columns, copy=False)

    def glance(self) -> pd.DataFrame:
        """One row of measures for the whole model."""
        return pd.DataFrame([self._statistics()])

    def score(self, new: object = None) -> "pd.Series[float]":
        """Measure the predictions for rows whose responses are known.

        Parameters
        ----------
        new : table or path, optional
            Held-out rows, of which the complete ones count. By default, the rows used in the fit.

        Returns
        -------
        pandas.Series
            `nobs`, `deviance` and `mean_deviance`. Then `rmse`, `mae` and `r_squared`, or for a categorical
            response `log_loss`, `brier`, `accuracy` and, with two outcomes, `auc`.
        """
        return validation.score(self._estimate, validation.read_outcomes(self._estimate, new))

    def actual_expected(self, by: object, data: object = None) -> pd.DataFrame:
        """Compare the totals of the response and of its prediction, with the prior weights, in groups.

        Parameters
        ----------
        by : str, list of str or array
            Any columns or expressions, or ``"fitted"``. A number with over 25 values is cut into tenths.
        data : table or path, optional
            Held-out rows. By default, the rows used in the fit.

        Returns
        -------
        pandas.DataFrame
            `n`, `actual`, `expected` and `ratio`.
        """
        return validation.actual_expected(self._estimate, validation.read_outcomes(self._estimate, data), by)

    def summary(self) -> Summary:
        """What `print` shows."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _title(self) -> str:
        raise NotImplementedError

    def _facts(self) -> dict[str, str]:
        design, sandwich = self._estimate.design, self._estimate.model.sandwich
        sample, request = design.sample, design.request
        dropped = f" ({sample.dropped:,} left out for missing {listing(sample.incomplete)})" if sample.dropped else ""
        facts = {"Formula": request.formula.strip(), "Rows": f"{self.nobs:,}{dropped}"}
        for role in ("weights", "freq", "subset"):
            if (value := getattr(request, role)) is not None:
                facts[role.capitalize()] = _spelled(value)
        if design.response.event:
            facts["Event"] = design.response.event
        if sandwich:
            clustered = "" if sandwich.cluster is None else f", clustered by {_spelled(sandwich.cluster)}"
            facts["Errors"] = f"robust ({sandwich.kind}){clustered}"
        return facts

    def _by_row(self, function: Callable[[Block], Floats], name: str) -> "pd.Series[float]":
        labels = self._estimate.design.sample.table.labels
        return pd.Series(self._estimate.rows.join(function), index=labels, name=name, copy=False)

    def _statistics(self) -> dict[str, float]:
        raise NotImplementedError

    def _predict(self, new: object, unseen: str, *, variance: bool = False) -> tuple[Source, Table, Prediction]:
        check_choice("value of unseen", unseen, ("error", "missing"))
        estimate, design = self._estimate, self._estimate.design
        if new is None:
            return design.request.source, design.sample.table, predict(estimate, design.sample.table, variance=variance)
        source = open_new(design.encoder, new)
        table = read_new_rows(design.encoder, source, unseen)
        prediction = predict(estimate, table, variance=variance)
        warn_of_doubts(estimate, table, prediction)
        return source, table, prediction

    @staticmethod
    def _predicted_frame(table: Table, columns: Mapping[str, Floats], *, own: bool) -> pd.DataFrame:
        if own:
            return pd.DataFrame(dict(columns), index=table.labels)
        spread = {name: table.spread(values) for name, values in columns.items()}
        return pd.DataFrame(spread, index=table.source_labels.copy(), copy=False)


def _spelled(argument: Any) -> str:
    return argument if isinstance(argument, str) else "an array"
