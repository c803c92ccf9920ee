"""A surface's predictions with their intervals, in the response's own units."""

from typing import NamedTuple

import numpy as np

from linkfit.arrays import Floats
from linkfit.inference.distributions import critical
from linkfit.inference.forms import Forms, margins
from linkfit.surface.surface import Surface


class Predictions(NamedTuple):
    """A value for each point. The intervals, for that value and for one new run, have their lower ends first."""

    predicted: Floats
    confidence: Floats
    prediction: Floats


def predictions(surface: Surface, forms: Forms, level: float) -> Predictions:
    """Those at the points whose `forms` are given."""
    estimate = surface.estimate
    scale = surface.scale
    ends = scale.sign * np.array([[-1.0], [1.0]])
    mean = margins(estimate, forms, level)
    run = critical(level, estimate.df_dispersion) * np.sqrt(forms.errors**2 + estimate.dispersion)
    return Predictions(*(scale.back(forms.values + margin) for margin in (0.0, ends * mean, ends * run)))
