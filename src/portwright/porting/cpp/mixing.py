"""The Fortran that remains when only some procedures are translated."""

import re
from pathlib import Path

from portwright.emit.cpp import pins
from portwright.emit.cpp.bridges import forwarding
from portwright.front.fortran.dialect import dialect_of
from portwright.ir.fortran import tree as f
from portwright.run.project import Project

_SETS_MACRO = re.compile(rb"(?m)^#\s*(?:define|undef)\s+(\w+)")


def forwarding_sources(project: Project, part: f.Program) -> dict[Path, bytes]:
    """The files in which the code of each procedure of `part` has given way to a call of its translation."""
    forms = {project.relative(unit.path): dialect_of(unit).fixed_form for unit in project.units}
    changed = {}
    for file in part.files:
        path = Path(file.path)
        data = project.files[path]
        ending = "\r\n" if b"\r\n" in data else "\n"
        moved = [one for unit in file.units for one in (unit.procedures if isinstance(unit, f.Module) else (unit,))]
        removed: set[bytes] = set()
        for procedure in reversed(moved):
            assert procedure.code
            removed.update(_SETS_MACRO.findall(data, procedure.code.start, procedure.code.end))
            text = forwarding(procedure, path.with_suffix(".cpp").name, forms[path]).replace("\n", ending)
            changed[path] = data = data[: procedure.code.start] + text.encode() + data[procedure.code.end :]
        if pinned := pins.in_fortran(one for one in file.macros if one.name.encode() not in removed):
            changed[path] = data + (ending * (not data.endswith(b"\n")) + ending.join([*pinned, ""])).encode()
    return changed
