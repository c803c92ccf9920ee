"""One generalized linear model for each group of the rows."""

import pandas as pd

from linkfit.families import Family, Link
from linkfit.fitting.spec import ModelSpec
from linkfit.likelihoods.registry import for_family
from linkfit.models.request import make_request
from linkfit.penalties.firth import Firth
from linkfit.resampling.groups import fit_groups


def by_group(
    formula: str,
    data: object,
    family: str | Family = "gaussian",
    *,
    by: object,
    link: str | Link | None = None,
    event: object = None,
    firth: bool = False,
    weights: object = None,
    freq: object = None,
    subset: object = None,
) -> pd.DataFrame:
    """Fit the same model to each group of rows, such as each gene or shop.

    Each group gets what `glm` gives for its rows alone, with its own levels, knots and dispersion.

    Parameters
    ----------
    formula : str
        An R formula. A dot stands for the other columns but those in `by`.
    data : table or path
        As for `glm`. The columns used must fit in memory.
    family : str or Family
        As for `glm`.
    by : str, list of str or array
        The columns or expressions whose values make the groups, or a value for each row.
    link, event, firth, weights, freq, subset : optional
        As for `glm`.

    Returns
    -------
    pandas.DataFrame
        `estimate`, `std_error`, `statistic`, `p_value`, `nobs` and `note`, indexed by group and term. A group that
        cannot be fitted has NaN. Its `note` gives the cause, or any warning of its fit, and is otherwise empty.

    Examples
    --------
    >>> table = lk.by_group("breaks ~ tension", lk.datasets.load("warpbreaks"), "poisson", by="wool")
    >>> table.shape
    (6, 6)
    """
    spec = ModelSpec(for_family(family, link), Firth.chosen(firth))
    return fit_groups(make_request(formula, data, weights, freq, subset, event), spec, by)
