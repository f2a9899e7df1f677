"""Takes every attempt through its stages, and does only what the log lacks."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

from portwright.lab.evaluation import scorers
from portwright.lab.evaluation.log import Log, Record
from portwright.lab.evaluation.samples import PASSED, SKIPPED, UNSCORED, WRITES_CODE, Answer, Sample, Score, Task, once
from portwright.lab.evaluation.scorers import opinions, ports
from portwright.lab.evaluation.solvers.compiler import Compiler
from portwright.lab.evaluation.solvers.models import model_named
from portwright.lab.evaluation.solvers.protocol import Solver
from portwright.run import cache, toolchain
from portwright.run.executors import Executor, Job, open_executor
from portwright.source.errors import PortwrightError
from portwright.source.keys import redacted
from portwright.source.options import Options

Value = TypeVar("Value")


@dataclass(frozen=True)
class _Attempt:
    sample: Sample
    solver: Solver
    record: Record

    @property
    def answer(self) -> Answer:
        assert self.record.answer
        return self.record.answer


class Runner:
    def __init__(self, log: Log, options: Options, progress: Callable[[str], None], stack: ExitStack) -> None:
        self.log, self.options, self.progress, self._stack = log, options, progress, stack
        self.judge = options.judge and model_named(options.judge, options.judge_base_url or options.base_url, options)

    @cached_property
    def executor(self) -> Executor:
        """Opened late, so that no batch job waits while a model answers."""
        options = self.options
        opening = open_executor(options.scheduler, options.workers, options.cluster_option, self.progress)
        return self._stack.enter_context(opening)

    def run(self, tasks: Sequence[Task], solvers: Sequence[Solver]) -> None:
        attempts = [
            self._resumed(task, sample, solver, number)
            for solver in solvers
            for task in tasks
            for sample in task.samples
            for number in range(self.options.attempts)
        ]
        for solver in solvers:
            self._solve(solver, [each for each in attempts if each.solver is solver and not each.record.answer])
        answered = [each for each in attempts if each.record.answer]
        self._score(answered)
        scored = [each for each in answered if each.record.score.outcome != UNSCORED]
        if self.options.timed:
            self._time([each for each in scored if scorers.can_time(each.sample)])
        if self.options.bit_flips:
            self._flip([each for each in scored if each.sample.kind == "port" and each.record.score.outcome == PASSED])
        if self.judge:
            self._ask_judge([each for each in scored if each.sample.kind in WRITES_CODE and each.record.score.code])

    def _resumed(self, task: Task, sample: Sample, solver: Solver, number: int) -> _Attempt:
        names = (task.name, solver.name, sample.id, number, sample.kind, sample.target, sample.answer_file)
        record = Record(*names, sample.reference, sample.digest, cache.key(solver.identity(sample)))
        known = self.log.records.get(record.key)
        if known and (known.digest, known.asked) == (record.digest, record.asked):
            record = replace(known, scores={}, settings={}) if self.options.rescore else known
        if not known:
            self.log.keep(record)
        return _Attempt(sample, solver, record)

    def _solve(self, solver: Solver, attempts: Sequence[_Attempt]) -> None:
        if isinstance(solver, Compiler):
            results = self._compiled(solver, attempts)
        else:
            calls = [partial(solver.solve, each.sample, each.record.attempt) for each in attempts]
            results = _in_threads(calls, self.options.connections if solver.runs == "threads" else 0)
        for done, (index, result) in enumerate(results, 1):
            record = attempts[index].record
            if isinstance(result, PortwrightError) and result.exit_status == 2:
                raise result  # a wrong key or name would fail every sample
            record.answer = result if isinstance(result, Answer) else None
            record.scores = {} if record.answer else {"score": _unscored(result) if result else Score(SKIPPED)}
            self.log.keep(record)
            if solver.runs != "here" or solver.name.startswith("local:"):
                self._tell("Answered", done, attempts, index, "" if record.answer else record.score.outcome)

    def _compiled(
        self, solver: Compiler, attempts: Sequence[_Attempt]
    ) -> Iterator[tuple[int, Answer | Exception | None]]:
        """The engine is asked once for a sample, however many attempts there are."""
        sharing: dict[str, list[int]] = {}
        for index, each in enumerate(attempts):
            if solver.takes(each.sample):
                sharing.setdefault(each.sample.digest, []).append(index)
            else:
                yield index, None
        groups = list(sharing.values())
        samples = [attempts[group[0]].sample for group in groups]
        jobs = [Job(partial(solver.solve, sample, 0), solver.tunes(sample)) for sample in samples]
        for place, result in self.executor.run(jobs) if jobs else ():
            yield from ((index, result) for index in groups[place])

    def _lacking(self, attempts: Sequence[_Attempt], stage: str, settings: object) -> list[_Attempt]:
        return [each for each in attempts if each.record.settings.get(stage) != str(settings)]

    def _keep(self, attempt: _Attempt, stage: str, settings: object, result: Score | Exception) -> None:
        """What could not be scored is tried again by the next run."""
        record = attempt.record
        if stage == "score":
            record.scores, record.settings = {}, {}
        record.scores[stage] = _unscored(result) if isinstance(result, Exception) else result
        record.settings[stage] = "" if isinstance(result, Exception) else str(settings)
        self.log.keep(record)

    def _score(self, attempts: Sequence[_Attempt]) -> None:
        timeout = self.options.timeout
        waiting = self._lacking(attempts, "score", timeout)
        building = [each for each in waiting if each.sample.kind in WRITES_CODE]
        for each in (each for each in waiting if each.sample.kind not in WRITES_CODE):
            self._keep(each, "score", timeout, _caught(partial(scorers.score, each.sample, each.answer, timeout)))
        stamp = building and (cache.code_stamp("."), toolchain.versions(), sorted(toolchain.programs()), timeout)
        stamp_key = cache.key(stamp)
        alike: dict[str, list[_Attempt]] = {}
        for each in building:
            name = cache.key("score", stamp_key, each.sample.digest, each.answer)
            if isinstance(known := cache.load(name), Score):
                self._keep(each, "score", timeout, known)
            else:
                alike.setdefault(name, []).append(each)
        names, firsts = list(alike), [group[0] for group in alike.values()]
        jobs = [Job(partial(scorers.score, each.sample, each.answer, timeout)) for each in firsts]
        for done, (index, result) in enumerate(self.executor.run(jobs) if jobs else (), 1):
            if isinstance(result, Score) and result.outcome != "timeout":  # a busy machine can cause one
                cache.store(names[index], result)
            for each in alike[names[index]]:
                self._keep(each, "score", timeout, result)
            self._tell("Scored", done, firsts, index, firsts[index].record.score.outcome)

    def _time(self, attempts: Sequence[_Attempt]) -> None:
        timeout = self.options.timeout
        passed = []
        for each in self._lacking(attempts, "timing", timeout):
            if each.record.score.outcome == PASSED:
                passed.append(each)
            else:
                values = once(speedup=0) if each.sample.kind == "port" else {}
                values |= once(expert_ratio=0) if each.sample.reference else {}
                self._keep(each, "timing", timeout, Score("not-timed", "only a passing answer has a speed", values))
        jobs = [Job(partial(scorers.time, each.sample, each.answer, timeout), alone=True) for each in passed]
        self._stage("timing", timeout, passed, self.executor.run(jobs) if jobs else iter(()), "Timed")

    def _flip(self, attempts: Sequence[_Attempt]) -> None:
        settings = (self.options.bit_flips, self.options.seed)
        waiting = self._lacking(attempts, "bit-flips", settings)
        jobs = [Job(partial(ports.flip, each.sample, each.answer, self.options.timeout, *settings)) for each in waiting]
        self._stage("bit-flips", settings, waiting, self.executor.run(jobs) if jobs else iter(()), "Flipped bits in")

    def _ask_judge(self, attempts: Sequence[_Attempt]) -> None:
        assert self.judge
        waiting = self._lacking(attempts, "opinion", self.judge.name)
        calls = [partial(opinions.opinion, self.judge, each.sample, each.record.score.code) for each in waiting]
        self._stage("opinion", self.judge.name, waiting, _in_threads(calls, self.options.connections), "Judged")

    def _stage(
        self,
        stage: str,
        settings: object,
        attempts: Sequence[_Attempt],
        results: Iterator[tuple[int, Score | Exception]],
        verb: str,
    ) -> None:
        for done, (index, result) in enumerate(results, 1):
            self._keep(attempts[index], stage, settings, result)
            self._tell(verb, done, attempts, index, attempts[index].record.scores[stage].detail)

    def _tell(self, verb: str, done: int, attempts: Sequence[_Attempt], index: int, result: str) -> None:
        record = attempts[index].record
        place = f"{record.task} {record.sample} by {record.solver}"
        self.progress(f"{verb} {done} of {len(attempts)}: {place}" + f": {result}" * bool(result))


def _unscored(error: object) -> Score:
    why = str(error) if isinstance(error, PortwrightError) else f"{type(error).__name__}: {error}"
    return Score(UNSCORED, redacted(why))


def _caught(call: Callable[[], Value]) -> Value | Exception:
    try:
        return call()
    except Exception as error:
        return error


def _in_threads(calls: Sequence[Callable[[], Value]], threads: int) -> Iterator[tuple[int, Value | Exception]]:
    """With no threads, in this one."""
    if not threads:
        yield from enumerate(map(_caught, calls))
        return
    pool = ThreadPoolExecutor(threads)
    try:
        futures = {pool.submit(_caught, call): index for index, call in enumerate(calls)}
        yield from ((futures[future], future.result()) for future in as_completed(futures))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
