"""The `linkfit` command."""

import io
import os
import signal
import sys
import warnings

from cyclopts import CycloptsError

from linkfit.cli.app import app
from linkfit.cli.messages import tell
from linkfit.errors import LinkfitError


def main() -> None:
    """Run the command. A user's mistake gives one message and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Unwinding removes half-written files and the copy of standard input, which dying at once would leave.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: tell("warning", message)
            app(sys.argv[1:], exit_on_error=False, print_error=False, result_action="return_value")
        sys.stdout.flush()
    except (LinkfitError, CycloptsError) as error:
        tell("error", error)
        sys.exit(2)
    except BrokenPipeError:
        # The reader has all that it wants.
        _discard_output()
        sys.exit(141)
    except OSError as error:
        tell("error", error)
        _discard_output()
        sys.exit(1)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _discard_output() -> None:
    """Keep Python from failing again when it flushes on exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
