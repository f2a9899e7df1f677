"""The command, run as a user runs it."""

import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "portwright"]


def portwright(folder, *words, env=None):
    """Fails the test on a traceback or an internal error, whatever the status."""
    done = subprocess.run(
        [*COMMAND, *words], cwd=folder, env={**os.environ, **(env or {})}, capture_output=True, timeout=600, check=False
    )
    assert b"Traceback" not in done.stderr and b"internal error" not in done.stderr, done.stderr.decode(
        errors="replace"
    )
    return done
