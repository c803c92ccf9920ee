"""Log-linear models of contingency tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import pandas as pd

from linkfit.data.open import open_data
from linkfit.data.source import match_names
from linkfit.errors import DataError, check_choice, listing
from linkfit.fitting.estimate import fit_model
from linkfit.fitting.spec import ModelSpec
from linkfit.formula.update import updated
from linkfit.inference.findings import checked
from linkfit.likelihoods.registry import for_family
from linkfit.matrices.request import Arguments, Request
from linkfit.matrices.tabulate import cells_of, is_cross_table, restated, tabulate
from linkfit.models import report
from linkfit.models.base import Unseen
from linkfit.models.glm import GlmFit
from linkfit.models.report import Piece
from linkfit.models.request import make_request
from linkfit.models.update import on_new_data, with_roles
from linkfit.parallel.spread import no_rows
from linkfit.saving.frames import restore_frame
from linkfit.saving.recipe import describe_arguments, restore_arguments


class CrossTable(NamedTuple):
    """The variables of a table, and the rows left out of it with the columns that they lacked."""

    variables: tuple[str, ...]
    dropped: int
    incomplete: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LoglinearFit(GlmFit):
    """A Poisson model of a table's counts, as `loglin` returns it. Its rows are the table's cells."""

    _kind = "loglin"
    _arguments: Arguments
    _request: Request | None
    _table: CrossTable

    @classmethod
    def _of(cls, request: Request) -> "LoglinearFit":
        """Tabulate a request's rows and fit the table."""
        cells, counted = tabulate(request)
        estimate = checked(fit_model(cells, ModelSpec(for_family("poisson"), tabulated=True)))
        facts = CrossTable(tuple(cells.source.names[:-1]), counted.dropped, counted.incomplete)
        return cls(estimate, _arguments=request.described, _request=request, _table=facts)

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

    def update(self, formula: str | None = None, **changes: Any) -> "LoglinearFit":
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
        wanted = updated(self._estimate.design.encoder, formula or "~ .")
        if not changes and set(wanted.predictor_names) <= set(self._table.variables):
            return replace(self, _estimate=super().update(formula)._estimate, _steps=None)
        if changes.get("freq") is None and is_cross_table(changes.get("data"), self._arguments.formula):
            changes["data"], changes["freq"] = cells_of(changes["data"])
        if "data" in changes:
            request = on_new_data(self._arguments, open_data(changes["data"]), changes)
        else:
            request = with_roles(self._request or no_rows(), changes)
        return self._of(replace(request, formula=restated(request, wanted)))

    def score(self, new: object = None, *, unseen: Unseen = "error") -> "pd.Series[float]":
        """Measure the expected counts against the table's own, or against those of other cells.

        Parameters
        ----------
        new : table or path, optional
            A row for each cell, with its count in a column `count`. The expected counts are not rescaled.
        unseen : {"error", "missing", "reference"}
            As for `predict`.
        """
        return super().score(self._require_cells(new), unseen=unseen)

    def actual_expected(
        self, by: object, data: object = None, *, bands: int = 10, unseen: Unseen = "error"
    ) -> pd.DataFrame:
        """Compare observed and expected counts over a margin of the table.

        Parameters
        ----------
        by : str or list of str
            Some of the table's variables.
        data : table or path, optional
            Other cells, as for `score`.
        bands, unseen
            As for any fit.
        """
        return super().actual_expected(by, self._require_cells(data), bands=bands, unseen=unseen)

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

    def _report_pieces(self) -> Iterator[Piece]:
        yield from super()._report_pieces()
        yield report.plots(self, "Effects", "Effect plots", "mosaic")

    def _describe(self) -> dict[str, Any]:
        return super()._describe() | {
            "table": {"request": describe_arguments(self._arguments), **self._table._asdict()}
        }

    @classmethod
    def _restore(cls, saved: Mapping[str, Any]) -> Self:
        table = saved["table"]
        return cls(
            cls._restore_estimate(saved),
            restore_frame(saved["steps"]),
            _arguments=restore_arguments(table["request"]),
            _request=None,
            _table=CrossTable(tuple(table["variables"]), table["dropped"], tuple(table["incomplete"])),
        )

    @property
    def _asked(self) -> Arguments:
        return self._arguments

    def _with_rows(self, request: Request, spec: ModelSpec) -> Self:
        cells = replace(tabulate(request)[0], formula=self.formula)
        return replace(self, _estimate=fit_model(cells, spec), _request=request)


def loglin(formula: str, data: object, *, freq: object = None, subset: object = None) -> LoglinearFit:
    """Cross-tabulate some variables, and fit a Poisson model to the counts. A cell that no row has counts 0.

    Parameters
    ----------
    formula : str
        A one-sided formula, such as ``"~ Hair*Eye + Sex"``. Every variable is taken as a factor.
    data : table or path
        As for `glm`: a row for each case, or for each cell with its count in `freq`. A table of counts whose axes
        are named, as `pandas.crosstab` makes it, is taken as it is.
    freq, subset : str or array, optional
        As for `glm`.

    Returns
    -------
    LoglinearFit

    Examples
    --------
    >>> fit = lk.loglin("~ Hair*Eye + Sex", lk.datasets.load("HairEyeColor"), freq="Freq")
    >>> round(fit.deviance, 2), fit.df_residual
    (19.86, 15)
    """
    if freq is None and is_cross_table(data, formula):
        data, freq = cells_of(data)
    return LoglinearFit._of(make_request(formula, data, None, freq, subset))
