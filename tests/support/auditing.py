"""Programs that mark their own faults: `expect CODE VARIABLE` in a comment, then `fixed` if a fix is due."""

import re
import subprocess

from portwright.audit.fixes import patched
from portwright.audit.meetings import Certainty
from portwright.audit.static import audit_program
from portwright.source.diffs import unified_diff
from support.parsing import parse

COMPILERS = {".c": "gcc", ".cpp": "g++", ".f90": "gfortran", ".f": "gfortran"}


def certain_faults(folder, text, name):
    program = parse(folder, text, name, ["-fopenmp"])
    audit = audit_program(program)
    assert not audit.gaps, audit.gaps
    return program, [fault for fault in audit.faults if fault.certainty is Certainty.CERTAIN]


def git_apply(folder, diff):
    done = subprocess.run(["git", "apply"], cwd=folder, input=diff, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr


def assert_compiles(path):
    command = [COMPILERS[path.suffix], "-fopenmp", "-fsyntax-only", path.name]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()


def assert_audit(folder, text, name):
    """Exactly the marked faults are found; and with all fixes applied, exactly those that had none."""
    expected = [
        (number, code, variable, bool(fixed))
        for number, line in enumerate(text.splitlines(), start=1)
        for code, variable, fixed in re.findall(r"expect ([\w-]+) ([\w>.-]+)( fixed)?", line)
    ]
    program, faults = certain_faults(folder, text, name)
    assert_compiles(folder / name)
    found = [(f.span.line, f.code, f.variable, bool(f.fix)) for f in faults]
    assert sorted(found) == sorted(expected), set(found) ^ set(expected)
    path = folder / name
    for _ in range(2):  # of two fixes that clash, one waits for the second round
        for data in patched(program.files, [fault.fix for fault in faults]).values():
            git_apply(folder, unified_diff(path.relative_to(folder), path.read_bytes(), data))
            assert_compiles(path)
            program, faults = certain_faults(folder, path.read_bytes(), name)
    assert sorted((f.code, f.variable) for f in faults) == sorted(e[1:3] for e in expected if not e[3]), faults
    return path.read_bytes().decode()
