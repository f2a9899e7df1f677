"""Jumps that go nowhere, to another jump, or from code that never runs."""

from dataclasses import replace
from functools import partial

from portwright.emit.cpp.flow import paths
from portwright.emit.cpp.flow.paths import Labels
from portwright.ir.fortran import tree as f


def tidied(body: f.Body) -> f.Body:
    body = _without_dead_code(_threaded(body))
    body = _without_idle_jumps(body, frozenset())
    used = paths.references(body)
    return paths.replaced(body, lambda stmt: () if isinstance(stmt, f.Label) and not used[stmt.label] else None)


def _threaded(body: f.Body) -> f.Body:
    """A jump to a jump goes straight on, and one to the procedure's end returns."""
    leads_to: dict[int, f.Stmt] = {}

    def note(inner: f.Body, then: f.Stmt | None) -> None:
        for stmt in reversed(inner):
            if isinstance(stmt, f.Label) and then:
                leads_to[stmt.label] = then
            if isinstance(stmt, f.Label | f.Comment):
                continue
            for part in paths.bodies(stmt):
                note(part, then if isinstance(stmt, f.If | f.Select) else None)
            ends = (isinstance(stmt, f.Return) and not stmt.alternate) or (isinstance(stmt, f.Stop) and not stmt.code)
            then = stmt if ends or isinstance(stmt, f.Goto) else None

    def follow(stmt: f.Stmt) -> f.Body | None:
        found, seen = stmt, set()
        while isinstance(found, f.Goto) and found.label in leads_to:
            if found.label in seen:
                return None
            seen.add(found.label)
            found = leads_to[found.label]
        return (replace(found, span=stmt.span),) if seen else None

    note(body, f.Return(body[-1].span) if body else None)
    return paths.replaced(body, follow)


def _without_dead_code(body: f.Body) -> f.Body:
    reached: set[int] = set()

    def prune(inner: f.Body, live: bool) -> f.Body:
        made: list[f.Stmt] = []
        # A directive's other half may be live.
        keeps_all = any(isinstance(stmt, f.Directive) for stmt in inner)
        for at, stmt in enumerate(inner):
            entered = not live and not reached.isdisjoint(paths.defined([stmt]))
            if live or entered or isinstance(stmt, f.Comment) or (keeps_all and not isinstance(stmt, f.Goto)):
                made.append(paths.with_bodies(stmt, lambda part: prune(part, True)))
                if isinstance(stmt, f.Goto):
                    reached.add(stmt.label)
                live = live if isinstance(stmt, f.Comment) else paths.falls_through(made[-1:])
            elif not isinstance(stmt, paths.Jump | f.Label):
                del made[len(made) - (at - paths.before_comments(inner, at, 0)) :]
        return tuple(made)

    while True:
        known = len(reached)
        pruned = prune(body, True)
        if len(reached) == known:
            return pruned


def _without_idle_jumps(body: f.Body, follow: Labels) -> f.Body:
    made: list[f.Stmt] = []
    for at, stmt in enumerate(body):
        if not isinstance(stmt, f.Goto) and not paths.bodies(stmt):
            made.append(stmt)
            continue
        after = frozenset() if isinstance(stmt, paths.Loop) else paths.labels_at(body, at + 1, follow)
        if isinstance(stmt, f.Goto):
            made += [] if stmt.label in after else [stmt]
        else:
            new = paths.with_bodies(stmt, partial(_without_idle_jumps, follow=after))
            made += [stmt] if new is stmt else _without_empty_arms(new)
    return tuple(made)


def _without_empty_arms(stmt: f.Stmt) -> f.Body:
    if isinstance(stmt, f.If) and not paths.last(stmt.then):
        if paths.last(stmt.otherwise):
            return (f.If(stmt.span, paths.negated(stmt.condition), stmt.then + stmt.otherwise),)
        if paths.is_simple(stmt.condition):
            return stmt.then + stmt.otherwise
    if isinstance(stmt, f.Select) and all(case.values or not case.body for case in stmt.cases):
        cases = tuple(case for case in stmt.cases if case.body)
        if cases or paths.is_simple(stmt.value):
            return (replace(stmt, cases=cases),) if cases else ()
    return (stmt,)
