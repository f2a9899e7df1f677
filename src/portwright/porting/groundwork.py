"""What switching OpenMP on does to a program before any loop is ported, and the edits that make it harmless."""

import math
import re
from collections.abc import Iterable

from portwright.emit import fortran_text
from portwright.emit.writer import writer_at
from portwright.ir import tree as t
from portwright.ir.walk import loops_in, walk
from portwright.run.project import Project
from portwright.source.edits import Edit
from portwright.source.files import Language, Span

_LARGE_BYTES = 2**18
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


def _constant(expr: t.Expr | None) -> int | None:
    match expr:
        case t.Const(value=int(value)) | t.Symbol(value=value):
            return value
        case t.Convert() | t.Unary(op="()" | "+"):
            return _constant(expr.operand)
        case t.Unary(op="-") if (inner := _constant(expr.operand)) is not None:
            return -inner
        case t.Binary() if (a := _constant(expr.left)) is not None and (b := _constant(expr.right)) is not None:
            power = a**b if expr.op == "**" and 0 <= b < 64 else None
            return {"+": a + b, "-": a - b, "*": a * b, "/": int(a / b) if b else None, "**": power}.get(expr.op)
        case t.Intrinsic(name="min" | "max") if None not in (values := [_constant(arg) for arg in expr.args]):
            return (min if expr.name == "min" else max)(value or 0 for value in values)
    return None


def _bytes(kind: t.Type, program: t.Program) -> int:
    """0 where the size is not a constant."""
    match kind:
        case t.Scalar():
            return kind.bits // 8
        case t.Text():
            return _constant(kind.length) or 0
        case t.Record():
            return sum(_bytes(field, program) for _, field in program.records.get(kind.key, ()))
        case t.Array(shape="explicit"):
            bounds = [(_constant(dim.lower), _constant(dim.upper)) for dim in kind.dims]
            extents = [0 if lower is None or upper is None else max(0, upper - lower + 1) for lower, upper in bounds]
            return math.prod(extents) * _bytes(kind.element, program)
    return 0


def _reachable(program: t.Program, statements: Iterable[t.Stmt]) -> set[str]:
    functions = {function.key: function for function in program.functions}
    found: set[str] = set()
    waiting = list(statements)
    while waiting:
        for node in walk(waiting.pop()):
            if isinstance(node, t.Call) and node.key in functions and node.key not in found:
                found.add(node.key)
                waiting += functions[node.key].body
    return found


def keep_off_the_stack(project: Project, program: t.Program, threaded: Iterable[t.Stmt]) -> dict[Edit, str]:
    """A `save` for each large Fortran local, with a note on it. gfortran keeps those in static memory, but with
    OpenMP puts them on the stack, which they overflow. Procedures that `threaded` code calls need their own."""
    fortran = [f for f in program.functions if f.language is Language.FORTRAN and not (f.pure or f.library)]
    if not fortran or uses_openmp(project) or any("-frecursive" in unit.flags for unit in project.units):
        return {}
    dormant = (loop for f in fortran if any(mark.kind == "openmp" for mark in f.marks) for loop in loops_in(*f.body))
    called_by_threads = _reachable(program, [*threaded, *dormant])
    edits: dict[Edit, str] = {}
    for function in fortran:
        if function.is_main or function.key in called_by_threads or not project.editable(function.span.file):
            continue
        file = program.files[function.span.file]
        nodes = list(walk(*function.body))
        inner = {node.var for node in nodes if isinstance(node, t.Declare)}
        large = [
            var
            for var in dict.fromkeys(node.var for node in nodes if isinstance(node, t.Ref))
            if var.storage is t.Storage.LOCAL and var not in inner and var != function.result_var and not var.constant
            if _bytes(var.type, program) >= _LARGE_BYTES
            if var.span.file != file.path or function.span.contains(var.span)
        ]
        start = function.span.start
        found = fortran_text.statements(file.data[start : function.span.end], file) if large else []
        if not found or "recursive" in found[0].text.partition("(")[0]:
            continue
        # After the last declaration of any of them, or else just before the first executable statement.
        own = [var.span.start - start for var in large if var.span.file == file.path]
        first_action = min(statement.span.start for statement in function.body) - start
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
