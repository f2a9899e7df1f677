"""The instantiations of a template share their text, so they must all come to the same plan."""

from collections.abc import Iterator

from portwright.analysis.spelling import display_name
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError, print_expr
from portwright.plan.device.model import DataPlan, Section


def _shown(section: Section, function: t.Function) -> object:
    try:
        return tuple(print_expr(expr, function.language) for expr in (section.base, *section.expressions))
    except UnprintableError:
        return section


def _outline(plan: DataPlan, function: t.Function) -> Iterator[object]:
    for kernel in (kernel for kernel in plan.kernels if kernel.facts.function is function):
        blocks = (tuple(map(display_name, own)) for own in (kernel.arrays, kernel.parameters))
        yield kernel.loop.id, tuple(loop.id for loop in kernel.order), *blocks, len(kernel.atomics)
        yield tuple(callee.span for callee in kernel.callees), tuple(var.name for var in kernel.globals)
    for scope in (scope for scope in plan.scopes if scope.function is function):
        yield scope.statements[0].span, scope.statements[-1].span, len(scope.conditions), len(scope.apart)
        yield from ((_shown(one.section, function), one.copied_in, one.copied_out) for one in scope.residents)
    for update in (update for update in plan.updates if update.function is function):
        yield update.statement.span, update.direction, update.in_fallback, _shown(update.section, function)


def instances_by_text(program: t.Program) -> list[list[t.Function]]:
    found: dict[object, list[t.Function]] = {}
    for function in (function for function in program.functions if not function.library):
        found.setdefault(function.span if function.span.exact else function, []).append(function)
    return [instances for instances in found.values() if len(instances) > 1]


def agree(plan: DataPlan, instances: list[t.Function]) -> bool:
    first, *others = (list(_outline(plan, function)) for function in instances)
    return all(other == first for other in others)


def keep_first(plan: DataPlan, instances: list[t.Function]) -> None:
    others = instances[1:]
    plan.kernels = [kernel for kernel in plan.kernels if kernel.facts.function not in others]
    plan.scopes = [scope for scope in plan.scopes if scope.function not in others]
    plan.updates = [update for update in plan.updates if update.function not in others]
    if any(scope.function in others for scope in plan.nested):
        plan.nested += [scope for scope in plan.scopes if scope.function is instances[0]]
