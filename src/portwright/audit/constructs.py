"""Directives as statements of the tree, around the code that they govern."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from portwright.analysis.updates import structure
from portwright.ir import tree as t
from portwright.ir.directives import LOOP_NAMES, Directive, parse_directive
from portwright.ir.walk import walk
from portwright.source.files import Language, SourceFile, Span, decode

TEAMS = ("parallel", "teams")
RUN_ONCE = ("single", "section", "sections", "workshare")
ENDS_IN_BARRIER = ("for", "sections", "single", "workshare", "scope")
_STANDALONE = frozenset(
    {"barrier", "taskwait", "taskyield", "flush", "cancel", "cancellation point", "scan", "depobj"}
    | {"target update", "target enter data", "target exit data"}
)
_DECLARATIVE = frozenset({"threadprivate", "declare", "requires"})
_NEXT_ARM = re.compile(r"(?<![#\w])(else|elseif|elsewhere|case|default)\b(?!\s*\((none|shared|\w*private))", re.I)
_LOCKS = {"omp_set_lock": "omp_unset_lock", "omp_set_nest_lock": "omp_unset_nest_lock"}


@dataclass(frozen=True, slots=True, eq=False)
class Construct(t.Block):
    """One part of a directive, so `parallel for` is two. The analysis takes it for a plain block.

    `end` is Fortran's closing line. The kind "write-back" holds the stores by which private copies reach their
    originals, and "orphans" stands for the team that calls a function with work-sharing but no `parallel`.
    """

    kind: str
    directive: Directive
    end: Directive | None = None

    @property
    def nowait(self) -> Directive | None:
        return next((each for each in (self.directive, self.end) if each and each.all("nowait")), None)

    @property
    def is_innermost(self) -> bool:
        return self.kind == self.directive.names[-1] or (self.directive.names[-1] == "loop" and self.kind in LOOP_NAMES)

    def loops(self) -> list[t.Loop]:
        """The loops whose iterations it divides."""
        written = (node for node in walk(*self.body) if isinstance(node, t.Loop) and node.id)
        return list(islice(written, self.directive.number("collapse") or 1)) if self.kind in LOOP_NAMES else []


@dataclass(frozen=True, slots=True, eq=False)
class Locked(t.Block):
    """From the call that sets a lock through the one that unsets it."""


@dataclass(frozen=True)
class _Extent:
    """A directive that governs the bytes from itself up to `stop`."""

    directive: Directive
    stop: int
    end: Directive | None = None

    @property
    def start(self) -> int:
        return self.directive.span.start


class Placement:
    """`body` is the function's, with its constructs. `unclear` lists directives whose reach was not understood."""

    def __init__(self, function: t.Function, file: SourceFile, inner_functions: Iterable[t.Function]) -> None:
        self._file = file
        inner = [each.span for each in inner_functions if each.language is not Language.FORTRAN]
        marks = (mark for mark in function.marks if not any(span.contains(mark.span) for span in inner))
        parsed = [d for d in map(parse_directive, marks) if d and not _DECLARATIVE.intersection(d.names[:1])]
        self.unclear = [d for d in parsed if d.span.file != file.path or not d.names]
        self.directives = [d for d in parsed if d not in self.unclear]
        fortran = function.language is Language.FORTRAN
        extents = self._fortran_extents() if fortran else list(map(self._c_extent, self.directives))
        self.body = self._block(function.body, extents) if extents else function.body

    def _c_extent(self, directive: Directive) -> _Extent:
        covers = directive.mark.covers
        if _stands_alone(directive):
            return _Extent(directive, directive.span.start)
        in_one_macro = covers is not None and covers.start < directive.span.end
        if covers is None or (in_one_macro and directive.names[-1] not in (*LOOP_NAMES, "atomic", "critical")):
            self.unclear.append(directive)
        return _Extent(directive, covers.end if covers else directive.span.start)

    def _fortran_extents(self) -> list[_Extent]:
        extents: list[_Extent] = []
        for directive in self.directives:
            if not directive.is_end:
                covers = directive.mark.covers
                governs = covers is not None and not _stands_alone(directive)
                extents.append(_Extent(directive, covers.end if covers and governs else directive.span.start))
                continue
            unclosed = (n for n in reversed(range(len(extents))) if extents[n].end is None)
            for number in (n for n in unclosed if extents[n].directive.names == directive.names):
                opened = extents[number]
                if not _stands_alone(opened.directive):
                    stop = opened.stop if directive.names[-1] in LOOP_NAMES else directive.span.start
                    extents[number] = _Extent(opened.directive, stop, directive)
                    break
        unclosed_regions = (e for e in extents if e.end is None and not _stands_alone(e.directive))
        needs_no_end = (*LOOP_NAMES, "atomic", "section")
        self.unclear += [e.directive for e in unclosed_regions if e.directive.names[-1] not in needs_no_end]
        return extents

    def _block(self, statements: Sequence[t.Stmt], extents: Sequence[_Extent]) -> tuple[t.Stmt, ...]:
        waiting, left = list(extents), list(statements)
        done: list[t.Stmt] = []
        while left or waiting:
            if waiting and not (left and self._starts_before(left[0], waiting[0].start)):
                extent = waiting.pop(0)
                stop = extent.stop
                if extent.directive.names == ("section",):
                    stop = next((e.start for e in waiting if e.directive.names == ("section",)), len(self._file.data))
                count = next((n for n, s in enumerate(left) if not self._starts_before(s, stop)), len(left))
                inside = [each for each in waiting if each.start < stop]
                done.append(self._construct(extent, self._block(left[:count], inside)))
                left, waiting = left[count:], waiting[len(inside) :]
            else:
                statement = left.pop(0)
                span = statement.span
                inside = [each for each in waiting if span.file == self._file.path and each.start < span.end]
                done.append(self._compound(statement, inside))
                waiting = waiting[len(inside) :]
        return _with_locks(done)

    def _starts_before(self, statement: t.Stmt, offset: int) -> bool:
        return statement.span.file != self._file.path or statement.span.start < offset

    def _construct(self, extent: _Extent, body: tuple[t.Stmt, ...]) -> Construct:
        directive, first = extent.directive, next(iter(body), None)
        while isinstance(first, Construct) and first.body:
            first = first.body[0]
        if directive.names[-1] in LOOP_NAMES and not isinstance(first, t.Loop):
            self.unclear.append(directive)
        span = replace(directive.span, end=max(directive.span.end, extent.stop), exact=False)
        for name in reversed(directive.names):
            construct = Construct(span, body, name, directive, extent.end)
            body = (construct,)
        return construct

    def _compound(self, statement: t.Stmt, extents: Sequence[_Extent]) -> t.Stmt:
        match statement:
            case t.Block() | t.Loop() | t.While():
                return replace(statement, body=self._block(statement.body, extents))
            case t.If():
                then, otherwise = self._arms((statement.then, statement.otherwise), extents)
                return replace(statement, then=then, otherwise=otherwise)
            case t.Switch():
                return replace(statement, arms=self._arms(statement.arms, extents))
            case t.Eval(expr=t.Opaque(body=(_, *_)) as opaque):
                return replace(statement, expr=replace(opaque, body=self._block(opaque.body, extents)))
        self.unclear += [extent.directive for extent in extents]
        return statement

    def _arms(self, arms: Sequence[tuple[t.Stmt, ...]], extents: Sequence[_Extent]) -> tuple[tuple[t.Stmt, ...], ...]:
        def holds(arm: tuple[t.Stmt, ...], at: int) -> bool:
            first, last = arm[0].span.start, arm[-1].span.end
            between = self._file.data[at:first] if at < first else self._file.data[last:at]
            return not _NEXT_ARM.search(re.sub(r"/\*[\s\S]*?\*/|(//|!(?!\$)).*|(?m:^[cC*] .*)", "", decode(between)))

        shares = [[extent for extent in extents if arm and holds(arm, extent.start)] for arm in arms]
        left_over = [extent for extent in extents if not any(extent in share for share in shares)]
        if () in arms:  # an arm may hold nothing but a directive
            shares[arms.index(())] = left_over
        else:
            self.unclear += [extent.directive for extent in left_over]
        return tuple(self._block(arm, share) for arm, share in zip(arms, shares, strict=True))


def _stands_alone(directive: Directive) -> bool:
    return directive.names[0] in _STANDALONE or is_doacross(directive)


def is_doacross(directive: Directive) -> bool:
    return directive.names == ("ordered",) and bool(directive.all("depend", "doacross"))


def _call_of(statement: t.Stmt) -> tuple[str, str]:
    match statement:
        case t.Eval(expr=t.Call(name=name, args=(lock,))):
            return name.lower(), structure(lock)
    return "", ""


def _with_locks(statements: list[t.Stmt]) -> tuple[t.Stmt, ...]:
    """A lock that is held across a barrier orders threads, so it is left as two calls."""
    for first in reversed(range(len(statements))):
        name, lock = _call_of(statements[first])
        later = range(first + 1, len(statements)) if name in _LOCKS else ()
        last = next((n for n in later if _call_of(statements[n]) == (_LOCKS[name], lock)), None)
        held = statements[first : last + 1] if last else []
        if held and not any(isinstance(node, Construct) and node.kind == "barrier" for node in walk(*held)):
            span = Span(held[0].span.file, held[0].span.start, held[-1].span.end, held[0].span.line, exact=False)
            statements[first : first + len(held)] = [Locked(span, tuple(held))]
    return tuple(statements)
