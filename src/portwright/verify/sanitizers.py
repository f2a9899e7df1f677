"""The address and undefined-behaviour sanitizers, with gfortran's own checks, and what they report."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from portwright.run.project import Project, Recipe, Result
from portwright.verify.faults import Fault, Site, source_named

SETTINGS = {
    "ASAN_OPTIONS": "detect_leaks=0:alloc_dealloc_mismatch=0:detect_odr_violation=0:allocator_may_return_null=1"
    ":halt_on_error=0",
    "UBSAN_OPTIONS": "print_stacktrace=0",
}
_FLAGS = (
    *("-O1", "-g1", "-fsanitize=address,undefined", "-fsanitize-recover=address"),
    "-fno-sanitize=vptr,enum,nonnull-attribute,vla-bound",
)
_FRAME = re.compile(r"^ +#\d+ 0x\w+ in (.+) (\S+?):(\d+)(?::\d+)?$", re.MULTILINE)
_UNDEFINED = re.compile(r"^(\S+?):(\d+):(?:\d+:)? runtime error: (.*)", re.MULTILINE)
_ADDRESS = re.compile(r"ERROR: AddressSanitizer: (attempting [\w-]+|[\w-]+).*\n(?:(READ|WRITE) of size)?")
_FORTRAN = re.compile(r"At line (\d+) of file (\S+).*\nFortran runtime error: (.*)")


def sanitized(recipe: Recipe) -> Recipe:
    fortran_flags = (*recipe.fortran_flags, "-fcheck=bounds,pointer")
    return replace(recipe, flags=(*recipe.flags, *_FLAGS), fortran_flags=fortran_flags)


def sanitizer_faults(result: Result, project: Project) -> list[Fault]:
    return list(dict.fromkeys(_faults(os.fsdecode(result.stderr), project)))


def _site(project: Project, file: str, line: str, function: str = "") -> Site | None:
    name = source_named(project, file)
    return Site(str(name), int(line), re.split(r"[.(]", function)[0]) if name else None


def _faults(report: str, project: Project) -> Iterator[Fault]:
    for file, line, what in _UNDEFINED.findall(report):
        remedy = "the compiler may do anything here; use a wider type, or keep the value in range"
        yield Fault("undefined-behaviour", what, remedy, "UndefinedBehaviorSanitizer", _site(project, file, line))
    remedy = "check the bounds of the loop, and the size and lifetime of the array"
    for found in _ADDRESS.finditer(report):
        stack = report[found.end() :].partition("\n\n")[0]
        sites = (_site(project, file, line, function) for function, file, line in _FRAME.findall(stack))
        what = found[1].replace("SEGV", "invalid address") + (f", on a {found[2].lower()}" if found[2] else "")
        yield Fault("memory-error", what, remedy, "AddressSanitizer", next(filter(None, sites), None))
    for line, file, what in _FORTRAN.findall(report):
        yield Fault("memory-error", what, remedy, "gfortran's checks", _site(project, file, line))
