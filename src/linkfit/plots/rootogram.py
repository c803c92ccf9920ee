"""The rootogram: how often each count occurs, against how often the model expects it."""

import math

import numpy as np
from matplotlib.figure import Figure

from linkfit.arrays import Floats
from linkfit.errors import LinkfitError
from linkfit.fitting import per_row
from linkfit.fitting.estimate import Estimate
from linkfit.linalg.rows import Block
from linkfit.parallel.values import quantiles
from linkfit.plots import marks, style
from linkfit.plots.cases import Cases, Kinds

_MOST_BARS = 40
_SHOWN_SHARE = 0.995


def has_counts(estimate: Estimate) -> bool:
    """Whether the responses are counts, or successes in trials, with a whole distribution."""
    likelihood = estimate.likelihood
    if likelihood.response_type.kind not in ("count", "proportion") or not likelihood.has_density:
        return False
    return not estimate.spec.surveyed and bool(likelihood.distributional or estimate.counted)


def _units(estimate: Estimate, block: Block) -> Floats:
    """What a row's response is multiplied by to give a count."""
    if parts := estimate.likelihood.distributional:
        return 1 / parts.step(block.sizes())
    totalled = estimate.family.response == "proportion" or estimate.counted == "totals"
    return block.sizes() if totalled else np.ones(len(block.y))


def _tallies(estimate: Estimate, ends: Floats, block: Block) -> Floats:
    """The rows observed and expected to have a count over each of some ends."""
    units = _units(estimate, block)
    repeats = block.prior() * block.counts() / units
    coef = estimate.solution.coef
    if parts := estimate.likelihood.distributional:
        eta = estimate.index.predictors(block, coef)
        above = (parts.above(end / units, eta, block.sizes()) for end in ends)
    else:
        cdf, mean = estimate.family.cdf, np.maximum(per_row.fitted(estimate.glm, coef, block), 1e-100)
        assert cdf is not None
        above = (1 - cdf(end / units, mean, units, 1.0) for end in ends)
    return np.array([[repeats @ (np.rint(block.y * units) > end) for end in ends], [repeats @ each for each in above]])


def rootogram(cases: Cases, ax: object) -> Figure:
    """Bars for the observed frequencies hang from the expected ones, so that misfit shows at the axis."""
    estimate = cases.estimate
    if not has_counts(estimate):
        raise LinkfitError("A rootogram needs counts with a distribution, as of a Poisson or negbin fit. Use 'qq'.")
    counts = np.rint(cases.y * estimate.rows.join(lambda block: _units(estimate, block)))
    top = int(quantiles(cases.counts, counts, np.array([_SHOWN_SHARE]))[0])
    width = max(math.ceil(top / _MOST_BARS), 1)
    # Zero keeps a bar of its own, and the last bar holds all higher counts.
    ends = np.append(-1.0, np.arange(0, top + width, width))
    observed, expected = -np.diff(estimate.rows.sum(lambda block: _tallies(estimate, ends, block)), append=0.0)
    shown = len(ends) - (max(observed[-1], expected[-1]) < 0.05)
    observed, expected = np.sqrt(np.maximum([observed[:shown], expected[:shown]], 0.0))
    places = np.arange(shown)
    ax = style.axes(ax)
    ax.use_sticky_edges = False
    ax.bar(
        places, observed, 0.85, expected - observed, color="#CCE3F0", edgecolor=style.BLUE, linewidth=0.6, gid="bars"
    )
    ax.plot(places, expected, "o-", color=style.INK, ms=3, linewidth=1.2, gid="expected")
    marks.guides(ax, y=[0], dashed=False)
    names = [*(f"{end:,.0f}" for end in ends[1:]), f">{ends[-1]:,.0f}"]
    stride = math.ceil(shown / (12 if top < 100 else 7))
    ticks = [*places[: max(shown - 1 - stride // 2, 1) : stride], places[-1]]
    ax.set_xticks(ticks, [names[at] for at in ticks])
    ax.grid(False, axis="x")
    notes = (
        "The line is what the model expects. A bar that ends below 0 is a count that occurs more often than that.",
        f"Apart from 0, each bar holds {width:,} counts, up to its label." if width > 1 else "",
    )
    name = "Successes" if estimate.likelihood.response_type.kind == "proportion" else cases.response_name
    return marks.finish(ax, "Hanging rootogram", name, "√Frequency", *notes)


KINDS: Kinds = {"rootogram": rootogram}
