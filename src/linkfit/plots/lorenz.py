"""How well the predictions put the rows in order: the Lorenz curve and the ROC curve."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError
from linkfit.plots import exposure, marks, style
from linkfit.plots.cases import Cases, Kinds
from linkfit.prediction.observed import Outcomes, observe
from linkfit.prediction.ranking import Ranking, by_chance, by_rate
from linkfit.prediction.scores import is_binary
from linkfit.prediction.tally import Tally

_STEPS = 1_000


def gini(cases: Cases, ax: object, *, data: object = None, unseen: str = "error") -> Figure:
    """The share of the response against the share of the exposure, from the lowest prediction up."""
    binary = is_binary(cases.estimate)
    ranking, totals, rows = _ranked(cases, "gini", by_chance if binary else by_rate, data, unseen)
    ax = style.axes(ax, size=(5.4, 5.2))
    passed, meaning = ranking.passed, "Gini is twice the area between the curve and the diagonal."
    if binary:
        # That ranking passes the non-events alone, and a Lorenz curve passes all trials.
        passed = np.average(np.array(ranking), axis=0, weights=totals)
        best = [0, totals[0] / totals.sum(), 1], [0, 0, 1]
        ax.plot(*best, ":", color=style.GREY, linewidth=1.2, label="A perfect order", gid="perfect")
        meaning = "Gini is 2 AUC - 1: the area between the curve and the diagonal, over that of a perfect order."
    _curve(ax, 1 - passed[::-1], 1 - ranking.found[::-1], f"Gini = {ranking.gini:.3f}", "upper left")
    counted = style.literal(cases.event or cases.naming.of(cases.estimate.design.response.name))
    across = f"Share of {'trials' if binary else 'exposure'}, from the lowest prediction up"
    return marks.finish(ax, "Lorenz curve", across, f"Share of {counted}", rows, meaning)


def roc(cases: Cases, ax: object, *, data: object = None, unseen: str = "error") -> Figure:
    """The true against the false positive rate, as the threshold falls."""
    if not is_binary(cases.estimate):
        raise LinkfitError("The 'roc' plot is for a binomial response. Use the kind 'gini'.")
    ranking, _, rows = _ranked(cases, "roc", by_chance, data, unseen)
    ax = style.axes(ax, size=(5.4, 5.2))
    _curve(ax, ranking.passed, ranking.found, f"AUC = {ranking.area:.3f}", "lower right")
    title = f"ROC curve for {style.literal(cases.event, 80)}" if cases.event else "ROC curve"
    return marks.finish(ax, title, "False positive rate (1 - specificity)", "True positive rate (sensitivity)", rows)


def _ranked(
    cases: Cases, kind: str, tally_of: Callable[[Outcomes], Tally], data: object, unseen: str
) -> tuple[Ranking, Floats, str]:
    """The curve, the two totals that it has shares of, and a note on the rows."""
    observed = observe(cases.estimate, data, unseen)
    tally, count, negative = observed.sum(
        lambda rows: (tally_of(rows), rows.freq.sum(), rows.weights[rows.y < 0].sum())
    )
    if negative:
        raise LinkfitError(f"The {kind!r} plot shows shares of a total, but some responses are negative. Use 'lift'.")
    totals = tally.totals[1].sum(axis=1)
    if not totals.all():
        raise LinkfitError(f"The {kind!r} plot has nothing to rank, as every response is the same. Give more rows.")
    ranking = Ranking.of(tally)
    if np.isnan(ranking.area):
        raise LinkfitError(f"The {kind!r} plot needs a prediction for every row. Leave out those that get NaN.")
    return ranking, totals, exposure.rows_note(data, count)


def _curve(ax: Axes, x: Floats, y: Floats, measure: str, corner: Literal["upper left", "lower right"]) -> None:
    marks.diagonal(ax)
    ax.plot(*_thinned(x, y), color=style.BLUE, linewidth=1.8, label=measure, gid="curve")
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    ax.legend(loc=corner, fontsize=style.NORMAL, edgecolor="none")


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The first and last point in each short stretch of a rising curve, so that its jumps and corners stay."""
    if len(x) <= 2 * _STEPS:
        return x, y
    moves = np.diff(np.floor((x + y) * (_STEPS / 2))) != 0
    kept = np.append(True, moves) | np.append(moves, True)
    return x[kept], y[kept]


KINDS: Kinds = {"gini": gini, "roc": roc}
