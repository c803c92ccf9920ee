"""What a model's coefficients add to, or as ratios multiply, in words."""

from linkfit.formula.syntax import Call, Name
from linkfit.reporting.subject import Subject
from linkfit.reporting.terms import Names

_SCALES = {
    "identity": "the {}",
    "probit": "the probit of the {}",
    "cauchit": "the cauchit of the {}",
    "sqrt": "the square root of the {}",
    "inverse": "the reciprocal of the {}",
    "inverse_squared": "the reciprocal of the squared {}",
}


def quantity(subject: Subject, names: Names, output: int = 0) -> str:
    """The quantity of one linear predictor, such as "the odds of low = 1"."""
    response = subject.estimate.design.response
    link = subject.estimate.likelihood.link.name
    ratio = subject.ratio
    name = names.of(response.name)
    if own := subject.wording(output, names).quantity:
        return own
    if subject.tabulated:
        return "the expected count"
    what = subject.event(names) or (names.of(subject.logged) if subject.logged else name)
    if ratio is None:
        scale = _SCALES.get(link, "the linear predictor for the {}")
        return f"{scale.format('probability' if response.event else 'mean')} of {what}"
    match subject.encoder.formula.offsets:
        case (Call("log", (Name(exposure),), ()),) if link == "log":
            return f"the {ratio.quantity} of {what} per unit of {names.of(exposure)}"
        case () if ratio.quantity == "rate":
            return f"the mean of {what}"
    if ratio.quantity == "probability" and subject.kind == "count":
        return f"the probability of {what} = 1"
    return f"the {ratio.quantity} of {what}"
