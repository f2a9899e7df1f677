"""Has the functions that kernels call, and the globals that those name, compiled for the device."""

from collections.abc import Collection, Iterator, Mapping

from portwright.analysis.usage import variables_in
from portwright.emit import fortran_text
from portwright.emit.openmp.clauses import listed
from portwright.emit.site import Site
from portwright.emit.writer import Writer, writer_at
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.plan.device.model import Block, Kernel
from portwright.source.edits import Edit
from portwright.source.files import Language, Span


def function_marks(program: t.Program, kernel: Kernel) -> Iterator[Edit]:
    """Has the functions that the kernel calls compiled for the device. In C, one in the same file already is."""
    for callee in kernel.callees:
        span, file = callee.span, program.files.get(callee.span.file)
        if file is None or not (span.exact or callee.language is Language.FORTRAN):
            raise UnprintableError(f"a call to `{callee.name}`, which cannot be marked for the device")
        if callee.language is Language.FORTRAN:
            yield _fortran_mark(program, callee)
        elif span.file != kernel.loop.span.file and callee.exported and not span.file.endswith((".h", ".hpp")):
            yield Edit(span.file, span.start, span.start, "#pragma omp declare target" + file.newline)
            yield Edit(span.file, span.end, span.end, file.newline + "#pragma omp end declare target")


def _fortran_mark(program: t.Program, callee: t.Function) -> Edit:
    """After the USE and IMPLICIT statements, where any declaration may stand."""
    span, file = callee.span, program.files[callee.span.file]
    found = fortran_text.statements(file.data[span.start : span.end], file)
    opening = next((n for n, one in enumerate(found[1:]) if not one.text.startswith(("use", "implicit", "include"))), 0)
    if not (found and found[opening].ends_line and any(w in found[0].outline for w in ("function", "subroutine"))):
        raise UnprintableError(f"a call to `{callee.name}`, which cannot be marked for the device")
    following = found[opening + 1]
    writer = writer_at(
        file, Span(span.file, span.start + following.start, span.start + following.end, 0), callee.language
    )
    writer.directive("declare target")
    return Edit(span.file, span.start + found[opening].end, span.start + found[opening].end, writer.text())


def variable_marks(program: t.Program, kernel: Kernel) -> Iterator[Edit]:
    function = kernel.facts.function
    named = variables_in(kernel.statement, *(statement for callee in kernel.callees for statement in callee.body))
    if function.language is Language.FORTRAN:
        # gfortran keeps a module's constant arrays in memory.
        tables = (var for var in named if var.constant and isinstance(var.type, t.Array) and _module_of(program, var))
        yield from (_module_mark(program, var) for var in (*tables, *kernel.globals))
    else:
        yield from (_link_mark(program, kernel, var) for var in kernel.globals)


def _module_of(program: t.Program, var: t.Var) -> str:
    in_procedure = any(function.span.contains(var.span) for function in program.functions)
    return (
        "" if in_procedure or var.key.count("::") != 1 or var.span.file not in program.files else var.key.split("::")[0]
    )


def _module_mark(program: t.Program, var: t.Var) -> Edit:
    """After the statement that declares it."""
    kind = var.type
    if not _module_of(program, var) or not (
        isinstance(kind, t.Scalar) or isinstance(getattr(kind, "element", None), t.Scalar)
    ):
        raise UnprintableError(f"a call that uses `{var.name}`, which is no plain variable of a module")
    file = program.files[var.span.file]
    own = next((one for one in fortran_text.statements(file.data, file) if one.start <= var.span.start < one.end), None)
    if own is None or not own.ends_line:
        raise UnprintableError(f"a call that uses `{var.name}`, whose declaration shares a line")
    writer = writer_at(file, Span(file.path, own.start, own.end, 0), Language.FORTRAN)
    writer.directive(f"declare target({var.key.split('::')[1]})")
    return Edit(file.path, own.end, own.end, writer.text())


def _link_mark(program: t.Program, kernel: Kernel, var: t.Var) -> Edit:
    """Before the first function that names it. Every source would need the same line, so only one may name it."""
    users = [one for one in program.functions if var in variables_in(*one.body)]
    defined = any(one.var == var for one in program.statics) and var.span.file == kernel.loop.span.file
    first = min(users, key=lambda function: function.span.start)
    if not defined or first.module or not first.span.exact or any(one.span.file != var.span.file for one in users):
        raise UnprintableError(f"a call that uses the global `{var.name}`, which is not this file's alone")
    if var.span.start > first.span.start or getattr(var.type, "shape", "") == "vector":
        raise UnprintableError(f"a call that uses `{var.name}`, which cannot be marked for the device")
    kind = "" if isinstance(var.type, t.Pointer) else " link"
    text = f"#pragma omp declare target{kind}({var.name})" + program.files[var.span.file].newline
    return Edit(var.span.file, first.span.start, first.span.start, text)


def named_by(kernel: Kernel, linked: Collection[t.Var]) -> list[t.Var]:
    named = {*kernel.globals, *variables_in(kernel.statement)}
    return [var for var in linked if var in named]


def global_pointers(kernel: Kernel, linked: Collection[t.Var]) -> list[t.Var]:
    """Those that a launch of its own points to the device's memory, just before the kernel."""
    return [var for var in named_by(kernel, linked) if isinstance(var.type, t.Pointer)]


def write_refresh(
    site: Site, writer: Writer, kernel: Kernel, linked: Collection[t.Var], anchors: Mapping[Block, t.Expr]
) -> None:
    """Brings up to date the device's lasting copies of the globals that the kernel names. In C it needs a block."""
    if site.fortran:
        if names := [var.name for var in named_by(kernel, linked) if getattr(var.type, "shape", "") != "allocatable"]:
            writer.directive(f"target update to({', '.join(names)})")
    elif pointers := {var: site.fresh(var.name) for var in global_pointers(kernel, linked)}:
        if any(len(block.steps) > 1 for block in kernel.arrays if block.root in pointers):
            raise UnprintableError("a call that uses a global pointer to further pointers")
        for var, name in pointers.items():
            writer.line(f"__typeof__({var.name}) {name} = {var.name};")
        found = [
            f"{pointers[one.root]}[{site.show(first)}:0]" for one, first in anchors.items() if one.root in pointers
        ]
        writer.directive(" ".join(["target", *listed("map", found, "alloc: ")]))
        writer.line(", ".join(f"{var.name} = {name}" for var, name in pointers.items()) + ";")
