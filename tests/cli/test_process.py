"""What only a real process shows: pipes and signals."""

import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
COMMAND = [sys.executable, "-m", "linkfit"]


def test_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as output:
        done = subprocess.run([*COMMAND, "lm", "example:quine", "Days ~ Age"], stdout=output, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "terminate"])
def test_signal_stops_quietly_and_leaves_nothing(tmp_path, number):
    with subprocess.Popen(
        [*COMMAND, "lm", "-", "y ~ x", "--save", "m.json"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        # A test run in the background would hand on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # More than a pipe holds, so the command is copying its input by the time that this returns.
        process.stdin.write(b"y,x\n" + b"1,2\n" * 1_000_000)
        process.stdin.flush()
        assert list(tmp_path.iterdir())
        process.send_signal(number)
        errors = process.communicate(timeout=60)[1]
    assert (process.returncode, errors, list(tmp_path.iterdir())) == (128 + number, b"", [])


def test_csv_on_standard_output_is_utf8_under_any_code_page():
    command = [*COMMAND, "design", "factorial", "Łódź=0:1", "x=0:1"]
    done = subprocess.run(command, capture_output=True, check=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "Łódź" in done.stdout.decode().splitlines()[0].split(",")
