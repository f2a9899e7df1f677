"""The analysis of a whole program: a verdict for each loop, and what plans need to know."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import islpy as isl

from portwright.analysis.explain import printed
from portwright.analysis.facts import LoopFacts, Verdict
from portwright.analysis.knowledge import Knowledge
from portwright.analysis.marks import declared_safe, why_untouchable
from portwright.analysis.reasons import reason
from portwright.analysis.region import RegionAnalysis
from portwright.analysis.stack import Stacks
from portwright.analysis.trace import Trace
from portwright.analysis.tracer import trace_statements
from portwright.analysis.verdicts import judge
from portwright.ir import tree as t
from portwright.ir.walk import loops_in
from portwright.source.options import Options

_ISL_OPERATIONS = 4_000_000
_RECURSION = 20_000


class Analysis:
    def __init__(self, program: t.Program, options: Options | None = None) -> None:
        # Summaries recurse along call chains, and traces along nested expressions.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION))
        self.program = program
        self.options = options or Options()
        marks = (mark for function in program.functions for mark in function.marks if mark.kind == "portwright")
        vouched = bool(self.options.pure or self.options.safe or any("skip" not in mark.text for mark in marks))
        self._knowledge = Knowledge(program, self.options.pure, thorough=vouched)
        self._thorough = self._knowledge if vouched else Knowledge(program)
        self._stacks = Stacks(program)
        self._facts: dict[str, LoopFacts] = {}

    @cached_property
    def _instances(self) -> dict[str, list[tuple[t.Function, t.Loop | t.While]]]:
        """A loop in a template, or after an ENTRY, stands in several functions."""
        found: dict[str, list[tuple[t.Function, t.Loop | t.While]]] = {}
        for function in self.program.functions:
            for loop in () if function.library else loops_in(*function.body):
                found.setdefault(loop.id, []).append((function, loop))
        return found

    def functions(self) -> list[t.Function]:
        """The user's functions that hold loops; for a template, its first instantiation."""
        return list(dict.fromkeys(instances[0][0] for instances in self._instances.values()))

    def instances(self, loop: t.Loop | t.While) -> list[t.Function]:
        return [function for function, _ in self._instances[loop.id]]

    def loops(self) -> list[LoopFacts]:
        found = [self.facts(instances[0][1]) for instances in self._instances.values()]
        return sorted(found, key=lambda facts: (facts.loop.span.file, facts.loop.span.start))

    def facts(self, loop: t.Loop | t.While) -> LoopFacts:
        """What holds for every instance of this loop, in terms of the first."""
        if loop.id not in self._facts:
            self._facts[loop.id] = _agreed([self._judge(*instance) for instance in self._instances[loop.id]])
        return self._facts[loop.id]

    def facts_in(self, function: t.Function, loop: t.Loop | t.While) -> LoopFacts:
        """As `facts`, in terms of this instance, unless the loop cannot be parallel in all of them."""
        agreed = self.facts(loop)
        if function is agreed.function or agreed.verdict in (Verdict.SERIAL, Verdict.UNKNOWN):
            return agreed
        return self._judge(function, loop)

    def facts_with_repeats(self, function: t.Function, loop: t.Loop | t.While) -> LoopFacts:
        """As `facts_in`, for a device on which threads may store the same value in one element at once."""
        facts = self.facts_in(function, loop)
        stores = any(one.code in ("indirect-store", "last-value", "dependence") for one in facts.reasons)
        if facts.verdict is not Verdict.SERIAL or not stores or len(self._instances[loop.id]) > 1:
            return facts
        return self._judge(function, loop, repeats=True)

    def _judge(self, function: t.Function, loop: t.Loop | t.While, *, repeats: bool = False) -> LoopFacts:
        around = self._knowledge.usage(function).around(loop)
        depth = 1 + sum(isinstance(outer, t.Loop | t.While) for outer in around)
        blocked = why_untouchable(function, loop) or self._stacks.why_too_deep(loop)
        facts = LoopFacts(loop, function, depth, Verdict.UNKNOWN, blocked=blocked)
        if loop.id in self.options.exclude:
            facts = replace(facts, blocked=reason("skipped", "it is excluded", loop.span))
        region = self.region(function, [loop])
        region.relations.context.set_max_operations(_ISL_OPERATIONS)
        try:
            return judge(
                region, facts, safe=loop.id in self.options.safe or declared_safe(function, loop), repeats=repeats
            )
        except isl.Error:
            return replace(facts, reasons=(reason("too-complex", "its analysis ran out of time", loop.span),))

    def region(self, function: t.Function, statements: Sequence[t.Stmt]) -> RegionAnalysis:
        return RegionAnalysis(self._knowledge, function, statements)

    def trace(self, function: t.Function, statements: Sequence[t.Stmt]) -> Trace:
        return trace_statements(self._knowledge, function, statements)

    def summary(self, function: t.Function) -> Trace:
        """What a call does to its arguments and to global variables."""
        summary = self._thorough.summary_for_call(function)
        assert summary is not None
        return summary

    def live_after(self, function: t.Function, statements: Sequence[t.Stmt], var: t.Var) -> bool:
        """Whether the value that these statements leave in the variable itself may be read."""
        return self._knowledge.live_after(function, statements, var)


def _agreed(instances: list[LoopFacts]) -> LoopFacts:
    first = instances[0]
    refused = [facts for facts in instances if facts.verdict in (Verdict.SERIAL, Verdict.UNKNOWN)]
    if refused:
        return replace(refused[0], loop=first.loop, function=first.function)
    # The instance with the most to test speaks for the others, if it asks all that they do.
    widest = max(instances, key=lambda facts: len(_demands(facts)))
    if any(_clauses(facts) != _clauses(first) or not _demands(facts) <= _demands(widest) for facts in instances):
        message = "its instantiations need different directives"
        return LoopFacts(first.loop, first.function, first.depth, Verdict.UNKNOWN,
                         (reason("not-understood", message, first.loop.span),), blocked=first.blocked)  # fmt: skip
    needs_a_trip = any(facts.needs_a_trip for facts in instances)
    alike = zip(*(facts.reductions for facts in instances), strict=True)
    reductions = tuple(max(same, key=lambda reduction: reduction.reorders) for same in alike)
    return replace(widest, loop=first.loop, function=first.function, needs_a_trip=needs_a_trip, reductions=reductions)


def _clauses(facts: LoopFacts) -> object:
    private = [(p.var.name, p.first, p.last, p.count is None) for p in facts.private]
    return private, [(r.op, r.name, r.form) for r in facts.reductions]


def _demands(facts: LoopFacts) -> set[object]:
    guard = facts.guard
    conditions = {printed(condition, facts.function) for condition in (*guard.conditions, *guard.fixed)}
    return {*conditions, *((a.left.name, a.right.name) for a in guard.apart), *((r.name,) for r in guard.distinct_rows)}
