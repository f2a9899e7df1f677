"""Jumps backwards become loops, and jumps to a loop's ends become Exit and Cycle."""

from collections import Counter
from dataclasses import replace
from functools import partial

from portwright.emit.cpp.flow import paths
from portwright.emit.cpp.flow.paths import Labels
from portwright.ir.fortran import tree as f


def with_loops(body: f.Body) -> f.Body:
    """`10: A; if (c) goto 10` becomes `10: loop { A; if (c) goto 10; exit }`, where no jump enters A."""
    everywhere = paths.references(body)
    names = {stmt.name for stmt in paths.statements(body) if isinstance(stmt, paths.Loop | f.Block)}

    def rewrite(inner: f.Body) -> f.Body:
        made = [paths.with_bodies(stmt, rewrite) for stmt in inner]
        last_jump: dict[int, f.Stmt] = {}
        for at in reversed(range(len(made))):
            head = made[at]
            for stmt in paths.statements([head], into_loops=False):
                if isinstance(stmt, f.Goto):
                    last_jump.setdefault(stmt.label, head)
            if not isinstance(head, f.Label) or head.label not in last_jump:
                continue
            ends = [place for place in range(at, len(made)) if made[place] is last_jump[head.label]]
            end = paths.after_remark(made, ends[0] + 1) if ends else at
            start = next((place for place in range(at, end) if not isinstance(made[place], f.Label)), end)
            turn = tuple(made[start:end])
            if turn and paths.is_closed(turn, everywhere):
                name = f"loop_{head.label}"
                while name in names:
                    name += "_"
                names.add(name)
                leave = (f.Exit(head.span, name),) if paths.falls_through(turn) else ()
                made[start:end] = [f.While(head.span, name, None, turn + leave)]
                for label in [label for label, stmt in last_jump.items() if any(stmt is one for one in turn)]:
                    del last_jump[label]
        return tuple(made)

    return rewrite(body)


def with_exits(body: f.Body, follow: Labels = frozenset()) -> f.Body:
    made = list(body)
    for at, stmt in enumerate(body):
        if not paths.bodies(stmt):
            continue
        after = paths.labels_at(body, at + 1, follow)
        if isinstance(stmt, paths.Loop):
            again = _labels_of_next_turn(body, at, stmt)
            stmt = replace(stmt, body=paths.replaced(stmt.body, partial(_leaving, stmt.name, after, again), False))
            after = again
        made[at] = paths.with_bodies(stmt, partial(with_exits, follow=after))
    return tuple(made)


def _labels_of_next_turn(body: f.Body, at: int, loop: paths.Loop) -> Labels:
    def marks(run: f.Body) -> set[int]:
        end = next((place for place, stmt in enumerate(run) if not isinstance(stmt, f.Label | f.Comment)), len(run))
        return paths.defined(run[:end])

    starts_afresh = isinstance(loop, f.While) and not loop.tests_last
    return frozenset(marks(loop.body[::-1]) | (marks(body[:at][::-1]) if starts_afresh else set()))


def _leaving(name: str, after: Labels, again: Labels, stmt: f.Stmt) -> f.Body | None:
    if not isinstance(stmt, f.Goto) or stmt.label not in after | again:
        return None
    return (f.Cycle(stmt.span, name) if stmt.label in again else f.Exit(stmt.span, name),)


def with_shared_exits(body: f.Body) -> f.Body:
    """An endless loop that only jumps leave is left by Exit, for one jump after it."""

    def rewrite(stmt: f.Stmt) -> f.Body | None:
        if not isinstance(stmt, f.While) or paths.falls_through([stmt]):
            return None
        inside = paths.defined(stmt.body)
        own = (one.label for one in paths.statements(stmt.body, into_loops=False) if isinstance(one, f.Goto))
        leaving = Counter(label for label in own if label not in inside)
        if not leaving:
            return None
        label = leaving.most_common(1)[0][0]
        leave = partial(_leaving, stmt.name, frozenset([label]), frozenset())
        return replace(stmt, body=paths.replaced(stmt.body, leave, into_loops=False)), f.Goto(stmt.span, label)

    return paths.replaced(body, rewrite)


def with_tests(body: f.Body) -> f.Body:
    """Drops a Cycle that ends a turn, and moves an endless loop's first or last test into its header."""
    made = []
    for stmt in body:
        stmt = paths.with_bodies(stmt, with_tests)
        if isinstance(stmt, f.While) and stmt.condition is None:
            stmt = _tested(replace(stmt, body=_straightened(stmt.body, stmt.name)))
        elif isinstance(stmt, paths.Loop):
            stmt = replace(stmt, body=_without_last_cycle(stmt.body, stmt.name))
        made.append(stmt)
    return tuple(made)


def _is(stmt: f.Stmt | None, kind: type[f.Exit | f.Cycle], name: str) -> bool:
    return isinstance(stmt, f.Exit | f.Cycle) and isinstance(stmt, kind) and stmt.name == name


def _without_last_cycle(body: f.Body, name: str) -> f.Body:
    end = paths.last(body)
    return paths.without(body, end) if end and _is(end, f.Cycle, name) else body


def _straightened(body: f.Body, name: str) -> f.Body:
    """`if (c) { B; cycle } exit` at the end of a turn becomes `if (!c) exit; B`."""
    test, leave = (None, None, *paths.acting(body))[-2:]
    if not (
        isinstance(test, f.If) and leave and _is(leave, f.Exit, name) and _is(paths.last(test.then), f.Cycle, name)
    ):
        return _without_last_cycle(body, name)
    way_out = test.otherwise + (leave,) * paths.falls_through(test.otherwise)
    turned = (f.If(test.span, paths.negated(test.condition), way_out), *_without_last_cycle(test.then, name))
    return tuple(one for stmt in paths.without(body, leave) for one in (turned if stmt is test else (stmt,)))


def _tested(loop: f.While) -> f.While:
    acting = paths.acting(loop.body)
    cycles = any(_is(stmt, f.Cycle, loop.name) for stmt in paths.statements(loop.body))
    for test, tests_last in zip(acting[:1] + acting[-1:] * (not cycles), (False, True), strict=False):
        if (
            isinstance(test, f.If)
            and not test.otherwise
            and [_is(one, f.Exit, loop.name) for one in test.then] == [True]
        ):
            rest = paths.without(loop.body, test)
            return f.While(loop.span, loop.name, paths.negated(test.condition), rest, tests_last)
    return loop
