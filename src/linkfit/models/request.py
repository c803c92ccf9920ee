"""Turn a user's arguments into a request."""

from linkfit.data.open import open_data
from linkfit.formula.parser import parse_formula
from linkfit.matrices.request import Request, per_row


def make_request(
    formula: str, data: object, weights: object, freq: object, subset: object, event: object = None
) -> Request:
    """Take snapshots of a fit's arguments."""
    source = open_data(data, [name.name for name in parse_formula(formula).names if name.name != "."])
    arguments = (
        per_row("weights", weights, source),
        per_row("freq", freq, source),
        per_row("subset", subset, source),
    )
    return Request(formula, source, *arguments, event)
