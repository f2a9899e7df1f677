"""Which of a function's variables may be read after each statement, before they are assigned again."""

from collections.abc import Sequence

from portwright.ir import tree as t
from portwright.ir.walk import Node, walk

Live = frozenset[t.Var]


def live_after_statements(function: t.Function) -> dict[t.Stmt, Live]:
    """Only uses by name in this function count."""
    solver = _Solver()
    while True:
        before = dict(solver.targets)
        solver.block(function.body, frozenset())
        if solver.targets == before:
            return solver.after


def _reads(*nodes: Node | None) -> Live:
    found = list(walk(*filter(None, nodes)))
    stored = {node.target for node in found if isinstance(node, t.Assign) and not node.op}
    return frozenset(node.var for node in found if isinstance(node, t.Ref) and node not in stored)


def _assigned(expr: t.Expr) -> set[t.Var]:
    match expr:
        case t.Assign(op="", target=t.Ref() as target) if not isinstance(target.type, t.Array):
            return {target.var} | _assigned(expr.value)
        case t.Convert():
            return _assigned(expr.operand)
        case t.Binary(op=","):
            return _assigned(expr.left) | _assigned(expr.right)
    return set()


class _Solver:
    """`targets` holds what is live at each label and at the head and exit of each loop, as far as known."""

    def __init__(self) -> None:
        self.targets: dict[tuple[str, str], Live] = {}
        self.after: dict[t.Stmt, Live] = {}
        self._reads: dict[t.Stmt, Live] = {}

    def block(self, statements: Sequence[t.Stmt], live: Live) -> Live:
        for statement in reversed(statements):
            self.after[statement] = self.after.get(statement, frozenset()) | live
            live = self._before(statement, live)
        return live

    def _own_reads(self, statement: t.Stmt, *parts: t.Expr | None) -> Live:
        if statement not in self._reads:
            self._reads[statement] = _reads(*parts)
            for opaque in (n for n in walk(*filter(None, parts)) if isinstance(n, t.Opaque) and n.body):
                self.after.update((n, _EVERYTHING) for n in walk(*opaque.body) if isinstance(n, t.Stmt))
        return self._reads[statement]

    def _grow(self, kind: str, name: str, live: Live) -> Live:
        grown = self.targets[kind, name] = self.targets.get((kind, name), frozenset()) | live
        return grown

    def _before(self, statement: t.Stmt, live: Live) -> Live:
        match statement:
            case t.Eval():
                return (live - _assigned(statement.expr)) | self._own_reads(statement, statement.expr)
            case t.Declare():
                return (live - {statement.var}) | self._own_reads(statement, statement.value)
            case t.Block():
                return self.block(statement.body, live)
            case t.If():
                arms = self.block(statement.then, live) | self.block(statement.otherwise, live)
                return arms | self._own_reads(statement, statement.condition)
            case t.Switch():
                reads = self._own_reads(statement, statement.value)
                return reads.union(live, *(self.block(arm, live) for arm in statement.arms))
            case t.Loop():
                header = self._own_reads(statement, statement.start, statement.stop, statement.step)
                self._grow("break", statement.id, live)
                head = self._grow("continue", statement.id, live | header | {statement.index})
                head = self._grow("continue", statement.id, self.block(statement.body, head))
                return (head - {statement.index}) | header
            case t.While():
                self._grow("break", statement.id, live)
                head = self._grow("head", statement.id, live | self._own_reads(statement, statement.condition))
                again = self._grow("continue", statement.id, self.block(statement.after, head))
                return self.block(statement.before, self._grow("head", statement.id, self.block(statement.body, again)))
            case t.Jump():
                there = self.targets.get((statement.kind, statement.target), frozenset())
                return there | self._own_reads(statement, statement.value)
            case t.Label():
                return self._grow("goto", statement.name, live)
        return live


class _Everything(frozenset[t.Var]):
    def __contains__(self, item: object) -> bool:
        return True


_EVERYTHING = _Everything()
