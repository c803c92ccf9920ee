"""The response against the linear predictor, with the fitted curve."""

import numpy as np
from matplotlib.figure import Figure

from linkfit.inference.goodness import is_binary
from linkfit.plots import marks, style
from linkfit.plots.cases import Axis, Cases, Kinds
from linkfit.plots.condense import bin_means, equal_bins


def fit(cases: Cases, ax: object) -> Figure:
    """The inverse link through the data. Zeros and ones are hard to judge, so they also get their shares in bins."""
    identity = cases.estimate.likelihood.link.name == "identity"
    across = Axis("Fitted value" if identity else "Linear predictor", cases.eta)
    ax = style.axes(ax)
    note = ""
    if cases.study.outcome == "person-time" and cases.estimate.design.encoder.offsets:
        note = "An event that ends follow-up moves its row to the left, so judge the fit by the kind 'binned'."
    if (kept := np.isfinite(cases.eta)).any():
        eta = cases.eta[kept]
        weights = cases.weights[kept]
        steps = np.linspace(eta.min(), eta.max(), 200)
        ax.plot(
            steps, cases.estimate.likelihood.link.inverse(steps), color=style.ORANGE, linewidth=2, zorder=3, gid="curve"
        )
        if is_binary(cases.estimate):
            bins = equal_bins(eta, weights, int(np.clip(np.sqrt(weights.sum()) / 2, 2, 20)))
            totals, (centres, shares) = bin_means(bins, weights, eta, cases.y[kept])
            ax.scatter(
                centres, shares, marks.areas(totals, 26), style.INK, marker="D", linewidths=0, zorder=4, gid="bins"
            )
            note = "Diamonds: observed shares in bins."
    return marks.draw_rows(ax, cases, "Observed and fitted", across, Axis(cases.response_name, cases.y), note)


KINDS: Kinds = {"fit": fit}
