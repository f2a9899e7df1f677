"""The edits that carry out a whole data plan."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from portwright.emit.device.flags import flag_names, kernel_guard
from portwright.emit.device.insertions import Insertions, region_of
from portwright.emit.device.moves import place_moves
from portwright.emit.device.opening import open_members
from portwright.emit.guards import HEADER, include_runtime
from portwright.emit.offload.associations import movers
from portwright.emit.offload.callees import function_marks, global_pointers, variable_marks
from portwright.emit.offload.data import FallbackSite, write_end, write_updates
from portwright.emit.offload.kernels import directive_of, target_loop
from portwright.emit.offload.vectors import lent_vectors
from portwright.emit.offload.work import fills
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.plan.device.model import DataPlan, Kernel
from portwright.plan.device.statements import reductions_in
from portwright.source.edits import Edit
from portwright.source.files import Language


@dataclass(frozen=True)
class Emitted:
    """`headers` pairs each edited file that needs one with the name of a runtime header."""

    edits: tuple[Edit, ...]
    headers: tuple[tuple[str, str], ...]


def objection(program: t.Program, kernel: Kernel) -> str:
    try:
        target_loop(FallbackSite(program, kernel, ()), kernel, directive_of(kernel).guard, {}, kernel.globals)
        list(_marks(program, kernel))
    except UnprintableError as error:
        return f"it has {error}"
    return ""


def _marks(program: t.Program, kernel: Kernel) -> Iterator[Edit]:
    yield from (*variable_marks(program, kernel), *function_marks(program, kernel))


def _linked(plan: DataPlan) -> list[t.Var]:
    return list(dict.fromkeys(var for kernel in plan.kernels for var in kernel.globals))


def parallel_regions(kernel: Kernel) -> int:
    return (len(reductions_in(kernel.statement)) or 1) + fills(kernel)


def launches_of(plan: DataPlan, kernel: Kernel) -> int:
    return parallel_regions(kernel) + bool(global_pointers(kernel, _linked(plan)))


def add_moves(plan: DataPlan, insertions: Insertions) -> None:
    linked = _linked(plan)
    place_moves(plan, insertions, partial(write_end, linked=linked), partial(write_updates, linked=linked))


def offload_edits(program: t.Program, plan: DataPlan, insertions: Insertions) -> Emitted:
    """The kernels, with the lines that `add_moves` and others have put around statements."""
    flags = flag_names(plan.scopes)
    edits: list[Edit] = []
    headers: list[tuple[str, str]] = []
    for file in dict.fromkeys(scope.function.span.file for scope in plan.scopes if scope.apart):
        edits += include_runtime(program.files[file])
        headers.append((file, HEADER))
    linked = _linked(plan)
    for kernel in plan.kernels:
        span = region_of(kernel).span
        open_members(insertions, kernel.facts.function, *lent_vectors(program, kernel))
        copies = [update for update in plan.updates if update.in_fallback and update.statement is kernel.statement]
        guard = kernel_guard(kernel, directive_of(kernel).guard, plan.guards.get(kernel, ()), flags)
        anchors = {block: first for (owner, block), first in plan.anchors.items() if owner is kernel}
        site, threads = FallbackSite(program, kernel, copies, linked), plan.threads.get(kernel.loop.id, 0)
        new = target_loop(site, kernel, guard, anchors, linked, threads)
        edits += [*new.support, *_marks(program, kernel), Edit(span.file, span.start, span.end, new.text)]
        headers += [(span.file, name) for name in new.headers]
    edits += (edit for edit in insertions.edits() if edit.text)
    moving = (*(scope.function for scope in plan.scopes), *(update.function for update in plan.updates))
    fortran = (one for one in (*moving, *(k.facts.function for k in plan.kernels)) if one.language is Language.FORTRAN)
    for file, function in {one.span.file: one for one in fortran}.items():
        edits += list(
            movers(program.files[file], "".join(one.text for one in edits if one.file == file), function.span)
        )
    return Emitted(tuple(edits), tuple(dict.fromkeys(headers)))
