"""What every fit has."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from linkfit.arrays import Floats
from linkfit.data.write import PathLike
from linkfit.errors import listing
from linkfit.fitting.estimate import Estimate
from linkfit.inference import coefficients
from linkfit.inference.robust import describe_errors, spelled
from linkfit.inference.sizes import require_by_row
from linkfit.linalg.rows import Block
from linkfit.prediction import validation
from linkfit.render.summary import Summary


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
        design = self._estimate.design
        require_by_row(design, "The model matrix", "Leave out the widest factor, or use predict() for its products")
        matrix: pd.DataFrame = design.by_row(
            design.rows, lambda block: design.basis.undo(block.x), design.encoder.column_names
        )
        return matrix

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
            Any columns or expressions. A number with over 25 values is cut into tenths. ``"fitted"`` gives ten bands
            of the predicted rate with equal exposure, whether that is an offset or a weight.
        data : table or path, optional
            Held-out rows. By default, the rows used in the fit.

        Returns
        -------
        pandas.DataFrame
            `n`, `actual`, `expected` and `ratio`.
        """
        return validation.actual_expected(self._estimate, validation.read_outcomes(self._estimate, data), by)

    def save(self, path: PathLike) -> None:
        """Write the fit as versioned JSON, which `lk.load` reads. It holds no rows, and does not grow with them.

        Parameters
        ----------
        path : str or path
            The file, which is replaced whole or not at all.
        """
        from linkfit.models.saving import save  # Here, as that module knows every kind of fit.

        save(self, path)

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
        lacking = listing(f"`{name}`" if "," in name else name for name in sample.incomplete)
        dropped = f" ({sample.dropped:,} left out for missing {lacking})" if sample.dropped else ""
        facts = {"Formula": request.formula.strip(), "Rows": f"{self.nobs:,}{dropped}"}
        for role in ("weights", "freq", "subset"):
            if (value := getattr(request, role)) is not None:
                facts[role.capitalize()] = spelled(value)
        if design.response.event:
            facts["Event"] = design.response.event
        if sandwich:
            facts["Errors"] = describe_errors(self._estimate)
        return facts

    def _by_row(self, function: Callable[[Block], Floats], name: str) -> "pd.Series[float]":
        series: pd.Series[float] = self._estimate.by_row(function, name)
        return series

    def _statistics(self) -> dict[str, float]:
        raise NotImplementedError
