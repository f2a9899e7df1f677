"""Compares what each changed region writes with what the original writes, from the same state."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from portwright.emit.candidate import Candidate, Region
from portwright.emit.site import Site
from portwright.ir.walk import loops_in
from portwright.run.project import Case
from portwright.verify import table
from portwright.verify.comparison import Answer, compare
from portwright.verify.executable import NATIVE, thread_settings
from portwright.verify.overlay import Choice
from portwright.verify.probe import PROBE_RECIPE, Subject, build_probe, find_guilty
from portwright.verify.probe_text import Variants
from portwright.verify.profile import Use
from portwright.verify.reference import Reference, without_contraction
from portwright.verify.shaking import ShakenRuns, shaken_calls, shaken_text
from portwright.verify.table import Evidence, Finding, Order
from portwright.verify.watching import notes_for, real_kinds

_CANDIDATE, _SHAKEN = 1, 2
_SERIAL = {"OMP_MAX_ACTIVE_LEVELS": "0", "OMP_WAIT_POLICY": "passive", "OMP_PROC_BIND": "false", "LD_BIND_NOW": "1"}
_CHEAP_SECONDS, _CHEAP_ENTRIES = 0.5, 20000
_LEAST_ALLOWANCE, _ALLOWANCE = 0.05, 0.6


class Outcome(Enum):
    SAME = auto()
    COVERED = auto()  # it could not be forked; its changes ran, and the program's output depends on it
    WRONG = auto()
    UNSTABLE = auto()  # the original's own rounding moves its results too far
    UNSHOWN = auto()
    POINTLESS = auto()  # no candidate could be shown right, since the original has no effect to compare


@dataclass(frozen=True)
class RegionResult:
    outcome: Outcome
    detail: str = ""
    captured: int = 0
    perturbed: int = 0
    changed_bytes: int = 0
    deviation: float = 0
    tolerance: float = 0


class Snapshots:
    """A probe build of the chosen candidates. `unbuilt` has those that it lacks."""

    def __init__(self, subject: Subject, reference: Reference, choice: Choice) -> None:
        self._subject, self._reference, self._choice = subject, reference, choice
        self._variants = {region: self._variants_of(region, candidate) for region, candidate in choice.items()}
        native = (*PROBE_RECIPE.extra, *(NATIVE / name for name in ("snapshot.c", "memory.c", "heap.c")))
        recipe = replace(PROBE_RECIPE, extra=native, link_flags=(*PROBE_RECIPE.link_flags, "-lm"))
        # Without inlining, the frames of a Fortran procedure's callers lie above its own.
        recipe = replace(recipe, fortran_flags=(*recipe.fortran_flags, "-fno-inline"))
        recipe = without_contraction(subject.project, recipe)
        self.probe, self.unbuilt = build_probe(
            subject, list(choice), lambda some: [self._variants[region] for region in some], recipe
        )

    def _variants_of(self, region: Region, candidate: Candidate) -> Variants:
        analysis = self._subject.analysis
        shaken = None
        if candidate.reorders:
            site = Site(analysis.program, region)
            calls, helpers = shaken_calls(site, candidate)
            shaken, candidate = shaken_text(site, calls), replace(candidate, support=(*candidate.support, *helpers))
        notes = tuple(notes_for(analysis, region, candidate.scratch))
        return Variants(region, (candidate.traced, *filter(None, [shaken])), (candidate,), notes)

    def examine(self, uses: Mapping[Region, Use]) -> dict[Region, RegionResult]:
        results = {
            region: RegionResult(Outcome.UNSHOWN, f"its test build failed: {complaint}")
            for region, complaint in self.unbuilt.items()
        }
        built = [region for region in self._choice if region not in results]
        forkable = [region for region in built if self._can_fork(region)]
        evidence: dict[Region, list[tuple[Case, bool, Evidence]]] = {region: [] for region in forkable}
        for case in self._reference.cases:
            orders = {
                region: self._order(region, uses[region], case, len(forkable))
                for region in evidence
                if uses[region].entries.get(case)
            }
            if not orders:
                continue
            limit = self._reference.limit(case, 40)
            threads = self._reference.thread_counts()
            run = self.probe.run(case, orders, _SERIAL, limit, stop_early=True, threads=threads)
            for region in orders:
                row = run.rows[region]
                evidence[region] += [(case, False, row.captured), (case, True, row.perturbed)]
                if row.unforkable:
                    del evidence[region]
        results |= {region: _judge(self._choice[region], found) for region, found in evidence.items()}
        results |= {region: self._in_place(region, uses[region]) for region in built if region not in results}
        passed = [region for region in built if results[region].outcome is Outcome.SAME]
        results |= self._at_every_entry(passed, uses)
        self.probe.executable.discard()
        return results

    def _can_fork(self, region: Region) -> bool:
        """A fork copies the library's hidden state too, but not the files that input and output act on."""
        obstacles = self._subject.analysis.trace(region.function, region.statements).obstacles
        return not any(obstacle.code in ("input-output", "not-understood") for obstacle in obstacles)

    def _at_every_entry(self, regions: Sequence[Region], uses: Mapping[Region, Use]) -> dict[Region, RegionResult]:
        """Forks only sample the entries, and a port skips its threads at small sizes. So where it is cheap, the
        program also runs with the new path taken at every entry. Returns the regions that then change its output."""
        reference = self._reference
        settings = thread_settings(reference.thread_counts()[1])
        entries = {case: sum(uses[region].entries.get(case, 0) for region in regions) for case in reference.cases}
        cheap = [
            case
            for case in reference.cases
            if len(regions) < entries[case] <= _CHEAP_ENTRIES and reference.first[case].seconds < _CHEAP_SECONDS
        ]

        def fault(some: Sequence[Region]) -> str:
            shaken = ShakenRuns(self._subject, reference, reordering := [r for r in some if self._choice[r].reorders])
            for case in cheap:
                original, changed = (
                    self.probe.run(case, orders, settings, reference.limit(case)).result
                    for orders in ({}, dict.fromkeys(some, Order(_CANDIDATE)))
                )
                inexact = reordering or self._subject.has_openmp_sums
                found = compare(
                    original,
                    changed,
                    reference.masking[case].masks,
                    reference.rounded(case, shaken) if inexact else None,
                )
                if found.answer is Answer.DIFFERENT:
                    return f"with the new code taken at every size, {found.detail}"
            return ""

        return {region: RegionResult(Outcome.WRONG, detail) for region, detail in find_guilty(regions, fault).items()}

    def _order(self, region: Region, use: Use, case: Case, count: int) -> Order:
        candidate = self._choice[region]
        facts = (self._subject.analysis.facts(loop) for loop in loops_in(*region.statements))
        # What the user vouched for may hold for real inputs only.
        vouched = any("safe" in assumption for one in facts for assumption in one.assumptions)
        share = max(_ALLOWANCE, self._reference.first[case].seconds / 2) / count
        return Order(
            expected_entries=use.entries[case],
            examine=_CANDIDATE,
            shaken=_SHAKEN * (len(self._variants[region].texts) == _SHAKEN),
            reorders=candidate.reorders,
            reals=real_kinds(region),
            perturb=not vouched,
            wanted_traces=table.all_traces(len(candidate.changes)),
            allowance=round(max(_LEAST_ALLOWANCE, share), 2),
            entry_seconds=use.seconds[case] / use.entries[case],
        )

    def _in_place(self, region: Region, use: Use) -> RegionResult:
        """The weaker check, through the program's output, for a region that cannot be run twice."""
        reference, candidate = self._reference, self._choice[region]
        traces, matters = 0, False
        for case in (case for case, entries in use.entries.items() if entries):
            settings, masks = thread_settings(reference.thread_counts()[1]), reference.masking[case].masks
            original, changed, removed = (
                self.probe.run(case, {region: Order(variant)}, settings, reference.limit(case))
                for variant in (table.ORIGINAL, _CANDIDATE, table.SKIP)
            )
            rounded = (
                reference.rounded(case, ShakenRuns(self._subject, reference, [region])) if candidate.reorders else None
            )
            found = compare(original.result, changed.result, masks, rounded)
            if found.answer is not Answer.SAME:
                return RegionResult(
                    Outcome.WRONG if found.answer is Answer.DIFFERENT else Outcome.UNSTABLE, found.detail
                )
            traces |= changed.rows[region].traces
            matters |= compare(original.result, removed.result, masks).answer is not Answer.SAME
        if not matters:
            return RegionResult(Outcome.POINTLESS, "the program's output is the same with this code removed")
        return _uncovered(candidate, traces) or RegionResult(Outcome.COVERED)


def _uncovered(candidate: Candidate, traces: int) -> RegionResult | None:
    for number, change in enumerate(candidate.changes[:64]):
        if not traces >> number & 1:
            detail = f"the new code for {change.loop_id} never ran on these inputs, or only its serial fallback did"
            return RegionResult(Outcome.UNSHOWN, detail)
    return None


def _judge(candidate: Candidate, found: Sequence[tuple[Case, bool, Evidence]]) -> RegionResult:
    outcomes = {
        Finding.DIFFERS: Outcome.WRONG,
        Finding.CRASHED: Outcome.WRONG,
        Finding.UNSTABLE: Outcome.UNSTABLE,
        Finding.TIMED_OUT: Outcome.UNSHOWN,
    }
    for finding, outcome in outcomes.items():
        for case, perturbed, evidence in found:
            # Perturbed inputs may be ill-conditioned where the real ones are not.
            if evidence.finding == finding and not (perturbed and outcome is not Outcome.WRONG):
                return RegionResult(outcome, _describe(case, perturbed, evidence))
    all_evidence = [evidence for _, _, evidence in found]
    if not any(evidence.compared for evidence in all_evidence):
        return RegionResult(Outcome.UNSHOWN, "no comparison of what it writes could be finished")
    if not any(evidence.changed_bytes for evidence in all_evidence):
        detail = "it changes nothing that lasts, or only to NaN, so the check would pass with the code removed"
        return RegionResult(Outcome.POINTLESS, detail)
    traces = 0
    for evidence in all_evidence:
        traces |= evidence.traces
    return _uncovered(candidate, traces) or RegionResult(
        Outcome.SAME,
        captured=sum(evidence.compared for _, perturbed, evidence in found if not perturbed),
        perturbed=sum(evidence.compared for _, perturbed, evidence in found if perturbed),
        changed_bytes=sum(evidence.changed_bytes for evidence in all_evidence),
        deviation=max(evidence.deviation for evidence in all_evidence),
        tolerance=max(evidence.tolerance for evidence in all_evidence),
    )


def _describe(case: Case, perturbed: bool, evidence: Evidence) -> str:
    inputs = ("perturbed inputs" if perturbed else "the program's own inputs") + (
        f" ({case.label})" if case.args else ""
    )
    setting = f"at entry {evidence.entry}, with {evidence.threads} thread{'s' * (evidence.threads > 1)} and {inputs}"
    if evidence.finding in (Finding.CRASHED, Finding.TIMED_OUT):
        return f"it {'crashed' if evidence.finding == Finding.CRASHED else 'ran out of time'} {setting}"
    expected, actual = (_value(bits, evidence.width) for bits in (evidence.expected, evidence.actual))
    place = f"byte {evidence.offset} of a block of {evidence.block_bytes}"
    unstable = "; rounding alone moves the original's result too far to decide" * (evidence.finding == Finding.UNSTABLE)
    return f"{setting}, the original leaves {expected} at {place} and the port {actual}{unstable}"


def _value(bits: int, width: int) -> str:
    (real,) = struct.unpack("d", struct.pack("Q", bits))
    return repr(real) if width == 8 and (real == 0 or 1e-100 < abs(real) < 1e100) else f"0x{bits:0{2 * width}x}"
