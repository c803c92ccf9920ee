"""Linear and generalized linear models with both random effects and penalized smooths."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from linkfit import diagnostics
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.mixed.smooth import SmoothMixedEstimate
from linkfit.models import report
from linkfit.models.likelihood import LikelihoodFit
from linkfit.models.mixed import MixedFit
from linkfit.models.smooth import SmoothFit
from linkfit.saving.mixed import restore_mixed

if TYPE_CHECKING:
    from linkfit.diagnostics.finding import Findings


@dataclass(frozen=True, eq=False, repr=False)
class SmoothMixedFit(MixedFit, SmoothFit):
    """A fit with random effects and smooths, as `lm` and `glm` return it for a formula with both.

    The curves are those of a typical group. Tests of fixed terms are Wald's, and in a linear model Satterthwaite's.
    """

    _kind = "smooth mixed"
    _estimate: SmoothMixedEstimate

    bootstrap = SmoothFit.bootstrap

    def check(self) -> "Findings":
        """Look for a smooth whose `k` is too small, and then for the faults of any fit with random effects.

        Returns
        -------
        Findings
            Each fault in a plain sentence, with the code that mends or shows it. There `data` is the fit's data frame.
        """
        return self._estimate.remembered("check", lambda: diagnostics.smooths.check_mixed(self._estimate))

    def _title(self) -> str:
        return super()._title().replace("Linear", "Additive").replace("linear", "additive")

    def _statistics(self) -> dict[str, float]:
        return super()._statistics() | {"edf": self._estimate.solution.rank}

    def _report_pieces(self) -> Iterator[report.Piece]:
        yield from LikelihoodFit._report_pieces(self)
        yield from report.of_mixed(self)

    @classmethod
    def _restore_estimate(cls, saved: Mapping[str, Any]) -> Estimate:
        smooth = SmoothFit._restore_estimate(saved).smooth
        assert smooth
        assert smooth.solution.freedom is not None
        mixed = restore_mixed(saved["mixed"], smooth)
        return SmoothMixedEstimate.of(mixed, smooth.solution.freedom, smooth.reference, smooth.information)
