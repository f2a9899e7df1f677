"""The rules that every front end's tree obeys, as a check for tests."""

from collections import Counter
from collections.abc import Iterator

from portwright.ir import tree as t
from portwright.ir.walk import Node, loops_in, walk


def check_program(program: t.Program) -> list[str]:
    """One line for each broken rule."""
    keys = Counter(function.key for function in program.functions)
    faults = [f"{count} functions have the key {key}" for key, count in keys.items() if count > 1]
    for function in program.functions:
        faults += [
            f"{node.span.file}:{node.span.line}: {type(node).__name__} in {function.name} {fault}"
            for node, fault in _function_faults(program, function)
        ]
    return faults


def _function_faults(program: t.Program, function: t.Function) -> Iterator[tuple[Node, str]]:
    nodes = list(walk(*function.body))
    labels = {node.name for node in nodes if isinstance(node, t.Label)}
    inside: dict[Node, set[str]] = {}
    seen: dict[str, Node] = {}
    for loop in loops_in(*function.body):
        if seen.setdefault(loop.id, loop).span != loop.span:
            yield loop, f"shares the id {loop.id} with another loop"
        for node in walk(*loop.body):
            if isinstance(node, t.Jump):
                inside.setdefault(node, set()).add(loop.id)
    for node in nodes:
        if isinstance(node, t.Jump):
            if node.kind == "goto" and node.target not in labels:
                yield node, f"names the missing label {node.target}"
            if node.kind in ("break", "continue") and node.target not in inside.get(node, ()):
                yield node, "names a loop that is not around it"
        if fault := _span_fault(program, node) or _shape_fault(program, node):
            yield node, fault


def _span_fault(program: t.Program, node: Node) -> str:
    span = node.span
    file = program.files.get(span.file)
    if file is None:
        return "has an exact span in an unknown file" if span.exact else ""
    if not 0 <= span.start <= span.end <= len(file.data):
        return "has a span outside its file"
    if not isinstance(node, t.Loop) or node.form != "plain":
        return ""
    in_order = span.contains(node.header) and node.header.start <= node.inside.start
    return "" if in_order else "has a header or body outside its span"


def _is_place(expr: t.Expr) -> bool:
    return isinstance(expr, t.Ref | t.Index | t.Member | t.Deref)


def _is_whole(type_: t.Type) -> bool:
    return isinstance(type_, t.Scalar) and type_.kind == "int"


def _shape_fault(program: t.Program, node: Node) -> str:
    match node:
        case t.Assign(target=place) | t.AddressOf(place=place) if not _is_place(place):
            return "needs a place"
        case t.Opaque() if not all(map(_is_place, node.writes)):
            return "writes something that is not a place"
        case t.Deref() if not isinstance(node.pointer.type, t.Pointer):
            return "follows something that is not a pointer"
        case t.Index() if not isinstance(node.base.type, t.Array | t.Pointer | t.Text):
            return "subscripts something that is not an array"
        case t.Loop() if not _is_whole(node.index.type):
            return "has an index that is not an integer"
        case t.Symbol() if not node.name:
            return "has no name"
        case t.Ref(type=t.Record(key=key)) if key not in program.records:
            return "has a record type whose fields are not listed"
    return ""
