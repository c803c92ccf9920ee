"""What every fit has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from linkfit import effects, prediction, reporting, resampling
from linkfit.arrays import Floats
from linkfit.data.write import PathLike
from linkfit.errors import listing
from linkfit.fitting.estimate import Estimate
from linkfit.fitting.spec import ModelSpec
from linkfit.inference import coefficients
from linkfit.inference.robust import describe_errors, spelled
from linkfit.inference.sizes import require_by_row
from linkfit.linalg.rows import Block
from linkfit.matrices.request import ROLES, Arguments, Request
from linkfit.models import report
from linkfit.models.deployment import Deployable
from linkfit.models.report import Piece
from linkfit.render.results import Equation, Explanation, ResultTable
from linkfit.render.summary import Summary
from linkfit.reporting.terms import Labels
from linkfit.saving.document import write_document
from linkfit.saving.estimate import describe_estimate

if TYPE_CHECKING:
    from linkfit.reporting.subject import Subject

Interval = Literal["profile", "wald"] | None
Unseen = Literal["error", "missing", "reference"]
Seed = int | np.random.Generator | None
CoefficientTest = Literal["wald", "lrt"] | None


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Deployable, ABC):
    """The members of every fit. A fit never changes, and each result is the caller's own copy."""

    _kind: ClassVar[str]
    """What a saved file calls this class."""
    _estimate: Estimate

    @property
    def formula(self) -> str:
        """The formula, with its operators and any `.` expanded."""
        return str(self._estimate.design.encoder.formula)

    @property
    def terms(self) -> list[str]:
        """The names of the terms."""
        return list(self._estimate.design.encoder.formula.term_labels)

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance of the coefficients."""
        index = coefficients.coefficient_index(self._estimate)
        return pd.DataFrame(coefficients.vcov(self._estimate), index=index, columns=index.copy())

    @property
    def deviance(self) -> float:
        """The residual deviance, which for a linear model is the residual sum of squares."""
        return self._estimate.solution.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the offset and, if the model has one, the intercept."""
        return self._estimate.null_deviance

    @property
    def dispersion(self) -> float:
        """The dispersion: known, or Pearson's chi-square over the residual degrees of freedom."""
        return self._estimate.dispersion

    @property
    def nobs(self) -> int:
        """The number of rows used, each counted as often as `freq` says."""
        return self._estimate.design.nobs

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for a missing value."""
        return self._estimate.design.dropped

    def model_matrix(self) -> pd.DataFrame:
        """The model matrix of the rows used, with every column in full."""
        design, data = self._estimate.design, self._estimate.data
        require_by_row(data, "The model matrix", "Leave out the widest factor, or use predict() for its products")
        matrix: pd.DataFrame = data.by_row(
            data.rows, lambda block: design.basis.undo(block.x), design.encoder.column_names
        )
        return matrix

    def glance(self) -> pd.DataFrame:
        """One row of measures for the whole model."""
        return pd.DataFrame([self._statistics()])

    def score(self, new: object = None, *, unseen: Unseen = "error") -> "pd.Series[float]":
        """Measure the predictions for rows whose responses are known.

        Parameters
        ----------
        new : table or path, optional
            Held-out rows, of which the complete ones count. By default, the rows used in the fit.
        unseen : {"error", "missing", "reference"}
            As for `predict`. Rows that it would give NaN are left out.

        Returns
        -------
        pandas.Series
            `nobs`, `deviance` and `mean_deviance`. Then `rmse`, `mae` and `r_squared`, or for a categorical
            response `log_loss`, `brier`, `accuracy` and, with two outcomes, `auc`. Last come `deviance_explained`,
            and unless a response is negative `gini` and `ks`.
        """
        return prediction.scores.score(prediction.observed.observe(self._estimate, new, unseen))

    def actual_expected(
        self, by: object, data: object = None, *, bands: int = 10, unseen: Unseen = "error"
    ) -> pd.DataFrame:
        """Compare the totals of the response and of its prediction, with the prior weights, in groups.

        Parameters
        ----------
        by : str, list of str, array or fit
            Any columns or expressions. A number with over 25 values is cut into bands. ``"fitted"`` gives bands of
            the predicted rate with equal exposure, whether that is an offset or a weight. Another fit gives such
            bands of this fit's prediction over that one's, whose total is the column `other`.
        data : table or path, optional
            Held-out rows. By default, the rows used in the fit.
        bands : int
            The number of bands.
        unseen : {"error", "missing", "reference"}
            As for `score`.

        Returns
        -------
        pandas.DataFrame
            `n`, `actual`, `expected` and `ratio`, and the `exposure` if that is not `n`.
        """
        grouping = by._estimate if isinstance(by, Fitted) else by
        return prediction.expected.actual_expected(self._estimate, data, unseen, grouping, bands)

    def means(
        self,
        what: str | Sequence[str] | None = None,
        *,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, object] | None = None,
        over: Literal["grid", "rows"] = "grid",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The mean at each level of a variable, on the response's scale.

        Under a log link an offset is an exposure, and the mean is a rate for one unit of it, unless `at` sets it.

        Parameters
        ----------
        what : str or list of str, optional
            The variables. A number with many values is taken at its quartiles. By default, one overall mean.
        by : str or list of str, optional
            Further variables of the model. Over the rows, each of their levels is a group that is averaged by itself.
        at : dict, optional
            Values for any variables, `what` among them.
        over : {"grid", "rows"}
            On the grid, other factors are averaged equally on the link scale and numbers are at their mean, as in R's
            `emmeans`, and a logged or square-rooted response is carried back. Over the rows, every row is set to the
            level and the predictions are averaged, with the fit's weights.
        level : float
            The coverage of the intervals.

        Returns
        -------
        pandas.DataFrame
            `estimate`, `std_error`, `lower` and `upper`, with a row for each outcome if there are several.
            ``attrs["notes"]`` says what was held or averaged, and why any value is NaN.

        Examples
        --------
        >>> fit.means("race", by="smoke")
        >>> fit.means("age", at={"age": [20, 30]}, over="rows")
        """
        self._require_free_variables("means()")
        return effects.means.means(self._estimate, what, by, at, over, level)

    def marginal(
        self,
        variables: str | Sequence[str] | None = None,
        effect: Literal["difference", "ratio", "odds_ratio"] = "difference",
        *,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, object] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The effect of each variable on the response's scale, averaged over the rows with the fit's weights.

        A number has a slope. Each level of a factor or of a 0/1 column is compared with the reference. Under a log
        link an offset is an exposure, and the effects are on the rate for one unit of it, unless `at` sets it.

        Parameters
        ----------
        variables : str or list of str, optional
            By default all, or all that a lasso keeps, in the formula's order.
        effect : {"difference", "ratio", "odds_ratio"}
            How to compare two averages. The ratios of a number are for one more unit in every row. Their standard
            errors are those of their logarithms.
        by : str or list of str, optional
            Variables of the model whose levels are groups of rows, each averaged by itself. A number with many values
            is instead set to its quartiles.
        at : dict, optional
            Values to give every row. If the only variable is a factor, its own values are the levels to compare.
        level : float
            The coverage of the intervals.

        Returns
        -------
        pandas.DataFrame
            `estimate`, `std_error`, `lower`, `upper` and `p_value`, by variable and contrast, and by outcome if there
            are several. ``attrs["notes"]`` says what was averaged, and why any value is NaN.

        Examples
        --------
        >>> fit.marginal()
        >>> fit.marginal("smoke", effect="ratio", by="race")
        """
        self._require_free_variables("marginal()")
        return effects.marginal.marginal(self._estimate, variables, effect, by, at, level)

    def effect_table(
        self, result: pd.DataFrame | None = None, *, labels: Labels = None, digits: int = 2, title: str | None = None
    ) -> ResultTable:
        """Means, average effects or contrasts as a table, with footnotes on what was held, averaged and adjusted.

        Parameters
        ----------
        result : pandas.DataFrame, optional
            What this fit's `means`, `marginal` or `contrast` returned. Its rows may have been chosen or renamed.
            By default, `marginal()`.
        labels, digits, title
            As for `table`.

        Returns
        -------
        ResultTable
        """
        reporting.table.check_digits(digits)
        shown = self.marginal() if result is None else result
        return reporting.effect_table.build_table(self._subject(), shown, digits, title, labels)

    def cross_validate(self, folds: object = 10, groups: object = None, seed: Seed = None) -> pd.DataFrame:
        """Score each fold of the rows by a fit to the others.

        Whatever was learned from the rows is learned again without the fold: levels, knots, theta, a penalty, and
        the terms that `step` chose.

        Parameters
        ----------
        folds : int, str or array
            The number of random folds, or a column or array that gives each row's fold. Random folds of single rows
            get equal shares of each outcome of a categorical response.
        groups : str or array, optional
            Marks rows that must be held out together. By default, the clusters of a robust fit.
        seed : int or numpy.random.Generator, optional
            Makes the random folds repeatable.

        Returns
        -------
        pandas.DataFrame
            A row of `score` for each fold. Rows at a level that the other folds lack are left out, with a warning.
        """
        return resampling.folds.cross_validate(self._estimate, self._again, folds, groups, seed)

    def bootstrap(
        self,
        statistic: Callable[[Self], object] | None = None,
        n: int = 2000,
        cluster: object = None,
        kind: Literal["rows", "parametric"] = "rows",
        seed: Seed = None,
        *,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Standard errors and BCa intervals from fits to random draws of the data.

        Parameters
        ----------
        statistic : callable, optional
            A function of a fit that gives a number, several, or a table with an `estimate`. It gets a whole new fit for
            each draw, as in `cross_validate`. By default, the coefficients of this fit's own columns.
        n : int
            The number of replicates.
        cluster : str or array, optional
            Marks rows that are drawn together. By default, the clusters of a robust fit.
        kind : {"rows", "parametric"}
            Draw rows with replacement, or draw responses as `simulate` does.
        seed : int or numpy.random.Generator, optional
            Makes the result repeatable, with any number of threads.
        level : float
            The intervals' coverage.

        Returns
        -------
        pandas.DataFrame
            `estimate`, `std_error`, `lower` and `upper`. Replicates that fail or separate are named in a warning, and
            counted in ``attrs["failed"]`` and ``attrs["separated"]``. Ridge has no limits. A lasso's are percentiles
            of the replicates, which describe how the estimates vary and are no confidence intervals.

        Examples
        --------
        >>> fit.bootstrap(seed=1)
        >>> fit.bootstrap(lambda f: f.coef["smoke"] / f.coef["ht"], cluster="clinic")
        """
        return resampling.bootstrap.bootstrap(
            self,
            self._on_draw if kind == "rows" else self._again,
            statistic,
            n=n,
            cluster=cluster,
            kind=kind,
            seed=seed,
            level=level,
        )

    def simulate(self, n: int = 1, seed: Seed = None) -> pd.DataFrame:
        """Draw new responses for the rows used, from the model at its estimates.

        Parameters
        ----------
        n : int
            The number of sets of responses.
        seed : int or numpy.random.Generator, optional
            Makes the result repeatable.

        Returns
        -------
        pandas.DataFrame
            A column for each set, with the values of the formula's left side, or for `cbind` its successes. A row
            comes as often as `freq` says.
        """
        return resampling.simulation.simulate(self._estimate, n, seed)

    def table(
        self,
        exponentiate: bool = False,
        interval: Interval = "profile",
        test: CoefficientTest = None,
        level: float = 0.95,
        counts: bool = False,
        labels: Labels = None,
        *,
        crude: bool = False,
        term_tests: bool = False,
        intercept: bool = False,
        digits: int = 2,
        title: str | None = None,
    ) -> ResultTable:
        """The estimates by variable, with reference levels, intervals, p-values and footnotes.

        Parameters
        ----------
        exponentiate : bool
            Give ratios, such as odds ratios. A link under which they would mean nothing refuses.
        interval : {"profile", "wald", None}
            The kind of interval. A robust fit gets Wald's, as does one loaded without its data. A fit on the boundary
            of the valid range gets profiles, with likelihood-ratio tests. Ridge and the lasso have none.
        test : {"wald", "lrt"}, optional
            By default Wald's, unless one is undefined or contradicts its profile interval. Then all are
            likelihood-ratio tests.
        level : float
            The coverage of the intervals.
        counts : bool
            Add the rows and events at each level, or where a 0/1 column is 1, and for a rate the exposure.
        labels : dict, optional
            What to call variables, terms, levels (as in ``"race[2]"``) and the response. It may also have labels for
            the rest of the data.
        crude : bool
            Add each variable's unadjusted estimate, from the same kind of fit to the same rows.
        term_tests : bool
            Add a p-value for each whole term, as in ``anova(type=2)``.
        intercept : bool
            Show the intercept too, or an ordinal model's thresholds.
        digits : int
            The significant digits of each interval's width, to which its row is rounded.
        title : str, optional
            By default it names the response.

        Returns
        -------
        ResultTable
            It prints as text, and has `to_html`, `to_markdown`, `to_latex`, `to_frame` and `save`.
        """
        style = reporting.table.Style(exponentiate, interval, test, level, intercept, digits)
        return reporting.layout.build_table(
            self._subject(),
            style,
            reporting.labels.checked_labels(labels, [self._estimate]),
            title,
            counts=counts,
            term_tests=term_tests,
            crude=crude,
        )

    def equation(self, digits: int = 4, labels: Labels = None) -> Equation:
        """The fitted equation.

        Parameters
        ----------
        digits : int
            The significant digits of the coefficients.
        labels : dict, optional
            As for `table`.

        Returns
        -------
        Equation
            A string, which also has `to_latex`.
        """
        reporting.table.check_digits(digits)
        return reporting.equation.build_equation(
            self._subject(), reporting.labels.checked_labels(labels, [self._estimate]), digits
        )

    def explain(self, level: float = 0.95, labels: Labels = None, *, interval: Interval = "profile") -> Explanation:
        """Each effect in a sentence, in the units of the data.

        Parameters
        ----------
        level : float
            The coverage of the intervals.
        labels : dict, optional
            As for `table`.
        interval : {"profile", "wald", None}
            As for `table`, whose intervals these are. An effect that combines several coefficients gets Wald's.

        Returns
        -------
        Explanation
            A string, which also has its `sentences`, `averages` and `notes` singly, and `to_html`.
        """
        return reporting.explain.build_explanation(
            self._subject(), reporting.labels.checked_labels(labels, [self._estimate]), level, interval
        )

    def report(self, path: PathLike, title: str | None = None, *, labels: Labels = None) -> None:
        """Write the fit, its checks, tests and plots as one HTML file, which needs no network and runs no script.

        Whatever this fit cannot give is listed at the end, with the reason. A model that is too large to refit for
        each coefficient or term gets Wald's intervals or tests, labelled so.

        Parameters
        ----------
        path : str or path
            The file, which is replaced whole or not at all. Any suffix must be `.html` or `.htm`.
        title : str, optional
            The heading. By default, the kind of model.
        labels : dict, optional
            As for `table` and `plot`. The formula and the findings, which hold code, keep the data's names.

        Raises
        ------
        DataError
            If the file cannot be written, or the fit's data can no longer be read.
        """
        report.write_report(self, self._report_pieces(), path, title, labels)

    def save(self, path: PathLike) -> None:
        """Write the fit as versioned JSON, which `lk.load` reads. It holds no rows, but has any groups' effects.

        Parameters
        ----------
        path : str or path
            The file, which is replaced whole or not at all.
        """
        write_document(path, self._describe())

    @abstractmethod
    def summary(self) -> Summary:
        """What `print` shows."""

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _require_free_variables(self, what: str) -> None:
        """Refuse to vary one variable alone, if the model ties them together."""

    def _title(self) -> str:
        return self._estimate.likelihood.title

    def _facts(self) -> dict[str, str]:
        design = self._estimate.design
        lacking = listing(f"`{name}`" if "," in name else name for name in design.incomplete)
        dropped = f" ({design.dropped:,} left out for missing {lacking})" if design.dropped else ""
        facts = {"Formula": design.arguments.formula.strip(), "Rows": f"{self.nobs:,}{dropped}"}
        for role in ROLES:
            if (value := getattr(design.arguments, role)) is not None:
                facts[role.capitalize()] = spelled(value)
        if design.response.event:
            facts["Event"] = design.response.event
        facts |= self._estimate.likelihood.facts
        if self._estimate.spec.sandwich:
            facts["Errors"] = describe_errors(self._estimate)
        return facts

    def _by_row(self, function: Callable[[Block], Floats], name: str) -> "pd.Series[float]":
        series: pd.Series[float] = self._estimate.by_row(function, name)
        return series

    def _by_coefficient(self, values: Floats, name: str) -> "pd.Series[float]":
        """The coefficients' part of a value for each place."""
        estimate = self._estimate
        return pd.Series(
            values[estimate.index.coefficients], coefficients.coefficient_index(estimate), name=name, copy=False
        )

    @abstractmethod
    def _statistics(self) -> dict[str, float]:
        """What `glance` shows."""

    def _compared_statistics(self) -> dict[str, float]:
        """What `compare` shows."""
        return self._statistics()

    def _subject(self) -> "Subject":
        return reporting.subject.Subject(self._estimate, self._title(), self._facts())

    def _report_pieces(self) -> Iterator[Piece]:
        return report.of_any_fit(self)

    def _describe(self) -> dict[str, Any]:
        """What a saved file holds."""
        return {"kind": self._kind, **describe_estimate(self._estimate)}

    @classmethod
    @abstractmethod
    def _restore(cls, saved: Mapping[str, Any]) -> Self:
        """The fit that `_describe` described, without its rows."""

    @property
    def _asked(self) -> Arguments:
        """The arguments with which to fit the user's data again."""
        # The expanded formula, so that a dot does not take in columns that the data has gained since.
        return self._estimate.design.arguments._replace(formula=self.formula)

    @abstractmethod
    def _again(self, request: Request, spec: ModelSpec) -> Self:
        """The fit that the same steps give on other rows, with every choice made afresh."""

    def _on_draw(self, request: Request, spec: ModelSpec) -> Self:
        """As `_again`, on rows that were drawn with replacement."""
        return self._again(request, spec)

    @abstractmethod
    def _with_rows(self, request: Request, spec: ModelSpec) -> Self:
        """The fit, made again from its data."""
