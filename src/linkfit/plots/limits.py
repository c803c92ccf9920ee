"""Choose the vertical range of effect plots, so that one wide interval or steep curve does not flatten all the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median_low

import numpy as np

from linkfit.arrays import Floats, Mask

Range = tuple[float, float] | None
_FLAT = 1 / 8
_POINTS_FOR_ONE_IN_A_TAIL = 50


@dataclass
class Heights:
    """What a panel draws: the values that must be in view, the data that need not be, and each interval's ends."""

    needed: list[Floats] = field(default_factory=list)
    optional: list[Floats] = field(default_factory=list)
    bands: list[Floats] = field(default_factory=list)


def in_tails(values: Floats) -> Mask:
    """Which of many values are the few highest and lowest. In view, a long tail would flatten the effect."""
    ordered = np.sort(_finite([values]))
    if not (few := len(ordered) // _POINTS_FOR_ONE_IN_A_TAIL):
        return np.zeros(len(values), dtype=bool)
    return np.asarray((values < ordered[few]) | (values > ordered[-1 - few]))


def _finite(parts: Sequence[Floats]) -> Floats:
    values = np.concatenate([np.empty(0), *map(np.ravel, parts)])
    return np.asarray(values[np.isfinite(values)])


def shared_range(panels: Sequence[Heights]) -> Range:
    """A range with all that is needed, and whatever else lies within reach of that. None if nothing varies."""
    needed = _finite([part for panel in panels for part in panel.needed])
    if not len(needed):
        return None
    bands = [band for panel in panels for band in panel.bands]
    # Each band has one vote, whether it is a curve of many steps or the bars of a few levels.
    # A reference level has no width, and so no say.
    widths = (_finite([band[1] - band[0]]) for band in bands)
    usual = [median_low(each[each > 0].tolist()) for each in widths if (each > 0).any()]
    reach = max(np.ptp(needed) / 2, 1.5 * median_low(usual or [0.0]))
    others = _finite([*bands, *(part for panel in panels for part in panel.optional)])
    shown = np.append(needed, others.clip(needed.min() - reach, needed.max() + reach))
    margin = 0.05 * np.ptp(shown)
    return (shown.min() - margin, shown.max() + margin) if margin > 1e-12 * np.abs(shown).max() else None


def panel_ranges(panels: Sequence[Heights]) -> list[Range]:
    """One range for all the panels, unless the tallest would flatten the others, which then share one of their own."""
    whole = shared_range(panels)
    order = sorted(range(len(panels)), key=lambda at: -_height(shared_range([panels[at]])))
    for count in range(1, len(panels)):
        rest = shared_range([panels[at] for at in order[count:]])
        if 0 < _height(rest) < _FLAT * _height(whole):
            return [whole if at in order[:count] else rest for at in range(len(panels))]
    return [whole] * len(panels)


def _height(limits: Range) -> float:
    return limits[1] - limits[0] if limits else 0.0


def overflow_notes(panel: Heights, low: float, high: float) -> list[str]:
    """What a caption should say of whatever does not fit in a range."""

    def beyond(parts: Sequence[Floats]) -> int:
        return sum(int(np.count_nonzero((part < low) | (part > high))) for part in parts)

    notes = ["The confidence limits run off the chart."] if beyond(panel.bands) else []
    if lost := beyond(panel.optional):
        notes.append(f"Off the chart: {lost:,} {'point' if lost == 1 else 'points'}.")
    return notes
