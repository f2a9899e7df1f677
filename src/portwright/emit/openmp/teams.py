"""Several loops in one parallel region, which spares them starting and joining threads in between."""

import re
from collections.abc import Sequence
from contextlib import ExitStack

from portwright.analysis.spelling import joined
from portwright.emit.candidate import Region
from portwright.emit.guards import Guarded, guarded
from portwright.emit.openmp import clauses, headers
from portwright.emit.openmp.clauses import listed
from portwright.emit.openmp.loops import inner_edits
from portwright.emit.site import Site, line_break, spliced
from portwright.emit.writer import Writer, writer_at
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.plan.directives import Directive
from portwright.plan.teams import TimeLoop
from portwright.source.edits import Edit
from portwright.source.files import Span

_REST_OF_LINE = re.compile(rb"[ \t]*(//[^\r\n\\]*|/\*[^*\r\n]*\*/[ \t]*)?(?=\r?\n)")


def _sharing_out(site: Site, directive: Directive) -> str:
    own = clauses.sharing(site, directive)
    name = ("do" if site.fortran else "for") + " simd" * directive.simd
    return " ".join([name, *listed("private", own.private), *own.exchange_clauses(), *clauses.loop_clauses(directive)])


def _around(statements: Sequence[t.Stmt]) -> Span:
    first, last = statements[0].span, statements[-1].span
    return Span(first.file, first.start, last.end, first.line)


def _in_team(site: Site, parts: Sequence[str], code: str, traces: Sequence[int] | None, *, braces: bool) -> str:
    writer = site.writer()
    with ExitStack() as stack:
        if traces is not None and not site.fortran:
            stack.enter_context(writer.nested("{", "}"))
        for change in traces or ():
            writer.trace(change)
        writer.directive(" ".join(["parallel", *parts]))
        if braces and not site.fortran:
            stack.enter_context(writer.nested("{", "}"))
        writer.paste(code)
        if site.fortran:
            writer.directive("end parallel")
    return writer.text()


def _threshold(site: Site, directives: Sequence[Directive], *, early: Sequence[Directive]) -> list[str]:
    """The tests of the `early` loops are evaluated ahead of their time, so they must read nothing but variables."""
    tests = [directive.threshold for directive in directives if directive.threshold is not None]
    moved = walk(*(directive.threshold for directive in early if directive.threshold is not None))
    if len(tests) < len(directives) or any(isinstance(node, t.Index | t.Deref | t.Call) for node in moved):
        return []
    distinct = {site.show(test): test for test in tests}.values()
    return [f"if({site.show(joined('||', list(distinct)))})"]


def neighbours(program: t.Program, directives: Sequence[Directive], traces: Sequence[int] | None = None) -> Guarded:
    """New text for neighbouring loops, from the first one's start to the last one's end."""
    function, loops = directives[0].facts.function, tuple(directive.loop for directive in directives)
    site = Site(program, Region(function, loops, _around(loops)))
    edits: list[Edit] = []
    shared: list[str] = []
    for directive in directives:
        own = clauses.sharing(site, directive)
        shared += [*own.shared, *own.exchanged]
        # The end of the region is the last loop's barrier.
        nowait = " nowait" * (directive is directives[-1] and not site.fortran)
        at = directive.loop.header if site.fortran else directive.loop.span
        edits += [headers.directive_before(site, at, _sharing_out(site, directive) + nowait)]
        edits += inner_edits(site, directive)
    profit = _threshold(site, directives, early=directives[1:]) if traces is None else []
    parts = [*listed("shared", shared), *profit]
    return Guarded(site.finish(_in_team(site, parts, site.code(edits), traces, braces=True)))


class _StepSite(Site):
    def write_fallback(self, writer: Writer) -> None:
        """No thread may write before all have made the test."""
        writer.directive("barrier")
        writer.directive("single")
        super().write_fallback(writer)
        if self.fortran:
            writer.directive("end single")


def _shared_step(program: t.Program, directive: Directive, flag: str | None) -> Guarded:
    site = _StepSite(program, Region(directive.facts.function, (directive.loop,), directive.loop.span))
    writer = site.writer()
    if flag:
        writer.directive("master")
        writer.line(f"{flag} = 1" + ";" * (not site.fortran))
        if site.fortran:
            writer.directive("end master")
    writer.directive(_sharing_out(site, directive))
    writer.paste(site.code(inner_edits(site, directive)))
    return guarded(site, directive.guard, writer.text())


def _once(site: Site, run: Sequence[t.Stmt]) -> Edit:
    at = _around(run)
    writer, code = writer_at(site.file, at, site.language), spliced(site.file, at.start, at.end, ())
    writer.directive("single")
    if site.fortran:
        writer.paste(code)
        writer.directive("end single")
    else:
        with writer.nested("{", "}"):
            writer.paste(code)
    return Edit(at.file, at.start, at.end, writer.text())


def _barrier_after(site: Site, step: t.Stmt) -> Edit:
    """No thread may change what the test reads before all have made it."""
    writer = writer_at(site.file, step.span, site.language)
    writer.directive("barrier")
    text, end = writer.text(), step.span.end
    if not site.fortran:
        margin, comment = line_break(site.file, step.span), _REST_OF_LINE.match(site.file.data, end)
        text, end = margin + text.lstrip() + margin * (not comment), comment.end() if comment else end
    return Edit(step.span.file, end, end, text)


def _traced_if(site: Site, flags: Sequence[str], code: str, traces: Sequence[int]) -> str:
    """A run counts only if each guard let the threads through, which is known once they have joined."""
    writer, end = site.writer(), ";" * (not site.fortran)
    with writer.nested(*(("block", "end block") if site.fortran else ("{", "}"))):
        writer.line(f"{'integer' if site.fortran else 'int'} {', '.join(flags)}{end}")
        for flag in flags:
            writer.line(f"{flag} = 0{end}")
        writer.paste(code)
        test = f"if ({' * '.join(flags)} == 1)"
        with writer.nested(*((f"{test} then", "end if") if site.fortran else (f"{test} {{", "}"))):
            for change in traces:
                writer.trace(change)
    return writer.text()


def around_time_loop(program: t.Program, time: TimeLoop, traces: Sequence[int] | None = None) -> Guarded:
    """New text for the time loop. Raises `UnprintableError`."""
    loop, directives = time.loop, time.directives
    site = Site(program, Region(directives[0].facts.function, (loop,), loop.span))
    flags = {d.loop: site.fresh("passed") for d in directives if traces is not None and d.guard.at_run_time}
    steps = [(d.loop.span, _shared_step(program, d, flags.get(d.loop))) for d in directives]
    edits = [Edit(at.file, at.start, at.end, step.text) for at, step in steps]
    edits += [*(_once(site, run) for run in time.once), *(_barrier_after(site, step) for step in time.exits)]
    tested = walk(*(directive.threshold for directive in directives if directive.threshold is not None))
    steady = not any(isinstance(node, t.Ref) and node.var in time.changing for node in tested)
    profit = _threshold(site, directives, early=directives) if traces is None and steady else []
    parts = [*listed("private", [] if loop.declares_index else [loop.index.name]), *profit]
    text = _in_team(site, parts, site.code(edits), None if flags else traces, braces=False)
    if flags:
        text = _traced_if(site, list(flags.values()), text, traces or ())
    if site.fortran and "block" in text.lower():
        text = site.mentions([loop.index]) + text
    support = tuple(edit for _, step in steps for edit in step.support)
    return Guarded(site.finish(text), support, tuple(name for _, step in steps for name in step.headers))
