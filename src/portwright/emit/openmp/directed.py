"""Candidates that add directives to a region's loops and keep their nesting."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from portwright.emit.candidate import Candidate, Change, Region
from portwright.emit.guards import Guarded
from portwright.emit.openmp import loops, teams, vectors
from portwright.emit.site import spliced
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import walk
from portwright.plan.directives import Directive
from portwright.plan.regions import bodies
from portwright.plan.teams import TimeLoop, can_share_team
from portwright.plan.variants import Variant
from portwright.source.edits import Edit


def directed_candidate(program: t.Program, region: Region, variant: Variant) -> Candidate:
    """Raises `UnprintableError`."""
    changes: list[Change] = []
    plain: list[Edit] = []
    traced: list[Edit] = []
    support: list[Edit] = []
    headers: list[str] = []
    for group, time in _groups(region, variant):
        own = [change for directive in group for change in _changes(directive, shares_team=bool(time or group[1:]))]
        numbers = range(len(changes), len(changes) + len(own))
        changes += own
        first, last = (time.loop, time.loop) if time else (group[0].loop, group[-1].loop)
        start, end = first.span.start, last.span.end
        if start < (plain[-1].end if plain else region.span.start) or end > region.span.end:
            raise UnprintableError("loops that share a line")
        for edits, traces in ((plain, None), (traced, numbers)):
            new = _written(program, group, time, traces)
            edits.append(Edit(region.span.file, start, end, new.text))
        support += new.support
        headers += new.headers
    span, file = region.span, program.files[region.span.file]
    inside = [edit for edit in support if edit.file == span.file and span.start < edit.start < span.end]
    if any(edit.start < extra.start < edit.end for extra in inside for edit in plain):
        raise UnprintableError("an inactive #if branch in a neighbouring loop")
    candidate = Candidate(
        variant.label,
        spliced(file, span.start, span.end, plain + inside),
        spliced(file, span.start, span.end, traced + inside),
        tuple(changes),
        reorders=any(directive.reorders for directive in variant.directives),
        restructures=any(directive.rewrites for directive in variant.directives),
        support=tuple(edit for edit in dict.fromkeys(support) if edit not in inside),
        headers=tuple(dict.fromkeys(headers)),
    )
    in_simd = [inner.loop for one in variant.directives for inner in (*one.with_simd, *one.helpers)]
    return vectors.equipped(program, region, candidate, in_simd)


def _written(
    program: t.Program, group: Sequence[Directive], time: TimeLoop | None, traces: Sequence[int] | None
) -> Guarded:
    if time:
        return teams.around_time_loop(program, time, traces)
    return teams.neighbours(program, group, traces) if group[1:] else loops.directed_loop(program, group[0], traces)


def _groups(region: Region, variant: Variant) -> Iterator[tuple[Sequence[Directive], TimeLoop | None]]:
    """The directives of each parallel region."""
    if variant.one_team:
        yield from ((group, None) for group in _teams(region, variant))
        return
    around = {directive.loop: time for time in variant.time_loops for directive in time.directives}
    for directive in variant.directives:
        if (time := around.get(directive.loop)) is None:
            yield [directive], None
        elif directive is time.directives[0]:
            yield time.directives, time


def _teams(region: Region, variant: Variant) -> Iterator[Sequence[Directive]]:
    """Runs of loops that follow each other directly and can share a parallel region."""
    lists = [region.statements, *(b for n in walk(*region.statements) if isinstance(n, t.Stmt) for b in bodies(n))]
    neighbours = {pair for statements in lists for pair in pairwise(statements)}
    between = [mark.span for mark in region.function.marks]
    group: list[Directive] = []
    for directive in variant.directives:
        if group:
            before, after = group[-1].loop, directive.loop
            marked = any(m.file == after.span.file and before.span.end <= m.start < after.span.start for m in between)
            if marked or (before, after) not in neighbours or not can_share_team([*group, directive]):
                yield group
                group = []
        group.append(directive)
    yield group


def _changes(directive: Directive, *, shares_team: bool) -> Iterator[Change]:
    facts = directive.facts
    words = [
        "runs on threads" + " with simd" * directive.simd if directive.threads else "simd",
        *(["vector maths functions"] if directive.simd and directive.approximate else []),
        *(["its periodic ends split off"] if directive.wraps else []),
        *(["a list of the iterations that pass its test"] if directive.filter else []),
        *(f"a copy of {name} with simd" for name in dict.fromkeys(h.facts.function.name for h in directive.helpers)),
        *(["its sums as simd loops"] if directive.sums else []),
        *(["in one team with its neighbours"] if shares_team else []),
        *([f"schedule({directive.schedule})"] if directive.threads and directive.schedule != "static" else []),
        *(
            f"{'atomic updates of' if r.form == 'atomic' else f'{r.op} reduction of'} {r.name}"
            for r in facts.reductions
        ),
        *(f"a copy of {private.var.name} for each thread" for private in facts.private if private.count is not None),
        *(["behind a run-time guard"] if facts.guard.at_run_time else []),
    ]
    yield Change(directive.loop.id, ", ".join(words))
    for collapsed in directive.collapsed:
        yield Change(collapsed.loop.id, f"runs on threads together with the loop at line {directive.loop.span.line}")
    for inner in directive.vectorised:
        yield from _changes(inner, shares_team=False)
