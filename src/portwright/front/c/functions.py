"""Function definitions."""

import os
import re
from collections.abc import Iterator

from portwright.front.c import kinds as k
from portwright.front.c import objects, statements
from portwright.front.c.context import Context, Frame
from portwright.front.c.libclang import Node, lib, text_of
from portwright.front.c.types import Upkeep, is_closure, spelling
from portwright.front.link import UNINSTANTIATED
from portwright.ir import tree as t
from portwright.ir.loop_ids import loop_ids
from portwright.ir.spans import inexact

_WEAK = re.compile(r"__attribute__\(\(weak\)\)|\[\[gnu::weak\]\]")
_SCOPES = k.RECORDS | k.CLASS_TEMPLATES | {k.NAMESPACE}


def body_of(function: Node) -> Node | None:
    last = function.children[-1] if function.children else None
    return last if last is not None and last.kind in (k.COMPOUND_STMT, k.CXX_TRY_STMT) else None


def name_loops(cx: Context, function: Node) -> None:
    """Give ids to the loops of a function as written, so that all its instantiations and lambdas agree on them."""
    found = {node.extent.begin: node for node in function.walk() if node.kind in k.LOOPS}
    body = body_of(function)
    whole, inside = cx.places.range(function), cx.places.range(body or function)
    if not found or whole is None or inside is None:
        return
    # Overloads share a name, so their signatures tell their loops apart.
    salt = [_scope_name(function), *(word for word, _ in whole[0].tokens(whole[1], inside[1]))] if cx.cpp else []
    tokens = []
    for loop in found.values():
        text, start, end = cx.places.range(loop) or whole
        tokens.append([*salt, *(word for word, _ in text.tokens(start, end))])
    file = os.path.relpath(whole[0].path, cx.root)
    for begin, loop_id in zip(found, loop_ids(file, _plain_name(function), tokens), strict=True):
        cx.loop_ids.setdefault(begin, loop_id)


def lower_function(cx: Context, key: str, node: Node) -> t.Function | None:
    written = body_of(node)
    if written is None:
        return None
    span = cx.places.span(node)
    owner = node.follow(lib.getCursorSemanticParent) if node.kind in k.METHODS else None
    is_lambda = owner is not None and is_closure(owner)
    host = owner.follow(lib.getCursorSemanticParent) if owner and is_lambda else None
    host_key = cx.function_key(host) if host is not None and host.kind in k.FUNCTIONS else ""
    labels = frozenset(each.name for each in written.walk() if each.kind == k.LABEL_REF)
    cx.frame = frame = Frame(key, cx.types.of(lib.getCursorResultType(node.cursor)), labels=labels)
    parameters = []
    if is_lambda:
        frame.this = cx.receivers.get(host_key)
    elif owner is not None and not lib.CXXMethod_isStatic(node.cursor):
        pointer = t.Pointer(cx.types.of(owner.type), const_target=bool(lib.CXXMethod_isConst(node.cursor)))
        frame.this = cx.made_up("this", pointer, span, t.Storage.PARAMETER)
        parameters.append(frame.this)
    cx.receivers[key] = frame.this
    parameters += [cx.variable(each) for each in parameter_nodes(node)]
    prologue = objects.prologue(cx, node, owner) if owner is not None else []
    body = (*frame.temporaries, *prologue, *statements.body(cx, written))
    if cx.cpp and any(cx.types.upkeep(each.type) is Upkeep.USER for each in parameter_nodes(node)):
        body = (t.Eval(inexact(span), t.Opaque(t.VOID, inexact(span), "a parameter's destructor")), *body)
    if _is_weak(node):
        why = "a weak function, which another file may replace"
        body = (t.Eval(inexact(span), t.Opaque(t.VOID, inexact(span), why)), *body)
    name = _plain_name(host if host is not None and host_key else node)
    return t.Function(
        key,
        name,
        cx.unit.language,
        span,
        tuple(parameters),
        frame.result,
        body,
        is_main=name == "main" and node.kind == k.FUNCTION_DECL and not _scope_name(node),
        exported=node.is_exported,
        address_taken=_is_called_unseen(node, cpp=cx.cpp),
        pure=cx.cpp and _is_constexpr(cx, node, written),
        module="" if is_lambda else _scope_name(node),
        namespaces=tuple(scope.name for scope in _scopes(node) if scope.kind == k.NAMESPACE),
        host=host_key,
        template_arguments=tuple(_template_arguments(node)) if cx.cpp else (),
    )


def parameter_nodes(function: Node) -> list[Node]:
    listed = {child.cursor.decl: child for child in function.children if child.kind == k.PARM_DECL}
    cursors = [lib.Cursor_getArgument(function.cursor, i) for i in range(lib.Cursor_getNumArguments(function.cursor))]
    return [listed.get(cursor.decl) or Node(cursor) for cursor in cursors]


def uninstantiated(cx: Context, template: Node) -> t.Function | None:
    """The loops of a template that no instantiation has, so that each still gets a verdict."""
    body = tuple(_skeleton(cx, template))
    span = cx.places.span(template)
    if not body:
        return None
    key = f"{span.file}:{span.start}{UNINSTANTIATED}"
    return t.Function(key, _plain_name(template), cx.unit.language, span, (), t.VOID, body, exported=False)


def _skeleton(cx: Context, node: Node) -> Iterator[t.Stmt]:
    for child in node.children:
        loop_id = cx.loop_ids.get(child.extent.begin) if child.kind in k.LOOPS else None
        if loop_id is None or loop_id in cx.lowered_loops:
            yield from _skeleton(cx, child)
            continue
        cx.lowered_loops.add(loop_id)
        span = cx.places.statement_span(child)
        condition = t.Opaque(t.BOOL, inexact(span), "template code that this file never instantiates")
        yield t.While(span, loop_id, condition, tuple(_skeleton(cx, child)))


def _plain_name(function: Node) -> str:
    return function.name if function.is_operator else function.name.partition("<")[0]


def _scope_name(function: Node) -> str:
    return "::".join(scope.name for scope in _scopes(function))


def _scopes(function: Node) -> list[Node]:
    """The named namespaces and classes around it, from the outside in."""
    found = []
    scope = function.follow(lib.getCursorSemanticParent)
    while scope is not None and scope.kind != k.TRANSLATION_UNIT:
        if scope.kind in _SCOPES and scope.name.isidentifier():
            found.append(scope)
        scope = scope.follow(lib.getCursorSemanticParent)
    return found[::-1]


def _is_called_unseen(function: Node, *, cpp: bool) -> bool:
    """The language and the library's templates call these without the user's text naming them."""
    if function.kind in (k.CONSTRUCTOR, k.DESTRUCTOR, k.CONVERSION_FUNCTION) or lib.CXXMethod_isVirtual(
        function.cursor
    ):
        return True
    return cpp and (function.is_operator or function.name in ("begin", "end", "swap", "get"))


def _is_weak(function: Node) -> bool:
    if not any(child.kind == k.UNEXPOSED_ATTR for child in function.children):
        return False
    declarations = (function.cursor, lib.getCanonicalCursor(function.cursor))
    return any(_WEAK.search(text_of(lib.getCursorPrettyPrinted(one, None)).partition("{")[0]) for one in declarations)


def _is_constexpr(cx: Context, function: Node, body: Node) -> bool:
    whole, inside = cx.places.range(function), cx.places.range(body)
    words = whole[0].tokens(whole[1], inside[1]) if whole and inside else ()
    return any(word in ("constexpr", "consteval") for word, _ in words)


def _template_arguments(function: Node) -> Iterator[tuple[str, str]]:
    """Those of the enclosing classes and functions first."""
    scope: Node | None = function
    chain = []
    while scope is not None and scope.kind != k.TRANSLATION_UNIT:
        chain.append(scope)
        scope = scope.follow(lib.getCursorSemanticParent)
    for each in reversed(chain):
        template = each.follow(lib.getSpecializedCursorTemplate)
        if template is None or template.kind not in (k.FUNCTION_TEMPLATE, *k.CLASS_TEMPLATES):
            continue
        parameters = [child for child in template.children if child.kind in k.TEMPLATE_PARAMETERS]
        for rank, parameter in enumerate(parameters):
            argument = lib.Cursor_getTemplateArgumentType(each.cursor, rank)
            if template.kind == k.CLASS_TEMPLATE_PARTIAL_SPECIALIZATION:
                yield parameter.name, ""
            elif argument.kind:
                yield parameter.name, spelling(argument)
            elif (
                parameter.kind == k.TEMPLATE_NON_TYPE_PARAMETER
                and lib.getCanonicalType(parameter.type).kind < k.TYPE_FLOAT
            ):
                yield parameter.name, str(lib.Cursor_getTemplateArgumentValue(each.cursor, rank))
            else:
                yield parameter.name, ""
