"""Rubin's rules for the estimates from several imputed data sets, and their joint test."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from linkfit.arrays import Floats, Mask
from linkfit.errors import AliasWarning, DataWarning, LinkfitError, LinkfitWarning, SeparationWarning, listing
from linkfit.fitting.estimate import Estimate
from linkfit.inference.coefficients import vcov
from linkfit.inference.distributions import criticals, two_sided
from linkfit.inference.forms import Forms, estimable, evaluate_forms
from linkfit.inference.hypotheses import read_hypotheses, wald_test_of
from linkfit.inference.result import TestResult, scaled_test
from linkfit.inference.sizes import require_square


@dataclass(frozen=True)
class Gap:
    """A reason for which some places have no pooled result. `where` marks them, with a row for each imputation."""

    category: type[LinkfitWarning]
    lacking: str
    cause: str
    remedy: str
    where: Mask

    def warnings(self, names: Sequence[str]) -> Iterator[LinkfitWarning]:
        """One for each set of places that fail in the same imputations."""
        groups = defaultdict(list)
        for place in np.flatnonzero(self.where.any(axis=0)).tolist():
            groups[tuple(np.flatnonzero(self.where[:, place]) + 1)].append(names[place])
        for numbers, group in groups.items():
            which = f"imputation{'s' * (len(numbers) > 1)} {listing(numbers)}"
            which = "every imputation" if len(numbers) == len(self.where) else which
            yield self.category(
                f"No pooled {self.lacking} (NaN) for {listing(group)}: {self.cause} in {which}. {self.remedy}"
            )


@dataclass(frozen=True)
class Pooled:
    """The estimates of one model from each imputation. Its vectors have an entry for each place.

    `df_given` replaces the degrees of freedom that the fits would have on complete data.
    """

    estimates: tuple[Estimate, ...]
    df_given: float | None = None

    @property
    def count(self) -> int:
        """The number of imputations."""
        return len(self.estimates)

    @cached_property
    def gaps(self) -> list[Gap]:
        """Why places have no pooled estimate or error."""
        shown = np.zeros(len(self.estimates[0].solution.finite), dtype=bool)
        shown[self.estimates[0].index.shown] = True
        fitted = np.array([each.solution.fitted for each in self.estimates])
        finite = np.isfinite([each.solution.estimates for each in self.estimates])
        measured = np.isfinite([each.std_errors for each in self.estimates])
        # A column that is aliased in only some imputations changes what its partners mean in those.
        shifted = np.zeros_like(fitted)
        for at in np.flatnonzero((fitted != fitted.any(axis=0)).any(axis=1)):
            shifted[at] = fitted[at] & _depends_on_aliased(self.estimates[at])
        merge = "Remove the redundant terms, or merge levels."
        rare = "Merge rare levels, or for a binomial model use firth=True."
        cause = "separation"
        if self.estimates[0].likelihood.distributional:
            cause, rare = "a boundary or separation", "See the fits' notes."
        return [
            Gap(AliasWarning, "estimate", "aliased", merge, shown & ~fitted),
            Gap(AliasWarning, "estimate", "mixed with the effect of an aliased column", merge, shifted),
            Gap(SeparationWarning, "estimate", f"{cause} leaves no finite estimate", rare, fitted & ~finite),
            Gap(DataWarning, "standard error", "the robust error is NaN", "See the fits' notes.", finite & ~measured),
        ]

    def warnings(self) -> Iterator[LinkfitWarning]:
        """Each NaN with its reason."""
        for gap in self.gaps:
            yield from gap.warnings(self.estimates[0].names)

    @cached_property
    def _draws(self) -> Floats:
        """The estimates, a row for each imputation. A place that lacks one in any has NaN in all."""
        draws = np.array([each.solution.estimates for each in self.estimates])
        for gap in self.gaps:
            if gap.lacking == "estimate":
                draws[:, gap.where.any(axis=0)] = np.nan
        return draws

    @cached_property
    def values(self) -> Floats:
        """The mean of the estimates."""
        return np.asarray(self._draws.mean(axis=0))

    @cached_property
    def _between(self) -> Floats:
        return np.asarray(np.square(_between_root(self._draws)).sum(axis=0))

    @cached_property
    def errors(self) -> Floats:
        """The standard errors, from the variance within imputations and that between them."""
        within = np.square([each.std_errors for each in self.estimates]).mean(axis=0)
        return np.asarray(np.sqrt(within + self._between))

    @property
    def _share(self) -> Floats:
        """The share of each variance that comes from the missing values."""
        return self._between / np.square(self.errors)

    @property
    def identical(self) -> bool:
        """Whether no estimate varies between the imputations."""
        known = np.isfinite(self._between)
        return bool(known.any() and not self._between[known].any())

    @cached_property
    def df_complete(self) -> Floats:
        """The degrees of freedom that each test would have on complete data."""
        return self._complete([each.df_coefficients for each in self.estimates])

    def _complete(self, own: Sequence[Floats]) -> Floats:
        """The mean over the imputations of their own degrees of freedom, or where infinite of the residual ones."""
        if self.df_given is not None:
            return np.full(len(own[0]), self.df_given)
        residual = np.array([[_residual_df(each)] for each in self.estimates])
        return np.asarray(np.where(np.isinf(own), residual, own).mean(axis=0))

    @cached_property
    def df(self) -> Floats:
        """Barnard and Rubin's degrees of freedom."""
        # Reciprocals add, and stay finite where the imputations agree.
        imputing = np.square(self._share) / (self.count - 1)
        with np.errstate(divide="ignore"):
            return np.asarray(1 / (imputing + 1 / ((1 - self._share) * _adjusted(self.df_complete))))

    def limits(self, level: float) -> Floats:
        """A lower and an upper limit for each place."""
        half = criticals(level, self.df) * self.errors
        return np.column_stack([self.values - half, self.values + half])

    def frame(self) -> pd.DataFrame:
        """Each place with its test and fraction of missing information. Zero is no hypothesis for a free parameter."""
        first = self.estimates[0]
        statistic = self.values / self.errors
        statistic[first.index.free_places] = np.nan
        columns = {
            "estimate": self.values,
            "std_error": self.errors,
            "statistic": statistic,
            "p_value": two_sided(statistic, self.df),
            "df": self.df,
            "fmi": self._share + (1 - self._share) * 2 / (self.df + 3),
        }
        return pd.DataFrame(columns, pd.Index(first.names, dtype="str"))

    def vcov(self) -> Floats:
        """The total covariance of the coefficients."""
        root = _between_root(self._draws[:, self.estimates[0].index.coefficients])
        return np.asarray(sum(map(vcov, self.estimates)) / self.count + root.T @ root)

    def wald_test(self, hypotheses: str | Iterable[str]) -> TestResult:
        """The D1 test of Li, Raghunathan and Rubin, which takes all the hypotheses to lose information alike."""
        name, rows = self._read(hypotheses)
        tests = [wald_test_of(each, name, rows) for each in self.estimates]
        rank = int(min(test.df for test in tests))
        forms = [evaluate_forms(each, rows[:, :-1]) for each in self.estimates]
        draws = _whitened(forms, rows[:, -1], rank)
        increase = float(np.square(_between_root(draws)).sum()) / rank
        statistic = float(np.square(draws.mean(axis=0)).sum()) / (1 + increase)
        own = np.array([[test.df_residual or math.inf] for test in tests])
        if (robust := self.estimates[0].robust) and robust.hotelling:
            # As in a single fit, the noise of a CR2 covariance inflates a joint statistic.
            statistic *= own.mean() / (own.mean() + rank - 1)
        df = _joint_df(rank, self.count, increase, float(self._complete(list(own))[0]))
        return scaled_test(f"Pooled Wald test (D1) of {name}, over {self.count} imputations", statistic, rank, df)

    def _read(self, hypotheses: str | Iterable[str]) -> tuple[str, Floats]:
        """The hypotheses, none of which may involve a place that has no pooled error."""
        # An iterator can be read only once.
        items = hypotheses if isinstance(hypotheses, str) or not isinstance(hypotheses, Iterable) else list(hypotheses)
        # A term leaves out the columns that are aliased, and each imputation may have its own.
        readings = [read_hypotheses(each, items) for each in self.estimates]
        name, rows = readings[0]
        involved = np.concatenate([each[:, :-1] for _, each in readings]).any(axis=0)
        if (lacking := np.flatnonzero(involved & np.isnan(self.errors))).size:
            names = self.estimates[0].names
            raise LinkfitError(
                f"Cannot test {name}: there is no pooled standard error for {listing(names[at] for at in lacking)}. "
                "The summary's notes give the reason."
            )
        return name, rows


def _depends_on_aliased(estimate: Estimate) -> Mask:
    """The places whose estimate would change if another of some dependent columns were dropped."""
    size = len(estimate.solution.finite)
    require_square(size, "Pooling fits with different aliased columns", "Remove the redundant terms")
    units = np.eye(size)
    depends = np.isnan(estimable(estimate, units, Forms(np.zeros(size), units, units)).values)
    if estimate.index.absorbs_intercept:
        depends[estimate.index.free_places] = depends[0]
    return depends


def _between_root(draws: Floats) -> Floats:
    """Rows whose cross-products are the covariance that imputing adds, (1 + 1/m) B."""
    count = len(draws)
    # Equal draws then give exactly zero, which their rounded mean would not.
    moved = draws - draws[0]
    return np.asarray((moved - moved.mean(axis=0)) * math.sqrt((1 + 1 / count) / (count - 1)))


def _residual_df(estimate: Estimate) -> float:
    """The rows less the parameters, which R's mice takes even where the dispersion is known."""
    spare = estimate.design.nobs - estimate.solution.rank
    # The rows of a table or of a saturated model are totals, whose number says nothing of the sample's size.
    return math.inf if estimate.spec.tabulated or spare < 1 else spare


def _adjusted(df: Floats) -> Floats:
    """Complete-data degrees of freedom times (df + 1) / (df + 3), in a form that takes infinity."""
    return df * (1 - 2 / (df + 3))


def _whitened(forms: Sequence[Forms], constants: Floats, rank: int) -> Floats:
    """Each imputation's departure from the hypotheses, in `rank` coordinates of unit mean covariance."""
    root = np.hstack([each.root for each in forms]) / math.sqrt(len(forms))
    errors = np.linalg.norm(root, axis=1)
    left, sizes, _ = np.linalg.svd(root / errors[:, None], full_matrices=False)
    departures = np.array([each.values for each in forms]) + constants
    return np.asarray(departures / errors @ left[:, :rank] / sizes[:rank])


def _joint_df(rank: int, count: int, increase: float, df_complete: float) -> float:
    """The denominator's degrees of freedom in D1, given the mean relative increase in variance."""
    t = rank * (count - 1)
    adjusted = float(_adjusted(np.array(df_complete)))
    if t > 4:
        a = increase * t / (t - 2)
        if 4 * (1 + a) < adjusted < math.inf:
            return _reiter(t, a, adjusted)
        large = 4 + (t - 4) * (1 + 1 / a) ** 2 if a else math.inf
    else:
        large = t * (1 + 1 / rank) * (1 + 1 / increase) ** 2 / 2 if increase else math.inf
    # Reiter's match of moments has no solution here. The large-sample value is held below that of the observed data,
    # as Barnard and Rubin hold it for one estimate.
    reciprocal = 1 / large + (1 + increase) / adjusted
    return 1 / reciprocal if reciprocal else math.inf


def _reiter(t: int, a: float, adjusted: float) -> float:
    """Reiter's small-sample degrees of freedom, where `a` is the relative increase in variance times t / (t - 2)."""
    two = adjusted - 2 * (1 + a)
    four = adjusted - 4 * (1 + a)
    ratio = two / four
    leading = ratio / (1 + a) ** 2
    smaller = ((8 * ratio + 4) / (1 + a) + 4 / two + (16 * ratio + 8) / four) / four
    return 4 + 1 / (1 / four + a**2 * (leading + smaller) / (t - 4))
