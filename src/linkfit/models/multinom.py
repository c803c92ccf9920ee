"""Multinomial logistic models."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from linkfit.arrays import Floats
from linkfit.fitting.estimate import fit_model
from linkfit.fitting.spec import ModelSpec
from linkfit.inference.findings import checked
from linkfit.likelihoods.multinomial import Multinomial
from linkfit.matrices.request import Request
from linkfit.models.categorical import CategoricalFit
from linkfit.models.request import make_request
from linkfit.models.update import revised


class MultinomialFit(CategoricalFit):
    """A fitted multinomial logistic model, as `multinom` returns it.

    Results with a row for each coefficient are indexed by outcome and term. In a hypothesis, write ``High:age``
    for the coefficient of `age` in the outcome `High`.
    """

    _kind = "multinom"

    @property
    def baseline(self) -> str:
        """The outcome with which the others are compared."""
        return self.outcomes[0]

    @property
    def coef(self) -> pd.DataFrame:
        """The log odds ratios against the baseline, a column for each other outcome."""
        return self._by_outcome(self._estimate.solution.estimates)

    @property
    def se(self) -> pd.DataFrame:
        """The standard errors, laid out as `coef`."""
        return self._by_outcome(self._estimate.std_errors)

    def _by_outcome(self, values: Floats) -> pd.DataFrame:
        columns = list(self._estimate.design.encoder.column_names)
        return pd.DataFrame(self._estimate.index.split(values)[0].T, index=columns, columns=self.outcomes[1:])

    def _revised(self, formula: str | None, changes: Mapping[str, Any]) -> tuple[Request, ModelSpec]:
        request = revised(self._estimate, formula, changes, ("baseline",))
        return replace(request, event=changes.get("baseline", request.event)), self._estimate.spec


def multinom(
    formula: str,
    data: object,
    *,
    baseline: object = None,
    weights: object = None,
    freq: object = None,
    subset: object = None,
) -> MultinomialFit:
    """Fit a multinomial logistic model to a response with unordered outcomes.

    Parameters
    ----------
    formula : str
        An R formula, whose response is text, a factor or numbers.
    data : table or path
        As for `glm`.
    baseline : optional
        The outcome with which the others are compared. By default, the first level.
    weights, freq, subset : str or array, optional
        As for `glm`. Counts of identical rows are `freq`.

    Returns
    -------
    MultinomialFit

    Examples
    --------
    >>> fit = lk.multinom("Sat ~ Infl + Type + Cont", lk.datasets.load("housing"), freq="Freq")
    >>> fit.coef.columns.tolist()
    ['Medium', 'High']
    """
    request = make_request(formula, data, weights, freq, subset, baseline)
    return MultinomialFit(checked(fit_model(request, ModelSpec(Multinomial()))))
