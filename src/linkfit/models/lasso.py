"""The lasso and the elastic net."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from linkfit import diagnostics, effects
from linkfit.data.taken import TakenSource
from linkfit.errors import LinkfitError, check_choice, listing, warn
from linkfit.families import Family, Link
from linkfit.fitting.choice import with_family
from linkfit.fitting.spec import ModelSpec
from linkfit.likelihoods.multinomial import Multinomial
from linkfit.likelihoods.registry import for_family
from linkfit.matrices.request import Request, Unheld, per_row
from linkfit.models import report
from linkfit.models.base import Fitted, Seed
from linkfit.models.categorical import ByOutcome
from linkfit.models.mean import ShrunkenMean
from linkfit.models.report import Piece
from linkfit.models.request import make_request
from linkfit.models.update import revised
from linkfit.regularization.arguments import free_terms
from linkfit.regularization.lasso import findings
from linkfit.regularization.lasso.estimate import LassoEstimate, LassoTuning, chosen_places, fit_lasso
from linkfit.regularization.lasso.folds import ROLE
from linkfit.render.numbers import number
from linkfit.render.summary import Summary
from linkfit.saving.estimate import restore_estimate
from linkfit.saving.lasso import describe_lasso, restore_lasso

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from linkfit.diagnostics.finding import Findings

_WHY_NO_TESTS = (
    "The same rows chose these columns and shrank their slopes, so there are no valid standard errors or p-values."
)
_NO_ERRORS = f"{_WHY_NO_TESTS} bootstrap() shows how much the estimates vary."
_REFIT = "A plain fit of the chosen columns would give p-values that are too small, unless it is to other rows."


@dataclass(frozen=True, eq=False, repr=False)
class LassoPathFit(Fitted):
    """What every lasso fit has: one penalty, and the path that it was chosen from."""

    _estimate: LassoEstimate

    @property
    def lam(self) -> float:
        """The penalty."""
        return self._estimate.lam

    @property
    def alpha(self) -> float:
        """The lasso's share of the penalty. The rest is ridge."""
        return self._estimate.tuning.alpha

    @property
    def df(self) -> int:
        """The number of columns, besides the intercept, whose coefficient is not zero."""
        return int(self._estimate.nonzero(self._estimate.point)[0])

    @property
    def selected(self) -> list[str]:
        """The terms that have a coefficient which is not zero."""
        labels = self.terms
        return [labels[number] for number in effects.selection.kept_terms(self._estimate)]

    @property
    def path(self) -> pd.DataFrame:
        """The coefficients, a row for each penalty from the largest. Multinomial columns are by outcome and term."""
        estimate = self._estimate
        columns = self._columns
        if outcomes := estimate.likelihood.outcomes:
            columns = pd.MultiIndex.from_product([outcomes, columns], names=["outcome", "term"])
        values = estimate.coefficients(estimate.path)
        return pd.DataFrame(values.reshape(len(values), -1), self._lambdas, columns, copy=False)

    @property
    def criteria(self) -> pd.DataFrame:
        """The held-out rows' mean `deviance`, its `std_error` between folds, and `df`, a row for each penalty."""
        path = self._estimate.path
        columns = {"deviance": path.deviance, "std_error": path.std_error, "df": self._estimate.nonzero(path)}
        return pd.DataFrame(columns, self._lambdas)

    @property
    def vcov(self) -> NoReturn:
        """Refused, as no covariance is valid after selection."""
        raise LinkfitError(_NO_ERRORS)

    @property
    def _lambdas(self) -> pd.Index:
        return pd.Index(self._estimate.path.lambdas, name="lambda")

    @property
    def _columns(self) -> pd.Index:
        return pd.Index(self._estimate.design.encoder.column_names, name="term")

    def contrast(self, *_arguments: object, **_options: object) -> NoReturn:
        """Refused, as no test of a contrast is valid after selection. `marginal` and `means` give the estimates."""
        raise LinkfitError(f"contrast() gives tests. {_WHY_NO_TESTS} For the estimates, use marginal() or means().")

    def at(self, lam: float | Literal["min", "1se"]) -> Self:
        """The fit at another penalty.

        Parameters
        ----------
        lam : float, "min" or "1se"
            Any penalty, or the one that either rule chooses.
        """
        path = self._estimate.path
        if isinstance(lam, str):
            check_choice("rule for lambda", lam, ("min", "1se"))
            lam = float(path.lambdas[chosen_places(path)[lam]])
        return replace(self, _estimate=self._estimate.at(lam))

    def update(self, formula: str | None = None, **changes: Any) -> "LassoFit | MultinomialLassoFit":
        """Fit again with a changed formula or other arguments, and choose the penalty afresh on the same folds.

        Parameters
        ----------
        formula : str, optional
            A formula in which each dot is that side of this one, as in ``". ~ . - rank + age"``.
        **changes
            New values for `data` or any other argument of `lasso`.
        """
        estimate = self._estimate
        request = revised(estimate, formula, changes, ("family", "link", "event", *LassoTuning._fields))
        chosen = {name: changes.get(name, getattr(estimate.tuning, name)) for name in LassoTuning._fields}
        folds = chosen["folds"]
        request, spec = _with_model(request, estimate.spec, changes)
        return _fitted(
            request,
            spec,
            LassoTuning.of(**chosen),
            dict(request.groupings).get(ROLE, folds) if folds is Unheld.ARRAY else folds,
        )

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
            "path" has the slopes, and "criterion" the held-out deviance. By default, those two side by side.
            "effect" is the fitted mean along each variable, with no bands.
            "means" and "marginal" draw the results of those methods.
            "lift", "double_lift", "calibration", "gini", "roc", "actual_expected" and "relativity" are as for a `glm`,
            with the same options. Relativities have no intervals.
        units : {"penalized", "data"}
            Draw the slopes for a standard deviation of their columns, or in the data's units, as in `path`.
        labels, title, terms
            As for a `glm`'s plots. `terms` chooses the slopes that are drawn, or the variables.
        ax : matplotlib Axes, optional
            Where to draw.
        **options
            For "effect", `x` and `at` as for `glm`. The variables that the penalty keeps are drawn, or of over 12 those
            with the largest standardized slopes. For "means" and "marginal", the variable `x` and the other
            arguments of those methods.
        """
        from linkfit.plots import kinds, lasso

        options |= {"units": None if units == "penalized" else units, "terms": terms}
        return kinds.plot(
            self._estimate, kind, lasso.KINDS, lasso.overview, labels=labels, title=title, ax=ax, **options
        )

    def summary(self) -> Summary:
        """The coefficients that are not zero, and how the penalty was chosen."""
        estimate = self._estimate
        path, point = estimate.path, estimate.point
        slopes = estimate.design.encoder.width - estimate.design.encoder.formula.intercept
        rules = {"min": "the least held-out deviance", "1se": "the largest within a standard error of the least"}
        how = f" ({rules[estimate.tuning.select]}, of {len(path.lambdas):,} values)" if estimate.chosen else ""
        measures = [f"Lambda: {number(self.lam, 6)}{how}", f"Slopes that are not zero: {self.df:,} of {slopes:,}"]
        if not np.isnan(point.deviance[0]):
            error = "squared error" if estimate.linear else "deviance"
            spread = number(float(point.std_error[0]), 3)
            measures.append(f"Held-out mean {error}: {number(float(point.deviance[0]))} (standard error {spread})")
        measures += [f"{name.capitalize()}: {number(value)}" for name, value in self._shape.items()]
        table = self._shown()
        kept = np.asarray(table.to_numpy().any(axis=1))
        kept[estimate.free] = True
        notes = [*map(str, findings.lasso_findings(estimate)), f"{_WHY_NO_TESTS} {_REFIT}"]
        return Summary(self._title(), self._facts(), table.iloc[np.flatnonzero(kept)], "", measures, notes)

    @property
    def _shape(self) -> dict[str, float]:
        """A negative binomial's theta, or a Tweedie power."""
        family = self._estimate.family if self._estimate.likelihood.has_family else None
        return {name: value for name in ("theta", "power") if (value := getattr(family, name, None)) is not None}

    def _shown(self) -> pd.DataFrame:
        """The coefficients, a row for each column."""
        estimate = self._estimate
        names = list(estimate.likelihood.outcomes) or ["estimate"]
        return pd.DataFrame(estimate.coefficients(estimate.point)[0].T, self._columns, names)

    def _title(self) -> str:
        estimate = self._estimate
        assert estimate.spec.penalty
        name = estimate.spec.penalty.label
        name = f"Group {name.lower()}" if estimate.tuning.whole_terms else name
        name += "" if self.alpha == 1 else f" (alpha = {self.alpha:g})"
        if not estimate.likelihood.has_family:
            return f"{name}: multinomial logistic model"
        return name if estimate.linear else f"{name}: {estimate.family.name} family, {estimate.glm.link.name} link"

    def _facts(self) -> dict[str, str]:
        estimate = self._estimate
        folds = estimate.tuning.folds
        facts = super()._facts()
        if free := free_terms(estimate.design.encoder, estimate.tuning.unpenalized):
            facts["Unpenalized"] = listing(free, 20)
        if isinstance(folds, int):
            facts["Folds"] = f"{min(folds, self.nobs):,} at random (seed={estimate.tuning.seed})"
        elif folds is not None:
            facts["Folds"] = folds if isinstance(folds, str) else folds.value
        return facts

    def _statistics(self) -> dict[str, float]:
        point = self._estimate.point
        held_out = {"cv_deviance": float(point.deviance[0]), "cv_std_error": float(point.std_error[0])}
        own = {"nobs": self.nobs, "lambda": self.lam, "alpha": self.alpha, "df": self.df, "deviance": self.deviance}
        return own | held_out | self._shape

    def _report_pieces(self) -> Iterator[Piece]:
        yield from super()._report_pieces()
        yield from report.of_shrunken_fit(self)
        yield report.plots(self, "Choice of penalty", "Lasso plots", "path", "criterion")

    def _describe(self) -> dict[str, Any]:
        return super()._describe() | {"lasso": describe_lasso(self._estimate)}

    @classmethod
    def _restore(cls, saved: Mapping[str, Any]) -> Self:
        return cls(restore_lasso(saved["lasso"], restore_estimate(saved, wide=True)))

    def _again(self, request: Request, spec: ModelSpec) -> Self:
        return self._tuned(request, spec, self._estimate.tuning if self._estimate.chosen else self._held)

    def _on_draw(self, request: Request, spec: ModelSpec) -> Self:
        """A held-out row whose copy is in the fit would favour too small a penalty, so copies share a fold."""
        tuning = self._estimate.tuning if self._estimate.chosen and request.freq is None else self._held
        if not (isinstance(tuning.folds, int) and isinstance(request.source, TakenSource)):
            return self._tuned(request, spec, tuning)
        distinct, of_row = np.unique(request.source.rows, return_inverse=True)
        marks = np.random.default_rng(tuning.seed).permutation(len(distinct))[of_row] % tuning.folds
        return self._tuned(_with_folds(request, marks), spec, tuning._replace(folds=Unheld.ARRAY))

    @property
    def _held(self) -> LassoTuning:
        """The choices that give this penalty. Only a shape still needs folds."""
        tuning = self._estimate.tuning
        folds = tuning.folds if self._estimate.likelihood.shape_estimated else None
        return tuning._replace(lambdas=(self.lam,), folds=folds)

    def _tuned(self, request: Request, spec: ModelSpec, tuning: LassoTuning) -> Self:
        if tuning.folds is Unheld.ARRAY and not request.groupings:
            raise LinkfitError("folds= was an array, which a saved fit does not keep. Give it to update() first.")
        return replace(self, _estimate=fit_lasso(request, spec, tuning))

    def cross_validate(self, folds: object = 10, groups: object = None, seed: Seed = None) -> pd.DataFrame:
        """Score each fold of the rows by a fit to the others, which chooses its own penalty.

        Parameters
        ----------
        folds, groups, seed
            As for any fit. If this one was given each row's fold, those are the default `groups`.
        """
        from linkfit.resampling.draws import marked

        given = dict(self._estimate.data.request.groupings).get(ROLE)
        if groups is None and given is not None and isinstance(folds, int):
            groups = given
            folds = min(folds, len(marked(self._estimate, "folds", given)[1]))
        return super().cross_validate(folds, groups, seed)

    def _with_rows(self, request: Request, spec: ModelSpec) -> Self:
        folds = self._estimate.tuning.folds
        return replace(
            self, _estimate=self._estimate.with_rows(_with_folds(request, folds if isinstance(folds, str) else None))
        )

    def check(self) -> "Findings":
        """Look for faults in the data, in the choice of penalty and in the model.

        Residuals are tested with the penalty lifted, as shrinkage itself leaves a trend in them. With many columns
        that is done for the largest slopes only, and only curvature is tested. A multinomial's are not tested.

        Returns
        -------
        Findings
            Each fault in a plain sentence, with the code that mends it. It is empty, and false, if there is none.
        """
        return self._estimate.remembered("check", self._check)

    def _check(self) -> "Findings":
        estimate = self._estimate
        warned = {"constant columns": findings.constant_columns(estimate), "remote values": findings.remote(estimate)}
        own = diagnostics.shrunken.own_verdicts(warned, findings.lambda_at_edge(estimate), chosen=estimate.chosen)
        free = free_terms(estimate.design.encoder, estimate.tuning.unpenalized)
        return diagnostics.shrunken.check(estimate, estimate.df_effective, own, free)


@dataclass(frozen=True, eq=False, repr=False)
class LassoFit(LassoPathFit, ShrunkenMean):
    """A lasso or elastic net at one penalty, with the path that it was chosen from, as `lasso` returns it.

    It has no standard errors, tests or intervals.
    """

    _kind = "lasso"

    @property
    def se(self) -> NoReturn:
        """Refused, as no standard error is valid after selection."""
        raise LinkfitError(_NO_ERRORS)

    def tidy(self, exponentiate: bool = False) -> pd.DataFrame:
        """A row for each coefficient, with its `estimate`.

        Parameters
        ----------
        exponentiate : bool
            Give the estimates as ratios.
        """
        return pd.DataFrame({"estimate": np.exp(self.coef) if exponentiate else self.coef})


@dataclass(frozen=True, eq=False, repr=False)
class MultinomialLassoFit(LassoPathFit, ByOutcome):
    """A multinomial lasso or elastic net, as `lasso` returns it for ``family="multinomial"``.

    As in glmnet, every outcome has its own coefficients, so that the fit does not depend on a baseline.
    Tables, the bootstrap and the link scale compare each outcome with the first.
    """

    _kind = "multinomial lasso"

    @property
    def coef(self) -> pd.DataFrame:
        """The coefficients, a column for each outcome. The difference of two columns gives log odds ratios."""
        return self._shown()

    def tidy(self) -> pd.DataFrame:
        """A row for each outcome and term, with its `estimate`."""
        return (
            self.coef.rename_axis(columns="outcome")
            .melt(value_name="estimate", ignore_index=False)
            .set_index("outcome", append=True)
            .swaplevel()
        )


def _with_model(request: Request, spec: ModelSpec, changes: Mapping[str, Any]) -> tuple[Request, ModelSpec]:
    """A request and its model with any new `family`, `link` and `event`."""
    was_multinomial = not spec.likelihood.has_family
    if not (_is_multinomial(changes["family"]) if "family" in changes else was_multinomial):
        return with_family(request, spec, changes)
    event = changes.get("event", request.event if was_multinomial else None)
    return replace(request, event=event), _spec("multinomial", changes.get("link"))


def _is_multinomial(family: object) -> bool:
    return isinstance(family, str) and family.lower() == "multinomial"


def _spec(family: str | Family, link: str | Link | None) -> ModelSpec:
    if not _is_multinomial(family):
        return ModelSpec(for_family(family, link))
    if link is not None:
        raise LinkfitError("The multinomial family has no choice of link. Leave out link=.")
    return ModelSpec(Multinomial())


def _with_folds(request: Request, folds: object) -> Request:
    if folds is Unheld.ARRAY:
        raise LinkfitError("folds= was an array, which is not kept for other rows. Give it again.")
    counted = folds is None or isinstance(folds, int | np.integer)
    return replace(request, groupings=() if counted else ((ROLE, per_row(ROLE, folds, request.source)),))


def _fitted(request: Request, spec: ModelSpec, tuning: LassoTuning, folds: object) -> "LassoFit | MultinomialLassoFit":
    estimate = fit_lasso(_with_folds(request, folds), spec, tuning)
    for finding in filter(None, [findings.remote(estimate), *findings.lasso_findings(estimate)]):
        warn(finding)
    return LassoFit(estimate) if estimate.likelihood.has_family else MultinomialLassoFit(estimate)


def lasso(
    formula: str,
    data: object,
    family: str | Family = "gaussian",
    *,
    alpha: float = 1,
    lambdas: ArrayLike | None = None,
    folds: int | str | ArrayLike | None = 10,
    select: Literal["min", "1se"] = "min",
    unpenalized: str | Sequence[str] | None = None,
    whole_terms: bool = False,
    seed: Seed = None,
    link: str | Link | None = None,
    event: object = None,
    weights: object = None,
    freq: object = None,
    subset: object = None,
) -> LassoFit | MultinomialLassoFit:
    """Fit the lasso or the elastic net, as `cv.glmnet` does, and choose its penalty by cross-validation.

    It minimizes ``deviance / (2 n) + lambda * (alpha * |b|_1 + (1 - alpha) * |b|^2 / 2)``, where `b` are the slopes of
    the standardized columns and `n` is the total weight. The coefficients are in the data's units.

    Parameters
    ----------
    formula : str
        An R formula. It may have more columns than the data has rows.
    data : table or path
        As for `lm`.
    family : str or Family
        As for `glm`, or "multinomial".
    alpha : float
        The lasso's share of the penalty, from 0 to 1. The rest is ridge.
    lambdas : array, optional
        The penalties to choose among. By default, 100 from the least that makes every slope zero.
    folds : int, str, array or None
        A number of random folds, or a column or an array that gives each row's fold. Rows that belong together, such
        as one patient's, must share a fold. With None there is no cross-validation, and `lambdas` is one value.
    select : {"min", "1se"}
        Choose the least held-out deviance, or the largest penalty that is within one standard error of it.
    unpenalized : str or list of str, optional
        Terms that, like the intercept, are not shrunk: ``["age", "sex"]`` or ``"~ age + sex"``.
    whole_terms : bool
        Use the group lasso, under which a factor or a spline enters whole, and its coding does not matter.
    seed : int or Generator, optional
        Makes the random folds the same on every run.
    link : str or Link, optional
        As for `ridge`.
    event, weights, freq, subset : optional
        As for `glm`.

    Returns
    -------
    LassoFit or MultinomialLassoFit

    Examples
    --------
    >>> fit = lk.lasso("Employed ~ .", lk.datasets.load("longley"), lambdas=0.5, folds=None)
    >>> fit.selected
    ['GNP']
    """
    spec = _spec(family, link)
    tuning = LassoTuning.of(alpha, lambdas, folds, select, unpenalized, whole_terms, seed)
    return _fitted(make_request(formula, data, weights, freq, subset, event), spec, tuning, folds)
