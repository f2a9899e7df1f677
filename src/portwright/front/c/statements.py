"""Statements, apart from loops."""

from dataclasses import replace

from portwright.front.c import expressions, loops, nodes, objects
from portwright.front.c import kinds as k
from portwright.front.c.context import Context, initializer, size_nodes
from portwright.front.c.libclang import Node, lib
from portwright.front.c.types import Upkeep, is_reference
from portwright.ir import tree as t
from portwright.ir.places import is_place
from portwright.ir.spans import inexact, point
from portwright.ir.walk import walk
from portwright.source.files import Span

_UNMODELLED = {
    k.ASM_STMT: "inline assembly",
    k.CXX_TRY_STMT: "a try block",
    k.INDIRECT_GOTO_STMT: "a computed goto",
}
_CLEANUP = "a destructor or cleanup function"


def lower(cx: Context, node: Node) -> list[t.Stmt]:
    span = cx.places.statement_span(node)
    cx.frame.statement_spans.append(span)
    outer, cx.frame.temporaries = cx.frame.temporaries, []
    lowered = _lower(cx, node, span)
    marker = point(span, span.start)
    temporaries, cx.frame.temporaries = cx.frame.temporaries, outer
    return [*(replace(each, span=marker) for each in temporaries), *lowered]


def body(cx: Context, node: Node) -> tuple[t.Stmt, ...]:
    """The statements of a branch, loop or function, without a `Block` for its own braces."""
    lowered = lower(cx, node)
    if node.kind == k.COMPOUND_STMT and isinstance(lowered[-1], t.Block):
        return lowered[-1].body
    return tuple(lowered)


def _lower(cx: Context, node: Node, span: Span) -> list[t.Stmt]:
    if node.is_expression:
        return evaluation(cx, node, span)
    if node.kind in k.LOOPS:
        return loops.lower_loop(cx, node, span)
    children = node.children
    match node.kind:
        case k.COMPOUND_STMT:
            return [t.Block(span, _scope([each for child in children for each in lower(cx, child)], span))]
        case k.NULL_STMT:
            return []
        case k.DECL_STMT:
            return [each for child in children for each in declaration(cx, child, span)]
        case k.IF_STMT:
            return _branch(cx, node, span)
        case k.SWITCH_STMT:
            return _switch(cx, node, span)
        case k.RETURN_STMT:
            result = expressions.bind(cx, children[0], cx.frame.result) if children else None
            return [t.Jump(span, "return", value=result)]
        case k.BREAK_STMT if cx.frame.breaks:
            return [replace(cx.frame.breaks[-1], span=span)]
        case k.CONTINUE_STMT if cx.frame.loops:
            return [t.Jump(span, "continue", cx.frame.loops[-1])]
        case k.GOTO_STMT:
            return [t.Jump(span, "goto", children[0].name)]
        case k.LABEL_STMT:
            marker = point(span, span.start)
            label = [t.Label(marker, node.name)] if node.name in cx.frame.labels else []
            return [*label, *lower(cx, children[-1])]
        case k.CASE_STMT | k.DEFAULT_STMT:  # below the top level of its switch: a way in from outside
            entry = t.Opaque(t.VOID, inexact(span), "a case label inside another statement")
            return [t.Eval(entry.span, entry), *lower(cx, children[-1])]
        case k.CXX_CATCH_STMT:
            caught = [
                t.Declare(inexact(span), var, t.Opaque(var.type, inexact(span), "what was thrown", t.Effect.LISTED))
                for var in map(cx.variable, children[:-1])
            ]
            return [*caught, *lower(cx, children[-1])]
        case k.UNEXPOSED_STMT if len(children) == 1:  # a statement with attributes
            return lower(cx, children[0])
    reason = _UNMODELLED.get(node.kind, "a statement of a kind that is not modelled")
    return [t.Eval(span, expressions.opaque(cx, node, reason))]


def _scope(statements: list[t.Stmt], span: Span) -> tuple[t.Stmt, ...]:
    """Destructors are shown both where their object is declared and at the end, to cover every way out."""
    for each in statements:
        if isinstance(each, t.Eval) and isinstance(each.expr, t.Opaque) and each.expr.reason == _CLEANUP:
            end = Span(span.file, max(span.start, span.end - 1), max(span.start, span.end - 1), each.span.line, False)
            statements = [*statements, t.Eval(end, nodes.copy(each.expr))]
    return tuple(statements)


def evaluation(cx: Context, node: Node, span: Span) -> list[t.Stmt]:
    """An expression whose value is dropped. Those that `assert` and its kin expand to become statements."""
    inner = node.bare()
    operator = lib.getCursorUnaryOperatorKind(inner.cursor) if inner.kind == k.UNARY_OPERATOR else 0
    if k.UNARY_OPERATORS[operator] == "__extension__" or (inner.kind in k.CASTS and inner.type.kind == k.TYPE_VOID):
        return evaluation(cx, inner.operands[-1], span) if inner.operands else []
    if inner.kind == k.STMT_EXPR:
        return [t.Block(span, body(cx, inner.children[0]))]
    if inner.kind == k.BINARY_OPERATOR and k.BINARY_OPERATORS[lib.getCursorBinaryOperatorKind(inner.cursor)] == ",":
        parts = [each for child in inner.children for each in evaluation(cx, child, inexact(cx.places.span(child)))]
        return [t.Block(span, tuple(parts))]
    expr = expressions.lower(cx, node)
    if isinstance(expr, t.Deref) and isinstance(expr.pointer, t.Call | t.Opaque):
        expr = expr.pointer  # a returned reference that nothing reads
    return [t.Eval(span, expr)]


def declaration(cx: Context, node: Node, span: Span) -> list[t.Stmt]:
    if node.kind == k.UNEXPOSED_DECL and any(each.is_expression for each in node.walk()):
        binding = expressions.opaque(cx, node, "a structured binding")
        bound = (nodes.address(cx, each, inexact(span)) if is_place(each) else each for each in binding.reads)
        return [t.Eval(span, replace(binding, reads=tuple(bound)))]
    if node.kind not in (k.VAR_DECL, k.TYPEDEF_DECL):
        return []
    # The sizes of a variable-length array are read here.
    sizes = [size for size in size_nodes(node) if size.evaluate() is None] if _has_extent(cx, node) else []
    read = tuple(expressions.lower(cx, size) for size in reversed(sizes))
    use = t.Opaque(t.VOID, inexact(span), "the size of a variable-length array", t.Effect.LISTED, read)
    steps = any(isinstance(part, t.Assign) for part in walk(*read))  # alone, `n++` would pass for a reduction
    result: list[t.Stmt] = [t.Eval(inexact(span), each) for each in ((use,) if steps else read)]
    if node.kind == k.TYPEDEF_DECL or lib.Cursor_hasVarDeclExternalStorage(node.cursor) == 1:
        return result
    if cx.frame.loops:
        cx.frame.declared_in_loops.add(node.cursor.decl)
    var = cx.variable(node)
    result += definition(cx, node, span)
    cleans_up = any(child.kind == k.UNEXPOSED_ATTR and _is_cleanup(cx, child) for child in node.children)
    if cleans_up or (cx.cpp and not is_reference(var.type) and cx.types.upkeep(node.type) is Upkeep.USER):
        where = t.AddressOf(t.Pointer(var.type), inexact(span), t.Ref(var.type, inexact(span), var))
        result.append(t.Eval(where.span, t.Opaque(t.VOID, where.span, _CLEANUP, reads=(where,))))
    return result


def definition(cx: Context, node: Node, span: Span) -> list[t.Stmt]:
    """A variable with its initial value."""
    var = cx.variable(node)
    written = initializer(node)
    if written is None or objects.leaves_uninitialised(cx, written):
        return [t.Declare(span, var)]
    first_time_only = var.storage is not t.Storage.LOCAL
    if not first_time_only and (built := objects.construct_in_place(cx, written, t.Ref(var.type, var.span, var))):
        return [t.Declare(span, var), t.Eval(inexact(span), built)]
    value = expressions.bind(cx, written, var.type)
    if first_time_only and cx.cpp and cx.frame.statement_spans and any(_varies(each) for each in walk(value)):
        place = t.Ref(var.type, inexact(span), var)
        value = t.Opaque(var.type, value.span, "a static variable's first use", t.Effect.STATE, (value,), (place,))
    return [t.Declare(span, var, value)]


def _varies(node: t.Expr | t.Stmt) -> bool:
    return isinstance(node, t.Call) or (isinstance(node, t.Ref) and node.var.storage is not t.Storage.STATIC)


def _has_extent(cx: Context, node: Node) -> bool:
    type_ = cx.types.of(node.type)
    while isinstance(type_, t.Pointer):
        type_ = type_.target
    return isinstance(type_, t.Array)


def _is_cleanup(cx: Context, attribute: Node) -> bool:
    spelled = cx.places.spelled_at(attribute)
    return spelled is not None and b"cleanup" in spelled[0].data[spelled[1] : spelled[1] + 16]


def _prelude(cx: Context, node: Node, span: Span) -> tuple[list[t.Stmt], list[Node]]:
    """What an `if` or `switch` declares or runs before its condition, and its remaining children."""
    children = list(node.children)
    variable = children.pop(0) if children[0].kind == k.VAR_DECL else None
    spelled = cx.places.spelled_at(node) if cx.cpp else None
    header = spelled[0].clauses(spelled[1]) if spelled else None
    has_start = children[0].is_statement or (header is not None and len(header[0]) == 2)
    before: list[t.Stmt] = []
    if node.kind == k.SWITCH_STMT and header is not None and len(header[0]) == 2:
        start = nodes.unlisted(cx, header[0][0], inexact(span), "a statement in a switch's header")
        before.append(t.Eval(start.span, start))
    elif has_start and len(children) > 2:
        before += [replace(each, span=inexact(each.span)) for each in lower(cx, children.pop(0))]
    if variable is not None:
        before += declaration(cx, variable, inexact(span))
    return before, children


def _branch(cx: Context, node: Node, span: Span) -> list[t.Stmt]:
    before, children = _prelude(cx, node, span)
    if len(children) not in (2, 3) or not children[0].is_expression:
        return [t.Eval(span, expressions.opaque(cx, node, "an unusual if statement"))]
    condition = expressions.value(cx, children[0])
    branch = t.If(inexact(span) if before else span, condition, *(body(cx, child) for child in children[1:]))
    return [t.Block(span, _scope([*before, branch], span)) if before else branch]


def _switch(cx: Context, node: Node, span: Span) -> list[t.Stmt]:
    before, children = _prelude(cx, node, span)
    selector, contents = expressions.value(cx, children[0]), children[-1]
    end = cx.made_up("switch", t.VOID, span).key.rpartition(":")[2]
    cx.frame.breaks.append(t.Jump(span, "goto", end))
    pieces: list[list[t.Stmt]] = [[]]
    exhaustive = False
    for child in contents.children if contents.kind == k.COMPOUND_STMT else [contents]:
        if child.kind in (k.CASE_STMT, k.DEFAULT_STMT):
            pieces.append([])
        while child.kind in (k.CASE_STMT, k.DEFAULT_STMT):
            exhaustive = exhaustive or child.kind == k.DEFAULT_STMT
            child = child.children[-1]
        pieces[-1] += lower(cx, child)
    cx.frame.breaks.pop()
    arms: list[tuple[t.Stmt, ...]] = []
    for piece in reversed(pieces[1:]):
        statements, leaves = _without_final_break(tuple(piece), end)
        arms.insert(0, statements if leaves or not arms else statements + arms[0])
    before += [replace(each, value=None) for each in pieces[0] if isinstance(each, t.Declare)]
    if unlabelled := tuple(each for each in pieces[0] if not isinstance(each, t.Declare)):
        arms.insert(0, unlabelled + (arms[0] if arms else ()))
    switch = t.Switch(span, selector, tuple(arms), exhaustive)
    jumps_out = any(isinstance(each, t.Jump) and each.target == end for each in walk(switch))
    if not before and not jumps_out:
        return [switch]
    after = [t.Label(point(span, span.end), end)] if jumps_out else []
    return [t.Block(span, (*before, replace(switch, span=inexact(span)), *after))]


def _without_final_break(statements: tuple[t.Stmt, ...], end: str) -> tuple[tuple[t.Stmt, ...], bool]:
    """Also says whether control never falls off the end."""
    match statements[-1:]:
        case (t.Jump(target=target),):
            return statements[:-1] if target == end else statements, True
        case (t.Block() as block,):
            inner, leaves = _without_final_break(block.body, end)
            span = block.span if len(inner) == len(block.body) else inexact(block.span)
            return (*statements[:-1], t.Block(span, inner)), leaves
    return statements, False
