"""Conditional logistic regression, for matched sets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from linkfit.errors import LinkfitError, check_choice
from linkfit.fitting.conditional import NO_INTERCEPTS, ConditionalEstimate
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.spec import ModelSpec
from linkfit.matrices.request import Request
from linkfit.models.likelihood import LikelihoodFit
from linkfit.models.mean import SinglePredictor
from linkfit.models.report import Piece
from linkfit.models.update import revised_glm

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _needs_probabilities(self: object, *arguments: object, **options: object) -> NoReturn:
    """Refused, as the model has no intercepts."""
    raise LinkfitError(NO_INTERCEPTS)


@dataclass(frozen=True, eq=False, repr=False)
class ConditionalFit(LikelihoodFit, SinglePredictor):
    """A logistic fit within strata, as `glm` returns it for a formula with ``strata(set)``.

    It has odds ratios with their tests, contrasts and tables. The strata's intercepts are conditioned away, so whatever
    needs a probability is refused. A column that does not vary within the strata has the coefficient NaN.
    """

    _kind = "conditional"
    _estimate: ConditionalEstimate

    predict = means = marginal = score = actual_expected = _needs_probabilities
    simulate = bootstrap = cross_validate = robust = check = trace = _needs_probabilities
    equation = to_sql = rating_table = _needs_probabilities

    def plot(self, kind: str | None = "forest", **options: Any) -> "Figure":
        """Draw the odds ratios.

        Parameters
        ----------
        kind : {"forest", "contrast"}
            As for any fit.
        **options
            Those of that kind.
        """
        check_choice("kind of plot for a conditional model", kind or "forest", ("forest", "contrast"))
        return super().plot(kind or "forest", **options)

    def _title(self) -> str:
        return "Conditional logistic model"

    def _facts(self) -> dict[str, str]:
        estimate = self._estimate
        idle = estimate.strata - estimate.informative
        return super()._facts() | {"Strata": f"{estimate.strata:,}" + f" ({idle:,} with one outcome only)" * (idle > 0)}

    def _measures(self) -> list[str]:
        return [f"Conditional log-likelihood: {self.loglik:.2f}", f"AIC: {self.aic:.2f}"]

    def _statistics(self) -> dict[str, float]:
        own = {name: getattr(self, name) for name in ("nobs", "deviance", "loglik", "aic", "bic")}
        return own | {"strata": self._estimate.strata}

    def _report_pieces(self) -> Iterator[Piece]:
        return (piece for piece in super()._report_pieces() if piece.name not in ("Equation", "Effect plots"))

    def _revised(self, formula: str | None, changes: Mapping[str, Any]) -> tuple[Request, ModelSpec]:
        return revised_glm(self._estimate, formula, changes)

    def _refit(self, estimate: Estimate) -> LikelihoodFit:
        from linkfit.models.glm import fit_of  # Here, as `update` can turn either kind of fit into the other.

        return fit_of(estimate)

    def _describe(self) -> dict[str, Any]:
        estimate = self._estimate
        return super()._describe() | {"strata": [estimate.strata, estimate.informative, estimate.events]}

    @classmethod
    def _restore_estimate(cls, saved: Mapping[str, Any]) -> Estimate:
        plain = super()._restore_estimate(saved)
        strata, informative, events = map(int, saved["strata"])
        parts = plain.spec, plain.design, plain.likelihood, plain.solution, None, plain.known
        return ConditionalEstimate(*parts, strata=strata, informative=informative, events=events)
