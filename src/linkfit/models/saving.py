"""Save any fit, and load it again."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from linkfit.data.dask import AbsentSource
from linkfit.data.open import open_data
from linkfit.data.write import PathLike
from linkfit.errors import DataError, LinkfitError, check_choice
from linkfit.fitting.estimate import Estimate, fit_model
from linkfit.inference.findings import notes
from linkfit.matrices.request import ROLES, PerRow, per_row
from linkfit.matrices.tabulate import tabulate
from linkfit.models.base import Fitted
from linkfit.models.estimates import Estimates
from linkfit.models.fit import Fit, LinearFit
from linkfit.models.loglin import CrossTable, LoglinearFit
from linkfit.models.multinom import MultinomialFit
from linkfit.models.ridge import RidgeFit
from linkfit.models.rsm import SurfaceFit
from linkfit.regularization.estimate import fit_ridge
from linkfit.saving.document import inconsistent, read_document, write_document
from linkfit.saving.estimate import describe_estimate, restore_estimate
from linkfit.saving.recipe import ARRAY_ROLES, array_roles, describe_request, restore_model, restore_request
from linkfit.saving.ridge import describe_ridge, restore_ridge, restore_tuning
from linkfit.saving.surface import describe_surface, restore_surface
from linkfit.saving.vectors import floats

_KINDS: dict[str, Any] = {
    "rsm": SurfaceFit,
    "lm": LinearFit,
    "loglin": LoglinearFit,
    "glm": Fit,
    "multinom": MultinomialFit,
    "ridge": RidgeFit,
}


def save(fit: Fitted, path: PathLike) -> None:
    """Write a fit to a file."""
    saved = {
        "kind": next(name for name, kind in _KINDS.items() if isinstance(fit, kind)),
        **describe_estimate(fit._estimate),
    }
    if isinstance(fit, RidgeFit):
        saved["ridge"] = describe_ridge(fit._estimate)
    if isinstance(fit, Estimates):
        saved |= {"notes": notes(fit._estimate), "steps": _describe_frame(fit.steps)}
    if isinstance(fit, SurfaceFit):
        saved["surface"] = {"anova": _describe_frame(fit.anova()), **describe_surface(fit._surface)}
    if isinstance(fit, LoglinearFit):
        saved["table"] = {"request": describe_request(fit._request), **fit._table._asdict()}
    write_document(path, saved)


def _describe_frame(frame: pd.DataFrame | None) -> dict[str, Any] | None:
    return (
        None
        if frame is None
        else {"index": frame.index.tolist(), "columns": [[name, c.tolist()] for name, c in frame.items()]}
    )


def _restore_frame(saved: Mapping[str, Any] | None) -> pd.DataFrame | None:
    if saved is None:
        return None
    columns = {
        name: values if name in ("change", "df_residual") else floats(values) for name, values in saved["columns"]
    }
    return pd.DataFrame(columns, index=saved["index"])


def load(path: PathLike, data: object = None, **arrays: object) -> Any:
    """Load a fit that `save` wrote. Loading runs no code from the file.

    Parameters
    ----------
    path : str or path
        The file.
    data : table or path, optional
        The data that it was fitted to. Without it the fit predicts, summarises and gives Wald's tests and
        intervals, and refuses what needs the rows. With it, the model is fitted again and does everything.
    **arrays
        With `data`: any of `weights`, `freq`, `subset`, `cluster` and `strata` that were given as arrays.

    Returns
    -------
    fit
        Of the kind that was saved.

    Raises
    ------
    DataError
        If the file is damaged or from a newer version, or `data` does not give the saved estimates.
    """
    saved = read_document(path)
    for name in arrays:
        check_choice("argument", name, ARRAY_ROLES)
    if arrays and data is None:
        raise LinkfitError(f"{next(iter(arrays))}= is for fitting the model again, so it needs data= too.")
    try:
        fit = _without_rows(saved)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise inconsistent(path, error) from None
    if data is None:
        return fit
    again = _refitted(saved, fit, data, arrays)
    if not _agree(fit._estimate, again._estimate):
        raise DataError(
            f"This data does not give the fit saved in {path}, so it is not the data that it was fitted to. "
            "For new rows, load without data= and use predict()."
        )
    return again


def _without_rows(saved: Mapping[str, Any]) -> Any:
    kind = _KINDS[saved["kind"]]
    estimate = restore_estimate(saved, {"notes": saved.get("notes")})
    if kind is SurfaceFit:
        anova = _restore_frame(saved["surface"]["anova"])
        estimate.recall({}, {"surface anova": anova, **restore_surface(saved["surface"], estimate)})
    if kind is RidgeFit:
        return RidgeFit(restore_ridge(saved, estimate))
    if kind is not LoglinearFit:
        return kind(estimate, _restore_frame(saved["steps"]))
    table = saved["table"]
    request = restore_request(table["request"], AbsentSource(()), dict.fromkeys(ROLES))
    facts = CrossTable(tuple(table["variables"]), table["dropped"], tuple(table["incomplete"]))
    return LoglinearFit(estimate, _restore_frame(saved["steps"]), _request=request, _table=facts)


def _refitted(saved: Mapping[str, Any], fit: Any, data: object, given: Mapping[str, object]) -> Any:
    described = saved["table"]["request"] if "table" in saved else saved["request"]
    source = open_data(data, fit._estimate.design.encoder.inputs)
    arrays: dict[str, PerRow] = {name: per_row(name, value, source) for name, value in given.items()}
    if absent := [name for name in array_roles(described | saved["model"]) if name not in arrays]:
        raise LinkfitError(f"The fit had an array as {absent[0]}=, which is not saved. Pass it to lk.load too.")
    request, model = restore_request(described, source, arrays), restore_model(saved["model"], arrays)
    if isinstance(fit, RidgeFit):
        ridge = fit_ridge(request, model, restore_tuning(saved["ridge"]))
        return RidgeFit(ridge if ridge.lam == fit.lam else ridge.at(fit.lam))
    if isinstance(fit, LoglinearFit):
        fit, request = replace(fit, _request=request), tabulate(request)[0]
    # The expanded formula, so that a dot does not take in columns that the data has gained since.
    return replace(fit, _estimate=fit_model(replace(request, formula=fit.formula), model))


def _agree(saved: Estimate, again: Estimate) -> bool:
    if (saved.design.nobs, saved.design.encoder.column_names) != (again.design.nobs, again.design.encoder.column_names):
        return False
    slack = 1e-5 * np.nan_to_num(saved.std_errors) + 1e-300
    same = np.isclose(saved.solution.estimates, again.solution.estimates, rtol=1e-6, atol=slack, equal_nan=True)
    if again.model.surveyed and not saved.model.surveyed:
        # The first format's deviance is of the weights as they were given.
        return bool(same.all())
    blur = 1e-12 * saved.solution.slope.likelihood.energy
    return bool(same.all() and np.isclose(saved.solution.deviance, again.solution.deviance, rtol=1e-7, atol=blur))
