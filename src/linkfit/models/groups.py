"""One generalized linear model for each group of the rows."""

import pandas as pd

from linkfit.families import Family, Link
from linkfit.models.request import make_request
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
    zero: str | None = None,
    hurdle: str | None = None,
    dispersion: str | None = None,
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
    link, event, firth, zero, hurdle, dispersion, weights, freq, subset : optional
        As for `glm`. The terms of another part than the mean are named as in ``zero(x)``.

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
    request = make_request(formula, data, weights, freq, subset, event)
    parts = {"zero": zero, "hurdle": hurdle, "dispersion": dispersion}
    return fit_groups(request, by, family=family, link=link, event=event, firth=firth, **parts)
