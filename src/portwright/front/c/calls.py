"""Calls."""

from portwright.front.c import expressions, kinds as k
from portwright.front.c.libclang import lib
from portwright.ir import tree as t


def lower_call(cx, node, span):
    callee = node.children[0].bare().follow(lib.getCursorReferenced) if node.children else None
    if callee is None or callee.kind != k.FUNCTION_DECL or node.children[0].bare().kind != k.DECL_REF_EXPR:
        return expressions.opaque(cx, node, "a call through a pointer")
    args = tuple(expressions.value(cx, each) for each in node.children[1:])
    return t.Call(cx.types.value(node.type), span, cx.require(callee), callee.name, args)
