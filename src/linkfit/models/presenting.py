"""The members that put a fit into a table, an equation or words."""

from collections.abc import Sequence
from typing import Literal

from linkfit.errors import LinkfitError
from linkfit.models.base import Fitted
from linkfit.render.results import Equation, Explanation, ResultTable
from linkfit.reporting.compare import build_comparison
from linkfit.reporting.equation import build_equation
from linkfit.reporting.explain import build_explanation
from linkfit.reporting.subject import Subject
from linkfit.reporting.table import Style, build_table, check_digits
from linkfit.reporting.terms import Labels, checked_labels

Interval = Literal["profile", "wald"] | None
Test = Literal["wald", "lrt"] | None


class Presenting(Fitted):
    """The results of any fit, ready to publish."""

    def table(
        self,
        exponentiate: bool = False,
        interval: Interval = "profile",
        test: Test = None,
        level: float = 0.95,
        counts: bool = False,
        labels: Labels = None,
        *,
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
            of the valid range gets profiles, with likelihood-ratio tests. Ridge has none.
        test : {"wald", "lrt"}, optional
            By default Wald's, unless one is undefined or contradicts its profile interval. Then all are
            likelihood-ratio tests.
        level : float
            The coverage of the intervals.
        counts : bool
            Add the rows and events at each level.
        labels : dict, optional
            What to call variables, terms, levels (as in ``"race[2]"``) and the response.
        term_tests : bool
            Add a p-value for each whole term, as in ``anova(type=2)``.
        intercept : bool
            Show the intercept too.
        digits : int
            The significant digits of each interval's width, to which its row is rounded.
        title : str, optional
            By default it names the response.

        Returns
        -------
        ResultTable
            It prints as text, and has `to_html`, `to_markdown`, `to_latex`, `to_frame` and `save`.
        """
        style = Style(exponentiate, interval, test, level, intercept, digits)
        return build_table(self._subject(), style, _labels(labels, self), title, counts=counts, term_tests=term_tests)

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
        check_digits(digits)
        return build_equation(self._subject(), _labels(labels, self), digits)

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
            A string, which also has its `sentences` and `notes` singly, and `to_html`.
        """
        return build_explanation(self._subject(), _labels(labels, self), level, interval)

    def _subject(self) -> Subject:
        steps = getattr(self, "steps", None)
        criterion = None if steps is None else str(steps.columns[-1]).upper()
        return Subject(self._estimate, self._title(), self._facts(), criterion, getattr(self, "_surface", None))


def compare(
    *fits: Presenting,
    names: Sequence[str] | None = None,
    exponentiate: bool = False,
    interval: Interval = "profile",
    test: Test = None,
    level: float = 0.95,
    labels: Labels = None,
    intercept: bool = False,
    digits: int = 2,
    title: str | None = None,
) -> ResultTable:
    """Set any fits side by side, with their statistics.

    The log-likelihood, AIC and BIC appear only if all the fits have the same rows, responses and weights.

    Parameters
    ----------
    *fits
        Fits of any kinds.
    names : sequence of str, optional
        A name for each. By default they are numbered.
    exponentiate, interval, test, level, labels, intercept, digits, title
        As for a fit's `table`.

    Returns
    -------
    ResultTable
        It prints as text, and has `to_html`, `to_markdown`, `to_latex`, `to_frame` and `save`.
    """
    if not fits or not all(isinstance(fit, Presenting) for fit in fits):
        raise LinkfitError(
            "Give the fits one by one, as in lk.compare(small, big). For a list, write lk.compare(*fits)."
        )
    names = [f"Model {k}" for k in range(1, len(fits) + 1)] if names is None else names
    if isinstance(names, str) or not len(fits) == len(names) == len(set(map(str, names))):
        raise LinkfitError(f"names= needs a different name for each of the {len(fits)} fits.")
    subjects = {str(name): fit._subject() for name, fit in zip(names, fits, strict=True)}
    style = Style(exponentiate, interval, test, level, intercept, digits)
    return build_comparison(subjects, [fit._statistics() for fit in fits], style, _labels(labels, *fits), title)


def _labels(labels: Labels, *fits: Presenting) -> dict[str, str]:
    return checked_labels(labels, [fit._estimate.design.encoder for fit in fits])
