"""Where control goes: the questions that every rewrite of jumps asks."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from portwright.ir.fortran import tree as f
from portwright.ir.fortran.walk import family, jumps, walk

Labels = frozenset[int]
Loop = f.Do | f.While
Jump = f.Goto | f.Exit | f.Cycle | f.Return | f.Stop
_OPPOSITE = {"==": "/=", "/=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


def bodies(stmt: f.Stmt) -> tuple[f.Body, ...]:
    if isinstance(stmt, f.If):
        return stmt.then, stmt.otherwise
    if isinstance(stmt, f.Do | f.While | f.Block | f.Associate):
        return (stmt.body,)
    if isinstance(stmt, f.Select):
        return tuple(case.body for case in stmt.cases)
    return tuple(guard.body for guard in stmt.guards) if isinstance(stmt, f.SelectType) else ()


def with_bodies(stmt: f.Stmt, change: Callable[[f.Body], f.Body]) -> f.Stmt:
    """`stmt` itself where `change` changes nothing."""
    old = bodies(stmt)
    new = tuple(map(change, old))
    if new == old:
        return stmt
    match stmt:
        case f.If():
            return replace(stmt, then=new[0], otherwise=new[1])
        case f.Select():
            return replace(stmt, cases=tuple(replace(one, body=own) for one, own in zip(stmt.cases, new, strict=True)))
        case f.SelectType():
            pairs = zip(stmt.guards, new, strict=True)
            return replace(stmt, guards=tuple(replace(one, body=own) for one, own in pairs))
    assert isinstance(stmt, f.Do | f.While | f.Block | f.Associate)
    return replace(stmt, body=new[0])


def statements(body: Sequence[f.Stmt], into_loops: bool = True) -> Iterator[f.Stmt]:
    """At every depth, in order."""
    waiting = list(reversed(body))
    while waiting:
        yield (stmt := waiting.pop())
        if into_loops or not isinstance(stmt, Loop):
            for inner in reversed(bodies(stmt)):
                waiting += reversed(inner)


def replaced(body: f.Body, change: Callable[[f.Stmt], f.Body | None], into_loops: bool = True) -> f.Body:
    """With each statement at any depth for which `change` gives something replaced by that."""
    made: list[f.Stmt] = []
    for stmt in body:
        if (new := change(stmt)) is not None:
            made += new
        elif into_loops or not isinstance(stmt, Loop):
            made.append(with_bodies(stmt, lambda inner: replaced(inner, change, into_loops)))
        else:
            made.append(stmt)
    return tuple(made)


def references(body: Sequence[f.Stmt]) -> Counter[int]:
    return Counter(label for stmt in statements(body) for label in jumps(stmt))


def defined(body: Sequence[f.Stmt]) -> set[int]:
    return {stmt.label for stmt in statements(body) if isinstance(stmt, f.Label)}


def is_closed(part: Sequence[f.Stmt], everywhere: Counter[int]) -> bool:
    """Whether no jump enters `part` from outside it."""
    inside = references(part)
    return all(inside[label] >= everywhere[label] for label in defined(part))


def labels_at(body: Sequence[f.Stmt], place: int, follow: Labels) -> Labels:
    """The labels to which a jump does the same as arriving at `place`. `follow` has those of the body's end."""
    found = set()
    for at in range(place, len(body)):
        stmt = body[at]
        if isinstance(stmt, f.Label | f.Goto):
            found.add(stmt.label)
        if not isinstance(stmt, f.Label | f.Comment):
            return frozenset(found)
    return follow | found


def last(body: Sequence[f.Stmt]) -> f.Stmt | None:
    return next((stmt for stmt in reversed(body) if not isinstance(stmt, f.Comment)), None)


def acting(body: Sequence[f.Stmt]) -> list[f.Stmt]:
    return [stmt for stmt in body if not isinstance(stmt, f.Comment)]


def without(body: Sequence[f.Stmt], stmt: f.Stmt) -> f.Body:
    return tuple(one for one in body if one is not stmt)


def arms(stmt: f.If | f.Select) -> tuple[f.Body, ...]:
    """With an empty one for the values that no case names."""
    lacks_default = isinstance(stmt, f.Select) and all(case.values for case in stmt.cases)
    return bodies(stmt) + ((),) * lacks_default


def falls_through(body: Sequence[f.Stmt]) -> bool:
    """False only if control cannot pass the end."""
    stmt = last(body)
    if isinstance(stmt, f.If | f.Select):
        return any(map(falls_through, arms(stmt)))
    if isinstance(stmt, f.While) and stmt.condition is None:
        return any(isinstance(one, f.Exit) and one.name == stmt.name for one in statements(stmt.body))
    return not isinstance(stmt, Jump)


def before_comments(body: Sequence[f.Stmt], place: int, least: int) -> int:
    """Steps back over the comments that introduce what is at `place`."""
    while place > least and isinstance(stmt := body[place - 1], f.Comment) and not stmt.trailing:
        place -= 1
    return place


def after_remark(body: Sequence[f.Stmt], place: int) -> int:
    """Steps over the comment on the line of the statement before `place`."""
    return place + (place < len(body) and isinstance(stmt := body[place], f.Comment) and stmt.trailing)


def is_simple(condition: f.Expr) -> bool:
    """Whether it has no effect, and can be evaluated with no statement before it."""
    return not any(isinstance(one, f.Call) or _is_involved(one) for one in walk(condition))


def _is_involved(node: object) -> bool:
    is_whole_array = isinstance(node, f.Expr) and node.rank > 0 and not isinstance(node, f.Var | f.Component)
    return is_whole_array or (isinstance(node, f.Intrinsic) and not node.elemental)


def negated(condition: f.Expr) -> f.Expr:
    match condition:
        case f.Unary(op="not"):
            return condition.operand
        case f.Unary(op="()"):
            return negated(condition.operand)
        # With a NaN, neither `a < b` nor `a >= b` holds.
        case f.Binary(op=op) if op in ("==", "/=") or (op in _OPPOSITE and family(condition.left.type) != "real"):
            return replace(condition, op=_OPPOSITE[op])
        case f.Binary(op="and" | "or"):
            left, right = negated(condition.left), negated(condition.right)
            if not (isinstance(left, f.Unary) and isinstance(right, f.Unary)):
                return f.Binary(condition.type, 0, "or" if condition.op == "and" else "and", left, right)
    return f.Unary(condition.type, 0, "not", condition)
