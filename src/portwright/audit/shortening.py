"""Takes out the nested `min` and `max` of generated loop bounds, which are slow to trace and too hard to solve."""

from dataclasses import replace
from itertools import islice

from portwright.ir import tree as t
from portwright.ir.walk import walk

_LONGEST = 80
_PLAIN = t.Select | t.Binary | t.Unary | t.Convert | t.Const | t.Symbol | t.Ref


def with_short_bounds(program: t.Program) -> t.Program:
    """Each such bound or condition becomes an unknown value that reads the same variables."""
    return replace(program, functions=tuple(replace(each, body=_block(each.body)) for each in program.functions))


def _block(statements: tuple[t.Stmt, ...]) -> tuple[t.Stmt, ...]:
    return tuple(map(_statement, statements))


def _statement(node: t.Stmt) -> t.Stmt:
    match node:
        case t.Loop():
            return replace(node, start=_value(node.start), stop=_value(node.stop), body=_block(node.body))
        case t.If():
            return replace(
                node, condition=_value(node.condition), then=_block(node.then), otherwise=_block(node.otherwise)
            )
        case t.Block() | t.While():
            return replace(node, body=_block(node.body))
    return node


def _value(expr: t.Expr) -> t.Expr:
    if not any(islice(walk(expr), _LONGEST, None)):
        return expr
    nodes = list(walk(expr))
    if not all(isinstance(node, _PLAIN) for node in nodes):
        return expr
    reads = {node.var: node for node in nodes if isinstance(node, t.Ref)}
    return t.Opaque(expr.type, expr.span, "a long expression", t.Effect.LISTED, tuple(reads.values()))
