"""The process of the `linkfit` command, which is also ``python -m linkfit``."""

import gc


def run() -> None:
    """Run the command in a process that is its own to tune. Other programs call `linkfit.cli.main`."""
    # Start-up makes up to 400,000 objects that last, and sweeps make no cycles, so early collections free little.
    gc.set_threshold(500_000)
    from linkfit.cli import main

    try:
        main()
    finally:
        # Python would search all objects for cycles, several times, on its way out.
        gc.freeze()


if __name__ == "__main__":
    run()
