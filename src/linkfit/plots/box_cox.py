"""The likelihood of each power of a response."""

import numpy as np
from matplotlib.figure import Figure

from linkfit.diagnostics.box_cox import best_power, spell_power
from linkfit.plots import style
from linkfit.plots.cases import Cases, Kinds
from linkfit.render.rounding import percent

_STEPS = 41


def box_cox(cases: Cases, ax: object, *, level: float = 0.95) -> Figure:
    """The profile from 1 to beyond the interval, with the best and the recommended power."""
    best = best_power(cases.estimate, level)
    reach = best.profile.reach
    lower, upper = np.clip([best.lower, best.upper], -reach, reach)
    margin = max((upper - lower) / 2, 0.25)
    first, last = np.clip([min(lower, 1) - margin, max(upper, 1) + margin], -reach, reach)
    powers = np.union1d(np.linspace(first, last, _STEPS), np.linspace(lower, upper, _STEPS // 3))
    panel = style.axes(ax)
    panel.plot(powers, [best.profile(power) - best.peak for power in powers], color=style.BLUE, gid="profile")
    panel.axvspan(lower, upper, color=style.BLUE, alpha=0.15, linewidth=0, label=f"{percent(level)} interval")
    panel.plot(best.power, 0, "o", color=style.BLUE, clip_on=False, label=f"Best: {best.power:.3g}")
    name = style.shortened(cases.naming.of(cases.estimate.design.response.name))
    if best.step:
        advised = style.escaped(f"Recommended: {spell_power(name, best.recommended)}")
        panel.axvline(best.recommended, color=style.RED, linewidth=1.2, label=advised)
    panel.axvline(1, color=style.GREY, linestyle="--", linewidth=1, label="No transform")
    panel.margins(x=0)
    along = style.escaped(f"Power of {name} (0 is the logarithm)")
    style.name_axes(panel, "Box-Cox plot", along, "Log-likelihood, less its maximum")
    style.legend(panel)
    return style.figure_of(panel)


KINDS: Kinds = {"box_cox": box_cox}
