"""Inactive `#if` branches around a stay. The plan has no copies for them, so a build that switches one on must stop."""

import re
from collections.abc import Collection, Iterator

from portwright.analysis.stack import Stacks
from portwright.emit.device.insertions import site_of
from portwright.emit.guards import refusals
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.plan.device.model import DataPlan
from portwright.source.edits import Edit
from portwright.source.files import Span

# The port's own compiler may switch these on, and the port is verified with that.
_COMPILER_TEST = re.compile(r"#\s*(el)?if.*\b_[_A-Z]")


def unplanned_branches(program: t.Program, plan: DataPlan) -> Iterator[Edit]:
    """For those that name a resident array, or a function that uses a global one, in files with kernels or stays."""
    if not plan.scopes or not any(map(_inactive, program.functions)):
        return
    stacks, owners = Stacks(program), dict.fromkeys(scope.function for scope in plan.scopes)
    arrays = {one.section.block.root for scope in plan.scopes for one in scope.residents}
    arrays |= {block.root for kernel in plan.kernels for block in kernel.arrays}
    shared = {var for var in arrays if var.storage is t.Storage.STATIC}
    direct = {function for function in program.functions if shared and _names_any(function, shared)}
    users = [one for one in program.functions if direct and direct.intersection((one, *stacks.reachable(one.body)))]
    on_device = {callee for kernel in plan.kernels for callee in kernel.callees}
    edited = {one.span.file for one in (*owners, *(kernel.facts.function for kernel in plan.kernels))}
    site = site_of(program, plan.scopes[0].function, plan.scopes[0].statements[0])
    for function in dict.fromkeys(one for owner in owners for one in (owner, *stacks.reachable(owner.body))):
        passed = (var for var in function.parameters if not isinstance(var.type, t.Scalar))
        names = {one.name.lower() for one in (*arrays, *passed)} | {one.name.lower() for one in users}
        file = program.files.get(function.span.file)
        for mark in _inactive(function) if function.span.file in edited and function not in on_device else ():
            if file is None or mark.span.file != file.path or _in_a_kernel(plan, mark.span):
                continue
            test = file.text(function.span) if re.match(r"#?\s*el", mark.text) else f"#{mark.text}"
            if not _COMPILER_TEST.search(test) and names.intersection(re.findall(r"\w+", file.text(mark.span).lower())):
                yield from (edit for edits in refusals(site, [mark.span]) for edit in edits)


def _inactive(function: t.Function) -> list[t.Mark]:
    return [mark for mark in function.marks if mark.kind == "inactive" and not function.library]


def _names_any(function: t.Function, variables: Collection[t.Var]) -> bool:
    return any(isinstance(node, t.Ref) and node.var in variables for node in walk(*function.body))


def _in_a_kernel(plan: DataPlan, span: Span) -> bool:
    return any(kernel.statement.span.contains(span) for kernel in plan.kernels)
