"""Where a grid holds the variables that were not asked about."""

from collections.abc import Iterable, Iterator, Mapping

from linkfit.effects import curve, frames
from linkfit.effects.variables import Settings, averaged_levels
from linkfit.errors import listing
from linkfit.fitting.estimate import Estimate


def held_values(estimate: Estimate, names: Iterable[str], settings: Settings) -> dict[str, object]:
    """For each of some columns that has no setting, "averaged" or its mean."""
    others = [estimate.inputs[name] for name in names if name not in settings]
    return {
        each.name: "averaged" if averaged_levels(estimate, each) else float(each.typical.labels[0]) for each in others
    }


def held_notes(estimate: Estimate, held: Mapping[str, object]) -> Iterator[str]:
    """Which factors were averaged, and where numbers were held."""
    if factors := [name for name, value in held.items() if isinstance(value, str)]:
        where = "" if curve.has_link(estimate.likelihood, "identity") else ", on the link scale"
        yield f"Averaged equally over the levels of {listing(factors)}{where}."
    times = estimate.design.times
    numbers = [
        name if name in times else f"{name} = {frames.spelled(value)}"
        for name, value in held.items()
        if name not in factors
    ]
    if numbers:
        yield f"Held at the mean: {listing(numbers)}."
