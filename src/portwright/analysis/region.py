"""Everything needed to reason about some adjacent statements of one function."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from portwright.analysis.conditions import Conditions
from portwright.analysis.context import entry_facts
from portwright.analysis.guards import GuardBuilder
from portwright.analysis.knowledge import Knowledge
from portwright.analysis.relations import Relations
from portwright.analysis.spelling import Speller
from portwright.analysis.trace import Access, Place, Trace, common_subscripts
from portwright.analysis.tracer import trace_statements
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.source.files import Span


class RegionAnalysis:
    """Sets from `relations` share their parameters with `conditions`, which can prove or test things about them.
    `speller` turns values into expressions that are valid just before the statements."""

    def __init__(self, knowledge: Knowledge, function: t.Function, statements: Sequence[t.Stmt]) -> None:
        self.knowledge, self.function, self.statements = knowledge, function, tuple(statements)
        self.program, self.aliases, self.usage = knowledge.program, knowledge.aliases, knowledge.usage(function)
        self.speller = Speller(self.program, function, self.usage, statements, knowledge.accessors)

    @cached_property
    def trace(self) -> Trace:
        return trace_statements(self.knowledge, self.function, self.statements)

    @cached_property
    def relations(self) -> Relations:
        return Relations()

    @cached_property
    def conditions(self) -> Conditions:
        first, function = self.statements[0], self.function
        return Conditions(
            self.relations, self.speller, lambda relations: entry_facts(self.knowledge.view(function), first, relations)
        )

    def may_alias(self, left: Access, right: Access) -> bool:
        return self.aliases.may_alias(left, right, self.function, self.usage)

    def guard_builder(self) -> GuardBuilder:
        return GuardBuilder(self.trace, self.conditions, self.may_alias)

    def is_written(self, place: Place) -> bool:
        writes = (a.place for a in self.trace.accesses if a.write and a.place.base == place.base)
        return any(common_subscripts(place, written) is not None for written in writes)

    def is_needed_after(self, base: Place, *, read_again: bool) -> bool:
        """Whether what these statements leave in this object may be read later.

        `read_again` says that their own next run may read it.
        """
        if base.base_length:
            return True
        return self.knowledge.live_after(self.function, self.statements, base.root, by_others=not read_again)

    def text(self, span: Span) -> str:
        return " ".join(self.program.files[span.file].text(span).split()) if span.exact else ""

    def still_means_the_same(self, expr: t.Expr, *, local: bool) -> bool:
        """Whether an expression from elsewhere can be written here; with `local`, it is from this function."""
        here = self.statements[0].span
        for node in walk(expr):
            if isinstance(node, t.Ref):
                twins = [var for var in self.usage.references if var.name == node.var.name]
                if not local or node.var in self.usage.reassigned or twins != [node.var]:
                    return False
            elif isinstance(node, t.Symbol):
                if node.span.file != here.file or node.span.start > here.start:
                    return False
            elif not isinstance(node, t.Const | t.Binary | t.Unary | t.Convert):
                return False
        return True
