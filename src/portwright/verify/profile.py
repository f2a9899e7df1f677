"""How often each region is entered and how long it takes, from one run that also finds the masks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from portwright.emit.candidate import Region
from portwright.run.project import Case, Recipe
from portwright.run.workers import cores
from portwright.verify.counting import counting_edits
from portwright.verify.executable import NATIVE, thread_settings
from portwright.verify.masking import CLOCK_LOG, false_clock
from portwright.verify.probe import PROBE_RECIPE, Probe, Subject, build_probe
from portwright.verify.probe_text import Variants
from portwright.verify.reference import FALSE_CLOCK, Reference
from portwright.verify.table import Row


@dataclass
class Use:
    """`outers` are the regions that were running, further up the stack, when this one was entered.
    `touched` sums, over the entries, the bytes of the pages that each one used."""

    entries: dict[Case, int] = field(default_factory=dict)
    seconds: dict[Case, float] = field(default_factory=dict)
    outers: set[Region] = field(default_factory=set)
    operations: dict[Case, int] = field(default_factory=dict)
    touched: dict[Case, float] = field(default_factory=dict)

    @property
    def ran(self) -> bool:
        return any(self.entries.values())

    def total(self, cases: Sequence[Case]) -> float:
        return sum(self.seconds.get(case, 0) for case in cases)


@dataclass(frozen=True)
class Profile:
    """`agreed`: the profiled program, which is built with OpenMP on, printed what the original does."""

    uses: Mapping[Region, Use]
    unwrapped: Mapping[Region, str]
    agreed: bool


def seconds_in(row: Row) -> float:
    """The probe stops reading the clock for a region that is too short to time."""
    return float(row.seconds * row.entries / row.timed_entries) if row.timed_entries else 0.0


def _touched(row: Row) -> float:
    """Entries that were not weighed are taken to touch as much in a second as those that were."""
    if row.weighed == row.entries or not row.weighed_seconds:
        return float(row.weighed_bytes)
    return float(row.weighed_bytes * seconds_in(row) / row.weighed_seconds)


def _build(subject: Subject, regions: Sequence[Region], recipe: Recipe) -> tuple[Probe, dict[Region, str]]:
    """Operations go uncounted where counting them breaks the build."""
    edits = [edit for edit in counting_edits(subject.analysis.program, regions) if subject.project.editable(edit.file)]
    with suppress(ValueError):
        probe = Probe(replace(subject, counting=tuple(edits)), [Variants(region) for region in regions], recipe)
        if not probe.executable.build_error():
            return probe, {}
    return build_probe(subject, regions, lambda some: [Variants(region) for region in some], recipe)


def profile_regions(subject: Subject, reference: Reference, regions: Sequence[Region]) -> Profile:
    recipe = replace(PROBE_RECIPE, extra=(*PROBE_RECIPE.extra, FALSE_CLOCK, NATIVE / "traffic.c"))
    probe, unwrapped = _build(subject, regions, recipe)
    uses: dict[Region, Use] = defaultdict(Use)
    agreed = bool(probe.regions)
    for case in reference.cases:
        if not probe.regions:
            reference.find_masks(case)
            continue
        settings = {**thread_settings(cores()), **false_clock(subject.project)}
        run = probe.run(case, {}, settings, reference.limit(case), exchange={CLOCK_LOG: b""}, timed=True)
        agreed &= reference.find_masks(case, run.run)
        for region, row in run.rows.items():
            uses[region].entries[case] = row.entries
            uses[region].seconds[case] = seconds_in(row)
            uses[region].operations[case] = row.operations
            uses[region].touched[case] = _touched(row)
            uses[region].outers.update(probe.regions[number - 1] for number in row.outers if number)
    probe.executable.discard()
    return Profile(dict(uses), unwrapped, agreed)
