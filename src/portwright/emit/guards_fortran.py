"""Guards in Fortran."""

from contextlib import ExitStack

from portwright.analysis.facts import Guard
from portwright.analysis.spelling import joined
from portwright.emit.site import Site
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import walk


def wrap(site: Site, guard: Guard, code: str) -> str:
    writer = site.writer()
    if guard.fixed:
        with writer.nested("block", "end block"):
            writer.comment("The parallel loop below relies on this; if it is false, compiling stops here.")
            condition = site.show(joined("&&", list(guard.fixed)))
            writer.line(f"integer, parameter :: {site.fresh('holds')} = 1/merge(1, 0, {condition})")
    if not guard.at_run_time:
        writer.paste(code)
        return writer.text()
    if guard.apart or guard.distinct_rows:
        raise UnprintableError("a guard on addresses, which Fortran does not have")
    stages = _stages(list(guard.conditions))
    with ExitStack() as stack:
        test = site.show(stages[0])
        if len(stages) > 1:
            stack.enter_context(writer.nested("block", "end block"))
            test = site.fresh("safe")
            writer.line(f"logical :: {test}")
            for number, stage in enumerate(stages):
                writer.line(f"if ({test}) " * (number > 0) + f"{test} = {site.show(stage)}")
        with writer.nested(f"if ({test}) then"):
            writer.paste(code)
        with writer.nested("else", "end if"):
            site.write_fallback(writer)
    return writer.text()


def _stages(conditions: list[t.Expr]) -> list[t.Expr]:
    """`.and.` may evaluate both sides, so a condition that could fault starts a statement of its own."""
    stages: list[list[t.Expr]] = []
    for condition in conditions:
        if isinstance(condition, t.Binary) and condition.op == "&&" and _may_fault(condition.right):
            stages += [[part] for part in _stages([condition.left, condition.right])]
        elif stages and not _may_fault(condition):
            stages[-1].append(condition)
        else:
            stages.append([condition])
    return [joined("&&", stage) for stage in stages]


def _may_fault(condition: t.Expr) -> bool:
    for node in walk(condition):
        match node:
            case t.Index() | t.Deref() | t.Call() | t.Ref(var=t.Var(optional=True)):
                return True
            case t.Intrinsic(name=name) if name not in ("min", "max", "abs"):
                return True
            case t.Binary(op="/" | "%", right=divisor) if not isinstance(divisor, t.Const):
                return True
    return False
