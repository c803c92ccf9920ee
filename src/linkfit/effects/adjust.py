"""P-values and intervals that hold for a whole family of comparisons."""

from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats
from linkfit.inference.distributions import criticals, two_sided

METHODS = ("tukey", "dunnett", "holm", "bonferroni", "none")


class Adjusted(NamedTuple):
    """Each comparison's p-value, and the half-width of its interval in standard errors."""

    p_values: Floats
    reach: Floats


def adjust(method: str, statistics: Floats, root: Floats, df: Floats, levels: int, level: float) -> Adjusted:
    """Adjust one family of t statistics. The rows of `root` give their covariances, and they compare some `levels`."""
    count = len(statistics)
    if method in ("holm", "bonferroni") or count == 1:
        return Adjusted(stepped(method, two_sided(statistics, df)), criticals(1 - (1 - level) / count, df))
    from linkfit.effects import maxima  # Here, as it takes long to import.

    if method == "tukey":
        tail = maxima.range_tail(levels)
        count = levels * (levels - 1) // 2
    else:
        unit = root / np.linalg.norm(root, axis=1, keepdims=True)
        tail = maxima.factor_tail(maxima.one_factor(unit @ unit.T))
    p_values = [maxima.studentized(tail, abs(t), own) for t, own in zip(statistics.tolist(), df.tolist(), strict=True)]
    distinct, which = np.unique(df, return_inverse=True)
    reach = np.array([maxima.quantile(tail, count, level, own) for own in distinct.tolist()])
    return Adjusted(np.maximum(p_values, two_sided(statistics, df)), reach[which])


def stepped(method: str, p_values: Floats) -> Floats:
    """Holm's p-values, or else Bonferroni's."""
    count = len(p_values)
    if method != "holm":
        return np.minimum(count * p_values, 1)
    order = np.argsort(p_values)
    adjusted = np.empty(count)
    adjusted[order] = np.maximum.accumulate(np.arange(count, 0, -1) * p_values[order])
    return np.minimum(adjusted, 1)
