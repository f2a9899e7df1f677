"""Translates Fortran to C++, and runs both."""

import subprocess

from portwright.emit.cpp.project import translate
from portwright.front.fortran.faithful.program import read_program
from portwright.source.files import CompileUnit, Language


def translated(folder, sources, flags=()):
    """The C++ files' text by name. `sources` maps names to Fortran, modules first; `.h` and `.inc` are only written."""
    for name, text in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    units = [CompileUnit(folder / name, Language.FORTRAN, tuple(flags)) for name in _compiled(sources)]
    return {name: data.decode() for name, data in translate(read_program(units, folder)).items()}


def _compiled(sources):
    return [name for name in sources if not name.endswith((".h", ".inc"))]


def _output(folder, build):
    built = subprocess.run([*build, "-o", "program"], cwd=folder, capture_output=True, text=True, timeout=300)
    assert built.returncode == 0, built.stderr[:4000]
    ran = subprocess.run(["./program"], cwd=folder, capture_output=True, stdin=subprocess.DEVNULL, timeout=60)
    return ran.returncode, ran.stdout.decode("latin-1")


def agree(folder, sources, flags=(), cpp_flags=()):
    """Asserts that gfortran's build and the translation print the same and end alike. Gives the C++ by name."""
    files = translated(folder, sources, flags)
    for name, text in files.items():
        (folder / "cpp" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "cpp" / name).write_text(text)
    expected = _output(folder, ["gfortran", "-w", "-std=legacy", *flags, *_compiled(sources)])
    assert expected[1].strip()
    own = [name for name in files if name.endswith(".cpp")]
    assert _output(folder / "cpp", ["g++", "-std=c++17", *cpp_flags, *own]) == expected
    return files
