"""Linear models by least squares."""

import math
from collections.abc import Mapping
from typing import Any

from linkfit.fitting.choice import with_mixing
from linkfit.fitting.estimate import Estimate, fit_model
from linkfit.fitting.spec import ModelSpec
from linkfit.inference import coefficients
from linkfit.inference.findings import checked
from linkfit.likelihoods.registry import for_family
from linkfit.models.box_cox import BoxCox, box_cox
from linkfit.models.fit import Fit
from linkfit.models.glm import fit_of
from linkfit.models.likelihood import LikelihoodFit
from linkfit.models.request import make_request
from linkfit.render.summary import linear_lines
from linkfit.saving.vectors import statistics

LEAST_SQUARES = ModelSpec(for_family("gaussian"))


class LinearFit(Fit):
    """A least-squares fit, as `lm` returns it."""

    _kind = "lm"

    @property
    def r_squared(self) -> float:
        """The share of the null deviance that the model explains."""
        return coefficients.explained(self._estimate)["r_squared"]

    @property
    def adj_r_squared(self) -> float:
        """R-squared, adjusted for the degrees of freedom."""
        return coefficients.explained(self._estimate)["adj_r_squared"]

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return math.sqrt(self.dispersion)

    def box_cox(self, level: float = 0.95) -> BoxCox:
        """The power of the response that best suits the model, by Box and Cox's profile likelihood.

        Parameters
        ----------
        level : float
            The coverage of the interval.

        Returns
        -------
        BoxCox
            It prints which round power to use, if any, with the call that fits it.
        """
        return box_cox(self._estimate, level)

    def _refit(self, estimate: Estimate) -> LikelihoodFit:
        return linear_fit_of(estimate)

    def _is_least_squares(self) -> bool:
        return True

    def _title(self) -> str:
        return "Linear model"

    def _measures(self) -> list[str]:
        return linear_lines(self._statistics())

    def _statistics(self) -> dict[str, float]:
        return coefficients.linear_statistics(self._estimate) | super()._statistics()

    def _describe(self) -> dict[str, Any]:
        test = coefficients.robust_f_test(self._estimate) if self._estimate.spec.sandwich else None
        return super()._describe() | {"robust_f": test}

    @classmethod
    def _restore_estimate(cls, saved: Mapping[str, Any]) -> Estimate:
        estimate = super()._restore_estimate(saved)
        test = saved["robust_f"]
        if test is None:
            return estimate
        return estimate.knowing({"robust F": statistics(test)})


def linear_fit_of(estimate: Estimate) -> LikelihoodFit:
    """A linear fit, if an estimate is least squares."""
    return LinearFit(estimate) if estimate.linear and not (estimate.mixed or estimate.smooth) else fit_of(estimate)


def lm(
    formula: str, data: object, *, reml: bool = True, weights: object = None, freq: object = None, subset: object = None
) -> Any:
    """Fit a linear model by least squares.

    Parameters
    ----------
    formula : str
        An R formula, such as ``"y ~ x + factor(group)"``. A term such as ``(1 | patient)`` adds random effects,
        and ``s(age)`` a smooth.
    data : table or path
        A pandas or polars frame, an Arrow table, a dict of arrays, or the path of a file.
    reml : bool
        Estimate the variances of any random effects by REML, and not by maximum likelihood.
    weights : str or array, optional
        Prior weights, inversely proportional to each row's variance. A row of weight 0 is left out.
    freq : str or array, optional
        How many times each row occurred. The fit is that of the repeated rows.
    subset : str or array, optional
        The rows to use, as a condition such as ``"age > 40"``.

    Returns
    -------
    LinearFit, MixedFit, SmoothFit or SmoothMixedFit

    Raises
    ------
    FormulaError, DataError
        If the formula or the data cannot be used. The message says why.

    Examples
    --------
    >>> fit = lk.lm("stack.loss ~ .", lk.datasets.load("stackloss"))
    >>> round(fit.r_squared, 4)
    0.9136
    """
    request = make_request(formula, data, weights, freq, subset)
    return linear_fit_of(checked(fit_model(request, with_mixing(LEAST_SQUARES, {"reml": reml}))))
