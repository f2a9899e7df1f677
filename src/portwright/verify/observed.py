"""The original, built to record what a device port records: to compare the two, and to see which kernels matter."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from portwright.emit.device.insertions import Insertions, region_of
from portwright.emit.site import Site
from portwright.plan.device.model import DataPlan, Kernel
from portwright.run.project import Case, Recipe, Result
from portwright.run.toolchain import Family
from portwright.verify.comparison import Agreement, Answer, combine, compare
from portwright.verify.devices import UNSET_MEMORY
from portwright.verify.executable import NATIVE, Executable, Run
from portwright.verify.observing import EXCHANGE, GIVEN_SUMS, RECORDS, SUMS, add_observations, observing
from portwright.verify.overlay import edited_files
from portwright.verify.probe import PROBE_RECIPE, Probe, Subject, build_probe
from portwright.verify.probe_text import Variants
from portwright.verify.reference import REASSOCIATED, Reference, Repeatable, without_contraction
from portwright.verify.shaking import shaken_text
from portwright.verify.sums import compare_sums
from portwright.verify.table import Order

_SKIPPED, _SHAKEN = Order(1), Order(2)
_SETTINGS = {**UNSET_MEMORY, "OMP_NUM_THREADS": "1"}
_SECONDS_TO_HANG = 3


@dataclass(frozen=True)
class Observation:
    """`same_output`: given the original's sums, the port printed exactly what the original does."""

    agreement: Agreement
    values_compared: int
    same_output: bool


class ObservedOriginal:
    """`plan` is as `watched` gives it. Every run goes on from the original's value of each sum."""

    def __init__(self, subject: Subject, reference: Reference, plan: DataPlan, family: Family = "gcc") -> None:
        self._reference, self._plan, program = reference, plan, subject.analysis.program
        insertions = Insertions(program)
        edits = [*add_observations(program, plan, insertions), *(edit for edit in insertions.edits() if edit.text)]
        self._subject = replace(subject, groundwork=(*subject.groundwork, *edits))
        self._files = edited_files(program, edits)
        self.executable = self._built(without_contraction(subject.project, Recipe(family)))
        self._noisy = self._built(Recipe(flags=REASSOCIATED, extra=(NATIVE / "maths.c",), link_flags=("-ldl",)))

    def _built(self, recipe: Recipe) -> Executable:
        return Executable(self._subject.project, self._files, observing(recipe))

    def _expected(self, case: Case) -> Run:
        return self.executable.run(case, _SETTINGS, self._reference.limit(case, 40), exchange=EXCHANGE)

    def exchange(self, case: Case) -> Mapping[str, bytes]:
        """The files to hand to the port's run."""
        return {**EXCHANGE, GIVEN_SUMS: self._expected(case).exchanged[SUMS]}

    @cached_property
    def _probe(self) -> Probe:
        """Each kernel's statement can be skipped, or have its sums rounded at random."""
        variants = []
        for kernel in self._plan.kernels:
            site = Site(self._subject.analysis.program, region_of(kernel))
            nothing, shaken = site.writer(), shaken_text(site) if kernel.reorders else None
            nothing.line("continue" if site.fortran else ";")
            variants.append(Variants(site.region, (nothing.text(), *filter(None, [shaken]))))
        self._shaken = [one.region for one in variants if len(one.texts) > 1]
        recipe = observing(without_contraction(self._subject.project, PROBE_RECIPE))
        return build_probe(self._subject, variants, list, recipe)[0]

    def _rounded(self, case: Case) -> Iterator[Run]:
        limit, exchange = self._reference.limit(case, 40), self.exchange(case)
        for seed in (1, 2, 3, 4):
            if any(kernel.reorders for kernel in self._plan.kernels) and self._probe.regions:
                orders = dict.fromkeys(self._shaken, _SHAKEN)
                yield self._probe.run(case, orders, _SETTINGS, limit, repeat=seed, exchange=exchange).run
            if not self._noisy.build_error():
                yield self._noisy.run(case, {**_SETTINGS, "PW_MATHS_SEED": str(seed)}, limit, exchange=exchange)

    def compare(self, case: Case, port: Run) -> Observation:
        original, exact = self._expected(case), self._subject.project.options.exact
        expected, sums = _records(original), original.exchanged[SUMS]
        rounded = None if exact else Repeatable(lambda: map(_records, self._rounded(case)))
        found = compare(expected, _records(port), {}, rounded)
        if found.answer is Answer.SAME:
            shaken = (run.exchanged[SUMS] for run in self._rounded(case))
            found = combine([found, compare_sums(sums, port.exchanged[SUMS], shaken)])
        if expected.status != self._reference.first[case].status:
            found = Agreement(Answer.UNDECIDED, f"built to record its arrays, the original {expected.describe()}")
        sizes = (len(data or b"") - 8 for data in expected.files.values())
        values = sum(size // width for size, width in zip(sizes, (4, 4, 8), strict=True)) + len(sums) // 16
        return Observation(found, values, self._prints_the_same(case, original, port))

    def _prints_the_same(self, case: Case, one: Run, other: Run) -> bool:
        return compare(one.result, other.result, self._reference.masking[case].masks).answer is Answer.SAME

    def without_effect(self) -> list[Kernel]:
        """The kernels that can be left out of the original with no change in what it prints and records."""
        regions = {region.span: region for region in self._probe.regions}
        unshown = list(self._plan.kernels)
        for case in self._reference.cases if regions else ():
            whole = self._probe.run(case, {}, _SETTINGS, self._reference.limit(case, 40), exchange=EXCHANGE)
            limit = _SECONDS_TO_HANG + 10 * whole.result.seconds
            for kernel in list(unshown):
                if (region := regions.get(region_of(kernel).span)) is None or not whole.rows[region].entries:
                    continue
                run = self._probe.run(case, {region: _SKIPPED}, _SETTINGS, limit, exchange=EXCHANGE, may_time_out=True)
                same = all(run.run.exchanged[name] == whole.run.exchanged[name] for name in EXCHANGE)
                if not (same and self._prints_the_same(case, whole.run, run.run)):
                    unshown.remove(kernel)
        return unshown

    def discard(self) -> None:
        for executable in (self.executable, self._noisy, *([self._probe.executable] if "_probe" in vars(self) else [])):
            executable.discard()


def _records(run: Run) -> Result:
    files = {f"the record of {kind} from the device": run.exchanged[name] for name, kind in RECORDS.items()}
    return replace(run.result, stdout=b"", stderr=b"", files=files)
