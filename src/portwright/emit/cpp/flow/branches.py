"""Jumps forwards become the arms of If and Select."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from portwright.emit.cpp.flow import paths
from portwright.emit.cpp.flow.paths import Labels
from portwright.ir.fortran import tree as f

# Past this depth a jump reads better than another level.
_DEEPEST = 24
_LONGEST_GUARD = 4


def with_branches(body: f.Body) -> f.Body:
    """`if (c) { A; goto 10 } B; 10:` becomes `if (c) { A; goto 10 } else { B } 10:`, whose jump is idle."""
    return _nested(body, frozenset(), paths.references(body), 0)


def _nested(body: f.Body, follow: Labels, everywhere: Counter[int], depth: int) -> f.Body:
    made = _with_joined_tests(body)
    at = 0
    while at < len(made):
        stmt = made[at]
        end = _end_of_skipped(made, at, follow) if depth < _DEEPEST else at
        skipped = tuple(made[at + 1 : end])
        if paths.last(skipped) and paths.is_closed(skipped, everywhere) and not _is_fork(made, at, end, everywhere):
            made[at:end] = [_extended(stmt, skipped)]
        elif paths.bodies(stmt):
            after = frozenset() if isinstance(stmt, paths.Loop) else paths.labels_at(made, at + 1, follow)
            made[at] = paths.with_bodies(stmt, partial(_nested, follow=after, everywhere=everywhere, depth=depth + 1))
        at += 1
    return tuple(made)


def _is_fork(body: list[f.Stmt], at: int, end: int, everywhere: Counter[int]) -> bool:
    """Whether this is a three-way jump, whose arms come out in order if its first block moves to it instead."""
    first, rest = _lone_jump(body[at]), paths.acting(body[at + 1 : end])
    if not first or len(rest) != 2 or not _lone_jump(rest[0]) or not isinstance(rest[1], f.Goto):
        return False
    return next(_moves(tuple(body), first[1], everywhere.copy(), False), None) is not None


def _lone_jump(stmt: f.Stmt | None) -> tuple[f.Expr, int] | None:
    """The condition and label of `if (c) goto`."""
    match stmt:
        case f.If(condition=condition, then=(f.Goto(label=label),), otherwise=()):
            return condition, label
    return None


def _with_joined_tests(body: f.Body) -> list[f.Stmt]:
    """Two tests in a row for the same jump become one, as do two tests around it."""
    made: list[f.Stmt] = []
    for stmt in body:
        if isinstance(stmt, f.If) and not stmt.otherwise and len(stmt.then) == 1:
            inner, own, before = _lone_jump(stmt.then[0]), _lone_jump(stmt), _lone_jump(made[-1] if made else None)
            if inner and paths.is_simple(inner[0]):
                both = f.Binary(f.LOGICAL, 0, "and", stmt.condition, inner[0])
                stmt = f.If(stmt.span, both, (f.Goto(stmt.span, inner[1]),))
            elif own and before and own[1] == before[1] and paths.is_simple(own[0]):
                stmt = f.If(made.pop().span, f.Binary(f.LOGICAL, 0, "or", before[0], own[0]), stmt.then)
        made.append(stmt)
    return made


def _final_jumps(body: f.Body) -> set[int]:
    stmt = paths.last(body)
    if isinstance(stmt, f.If | f.Select):
        return set().union(*map(_final_jumps, paths.bodies(stmt)))
    return {stmt.label} if isinstance(stmt, f.Goto) else set()


def _skipping(stmt: f.Stmt | None) -> set[int]:
    """The labels at which its other arms end, if only one arm goes on to the next statement."""
    if not isinstance(stmt, f.If | f.Select):
        return set()
    going_on = [arm for arm in paths.arms(stmt) if paths.falls_through(arm)]
    if len(going_on) != 1:
        return set()
    others = (arm for arm in paths.arms(stmt) if arm is not going_on[0])
    return _skipping(paths.last(going_on[0])).union(*map(_final_jumps, others))


def _end_of_skipped(body: list[f.Stmt], at: int, follow: Labels) -> int:
    wanted = _skipping(body[at])
    for end in range(at + 1, len(body)) if wanted else ():
        if isinstance(stmt := body[end], f.Label | f.Goto) and stmt.label in wanted:
            while isinstance(body[end - 1], f.Label):
                end -= 1
            return paths.before_comments(body, end, at + 1)
    return len(body) if wanted & follow else at


def _extended(stmt: f.Stmt, more: f.Body) -> f.Stmt:
    if isinstance(stmt, f.Select) and len(paths.arms(stmt)) > len(stmt.cases):
        stmt = replace(stmt, cases=(*stmt.cases, f.Case((), ())))
    return paths.with_bodies(stmt, lambda arm: arm + more if paths.falls_through(arm) else arm)


def with_guards(body: f.Body) -> f.Body:
    """A few statements that end the procedure move to the one jump that reaches them."""
    return _moved(body, paths.references(body), only_guards=True)


def with_moved_blocks(body: f.Body) -> f.Body:
    """Statements that only one jump reaches take its place."""
    return _moved(body, paths.references(body), only_guards=False)


def _moved(body: f.Body, everywhere: Counter[int], only_guards: bool) -> f.Body:
    inner = partial(_moved, everywhere=everywhere, only_guards=only_guards)
    body = tuple(paths.with_bodies(stmt, inner) for stmt in body)
    if any(isinstance(stmt, f.Directive) for stmt in body):
        return body
    for label in [stmt.label for stmt in body if isinstance(stmt, f.Label) and everywhere[stmt.label] == 1]:
        body = next(_moves(body, label, everywhere, only_guards), body)
    return body


def _moves(body: f.Body, label: int, everywhere: Counter[int], only_guards: bool) -> Iterator[f.Body]:
    at = next((at for at, stmt in enumerate(body) if isinstance(stmt, f.Label) and stmt.label == label), 0)
    if everywhere[label] != 1 or paths.falls_through(body[:at]):
        return
    end = next((end for end in range(at + 1, len(body)) if isinstance(body[end], f.Label)), len(body))
    onward = tuple(f.Goto(stmt.span, stmt.label) for stmt in body[end : end + 1] if isinstance(stmt, f.Label))
    start, end = paths.before_comments(body, at, 0), paths.before_comments(body, end, at + 1)
    block = body[start:at] + body[at + 1 : end]
    goes_on, ends = paths.falls_through(block), isinstance(paths.last(block), f.Return | f.Stop)
    is_guard = ends and len(paths.acting(list(paths.statements(block)))) <= _LONGEST_GUARD
    if (only_guards and not is_guard) or (goes_on and not onward) or not paths.is_closed(block, everywhere):
        return
    if goes_on:
        everywhere[onward[0].label] += 1
        block += onward

    def substitute(stmt: f.Stmt) -> f.Body | None:
        return block if isinstance(stmt, f.Goto) and stmt.label == label else None

    rest = body[:start] + body[end:]
    # Inside a loop, only a way out of the procedure belongs.
    if (made := paths.replaced(rest, substitute, into_loops=ends)) != rest:
        yield made
    elif goes_on:
        everywhere[onward[0].label] -= 1
