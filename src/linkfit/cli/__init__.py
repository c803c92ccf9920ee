"""The `linkfit` command."""

import io
import os
import re
import sys
import warnings

from cyclopts import CycloptsError

from linkfit.cli.commands import app
from linkfit.errors import LinkfitError

_KEYWORD = re.compile(
    r"\b(event|family|link|firth|weights|freq|subset|unseen|baseline|coding|lambdas|memory|sheet|sep|decimal|encoding|header_row|date_order|missing)"
    r"=(True\b)?"
)


def main() -> None:
    """Run the command. A user's mistake gives one message and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: _tell("warning", message)
        try:
            app(exit_on_error=False, print_error=False, result_action="return_value")
            sys.stdout.flush()
        except (LinkfitError, CycloptsError) as error:
            _tell("error", error)
            sys.exit(2)
        except BrokenPipeError:
            # The reader has all that it wants. Python must not complain when it flushes on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)


def _tell(kind: str, message: object) -> None:
    """Write a message, with the library's keyword arguments spelled as the command's options."""
    first, *excerpt = str(message).replace(" to lk.read", "").split("\n")
    first = _KEYWORD.sub(lambda match: f"--{match[1].replace('_', '-')}{'' if match[2] else '='}", first)
    print(f"linkfit: {kind}: {first}", *excerpt, sep="\n", file=sys.stderr)
