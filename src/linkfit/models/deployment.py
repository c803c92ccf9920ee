"""What a fit gives for use elsewhere: a rating table, and SQL."""

from collections.abc import Mapping
from typing import Literal

import pandas as pd

from linkfit import effects, reporting, sql
from linkfit.data.write import PathLike
from linkfit.fitting.estimate import Estimate


class Deployable:
    """The members of every fit that take its predictions out of Python."""

    _estimate: Estimate

    def rating_table(
        self,
        *,
        at: Mapping[str, object] | None = None,
        base: Literal["largest"] | Mapping[str, object] | None = None,
        level: float = 0.95,
        path: PathLike | None = None,
    ) -> pd.DataFrame:
        """A fit with a log link as a base rate and relativities, whose product with the exposure is `predict`.

        Parameters
        ----------
        at : dict, optional
            The grid of a number, as in ``{"age": range(18, 91)}``. By default it has every value of a number with up
            to 150, and otherwise round steps.
        base : "largest" or dict, optional
            The levels whose relativity is 1: those with the most exposure, or given ones by variable. By default,
            the reference levels and the numbers nearest their means.
        level : float
            The coverage of the intervals.
        path : str or path, optional
            Also write an Excel workbook, with a worksheet for each variable and a two-way table for an interaction.

        Returns
        -------
        pandas.DataFrame
            `relativity`, `lower`, `upper` and `exposure` by variable and level, after a first row ``(Base)``.
            The cells of an interaction are named as in ``"B:young"``. ``attrs["notes"]`` says how to read it.

        Examples
        --------
        >>> fit.rating_table(base="largest", path="rates.xlsx")
        """
        plan = effects.rating.rating_plan(self._estimate, at, base, level)
        if path is not None:
            reporting.rates.save(plan, path)
        return plan.to_frame()

    def to_sql(
        self,
        dialect: Literal["duckdb", "postgresql", "sqlite"] = "duckdb",
        *,
        scale: Literal["response", "link"] = "response",
        outcome: object = None,
        unseen: Literal["missing", "reference"] = "missing",
        columns: Mapping[str, str] | None = None,
    ) -> str:
        """One SQL expression of the data's columns, which equals `predict`.

        Parameters
        ----------
        dialect : {"duckdb", "postgresql", "sqlite"}
            The database.
        scale : {"response", "link"}
            Whether to give the mean or the linear predictor.
        outcome : optional
            For a multinomial or ordinal fit, the outcome whose probability to give.
        unseen : {"missing", "reference"}
            Whether a level that the fit has not seen gives NULL, as a missing value does, or counts as the reference.
        columns : dict, optional
            The database's name for any column that has another there.

        Returns
        -------
        str

        Examples
        --------
        >>> duckdb.sql(f"SELECT id, {fit.to_sql()} AS claims FROM policies")
        """
        return sql.model.to_sql(self._estimate, dialect, scale, outcome, unseen, columns)
