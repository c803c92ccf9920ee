"""Run the command as ``python -m linkfit``."""

from linkfit.cli import main

main()
