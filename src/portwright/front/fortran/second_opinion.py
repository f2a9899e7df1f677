"""Tells a syntax error from valid Fortran that this front end cannot read, by asking gfortran."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from portwright.front.fortran.dialect import joined_flags
from portwright.front.fortran.scanner import Statement
from portwright.run.process import run
from portwright.source.files import CompileUnit, decode

_ERROR = re.compile(r"^(.+?):(\d+):\d+: Error: ((?:Syntax error|Unclassifiable|Invalid|Expected|Missing).*)", re.M)
_READING_FLAGS = ("-I", "-D", "-U", "-cpp", "-std=", "-ffixed", "-ffree", "-fdec", "-fcray", "-fdollar", "-fd-lines")


def reject_syntax_errors(unit: CompileUnit, unreadable: Sequence[Statement]) -> None:
    """Only an error on one of the `unreadable` statements counts. Without gfortran they all stay opaque."""
    compiler = shutil.which("gfortran") if unreadable else None
    if compiler is None:
        return
    flags = [flag for flag in joined_flags(unit.flags) if flag.startswith(_READING_FLAGS)]
    argv = [
        compiler,
        "-fsyntax-only",
        "-w",
        "-fdiagnostics-plain-output",
        "-fcoarray=single",
        "-ffree-line-length-none",
        *flags,
        str(unit.path),
    ]
    with tempfile.TemporaryDirectory() as folder:
        outcome = run(argv, cwd=folder, env={"LC_ALL": "C"}, timeout=60)
    for file, line, message in _ERROR.findall(decode(outcome.stderr)):
        for statement in unreadable:
            last = statement.lines[-1].number
            if Path(file).name == Path(statement.span.file).name and statement.span.line <= int(line) <= last:
                raise statement.error(
                    f"gfortran rejects this: {message.replace(' at (1)', '')}", "correct the statement"
                )
