"""A loop as a target region."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

from portwright.analysis.facts import Guard
from portwright.analysis.spelling import UnspellableError, display_name
from portwright.analysis.trace import Field, Owned, Through
from portwright.emit.device.insertions import region_of
from portwright.emit.device.moves import write_copies
from portwright.emit.guards import Guarded, guarded, refusals
from portwright.emit.offload.data import is_vector, write_updates
from portwright.emit.openmp import clauses, headers, updates
from portwright.emit.openmp.clauses import listed
from portwright.emit.site import Site
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import children, walk
from portwright.plan.device.blocks import is_many, place_of
from portwright.plan.device.model import Block, Kernel, Update
from portwright.plan.directives import Directive, converts_bound, loses_infinity
from portwright.source.edits import Edit
from portwright.source.files import NOWHERE, Span


class FallbackSite(Site):
    """Its serial branch gets current data, and hands back what it wrote."""

    def __init__(self, program: t.Program, kernel: Kernel, copies: Sequence[Update]) -> None:
        super().__init__(program, region_of(kernel))
        self._copies = copies

    def write_fallback(self, writer: Writer) -> None:
        self.write_copies(writer, "to-host")
        super().write_fallback(writer)
        self.write_copies(writer, "to-device")

    def write_copies(self, writer: Writer, direction: str) -> None:
        write_copies(self, writer, [copy for copy in self._copies if copy.direction == direction], write_updates)


def directive_of(kernel: Kernel) -> Directive:
    """Arrays that are summed into are shared, and updated atomically."""
    scalars = (r for r in kernel.facts.reductions if r.form == "element" or isinstance(r.target.type, t.Scalar))
    kept = tuple(reduction for reduction in scalars if reduction.form in ("element", "variable"))
    return Directive(kernel.loop, replace(kernel.facts, reductions=kept), collapsed=kernel.nest[1:])


def target_loop(site: Site, kernel: Kernel, guard: Guard, anchors: Mapping[Block, t.Expr], threads: int = 0) -> Guarded:
    """Raises `UnprintableError`."""
    loop, directive, writer = kernel.loop, directive_of(kernel), site.writer()
    if any(one.loop.form != "plain" for one in kernel.nest if isinstance(one.loop, t.Loop)):
        raise UnprintableError("a loop without a plain index")
    sharing = clauses.sharing(site, directive)
    elements = [updates.element_for(site, loop, r) for r in directive.facts.reductions if r.form == "element"]
    for element in elements:
        sharing.add_reduction(site, element.reduction, element.name)
    if sharing.declared:
        raise UnprintableError("a reduction that is not built in")
    hoisted, renames = _hoist_vectors(site, kernel)
    edits = [*refusals(site, guard.inactive)[0], *renames, *_atomics(site, kernel)]
    edits += updates.renamed_sites(site, [(e.reduction, e.name) for e in elements]) if elements else []
    edits += [] if renames else _interchange(site, kernel)
    name = f"target teams distribute parallel {'do' if site.fortran else 'for'}"
    parts = [name, *[f"collapse({len(kernel.nest)})"] * (len(kernel.nest) > 1), *listed("private", sharing.private)]
    parts += [*sharing.exchange_clauses(), *_maps(site, kernel, anchors), *[f"thread_limit({threads})"] * bool(threads)]
    declared = [*(element.declaration for element in elements), *hoisted]
    tested = (
        kernel.facts.needs_a_trip or sharing.last or elements or loses_infinity(kernel.facts) or converts_bound(loop)
    )
    with ExitStack() as stack:
        if tested and not headers.always_runs(site, loop):
            keeps_index = not loop.declares_index and loop.index.name in sharing.last
            stack.enter_context(headers.if_it_runs(site, writer, loop, keeps_index=keeps_index))
        if declared:
            stack.enter_context(writer.nested(*(("block", "end block") if site.fortran else ("{", "}"))))
        for line in (*declared, *(element.load for element in elements if element.load)):
            writer.line(line)
        writer.directive(" ".join(parts))
        writer.paste(site.code(edits))
        if site.fortran:
            writer.directive(f"end {name}")
        for element in elements:
            writer.line(element.store)
    return guarded(site, guard, writer.text())


def _atomics(site: Site, kernel: Kernel) -> Iterator[Edit]:
    for reduction in kernel.facts.reductions:
        if reduction not in directive_of(kernel).facts.reductions:
            sites = tuple(statement.span for statement in kernel.atomics)
            yield from updates.atomic_updates(site, kernel.loop, replace(reduction, sites=sites))


def _interchange(site: Site, kernel: Kernel) -> list[Edit]:
    """The loops of a nest exchange their headers, where those are plain text."""
    loops = [one.loop for one in kernel.nest if isinstance(one.loop, t.Loop)]
    if tuple(loops) == kernel.order or not all(loop.header.exact for loop in loops):
        return []
    controls = {loop: _control(site, loop) for loop in loops}
    if None in controls.values():
        return []
    pairs = ((controls[old], controls[new]) for old, new in zip(loops, kernel.order, strict=True))
    return [Edit(old.file, old.start, old.end, site.file.text(new)) for old, new in pairs if old and new]


def _control(site: Site, loop: t.Loop) -> Span | None:
    """In Fortran `i = 1, n` on one line, without the label or name that ties the DO to its end."""
    if not site.fortran:
        return loop.header
    statement = headers.do_statement(site, loop)
    first = statement.outline.index("=") - len(loop.index.name)
    span = replace(loop.header, start=loop.header.start + statement.positions[first])
    span = replace(span, end=loop.header.start + statement.positions[-1] + 1)
    return None if "\n" in site.file.text(span) or span.end - span.start > 40 else span


def _hoist_vectors(site: Site, kernel: Kernel) -> tuple[list[str], list[Edit]]:
    """A vector's own pointer leads to host memory, so the loop uses a plain one that the device translates."""
    names: dict[str, str] = {}
    lines, edits = [], []
    stack: list[t.Expr | t.Stmt] = [kernel.loop]
    while stack:
        node = stack.pop()
        size = isinstance(node, t.Intrinsic) and node.name == "size" and node.args[0] and is_vector(node.args[0])
        vector = node.args[0] if size and isinstance(node, t.Intrinsic) else getattr(node, "base", None)
        if vector is None or not is_vector(vector):
            if isinstance(node, t.Expr) and is_vector(node):
                raise UnprintableError("a vector that is used as a whole")
            stack += children(node)
            continue
        replaced, place = node if size else vector, place_of(vector)
        if not replaced.span.exact or place is None or None in place.subscripts:
            raise UnprintableError("a vector that is named in a macro, or is one of many")
        if (
            not site.file.text(replaced.span).endswith(")")
            if size
            else site.file.data[replaced.span.end :].lstrip()[:1] != b"["
        ):
            raise UnprintableError("a vector that is not used by subscripts")
        value = f"{site.show(vector)}.{'size' if size else 'data'}()"
        if value not in names:
            names[value] = site.fresh(display_name(place) + "_size" * bool(size))
            lines.append(f"{'const auto ' if size else 'auto *'}{names[value]} = {value};")
        edits.append(Edit(replaced.span.file, replaced.span.start, replaced.span.end, names[value]))
        stack += node.subscripts if isinstance(node, t.Index) else ()
    called = (node for callee in kernel.callees for node in walk(*callee.body))
    if any(isinstance(node, t.Expr) and is_vector(node) for node in called):
        raise UnprintableError("a vector that is used in a function that it calls")
    return sorted(lines), edits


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


def _maps(site: Site, kernel: Kernel, anchors: Mapping[Block, t.Expr]) -> list[str]:
    """Arrays are resident already. A section of no length only finds one, or points a structure's member at it."""
    sent, found = [], []
    try:
        for block in kernel.parameters:
            whole = not block.steps or getattr(block.root.type, "reference", False)
            base = site.show(_spelled(site, block if whole else block.prefix(-1)))
            sent += [] if base == "this" else [base if whole else f"{base}[0:1]"]
        for block in kernel.arrays:
            kind = block.root.type
            if site.fortran and isinstance(kind, t.Array) and kind.shape == "assumed-size":
                first = (
                    site.show(anchors[block]) if block in anchors else f"lbound({block.root.name}, {len(kind.dims)})"
                )
                found.append(f"{block.root.name}({':, ' * (len(kind.dims) - 1)}{first}:{first})")
            elif site.fortran:
                found += [site.show(_spelled(site, block))] * bool(block.steps)
            elif Owned() not in block.steps and not is_many(block) and (len(block.steps) > 1 or block in anchors):
                first = site.show(anchors[block]) if block in anchors else "0"
                found.append(f"{site.show(_spelled(site, block.prefix(-1)))}[{first}:0]")
    except UnspellableError:
        raise UnprintableError("data that no map clause can name") from None
    results = [var.name for var in kernel.results]
    return [*listed("map", sent, "to: "), *listed("map", found, "alloc: "), *listed("map", results, "tofrom: ")]
