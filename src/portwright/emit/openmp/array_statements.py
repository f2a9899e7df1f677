"""Candidates for a statement that works on whole arrays."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from portwright.analysis.facts import Guard
from portwright.emit.candidate import Candidate, Change, Region
from portwright.emit.guards import HEADER, Guarded, guarded, include_runtime
from portwright.emit.openmp import sweeps
from portwright.emit.site import Site
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.plan.array_statements import (
    LEAST_COPIED_ELEMENTS,
    LEAST_ELEMENTS,
    array_assignment,
    byte_move,
    computes,
)
from portwright.plan.sweeps import Section, long_sums, sections_in
from portwright.source.files import NOWHERE
from portwright.source.options import Options

_WORKSHARE, _SUMS = "workshare", "sums as loops"

Rewrite = Callable[[Site, Writer, bool], Guarded]


def array_candidates(program: t.Program, region: Region, options: Options) -> Iterator[Candidate]:
    (statement,) = region.statements
    ways: list[tuple[str, Rewrite]] = []
    if (call := byte_move(program, statement)) is not None:
        ways = [("bytes on threads", partial(_byte_move, call))]
    elif (assign := array_assignment(statement)) is not None:
        ways += [(_WORKSHARE, partial(_workshare, assign))] if computes(statement) else []
        ways += [] if options.directives_only else [("array assignment as loops", partial(_loops, assign))]
    elif long_sums(statement):
        ways = [(_SUMS, _sums)]
    change = Change(f"the array assignment on line {region.span.line} of {region.function.name}", "runs on threads")
    for label, rewrite in ways:
        with suppress(UnprintableError):
            plain, traced = (_written(Site(program, region), rewrite, traced) for traced in (False, True))
            reorders, restructures = label == _SUMS, label != _WORKSHARE
            yield Candidate(
                label, plain.text, traced.text, (change,), reorders, restructures, plain.support, plain.headers
            )


def _written(site: Site, rewrite: Rewrite, traced: bool) -> Guarded:
    writer = site.writer()
    if traced and site.fortran:
        writer.trace(0)
    return rewrite(site, writer, traced)


def _byte_move(call: t.Call, site: Site, _writer: Writer, traced: bool) -> Guarded:
    name = re.match(rf"(?:(?:::)?std::|::)?{call.key}\b", site.code())
    if name is None:
        raise UnprintableError("a call that comes from a macro")
    text = f"pw_{call.key}{'_always' * traced}{site.code()[name.end() :]}"
    return Guarded(f"{{ pw_trace(0); {text} }}" if traced else text, include_runtime(site.file), (HEADER,))


def _workshare(assign: t.Assign, site: Site, writer: Writer, traced: bool) -> Guarded:
    threshold = "" if traced else f" if(size({site.show(assign.target)}) > {LEAST_ELEMENTS})"
    writer.directive(f"parallel {_WORKSHARE}{threshold}")
    writer.paste(site.code())
    writer.directive(f"end parallel {_WORKSHARE}")
    return Guarded(site.finish(writer.text()))


def _loops(assign: t.Assign, site: Site, writer: Writer, traced: bool) -> Guarded:
    (statement,), sections = site.region.statements, sections_in(assign.target, assign.value)
    if not sections:
        raise UnprintableError("a section with a step")
    copies = not isinstance(assign.value, t.Binary | t.Intrinsic)
    least = None if traced else LEAST_COPIED_ELEMENTS if copies else LEAST_ELEMENTS
    sweeps.write_assignment(site, writer, statement, sections, least)
    guard = Guard(_keeps_its_shape(*sections[:2])) if isinstance(statement, t.Block) else Guard()
    return guarded(site, guard, writer.text())


def _keeps_its_shape(target: Section, source: Section) -> tuple[t.Expr, ...]:
    same = (t.Binary(t.BOOL, NOWHERE, "==", target.size(n), source.size(n)) for n in range(target.rank))
    return t.Intrinsic(t.BOOL, NOWHERE, "allocated", (target.place,)), *same


def _sums(site: Site, writer: Writer, traced: bool) -> Guarded:
    sweeps.write_sums(site, writer, site.region.statements[0], sweeps.threaded(None if traced else LEAST_ELEMENTS))
    return guarded(site, Guard(), writer.text())
