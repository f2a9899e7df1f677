"""Visiting and rebuilding the tree. Neither enters a variable's declaration or a type."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from portwright.ir.fortran import tree as f

_NODES = (f.Expr, f.Stmt, f.Triplet, f.Case, f.Allocation, f.Dim, f.Range, f.Guard)
_LEAVES = ("type", "rank", "span", "name", "op", "key", "label", "text")
_Node = TypeVar("_Node")


@functools.cache
def _fields(kind: Any) -> tuple[str, ...]:
    return tuple(one.name for one in dataclasses.fields(kind) if one.name not in _LEAVES)


def walk(*roots: object) -> Iterator[Any]:
    """Every node in `roots`, which may be nodes or tuples of them, parents first and in source order."""
    waiting = list(reversed(roots))
    while waiting:
        node = waiting.pop()
        if isinstance(node, _NODES):
            yield node
            kind: Any = type(node)
            waiting += [getattr(node, name) for name in reversed(_fields(kind))]
        elif isinstance(node, tuple | list):
            waiting += reversed(node)
        elif isinstance(node, dict):
            waiting += reversed(node.values())


def rebuilt(node: _Node, change: Callable[[Any], Any]) -> _Node:
    """Applies `change` to each node, children first."""
    made: Any = node
    if isinstance(node, _NODES):
        kind: Any = type(node)
        parts = {name: rebuilt(getattr(node, name), change) for name in _fields(kind)}
        made = change(dataclasses.replace(node, **parts))
    elif isinstance(node, tuple):
        made = tuple(rebuilt(part, change) for part in node)
    elif isinstance(node, Mapping):
        made = {key: rebuilt(part, change) for key, part in node.items()}
    return made  # type: ignore[no-any-return]


def root(value: f.Expr | None) -> f.Variable | None:
    """The variable that a designator is part of; None for any other expression."""
    while isinstance(value, f.Index | f.Substring | f.Component):
        value = value.base
    return value.variable if isinstance(value, f.Var) else None


def declared(value: f.Expr | None) -> f.Variable | None:
    """The variable or component that `value` names as a whole."""
    return value.variable if isinstance(value, f.Var) else value.field if isinstance(value, f.Component) else None


def var(variable: f.Variable) -> f.Var:
    return f.Var(variable.type, variable.rank, variable)


def integer(value: int) -> f.Constant:
    return f.Constant(f.INTEGER if abs(value) < 2**31 else f.LONG, 0, value)


def family(of: f.Type) -> str:
    """integer, real, complex, logical, text, record, routine or void."""
    return of.family if isinstance(of, f.Number) else type(of).__name__.lower()


def jumps(stmt: object) -> tuple[int, ...]:
    """The labels that this statement itself may go to."""
    match stmt:
        case f.Goto():
            return (stmt.label,)
        case f.Invoke():
            return stmt.labels
        case f.Io():
            return tuple(stmt.branches.values())
    return ()


def mentioned(*roots: object) -> Iterator[f.Variable]:
    """Each variable that the nodes name, with repeats."""
    for node in walk(*roots):
        match node:
            case f.Var():
                yield node.variable
            case f.Do() | f.ImpliedDo():
                yield node.index
            case f.Directive():
                yield from (variable for group in node.names.values() for variable in group)
