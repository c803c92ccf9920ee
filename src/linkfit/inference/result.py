"""The result of one test."""

import math
from dataclasses import dataclass
from html import escape
from typing import ClassVar

from linkfit.inference.distributions import chi_square_tail, f_tail


@dataclass(frozen=True, repr=False)
class TestResult:
    """The result of one test.

    Attributes
    ----------
    name : str
        What was tested, and how.
    statistic, df, p_value : float
        The statistic, its degrees of freedom, and the p-value.
    df_residual : float or None
        The denominator's degrees of freedom, if this is an F test.
    symbol : str
        The kind of statistic.
    remark : str
        What else a reader should know.
    """

    __test__: ClassVar[bool] = False

    name: str
    statistic: float
    df: float
    p_value: float
    df_residual: float | None = None
    symbol: str = "chi-square"
    remark: str = ""

    def __repr__(self) -> str:
        statistic, df, p = self._spelled()
        relation = "" if p.startswith("<") else "= "
        on = "" if self.symbol == "z" else f" on {df} df"
        return f"{self.name}\n{self.symbol} = {statistic}{on}, p {relation}{p}\n{self.remark}".rstrip()

    def _repr_html_(self) -> str:
        # The classes keep MathJax from reading dollar signs in names.
        head, body = (
            "".join(f'<{tag} style="padding:.2em .7em;text-align:right">{escape(cell)}</{tag}>' for cell in cells)
            for tag, cells in (("th", (self.symbol, "df", "p-value")), ("td", self._spelled()))
        )
        return (
            f'<div class="linkfit tex2jax_ignore mathjax_ignore"><p style="font-weight:600">{escape(self.name)}</p>'
            '<table style="border-collapse:collapse;margin:.4em 0;color:inherit;border-block:2px solid">'
            f"<thead><tr>{head}</tr></thead><tbody><tr>{body}</tr></tbody></table><p>{escape(self.remark)}</p></div>"
        )

    def _spelled(self) -> tuple[str, str, str]:
        df = f"{self.df:g}" if self.df_residual is None else f"{self.df:g} and {round(self.df_residual, 2):.15g}"
        return f"{self.statistic:.5g}", df, "< 2e-16" if self.p_value < 2e-16 else f"{self.p_value:.4g}"


def scaled_test(name: str, scaled: float, df: float, df_residual: float) -> TestResult:
    """Test a quadratic form over the dispersion: by chi-square if that is known, and otherwise by F."""
    scaled = max(scaled, 0.0) if df else math.nan
    if math.isinf(df_residual):
        return TestResult(name, scaled, df, chi_square_tail(scaled, df))
    statistic = scaled / df if df else math.nan
    return TestResult(name, statistic, df, f_tail(statistic, df, df_residual), df_residual, "F")
