"""Traversal of the tree."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from typing import Any, TypeVar

from portwright.ir import tree as t

Node = t.Expr | t.Stmt
_Tree = TypeVar("_Tree", bound=Node)


def children(node: Node) -> tuple[Node, ...]:
    """The direct children, in the order in which they run."""
    parts: Iterable[Node | None]
    match node:
        case t.Ref() | t.Const() | t.Symbol():
            return ()
        case t.Binary():
            return node.left, node.right
        case t.Index():
            return node.base, *node.subscripts
        case t.Unary() | t.Convert():
            return (node.operand,)
        case t.Assign():
            return node.value, node.target
        case t.Eval():
            return (node.expr,)
        case t.Member():
            return (node.base,)
        case t.Deref():
            return (node.pointer,)
        case t.AddressOf():
            return (node.place,)
        case t.Select():
            return node.condition, node.then, node.otherwise
        case t.Aggregate():
            return node.items
        case t.Opaque():
            return *node.reads, *node.writes, *node.body
        case t.Block():
            return node.body
        case t.If():
            return node.condition, *node.then, *node.otherwise
        case t.Loop():
            return node.start, node.stop, node.step, *node.body
        case t.Switch():
            return node.value, *dict.fromkeys(stmt for arm in node.arms for stmt in arm)
        case t.Call() | t.Intrinsic():
            parts = node.args
        case t.Range():
            parts = node.lower, node.upper, node.step
        case t.Declare() | t.Jump():
            parts = (node.value,)
        case t.While():
            parts = *node.before, node.condition, *node.body, *node.after
        case _:
            return ()
    return tuple(part for part in parts if part is not None)


def walk(*roots: Node) -> Iterator[Node]:
    """Every node under `roots`, parents first."""
    stack = list(reversed(roots))
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(children(node)))


def loops_in(*roots: Node) -> Iterator[t.Loop | t.While]:
    return (node for node in walk(*roots) if isinstance(node, t.Loop | t.While))


def rebuilt(node: _Tree, change: Callable[[Any], Any] = lambda node: node) -> _Tree:
    """A copy with new nodes, since nodes compare by identity; each passes through `change`."""

    def copy(part: Any) -> Any:
        if isinstance(part, tuple):
            return tuple(map(copy, part))
        if isinstance(part, t.Expr | t.Stmt):
            return change(type(part)(*(copy(getattr(part, one.name)) for one in fields(part))))
        return part

    result: _Tree = copy(node)
    return result
