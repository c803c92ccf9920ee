"""Errors, warnings and advice, in the command's terms."""

import re
import shlex
import sys

from cyclopts import MissingArgumentError, UnusedCliTokensError

_OPTIONS = (
    "event|family|link|firth|zero|hurdle|dispersion|weights|freq|subset|unseen|interval|baseline|coding|lambdas|sheet|sep|decimal|encoding"
    "|header_row|names|skip|date_order|missing|folds|unpenalized|seed|outcome|columns|base|at|data|scale"
    "|resolution|runs|generators|blocks|levels|replicates|step|total|lower|center|inscribed"
)
# These occur in results too, so each is something that a user's own text would hardly hold.
_CALLS = (
    (r"lk\.doe\.optimal\(augment=\)", "linkfit design optimal --augment"),
    (r"lk\.doe\.augment(\(data\))?", "linkfit design augment"),
    (r"(?<=[Uu]se )optimize\(\)", "--optimize"),
    (r"(?<=[Uu]se )means\(\)", "--means"),
    (r"(?<=[Uu]se )marginal\(\)", "--marginal"),
    (r"(?<=and )steepest\(\)", "the library's steepest()"),
    (r"(?<=that )step\(\)", "--step"),
    (r'plot\("half_normal"\) or plot\("pareto"\)|plot\("contour"\)', "--report"),
    (r"plot\('residuals'\)", "the residual plots in --report"),
    (r"\bcheck\(\)(?= looks)", "--check"),
    (r"\bwith_dispersion\(\)", "a quasi family"),
)
_SPELLINGS = (
    (r" to lk\.read", ""),
    (r"lk\.options\(memory=\.\.\.\)", "--memory"),
    (r"family=lk\.NegativeBinomial\(theta=(\w+)\)", r"--family negbin --theta \1"),
    (r"family=lk\.Tweedie\(power=([\d.]+)\)", r"--family tweedie --power \1"),
    (r"^extra_runs", "--extra-runs"),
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
_CODING = re.compile(r"coding=\{'.+?\)\}")
_RANGE = re.compile(r"'(.+?)': \((\S+), (\S+?)\)")


def tell(kind: str, message: object) -> None:
    """Write a message to standard error, in the command's terms."""
    if isinstance(message, UnusedCliTokensError):
        extra = shlex.join(message.unused_tokens or ())
        message = f"Too many arguments: {extra}. Put quotes around a formula or a glob."
    elif isinstance(message, MissingArgumentError) and message.argument and not message.unused_tokens:
        command = " ".join(["linkfit", *(message.command_chain or ())])
        message = f"{message.argument.name} needs a value. {command} --help says which, and has an example."
    first, *excerpt = str(message).split("\n")
    print(f"linkfit: {kind}: {_as_options(respelled(first))}", *excerpt, sep="\n", file=sys.stderr)


def respelled(sentence: str) -> str:
    """A sentence with the library's calls spelled as the commands and options that do the same."""
    for pattern, spelling in _CALLS:
        sentence = re.sub(pattern, spelling, sentence)
    return sentence


def _coding_option(match: re.Match[str]) -> str:
    return shlex.join(["--coding", *("{}={}:{}".format(*each) for each in _RANGE.findall(match[0]))])


def _as_options(message: str) -> str:
    for pattern, spelling in _SPELLINGS:
        message = re.sub(pattern, spelling, message)
    message = _CODING.sub(_coding_option, message)
    return _KEYWORD.sub(lambda match: f"--{match[1].replace('_', '-')}{' ' * (match['valued'] is not None)}", message)
