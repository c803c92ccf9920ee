"""The member that draws a fit."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from linkfit.models.estimates import Estimates

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Plotting(Estimates):
    """The plots of a likelihood fit."""

    def plot(
        self,
        kind: str | None = None,
        *,
        x: str | Sequence[str] | None = None,
        y: str | None = None,
        at: Mapping[str, object] | None = None,
        level: float | None = None,
        exponentiate: bool | None = None,
        interval: str | None = None,
        ax: object = None,
    ) -> "Figure":
        """Draw the fit. Outlying and influential rows are red, and many rows are shaded by their density.

        Parameters
        ----------
        kind : str, optional
            By default "diagnostics". A multinomial fit has only "effect", its default, "forest" and "pairs".

            - "diagnostics": "residuals", "qq", "scale" and "leverage". Binary data and sparse counts get "binned"
              in place of "scale".
            - "residuals": the Tukey-Anscombe plot, with a smoother that is not robust.
            - "qq": against normal quantiles, with quantile residuals for a discrete response.
            - "scale": the size of the residuals.
            - "binned": mean residuals in bins, with the range that chance allows.
            - "box": box plots of the residuals.
            - "predicted": PRESS residuals against the ordinary ones.
            - "leverage": residuals against leverage, with contours of Cook's distance.
            - "williams": jack-knife residuals against leverage, with their cut-offs.
            - "cooks", "atkinson": each row's influence.
            - "fit": the response against the linear predictor, with the fitted curve.
            - "effect": the mean along each predictor, with its confidence band and the data. Where other variables
              are held, the data are adjusted to those values, as partial residuals are. A log link with an offset
              gives the rate for one unit of exposure, unless `at` sets the exposure.
            - "probability": for a binomial response, two predictors marked by outcome, with the fitted contours.
            - "forest": the coefficients, with the intervals of `table`.
            - "pairs": the scatter matrix of the predictors and the response.
            - "mosaic": the cells of a log-linear model, shaded by their Pearson residuals.
        x : str or list of str, optional
            For "residuals", "scale", "binned" and "box", the axis: "linear_predictor", "fitted", or any column of
            the data. For "effect", "probability", "pairs" and "mosaic", the variables to show.
        y : str, optional
            For "residuals", "qq" and "box", the kind of residual, as in `residuals`.
        at : dict, optional
            For "effect" and "probability", values of other variables. One holds a variable, and several give curves.
            By default numbers are held at their mean and factors at their reference level, but one variable that
            interacts with `x` gets several curves. Values of `x` itself set its range or levels.
        level : float, optional
            For "effect", "forest" and "binned", the coverage of the intervals, 0.95 by default.
        exponentiate : bool, optional
            For "forest", show ratios on a logarithmic axis.
        interval : {"profile", "wald"}, optional
            For "forest", as for `table`.
        ax : matplotlib.axes.Axes or array of them, optional
            Where to draw, with one for each panel. By default, on a new figure that pyplot does not manage.

        Returns
        -------
        matplotlib.figure.Figure
            A notebook shows it, and its `savefig` writes it to a file.

        Examples
        --------
        >>> fit.plot().savefig("diagnostics.png")
        >>> fit.plot("effect", x="dose", at={"sex": ["F", "M"]})
        """
        from linkfit.plots import plot  # Here, as matplotlib takes long to import.

        return plot(
            self._estimate, kind, x=x, y=y, at=at, level=level, exponentiate=exponentiate, interval=interval, ax=ax
        )
