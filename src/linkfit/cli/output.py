"""What a command does with its fit."""

from dataclasses import dataclass

from cyclopts import Parameter

from linkfit.models.choice import Choice


@Parameter(name="*", group="Results")
@dataclass(frozen=True)
class Output:
    """What to do with the fit.

    Parameters
    ----------
    step
        Choose among the formula's terms by AIC, and show the path.
    """

    step: bool = False


SUMMARY = Output()


def deliver(fit: Choice, output: Output) -> None:
    """Print a fit, after any choice of terms."""
    if output.step:
        fit = fit.step()
        assert fit.steps is not None
        print(fit.steps.to_string(index=False, na_rep=""), end="\n\n")
    print(fit)
