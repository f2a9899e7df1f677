"""A data plan and its kernels, in words for the report."""

import os
from collections.abc import Iterator
from pathlib import Path

from portwright.analysis.spelling import display_name
from portwright.emit.candidate import Change
from portwright.ir import tree as t
from portwright.ir.printer import print_expr
from portwright.plan.device.measures import names_a_measure
from portwright.plan.device.model import DataPlan, Kernel, Section
from portwright.porting import results
from portwright.verify.profile import Use


def extent(section: Section, function: t.Function) -> str:
    def show(expr: t.Expr) -> str:
        return print_expr(expr, function.language)

    if section.element:
        return show(section.element)
    if names_a_measure(section):
        return f"{show(section.base)} as far as a scan of its subscripts reaches"
    if section.first is None or section.last is None:
        return f"all of {show(section.base)}"
    rows = (
        f", for {section.rows.index.name} from {show(section.rows.first)} to {show(section.rows.last)}"
        if section.rows
        else ""
    )
    return f"{show(section.base)} from {show(section.first)} to {show(section.last)}{rows}"


def _last_line(program: t.Program, statement: t.Stmt) -> int:
    span = statement.span
    return span.line + program.files[span.file].data.count(b"\n", span.start, span.end - 1)


def residences(program: t.Program, plan: DataPlan, root: Path) -> Iterator[results.Residence]:
    for scope in plan.scopes:
        for resident in scope.residents:
            yield results.Residence(
                array=display_name(resident.section.block),
                extent=extent(resident.section, scope.function),
                file=os.path.relpath(scope.function.span.file, root),
                function=scope.function.name,
                first_line=scope.statements[0].span.line,
                last_line=_last_line(program, scope.statements[-1]),
                copied_in=resident.copied_in,
                why_in=resident.why_in,
                copied_out=resident.copied_out,
                why_out=resident.why_out,
            )


def transfers(program: t.Program, plan: DataPlan, root: Path) -> Iterator[results.Transfer]:
    for update in plan.updates:
        before = update.direction == "to-host"
        yield results.Transfer(
            array=display_name(update.section.block),
            extent=extent(update.section, update.function),
            file=os.path.relpath(update.function.span.file, root),
            line=update.statement.span.line if before else _last_line(program, update.statement),
            direction=update.direction,
            why=update.why,
        )


def changes(kernel: Kernel) -> tuple[Change, ...]:
    facts = kernel.facts
    words = ["runs as a kernel", *(f"{one.op} reduction of {one.name}" for one in facts.reductions)]
    words += [f"its threads may store the same constant in `{name}`" for name in facts.repeated]
    words += ["behind a run-time guard"] * facts.guard.at_run_time
    together = f"is part of the kernel at line {kernel.loop.span.line}"
    return Change(kernel.loop.id, ", ".join(words)), *(Change(one.loop.id, together) for one in kernel.nest[1:])


def device_kernel(kernel: Kernel, root: Path, use: Use) -> results.DeviceKernel:
    operations, touched = sum(use.operations.values()), sum(use.touched.values())
    return results.DeviceKernel(
        loop=kernel.loop.id,
        file=os.path.relpath(kernel.loop.span.file, root),
        line=kernel.loop.span.line,
        collapsed=len(kernel.nest),
        uncoalesced=list(kernel.uncoalesced),
        intensity=operations / touched if operations and touched else None,
    )
