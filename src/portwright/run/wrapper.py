"""The program that stands in for a compiler while a project's own build runs."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from portwright.run.compiling import Driver, Setup
from portwright.run.process import Outcome
from portwright.source.commands import parse_command
from portwright.source.files import Language

SETUP_VARIABLE = "PORTWRIGHT_BUILD"
LOG_NAME = "commands.jsonl"

# CMake, Meson and configure try the compiler out; they must see it as it is.
_PROBE = re.compile(r"CMakeFiles/(CMakeTmp|CMakeScratch|Fortran[A-Z]|[\d.]+/)|meson-private|(^|[ /])conftest\b")


def _launch(argv: Sequence[str], cwd: Path) -> Outcome:
    """In the build's own session, so that ending the build ends the compiler."""
    done = subprocess.run(argv, cwd=cwd, capture_output=True, check=False)
    return Outcome(done.returncode, done.stdout, done.stderr, 0.0)


def main(compiler: str, words: Sequence[str]) -> int:
    # Taken out, so that a compiler that starts another, as ccache does, is watched once.
    settings = os.environ.pop(SETUP_VARIABLE, "")
    os.environ["PATH"] = os.pathsep.join(
        folder for folder in os.get_exec_path() if not (Path(folder) / ".portwright-wrappers").exists()
    )
    cwd = Path.cwd()
    command = parse_command(compiler, words, cwd)
    if not settings or command.mode == "other" or _PROBE.search(" ".join([f"{cwd}/", *words])):
        os.execv(compiler, [compiler, *words])
    setup = Setup(**json.loads(settings))
    if cwd.is_relative_to(setup.home) and not cwd.is_relative_to(Path(setup.tree).parent.parent):
        print(f"the build left its copy for {cwd}; use relative paths in it", file=sys.stderr)
        return 1
    if command.mode == "preprocess":
        fortran = command.sources[0].language is Language.FORTRAN
        outcome = _launch([compiler, *words, *(setup.fortran_flags if fortran else setup.c_flags)], cwd)
    else:
        outcome = Driver(compiler, cwd, setup, _launch).execute(command)
    sys.stdout.buffer.write(outcome.stdout)
    sys.stderr.buffer.write(outcome.stderr)
    if outcome.ok:
        with (Path(setup.tree).parent / LOG_NAME).open("ab", buffering=0) as log:
            log.write(json.dumps([compiler, str(cwd), words]).encode() + b"\n")
    return outcome.status if outcome.status >= 0 else 128 - outcome.status
