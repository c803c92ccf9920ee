import shlex
import sys

import pytest

from linkfit.cli import main


@pytest.fixture
def run(monkeypatch, capsys):
    """Run a command line, and return its status, output and errors."""

    def call(line):
        monkeypatch.setattr(sys, "argv", ["linkfit", *shlex.split(line)])
        try:
            status = main()
        except SystemExit as stop:
            status = stop.code
        return status or 0, *capsys.readouterr()

    return call


@pytest.fixture
def folder(frame, tmp_path, monkeypatch):
    """Work in a folder that holds the frame as d.csv."""
    monkeypatch.chdir(tmp_path)
    frame.to_csv("d.csv", index=False)
    return tmp_path
