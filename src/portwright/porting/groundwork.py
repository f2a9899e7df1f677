"""What switching OpenMP on does to a program before any loop is ported, and the edits that make it harmless."""

import re
from collections.abc import Iterable, Mapping

from portwright.analysis.stack import Stacks
from portwright.emit import fortran_text
from portwright.emit.writer import writer_at
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.run.project import Project
from portwright.source.edits import Edit
from portwright.source.files import Language, Span

_LARGE_FRAME_BYTES = 2**18
_LARGE_VARIABLE_BYTES = 2**15
_C_OPENMP = re.compile(
    rb"^[ \t]*#[ \t]*(pragma[ \t]+omp\b|(if|elif).*\b_OPENMP\b)|_Pragma *\( *\" *omp\b", re.MULTILINE
)
_FORTRAN_OPENMP = re.compile(rb"^([ \t]*!|[cC*])\$(omp\b|[ \t&\d])|^#[ \t]*(if|elif).*\b_OPENMP\b", re.MULTILINE | re.I)
_OPENMP_SUM = re.compile(rb"(?i)(pragma[ \t]+|\$)omp\b([^\n]|\\\n)*\b(reduction|atomic|critical)\b")


def openmp_lines(project: Project) -> list[str]:
    """Each file's first line that `-fopenmp` gives a meaning."""
    places = []
    for name, data in project.files.items():
        if match := _C_OPENMP.search(data) or _FORTRAN_OPENMP.search(data):
            line = data.count(b"\n", 0, match.start()) + 1
            places.append(f"{name}:{line}")
    return places


def has_openmp_sums(project: Project) -> bool:
    """Whether the program's own directives may make its rounding depend on the number of threads."""
    return any(_OPENMP_SUM.search(data) for data in project.files.values())


def uses_openmp(project: Project) -> bool:
    return any(flag.startswith("-fopenmp") and flag != "-fopenmp-simd" for unit in project.units for flag in unit.flags)


def _is_reset_by_each_call(kind: t.Type) -> bool:
    element = kind.element if isinstance(kind, t.Array) else kind
    return isinstance(element, t.Record) and (element.initialised or not element.plain)


def _under_directives(function: t.Function) -> list[t.Stmt]:
    covered = [mark.covers for mark in function.marks if mark.kind == "openmp" and mark.covers]
    statements = (node for node in walk(*function.body) if isinstance(node, t.Stmt)) if covered else ()
    return [statement for statement in statements if any(span.contains(statement.span) for span in covered)]


def _to_save(function: t.Function, sizes: Mapping[t.Var, int]) -> list[t.Var]:
    return [
        var
        for var, size in sizes.items()
        if size >= _LARGE_VARIABLE_BYTES and sum(sizes.values()) >= _LARGE_FRAME_BYTES
        if function.is_main or not _is_reset_by_each_call(var.type)
    ]


def keep_off_the_stack(project: Project, program: t.Program, threaded: Iterable[t.Stmt]) -> dict[Edit, str]:
    """A `save` for each large Fortran local, with a note on it. gfortran keeps those in static memory, but with
    OpenMP puts them on the stack, which they overflow. Procedures that `threaded` code calls need their own."""
    fortran = [f for f in program.functions if f.language is Language.FORTRAN and not (f.pure or f.library)]
    if not fortran or uses_openmp(project) or any("-frecursive" in unit.flags for unit in project.units):
        return {}
    dormant = (statement for function in fortran for statement in _under_directives(function))
    stacks = Stacks(program)
    called_by_threads = {function.span for function in stacks.reachable([*threaded, *dormant])}
    edits: dict[Edit, str] = {}
    for function in fortran:
        if function.span in called_by_threads or not project.editable(function.span.file):
            continue
        file = program.files[function.span.file]
        large = _to_save(function, stacks.locals(function))
        start = function.span.start
        found = fortran_text.statements(file.data[start : function.span.end], file) if large else []
        if not found or re.match(r"[^=]*recursive.*(subroutine|function)", found[0].outline):
            continue
        # After the last declaration of any of them, or else just before the first executable statement.
        own = [var.span.start - start for var in large if var.span.file == file.path]
        actions = (s.span.start - start for s in function.body if s.span.file == file.path)
        first_action = min((at for at in actions if at > 0), default=0)
        before = [s for s in found if s.end <= first_action and s.ends_line]
        after = next((s for s in before if len(own) == len(large) and s.end > max(own)), before[-1] if before else None)
        if after is None or (after is found[0] and len(before) > 1):
            continue
        names = ", ".join(var.name for var in large)
        writer = writer_at(file, Span(file.path, start + after.start, start + after.end, 0), Language.FORTRAN)
        writer.comment("too large for the stack, where OpenMP would put it")
        writer.line(f"save {names}")
        note = f"`save {names}` keeps large local data of {function.name} off the stack, where OpenMP would move it."
        edits[Edit(file.path, start + after.end, start + after.end, writer.text())] = note
    return edits
