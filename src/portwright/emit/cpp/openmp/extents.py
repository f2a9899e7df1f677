"""Which statements a directive covers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from portwright.emit.cpp.context import UncoveredError
from portwright.emit.cpp.flow import paths
from portwright.ir import tree as t
from portwright.ir.directives import LOOP_NAMES, Clause, Directive, parse_directive
from portwright.ir.fortran import tree as f
from portwright.ir.fortran.constants import fold

_ALONE = ("barrier", "flush", "taskwait", "taskyield", "section", "declare")
_MOVES = ("target enter data", "target exit data", "target update")


@dataclass(frozen=True, slots=True)
class Construct:
    """`clauses` include those of the END directive. `end` is the place of the statement after the construct."""

    stmt: f.Directive
    names: tuple[str, ...]
    clauses: tuple[Clause, ...]
    body: f.Body
    end: int
    # Its statement is on `!$` lines.
    is_conditional: bool = False

    def has(self, name: str) -> bool:
        return any(clause.name == name for clause in self.clauses)

    def with_clauses(self, names: tuple[str, ...], clauses: list[Clause]) -> Construct:
        return replace(self, names=names, clauses=tuple(clauses))

    def variables(self, clause: Clause) -> list[f.Variable]:
        """A name that no statement uses may stand for nothing."""
        return [variable for item in clause.items for variable in self.stmt.names.get(item.name, ())]

    def listed(self, *kinds: str) -> list[f.Variable]:
        return [variable for clause in self.clauses if clause.name in kinds for variable in self.variables(clause)]

    def count(self, name: str) -> int:
        given = (self.stmt.values.get(clause.value) for clause in self.clauses if clause.name == name)
        return max([1, *(fold(value) or 1 for value in given)])

    def loops(self) -> Iterator[f.Do]:
        """The loops whose iterations it shares out."""
        body = self.body
        for _ in range(max(self.count("collapse"), self.count("ordered")) if LOOP_NAMES & set(self.names) else 0):
            loop = next((stmt for stmt in body if not isinstance(stmt, f.Comment)), None)
            if not isinstance(loop, f.Do):
                raise UncoveredError("an OpenMP loop directive without its counted DO loops")
            yield loop
            body = loop.body


def parsed(stmt: f.Stmt) -> Directive | None:
    return parse_directive(t.Mark("openmp", stmt.text, stmt.span)) if isinstance(stmt, f.Directive) else None


def construct_at(body: f.Body, position: int) -> Construct:
    construct = _as_written(body, position)
    match paths.acting(construct.body):
        case [f.If(condition=f.Intrinsic(name="openmp")) as guard] if {*LOOP_NAMES, "atomic"} & set(construct.names):
            return replace(construct, body=paths.without(construct.body, guard) + guard.then, is_conditional=True)
    return construct


def _as_written(body: f.Body, position: int) -> Construct:
    stmt, own = body[position], parsed(body[position])
    assert isinstance(stmt, f.Directive)
    if not own or not own.names or own.is_end:
        raise UncoveredError(f"the OpenMP directive `{stmt.text}` here")
    start = position + 1
    if own.names[0] in (*_ALONE, *_MOVES) or (own.names == ("ordered",) and own.all("depend")):
        return Construct(stmt, own.names, own.clauses, (), start)
    if LOOP_NAMES & set(own.names) or own.names == ("atomic",):
        stop = _after(body, start, 2 if own.all("capture") else 1)
        end = next((at for at in range(stop, len(body)) if not isinstance(body[at], f.Comment)), len(body))
        closing = parsed(body[end]) if end < len(body) else None
        if not (closing and closing.is_end and closing.names == own.names):
            return Construct(stmt, own.names, own.clauses, body[start:stop], stop)
    else:
        end, closing = _closing(body, start, own)
    last = body[end]
    assert isinstance(last, f.Directive)
    stmt = replace(stmt, names={**last.names, **stmt.names})
    more = tuple(clause for clause in closing.clauses if clause.name)
    return Construct(stmt, own.names, own.clauses + more, body[start:end], end + 1)


def _after(body: f.Body, start: int, statements: int) -> int:
    acting = [at for at in range(start, len(body)) if not isinstance(body[at], f.Comment | f.Label)][:statements]
    return paths.after_remark(body, acting[-1] + 1) if acting else start


def _closing(body: f.Body, start: int, own: Directive) -> tuple[int, Directive]:
    depth = 1
    for at in range(start, len(body)):
        other = parsed(body[at])
        if other and other.names == own.names and not (own.names == ("ordered",) and other.all("depend")):
            depth += -1 if other.is_end else 1
            if not depth:
                return at, other
    raise UncoveredError(f"the OpenMP directive `{' '.join(own.names)}` without its END")
