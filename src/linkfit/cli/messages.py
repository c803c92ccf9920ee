"""Errors and warnings, in the command's terms."""

import re
import shlex
import sys

from cyclopts import UnusedCliTokensError

_OPTIONS = (
    "event|family|link|firth|zero|hurdle|dispersion|weights|freq|subset|unseen|interval|baseline|coding|lambdas|sheet|sep|decimal|encoding"
    "|header_row|names|skip|date_order|missing|folds|unpenalized|seed|outcome|columns|base|at|data|scale"
)
_SPELLINGS = (
    (r" to lk\.read", ""),
    (r"lk\.options\(memory=\.\.\.\)", "--memory"),
    (r"family=lk\.NegativeBinomial\(theta=(\w+)\)", r"--family negbin --theta \1"),
    (r"family=lk\.Tweedie\(power=([\d.]+)\)", r"--family tweedie --power \1"),
    (r"coding=\{'(.+?)': \((\S+), (\S+)\)\}", r"--coding \1=\2:\3"),
    (r"lk\.load\(path, data=\.\.\.\)", "--data with the data that it was fitted to"),
    (r"load without data= and use predict\(\)", "use linkfit predict or linkfit score"),
    (r"to_sql\(\)", "linkfit sql"),
    (r"^goal must", "--optimize must"),
    (r"^(alpha|seed) (?=is|must)", r"--\1 "),
    (r" or a NumPy Generator", ""),
    (r"folds=None", "--folds none"),
    (r"folds, a column or an array", "folds or a column"),
    (r"lambdas=np\.geomspace\((\S+), (\S+), \d+\)", r"--lambdas with values from \1 down to \2"),
)
_KEYWORD = re.compile(rf"(?<![^ (])({_OPTIONS})=(?:True\b|(?=[ .,:)]|$)|(?P<valued>))")


def tell(kind: str, message: object) -> None:
    """Write a message to standard error, with the library's keyword arguments spelled as the command's options."""
    if isinstance(message, UnusedCliTokensError):
        extra = shlex.join(message.unused_tokens or ())
        message = f"Too many arguments: {extra}. Put quotes around a formula or a glob."
    first, *excerpt = str(message).split("\n")
    for pattern, spelling in _SPELLINGS:
        first = re.sub(pattern, spelling, first)
    first = _KEYWORD.sub(lambda match: f"--{match[1].replace('_', '-')}{' ' * (match['valued'] is not None)}", first)
    print(f"linkfit: {kind}: {first}", *excerpt, sep="\n", file=sys.stderr)
