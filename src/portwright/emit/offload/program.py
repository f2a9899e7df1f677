"""The edits that carry out a whole data plan."""

from collections.abc import Iterator
from dataclasses import dataclass

from portwright.emit import fortran_text
from portwright.emit.device.flags import flag_names, kernel_guard
from portwright.emit.device.insertions import Insertions
from portwright.emit.device.moves import place_moves
from portwright.emit.guards import HEADER, include_runtime
from portwright.emit.offload.data import write_end, write_updates
from portwright.emit.offload.kernels import FallbackSite, directive_of, target_loop
from portwright.emit.writer import writer_at
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.plan.device.model import DataPlan, Kernel
from portwright.source.edits import Edit
from portwright.source.files import Language, Span


@dataclass(frozen=True)
class Emitted:
    """`headers` pairs each edited file that needs one with the name of a runtime header."""

    edits: tuple[Edit, ...]
    headers: tuple[tuple[str, str], ...]


def objection(program: t.Program, kernel: Kernel) -> str:
    try:
        target_loop(FallbackSite(program, kernel, ()), kernel, directive_of(kernel).guard, {})
        list(_marks(program, kernel))
    except UnprintableError as error:
        return f"it has {error}"
    return ""


def add_moves(plan: DataPlan, insertions: Insertions) -> None:
    place_moves(plan, insertions, write_end, write_updates)


def offload_edits(program: t.Program, plan: DataPlan, insertions: Insertions) -> Emitted:
    """The kernels, with the lines that `add_moves` and others have put around statements."""
    flags = flag_names(plan.scopes)
    edits: list[Edit] = []
    headers: list[tuple[str, str]] = []
    for file in dict.fromkeys(scope.function.span.file for scope in plan.scopes if scope.apart):
        edits += include_runtime(program.files[file])
        headers.append((file, HEADER))
    for kernel in plan.kernels:
        span = kernel.loop.span
        copies = [update for update in plan.updates if update.in_fallback and update.statement is kernel.statement]
        guard = kernel_guard(kernel, directive_of(kernel).guard, plan.guards.get(kernel, ()), flags)
        anchors = {block: first for (owner, block), first in plan.anchors.items() if owner is kernel}
        new = target_loop(
            FallbackSite(program, kernel, copies), kernel, guard, anchors, plan.threads.get(kernel.loop.id, 0)
        )
        edits += [*new.support, *_marks(program, kernel), Edit(span.file, span.start, span.end, new.text)]
        headers += [(span.file, name) for name in new.headers]
    return Emitted((*edits, *(edit for edit in insertions.edits() if edit.text)), tuple(dict.fromkeys(headers)))


def _marks(program: t.Program, kernel: Kernel) -> Iterator[Edit]:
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
