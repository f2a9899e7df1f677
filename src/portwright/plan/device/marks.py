"""The user's own directives around a statement, which new code must not come between."""

import re
from dataclasses import replace

from portwright.analysis.facts import LoopFacts
from portwright.analysis.marks import binds_to_loop, switched_off, why_untouchable
from portwright.analysis.program import Analysis
from portwright.analysis.stack import Stacks
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.source.files import Span

_SHARES_A_LOOP = re.compile(r"(parallel\s*(for|do)|simd)\b", re.IGNORECASE)
_SERIAL_WITHOUT = re.compile(r"(end\s*)?(parallel\s*(for|do)|simd|atomic|critical)\b", re.IGNORECASE)


def _directives(function: t.Function) -> list[t.Mark]:
    return [mark for mark in function.marks if mark.kind == "openmp" and not switched_off(function, mark)]


def _attached(function: t.Function, statement: t.Stmt) -> list[t.Mark]:
    span, directives = statement.span, _directives(function)
    pragmas = (mark for mark in function.marks if mark.kind == "pragma" and binds_to_loop(mark.text))
    above = (mark for mark in (*directives, *pragmas) if mark.covers and mark.span.end <= span.start)
    leading = [
        m for m in above if m.covers and m.covers.end == span.end and m.covers.start in (span.start, m.span.start)
    ]
    ends = (mark for mark in directives if mark.span.start == span.end and mark.text.lower().startswith("end"))
    return [*leading, *(mark for mark in ends if any(one.text.lower()[:4] in mark.text.lower() for one in leading))]


def with_directives(function: t.Function, statement: t.Stmt) -> Span:
    spans = [statement.span, *(mark.span for mark in _attached(function, statement))]
    return replace(statement.span, start=min(one.start for one in spans), end=max(one.end for one in spans))


def replaceable(function: t.Function, loop: t.Loop) -> tuple[Span, ...]:
    """The OpenMP directives on and in a loop, if they only share out what is right in serial too."""
    whole = with_directives(function, loop)
    own = [mark for mark in _directives(function) if whole.contains(mark.span)]
    leading = (mark for mark in own if mark.span.end <= loop.span.start)
    plain = all(_SERIAL_WITHOUT.match(mark.text) for mark in own) and all(_SHARES_A_LOOP.match(m.text) for m in leading)
    return tuple(mark.span for mark in own) if plain else ()


def without(facts: LoopFacts, dropped: tuple[Span, ...], stacks: Stacks) -> LoopFacts:
    """What would hold if these directives were not there."""
    if not (dropped and facts.blocked and facts.blocked.code == "already-parallel"):
        return facts
    bare = replace(facts.function, marks=tuple(mark for mark in facts.function.marks if mark.span not in dropped))
    return replace(facts, blocked=why_untouchable(bare, facts.loop) or stacks.why_too_deep(facts.loop))


def run_by_threads(analysis: Analysis, stacks: Stacks) -> set[Span]:
    """The functions that the user's own threads may call at once, and whose copies would then race."""
    found: set[Span] = set()
    for function in analysis.program.functions:
        threaded = (mark for mark in _directives(function) if re.match("(?i)parallel|task|teams|target", mark.text))
        if covered := [mark.covers for mark in threaded if mark.covers]:
            statements = (node for node in walk(*function.body) if isinstance(node, t.Stmt))
            inside = [one for one in statements if any(span.contains(one.span) for span in covered)]
            found.update(callee.span for callee in stacks.reachable(inside))
    return found
