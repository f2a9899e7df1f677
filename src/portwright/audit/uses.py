"""Whether the next thing that happens to a variable is a read or a write."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from portwright.analysis.library import behaviour_of
from portwright.analysis.usage import Usage, blocks_of
from portwright.analysis.values import INQUIRIES
from portwright.ir import tree as t
from portwright.ir.places import root_variable
from portwright.ir.walk import Node, children, walk
from portwright.source.files import Language, Span


@dataclass(frozen=True, slots=True, eq=False)
class ImplicitCopy(t.Declare):
    """A copy that OpenMP makes unasked, and whose first value may go unused."""


@dataclass(frozen=True)
class Use:
    kind: Literal["read", "write", "unclear"]
    span: Span
    conditional: bool = False


class Uses:
    def __init__(self, var: t.Var, language: Language) -> None:
        self._var = var
        self._fortran = language is Language.FORTRAN
        self._calls_reach_it = var.storage is t.Storage.STATIC or var.by_reference or var.target

    def all(self, nodes: Iterable[Node | None], conditional: bool = False) -> Iterator[Use]:
        """In the order in which they run, taking each loop to run once."""
        for node in filter(None, nodes):
            yield from self._of(node, conditional)

    def first(self, statements: Sequence[t.Stmt]) -> Use | None:
        """A read under a condition counts only if nothing here could have written the variable in an earlier pass."""
        uses = list(self.all(statements))
        if uses and uses[0].conditional and any(use.kind != "read" for use in uses):
            return Use("unclear", uses[0].span)
        return next(iter(uses), None)

    def after(self, statement: t.Stmt, function: t.Function, usage: Usage) -> Use | None:
        for parent in (*usage.around(statement), None):
            blocks = [b for child in children(parent) for b in blocks_of(child)] if isinstance(parent, t.Eval) else ()
            siblings = next(b for b in (blocks or blocks_of(parent) if parent else [function.body]) if statement in b)
            position = siblings.index(statement)
            for later in siblings[position + 1 :]:
                if use := self.first([later]):
                    return use
                if isinstance(later, t.Jump):
                    return None
            if isinstance(parent, t.Loop | t.While) and parent.id and (use := self.first(siblings[:position])):
                return Use("unclear", use.span)
            statement = parent or statement
        return None

    def _of(self, node: Node, conditional: bool) -> Iterator[Use]:
        var = self._var
        match node:
            case t.Ref() if node.var == var:
                yield Use("read", node.span, conditional)
            case t.Assign() if root_variable(node.target) == var:
                yield from self.all([node.value], conditional)
                if node.op:
                    yield Use("read", node.target.span, conditional)
                yield Use("write" if isinstance(node.target, t.Ref) else "unclear", node.target.span, conditional)
            case ImplicitCopy() | t.Declare(value=t.Ref(type=t.Array())) if self._names(node.value):
                yield Use("unclear", node.span)
            case t.AddressOf() if root_variable(node.place) == var:
                yield Use("unclear", node.span)
            case t.Intrinsic() if node.name in INQUIRIES or node.name in ("sizeof", "kind"):
                pass
            case t.Call():
                if self._fortran and any(map(self._names, node.args)):
                    yield Use("unclear", node.span)
                yield from self.all(node.args, conditional)
                if self._calls_reach_it and behaviour_of(node) is None and not node.key.startswith("omp_"):
                    yield Use("unclear", node.span)
            case t.Opaque() if node.effect is t.Effect.UNKNOWN or any(map(self._names, node.writes)):
                if self._calls_reach_it or any(isinstance(part, t.Ref) and part.var == var for part in walk(node)):
                    yield Use("unclear", node.span)
            case t.Loop():
                yield from self.all([node.start], conditional)
                if node.index == var:
                    yield Use("write", node.header, conditional)
                yield from self.all([node.stop, node.step, *node.body], conditional)
            case t.If() | t.Switch() | t.Select() | t.Binary(op="&&" | "||"):
                test, *arms = children(node)
                yield from self.all([test], conditional)
                yield from self.all(arms, conditional=True)
            case t.Jump(kind="goto"):
                yield Use("unclear", node.span)
            case _:
                yield from self.all(children(node), conditional)

    def _names(self, place: t.Expr | None) -> bool:
        return place is not None and root_variable(place) == self._var
