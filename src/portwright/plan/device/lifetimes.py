"""Whether an array holds anything before a scope, and whether anything reads it afterwards."""

from collections.abc import Sequence

from portwright.analysis.points_to import uncast
from portwright.analysis.usage import blocks_of
from portwright.ir import tree as t
from portwright.plan.device.allocations import allocations, is_uninitialised
from portwright.plan.device.function import FREES, DeviceFunction, Run
from portwright.plan.device.model import Block


def _neighbours(owner: DeviceFunction, run: Run) -> tuple[list[t.Stmt], list[t.Stmt]] | None:
    """The statements that may run before and after; None if the run itself may be among them."""
    before: list[t.Stmt] = []
    after: list[t.Stmt] = []
    for parent in (*owner.usage.around(run[0]), None):
        if owner.usage.loop_labels or owner.usage.tangled_labels or isinstance(parent, t.Loop | t.While | t.Switch):
            return None
        blocks = blocks_of(parent) if parent else (owner.function.body,)
        if (siblings := next((block for block in blocks if run[0] in block), None)) is None:
            return None
        before += siblings[: siblings.index(run[0])]
        after += siblings[siblings.index(run[-1]) + 1 :]
        run = (parent,) if parent else run
    return before, after


def _manages_memory(owner: DeviceFunction, statement: t.Stmt) -> bool:
    """Whether all that it does to an array is to allocate or free it."""
    if not isinstance(statement, t.Eval):
        return False
    call = uncast(statement.expr)
    if isinstance(call, t.Opaque) and call.reason.endswith("ALLOCATE statement"):
        return b"source" not in owner.program.files[call.span.file].data[call.span.start : call.span.end].lower()
    return isinstance(call, t.Call) and call.key in FREES


def _is_used(owner: DeviceFunction, statements: Sequence[t.Stmt], block: Block) -> bool:
    flows = owner.flows(owner.function.body)
    for run in ((statement,) for statement in statements if not _manages_memory(owner, statement)):
        if owner.accesses(run, block) or owner.unseen_code(run, [block]):
            return True
        if any(block in flows.closure(other) or owner.may_alias(other, block) for other in owner.blocks_in(run)):
            return True
    return False


def _is_own(owner: DeviceFunction, block: Block) -> bool:
    points_to = owner.region(owner.function.body).aliases.points_to
    direct = not block.base_length or (len(block.steps) == 1 and points_to.holds_fresh_memory(block.root))
    return owner.owns(block.root) and direct and block.root != owner.function.result_var


def is_unset(owner: DeviceFunction, run: Run, block: Block) -> bool:
    if not (around := _neighbours(owner, run)) or not _is_own(owner, block):
        return False
    if block.base_length and not is_uninitialised(allocations(owner.region(run), block.root) or []):
        return False
    return not _is_used(owner, around[0], block)


def is_dead(owner: DeviceFunction, run: Run, block: Block) -> bool:
    if not (around := _neighbours(owner, run)) or _is_used(owner, around[1], block):
        return False
    if owner.function.is_main:
        # Exit handlers and destructors run later still.
        return owner.owns(block.root) or not any(f.address_taken or "~" in f.name for f in owner.program.functions)
    if not _is_own(owner, block):
        return False
    frees = (statement for statement in around[1] if _manages_memory(owner, statement))
    return not block.base_length or any(owner.accesses((statement,), block) for statement in frees)
