"""The table of `lk.anova`."""

from typing import Self

import pandas as pd

from linkfit.render import html
from linkfit.render.sheet import Sheet, bare_lines, frame_sheet, one_line

_DEVIANCES = ("Resid. df", "Resid. deviance", "df", "Deviance")
_SQUARES = ("Resid. df", "Resid. sum of squares", "df", "Sum of squares")


class ModelComparison(pd.DataFrame):
    """A frame with a row for each of some nested fits, which prints with their formulas numbered above it.

    Whatever is computed from it is a plain frame.
    """

    @classmethod
    def of(cls, table: pd.DataFrame, *, squares: bool) -> Self:
        """The table, whose deviances may be sums of squares."""
        comparison = cls(table)
        comparison.attrs.update(test=table.attrs["test"], notes=table.attrs["notes"], squares=squares)
        return comparison

    def _sheet(self) -> tuple[list[str], Sheet] | None:
        if list(self.columns) != ["resid_df", "resid_deviance", "df", "deviance", "statistic", "p_value"]:
            return None
        lines = [f"Model {at}: {one_line(str(formula))}" for at, formula in enumerate(self.index, 1)]
        sheet = frame_sheet(pd.DataFrame(self).set_axis(range(1, len(self) + 1)))
        names = _SQUARES if self.attrs["squares"] else _DEVIANCES
        return [self.attrs["test"], *lines], Sheet(
            ["", *names, "Statistic", "p-value"], sheet.rows, notes=self.attrs["notes"]
        )

    def __repr__(self) -> str:
        if (parts := self._sheet()) is None:
            return super().__repr__()
        return "\n".join([*parts[0], "", *bare_lines(parts[1]), *parts[1].notes])

    def _repr_html_(self) -> str | None:
        if (parts := self._sheet()) is None:
            return self.to_html()
        title, *models = parts[0]
        return html.fragment([html.heading(title), *map(html.paragraph, models), html.table(parts[1])])
