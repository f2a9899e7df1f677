"""Fortran snippets as trees, and as programs run with gfortran."""

import subprocess
import textwrap

from portwright.ir import tree as t
from portwright.ir.check import check_program
from portwright.ir.walk import walk
from support import sketch as sketching
from support.parsing import parse


def read(tmp_path, text, name="t.f90", flags=()):
    program = parse(tmp_path, text, name, flags)
    assert check_program(program) == []
    return program


def subroutine(declarations, code):
    return f"subroutine s()\n{textwrap.dedent(declarations)}\n{textwrap.dedent(code)}\nend\n"


def function_named(program, name):
    return next(function for function in program.functions if function.name == name)


def sketch_of(tmp_path, text, name="t.f90", flags=(), function="s"):
    return sketching.sketch(function_named(read(tmp_path, text, name, flags), function))


def nodes(program, kind):
    return [node for function in program.functions for node in walk(*function.body) if isinstance(node, kind)]


def variables(program, function="s"):
    return {
        node.var.name: node.var for node in walk(*function_named(program, function).body) if isinstance(node, t.Ref)
    }


def run_with_gfortran(tmp_path, text, name="oracle.f90", flags=()):
    (tmp_path / name).write_text(text)
    subprocess.run(["gfortran", "-w", *flags, name, "-o", "oracle"], cwd=tmp_path, check=True)
    return subprocess.run(["./oracle"], cwd=tmp_path, check=True, capture_output=True, text=True).stdout
