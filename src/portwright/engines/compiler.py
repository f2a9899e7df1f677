"""The engine that proposes what the analysis has shown to be safe."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from portwright.analysis.program import Analysis
from portwright.analysis.scops import can_restructure
from portwright.emit.candidate import Candidate, Region
from portwright.emit.openmp.directed import directed_candidate
from portwright.emit.openmp.loops import directed_loop
from portwright.emit.openmp.nests import restructured_candidates
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import loops_in, walk
from portwright.plan.directives import Directive
from portwright.plan.regions import Abilities, Run, bodies, find_regions
from portwright.plan.variants import Planner, Variant
from portwright.source.files import Span
from portwright.source.options import Options


class CompilerEngine:
    def __init__(self, analysis: Analysis, options: Options) -> None:
        self._analysis = analysis
        self._options = options
        self._planner = Planner(analysis.facts, self._writable, options.exact, options.keep == "all")
        self._regions: list[Region] | None = None
        # Instantiations of a template, a header's function in several files and ENTRY points share their text.
        self._twins: dict[tuple[str, int], list[t.Function]] = defaultdict(list)
        for function in analysis.functions():
            self._twins[function.span.file, function.span.start].append(function)
        self._selected = cache(self._selected_ids)

    def regions(self) -> list[Region]:
        if self._regions is None:
            found = [region for first, *_ in self._twins.values() for region in self._regions_of(first)]
            found.sort(key=lambda region: (region.span.file, region.span.start, -region.span.end))
            self._regions = []
            for region in found:
                before = self._regions[-1].span if self._regions else None
                if before is None or before.file != region.span.file or before.end <= region.span.start:
                    self._regions.append(region)
        return self._regions

    def propose(self, region: Region, restructure: bool) -> Iterator[Candidate]:
        seen = set()
        for candidate in self._candidates(region, restructure and not self._options.directives_only):
            if candidate.text not in seen and not self._disturbs_others(region, candidate):
                seen.add(candidate.text)
                yield candidate

    def _regions_of(self, function: t.Function) -> Iterator[Region]:
        abilities = Abilities(self._directs, partial(self._restructures, function))
        for run in find_regions(function.body, abilities):
            first, last = run[0].span, run[-1].span
            yield Region(function, run, Span(first.file, first.start, last.end, first.line, first.exact and last.exact))

    def _selected_ids(self, function: t.Function) -> set[str]:
        """Selecting a loop selects those inside it."""
        only = self._options.only
        roots = [loop for loop in loops_in(*function.body) if not only or loop.id in only]
        return {loop.id for loop in (loops_in(*roots) if only else roots)} - set(self._options.exclude)

    def _writable(self, directive: Directive) -> bool:
        if not all(facts.loop.id in self._selected(facts.function) for facts in directive.all_facts):
            return False
        try:
            directed_loop(self._analysis.program, directive)
        except UnprintableError:
            return False
        return True

    def _directs(self, loop: t.Loop) -> bool:
        return self._planner.threaded(loop) is not None

    def _restructures(self, function: t.Function, run: Run) -> bool:
        if self._options.directives_only or len({statement.span.file for statement in run}) > 1:
            return False
        loops = list(loops_in(*run))
        if any(loop.id not in self._selected(function) or self._analysis.facts(loop).blocked for loop in loops):
            return False
        return can_restructure(self._analysis, function, run)

    def _candidates(self, region: Region, restructure: bool) -> Iterator[Candidate]:
        """Only the first few are timed, so restructured candidates go before the minor variants."""
        twins = [self._twin_region(region, twin) for twin in self._twins_of(region.function)]
        others = [twin for twin in twins if twin is not None]
        if len(others) < len(twins):
            return
        variants = [variant for variant in self._planner.variants(region.statements) if variant.directives]
        agreed = [self._directed_by_text(twin) for twin in others]

        def directed(minor: bool) -> Iterator[Candidate]:
            for variant in variants:
                candidate = self._directed(region, variant) if variant.minor == minor else None
                yield from _shared_by_all(candidate, agreed)

        yield from directed(minor=False)
        if restructure and self._restructures(region.function, region.statements):
            rewritten = [{c.text: c for c in self._restructured(twin)} for twin in others]
            for candidate in self._restructured(region):
                yield from _shared_by_all(candidate, rewritten)
        yield from directed(minor=True)

    def _restructured(self, region: Region) -> Iterator[Candidate]:
        return restructured_candidates(self._analysis, region, self._options)

    def _directed(self, region: Region, variant: Variant) -> Candidate | None:
        try:
            return directed_candidate(self._analysis.program, region, variant) if variant.directives else None
        except UnprintableError:
            return None

    def _directed_by_text(self, region: Region) -> dict[str, Candidate]:
        candidates = (self._directed(region, variant) for variant in self._planner.variants(region.statements))
        return {candidate.text: candidate for candidate in candidates if candidate is not None}

    def _twins_of(self, function: t.Function) -> list[t.Function]:
        """The other functions in which the same text may run."""
        return [twin for twin in self._twins[function.span.file, function.span.start] if twin is not function]

    @staticmethod
    def _twin_region(region: Region, twin: t.Function) -> Region | None:
        lists = [twin.body, *(body for node in walk(*twin.body) if isinstance(node, t.Stmt) for body in bodies(node))]
        for statements in lists:
            run = tuple(statement for statement in statements if region.span.contains(statement.span))
            if run and isinstance(run[0], t.Loop) and run[0].span.start == region.span.start:
                return Region(twin, run, region.span)
        return None

    def _disturbs_others(self, region: Region, candidate: Candidate) -> bool:
        """Whether an edit outside the region falls into text that another region may replace."""
        return any(
            other.span.file == edit.file and other.span.start < edit.start < other.span.end
            for edit in candidate.support
            for other in self.regions()
            if other is not region
        )


def _shared_by_all(candidate: Candidate | None, others: list[dict[str, Candidate]]) -> Iterator[Candidate]:
    """The candidate, if every other function with this text was given the same one."""
    if candidate is not None and all(candidate.text in other for other in others):
        same = [candidate, *(other[candidate.text] for other in others)]
        support = tuple(dict.fromkeys(edit for each in same for edit in each.support))
        yield replace(candidate, reorders=any(each.reorders for each in same), support=support)
