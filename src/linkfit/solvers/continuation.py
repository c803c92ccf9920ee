"""The minimum of a likelihood in parts with one linear form of its coefficients held, at one value after another."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from linkfit.arrays import Floats
from linkfit.linalg.gram import Along, Gram, factorize
from linkfit.solvers.anchored import anchored_fit, newton_search
from linkfit.solvers.newton import minimize
from linkfit.solvers.objective import Objective
from linkfit.solvers.saturation import damped

_PRECISION = 1e-8
_MOST_STEPS = 80
_AMPLE = 100.0


@dataclass(frozen=True)
class Continuation:
    """Each search starts from the minima at the nearest values so far, which it keeps in `found`.

    Holding a form only raises the deviance. So a low minimum lies near one of the objective's own, or of its `rivals`.
    """

    objective: Objective
    form: Floats
    found: dict[float, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, objective: Objective, form: Floats, coef: Floats) -> "Continuation":
        """The continuation from a minimum, with every coefficient free to leave any limit."""
        return cls(replace(objective, limit=None), form, {float(form @ coef): coef})

    @cached_property
    def _shortest(self) -> Floats:
        """The move that raises the form by one, and changes the predictors least."""
        return Along.of(factorize(self.objective.metric, self.objective.spanning), self.form).path

    def lowest(self, value: float, enough: float) -> float:
        """The least deviance at a value, or infinity if no start is valid. One under `enough` ends the search."""
        nearest = sorted(self.found, key=lambda known: abs(known - value))
        starts = [self.found[nearest[0]], *self.objective.rivals]
        if len(nearest) > 1:
            near, far = nearest[:2]
            starts.insert(0, self.found[near] + (self.found[far] - self.found[near]) * (value - near) / (far - near))
        least = math.inf
        for start in starts:
            deviance, coef = self._descend(start + (value - self.form @ start) * self._shortest)
            if deviance < least:
                least = deviance
                self.found[value] = coef
            if least < enough:
                break
        return least

    def _invert(self, gram: Gram) -> Along:
        # The curvature along the form has no part in a step, and need not be positive. Make it so,
        # unless the form's square would fill in the diagonal block.
        if np.count_nonzero(self.form[: len(gram.diagonal)]) <= 1:
            gram = gram.plus_square(self.form * math.sqrt(_AMPLE * self.objective.length(self._shortest)))
        return Along.of(damped(self.objective, gram), self.form)

    def _descend(self, start: Floats) -> tuple[float, Floats]:
        if (point := anchored_fit(self.objective, self._invert, start)) is None:
            return math.inf, start
        assert point.gram is not None
        search = newton_search(self.objective, self._invert, _PRECISION, _MOST_STEPS)
        point = minimize(search, point, self._invert(point.gram))[0].point
        return point.value, point.coef
