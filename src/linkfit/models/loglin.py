"""The fit of a log-linear model to a contingency table."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from linkfit.data.open import open_data
from linkfit.data.source import match_names
from linkfit.errors import DataError, check_choice, listing
from linkfit.families import get_family, get_link
from linkfit.fitting.estimate import fit_model
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.update import updated
from linkfit.inference.findings import checked
from linkfit.matrices.request import Request, per_row
from linkfit.matrices.tabulate import cells_of, is_cross_table, restated, tabulate
from linkfit.models.fit import Fit


class CrossTable(NamedTuple):
    """The variables of a table, and the rows left out of it with the columns that they lacked."""

    variables: tuple[str, ...]
    dropped: int
    incomplete: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LoglinearFit(Fit):
    """A Poisson model of a table's counts, as `loglin` returns it. Its rows are the table's cells."""

    _request: Request
    _table: CrossTable

    @classmethod
    def of(cls, request: Request) -> "LoglinearFit":
        """Tabulate a request's rows and fit the table."""
        cells, counted = tabulate(request)
        estimate = checked(fit_model(cells, ModelSpec(get_family("poisson"), get_link("log"), tabulated=True)))
        facts = CrossTable(tuple(cells.source.names[:-1]), counted.dropped, counted.incomplete)
        return cls(estimate, _request=request, _table=facts)

    @property
    def n_dropped(self) -> int:
        """The number of rows left out of the table for a missing value."""
        return self._table.dropped

    def cells(self) -> pd.DataFrame:
        """A row for each cell, with its `observed` and `expected` count and its Pearson and deviance residual."""
        observed = self._by_row(lambda block: block.y, "observed").astype(int)
        return pd.concat(
            [observed, self.fitted.rename("expected"), self.residuals("pearson"), self.residuals()], axis=1
        )

    def update(self, formula: str | None = None, **changes: Any) -> Fit:
        """Fit again with a changed formula or other arguments.

        The table stays as it is, so that the fits compare, unless the data changes or the formula adds a variable.

        Parameters
        ----------
        formula : str, optional
            A formula in which the dot is this one, as in ``"~ . - Hair:Eye"``.
        **changes
            New values for `data`, `freq` or `subset`.
        """
        for name in changes:
            check_choice("argument", name, ("data", "freq", "subset"))
        design, request = self._estimate.design, self._request
        wanted = updated(design.encoder, formula or "~ .")
        if not changes and set(wanted.predictor_names) <= set(design.request.source.names):
            return replace(self, _estimate=super().update(formula)._estimate, _steps=None)
        if changes.get("freq") is None and is_cross_table(changes.get("data"), request.formula):
            changes["data"], changes["freq"] = cells_of(changes["data"])
        source = open_data(changes.pop("data", request.source))
        rows: dict[str, Any] = {role: per_row(role, value, source) for role, value in changes.items()}
        return self.of(replace(request, formula=restated(request, wanted), source=source, **rows))

    def score(self, new: object = None) -> "pd.Series[float]":
        """Measure the expected counts against the table's own, or against those of other cells.

        Parameters
        ----------
        new : table or path, optional
            A row for each cell, with its count in a column `count`. The expected counts are not rescaled.
        """
        return super().score(self._require_cells(new))

    def actual_expected(self, by: object, data: object = None) -> pd.DataFrame:
        """Compare observed and expected counts over a margin of the table.

        Parameters
        ----------
        by : str or list of str
            Some of the table's variables.
        data : table or path, optional
            Other cells, as for `score`.
        """
        return super().actual_expected(by, self._require_cells(data))

    def _require_cells(self, data: object) -> object:
        name = self._estimate.design.response.name
        if data is not None and not match_names([name], open_data(data).names):
            raise DataError(f"A log-linear model predicts cells. Give a row for each, with its count in {name!r}.")
        return data

    def _title(self) -> str:
        return "Log-linear model"

    def _facts(self) -> dict[str, str]:
        counted, total = self._table, self._estimate.design.moments.first
        dropped = (
            f" ({counted.dropped:,} rows left out for missing {listing(counted.incomplete)})" if counted.dropped else ""
        )
        table = f"{total:,.0f} counted in the {self.nobs:,} cells of {' x '.join(counted.variables)}{dropped}"
        return {"Formula": self.formula[self.formula.index("~") :], "Table": table} | {
            name: fact for name, fact in super()._facts().items() if name == "Errors"
        }
