"""The list of commands."""

from cyclopts import App, Parameter

from linkfit.cli.commands import glm, lasso, lm, loglin, multinom, ordinal, ridge, rsm
from linkfit.cli.saved import predict, rates, score, sql

app = App(
    name="linkfit",
    help="""Fit regression models from R formulas.

Example: linkfit glm example:birthwt "low ~ age + smoke" --family binomial""",
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
)
app.command("linkfit.cli.designs:app", name="design", help="Plan an experiment, and write its run sheet.")
for command in (lm, glm, multinom, ordinal, loglin, ridge, lasso, rsm, predict, score, sql, rates):
    app.command(command)
