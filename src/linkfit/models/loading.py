"""Load a saved fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from linkfit.data.open import open_data
from linkfit.data.write import PathLike
from linkfit.errors import DataError, LinkfitError, check_choice
from linkfit.fitting.estimate import Estimate
from linkfit.formula.intervals import without_breaks
from linkfit.matrices.request import per_row
from linkfit.models.base import Fitted
from linkfit.models.conditional import ConditionalFit
from linkfit.models.glm import GlmFit
from linkfit.models.lasso import LassoFit, MultinomialLassoFit
from linkfit.models.linear import LinearFit
from linkfit.models.loglin import LoglinearFit
from linkfit.models.mixed import MixedFit
from linkfit.models.multinom import MultinomialFit
from linkfit.models.ordinal import OrdinalFit
from linkfit.models.parts import PartsFit
from linkfit.models.ridge import RidgeFit
from linkfit.models.rsm import SurfaceFit
from linkfit.models.smooth import SmoothFit
from linkfit.models.smooth_mixed import SmoothMixedFit
from linkfit.models.update import with_roles
from linkfit.saving.document import inconsistent, read_document
from linkfit.saving.recipe import ARRAY_ROLES, array_roles, describe_arguments, restore_model

_CLASSES: list[type[Fitted]] = [
    ConditionalFit,
    GlmFit,
    LassoFit,
    LinearFit,
    LoglinearFit,
    MixedFit,
    MultinomialFit,
    MultinomialLassoFit,
    OrdinalFit,
    PartsFit,
    RidgeFit,
    SmoothFit,
    SmoothMixedFit,
    SurfaceFit,
]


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
        fit = {each._kind: each for each in _CLASSES}[saved["kind"]]._restore(saved)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise inconsistent(path, error) from None
    if data is None:
        return fit
    again = _refitted(saved["model"], fit, data, arrays)
    if not _agree(fit._estimate, again._estimate):
        raise DataError(
            f"This data does not give the fit saved in {path}, so it is not the data that it was fitted to. "
            "For new rows, load without data= and use predict()."
        )
    return again


def _refitted(model: Mapping[str, Any], fit: Fitted, data: object, given: Mapping[str, object]) -> Fitted:
    source = open_data(data, fit._estimate.design.encoder.inputs)
    needed = array_roles({**describe_arguments(fit._asked), **model})
    if absent := [name for name in needed if name not in given]:
        raise LinkfitError(f"The fit had an array as {absent[0]}=, which is not saved. Pass it to lk.load too.")
    arrays = {name: per_row(name, given[name], source) for name in needed}
    return fit._with_rows(with_roles(fit._asked.on(source), arrays), restore_model(model, arrays))


def _agree(saved: Estimate, again: Estimate) -> bool:
    before, now = ([*map(without_breaks, each.design.encoder.column_names)] for each in (saved, again))
    if (saved.design.nobs, before) != (again.design.nobs, now):
        return False
    slack = 1e-5 * np.nan_to_num(saved.std_errors) + 1e-300
    same = np.isclose(saved.solution.estimates, again.solution.estimates, rtol=1e-6, atol=slack, equal_nan=True)
    if again.spec.surveyed and not saved.spec.surveyed:
        # The first format's deviance is of the weights as they were given.
        return bool(same.all())
    blur = 1e-12 * saved.likelihood.energy
    return bool(same.all() and np.isclose(saved.solution.deviance, again.solution.deviance, rtol=1e-7, atol=blur))
