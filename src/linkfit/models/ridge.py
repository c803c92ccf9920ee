"""Ridge regression."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from linkfit import diagnostics
from linkfit.errors import LinkfitError, listing, warn
from linkfit.families import Family, Link
from linkfit.fitting.choice import with_family
from linkfit.fitting.spec import ModelSpec
from linkfit.inference import coefficients
from linkfit.likelihoods.registry import for_family
from linkfit.matrices.request import Request
from linkfit.models import report
from linkfit.models.mean import ShrunkenMean
from linkfit.models.report import Piece
from linkfit.models.request import make_request
from linkfit.models.update import revised
from linkfit.regularization.arguments import free_terms
from linkfit.regularization.estimate import RidgeEstimate, Tuning, criteria, fit_ridge, lambda_index
from linkfit.regularization.findings import constant_columns, lambda_at_edge, ridge_findings
from linkfit.render.numbers import number
from linkfit.render.summary import Summary
from linkfit.saving.estimate import restore_estimate
from linkfit.saving.ridge import describe_ridge, restore_ridge

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from linkfit.diagnostics.finding import Findings


@dataclass(frozen=True, eq=False, repr=False)
class RidgeFit(ShrunkenMean):
    """A ridge regression at one penalty, with the path that it was chosen from, as `ridge` returns it.

    Its estimates are biased on purpose, so it has standard errors but no tests or intervals.
    """

    _kind = "ridge"
    _estimate: RidgeEstimate

    @property
    def lam(self) -> float:
        """The penalty."""
        return self._estimate.lam

    @property
    def df(self) -> float:
        """The effective degrees of freedom of the slopes, in which an unpenalized one counts as 1."""
        return float(self._estimate.point.df[0])

    @property
    def df_residual(self) -> float:
        """The rows less the effective degrees of freedom of the slopes and the intercept."""
        return self._estimate.df_effective

    @property
    def hkb(self) -> float:
        """The penalty of Hoerl, Kennard and Baldwin, or NaN with one penalized slope or no least-squares fit."""
        return self._estimate.classical["hkb"]

    @property
    def lw(self) -> float:
        """The penalty of Lawless and Wang, or NaN with one penalized slope or no least-squares fit."""
        return self._estimate.classical["lw"]

    @property
    def path(self) -> pd.DataFrame:
        """The coefficients, a row for each penalty."""
        estimate = self._estimate
        values = np.where(
            np.isnan(estimate.solution.estimates), np.nan, estimate.solution.basis.to_model(estimate.path.coef)
        )
        return pd.DataFrame(values, lambda_index(estimate.path), coefficients.coefficient_index(estimate))

    @property
    def criteria(self) -> pd.DataFrame:
        """`loocv`, `gcv` and `df`, a row for each penalty.

        `loocv` is the mean squared leave-one-out error, or for a GLM the approximate mean deviance, with the scaling
        held fixed.
        """
        path = self._estimate.path
        return pd.DataFrame(dict(criteria(path, self.nobs)), lambda_index(path))

    def at(self, lam: float) -> "RidgeFit":
        """The fit at another penalty.

        Parameters
        ----------
        lam : float
            Any penalty. Zero gives the unpenalized fit.
        """
        return RidgeFit(self._estimate.at(lam))

    def update(self, formula: str | None = None, **changes: Any) -> "RidgeFit":
        """Fit again with a changed formula or other arguments, and choose the penalty afresh.

        Parameters
        ----------
        formula : str, optional
            A formula in which each dot is that side of this one, as in ``". ~ . - rank + age"``.
        **changes
            New values for `data` or any other argument of `ridge`.
        """
        request = revised(self._estimate, formula, changes, ("family", "link", "event", *Tuning._fields))
        request, spec = with_family(request, self._estimate.spec, changes)
        tuning = Tuning.of(**{name: changes.get(name, getattr(self._estimate.tuning, name)) for name in Tuning._fields})
        return RidgeFit(_estimated(request, spec, tuning))

    def bias(self, true_coef: "pd.Series[float] | Mapping[str, float] | ArrayLike") -> "pd.Series[float]":
        """The bias of the estimates, if the true coefficients were these.

        Parameters
        ----------
        true_coef : Series, dict or array
            A value for each coefficient, by name or in order.
        """
        names = self.coef.index
        named = isinstance(true_coef, pd.Series | Mapping)
        truth = np.asarray(pd.Series(true_coef).reindex(names) if named else true_coef)
        if truth.shape != names.shape or truth.dtype.kind not in "iuf" or np.isnan(truth[self.coef.notna()]).any():
            raise LinkfitError(
                f"true_coef needs a number for each of the {len(names)} coefficients, as in a fit's coef."
            )
        return self._by_coefficient(self._estimate.bias(truth.astype(np.float64)), "bias")

    def tidy(self, exponentiate: bool = False) -> pd.DataFrame:
        """A row for each coefficient, with `estimate` and `std_error`.

        Parameters
        ----------
        exponentiate : bool
            Give the estimates as ratios. Standard errors stay on the link scale.
        """
        return pd.DataFrame({"estimate": np.exp(self.coef) if exponentiate else self.coef, "std_error": self.se})

    def check(self) -> "Findings":
        """Look for faults in the data, in the choice of penalty and in the model.

        Residuals are tested with the penalty lifted, as shrinkage itself leaves a trend in them. With many columns
        that is done for the largest slopes only, and only curvature is tested.

        Returns
        -------
        Findings
            Each fault in a plain sentence, with the code that mends it. It is empty, and false, if there is none.
        """
        return self._estimate.remembered("check", self._check)

    def _check(self) -> "Findings":
        estimate = self._estimate
        warned = {"constant columns": constant_columns(estimate), "remote values": estimate.remote}
        own = diagnostics.shrunken.own_verdicts(warned, lambda_at_edge(estimate), chosen=estimate.chosen)
        free = free_terms(estimate.design.encoder, estimate.tuning.unpenalized)
        return diagnostics.shrunken.check(estimate, estimate.df_effective, own, free)

    def plot(
        self,
        kind: str | None = None,
        *,
        units: Literal["penalized", "data"] = "penalized",
        labels: Mapping[str, str] | None = None,
        title: str | None = None,
        terms: str | Sequence[str] | None = None,
        ax: object = None,
        **options: object,
    ) -> "Figure":
        """Draw the path, or the effects.

        Parameters
        ----------
        kind : str, optional
            "trace" has the slopes, "criterion" the criteria, and "tradeoff" bias against variance.
            By default, the first two side by side.
            "effect" is the fitted mean along each variable, with no bands.
            "means" and "marginal" draw the results of those methods.
            "lift", "double_lift", "calibration", "gini", "roc", "actual_expected" and "relativity" are as for a `glm`,
            with the same options. Relativities have no intervals.
        units : {"penalized", "data"}
            Trace the slopes on the scale on which they are penalized, or in the data's units, as in `path`.
        labels, title, terms
            As for a `glm`'s plots. `terms` chooses the slopes that are drawn, or the variables.
        ax : matplotlib Axes, optional
            Where to draw.
        **options
            For "effect", `x` and `at` as for `glm`. Of over 12 variables, those with the largest standardized slopes
            are drawn. For "means" and "marginal", the variable `x` and the other arguments of those methods.
        """
        from linkfit.plots import kinds, ridge

        options |= {"units": None if units == "penalized" else units, "terms": terms}
        return kinds.plot(
            self._estimate, kind, ridge.KINDS, ridge.overview, labels=labels, title=title, ax=ax, **options
        )

    def summary(self) -> Summary:
        """The coefficients, and the penalty beside the classical estimates of it."""
        s = self._statistics()
        estimate = self._estimate
        chosen = (
            f" (least {estimate.tuning.select} of {len(estimate.path.lambdas):,} values)" if estimate.chosen else ""
        )
        error = "mean squared error" if estimate.linear else "mean deviance"
        measures = [
            f"Lambda: {number(self.lam, 6)}{chosen}",
            f"Effective degrees of freedom: {number(self.df, 4)} of {estimate.scaling.slopes} slopes",
            f"Leave-one-out {error}: {number(s['loocv'])}, GCV: {number(s['gcv'])}",
        ]
        if not np.isnan(self.hkb):
            measures.insert(1, f"Other estimates of lambda: HKB {number(self.hkb, 6)}, L-W {number(self.lw, 6)}")
        notes = [str(finding) for finding in ridge_findings(estimate)]
        notes.append("Ridge estimates are biased, so their errors give no valid tests.")
        return Summary(self._title(), self._facts(), self.tidy(), "", measures, notes)

    def _title(self) -> str:
        if self._estimate.linear:
            return "Ridge regression"
        return f"Ridge regression: {self.family.name} family, {self.link.name} link"

    def _facts(self) -> dict[str, str]:
        free = free_terms(self._estimate.design.encoder, self._estimate.tuning.unpenalized)
        return super()._facts() | ({"Unpenalized": listing(free, 20)} if free else {})

    def _statistics(self) -> dict[str, float]:
        own = {name: float(values[0]) for name, values in criteria(self._estimate.point, self.nobs).items()}
        return {"nobs": self.nobs, "lambda": self.lam, "deviance": self.deviance, **own, "hkb": self.hkb, "lw": self.lw}

    def _report_pieces(self) -> Iterator[Piece]:
        yield from super()._report_pieces()
        yield from report.of_shrunken_fit(self)
        yield report.plots(self, "Choice of penalty", "Ridge plots", "trace", "criterion", "tradeoff")

    def _describe(self) -> dict[str, Any]:
        return super()._describe() | {"ridge": describe_ridge(self._estimate)}

    @classmethod
    def _restore(cls, saved: Mapping[str, Any]) -> Self:
        return cls(restore_ridge(saved["ridge"], restore_estimate(saved)))

    def _again(self, request: Request, spec: ModelSpec) -> Self:
        estimate = self._estimate
        tuning = estimate.tuning if estimate.chosen else estimate.tuning._replace(lambdas=(self.lam,))
        return replace(self, _estimate=_estimated(request, spec, tuning))

    def _on_draw(self, request: Request, spec: ModelSpec) -> Self:
        """At this penalty, as a row that is left out would still have its copies in the fit."""
        return replace(self, _estimate=_estimated(request, spec, self._estimate.tuning._replace(lambdas=(self.lam,))))

    def _with_rows(self, request: Request, spec: ModelSpec) -> Self:
        again = _estimated(request, spec, self._estimate.tuning)
        return replace(self, _estimate=again if again.lam == self.lam else again.at(self.lam))


def _estimated(request: Request, spec: ModelSpec, tuning: Tuning) -> RidgeEstimate:
    estimate = fit_ridge(request, spec, tuning)
    for finding in ridge_findings(estimate):
        warn(finding)
    return estimate


def ridge(
    formula: str,
    data: object,
    *,
    lambdas: ArrayLike | None = None,
    select: Literal["loocv", "gcv"] = "loocv",
    family: str | Family = "gaussian",
    link: str | Link | None = None,
    standardize: bool = True,
    unpenalized: str | Sequence[str] | None = None,
    event: object = None,
    weights: object = None,
    freq: object = None,
    subset: object = None,
) -> RidgeFit:
    """Fit a ridge regression, as MASS's `lm.ridge` does, and choose its penalty.

    It minimizes the deviance plus lambda times the sum of the squared slopes. The intercept and any `unpenalized`
    terms are free, and the coefficients are in the data's units.

    Parameters
    ----------
    formula : str
        An R formula.
    data : table or path
        As for `lm`.
    lambdas : array, optional
        The penalties to choose among. By default the search is over all of them.
    select : {"loocv", "gcv"}
        Choose by the leave-one-out error, which for a GLM is approximate, or by generalized cross-validation.
    family : str or Family
        As for `glm`.
    link : str or Link, optional
        As for `glm`. One that can take a mean out of its range is refused, but for a positive family's default.
    standardize : bool
        Penalize each slope in units of its column's standard deviation.
    unpenalized : str or list of str, optional
        Terms that, like the intercept, are not shrunk: ``["age", "sex"]`` or ``"~ age + sex"``.
    event, weights, freq, subset : optional
        As for `glm`.

    Returns
    -------
    RidgeFit

    Examples
    --------
    >>> fit = lk.ridge("Employed ~ .", lk.datasets.load("longley"))
    >>> round(fit.hkb, 6)
    0.004275
    """
    spec = ModelSpec(for_family(family, link))
    tuning = Tuning.of(lambdas, select, standardize, unpenalized)
    return RidgeFit(_estimated(make_request(formula, data, weights, freq, subset, event), spec, tuning))
