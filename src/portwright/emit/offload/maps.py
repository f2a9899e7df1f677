"""A kernel's map clauses."""

from collections.abc import Collection, Mapping

from portwright.analysis.spelling import UnspellableError
from portwright.analysis.trace import Field, Owned, Through
from portwright.emit.openmp.clauses import listed
from portwright.emit.site import Site
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.plan.device.blocks import is_many
from portwright.plan.device.model import Block, Kernel
from portwright.plan.directives import copied_vars
from portwright.source.files import NOWHERE


def _spelled(site: Site, block: Block) -> t.Expr:
    """A path from a variable that the loop names, through members and pointers."""
    expr: t.Expr = t.Ref(block.root.type, NOWHERE, block.root)
    for step in block.steps:
        if isinstance(step, Through) and isinstance(expr.type, t.Pointer):
            expr = t.Deref(expr.type.target, NOWHERE, expr)
        elif isinstance(step, Field) and isinstance(expr.type, t.Record):
            expr = t.Member(dict(site.program.records[expr.type.key])[step.name], NOWHERE, expr, step.name)
        elif getattr(getattr(step, "value", None), "constant", None) != 0:
            raise UnspellableError
    return expr


def map_clauses(
    site: Site,
    kernel: Kernel,
    anchors: Mapping[Block, t.Expr],
    linked: Collection[t.Var],
    associated: Collection[t.Var],
) -> list[str]:
    """Arrays are resident already. A section of no length only finds one, or points a structure's member at it.
    `linked` are the globals in it that some callee names. The `associated` variables go by other names."""
    sent = [var.name for var in linked if isinstance(var.type, t.Scalar) and not site.fortran]
    sent = [name for name in sent if name not in (var.name for var in (*kernel.results, *copied_vars(kernel.facts)))]
    found = [block.root.name for block in kernel.arrays if block.root in linked and not block.steps]
    try:
        for block in (block for block in kernel.parameters if block.root not in associated):
            whole = not block.steps or getattr(block.root.type, "reference", False)
            base = site.show(_spelled(site, block if whole else block.prefix(-1)))
            sent += [] if base == "this" else [base if whole else f"{base}[0:1]"]
        for block in (block for block in kernel.arrays if block.root not in associated):
            kind = block.root.type
            if site.fortran and isinstance(kind, t.Array) and kind.shape == "assumed-size":
                first = (
                    site.show(anchors[block]) if block in anchors else f"lbound({block.root.name}, {len(kind.dims)})"
                )
                found.append(f"{block.root.name}({':, ' * (len(kind.dims) - 1)}{first}:{first})")
            elif site.fortran:
                found += [site.show(_spelled(site, block))] * bool(block.steps)
            elif Owned() not in block.steps and not is_many(block) and (block.steps[1:] or block in anchors):
                first = site.show(anchors[block]) if block in anchors else "0"
                found.append(f"{site.show(_spelled(site, block.prefix(-1)))}[{first}:0]")
    except UnspellableError:
        raise UnprintableError("data that no map clause can name") from None
    results = [var.name for var in kernel.results]
    return [*listed("map", sent, "to: "), *listed("map", found, "alloc: "), *listed("map", results, "tofrom: ")]
