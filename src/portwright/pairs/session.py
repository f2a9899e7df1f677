"""An original that is prepared once, against which a port and any number of its variants are judged."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from portwright.pairs import blame, coverage, evidence
from portwright.pairs.benches import Bench, Benches, program_bench
from portwright.pairs.calls.preparing import function_benches
from portwright.pairs.detectors import check_memory, check_races, check_ranks, told
from portwright.pairs.inputs import Failure
from portwright.pairs.outline import Extent, Outline
from portwright.pairs.results import Difference
from portwright.pairs.runner import Runner
from portwright.pairs.sides import Side
from portwright.pairs.targets import Model, RanOn, target_for
from portwright.pairs.trial import Objection, Trial
from portwright.pairs.verdict import Verdict
from portwright.run.project import Case
from portwright.source.errors import UndecidedError
from portwright.verify.comparison import Answer
from portwright.verify.faults import is_generated
from portwright.verify.gcov import Counts
from portwright.verify.probe import complaint


class Session:
    def __init__(self, original: Side, port: Side, progress: Callable[[str], None]) -> None:
        self.original, self.port = original, port = original.runnable, port.runnable
        self._progress = progress
        self._targets = (
            target_for(original.project, original.model, is_original=True),
            target_for(port.project, port.model, is_original=False),
        )

    @property
    def ran_on(self) -> RanOn:
        return next(
            (each.ran_on for each in self._targets[::-1] if not isinstance(each, str) and each.ran_on != "cpu"), "cpu"
        )

    @cached_property
    def benches(self) -> Benches:
        """Raises if the original does not build or crashes."""
        ours, theirs = self._targets
        if isinstance(ours, str) or isinstance(theirs, str):
            return Benches(obstacles=[target for target in self._targets if isinstance(target, str)])
        if Model.MPI in (self.original.model, self.port.model) and not self._are_programs:
            return Benches(obstacles=["MPI code is compared only as a whole program; give a main program with --link"])
        self._progress("Building and running the original")
        if not self._are_programs:
            return function_benches(self.original, self.port, ours, theirs)
        return Benches([program_bench(self.original, self.port, ours, theirs)])

    @property
    def _are_programs(self) -> bool:
        return self.original.has_main and self.port.has_main and not (self.original.function or self.port.function)

    @cached_property
    def _outline(self) -> Outline:
        return Outline(self.port)

    def judge(
        self,
        overlay: Mapping[Path, bytes] | None = None,
        *,
        quick: bool = False,
        detectors: bool = True,
        patience: float | None = None,
    ) -> Verdict:
        """`overlay` replaces files of the port. A `quick` verdict stops at the first objection and does not explain it,
        nor ask whether an agreement shows anything. `patience` is the limit for one run of the port, in seconds."""
        verdict = Verdict()
        try:
            benches = self.benches
        except UndecidedError as error:
            verdict.object(
                Answer.UNDECIDED, "timeout" if "still running" in error.message else "tool", error.message, error.remedy
            )
            return verdict
        files = {str(name): data for name, data in {**self.port.base, **(overlay or {})}.items()}
        for bench in benches.benches:
            if verdict.answer is not Answer.DIFFERENT:
                with self._trial(bench, files, patience) as trial:
                    self._examine(bench, trial, verdict, quick, detectors)
        for obstacle in benches.obstacles:
            verdict.object(Answer.UNDECIDED, "unshown" if self.benches.functions else "tool", obstacle, benches.remedy)
            verdict.record("functions" if benches.remedy else "output", "not-run", obstacle)
        verdict.notes += benches.notes
        return verdict

    def trials(self) -> Iterator[Trial]:
        """For checks beyond those of `judge`."""
        for bench in self.benches.benches:
            with self._trial(bench, {str(name): data for name, data in self.port.base.items()}) as trial:
                yield trial

    def _trial(self, bench: Bench, files: Mapping[str, bytes], patience: float | None = None) -> Trial:
        return Trial(self.original, self.port, bench.inputs, Runner(bench.port, bench.target, files), patience)

    def _examine(self, bench: Bench, trial: Trial, verdict: Verdict, quick: bool, detectors: bool) -> None:
        say = self._progress if not quick else lambda _: None
        if not _can_be_compared(trial, verdict):
            return
        if self.port.model is Model.MPI and detectors:
            say("Looking for deadlocks and for messages that do not match")
            if not check_ranks(trial, verdict):
                return
        changed = {} if quick else coverage.affected_lines(trial, self._outline, bench.entries)
        counts = coverage.measure(trial, changed) if bench.entries and not quick else None
        say("Comparing the results")
        checks = (trial.check_output, trial.check_schedules, trial.check_other_inputs)
        objection = next(filter(None, (check(verdict) for check in checks)), None)
        if not objection and (not quick or trial.runner.project.options.overlap):
            objection = trial.check_overlaps(verdict)
        hung = objection is not None and objection.failure.result.timed_out
        for check, what in ((check_memory, "memory errors"), (check_races, "races")) if detectors else ():
            if not (quick and verdict.answer is Answer.DIFFERENT) and not (hung and check is check_memory):
                say(f"Looking for {what}")
                check(trial, verdict)
        if quick:
            return
        if objection and not hung:
            say("Looking for the smallest input, and for the cause")
            self._explain(trial, verdict, objection)
        elif verdict.answer is Answer.SAME:
            say("Checking that the changes ran, and that the results depend on them")
            self._weigh(trial, verdict, changed, counts or coverage.measure(trial, changed))

    def _explain(self, trial: Trial, verdict: Verdict, objection: Objection) -> None:
        def retry(case: Case) -> Failure | None:
            found = trial.failure(case, objection.way)
            return found if found and found.compared.answer is Answer.DIFFERENT else None

        failure, function, file, line = objection.failure, "", None, 0
        if failure.compared.answer is Answer.DIFFERENT:
            old = [fault for fault in trial.baseline.memory_faults([failure.case]) if fault.code == "memory-error"]
            verdict.inherited += [fault for fault in old if fault not in verdict.inherited]
            if any(fault.tool == "AddressSanitizer" for fault in old) and not verdict.faults:
                verdict.answer, verdict.remedy = Answer.UNDECIDED, "fix the original first"
                verdict.detail = f"the results differ, but the original has a memory error: {verdict.detail}"
            failure = trial.inputs.shrink(failure, retry)
            if site := next((fault.site for fault in verdict.faults if fault.site), None):
                function, file, line = blame.place_of(self._outline, Path(site.file), site.line)
            else:
                function, file, line = blame.culprit(trial, self._outline, Objection(objection.way, failure))
        located = trial.inputs.locate(failure)
        found = located.compared
        if verdict.answer is Answer.DIFFERENT and verdict.cause in ("output", "crash"):
            verdict.detail = found.describe()
            if verdict.faults:
                verdict.detail = f"the results differ; {told(self.port, verdict.faults[0])}"
                verdict.remedy = "; ".join(filter(None, [verdict.faults[0].remedy, trial.inputs.hint(failure)]))
        verdict.difference = Difference(
            input=located.input,
            setting=objection.way.setting.label,
            place=found.place,
            original=found.original,
            port=found.port,
            detail=found.agreement.detail,
            function=function or located.function,
            file=self.port.shown(file) if file else "",
            line=line,
        )

    def _weigh(self, trial: Trial, verdict: Verdict, changed: Mapping[Path, set[int]], counts: Counts | str) -> None:
        prints = evidence.check_results(trial, verdict)
        evidence.check_coverage(trial, verdict, self._outline, changed, counts)
        if trial.inputs.made_up or verdict.answer is not Answer.SAME:
            return
        unfelt, felt = evidence.unfelt_loops(trial, self._outline, changed, counts)
        evidence.check_memory_of_results(trial, verdict, computes=bool(felt))
        unshown = [extent for extent in unfelt if not self._compare_function(trial, verdict, extent)]
        if evidence.prints_only_a_verdict(trial):
            busy = {extent.function.key: extent for extent in felt}.values()
            compared = [self._compare_function(trial, verdict, extent) for extent in busy]
            if not (compared and all(compared)):
                verdict.notes.append(
                    "The program prints a verdict and no real result, so its own check is all the evidence."
                )
        places = ", ".join(f"{self.port.shown(x.file)}:{x.loop.span.line}" for x in unshown if x.loop)
        remedy = evidence.SHOW_RESULTS
        if self.port.model is Model.CUDA and not (unfelt or verdict.difference):
            evidence.check_kernels_matter(trial, verdict, self._outline, changed)
        if unshown:
            verdict.record("effect", "failed", f"the comparison also passes without the loop at {places}")
            detail = f"the results that were compared do not depend on the changed loop at {places}"
            verdict.object(Answer.UNDECIDED, "unshown", detail, remedy)
        elif felt:
            which = "the busiest changed loop" if len(felt) == 1 else f"any of the {len(felt)} busiest changed loops"
            verdict.record("effect", "passed", f"the comparison fails without {which}")
        elif not prints and not unfelt:
            verdict.object(Answer.UNDECIDED, "unshown", "the original prints nothing, so nothing was compared", remedy)

    def _compare_function(self, trial: Trial, verdict: Verdict, extent: Extent) -> bool:
        """Where the program's output says too little about a function, the function's own results may."""
        ours, theirs = self._targets
        if Model.MPI in (self.original.model, self.port.model):
            return False
        if extent.function.is_main or isinstance(ours, str) or isinstance(theirs, str):
            return False
        benches = function_benches(self.original, self.port, ours, theirs, extent.function.name)
        own = Verdict()
        for bench in benches.benches:
            with self._trial(bench, trial.runner.overlay) as other:
                self._examine(bench, other, own, quick=False, detectors=False)
        if not benches.benches or benches.obstacles or own.answer is Answer.UNDECIDED or own.cause == "build":
            return False
        detail = f"the program's output says too little about {extent.function.name}, so it was called by itself"
        verdict.record("function", "passed" if own.answer is Answer.SAME else "failed", detail)
        verdict.object(own.answer, own.cause, own.detail, own.remedy)
        verdict.difference = verdict.difference or own.difference
        return True


def _can_be_compared(trial: Trial, verdict: Verdict) -> bool:
    for case in trial.inputs.cases:
        masking = trial.baseline.masking(case)
        verdict.masked += masking.lines
        if masking.cause:
            verdict.inherited += [*trial.baseline.memory_faults([case]), *trial.baseline.races([case])]
            remedy = f"{masking.remedy}; or leave out what is no result with --ignore PATTERN"
            verdict.object(Answer.UNDECIDED, "unshown", f"the original's results vary: {masking.cause}", remedy)
            verdict.record("output", "not-run", "the original's results vary from run to run")
            return False
    if error := trial.runner.build_error(trial.runner.recipe()):
        detail = re.sub(r"\s+", " ", f"the port does not build: {complaint(error.log)}")
        if error.file:
            detail += f" ({error.file}:{error.line})"
        host = trial.runner.target.host
        if host != trial.runner.recipe() and not trial.runner.build_error(host):
            verdict.object(Answer.UNDECIDED, "tool", f"with the device's compiler, {detail}")
        elif is_generated(error.file):
            verdict.object(
                Answer.UNDECIDED, "tool", f"with its generated caller, {detail}", "give a driver with --link"
            )
        else:
            verdict.object(Answer.DIFFERENT, "build", detail, "give it flags with --port-flags, or --port-build")
        verdict.record("build", "failed", detail)
        return False
    return True
